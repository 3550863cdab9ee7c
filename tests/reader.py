"""A person who reads a page in a browser."""

import io
from xml.etree import ElementTree

import pandas as pd


class Reader:
    """It notes every request and every message of the console."""

    def __init__(self, browser, address, width=1200, **context):
        self.tab = browser.new_context(
            viewport={"width": width, "height": 800}, **context
        ).new_page()
        self.requests, self.messages = [], []
        self.tab.on("request", lambda request: self.requests.append(request.url))
        self.tab.on("console", lambda message: self.messages.append(message.text))
        self.tab.on("pageerror", self.messages.append)
        self.address = address if isinstance(address, str) else address.as_uri()
        self.tab.goto(self.address)
        self.wait()

    def wait(self):
        """Until all that is unfolded is drawn."""
        unfolded = ":is(figure, .listing):not(details:not([open]) *)"
        self.tab.locator(f"{unfolded}:not([data-state=ready])").first.wait_for(state="detached")

    def unfold_all(self):
        self.tab.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        self.wait()

    def figure(self, name):
        return self.tab.locator(f"figure[data-name={name}]").first

    def saved(self, name, kind):
        """The text of the file that a figure's button gives."""
        with self.tab.expect_download() as download:
            self.figure(name).locator(f"button.{kind}").click()
        assert download.value.suggested_filename == f"{name}.{kind}"
        return download.value.path().read_text()

    def table(self, name):
        text = io.StringIO(self.saved(name, "tsv"))
        return pd.read_csv(text, sep="\t", keep_default_na=False)

    def drawing(self, name):
        return ElementTree.fromstring(self.saved(name, "svg"))

    def tip(self, mark):
        """What is shown when the pointer is over this mark."""
        mark.scroll_into_view_if_needed()
        box = mark.bounding_box()
        self.tab.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, steps=2)
        return mark.locator("xpath=ancestor::figure").locator(".hovertext").text_content()

    def assert_undisturbed(self):
        assert not self.messages
        assert [each for each in self.requests if not each.startswith(("data:", "blob:"))] == [
            self.address
        ]
        assert self.tab.evaluate("document.documentElement.scrollWidth <= innerWidth")

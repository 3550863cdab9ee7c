import re
import shutil

import numpy as np
import pandas as pd
import pytest

import dcolbm
from bench.tables import CHAILLOU
from dcolbm.report.page import fit_page

MARKUP = "<b>x</b>"


def page(model):
    return fit_page(model, model.comparison, model.dynamics)


def test_the_report_in_a_browser(tmp_path, counts):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    from playwright.sync_api import sync_playwright

    table = (
        pd.DataFrame(counts)
        .add_prefix("OTU", axis=0)
        .rename(index={"OTU0": MARKUP, "OTU1": r"$\nosuch{$"})
    )
    table.iloc[:2] *= 3
    script = "<script>console.error(1)</script>"
    metadata = pd.DataFrame(
        {"<i>site</i>": np.array([script, "gut", '"><img src=//x>'])[np.arange(45) % 3]}
    )
    dcolbm.fit(table, tmp_path / "out", metadata=metadata, restarts=1)

    address, requests, messages = (tmp_path / "out/report.html").as_uri(), [], []
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        tab = playwright.chromium.launch(executable_path=chromium, args=quiet).new_page(
            viewport={"width": 380, "height": 800}
        )
        tab.on("request", lambda request: requests.append(request.url))
        tab.on("console", lambda message: messages.append(message.text))
        tab.on("pageerror", messages.append)
        tab.goto(address)
        text = tab.inner_text("body")
        assert all(typed in text for typed in (MARKUP, script, "<i>site</i>", "3 sample blocks"))
        assert tab.evaluate("[...document.images].filter(image => image.naturalWidth).length") >= 10
        assert tab.evaluate("document.documentElement.scrollWidth") <= 380
    assert not messages and [url for url in requests if not url.startswith("data:")] == [address]


def test_the_report_says_what_the_blocks_are(data, tmp_path):
    model = dcolbm.fit(CHAILLOU, restarts=1, init="spectral")
    text = page(model)
    assert (
        "follow <b>EnvType</b> most" in text and "BoeufHache 100%" in text and "Brochothrix" in text
    )
    assert "differ in sequencing depth" not in text
    for name in ("rank_flow", "table", "variance"):
        getattr(dcolbm.figures, name)(model.cut(3, 3)).savefig(tmp_path / f"{name}.svg")
        assert (tmp_path / f"{name}.svg").stat().st_size > 5000


@pytest.mark.parametrize("matrix", [[[5]], [[1, 2, 3]], np.ones((6, 9))])
def test_a_table_with_no_structure_has_a_report_that_says_so(matrix):
    assert "No grouping of the samples stands out" in page(dcolbm.fit(np.array(matrix), restarts=1))


def test_the_report_opens_with_the_types_and_their_stability(counts):
    opening, _, blocks = page(dcolbm.fit(counts)).partition("<h2>The blocks")
    assert opening.count("<dt>marked by") == blocks.count("<dt>marked by") == 3
    assert "<b>3 types</b>" in opening and "<b>Gaps</b>" in opening and "Type 3" in opening
    assert "<b>100%</b> of the samples stay in their type" in opening
    assert "probability" not in opening
    assert "Stability was not measured" in page(dcolbm.fit(counts, resamples=0))


def test_one_block_that_was_asked_for_is_no_verdict(counts):
    text = page(dcolbm.fit(counts, sample_blocks=1))
    assert "one type" not in text and "44 samples are in <b>1 sample block</b>" in text


def test_every_figure_of_an_adjusted_fit_says_whether_it_is_adjusted(counts):
    metadata = pd.DataFrame({"lab": np.array(["a", "b"])[np.arange(45) % 2]})
    model = dcolbm.fit(pd.DataFrame(counts), metadata=metadata, adjust_for="lab")
    captions = re.findall("<figcaption>(.*?)</figcaption>", page(model))
    assert len(captions) > 9 and all("adjusted for lab)" in each for each in captions)
    assert "raw" in dcolbm.figures.composition(model).texts[0].get_text()
    assert dcolbm.figures.enrichment(model).texts[0].get_text() == "adjusted for lab"


def test_the_report_of_an_update_says_what_changed(counts):
    table = pd.DataFrame(counts)
    later = dcolbm.fit(table, earlier=dcolbm.fit(table.iloc[:, :30], restarts=1))
    assert "New: 15 samples and 0 taxa" in page(later)

"""Headings, however they were typed."""

import re

_PUNCTUATION = re.compile(r"[\W_]+")


def key(name: str) -> str:
    """A heading without its letter case and punctuation: `#OTU ID` is `otuid`."""
    return _PUNCTUATION.sub("", name.casefold())


def spaced(name: str) -> str:
    """A heading's words in lower case, with single spaces: `SeqRun_ID` is `seq run id`."""
    return _PUNCTUATION.sub(" ", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name)).strip().casefold()

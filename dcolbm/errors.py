"""The one exception that means "mend your input", as opposed to a bug."""

from collections.abc import Iterable
from itertools import islice


class InputError(ValueError):
    """A file, store or option that can't be used. The message names the cause."""


def examples(values: Iterable[object], most: int = 3) -> str:
    """The first few values, quoted and shortened, for a message."""
    shown = [repr(str(value)[:60]) for value in islice(values, most + 1)]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")

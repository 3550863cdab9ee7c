"""The names that users give to types and blocks: a table of `level`, `number` and `name`."""

import re
from pathlib import Path

import pandas as pd

from dcolbm.errors import InputError, examples
from dcolbm.io.containers import reading
from dcolbm.io.keys import key
from dcolbm.io.metadata import with_plain_spaces
from dcolbm.io.read import grid_in
from dcolbm.io.spreadsheet import unescape
from dcolbm.options import InputOptions

Names = dict[str, dict[str, str]]  # by level, and then by number

_HEADINGS = ("level", "number", "name")
_LEVELS = {"type": "type", "block": "block", "sampleblock": "block", "taxonblock": "taxon_block"}
_LONGEST = 80


def read_names(path: str | Path) -> Names:
    with reading(path, ".tsv") as source:
        grid = grid_in(source, "metadata", InputOptions())
        return names_in((grid.headed_by(*_HEADINGS) or grid).frame())


def names_in(frame: pd.DataFrame) -> Names:
    """An empty name stands for none."""
    keys = [key(str(heading)) for heading in frame.columns]
    if any(keys.count(heading) != 1 for heading in _HEADINGS):
        raise InputError(
            f"names need the columns level, number and name, not {examples(frame.columns, 6)}"
        )
    columns = (frame.iloc[:, keys.index(each)].astype("string").fillna("") for each in _HEADINGS)
    names: Names = {}
    for level, number, text in zip(
        *(with_plain_spaces(each).str.strip() for each in columns), strict=True
    ):
        if not (level or number or text):
            continue
        if not (own := _LEVELS.get(key(level).removesuffix("s"))):
            raise InputError(f"the level {level!r} is not type, block or taxon_block")
        if not (whole := re.fullmatch(r"0*([0-9]{1,9})([.,]0+)?", number)):
            raise InputError(f"{number!r} is not the number of a {level}")
        if len(name := " ".join(unescape(text).split())) > _LONGEST:
            raise InputError(f"the name of {level} {number} has over {_LONGEST} characters")
        if names.setdefault(own, {}).setdefault(whole[1], name) != name:
            raise InputError(f"{level} {number} has two names")
    return names

"""Delimited text and workbooks as a header and rows, however they were saved."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import IO

import pandas as pd

from dcolbm.errors import InputError
from dcolbm.io import limits, workbook
from dcolbm.io.source import Source
from dcolbm.io.spreadsheet import unescape

_HEAD_LINES, _HEAD_CHARACTERS = 200, 1 << 22
_BLANK = re.compile(r'[\s,;|"]*')
_NUMBER = re.compile(r"[-+]?(\d[\d.,\s]*|[.,]\d+)([eE][-+]?\d+)?")
_SEPARATOR_NAMES = {"\t": "tab", ",": "comma", ";": "semicolon", "|": "bar", " ": "space"}


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def key(name: str) -> str:
    """A column's name without its letter case and punctuation: `#OTU ID` is `otuid`."""
    return re.sub(r"[\W_]+", "", name.casefold())


@dataclass
class Grid:
    """A header, and lines below it that can be read once."""

    header: list[str]
    head: list[list[str]]  # the first rows, to recognise a layout by
    lines: Iterator[tuple[int, str]]  # the number and text of each row that is not blank
    separator: str
    container: str  # for people: "tab-separated text", "xlsx"

    def cells(self, line: str) -> list[str]:
        return _split(line, self.separator)

    def column(self, index: int) -> list[str]:
        """The cells of the first rows in one column, without the blank ones."""
        return [row[index] for row in self.head if index < len(row) and row[index]]

    def padded(self, number: int, cells: list[str], least: int) -> list[str]:
        """A row at the header's width. It may lack the cells after the first `least`."""
        width = len(self.header)
        if len(cells) < least or any(cells[width:]):
            found = len(cells) if len(cells) < least else _filled(cells)
            raise InputError(f"line {number} has {found} cells, and the header has {width}")
        return cells[:width] + [""] * (width - len(cells))

    def frame(self) -> pd.DataFrame:
        """All rows as text, without comments and QIIME 2's directives."""
        rows = ((number, self.cells(line)) for number, line in self.lines)
        kept = [self.padded(n, cells, 1) for n, cells in rows if not is_comment(cells)]
        return pd.DataFrame(kept, columns=self.header, dtype=object)


def read_grid(source: Source) -> Grid:
    """Find the separator and the header, past any title or comment."""
    if workbook.recognises(source):
        lines, separator, container = _lines(workbook.as_text(source)), "\t", "xlsx"
        head = _take_head(lines)
    else:
        lines = _lines(source.text())
        head = _take_head(lines)
        separator = _separator([line for _, line in head])
        container = f"{_SEPARATOR_NAMES[separator]}-separated text"

    rows = [_split(line, separator) for _, line in head]
    at = _header_row(rows)
    header, below = rows[at], [row for row in rows[at + 1 :] if not is_comment(row)]
    if not below:
        raise InputError("has a header but no data")
    # R writes no name above its row names.
    unnamed = header[0] != "" and all(len(row) == len(header) + 1 for row in below)
    if unnamed and (not header[-1] or any(row[-1] for row in below)):
        header = ["", *header]
    return Grid(
        header[: _filled(header)], below, chain(head[at + 1 :], lines), separator, container
    )


def _lines(stream: IO[str]) -> Iterator[tuple[int, str]]:
    number = blank = 0
    with stream:
        while line := stream.readline(limits.LINE_CHARACTERS + 1):
            number += 1
            limits.check(len(line), limits.LINE_CHARACTERS, f"characters in line {number}")
            first = number
            while '"' in line and _open_quote(line):
                if number - first > 100 or not (more := stream.readline(limits.LINE_CHARACTERS)):
                    raise InputError(f"line {first} opens a quote that is never closed")
                line, number = line + more, number + 1
            if _BLANK.fullmatch(line):
                blank += 1
                limits.check(blank, limits.BLANK_LINES, "blank lines in a row")
            else:
                blank = 0
                yield first, line.removesuffix("\n")


def _open_quote(line: str) -> bool:
    """Whether a quoted cell goes on in the next line. A quote inside a cell, 5", opens nothing."""
    return line.count('"') % 2 == 1 and bool(re.search(r'(^|[\t,;])"([^"]|"")*\Z', line))


def _take_head(lines: Iterator[tuple[int, str]]) -> list[tuple[int, str]]:
    head, size = [], 0
    for number, line in lines:
        if "\0" in line:
            raise InputError("is in no format that dcolbm reads: it is not text")
        head.append((number, line))
        size += len(line)
        if len(head) >= _HEAD_LINES or (size > _HEAD_CHARACTERS and len(head) > 10):
            break
    if not head:
        raise InputError("has no data")
    return head


def _split(line: str, separator: str) -> list[str]:
    if '"' in line:
        cells = next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True))
    else:
        cells = line.split(None if separator == " " else separator)
    return [unescape(cell.strip()) for cell in cells]


def _separator(lines: list[str]) -> str:
    """Lineages hold semicolons and numbers commas: take what gives rows of one width."""
    lines = [line for line in lines[:-2] if not line.startswith("# ")] + lines[-2:]
    if sum("\t" in line for line in lines) >= len(lines) / 2:
        return "\t"

    def merit(separator: str) -> tuple[int, float]:
        rows = [_split(line, separator) for line in lines if separator in line]
        if not rows or (width := _commonest([len(row) for row in rows])) < 2:
            return 0, 0.0
        headed = any(0 <= width - len(row) <= 1 for row in rows if not _has_numbers(row))
        numbers = sum(map(is_number, rows[-1][:100])) / len(rows[-1][:100])
        return sum(0 <= width - len(row) <= 1 < len(row) for row in rows) + headed, numbers

    best = max("\t,;|", key=merit)
    spaced = merit(" ")
    return " " if spaced[1] > merit(best)[1] and spaced[0] >= merit(best)[0] - 1 else best


def _header_row(rows: list[list[str]]) -> int:
    """The first row about as wide as the data, unless a better one follows it."""
    width = _commonest([_filled(row) for row in rows if not is_comment(row)] or [1])
    wide = [k for k, row in enumerate(rows) if _filled(row) >= max(min(width, 2), width / 2)]
    if not wide:
        return 0
    at = wide[0]
    for later in wide[1:]:
        header, row = rows[at], rows[later]
        title = _filled(header) < _filled(row) - 1 or header[0].startswith("# ")
        named = _filled(header) < _filled(row) and not _has_numbers(row)
        if not (title and not _has_numbers(row) or named and _has_numbers(rows[-1])):
            break
        at = later
    return at


def _commonest(widths: list[int]) -> int:
    counts = Counter(widths)
    return max(counts, key=lambda width: (counts[width], width))


def _filled(cells: list[str]) -> int:
    return next((k for k in range(len(cells), 0, -1) if cells[k - 1]), 0)


def _has_numbers(cells: list[str]) -> bool:
    return any(map(is_number, cells[1:100]))


def is_comment(cells: list[str]) -> bool:
    return cells[0].startswith("#") and not _has_numbers(cells) and not cells[0][1:].isdigit()

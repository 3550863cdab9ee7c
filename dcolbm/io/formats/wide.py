"""Tables with a row for each taxon or for each sample.

These are `biom convert` and QIIME 1 text, DADA2 and compendium CSV, MetaPhlAn, Bracken, mothur's
shared files, and whatever people type into a spreadsheet. They differ in which columns hold
numbers, and which say something about the row.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import pandas as pd

from dcolbm import tuning
from dcolbm.errors import InputError
from dcolbm.io import limits, orientation
from dcolbm.io.grid import Grid, is_comment, is_number, key
from dcolbm.io.lineages import LINEAGE_COLUMNS, RANK_COLUMNS, from_rank_columns, mostly_lineages
from dcolbm.io.numbers import MISSING, Numbers
from dcolbm.io.table import Cells, Table

_UNTITLED = ("", "x", "unnamed0")  # as R and pandas read a blank heading back
_ABOUT_TAXA = re.compile(
    r"ncbitaxid|cladetaxid|tax(onomy)?id|taxonomylvl|confidence|(rep)?seq(uence)?"
)


@dataclass
class Layout:
    """What each column is."""

    name: str
    id_column: int
    values: list[int]
    names: list[str]  # of the columns of values
    taxonomy: dict[int, str] = field(default_factory=dict)  # the keys of the lineage's columns
    orientation: str | None = None  # where the layout itself shows it
    remarks: list[str] = field(default_factory=list)  # columns of other text, which are left out


def read(grid: Grid, known: orientation.Known, given: str | None) -> Table:
    layout = _mothur(grid) or _bracken(grid) or _general(grid)
    source = {"format": f"{layout.name} ({grid.container})"}
    if layout.remarks:
        source["text_left_out"] = ", ".join(layout.remarks)
    lines = grid.lines
    if layout.name == "mothur shared":  # Other labels are the same reads, clustered otherwise.
        label = grid.head[0][0]
        lines = ((n, line) for n, line in lines if grid.cells(line)[0] == label)
        source["level"] = f"label {label}"
    ids, notes, cells = _read_rows(grid, layout, lines)

    found, evidence = layout.orientation, "the format's columns"
    if found is None:
        corner = key(grid.header[layout.id_column])
        found, evidence = orientation.decide(ids, layout.names, corner, known)
    source |= {"orientation": given or found, "evidence": "--orientation" if given else evidence}
    lineages = from_rank_columns(pd.DataFrame(notes, dtype=object), list(layout.taxonomy.values()))
    table = Table(ids, layout.names, cells, lineages, source=source)
    return table if source["orientation"] == orientation.TAXA_IN_ROWS else table.transposed()


def _mothur(grid: Grid) -> Layout | None:
    keys = [key(name) for name in grid.header[:3]]
    if keys[:2] != ["label", "group"] or not keys[-1].startswith("num"):
        return None
    values = list(range(3, len(grid.header)))
    return Layout("mothur shared", 1, values, grid.header[3:], {}, orientation.SAMPLES_IN_ROWS)


def _bracken(grid: Grid) -> Layout | None:
    if [key(name) for name in grid.header[:3]] != ["name", "taxonomyid", "taxonomylvl"]:
        return None
    values = [k for k, name in enumerate(grid.header) if name.lower().endswith("_num")]
    if not values:
        raise InputError("is Bracken's output for one sample: use combine_bracken_outputs.py")
    names = [grid.header[k][: -len("_num")] for k in values]
    return Layout("Bracken", 0, values, names, {}, orientation.TAXA_IN_ROWS)


def _general(grid: Grid) -> Layout:
    header = grid.header
    if len(header) < 2:
        raise InputError("has one column: a table needs ids and counts, with a separator between")
    keys = [key(name) for name in header]
    texts = {k for k in _edges(len(header)) if not any(map(is_number, grid.column(k)))}
    lineage = {k for k in texts if mostly_lineages(grid.column(k))}
    id_column = _id_column(grid, keys)

    taxonomy, values, remarks = {}, [], []
    for k in range(len(header)):
        if k == id_column or (k < id_column and keys[k] in _UNTITLED):
            continue
        if k in texts and (keys[k] in LINEAGE_COLUMNS or keys[k] in RANK_COLUMNS):
            taxonomy[k] = keys[k]
        elif k in lineage:
            taxonomy[k] = LINEAGE_COLUMNS[0]
        elif k in texts and _is_prose(grid.column(k)):
            remarks.append(header[k])
        elif not (_ABOUT_TAXA.fullmatch(keys[k]) or (not header[k] and not grid.column(k))):
            values.append(k)
    if not values:
        raise InputError("has no data: no column holds counts")
    name = "MetaPhlAn" if keys[0] == "cladename" else "table"
    found = orientation.TAXA_IN_ROWS if taxonomy else None
    return Layout(name, id_column, values, [header[k] for k in values], taxonomy, found, remarks)


def _id_column(grid: Grid, keys: list[str]) -> int:
    """A column whose heading names ids, else the first that is no margin and no row numbers."""
    first = next(k for k in range(len(keys)) if grid.column(k) or k == len(keys) - 1)
    for k in sorted(_edges(len(keys))) if keys[first] not in _UNTITLED else ():
        if orientation.names_ids(keys[k]):
            about_row = keys[first] in LINEAGE_COLUMNS or keys[first] in RANK_COLUMNS
            if about_row or (is_number(grid.column(first)[0]) and _is_prose(grid.column(k))):
                return k
            break
    ids, names = grid.column(first), grid.header[first + 1 :]
    corner, first_id = (
        re.sub(r"\d+", "0", text) for text in (grid.header[first], "".join(ids[:1]))
    )
    if corner == first_id and all(map(is_number, names)):
        raise InputError(f"has no header: its first row, {grid.header[first]!r}, holds counts")
    if not names or keys[first] not in _UNTITLED or not all(map(str.isdigit, ids)):
        return first
    following = keys[first + 1]
    if following in RANK_COLUMNS or following in LINEAGE_COLUMNS:
        return first
    titled = orientation.names_ids(following)
    return first + (titled or not any(map(is_number, grid.column(first + 1))))


def _is_prose(cells: list[str]) -> bool:
    """Whether cells are words throughout, and not counts that were mistyped."""
    words = [cell for cell in cells if cell.casefold() not in MISSING]
    return len(words) > 1 and all(cell[0].isalpha() for cell in words)


def _edges(width: int) -> set[int]:
    """Columns about the rows stand at either end."""
    return {k for k in (*range(20), *range(width - 20, width)) if 0 <= k < width}


def _read_rows(
    grid: Grid, layout: Layout, lines: Iterator[tuple[int, str]]
) -> tuple[list[str], list[list[str]], Cells]:
    ids: dict[str, int] = {}
    notes: list[list[str]] = []
    cells, numbers, width = Cells(), Numbers(), len(layout.values)
    pending: list[tuple[int, str]] = []

    def flush() -> None:
        def place(position: int) -> str:
            return (
                f"line {pending[position // width][0]}, column {layout.names[position % width]!r}"
            )

        limits.check(len(ids), limits.IDS, "rows")
        positions, values = numbers.parse("\t".join(text for _, text in pending), place)
        cells.add(len(ids) - len(pending) + positions // width, positions % width, values)
        pending.clear()

    for number, labels, text in _split_rows(grid, layout, lines):
        id_ = labels[layout.id_column]
        if not id_:
            raise InputError(f"line {number} has no id")
        if ids.setdefault(id_, number) != number:
            raise InputError(f"the id {id_!r} is repeated, in lines {ids[id_]} and {number}")
        if layout.taxonomy:
            notes.append([labels[k] for k in layout.taxonomy])
        pending.append((number, text))
        if 2 * width * len(pending) >= tuning.READ_CHARACTERS:
            flush()
    if pending:
        flush()
    numbers.finish()
    return list(ids), notes, cells


def _split_rows(
    grid: Grid, layout: Layout, lines: Iterator[tuple[int, str]]
) -> Iterator[tuple[int, dict[int, str], str]]:
    """Each row's number, its cells that are not values, and its values with tabs between.

    A row whose values are one unquoted run is never cut into cells, which is what takes the time.
    """
    separator, first, last = grid.separator, layout.values[0], layout.values[-1]
    others = sorted(set(range(len(grid.header))) - set(layout.values))
    one_run = last - first + 1 == len(layout.values) and separator != " "
    mark = re.escape(separator)
    leading = re.compile(rf'(?:(?:"[^"]*"|[^"{mark}]*){mark}){{{first}}}')
    for number, line in lines:
        lead = leading.match(line) if one_run and not line.startswith("#") else None
        rest = line[lead.end() :] if lead else ""
        plain = '"' not in rest and (separator == "\t" or "\t" not in rest)
        if lead and plain and rest.count(separator) == len(grid.header) - first - 1:
            text, *trailing = rest.rsplit(separator, len(grid.header) - last - 1)
            labels = grid.cells(lead[0] + separator.join(trailing))
            yield number, dict(zip(others, labels, strict=False)), text.replace(separator, "\t")
        elif not is_comment(cells := grid.cells(line)):
            cells = grid.padded(number, cells, last + 1)
            text = "\t".join(cells[k].replace("\t", " ") for k in layout.values)
            yield number, {k: cells[k] for k in others}, text

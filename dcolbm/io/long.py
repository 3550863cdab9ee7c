"""Tables with a taxon, a sample and a value in each row."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.errors import InputError
from dcolbm.io.edges import LOOSE_END, network_of
from dcolbm.io.file import TableFile
from dcolbm.io.header import is_comment
from dcolbm.io.headings import UNTITLED
from dcolbm.io.keys import key
from dcolbm.io.lineages import is_taxonomy_column
from dcolbm.io.notes import UNUSED, describe
from dcolbm.io.numbers import Numbers
from dcolbm.io.table import IGNORED, Cells, Table
from dcolbm.io.taxonomy import lineages_in

Chunk = tuple[pd.DataFrame, NDArray]  # rows of text, with numbered columns, and their values


@dataclass
class Layout:
    name: str
    taxon: int
    sample: int
    value: int | None  # Without one, each row counts 1.
    ids_of: Callable[[pd.DataFrame], pd.Series] | None = None  # where one column won't do
    lineages_in: Callable[[pd.DataFrame], list[str] | None] = lineages_in
    with_metadata: bool = True  # whether its other columns may describe the samples
    square: bool = False  # whether the taxa and the samples are the same nodes


def read(file: TableFile, layout: Layout) -> Table:
    grid, numbers = file.grid, Numbers()

    def chunks() -> Iterator[Chunk]:
        records = grid.records(is_comment)
        least = max(layout.taxon * layout.square, layout.sample, layout.value or 0) + 1
        # As tuples, which the garbage collector leaves alone.
        numbered = ((*grid.padded(number, cells, least), number) for number, cells in records)
        while rows := list(islice(numbered, tuning.READ_ROWS)):
            values = np.full(len(rows), float(layout.value is None))
            if layout.value is not None:
                text = "\t".join(str(row[layout.value]).replace("\t", " ") for row in rows)
                positions, parsed = numbers.parse(text, lambda k: f"line {rows[k][-1]}")
                values[positions] = parsed
            yield pd.DataFrame(rows, dtype=object), values
        numbers.finish()

    return gather(file, layout, grid.header, chunks(), grid.container)


def gather(
    file: TableFile, layout: Layout, header: Sequence[str], chunks: Iterable[Chunk], container: str
) -> Table:
    """Another column describes the samples, or the taxa, if it is the same in all rows of each."""
    others = [k for k in range(len(header)) if k not in (layout.taxon, layout.sample, layout.value)]
    ignored = [k for k in others if key(header[k]) in file.unwanted]
    others = [k for k in others if k not in ignored and key(header[k]) not in UNTITLED]
    taxa, samples, cells = _Ids(others), _Ids(others * layout.with_metadata), Cells()
    if layout.square:
        taxa = samples = _Ids([])
    for frame, values in chunks:
        ids = layout.ids_of(frame) if layout.ids_of else frame[layout.taxon]
        cells.add(taxa.add(ids, frame), samples.add(frame[layout.sample], frame), values)

    source = {"format": f"{layout.name} ({container})", "orientation": "long"}
    if not layout.square:
        table = Table(list(taxa.places), list(samples.places), cells, source=source)
    elif "" in taxa.places:
        raise InputError(LOOSE_END)
    else:
        table = network_of(list(taxa.places), cells, source)
    of_samples = [
        k for k in samples.notes if not (k in taxa.notes and is_taxonomy_column(key(header[k])))
    ]
    of_taxa = [k for k in taxa.notes if k not in of_samples]
    describe(
        table, taxa.frame(of_taxa, header), samples.frame(of_samples, header), layout.lineages_in
    )
    table.leave_out(UNUSED, [header[k] for k in others if k not in (*of_taxa, *of_samples)])
    table.leave_out(IGNORED, [header[k] for k in ignored])
    if layout.value is not None:
        table.source["value_column"] = header[layout.value]
    return table


class _Ids:
    """The ids of one axis as they appear, and the columns that have had one value for each."""

    def __init__(self, columns: list[int]) -> None:
        self.places: dict[str, int] = {}
        self.notes: dict[int, NDArray] = {k: np.empty(0, object) for k in columns}

    def add(self, ids: pd.Series, frame: pd.DataFrame) -> NDArray:
        """Returns the position of each row's id."""
        n_before, (codes, distinct) = len(self.places), pd.factorize(ids)
        own = np.array(
            [self.places.setdefault(id_, len(self.places)) for id_ in distinct], np.int32
        )
        firsts, positions = np.unique(codes, return_index=True)[1][own >= n_before], own[codes]
        for k in list(self.notes):
            cells = frame[k].to_numpy(object)
            self.notes[k] = np.concatenate([self.notes[k], cells[firsts]])
            if (self.notes[k][positions] != cells).any():
                del self.notes[k]
        return positions

    def frame(self, columns: list[int], header: Sequence[str]) -> pd.DataFrame:
        return pd.DataFrame({header[k]: self.notes[k] for k in columns}, dtype=object)

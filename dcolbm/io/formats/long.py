"""Long tables, with a taxon, a sample and a count in each row: text, workbooks or Parquet."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.errors import InputError, examples
from dcolbm.io.grid import Grid, is_number, key
from dcolbm.io.lineages import from_rank_columns
from dcolbm.io.numbers import Numbers
from dcolbm.io.orientation import SAMPLE_HEADING, TAXON_HEADING
from dcolbm.io.source import Source
from dcolbm.io.table import Cells, Table

_VALUE_HEADINGS = [
    re.compile(r"(num|n|read)?(counts?|reads)|n|freq(uency)?"),
    re.compile(r"(rel(ative)?)?abund(ance)?|value|proportion|percent(age)?"),
]


def columns_of(header: Sequence[str]) -> tuple[int, int, int] | None:
    """Where the taxon, the sample and the value are, if the header names all three."""
    keys = [key(name) for name in header]

    def find(*patterns: re.Pattern[str]) -> int | None:
        return next((k for p in patterns for k, name in enumerate(keys) if p.fullmatch(name)), None)

    taxon = find(re.compile(r"(z?otu|asv|feature|taxon)(id)?"), TAXON_HEADING)
    sample = find(re.compile(r"sample(id|name)?"), SAMPLE_HEADING)
    value = find(*_VALUE_HEADINGS)
    return None if taxon is None or sample is None or value is None else (taxon, sample, value)


def recognises(grid: Grid) -> bool:
    found = columns_of(grid.header)
    if found is None:
        return False
    # A wide table may have samples named `sample` and `N`; its other cells are all numbers.
    others = range(1, min(len(grid.header), 100))
    return len(grid.header) <= 4 or not all(is_number(c) for k in others for c in grid.column(k))


def read(grid: Grid) -> Table:
    columns = columns_of(grid.header)
    assert columns is not None
    numbers = Numbers()

    def chunks() -> Iterator[tuple[pd.DataFrame, NDArray]]:
        while lines := list(islice(grid.lines, tuning.READ_ROWS)):
            rows = [grid.padded(n, grid.cells(line), max(columns) + 1) for n, line in lines]
            text = "\t".join(row[columns[2]].replace("\t", " ") for row in rows)
            positions, parsed = numbers.parse(text, lambda k: f"line {lines[k][0]}")
            values = np.zeros(len(rows))
            values[positions] = parsed
            yield pd.DataFrame(rows, dtype=object), values
        numbers.finish()

    return _gather(chunks(), grid.header, columns, f"long table ({grid.container})")


def recognises_parquet(source: Source) -> bool:
    return source.head.startswith(b"PAR1")


def read_parquet(source: Source) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def chunks(file: pq.ParquetFile, value: int) -> Iterator[tuple[pd.DataFrame, NDArray]]:
        for batch in file.iter_batches(tuning.READ_ROWS):
            text = [column.cast(pa.string()).fill_null("").to_pandas() for column in batch.columns]
            values = batch.column(value).cast(pa.float64()).to_numpy(zero_copy_only=False)
            yield pd.DataFrame(dict(enumerate(text))), values

    try:
        with source.seekable() as path, pq.ParquetFile(path) as file:
            header = file.schema_arrow.names
            if (columns := columns_of(header)) is None:
                raise InputError(
                    f"needs columns named taxon, sample and count: it has {examples(header)}"
                )
            return _gather(chunks(file, columns[2]), header, columns, "long table (Parquet)")
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"can't be read as a Parquet table of counts ({error})") from error


def _gather(
    chunks: Iterable[tuple[pd.DataFrame, NDArray]],
    header: Sequence[str],
    columns: tuple[int, int, int],
    name: str,
) -> Table:
    keys = ["" if k in columns else key(heading) for k, heading in enumerate(header)]
    taxa: dict[str, int] = {}
    samples: dict[str, int] = {}
    cells, lineages = Cells(), []
    for frame, values in chunks:
        n_before = len(taxa)
        rows = _positions(frame[columns[0]], taxa)
        cells.add(rows, _positions(frame[columns[1]], samples), values)
        seen, firsts = np.unique(rows, return_index=True)
        lineages += from_rank_columns(frame.iloc[firsts[seen >= n_before]], keys) or []
    source = {"format": name, "orientation": "long"}
    return Table(list(taxa), list(samples), cells, lineages or None, source=source)


def _positions(ids: pd.Series, index: dict[str, int]) -> NDArray:
    codes, distinct = pd.factorize(ids)
    return np.array([index.setdefault(id_, len(index)) for id_ in distinct], np.int32)[codes]

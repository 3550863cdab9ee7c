"""A long table in Parquet."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from dcolbm import tuning
from dcolbm.errors import InputError
from dcolbm.io import long
from dcolbm.io.edges import columns_of, lists_edges
from dcolbm.io.file import TableFile
from dcolbm.io.formats.long_table import layout_of
from dcolbm.io.numbers import is_number
from dcolbm.io.table import Table

_HEAD_ROWS = 1000


def recognises(file: TableFile) -> bool:
    return file.source.head.startswith(b"PAR1")


def read(file: TableFile) -> Table:
    import pyarrow.parquet as pq

    def chunks(value: int | None) -> Iterator[long.Chunk]:
        for batch in stored.iter_batches(tuning.READ_ROWS):
            values = np.ones(len(batch))
            if value is not None:
                values = batch.column(value).cast(pa.float64()).to_numpy(zero_copy_only=False)
            yield _as_text(batch), values

    try:
        with pq.ParquetFile(file.source.path) as stored:
            header = [name * (name != "__index_level_0__") for name in stored.schema_arrow.names]
            head = next(map(_as_text, stored.iter_batches(_HEAD_ROWS)), pd.DataFrame())
            if lists_edges(header, file.options):
                columns = columns_of(
                    header, lambda k: any(map(is_number, head.get(k, ()))), file.options
                )
                layout = long.Layout("list of edges", *columns, square=True)
            else:
                layout = layout_of(file, header, head)
            return long.gather(file, layout, header, chunks(layout.value), "Parquet")
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"can't be read as a Parquet table of counts ({error})") from error


def _as_text(batch: pa.RecordBatch) -> pd.DataFrame:
    columns = (column.cast(pa.string()).fill_null("").to_pandas() for column in batch.columns)
    return pd.DataFrame(dict(enumerate(columns)))

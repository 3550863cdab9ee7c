"""Tables, taxonomies, trees and metadata that are Python objects already."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from dcolbm import tuning
from dcolbm.errors import InputError, examples
from dcolbm.io.checks import checked
from dcolbm.io.edges import edges_in, lists_edges
from dcolbm.io.keys import key
from dcolbm.io.lineages import from_rank_columns, join_ranks
from dcolbm.io.metadata import named_columns
from dcolbm.io.orientation import NO_EVIDENCE, SAMPLES_IN_ROWS, TAXA_IN_ROWS, Known, decide
from dcolbm.io.ranks import ranked
from dcolbm.io.table import Cells, Table
from dcolbm.io.taxonomy import taxonomy_of
from dcolbm.options import InputOptions


def table_of(data: Any, options: InputOptions, known: Known) -> Table:
    """From AnnData, a `biom.Table`, a DataFrame, or a NumPy, SciPy, `sparse` or Dask array."""
    if isinstance(data, pd.DataFrame) and lists_edges(list(map(str, data.columns)), options):
        return checked(edges_in(data, options), options, known)
    return checked(unchecked_table(data, options.orientation, known), options, known)


def unchecked_table(data: Any, orientation: str | None, known: Known) -> Table:
    taxon_notes = sample_notes = pd.DataFrame()
    found, evidence = TAXA_IN_ROWS, "the format"
    if hasattr(data, "obs_names"):
        matrix, ids, found = (
            data.layers.get("counts", data.X),
            (data.obs_names, data.var_names),
            SAMPLES_IN_ROWS,
        )
        taxon_notes, sample_notes = data.var, data.obs
    elif hasattr(data, "matrix_data"):
        matrix, ids = data.matrix_data, (data.ids("observation"), data.ids())
        taxon_notes, sample_notes = (
            pd.DataFrame(map(dict, data.metadata(axis=axis) or ()))
            for axis in ("observation", "sample")
        )
    elif isinstance(data, pd.DataFrame):
        if words := [
            name for name, kind in data.dtypes.items() if not pd.api.types.is_numeric_dtype(kind)
        ]:
            raise InputError(f"the columns {examples(words)} hold no numbers: put ids in the index")
        matrix, ids = data, (data.index, data.columns)
        rows, columns = (list(map(str, each)) for each in ids)
        found, evidence = decide(rows, columns, key(str(data.index.name or "")), known)
    elif len(getattr(data, "shape", ())) == 2:
        matrix, ids, evidence = data, (range(data.shape[0]), range(data.shape[1])), NO_EVIDENCE
    else:
        raise InputError(f"a {type(data).__name__} is not a table, a path or a store")

    source = {
        "file": f"the {type(data).__name__}",
        "format": "in memory",
        "orientation": orientation or found,
        "evidence": "--orientation" if orientation else evidence,
    }
    table = Table(list(map(str, ids[0])), list(map(str, ids[1])), _cells(matrix), source=source)
    table = table if source["orientation"] == TAXA_IN_ROWS else table.transposed()
    if source["orientation"] == found:
        table.lineages = from_rank_columns(as_text(taxon_notes))
        table.metadata = as_text(sample_notes) if sample_notes.shape[1] else None
    table.mixed = isinstance(data, pd.DataFrame)
    return table


def _cells(matrix: Any) -> Cells:
    held = isinstance(matrix, np.ndarray | pd.DataFrame) or _is_sparse(matrix)
    cells = Cells(may_spill=not held)  # A lazy array may be larger than the memory.
    if hasattr(matrix, "dask"):
        starts = [np.cumsum([0, *sizes]) for sizes in matrix.chunks]
        blocks = (
            ((starts[0][i], starts[1][j]), matrix.blocks[i, j].compute())
            for i, j in np.ndindex(matrix.numblocks)
        )
    elif _is_sparse(matrix):
        blocks = (each for each in [((0, 0), matrix)])
    else:
        rows = getattr(matrix, "iloc", matrix)
        step = max(1, tuning.READ_CELLS // max(1, matrix.shape[1]))
        blocks = (
            ((first, 0), rows[first : first + step]) for first in range(0, matrix.shape[0], step)
        )
    for (row, column), block in blocks:
        if isinstance(block, pd.DataFrame):
            block = block.to_numpy(float, na_value=np.nan)
        if np.ma.isMaskedArray(block):
            block = np.ma.filled(block.astype(float), np.nan)
        entries = sparse.coo_array(
            block.to_scipy_sparse() if hasattr(block, "to_scipy_sparse") else block, dtype=float
        )
        entries.sum_duplicates()
        cells.add(row + entries.row, column + entries.col, entries.data)
    return cells


def _is_sparse(matrix: Any) -> bool:
    return sparse.issparse(matrix) or hasattr(matrix, "to_scipy_sparse")


def as_text(frame: pd.DataFrame) -> pd.DataFrame:
    """Every cell and name as text: "" for a missing value, and a lineage for a list."""

    def text(value: Any) -> str:
        return (
            join_ranks(value)
            if isinstance(value, list | tuple)
            else ""
            if pd.isna(value)
            else str(value)
        )

    return frame.astype(object).map(text).rename(columns=str).reset_index(drop=True).astype(object)


def metadata_of(frame: pd.DataFrame | pd.Series) -> pd.DataFrame:
    """The index becomes the first column."""
    frame = frame.to_frame() if isinstance(frame, pd.Series) else frame
    return named_columns(_with_index(frame))


def lineages_of(
    taxonomy: pd.DataFrame | pd.Series | dict[str, str], options: InputOptions
) -> pd.Series:
    frame = (
        taxonomy if isinstance(taxonomy, pd.DataFrame) else pd.Series(taxonomy).to_frame("lineage")
    )
    found = taxonomy_of(_with_index(frame))
    return pd.Series(ranked(list(found), options, "the taxonomy"), found.index, object)


def _with_index(frame: pd.DataFrame) -> pd.DataFrame:
    return as_text(frame.rename_axis(frame.index.name or "").reset_index(allow_duplicates=True))

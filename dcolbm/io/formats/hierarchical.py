"""Tables in HDF5 or Zarr: BIOM 2, and AnnData, which has samples in rows."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.errors import InputError
from dcolbm.io import limits
from dcolbm.io.grid import key
from dcolbm.io.lineages import from_rank_columns, join_ranks
from dcolbm.io.orientation import SAMPLES_IN_ROWS
from dcolbm.io.source import Source
from dcolbm.io.table import Cells, Table


def recognises(source: Source) -> bool:
    zarr_files = (source.path / name for name in ("zarr.json", ".zgroup"))
    return source.head.startswith(b"\x89HDF") or any(path.exists() for path in zarr_files)


def read(source: Source) -> Table:
    try:
        if source.path.is_dir():
            import zarr

            return _anndata(zarr.open_group(source.path, mode="r"), "Zarr")
        import h5py

        with source.seekable() as path, h5py.File(path, "r", locking=False) as file:
            return _biom(file) if "observation" in file else _anndata(file, "h5ad")
    except InputError:
        raise
    except (OSError, KeyError, RuntimeError, ValueError, TypeError) as error:
        raise InputError(f"is cut off or damaged, or neither BIOM nor AnnData ({error})") from error


def _biom(file: Any) -> Table:
    taxa, samples = _texts(file["observation/ids"]), _texts(file["sample/ids"])
    cells = _compressed(file["observation/matrix"], len(taxa), taxa_in_rows=True)
    taxon_notes, sample_notes = (
        pd.DataFrame({name: _texts(column) for name, column in notes.items()}, dtype=object)
        for notes in (file.get(f"{axis}/metadata", {}) for axis in ("observation", "sample"))
    )
    return _table(taxa, samples, cells, taxon_notes, sample_notes, {"format": "BIOM 2 (HDF5)"})


def _anndata(root: Any, container: str) -> Table:
    (samples, sample_notes), (taxa, taxon_notes) = _frame(root["obs"]), _frame(root["var"])
    # X is often normalised or logged, with the counts kept in a layer.
    layer = "layers/counts" if "layers/counts" in root else "X"
    matrix = root[layer]
    if encoding := matrix.attrs.get("encoding-type", "").removesuffix("array"):
        by_taxa = encoding == "csc_matrix"
        cells = _compressed(matrix, len(taxa if by_taxa else samples), by_taxa)
    else:
        cells, step = Cells(), max(1, tuning.READ_CELLS // max(1, len(taxa)))
        for first in range(0, len(samples), step):
            block = matrix[first : first + step]
            rows, columns = np.nonzero(block)
            cells.add(columns, first + rows, block[rows, columns])
    source = {"format": f"AnnData ({container}, {layer})", "orientation": SAMPLES_IN_ROWS}
    return _table(taxa, samples, cells, taxon_notes, sample_notes, source)


def _table(
    taxa: list[str],
    samples: list[str],
    cells: Cells,
    taxon_notes: pd.DataFrame,
    sample_notes: pd.DataFrame,
    source: dict[str, Any],
) -> Table:
    for ids, notes in ((taxa, taxon_notes), (samples, sample_notes)):
        if notes.shape[1] and len(notes) != len(ids):
            raise InputError(f"has {len(ids)} ids on an axis but metadata for {len(notes)}")
    lineages = from_rank_columns(taxon_notes, [key(name) for name in taxon_notes.columns])
    metadata = sample_notes if sample_notes.shape[1] else None
    return Table(taxa, samples, cells, lineages, metadata, source)


def _compressed(group: Any, n_rows: int, taxa_in_rows: bool) -> Cells:
    """The cells of a matrix that is stored as `data`, `indices` and `indptr`."""
    axis, size = "taxa" if taxa_in_rows else "samples", group["data"].shape[0]
    if group["indptr"].shape[0] != n_rows + 1:
        raise InputError(f"names {n_rows} {axis} but indexes {group['indptr'].shape[0] - 1}")
    indptr = group["indptr"][:]
    if indptr[0] != 0 or indptr[-1] != size or (np.diff(indptr) < 0).any():
        raise InputError(f"is damaged: its index of {axis} does not fit its {size} values")
    cells = Cells()
    for first in range(0, size, tuning.READ_CELLS):
        span = slice(first, min(first + tuning.READ_CELLS, size))
        rows = np.searchsorted(indptr, np.arange(span.start, span.stop), "right") - 1
        columns = group["indices"][span]
        taxa, samples = (rows, columns) if taxa_in_rows else (columns, rows)
        cells.add(taxa, samples, group["data"][span])
    return cells


def _frame(group: Any) -> tuple[list[str], pd.DataFrame]:
    columns = {name: _texts(group[name]) for name in group.attrs["column-order"]}
    return _texts(group[group.attrs["_index"]]), pd.DataFrame(columns, dtype=object)


def _texts(column: Any) -> list[str]:
    """A column as text: plain, categorical, nullable, or with a name for each rank."""
    if not hasattr(column, "shape"):
        if "codes" in column:
            return list(np.array([*_texts(column["categories"]), ""], object)[column["codes"][:]])
        return list(np.where(column["mask"][:], "", np.array(_texts(column["values"]), object)))
    limits.check(column.shape[0], limits.IDS, "ids")
    values: NDArray = column[:]
    if values.ndim == 2:
        return [join_ranks(map(_text, row)) for row in values]
    return [_text(value) for value in values]


def _text(value: object) -> str:
    return value.decode() if isinstance(value, bytes) else "" if value != value else str(value)

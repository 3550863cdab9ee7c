"""Reading a table of any format, which is recognised by its content."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from dcolbm.errors import InputError, examples
from dcolbm.io import limits, sums
from dcolbm.io.formats import biom_json, hierarchical, long, wide
from dcolbm.io.grid import read_grid
from dcolbm.io.lineages import mostly_lineages
from dcolbm.io.orientation import TAXA_IN_ROWS, Known
from dcolbm.io.source import Source, checksum, file_name, reading
from dcolbm.io.table import Table


def read_table(
    path: str | Path, orientation: str | None = None, known: Known | None = None
) -> Table:
    """A checked table. `known` ids help to find the orientation, unless that is given."""
    with reading(path, ".biom") as source:
        table = _read(source, orientation, known or Known())
        table.source |= {"file": file_name(path), "sha256": checksum(Path(path))}
        return checked(table)


def _read(source: Source, orientation: str | None, known: Known) -> Table:
    if hierarchical.recognises(source):
        table = hierarchical.read(source)
    elif source.path.is_dir():
        raise InputError("is a folder, and neither a dcolbm store nor AnnData")
    elif biom_json.recognises(source):
        table = biom_json.read(source)
    elif long.recognises_parquet(source):
        table = long.read_parquet(source)
    elif long.recognises(grid := read_grid(source)):
        table = long.read(grid)
    else:
        return wide.read(grid, known, orientation)
    table.source = {"orientation": TAXA_IN_ROWS, "evidence": "the format"} | table.source
    if orientation and table.source["orientation"] not in (orientation, "long"):
        table.source |= {"orientation": orientation, "evidence": "--orientation"}
        return table.transposed()
    return table


def checked(table: Table) -> Table:
    """A table with sound ids and values, in which no read is counted twice."""
    for axis, ids in (("taxon", table.taxa), ("sample", table.samples)):
        limits.check(len(ids), limits.IDS, f"{axis} ids")
        distinct = set(ids)
        if "" in distinct:
            raise InputError(f"{axis} number {ids.index('') + 1} has no id")
        if len(distinct) < len(ids):
            repeated = (id_ for id_, times in Counter(ids).items() if times > 1)
            raise InputError(f"the {axis} id {examples(repeated)} is repeated")
    _check_cells(table)
    table = sums.one_level(sums.without_totals(table))
    if not any(table.lineages or ()):
        return replace(table, lineages=table.taxa if mostly_lineages(table.taxa) else None)
    return table


def _check_cells(table: Table) -> None:
    n_cells = n_missing = 0
    for chunk in table.cells:
        for axis, ids, plural in (
            ("taxon", table.taxa, "taxa"),
            ("sample", table.samples, "samples"),
        ):
            if chunk[axis].max() >= len(ids):
                raise InputError(
                    f"names {len(ids)} of its {plural} but indexes {chunk[axis].max() + 1}"
                )
        values = chunk["value"]
        for faulty, fault in (
            (values < 0, "is negative: dcolbm needs counts or proportions, not logs or ratios"),
            (values > limits.VALUE, f"is above {limits.VALUE:.0f}, which is the limit"),
        ):
            if faulty.any():
                taxon, sample, _ = chunk[faulty.argmax()]
                where = f"taxon {table.taxa[taxon]!r} in sample {table.samples[sample]!r}"
                raise InputError(f"the cell of {where} {fault}")
        n_cells, n_missing = n_cells + len(chunk), n_missing + int(np.isnan(values).sum())
    if n_cells == n_missing:
        raise InputError("has no data: no cell is above zero")
    if n_missing > max(n_cells - n_missing, 10) / 10 and n_cells == len(table.taxa) * len(
        table.samples
    ):
        raise InputError(
            f"has {n_missing:,} empty or NA cells and no zero, so they may stand for zeros or for "
            "missing values. Write 0 where a taxon was absent"
        )
    table.source["n_missing"] = n_missing

"""Taxonomy files: a lineage in one column (QIIME, mothur, Greengenes) or a column for each rank."""

from pathlib import Path

import pandas as pd

from dcolbm.errors import InputError, examples
from dcolbm.io.grid import key, read_grid
from dcolbm.io.lineages import (
    LINEAGE_COLUMNS,
    RANK_COLUMNS,
    from_rank_columns,
    is_lineage,
    mostly_lineages,
)
from dcolbm.io.orientation import TAXON_HEADING
from dcolbm.io.source import reading


def read_taxonomy(path: str | Path) -> pd.Series:
    """Lineages, as written, by taxon id."""
    with reading(path, "taxonomy.tsv") as source:
        frame = read_grid(source).frame()
        header = list(frame.columns)
        if len(header) > 1 and (is_lineage(header[1]) or ";" in header[1]):  # It has no header.
            frame = pd.DataFrame([header, *frame.to_numpy()], dtype=object)
        return taxonomy_of(frame)


def taxonomy_of(frame: pd.DataFrame) -> pd.Series:
    """From a frame of text with the ids in its first column."""
    keys = [key(str(name)) for name in frame.columns]
    # R and pandas put untitled row numbers before the ids.
    numbered = (
        keys[0] == ""
        and len(keys) > 2
        and TAXON_HEADING.fullmatch(keys[1])
        and keys[1] not in (*RANK_COLUMNS, *LINEAGE_COLUMNS)
        and frame.iloc[:, 0].str.isdigit().all()
    )
    first = 2 if numbered else 1
    rest = frame.iloc[:, first:]
    columns = (list(rest.iloc[:, k]) for k in range(rest.shape[1]))
    lineages = from_rank_columns(rest, keys[first:]) or next(filter(mostly_lineages, columns), None)
    if lineages is None:
        raise InputError(
            "has no column of lineages (Taxon, Taxonomy) or of ranks (Kingdom, Phylum...): "
            f"it has {examples(frame.columns, 6)}"
        )
    pairs = pd.DataFrame(
        {"id": frame.iloc[:, first - 1].to_numpy(), "lineage": lineages}, dtype=object
    )
    taxonomy = pairs.drop_duplicates().set_index("id")["lineage"]
    if taxonomy.index.has_duplicates:
        twice = taxonomy.index[taxonomy.index.duplicated()]
        raise InputError(f"gives more than one lineage to {examples(twice)}")
    return taxonomy

"""Taxonomy files: a lineage in one column (QIIME, mothur, Greengenes) or a column for each rank."""

from pathlib import Path

import pandas as pd

from dcolbm.errors import InputError, examples
from dcolbm.io.grid import key, read_grid
from dcolbm.io.lineages import (
    from_rank_columns,
    is_lineage,
    mostly_lineages,
)
from dcolbm.io.orientation import names_ids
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
    """From a frame of text with a column of ids."""
    keys = [key(str(name)) for name in frame.columns]
    at = next((k for k, name in enumerate(keys) if names_ids(name)), 0)
    if keys[0] == "" and not frame.iloc[:, 0].str.isdigit().all():  # R's row names, not numbers
        at = 0
    others = [k for k in range(len(keys)) if k != at]
    lineages = from_rank_columns(frame.iloc[:, others], [keys[k] for k in others])
    columns = (list(frame.iloc[:, k]) for k in others)
    lineages = lineages or next(filter(mostly_lineages, columns), None)
    if lineages is None:
        raise InputError(
            "has no column of lineages (Taxon, Taxonomy) or of ranks (Kingdom, Phylum...): "
            f"it has {examples(frame.columns, 6)}"
        )
    pairs = pd.DataFrame({"id": frame.iloc[:, at].to_numpy(), "lineage": lineages}, dtype=object)
    taxonomy = pairs.drop_duplicates().set_index("id")["lineage"]
    if taxonomy.index.has_duplicates:
        twice = taxonomy.index[taxonomy.index.duplicated()]
        raise InputError(f"gives more than one lineage to {examples(twice)}")
    return taxonomy

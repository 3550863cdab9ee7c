"""More reads of samples that a store has already."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from dcolbm.data.dataset import Dataset
from dcolbm.errors import InputError
from dcolbm.io.matching import positions
from dcolbm.io.table import Cells, Table


def with_earlier_reads(table: Table, store: Dataset) -> Table:
    """The table, with the store's reads added to the samples that both have."""
    columns = positions(store.samples["sample_id"], table.samples)
    earlier, columns = store.table.with_samples(columns >= 0), columns[columns >= 0]
    if not (table.holds_counts() and all(shard.counts for shard in earlier.shards)):
        raise InputError("only read counts can be summed, not proportions")
    held = np.unique(np.concatenate([shard.taxa[shard.read().indices] for shard in earlier.shards]))
    taxa = pd.Index(table.taxa).append(store.taxa[held]).unique()
    rows = positions(store.taxa, taxa)
    shape = (len(taxa), len(table.samples))
    cells, sums = Cells(), csr_array(shape)
    for shard, own in zip(earlier.shards, earlier.per_shard(columns), strict=True):
        old = shard.read().tocoo()
        sums += csr_array((old.data, (rows[shard.taxa[old.col]], own[old.row])), shape)
    for chunk in table.cells:
        both = np.isin(chunk["sample"], columns)
        cells.add(*(chunk[name][~both] for name in ("taxon", "sample", "value")))
        sums += csr_array(
            (chunk["value"][both], (chunk["taxon"][both], chunk["sample"][both])), shape
        )
    total = sums.tocoo()
    cells.add(total.row, total.col, total.data)
    lineages = table.lineages and table.lineages + [""] * (len(taxa) - len(table.taxa))
    metadata = table.metadata
    if metadata is None and (inside := store.batch_metadata).shape[1]:
        known = inside[store.samples["sample_id"].isin(table.samples)].set_axis(columns)
        metadata = known.reindex(range(len(table.samples))).fillna("")
    return replace(table, taxa=list(taxa), cells=cells, lineages=lineages, metadata=metadata)

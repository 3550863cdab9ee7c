"""Writing a table as a batch of shards, without holding it in memory."""

import uuid

import numpy as np
from scipy.sparse import csr_array

from dcolbm.data.shard import compacted, holds_counts
from dcolbm.data.sharding import sample_runs
from dcolbm.io.table import Table
from dcolbm.store.annotations import frame_arrays
from dcolbm.store.groups import Group, discard
from dcolbm.store.manifest import StoredBatch, StoredShard


def write_batch(location: str, name: str, table: Table) -> StoredBatch:
    """Write a table below a store. It is no part of the store until a manifest lists it."""
    path, labels = f"batches/{uuid.uuid4().hex}", table.labels()
    if table.metadata is not None:
        labels |= frame_arrays(table.metadata)
    shards: list[StoredShard] = []
    counts = True
    try:
        group = Group.write(location, path, labels)
        for run in sample_runs(table):
            whole = holds_counts(run.data)
            shards.append(_write_shard(location, f"{path}/shards/{len(shards)}", run, whole))
            counts = counts and whole
    except BaseException:
        discard(location, path)
        raise
    return StoredBatch(name, counts, table.source, group, shards)


def _write_shard(location: str, path: str, run: csr_array, whole: bool) -> StoredShard:
    cells, taxa = compacted(run)
    n_missing = int(np.isnan(run.data).sum())
    small = whole and not n_missing and run.data.max(initial=0) < 2**32
    arrays = {
        "indptr": cells.indptr,
        "indices": cells.indices,
        "data": cells.data.astype(np.uint32 if small else np.float64),
        "taxa": taxa,
    }
    group = Group.write(location, path, arrays)
    return StoredShard(group, run.shape[0], run.nnz - n_missing, n_missing)

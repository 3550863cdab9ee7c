"""Writing a table as a batch of shards, without holding it in memory."""

import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dcolbm.errors import InputError
from dcolbm.io.table import CELL, Table
from dcolbm.store.annotations import frame_arrays
from dcolbm.store.groups import Group, discard
from dcolbm.store.manifest import Batch, StoredShard

SHARD_CELLS = 1 << 20
# A sweep spends about as long on a sample as on this many of its cells.
SAMPLE_COST = 8


def write_batch(location: str, name: str, table: Table) -> Batch:
    """Write a table below a store. It is no part of the store until a manifest lists it."""
    path = f"batches/{uuid.uuid4().hex}"
    labels = {"taxa": np.array(table.taxa, object), "samples": np.array(table.samples, object)}
    if table.lineages:
        labels["lineages"] = np.array(table.lineages, object)
    if table.metadata is not None:
        labels |= frame_arrays(table.metadata)
    shards: list[StoredShard] = []
    counts = True
    try:
        group = Group.write(location, path, labels)
        for run in table.runs or _sorted_runs(table):
            shard, whole = write_shard(location, f"{path}/shards/{len(shards)}", run)
            shards.append(shard)
            counts = counts and whole
    except BaseException:
        discard(location, path)
        raise
    return Batch(name, group, shards, counts, table.source)


def write_shard(location: str, path: str, run: csr_array) -> tuple[StoredShard, bool]:
    """Write a run of samples (samples, taxa). Also returns whether it holds counts."""
    present = np.zeros(run.shape[1], bool)
    present[run.indices] = True
    if present.mean() > 0.5:  # Shards that list the same taxa can share the list in memory.
        present[:] = True
    known = run.data[~np.isnan(run.data)]
    whole = bool((known == np.rint(known)).all())
    small = whole and len(known) == run.nnz and known.max(initial=0) < 2**32
    arrays = {
        "indptr": run.indptr.astype(np.int32),
        "indices": (np.cumsum(present, dtype=np.int32) - 1).take(run.indices),
        "data": run.data.astype(np.uint32 if small else np.float64),
        "taxa": np.flatnonzero(present).astype(np.int32),
    }
    group = Group.write(location, path, arrays)
    return (
        StoredShard(group, run.shape[0], len(known), run.nnz - len(known)),
        whole,
    )


def balanced_runs(costs: NDArray, n_runs: int) -> NDArray:
    """The bounds of at most `n_runs` consecutive runs of about equal cost, none empty."""
    reached = np.cumsum(costs) - costs / 2
    inner = np.searchsorted(reached, costs.sum() * np.arange(1, n_runs) / n_runs)
    return np.unique([0, *inner, len(costs)])


def _sorted_runs(table: Table) -> Iterator[csr_array]:
    """Balanced runs of samples, through a bucket sort on disk: cells come in any order."""
    costs = np.full(len(table.samples), SAMPLE_COST)
    for chunk in table.cells:
        np.add.at(costs, chunk["sample"], 1)
    bounds = balanced_runs(costs, -(-costs.sum() // SHARD_CELLS))
    shard_of = np.repeat(np.arange(len(bounds) - 1, dtype=np.int32), np.diff(bounds))

    with tempfile.TemporaryDirectory(prefix="dcolbm-") as folder:
        buckets = [Path(folder, str(shard)) for shard in range(len(bounds) - 1)]
        for chunk in table.cells:
            shards = shard_of[chunk["sample"]]
            order = np.argsort(shards, kind="stable")
            present, starts = np.unique(shards[order], return_index=True)
            for shard, cells in zip(present, np.split(chunk.take(order), starts[1:]), strict=True):
                with buckets[shard].open("ab") as bucket:
                    bucket.write(cells.tobytes())

        for bucket_path, first, stop in zip(buckets, bounds[:-1], bounds[1:], strict=True):
            bucket_path.touch()
            cells = np.fromfile(bucket_path, CELL)
            bucket_path.unlink()
            places = (cells["sample"] - np.int32(first), cells["taxon"])
            matrix = csr_array((cells["value"], places), (stop - first, len(table.taxa)))
            if matrix.nnz < len(cells):
                pairs, times = np.unique(cells[["taxon", "sample"]], return_counts=True)
                taxon, sample = pairs[times.argmax()]
                raise InputError(
                    f"taxon {table.taxa[taxon]!r} has more "
                    f"than one value in sample {table.samples[sample]!r}"
                )
            yield matrix

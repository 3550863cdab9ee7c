"""Reading a store: one snapshot of its ids and shards."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm.errors import InputError
from dcolbm.store.groups import absolute
from dcolbm.store.manifest import Batch, Manifest, latest
from dcolbm.store.view import Shard, View

if TYPE_CHECKING:
    import dask.array


class Store:
    """A store as it stood when opened. Later commits don't change what this object shows."""

    def __init__(self, location: str | Path, manifest: Manifest | None = None) -> None:
        self.location = absolute(location)
        self.manifest = manifest or latest(self.location)
        if not self.manifest.batches:
            raise InputError(f"{location} is not a dcolbm store: make one with `dcolbm ingest`")

    @property
    def batches(self) -> list[Batch]:
        return self.manifest.batches

    @cached_property
    def _index(self) -> tuple[pd.Index, list[NDArray]]:
        """Taxa in order of first appearance, so that appending moves none; and each batch's."""
        ids = [batch.group.read(self.location, "taxa") for batch in self.batches]
        codes, taxa = pd.factorize(np.concatenate(ids))
        ends = np.cumsum([len(batch_ids) for batch_ids in ids])
        return pd.Index(taxa, object, name="taxon_id"), np.split(codes.astype(np.int32), ends[:-1])

    @property
    def taxa(self) -> pd.Index:
        """The ids of the taxa."""
        return self._index[0]

    @cached_property
    def samples(self) -> pd.DataFrame:
        """`sample_id` and `batch`, which together are a sample's key."""
        ids = [batch.group.read(self.location, "samples") for batch in self.batches]
        names = np.array([batch.name for batch in self.batches], object)
        batch = np.repeat(names, [len(batch_ids) for batch_ids in ids])
        return pd.DataFrame({"sample_id": np.concatenate(ids), "batch": batch})

    @cached_property
    def lineages(self) -> NDArray:
        """Each taxon's lineage, from the first batch that gives one, or ""."""
        lineages = np.full(len(self.taxa), "", object)
        for batch, taxa in zip(self.batches, self._index[1], strict=True):
            if "lineages" in batch.group.checksums:
                given = batch.group.read(self.location, "lineages")
                lineages[taxa] = np.where(lineages[taxa] == "", given, lineages[taxa])
        return lineages

    @cached_property
    def view(self) -> View:
        """The whole table."""
        shards = [
            Shard(
                self.location,
                stored,
                batch.counts,
                np.arange(stored.n_samples, dtype=np.int32),
                taxa[stored.group.read(self.location, "taxa")],
            )
            for batch, taxa in zip(self.batches, self._index[1], strict=True)
            for stored in batch.shards
        ]
        return View(shards, len(self.taxa))

    def to_dask(self) -> "dask.array.Array":
        """The table (taxa, samples) as a lazy array with a `sparse.COO` chunk for each shard."""
        import dask
        import dask.array
        import sparse

        n_taxa, meta = len(self.taxa), sparse.zeros((0, 0))
        chunks = [
            dask.array.from_delayed(
                dask.delayed(_chunk, traverse=False)(dask.delayed(shard, traverse=False), n_taxa),
                (n_taxa, len(shard.rows)),
                meta=meta,
            )
            for shard in self.view.shards
        ]
        return dask.array.concatenate(chunks, axis=1)


def _chunk(shard: Shard, n_taxa: int) -> Any:
    import sparse

    cells = shard.load().tocoo()
    coordinates = np.stack([shard.taxa[cells.col], cells.row])
    return sparse.COO(coordinates, cells.data, shape=(n_taxa, len(shard.rows)))

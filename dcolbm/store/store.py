"""Reading a store: one snapshot of its ids and shards."""

from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dcolbm.arrays import interned
from dcolbm.data.annotations import Annotations
from dcolbm.data.dataset import Dataset
from dcolbm.data.shard import Shard, Source
from dcolbm.errors import InputError
from dcolbm.store.annotations import read_annotations, read_frame
from dcolbm.store.groups import Group, absolute
from dcolbm.store.manifest import Manifest, StoredBatch, latest

if TYPE_CHECKING:
    import dask.array


@dataclass(frozen=True, eq=False)
class _InStore(Source):
    location: str
    group: Group
    n_columns: int

    def read(self) -> csr_array:
        names = ("data", "indices", "indptr")
        parts = tuple(self.group.read(self.location, name) for name in names)
        return csr_array(parts, (self.n_samples, self.n_columns))

    def checksums(self) -> list[int]:
        return list(self.group.checksums.values())


class Store(Dataset[StoredBatch]):
    """A store as it stood when opened. Later commits don't change what this object shows.

    Attributes
    ----------
    taxa : pandas.Index
        The ids of the taxa.
    samples : pandas.DataFrame
        Each sample's `sample_id` and `batch`.
    metadata : pandas.DataFrame
        Text, with a row for each sample.
    ranks : pandas.DataFrame
        Each taxon's name at each rank.
    """

    def __init__(
        self,
        location: str | Path,
        manifest: Manifest | None = None,
        added: Annotations | None = None,
    ) -> None:
        """`added` annotations are laid over the store's own, and not written to it."""
        self.location = absolute(location)
        self.manifest = manifest or latest(self.location)
        if not self.manifest.batches:
            raise InputError(f"{location} is not a dcolbm store: make one with `dcolbm ingest`")
        super().__init__(self.manifest.batches, added or Annotations())
        self.probe = partial(self.batches[-1].shards[0].group.read, self.location, "indptr")

    def annotated(self, added: Annotations) -> "Store":
        """This snapshot, with more annotations for as long as the object lives."""
        return Store(self.location, self.manifest, self._added + added)

    @cached_property
    def annotations(self) -> Annotations:
        return read_annotations(self.location, self.manifest.annotations) + self._added

    @cached_property
    def batch_masks(self) -> list[NDArray]:
        kept = {
            batch.name: np.ones(sum(shard.n_samples for shard in batch.shards), bool)
            for batch in self.batches
        }
        for batch in self.batches:
            for name, rows in batch.replaces.items():
                kept[name][rows] = False
        return list(kept.values())

    def _labels(self, batch: StoredBatch, name: str) -> NDArray | None:
        return batch.group.read(self.location, name) if name in batch.group.checksums else None

    def _metadata(self, batch: StoredBatch) -> pd.DataFrame | None:
        described = "metadata" in batch.group.checksums
        return read_frame(self.location, batch.group) if described else None

    def _shards(self, batch: StoredBatch) -> list[Shard]:
        shards = []
        for stored in batch.shards:
            taxa = interned(stored.group.read(self.location, "taxa"))
            sizes = (stored.n_samples, stored.n_nonzero, stored.n_missing)
            source = _InStore(*sizes, self.location, stored.group, len(taxa))
            shards.append(Shard.whole(source, batch.counts, taxa))
        return shards

    def to_dask(self) -> "dask.array.Array":
        """The table as a lazy array.

        Returns
        -------
        dask.array.Array
            Taxa by samples, with a `sparse.COO` chunk for each shard.

        Examples
        --------
        >>> _ = dcolbm.simulate("lazy.zarr", taxa=50, samples=40, seed=1)
        >>> dcolbm.open_store("lazy.zarr").to_dask().shape
        (50, 40)
        """
        import dask  # These are slow to import.
        import dask.array
        import sparse

        n_taxa, meta = len(self.taxa), sparse.zeros((0, 0))
        chunks = [
            dask.array.from_delayed(
                dask.delayed(_chunk, traverse=False)(dask.delayed(shard, traverse=False), n_taxa),
                (n_taxa, len(shard.rows)),
                meta=meta,
            )
            for shard in self.table.shards
        ]
        return dask.array.concatenate(chunks, axis=1)


def _chunk(shard: Shard, n_taxa: int) -> Any:
    import sparse

    cells = shard.read().tocoo()
    coordinates = np.stack([shard.taxa[cells.col], cells.row])
    return sparse.COO(coordinates, cells.data, shape=(n_taxa, len(shard.rows)))

"""Reading a store: one snapshot of its ids and shards."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dcolbm.data.catalog import Batch, Catalog
from dcolbm.data.dataset import Dataset
from dcolbm.data.shard import Shard
from dcolbm.errors import InputError
from dcolbm.store.annotations import StoredAnnotations
from dcolbm.store.backend import absolute
from dcolbm.store.manifest import Manifest, latest
from dcolbm.store.segments import batches_of, read_catalog

if TYPE_CHECKING:
    import dask.array


def batches_in(location: str, snapshot: Manifest) -> list[Batch]:
    """Quicker than opening the store."""
    withdrawn = set(snapshot.withdrawn)
    batches = (batch for each in snapshot.segments for batch in batches_of(location, each))
    return [batch for batch in batches if batch.id not in withdrawn]


def not_a_store(location: str | Path) -> InputError:
    return InputError(f"{location} is not a dcolbm store: make one with `dcolbm ingest`")


class Store(Dataset):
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
        self, location: str | Path, manifest: Manifest | None = None, catalog: Catalog | None = None
    ) -> None:
        """By default the newest snapshot. Its `catalog` may be at hand already."""
        self.location = absolute(location)
        self.manifest = manifest or latest(self.location)
        if not (segments := self.manifest.segments):
            raise not_a_store(location)
        catalog = catalog or Catalog.joined([read_catalog(self.location, s) for s in segments])
        stored = StoredAnnotations.read(self.location, self.manifest.annotations)
        super().__init__(catalog, self.manifest.withdrawn, stored.in_force)
        self.probe = partial(segments[-1].group.read, self.location, "taxa")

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

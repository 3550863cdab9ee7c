"""Reading a store: one snapshot of its ids and shards."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm.errors import InputError
from dcolbm.io.lineages import ranks_table
from dcolbm.io.matching import match_taxa
from dcolbm.io.metadata import join_metadata
from dcolbm.io.tree import Tree
from dcolbm.store.annotations import Annotations, read_frame
from dcolbm.store.groups import absolute
from dcolbm.store.manifest import Batch, Manifest, latest
from dcolbm.store.view import Shard, View, interned

if TYPE_CHECKING:
    import dask.array


class Store:
    """A store as it stood when opened. Later commits don't change what this object shows."""

    def __init__(
        self,
        location: str | Path,
        manifest: Manifest | None = None,
        added: Annotations | None = None,
    ) -> None:
        """`added` annotations are laid over the store's own, and not written to it.

        Only they must match: a stored one may outlive the batch that it described.
        """
        self._added = added or Annotations()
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

    @property
    def batch_taxa(self) -> list[NDArray]:
        """The positions of each batch's taxa."""
        return self._index[1]

    @cached_property
    def batch_rows(self) -> list[NDArray]:
        """Each batch's samples that no later batch has replaced."""
        kept = {
            b.name: np.ones(sum(shard.n_samples for shard in b.shards), bool) for b in self.batches
        }
        for batch in self.batches:
            for name, rows in batch.replaces.items():
                kept[name][rows] = False
        return [np.flatnonzero(mask) for mask in kept.values()]

    @cached_property
    def samples(self) -> pd.DataFrame:
        """`sample_id` and `batch`, which together are a sample's key."""
        ids = [
            batch.group.read(self.location, "samples")[rows]
            for batch, rows in zip(self.batches, self.batch_rows, strict=True)
        ]
        names = np.array([batch.name for batch in self.batches], object)
        batch = np.repeat(names, [len(batch_ids) for batch_ids in ids])
        return pd.DataFrame({"sample_id": np.concatenate(ids), "batch": batch})

    @cached_property
    def annotations(self) -> Annotations:
        return Annotations.read(self.location, self.manifest.annotations) + self._added

    def annotated(self, added: Annotations) -> "Store":
        """This snapshot, with more annotations for as long as the object lives."""
        return Store(self.location, self.manifest, self._added + added)

    @cached_property
    def lineages(self) -> NDArray:
        """Each taxon's lineage, from a taxonomy or else the first batch that gives one, or ""."""
        lineages = np.full(len(self.taxa), "", object)
        for batch, taxa in zip(self.batches, self.batch_taxa, strict=True):
            if "lineages" in batch.group.checksums:
                given = batch.group.read(self.location, "lineages")
                lineages[taxa] = np.where(lineages[taxa] == "", given, lineages[taxa])
        for taxonomy in self.annotations.taxonomies:
            rows = match_taxa(
                self.taxa, taxonomy.index.to_numpy(), "taxonomy", self._added.has(taxonomy)
            )
            lineages[rows >= 0] = taxonomy.to_numpy()[rows[rows >= 0]]
        return lineages

    @cached_property
    def ranks(self) -> pd.DataFrame:
        """Each taxon's name at each rank, or "" where it is unassigned."""
        return ranks_table(self.lineages)

    @property
    def tree(self) -> Tree | None:
        return self.annotations.trees[-1] if self.annotations.trees else None

    @cached_property
    def tips(self) -> NDArray:
        """Each taxon's node in the tree, or -1."""
        if self.tree is None:
            return np.full(len(self.taxa), -1)
        tips = self.tree.tips
        return np.append(tips, -1)[
            match_taxa(self.taxa, self.tree.names[tips], "tree", self._added.has(self.tree))
        ]

    @cached_property
    def metadata(self) -> pd.DataFrame:
        """Text, with a row for each sample, and NaN where nothing describes it."""
        inside = [
            read_frame(self.location, batch.group).iloc[kept].set_axis(rows)
            for batch, kept in zip(self.batches, self.batch_rows, strict=True)
            if "metadata" in batch.group.checksums
            for rows in [self.samples.index[self.samples["batch"] == batch.name]]
        ]
        joined = (pd.concat(inside) if inside else pd.DataFrame()).reindex(self.samples.index)
        for frame in self.annotations.metadata:
            for name, column in join_metadata(frame, self.samples, self._added.has(frame)).items():
                joined[name] = column.where(column.notna(), joined.get(name))
        return joined

    @property
    def described_samples(self) -> pd.DataFrame:
        """The metadata, and each sample's `batch` unless a column has that name."""
        taken = any(str(name).casefold() == "batch" for name in self.metadata)
        return self.metadata if taken else self.metadata.assign(batch=self.samples["batch"])

    @property
    def described(self) -> NDArray:
        """Whether each sample has metadata."""
        return self.metadata.notna().to_numpy().any(axis=1)

    @cached_property
    def view(self) -> View:
        """The whole table."""
        shards = [
            Shard(
                self.location,
                stored,
                batch.counts,
                np.arange(stored.n_samples, dtype=np.int32),
                interned(taxa[stored.group.read(self.location, "taxa")]),
            )
            for batch, taxa in zip(self.batches, self.batch_taxa, strict=True)
            for stored in batch.shards
        ]
        sizes = [sum(shard.n_samples for shard in batch.shards) for batch in self.batches]
        kept = [
            np.bincount(rows, minlength=n) > 0
            for rows, n in zip(self.batch_rows, sizes, strict=True)
        ]
        return View(shards, len(self.taxa)).with_samples(np.concatenate(kept))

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

    cells = shard.regrouped().tocoo()
    coordinates = np.stack([shard.taxa[cells.col], cells.row])
    return sparse.COO(coordinates, cells.data, shape=(n_taxa, len(shard.rows)))

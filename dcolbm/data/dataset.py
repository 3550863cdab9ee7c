"""One or more input tables as one: their counts, their ids, and what describes those."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Generic, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm.arrays import interned, lookup
from dcolbm.data.annotations import Annotations
from dcolbm.data.shard import InMemory, Shard, compacted, holds_counts
from dcolbm.data.sharding import sample_runs
from dcolbm.data.table import CountTable
from dcolbm.errors import InputError
from dcolbm.io.lineages import ranks_table
from dcolbm.io.matching import match_taxa
from dcolbm.io.metadata import join_metadata
from dcolbm.io.table import Table
from dcolbm.io.tree import Tree


@dataclass(frozen=True)
class Batch:
    """One input table."""

    name: str
    counts: bool  # whether every value is a whole number
    source: dict[str, Any]  # what was understood of its file


B = TypeVar("B", bound=Batch)


def check_new_name(name: str, batches: Iterable[Batch]) -> None:
    if any(batch.name == name for batch in batches):
        raise InputError(f"two batches would be named {name!r}: rename one file")


class Dataset(ABC, Generic[B]):
    """A subclass says where the batches are kept: in memory, or in a store."""

    probe: Callable[[], object] | None = None  # fails on a worker that can't reach the batches

    def __init__(self, batches: Sequence[B], added: Annotations) -> None:
        """Only the `added` annotations must match: a stored one may outlive its batch."""
        self.batches, self._added = batches, added

    @abstractmethod
    def _labels(self, batch: B, name: str) -> NDArray | None:
        """A batch's `taxa`, `samples` or `lineages`, if it has those."""

    @abstractmethod
    def _metadata(self, batch: B) -> pd.DataFrame | None:
        """The metadata that a batch's file held."""

    @abstractmethod
    def _shards(self, batch: B) -> list[Shard]:
        """All of a batch, in its own numbering of taxa."""

    @property
    @abstractmethod
    def batch_masks(self) -> list[NDArray]:
        """Which of each batch's samples no later batch has replaced."""

    @cached_property
    def annotations(self) -> Annotations:
        return self._added

    @property
    def counts(self) -> bool:
        return all(batch.counts for batch in self.batches)

    @cached_property
    def table(self) -> CountTable:
        shards = [
            replace(shard, columns=interned(taxa[shard.columns]))
            for batch, taxa in zip(self.batches, self.batch_taxa, strict=True)
            for shard in self._shards(batch)
        ]
        return CountTable(shards, len(self.taxa)).with_samples(np.concatenate(self.batch_masks))

    @cached_property
    def _index(self) -> tuple[pd.Index, list[NDArray]]:
        """Taxa in order of first appearance, so that appending moves none; and each batch's."""
        ids = [np.asarray(self._labels(batch, "taxa")) for batch in self.batches]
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
    def samples(self) -> pd.DataFrame:
        """`sample_id` and `batch`, which together are a sample's key."""
        ids = [
            np.asarray(self._labels(batch, "samples"))[kept]
            for batch, kept in zip(self.batches, self.batch_masks, strict=True)
        ]
        names = np.array([batch.name for batch in self.batches], object)
        batch = np.repeat(names, [len(batch_ids) for batch_ids in ids])
        return pd.DataFrame({"sample_id": np.concatenate(ids), "batch": batch})

    @cached_property
    def lineages(self) -> NDArray:
        """Each taxon's lineage, from a taxonomy or else the first batch that gives one, or ""."""
        lineages = np.full(len(self.taxa), "", object)
        for batch, taxa in zip(self.batches, self.batch_taxa, strict=True):
            if (given := self._labels(batch, "lineages")) is not None:
                lineages[taxa] = np.where(lineages[taxa] == "", given, lineages[taxa])
        for taxonomy in self.annotations.taxonomies:
            required_in = "taxonomy" if self._added.has(taxonomy) else None
            rows = match_taxa(self.taxa, taxonomy.index, required_in)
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
        tips, required_in = self.tree.tips, "tree" if self._added.has(self.tree) else None
        return lookup(tips, match_taxa(self.taxa, self.tree.names[tips], required_in))

    @cached_property
    def metadata(self) -> pd.DataFrame:
        """Text, with a row for each sample, and NaN where nothing describes it."""
        inside = [
            frame[kept].set_axis(self.samples.index[self.samples["batch"] == batch.name])
            for batch, kept in zip(self.batches, self.batch_masks, strict=True)
            if (frame := self._metadata(batch)) is not None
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


@dataclass(frozen=True)
class HeldBatch(Batch):
    labels: dict[str, NDArray]
    metadata: pd.DataFrame | None
    shards: list[Shard]

    @classmethod
    def of(cls, name: str, table: Table) -> Self:
        try:
            runs = [compacted(run) for run in sample_runs(table)]
        except InputError as error:
            raise InputError(f"{table.source.get('file', name)}: {error}") from error
        counts = all(holds_counts(cells.data) for cells, _ in runs)
        shards = [Shard.whole(InMemory.of(cells), counts, taxa) for cells, taxa in runs]
        metadata = None if table.metadata is None else table.metadata.astype(object)
        return cls(name, counts, table.source, table.labels(), metadata, shards)


class HeldDataset(Dataset[HeldBatch]):
    """Tables that never go through the disk."""

    def __init__(self, tables: Iterable[tuple[str, Table]], annotations: Annotations) -> None:
        batches: list[HeldBatch] = []
        for name, table in tables:
            check_new_name(name, batches)
            batches.append(HeldBatch.of(name, table))
        super().__init__(batches, annotations)

    def _labels(self, batch: HeldBatch, name: str) -> NDArray | None:
        return batch.labels.get(name)

    def _metadata(self, batch: HeldBatch) -> pd.DataFrame | None:
        return batch.metadata

    def _shards(self, batch: HeldBatch) -> list[Shard]:
        return batch.shards

    @property
    def batch_masks(self) -> list[NDArray]:
        return [np.ones(len(batch.labels["samples"]), bool) for batch in self.batches]

"""The counts of a table, wherever they are kept."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csr_array

from dcolbm import tuning
from dcolbm.arrays import balanced_runs, holds_counts, indicator, interned, lookup, renumbered
from dcolbm.data.shard import InMemory, Shard, widened
from dcolbm.parallel.executor import Executor


@dataclass(frozen=True, eq=False)
class CountTable:
    """Shards of consecutive samples. Subsets, resamples and regroupings of it copy no cell.

    Taxa and samples are positions here. A `Dataset` has their ids.
    """

    shards: list[Shard]
    n_taxa: int
    whole_as_pilot: bool = False  # for a subsample that is about the size of a pilot

    @classmethod
    def of(cls, matrix: NDArray | csr_array) -> Self:
        """From a matrix (samples, taxa), with NaN in any missing cell."""
        cells = csr_array(matrix, dtype=float, copy=True)
        cells.sum_duplicates()
        cells.eliminate_zeros()
        taxa = np.arange(cells.shape[1], dtype=np.int32)
        return cls([Shard.whole(InMemory.of(cells), holds_counts(cells.data), taxa)], len(taxa))

    @classmethod
    def apart(cls, tables: list["CountTable"]) -> Self:
        """Their taxa and their samples end to end, with no cell between two of them."""
        shards, first = [], 0
        for table in tables:
            shards += table.grouped(first + np.arange(table.n_taxa)).shards
            first += table.n_taxa
        return cls(shards, first)

    @cached_property
    def n_samples(self) -> int:
        return sum(len(shard.rows) for shard in self.shards)

    @cached_property
    def n_nonzero(self) -> float:
        """An estimate, once samples or taxa have been left out."""
        return sum(shard.n_nonzero for shard in self.shards)

    @property
    def step_cost(self) -> float:
        """About what one step of EM costs, in non-zeros."""
        return self.n_nonzero + tuning.NODE_COST * sum(self.shape) + tuning.STEP_OVERHEAD

    @property
    def is_held(self) -> bool:
        """Whether all of it is in memory."""
        return all(shard.is_held for shard in self.shards)

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_taxa, self.n_samples

    def per_shard(self, values: NDArray) -> list[NDArray]:
        """One value for each sample, cut up by shard."""
        return np.split(values, np.cumsum([len(shard.rows) for shard in self.shards])[:-1])

    def with_samples(self, times: NDArray) -> "CountTable":
        """Each sample so many `times`, in order. A mask gives a subset, and counts a resample."""
        shards = [
            replace(shard, rows=np.repeat(shard.rows, own))
            for shard, own in zip(self.shards, self.per_shard(times), strict=True)
            if own.any()
        ]
        return CountTable(shards, self.n_taxa)

    def with_taxa(self, kept: NDArray) -> "CountTable":
        """Only the taxa where `kept` is true."""
        return self.grouped(renumbered(kept))

    def grouped(self, groups: NDArray, n_groups: int | None = None) -> "CountTable":
        """Taxon i summed into taxon `groups[i]`, or left out where that is -1."""
        groups = groups.astype(np.int32)
        shards = [
            replace(shard, columns=interned(lookup(groups, shard.columns))) for shard in self.shards
        ]
        return CountTable(shards, n_groups or int(groups.max()) + 1)

    def summed(self, groups: NDArray, n_groups: int) -> Iterator[csr_array]:
        """Each shard's sums (samples, groups), in which a missing cell takes no other with it."""
        for shard in self.shards:
            yield shard.load() @ indicator(groups[shard.taxa], n_groups).T

    def rearranged(self, taxa: NDArray, samples: NDArray) -> "CountTable":
        """In memory, with its taxa and its samples in these orders."""
        return self._resharded(self.matrix()[samples][:, taxa].sorted_indices())

    def afresh(self) -> "CountTable":
        """If it is in memory, with no trace of the table that it is a subset of."""
        return self._resharded(self.matrix()) if self.is_held else self

    def _resharded(self, cells: csr_array) -> "CountTable":
        costs = np.diff(cells.indptr) + tuning.SAMPLE_COST
        bounds = balanced_runs(costs, -(-costs.sum() // tuning.SHARD_NONZERO))
        counts = all(shard.counts for shard in self.shards)
        columns = np.arange(self.n_taxa, dtype=np.int32)
        shards = [
            Shard.whole(InMemory.of(cells[a:b]), counts, columns) for a, b in pairwise(bounds)
        ]
        return CountTable(shards, self.n_taxa)

    def in_memory(self, missing_as_zero: bool = False) -> "CountTable":
        """Read once, so that subsets and regroupings read no more."""
        return CountTable([shard.in_memory(missing_as_zero) for shard in self.shards], self.n_taxa)

    def held(self, executor: Executor) -> "CountTable":
        """As `in_memory`, read by the workers."""
        shards = executor.map(Shard.in_memory, [(shard,) for shard in self.shards])
        return CountTable(list(shards), self.n_taxa)

    def as_own_pilot(self) -> "CountTable":
        return replace(self, whole_as_pilot=True)

    def matrix(self) -> csr_array:
        """All of it, (samples, taxa), with NaN in the missing cells."""
        parts = [widened(shard.read(), shard.taxa, self.n_taxa) for shard in self.shards]
        return sparse.vstack(parts, format="csr")

    def as_one_shard(self) -> Shard:
        """All of it in memory, with a column for every taxon."""
        counts = all(shard.counts for shard in self.shards)
        taxa = np.arange(self.n_taxa, dtype=np.int32)
        return Shard.whole(InMemory.of(self.matrix()), counts, taxa)

    @cached_property
    def pilot(self) -> "Pilot":
        """As many samples as make a quick fit: all, in a small table. No seed changes them."""
        for_size = self.n_samples * tuning.PILOT_NONZERO / self.n_nonzero
        wanted = int(np.clip(for_size, *tuning.PILOT_SAMPLES))
        kept = np.ones(self.n_samples, bool)
        if self.n_samples > wanted and not self.whole_as_pilot:
            draws = np.random.default_rng(0).random(self.n_samples)
            # Of a vast table, read only some shards, from all along it.
            stride = int(np.ceil(self.n_nonzero / tuning.PILOT_MOST_READ))
            for k, part in enumerate(self.per_shard(draws)):
                part += k % stride > 0
            kept = draws <= np.partition(draws, wanted - 1)[wanted - 1]
        table = self.with_samples(kept)
        held = kept.all() and self.is_held
        return Pilot(np.flatnonzero(kept), table if held else table.in_memory())


@dataclass(frozen=True, eq=False)
class Pilot:
    """The one subsample that calibration, restarts and moves all work on."""

    samples: NDArray  # their positions in the whole table
    table: CountTable  # in memory, with all the table's taxa

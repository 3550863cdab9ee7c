"""The samples that a solution is checked on: the pilot, and enough of every block."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from dcolbm import tuning
from dcolbm.data.shard import widened
from dcolbm.data.table import CountTable
from dcolbm.data.totals import table_totals
from dcolbm.inference.dependence import Samples
from dcolbm.inference.problem import Problem
from dcolbm.parallel.executor import Executor


@dataclass(frozen=True, eq=False)
class Review:
    problem: Problem  # of these samples, in one chunk, with the whole table's taxa and margins
    rows: NDArray  # their positions in the whole table
    labels: NDArray  # their blocks
    weights: NDArray  # how many of its block's samples each stands for

    @classmethod
    def of(
        cls, problem: Problem, labels: NDArray, executor: Executor, sound: NDArray | None = None
    ) -> "Review":
        """Of the `sound` samples alone, except in a block that has few."""
        sound = np.ones(len(labels), bool) if sound is None else sound
        eligible = sound | (2 * np.bincount(labels, sound) < np.bincount(labels))[labels]
        pilot, sizes = problem.table.pilot, np.bincount(labels[eligible])
        rows, extra = pilot.samples[eligible[pilot.samples]], np.zeros(len(labels), bool)
        lacking = np.minimum(sizes, tuning.LEAST_REVIEWED)
        lacking -= np.bincount(labels[rows], minlength=len(sizes))
        rng = np.random.default_rng(0)
        for block in np.flatnonzero(lacking > 0):
            others = np.setdiff1d(np.flatnonzero(eligible & (labels == block)), rows, True)
            extra[rng.choice(others, lacking[block], replace=False)] = True
        shards = pilot.table.with_samples(eligible[pilot.samples]).shards
        shards += problem.table.with_samples(extra).held(executor).shards
        rows = np.append(rows, np.flatnonzero(extra))
        part = problem.part(CountTable(shards, problem.table.n_taxa), rows)
        return cls(part, rows, labels[rows], _weights(sizes, labels[rows]))

    def thinned(self, count: int) -> NDArray:
        """The positions of about so many of these samples, with enough of every block."""
        rng, sizes = np.random.default_rng(0), np.bincount(self.labels, self.weights)
        wanted = np.maximum(count * sizes / sizes.sum(), tuning.LEAST_REVIEWED).astype(int)
        members = (rng.permutation(np.flatnonzero(self.labels == k)) for k in range(len(sizes)))
        kept = np.concatenate([each[:most] for each, most in zip(members, wanted, strict=True)])
        return np.arange(len(self.rows)) if len(self.rows) <= count else np.sort(kept)

    def part(self, positions: NDArray) -> "Review":
        if len(positions) == len(self.rows):
            return self
        table = self.problem.table.with_samples(np.bincount(positions, minlength=len(self.rows)))
        rows, labels = self.rows[positions], self.labels[positions]
        weights = _weights(np.bincount(self.labels, self.weights), labels)
        return Review(self.problem.part(table.in_memory(), rows), rows, labels, weights)

    @cached_property
    def samples(self) -> Samples:
        return replace(samples_of(self.problem), weights=self.weights)


def _weights(sizes: NDArray, labels: NDArray) -> NDArray:
    return sizes[labels] / np.bincount(labels)[labels]


def samples_of(part: Problem) -> Samples:
    """The cells of a problem that is in one chunk, with zeros for the missing ones."""
    table, (chunk,) = part.table, part.chunks
    cells = [widened(shard.load(), shard.taxa, table.n_taxa) for shard in table.shards]
    depths, weights = table_totals(table).depths, np.ones(table.n_samples)
    return Samples(sparse.vstack(cells, format="csr"), depths, chunk.layout.studies, weights)

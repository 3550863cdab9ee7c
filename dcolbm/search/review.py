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
    def of(cls, problem: Problem, labels: NDArray, executor: Executor) -> "Review":
        pilot, sizes = problem.table.pilot, np.bincount(labels)
        in_pilot = np.bincount(labels[pilot.samples], minlength=len(sizes))
        rng, extra = np.random.default_rng(0), np.zeros(len(labels), bool)
        wanted = np.minimum(sizes, tuning.LEAST_REVIEWED) - in_pilot
        for block in np.flatnonzero(wanted > 0):
            others = np.setdiff1d(np.flatnonzero(labels == block), pilot.samples, True)
            extra[rng.choice(others, wanted[block], replace=False)] = True
        rows, part = np.append(pilot.samples, np.flatnonzero(extra)), problem.pilot
        if extra.any():
            shards = pilot.table.shards + problem.table.with_samples(extra).held(executor).shards
            part = problem.part(CountTable(shards, pilot.table.n_taxa), rows)
        own = labels[rows]
        return cls(part, rows, own, sizes[own] / np.bincount(own)[own])

    @cached_property
    def samples(self) -> Samples:
        return replace(samples_of(self.problem), weights=self.weights)


def samples_of(part: Problem) -> Samples:
    """The cells of a problem that is in one chunk, with zeros for the missing ones."""
    table, (chunk,) = part.table, part.chunks
    cells = [widened(shard.load(), shard.taxa, table.n_taxa) for shard in table.shards]
    depths, weights = table_totals(table).depths, np.ones(table.n_samples)
    return Samples(sparse.vstack(cells, format="csr"), depths, chunk.layout.studies, weights)

"""A table under a law, ready to be swept."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dcolbm.engine.effects import Effects
from dcolbm.engine.executor import Executor
from dcolbm.engine.pieces import Layout, Piece
from dcolbm.model import criteria
from dcolbm.model.laws import Law
from dcolbm.model.priors import Prior
from dcolbm.store.view import View

TAXA, SAMPLES = 0, 1
_PILOT_CELLS, _PILOT_SAMPLES, _PILOT_SHARDS = 700_000, (2_000, 12_000), 128


@dataclass(frozen=True, eq=False)
class Problem:
    """What EM needs to know of a table. It holds no cell of it."""

    view: View
    layout: Layout
    pieces: list[Piece]
    priors: tuple[Prior, Prior]
    effects: Effects  # as measured; a fit has its own
    sample_margins: NDArray  # v
    constant: float  # Σ (h(x) + x log v), which no parameter changes
    n_cells: float  # zeros included
    executor: Executor
    runs: dict[int, Any] = field(default_factory=dict, init=False)  # `sweep`'s, by their number

    @property
    def law(self) -> Law:
        return self.layout.law

    @property
    def shape(self) -> tuple[int, int]:
        return self.priors[TAXA].n_nodes, self.priors[SAMPLES].n_nodes

    @cached_property
    def taxon_design(self) -> csr_array:
        return self.priors[TAXA].design()

    @cached_property
    def ceiling(self) -> float:
        """About the most that a feature can add up to."""
        return float(max(self.effects.totals.sum(), self.sample_margins.sum(), self.shape[SAMPLES]))

    def heaviest(self, count: int) -> NDArray:
        """The taxa with the greatest Σ x, in order of position."""
        return np.sort(np.argpartition(self.effects.totals.sum(axis=1), -count)[-count:])

    def penalty(self, blocks: tuple[int, int], supports: criteria.Supports = (None, None)) -> float:
        """What BIC-L takes from the bound of a model with these block counts."""
        return criteria.penalty(
            self.priors, blocks, self.n_cells, supports, self.effects.n_densities
        )

    @cached_property
    def pilot(self) -> "Problem":
        """A subsample in one piece, to try moves on. Its taxa and margins stay the table's."""
        kept = pilot_samples(self.view)
        view, samples = self.view.with_samples(kept), np.flatnonzero(kept)
        priors = (self.priors[TAXA], self.priors[SAMPLES].subset(samples))
        return replace(self, view=view, pieces=[self.layout.piece(view, samples)], priors=priors)


def pilot_samples(view: View) -> NDArray:
    """A mask of as many samples as make a quick fit: all, in a small table. No seed changes it."""
    n_samples = view.n_samples
    wanted = int(np.clip(n_samples * _PILOT_CELLS / view.n_cells, *_PILOT_SAMPLES))
    if n_samples <= 1.5 * wanted:
        return np.ones(n_samples, bool)
    draws = np.random.default_rng(0).random(n_samples)
    # Of a vast table, read only some shards, from all along it.
    stride = int(np.ceil(view.n_cells / _PILOT_SHARDS / 2**20))
    for k, part in enumerate(view.per_shard(draws)):
        part += k % stride > 0
    return draws <= np.partition(draws, wanted - 1)[wanted - 1]

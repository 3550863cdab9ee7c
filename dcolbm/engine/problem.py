"""A table under a law, ready to be swept."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csr_array
from scipy.special import xlogy

from dcolbm.engine.executor import Executor
from dcolbm.engine.pieces import Piece
from dcolbm.model import criteria
from dcolbm.model.laws import Law
from dcolbm.model.priors import Prior
from dcolbm.store.batches import SAMPLE_COST, SHARD_CELLS, balanced_runs
from dcolbm.store.view import View

TAXA, SAMPLES = 0, 1
_PILOT_CELLS, _PILOT_SAMPLES = 700_000, (2_000, 12_000)


@dataclass(frozen=True, eq=False)
class Problem:
    """What EM needs to know of a table. It holds no cell of it."""

    view: View
    law: Law
    weights: NDArray  # of the taxa: a factor on x
    pieces: list[Piece]
    priors: tuple[Prior, Prior]
    margins: csr_array  # u, (n_taxa, n_exposures): cell (i, j) has exposure u_i · v_j
    constant: float  # the part of the log-likelihood that no block changes
    mass: float  # Σ x, which bounds every sum of a sweep
    executor: Executor

    @property
    def shape(self) -> tuple[int, int]:
        return self.priors[TAXA].n_nodes, self.priors[SAMPLES].n_nodes

    @property
    def n_features(self) -> int:
        """Of a sample: see `Piece`."""
        return int(self.pieces[0].columns[-1]) + 1

    @cached_property
    def taxon_terms(self) -> csr_array:
        """The features of the taxa that no sweep changes: margins, then the prior's terms."""
        return sparse.hstack([self.margins, self.priors[TAXA].design()], "csr", np.float32)

    def penalty(self, blocks: tuple[int, int]) -> float:
        """What BIC-L takes from the bound of a model with these block counts."""
        return criteria.penalty(self.priors, blocks)

    @cached_property
    def pilot(self) -> "Problem":
        """A subsample in one piece, for one process to fit alone. Margins stay the table's."""
        kept = pilot_samples(self.view)
        view = self.view.with_samples(kept)
        return replace(
            self,
            view=view,
            pieces=[Piece.of(view.shards, self.law, self.weights)],
            priors=(self.priors[TAXA], self.priors[SAMPLES].subset(np.flatnonzero(kept))),
            executor=Executor(),
        )


def pilot_samples(view: View) -> NDArray:
    """A mask of as many samples as make a quick fit: all, in a small table. No seed changes it."""
    n_samples = view.n_samples
    wanted = int(np.clip(n_samples * _PILOT_CELLS / view.n_cells, *_PILOT_SAMPLES))
    if n_samples <= 1.5 * wanted:
        return np.ones(n_samples, bool)
    return np.random.default_rng(0).permutation(n_samples) < wanted


def prepare(view: View, law: Law, weights: NDArray, executor: Executor) -> Problem:
    """Measure, in one pass, what the law needs of a table with no empty taxon or sample."""
    costs = np.array([shard.n_cells + SAMPLE_COST * len(shard.rows) for shard in view.shards])
    bounds = balanced_runs(costs, int(np.ceil(costs.sum() / SHARD_CELLS)))
    weights = weights.astype(np.float32)
    pieces = [Piece.of(view.shards[a:b], law, weights) for a, b in pairwise(bounds)]

    totals, constant = np.zeros(view.n_taxa), 0.0
    measured = executor.map(_measure, [(piece,) for piece in pieces])
    for piece, (piece_totals, piece_constant) in zip(pieces, measured, strict=True):
        totals[piece.taxa] += piece_totals
        constant += piece_constant
    mass = float(totals.sum())
    margins = (totals / mass if law.margins else np.ones(view.n_taxa)).astype(np.float32)
    constant += float(xlogy(totals, margins.astype(float)).sum())
    return Problem(
        view,
        law,
        weights,
        pieces,
        (Prior(view.n_taxa), Prior(view.n_samples)),
        csr_array(margins[:, None]),
        constant / law.dispersion,
        mass,
        executor,
    )


def _measure(piece: Piece) -> tuple[NDArray, float]:
    """The totals of the taxa, and Σ (h(x) + x log v)."""
    values = piece.values().astype(np.float64)
    margins = piece.features()[:, [len(piece.taxa)]].toarray()[:, 0].astype(np.float64)
    constant = piece.law.log_base(values.data) + xlogy(values.sum(axis=1), margins).sum()
    return values.sum(axis=0), float(constant)

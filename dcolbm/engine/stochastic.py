"""Stochastic updates, which bring a fit near its optimum for a fraction of a sweep each."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dcolbm.engine.em import Fit, maximise, sample_weights, tally_taxa, taxon_features
from dcolbm.engine.problem import Problem
from dcolbm.engine.sweep import Draw, Tally, sweep

_STEP_SHARE, _STEP_CELLS, _STEP_PIECES = 1 / 50, (300_000, 16_000_000), 8
_FORGETTING, _TOLERANCE, _MOST_TURNS, _MOST_STEPS = 0.6, 2e-5, 4, 100
_HEAVY_TAXA, _TAXON_STRIDE = 20_000, 4


@dataclass(frozen=True, eq=False)
class Stochastic:
    """Steps that each see some of the samples and update some of the taxa."""

    order: NDArray  # the taxa with relatives side by side, so that a regular draw is stratified

    def warm_up(self, problem: Problem, fit: Fit, rng: np.random.Generator) -> Fit:
        """A start for exact EM. Its bound is only an estimate."""
        # A start may come from the pilot, whose tally is of fewer samples.
        studies = problem.layout.n_studies
        scale = problem.sample_margins.sum() / fit.samples.exposure[:studies].sum()
        samples, calm, turns, moved = fit.samples.times(scale), 0, 0, np.zeros(1)
        for _ in range(_MOST_STEPS):
            # The step decays only when progress turns to noise: when α reverses its course.
            step = 0.9 * (1 + turns) ** -_FORGETTING
            drawn = sweep(problem, sample_weights(problem, fit), draw_samples(problem, rng))
            samples = samples.times(1 - step) + drawn.times(step)
            before, fit = fit, self._update_taxa(problem, fit, samples, rng)
            change = (np.sqrt(fit.alpha) - np.sqrt(before.alpha)) * np.sqrt(np.abs(fit.exposure))
            turns += (change * moved).sum() < 0
            moved = change
            # Both sums are about half a divergence: from the last fit, and from one block pair.
            spread = np.sqrt(fit.alpha) - np.sqrt(fit.sums.sum() / fit.exposure.sum())
            quiet = (change**2).sum() < _TOLERANCE * (spread**2 * fit.exposure).sum()
            calm = calm + 1 if quiet else 0
            if calm >= 2 or turns >= _MOST_TURNS:
                break
        return fit

    def _update_taxa(
        self, problem: Problem, fit: Fit, samples: Tally, rng: np.random.Generator
    ) -> Fit:
        tau, taxa = fit.tau.copy(), None
        for rows, weight in self.draw_taxa(problem, rng):
            part, tau[rows] = tally_taxa(
                problem, fit, samples, taxon_features(problem, fit, samples, rows)
            )
            taxa = part.times(weight) if taxa is None else taxa + part.times(weight)
        assert taxa is not None
        return maximise(problem, tau, taxa, samples, fit.effects, fit)

    def draw_taxa(self, problem: Problem, rng: np.random.Generator) -> list[tuple[NDArray, float]]:
        """Taxa with the weights that make their sums unbiased: all the heavy, and some light."""
        if len(self.order) < 2 * _HEAVY_TAXA:
            return [(self.order, 1)]
        heavy = np.isin(self.order, problem.heaviest(_HEAVY_TAXA))
        light = self.order[~heavy][rng.integers(_TAXON_STRIDE) :: _TAXON_STRIDE]
        return [(self.order[heavy], 1), (light, _TAXON_STRIDE)]


def draw_samples(problem: Problem, rng: np.random.Generator) -> Draw:
    """A piece from each stretch of the store, and samples at regular intervals in it.

    Only the drawn pieces are read. Every sample has the same chance, whatever the store's order.
    """
    n_cells, n_pieces = problem.view.n_cells, len(problem.pieces)
    thinning = max(n_cells / np.clip(n_cells * _STEP_SHARE, *_STEP_CELLS), 1)
    piece_stride = max(1, int(min(thinning, n_pieces / _STEP_PIECES)))
    row_stride = max(1, round(thinning / piece_stride))
    firsts = np.arange(0, n_pieces, piece_stride)
    pieces = frozenset((firsts + rng.integers(piece_stride, size=len(firsts))).tolist())
    return Draw(pieces, int(rng.integers(row_stride)), row_stride, piece_stride * row_stride)

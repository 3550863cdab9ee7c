"""Stochastic updates, which bring a fit near its optimum for a fraction of a sweep each."""

from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.inference.em import m_step, taxon_e_step, taxon_features
from dcolbm.inference.params import Fit, SufficientStats
from dcolbm.inference.problem import Problem
from dcolbm.inference.sweep import Draw, sample_weights, sweep
from dcolbm.parallel.executor import SERIAL, Executor


@dataclass(frozen=True, eq=False)
class Stochastic:
    """Steps that each see some of the samples and update some of the taxa."""

    order: NDArray  # the taxa with relatives side by side, so that a regular draw is stratified

    def of_taxa(self, taxa: NDArray) -> "Stochastic":
        return Stochastic(np.argsort(np.argsort(self.order)[taxa]))

    def warm_up(
        self, problem: Problem, fit: Fit, rng: np.random.Generator, executor: Executor = SERIAL
    ) -> Fit:
        """A start for exact EM. Its bound is only an estimate."""
        # A start may come from the pilot, whose statistics are of fewer samples.
        n_studies = problem.layout.n_studies
        scale = problem.sample_margins.sum() / fit.samples.exposure[:n_studies].sum()
        samples, calm, turns, moved = fit.samples.times(scale), 0, 0, np.zeros(1)
        for _ in range(tuning.MOST_STOCHASTIC_STEPS):
            # The step decays only when progress turns to noise: when α reverses its course.
            step = tuning.FIRST_STEP_SIZE * (1 + turns) ** -tuning.FORGETTING
            weights, draw = sample_weights(problem, fit), draw_samples(problem, rng)
            samples = samples.times(1 - step) + sweep(problem, weights, executor, draw).times(step)
            before, fit = fit, self._update_taxa(problem, fit, samples, rng)
            change = (np.sqrt(fit.alpha) - np.sqrt(before.alpha)) * np.sqrt(np.abs(fit.exposure))
            turns += (change * moved).sum() < 0
            moved = change
            # Both sums are about half a divergence: from the last fit, and from one block pair.
            spread = np.sqrt(fit.alpha) - np.sqrt(fit.sums.sum() / fit.exposure.sum())
            quiet = (change**2).sum() < tuning.CALM_TOLERANCE * (spread**2 * fit.exposure).sum()
            calm = calm + 1 if quiet else 0
            if calm >= tuning.CALM_STEPS or turns >= tuning.MOST_TURNS:
                break
        return fit

    def _update_taxa(
        self, problem: Problem, fit: Fit, samples: SufficientStats, rng: np.random.Generator
    ) -> Fit:
        tau, features, parts = fit.tau.copy(), taxon_features(problem, fit.effects, samples), []
        for rows, weight in self.draw_taxa(problem, rng):
            stats, tau[rows] = taxon_e_step(problem, fit, samples, features, rows)
            parts.append(stats.times(weight))
        return m_step(problem, tau, reduce(add, parts), samples, fit.effects, fit)

    def draw_taxa(self, problem: Problem, rng: np.random.Generator) -> list[tuple[NDArray, float]]:
        """Taxa with the weights that make their sums unbiased: all the heavy, and some light."""
        if len(self.order) < 2 * tuning.HEAVY_TAXA:
            return [(self.order, 1)]
        heavy, stride = (
            np.isin(self.order, problem.heaviest(tuning.HEAVY_TAXA)),
            tuning.TAXON_STRIDE,
        )
        light = self.order[~heavy][rng.integers(stride) :: stride]
        return [(self.order[heavy], 1), (light, stride)]


def draw_samples(problem: Problem, rng: np.random.Generator) -> Draw:
    """A chunk from each stretch of the table, and samples at regular intervals in it.

    Only the drawn chunks are read. Every sample has the same chance, whatever the table's order.
    """
    n_nonzero, n_chunks = problem.table.n_nonzero, len(problem.chunks)
    thinning = max(n_nonzero / np.clip(n_nonzero * tuning.STEP_SHARE, *tuning.STEP_NONZERO), 1)
    chunk_stride = max(1, int(min(thinning, n_chunks / tuning.STEP_CHUNKS)))
    row_stride = max(1, round(thinning / chunk_stride))
    firsts = np.arange(0, n_chunks, chunk_stride)
    chunks = frozenset((firsts + rng.integers(chunk_stride, size=len(firsts))).tolist())
    return Draw(chunks, int(rng.integers(row_stride)), row_stride, chunk_stride * row_stride)

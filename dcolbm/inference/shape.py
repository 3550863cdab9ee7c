"""The negative binomial's shape and margins, which are best only for given blocks.

A sample's depth is mostly its commonest taxa, noise and all. Under this law the rest count as much,
so a margin that was only a total would leave a difference for false blocks to explain.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.sparse import csr_array

from dcolbm import tuning
from dcolbm.inference.binning import Binned
from dcolbm.inference.em import from_stats
from dcolbm.inference.params import Fit
from dcolbm.inference.problem import Problem
from dcolbm.inference.sweep import (
    sample_profiles,
    sample_stats,
    sample_weights,
    sweep,
    taxon_profiles,
)
from dcolbm.model.binned import BinnedTotals
from dcolbm.model.laws import NegativeBinomial
from dcolbm.parallel.executor import SERIAL, Executor


def binned_totals(fit: Fit) -> BinnedTotals:
    assert isinstance(fit.effects, Binned)
    return fit.effects.block_totals(fit.taxa.x.T, fit.taxa.exposure, fit.samples.exposure)


def refitted(problem: Problem, fit: Fit, executor: Executor) -> tuple[Problem, Fit]:
    """With the best shape for this fit, and margins that are a step nearer their best."""
    law = NegativeBinomial(problem.law.margins, shape=_best_shape(problem.pilot, fit))
    of_samples = sample_profiles(problem, fit, executor)
    u, v, eta = problem.effects.margins.by_study(), problem.sample_margins, of_samples[2]
    if law.margins:
        of_taxon_blocks, of_sample_blocks = _levels(binned_totals(fit))
        factors = excess(*taxon_profiles(fit), fit.alpha) * (fit.tau @ of_taxon_blocks)
        u = csr_array(u.multiply(factors[:, None]))
        v = v * excess(*of_samples, fit.alpha.T) * (eta @ of_sample_blocks)
        u, v = u / u.sum(), v * u.sum()
    problem = Problem.of(
        problem.table,
        replace(problem.calibration, law=law),
        executor,
        priors=problem.priors,
        margins=u,
        sample_margins=v,
    )
    return problem, from_stats(problem, fit.tau, sample_stats(problem, eta, executor))


def excess(sums: NDArray, exposure: NDArray, memberships: NDArray, alpha: NDArray) -> NDArray:
    """Each node's weighted counts over their means, which is 1 at its best margin."""
    expected = (exposure * (memberships @ alpha)).sum(axis=1)
    return sums.sum(axis=1, dtype=float) / np.maximum(expected, 1e-30)


def _levels(totals: BinnedTotals) -> tuple[NDArray, NDArray]:
    """Each block's α over all the other axis, which belongs in its members' margins.

    Two blocks that differ by a constant factor then don't differ, and can be merged.
    """
    rows, columns, whole = (
        totals.law.mean(totals.sums.sum(axis=axes), totals.exposure.sum(axis=axes))
        for axes in (1, 0, (0, 1))
    )
    return rows / whole, columns


def _best_shape(pilot: Problem, fit: Fit) -> float:
    fit = from_stats(pilot, fit.tau, sweep(pilot, sample_weights(pilot, fit)))
    totals, effects = binned_totals(fit), fit.effects
    assert isinstance(effects, Binned)

    def loss(log_shape: float) -> float:
        tried = effects.with_shape(float(np.exp(log_shape)))
        return -tried.saturated(pilot.chunks, SERIAL) - replace(totals, law=tried.law).score()

    precision = {"xatol": tuning.SHAPE_TOLERANCE / 4}
    return float(np.exp(minimize_scalar(loss, bounds=np.log(tuning.SHAPES), options=precision).x))

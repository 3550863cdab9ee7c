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
from dcolbm.inference.em import from_memberships, from_stats
from dcolbm.inference.params import Fit, Params
from dcolbm.inference.problem import Problem
from dcolbm.inference.sweep import (
    sample_profiles,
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
    """With the best shape for this fit, and margins that are a step nearer their best.

    The step is damped until it gains, as a taxon and a sample may both rise to meet one count.
    """
    assert isinstance(problem.law, NegativeBinomial)
    law = replace(problem.law, shape=_best_shape(problem.pilot, fit))
    of_samples, eta = sample_excess(problem, fit, executor)
    of_taxa = _taxon_excess(fit)
    for share in (*tuning.DAMPED_STEPS, 0) if law.margins else (0,):
        u = csr_array(problem.effects.margins.by_study().multiply(of_taxa[:, None] ** share))
        v = problem.sample_margins * of_samples**share
        total = u.sum() if law.margins else 1
        moved = _under(problem, law, u / total, v * total, executor)
        tried = from_memberships(moved, fit.tau, eta, executor=executor)
        if tried.elbo > fit.elbo:
            break
    return moved, tried


def reclassed(problem: Problem, ratio: float, executor: Executor) -> Problem:
    """With the same margins, in classes that are this far apart."""
    assert isinstance(problem.law, NegativeBinomial)
    u, v = problem.effects.margins.by_study(), problem.sample_margins
    return _under(problem, replace(problem.law, class_ratio=ratio), u, v, executor)


def levelled(problem: Problem, fit: Fit, eta: NDArray, executor: Executor) -> Problem:
    """With each block's mean over all the other axis in its members' margins, and not in α."""
    assert isinstance(problem.law, NegativeBinomial)
    if not problem.law.margins:
        return problem
    totals = binned_totals(fit)
    rows, columns, whole = (
        np.log(totals.law.mean(totals.sums.sum(axis=axes), totals.exposure.sum(axis=axes)))
        for axes in (1, 0, (0, 1))
    )
    u = problem.effects.margins.by_study().multiply(np.exp(fit.tau @ rows - whole)[:, None])
    v = problem.sample_margins * np.exp(eta @ columns)
    return _under(problem, problem.law, csr_array(u / u.sum()), v * u.sum(), executor)


def _under(
    problem: Problem, law: NegativeBinomial, u: csr_array, v: NDArray, executor: Executor
) -> Problem:
    calibration = replace(problem.calibration, law=law)
    return Problem.of(
        problem.table, calibration, executor, priors=problem.priors, margins=u, sample_margins=v
    )


def sample_excess(
    problem: Problem, params: Params, executor: Executor = SERIAL
) -> tuple[NDArray, NDArray]:
    """Each sample's weighted counts over their means, which is 1 at its best margin, and η."""
    sums, means, eta = sample_profiles(problem, params, executor, _mean_weights(params))
    return _excess(sums, means), eta


def _taxon_excess(fit: Fit) -> NDArray:
    return _excess(*taxon_profiles(fit, exposure_weights=_mean_weights(fit))[:2])


def _mean_weights(params: Params) -> NDArray:
    assert isinstance(params.effects, Binned)
    return params.effects.mean_weights(params.alpha)


def _excess(sums: NDArray, means: NDArray) -> NDArray:
    return sums.sum(axis=1, dtype=float) / np.maximum(means.sum(axis=1, dtype=float), 1e-30)


def _best_shape(pilot: Problem, fit: Fit) -> float:
    fit = from_stats(pilot, fit.tau, sweep(pilot, sample_weights(pilot, fit)))
    totals, effects = binned_totals(fit), fit.effects
    assert isinstance(effects, Binned)

    def loss(log_shape: float) -> float:
        tried = effects.with_shape(float(np.exp(log_shape)))
        return -tried.saturated(pilot.chunks, SERIAL) - replace(totals, law=tried.law).score()

    precision = {"xatol": tuning.SHAPE_TOLERANCE / 4}
    return float(np.exp(minimize_scalar(loss, bounds=np.log(tuning.SHAPES), options=precision).x))

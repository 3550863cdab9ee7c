"""Variational EM: the one loop."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.inference import kernels
from dcolbm.inference.effects import Effects
from dcolbm.inference.features import Features
from dcolbm.inference.params import Fit, SufficientStats
from dcolbm.inference.problem import SAMPLES, TAXA, Problem
from dcolbm.inference.sweep import sample_stats, sample_weights, sweep
from dcolbm.parallel.executor import SERIAL, Executor

_ROUNDING = 1e-7  # Of the bound, which can fall by so much as memberships are in float32.


@dataclass(frozen=True)
class Stop:
    """When EM ends."""

    null: float  # the bound of the 1 x 1 model
    tolerance: float  # It has converged once a sweep adds less than this share of the gain on that.
    sweeps: int  # at most
    target: float = -np.inf  # It gives up on a bound that, at its present pace, won't reach this.
    start: float = (
        -np.inf
    )  # The bound that the first sweep gains on, if one is known on this table.


def em(problem: Problem, fit: Fit, stop: Stop, executor: Executor = SERIAL) -> Fit:
    history: list[float] = []
    creeping_nodes = max(sum(problem.shape) - tuning.CREEP_FROM_NODES, 0)
    enough = least = tuning.LEAST_GAIN + tuning.CREEP_PER_NODE * creeping_nodes
    for _ in range(stop.sweeps):
        if problem.ties:
            fit = _update_nodes(problem, fit, enough)
        else:
            # Of a wide table the old statistics are the largest array, and nothing needs them now.
            fit = replace(fit, samples=replace(fit.samples, x=np.empty(0)))
            samples = sweep(problem, sample_weights(problem, fit), executor)
            fit = update_taxa(problem, fit, samples, enough)
            del samples

        gain = fit.elbo - (history[-1] if history else stop.start)
        history.append(fit.elbo)
        enough = max(stop.tolerance * (fit.elbo - stop.null), least)
        converged = -max(enough, _ROUNDING * abs(fit.elbo)) < gain < enough
        if converged or fit.elbo + gain * tuning.PACE_HORIZON < stop.target:
            break
    return replace(fit, history=history, converged=bool(converged))


def update_taxa(
    problem: Problem, fit: Fit, samples: SufficientStats, tolerance: float, steps: int | None = None
) -> Fit:
    """E steps of the taxa, each with its M step. They need the samples' statistics, no cells."""
    if problem.ties:  # The samples can't be held still.
        for _ in range(steps or 1):
            fit = _update_nodes(problem, fit, tolerance)
        return fit
    features = taxon_features(problem, fit.effects, samples)
    if steps is None:  # Spend no longer here than on the sweep.
        affordable = problem.table.n_nonzero / len(features.values) / tuning.TAXON_STEP_COST
        steps = int(min(max(affordable, 1), tuning.MOST_TAXON_STEPS))
    for step in range(steps):
        taxa, tau = taxon_e_step(problem, fit, samples, features)
        effects = fit.effects.refitted(problem.law, fit.alpha, tau, taxa.exposure, samples.exposure)
        moved = effects.margins is not fit.effects.margins
        if moved:
            taxa = replace(taxa, exposure=effects.taxon_exposure(tau))
        before, fit = fit.elbo, m_step(problem, tau, taxa, samples, effects, fit)
        if step and fit.elbo - before < tolerance:
            break
        if moved:
            features = taxon_features(problem, effects, samples)
    return fit


def _update_nodes(problem: Problem, fit: Fit, tolerance: float) -> Fit:
    """An E step of a network's nodes, damped until it gains, as neighbours that move at once can
    swap places for ever.
    """
    features = taxon_features(problem, fit.effects, fit.samples)
    change, tried = taxon_e_step(problem, fit, fit.samples, features)[1] - fit.tau, []
    for share in tuning.DAMPED_STEPS:
        tried.append(from_nodes(problem, fit.tau + share * change, fit))
        gains = [each.elbo - fit.elbo for each in tried]
        if gains[-1] > tolerance or (len(tried) > 1 and max(gains) > -tolerance):
            break
    return max(tried, key=lambda each: each.elbo)


def taxon_features(problem: Problem, effects: Effects, samples: SufficientStats) -> Features:
    """Each taxon's Σ x in each sample block, its margins, and its prior's terms."""
    return problem.taxon_terms(effects).after(samples.x)


def taxon_e_step(
    problem: Problem,
    fit: Fit,
    samples: SufficientStats,
    features: Features,
    rows: NDArray | None = None,
) -> tuple[SufficientStats, NDArray]:
    """The statistics and the memberships of all the taxa, or of those in `rows`."""
    prior = fit.proportions[TAXA]
    offsets, classes = prior.offsets, fit.effects.classes
    if rows is not None:
        features, classes = features.part(rows), classes[rows]
        offsets = None if offsets is None else offsets[rows]
    gain = fit.effects.gains(problem.law, fit.alpha)
    costs = fit.effects.taxon_costs(problem.law, fit.alpha, samples.exposure)
    weights = np.concatenate([gain.T, -costs, classes.repeated(prior.coefficients)])
    sums, entropy, tau = kernels.e_step(
        features, kernels.centred(weights, classes), True, offsets, classes
    )
    return SufficientStats.of(sums, gain.shape[1], len(costs), entropy, classes), tau


def m_step(
    problem: Problem,
    tau: NDArray,
    taxa: SufficientStats,
    samples: SufficientStats,
    effects: Effects,
    last: Fit | None = None,
) -> Fit:
    """The best parameters for these statistics. A prior with no closed form goes on from `last`."""
    law = problem.law
    sums, exposure, alpha, cells = effects.maximise(law, taxa.x.T, taxa.exposure, samples.exposure)
    cells += (problem.constant + effects.constant) / law.dispersion
    pi, rho = last.proportions if last else (None, None)
    pi = problem.priors[TAXA].fit(taxa.prior, tau, pi)
    if problem.ties:
        cells, rho = cells / 2, replace(pi, log_likelihood=0.0)
    elif rho is None or (last and samples is not last.samples):
        rho = problem.priors[SAMPLES].fit(samples.prior, None, rho)
    elbo = cells + (pi.log_likelihood + taxa.entropy) + (rho.log_likelihood + samples.entropy)
    penalty = problem.penalty(alpha.shape, (pi.support, rho.support))
    params = (alpha, tau, (pi, rho), effects, taxa.exposure)
    return Fit(*params, taxa, samples, sums, exposure, cells, elbo, penalty)


def from_memberships(
    problem: Problem,
    tau: NDArray,
    eta: NDArray,
    effects: Effects | None = None,
    executor: Executor = SERIAL,
) -> Fit:
    """The fit with these memberships of the taxa and of the samples. A network's are τ alone."""
    if problem.ties:
        return from_nodes(problem, tau)
    return from_stats(problem, tau, sample_stats(problem, eta, executor), effects)


def from_nodes(problem: Problem, tau: NDArray, last: Fit | None = None) -> Fit:
    """The fit with these memberships of a network's nodes. Their entropy counts once."""
    assert problem.ties
    samples = sample_stats(problem, problem.ties.eta(tau), entropy=0.0)
    return from_stats(problem, tau, samples, last=last)


def from_stats(
    problem: Problem,
    tau: NDArray,
    samples: SufficientStats,
    effects: Effects | None = None,
    last: Fit | None = None,
) -> Fit:
    """The fit with these memberships of the taxa, and these statistics of the samples'.

    It is as precise as `tau` is: float32 will do for a start.
    """
    effects = effects or problem.effects
    taxa = SufficientStats(
        effects.classes.summed(samples.x, tau),
        effects.taxon_exposure(tau),
        kernels.membership_sums(problem.taxon_design, tau),
        kernels.membership_entropy(tau),
    )
    return m_step(problem, tau.astype(np.float32, copy=False), taxa, samples, effects, last)


def with_samples(problem: Problem, fit: Fit, eta: NDArray) -> Fit:
    """A start with the taxa of `fit`, and these memberships of the samples."""
    samples = sample_stats(problem, eta)
    taxa = replace(fit.taxa, x=fit.effects.classes.summed(samples.x, fit.tau))
    return m_step(problem, fit.tau, taxa, samples, fit.effects)


def single_block(problem: Problem, executor: Executor = SERIAL) -> Fit:
    """The 1 x 1 fit, which all gains are measured from."""
    if problem.ties:
        return from_nodes(problem, np.ones((problem.shape[TAXA], 1)))
    weights = np.zeros((problem.layout.n_features, problem.layout.classes.count), np.float32)
    samples = sweep(problem, weights, executor)
    fit = from_stats(problem, np.ones((problem.shape[TAXA], 1)), samples)
    if fit.effects.n_densities:
        return update_taxa(problem, fit, samples, 0, tuning.NULL_DENSITY_STEPS)
    return fit

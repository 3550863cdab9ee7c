"""Variational EM: the one loop."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dcolbm.engine import kernels
from dcolbm.engine.effects import Effects
from dcolbm.engine.problem import SAMPLES, TAXA, Problem
from dcolbm.engine.sweep import Tally, sweep
from dcolbm.model.priors import Proportions

_LEAST_GAIN, _CREEP = 1e-3, 1e-5  # nats; nats for each node
_MANY_NODES = 20_000
_CHUNK = 1 << 17


@dataclass(frozen=True, eq=False)
class Fit:
    """Memberships and the parameters that are best for them.

    The samples' memberships appear only as a tally: a sweep recomputes them from the rest.
    """

    tau: NDArray  # the taxa's memberships, (n_taxa, Q)
    taxa: Tally
    samples: Tally
    effects: Effects
    exposure: NDArray  # (Q, R)
    alpha: NDArray  # (Q, R)
    proportions: tuple[Proportions, Proportions]
    log_likelihood: float  # of the cells
    elbo: float
    penalty: float
    history: list[float] = field(default_factory=list)
    converged: bool = False

    @property
    def blocks(self) -> tuple[int, int]:
        return self.alpha.shape

    @property
    def sums(self) -> NDArray:
        """Σ x in each block pair, (Q, R)."""
        return self.taxa.values.T

    @property
    def bicl(self) -> float:
        return self.elbo - self.penalty

    @property
    def icl(self) -> float:
        return self.bicl - self.taxa.entropy - self.samples.entropy


def em(
    problem: Problem, fit: Fit, null: float, tolerance: float, sweeps: int, target: float = -np.inf
) -> Fit:
    """Improve a fit until a sweep adds less than `tolerance` times its gain over the bound `null`.

    It gives up early on a fit whose bound, at its present pace, would not reach `target`.
    """
    history: list[float] = []
    # Very many nodes with little evidence creep on for hundreds of sweeps, and change no block.
    enough = least = _LEAST_GAIN + _CREEP * max(sum(problem.shape) - _MANY_NODES, 0)
    for done in range(1, sweeps + 1):
        # Of a wide table the old tally is the largest array, and nothing needs it any more.
        fit = replace(fit, samples=replace(fit.samples, values=np.empty(0)))
        fit = update_taxa(problem, fit, sweep(problem, sample_weights(problem, fit)), enough)
        gain = fit.elbo - history[-1] if history else np.inf
        enough = max(tolerance * (fit.elbo - null), least)
        history.append(fit.elbo)
        if gain < enough or fit.elbo + gain * min(sweeps - done, 20) < target:
            break
    return replace(fit, history=history, converged=bool(gain < enough))


def sample_weights(problem: Problem, fit: Fit) -> NDArray:
    """What each feature of a sample adds to its log-memberships, (n_features, R)."""
    weights, n_taxa = (
        np.empty((problem.layout.n_features, fit.blocks[SAMPLES]), np.float32),
        len(fit.tau),
    )
    np.matmul(fit.tau, _centred(problem.law.coefficients(fit.alpha)[0]), out=weights[:n_taxa])
    costs = fit.effects.costs(problem.law, fit.alpha, fit.taxa.exposure)
    weights[n_taxa:] = _centred(np.vstack([-costs, fit.proportions[SAMPLES].coefficients]))
    return weights


def update_taxa(
    problem: Problem, fit: Fit, samples: Tally, tolerance: float, steps: int | None = None
) -> Fit:
    """E steps of the taxa, each with its M step. They need the samples' tally, not the table."""
    features = taxon_features(problem, fit, samples)
    # By default, spend no longer here than on the sweep.
    for step in range(steps or int(np.clip(problem.view.n_cells / features.nnz / 4, 1, 5))):
        taxa, tau = tally_taxa(problem, fit, samples, features)
        effects = fit.effects.refitted(problem.law, fit.alpha, tau, taxa.exposure, samples.exposure)
        moved = effects.margins is not fit.effects.margins
        if moved:
            taxa = replace(taxa, exposure=effects.margins.T @ tau.astype(float))
        before, fit = fit.elbo, maximise(problem, tau, taxa, samples, effects, fit)
        if step and fit.elbo - before < tolerance:
            break
        if moved:
            features = taxon_features(problem, fit, samples)
    return fit


def taxon_features(
    problem: Problem, fit: Fit, samples: Tally, rows: NDArray | None = None
) -> csr_array:
    """Of all the taxa, or of these: their Σ x in each sample block, margins and prior's terms."""
    parts = (samples.values, fit.effects.margins, problem.taxon_design)
    return kernels.join(*(parts if rows is None else (part[rows] for part in parts)))


def tally_taxa(
    problem: Problem, fit: Fit, samples: Tally, features: csr_array
) -> tuple[Tally, NDArray]:
    """The E step of the taxa with these features: their tally and their memberships."""
    gain, prior = problem.law.coefficients(fit.alpha)[0], fit.proportions[TAXA]
    costs = fit.effects.costs(problem.law, fit.alpha.T, samples.exposure)
    weights = _centred(np.vstack([gain.T, -costs, prior.coefficients]))
    sums, entropy, tau = kernels.e_step(features, weights, keep=True, offsets=prior.offsets)
    return Tally.of(sums, samples.exposure.shape[::-1], entropy), tau


def from_memberships(
    problem: Problem, tau: NDArray, samples: Tally, effects: Effects | None = None
) -> Fit:
    """The fit with the taxa's memberships `tau`, this tally of the samples', and these effects."""
    effects = effects or problem.effects
    whole = (samples.values, effects.margins, problem.taxon_design)
    sums: NDArray | float = 0.0
    entropy = 0.0
    for first in range(0, len(tau), _CHUNK):  # in float64, without a second τ in memory
        rows = slice(first, first + _CHUNK)
        part = tau[rows].astype(float)
        sums += np.vstack([(each[rows] if len(tau) > _CHUNK else each).T @ part for each in whole])
        entropy -= np.vdot(part, np.log(np.maximum(part, 1e-300)))
    taxa = Tally.of(np.asarray(sums), samples.exposure.shape[::-1], entropy)
    return maximise(problem, tau.astype(np.float32, copy=False), taxa, samples, effects)


def single_block(problem: Problem) -> Fit:
    """The 1 x 1 fit, which all gains are measured from."""
    samples = sweep(problem, np.zeros((problem.layout.n_features, 1), np.float32))
    fit = from_memberships(problem, np.ones((problem.shape[TAXA], 1)), samples)
    return update_taxa(problem, fit, samples, 0, steps=2) if fit.effects.n_densities else fit


def maximise(
    problem: Problem,
    tau: NDArray,
    taxa: Tally,
    samples: Tally,
    effects: Effects,
    last: Fit | None = None,
) -> Fit:
    """The M step. Priors without a closed form go on from the `last` fit."""
    law = problem.law
    exposure, alpha, cells = effects.maximise(law, taxa.values.T, taxa.exposure, samples.exposure)
    cells += (problem.constant + effects.constant) / law.dispersion
    pi, rho = last.proportions if last else (None, None)
    pi = problem.priors[TAXA].fit(taxa.prior, tau, pi)
    if rho is None or (last and samples is not last.samples):
        rho = problem.priors[SAMPLES].fit(samples.prior, None, rho)
    elbo = cells + (pi.log_likelihood + taxa.entropy) + (rho.log_likelihood + samples.entropy)
    penalty = problem.penalty(alpha.shape, (pi.support, rho.support))
    return Fit(tau, taxa, samples, effects, exposure, alpha, (pi, rho), cells, elbo, penalty)


def _centred(weights: NDArray) -> NDArray:
    """Weights in float32. A shift of a row changes no membership, and this one saves digits."""
    return (weights - weights.max(axis=1, keepdims=True)).astype(np.float32)

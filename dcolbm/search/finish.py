"""The last steps of a search: full convergence, and a member for every block."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dcolbm.engine.em import Fit, em, from_memberships, sample_weights, update_taxa
from dcolbm.engine.problem import SAMPLES, TAXA, Problem
from dcolbm.engine.sweep import place, sweep, tally, trimmed
from dcolbm.model.misfit import misfit, misfit_limit
from dcolbm.search.climb import Goal
from dcolbm.search.sides import Side

_TOLERANCE, _SWEEPS = 1e-6, 500  # the tolerance is a share of the gain over 1 x 1


@dataclass(frozen=True)
class Solution:
    """A fit, with the memberships and the block of each taxon and each sample."""

    problem: Problem
    fit: Fit
    memberships: tuple[csr_array, csr_array]
    labels: tuple[NDArray, NDArray]
    supported: tuple[int, int]  # the blocks that EM kept apart; any more were cut on request
    misfit_limit: float


def finish(problem: Problem, goal: Goal, fit: Fit, null: float, seed: int) -> Solution:
    """Converge, without the blocks that are no node's likeliest."""
    rng = np.random.default_rng(seed)
    while True:
        fit = em(problem, fit, null, _TOLERANCE, _SWEEPS)
        weights = sample_weights(problem, fit)
        eta = place(problem, weights)
        labels = [fit.tau.argmax(axis=1), eta.argmax(axis=1)]
        taxa, samples = (np.unique(each) for each in labels)
        if (len(taxa), len(samples)) == fit.blocks:
            break
        tau = fit.tau[:, taxa] / fit.tau[:, taxa].sum(axis=1, keepdims=True)
        fit = from_memberships(problem, tau, sweep(problem, weights[:, samples]), fit.effects)

    tau, supported = fit.tau, fit.blocks
    if supported[TAXA] < goal.least[TAXA] or supported[SAMPLES] < goal.least[SAMPLES]:
        hard = [
            _cut_to(Side.of(problem, fit, axis), goal.least[axis], rng) for axis in (TAXA, SAMPLES)
        ]
        labels = [each.argmax(axis=1) for each in hard]
        forced = from_memberships(problem, hard[TAXA], tally(problem, hard[SAMPLES]), fit.effects)
        fit = replace(forced, history=[forced.elbo], converged=fit.converged)
        # The probabilities are still the model's own, and show how alike the halves are.
        tau = update_taxa(problem, fit, fit.samples, 0, steps=1).tau
        eta = place(problem, sample_weights(problem, fit))
    side = Side.of(problem.pilot, fit, SAMPLES)
    limit = misfit_limit(misfit(problem.law, side.sums, side.exposure, fit.alpha, side.labels))
    return Solution(
        problem, fit, (trimmed(tau), eta), (labels[TAXA], labels[SAMPLES]), supported, limit
    )


def _cut_to(side: Side, n_blocks: int, rng: np.random.Generator) -> NDArray:
    """Hard memberships of at least `n_blocks` blocks, by halving the most varied block."""
    labels = side.labels.copy()
    while True:
        side = replace(side, memberships=np.eye(labels.max() + 1, dtype=np.float32)[labels])
        if labels.max() + 1 >= n_blocks:
            return side.memberships
        scores = side.leading_scores(rng)
        spread = np.where(np.bincount(labels) > 1, np.bincount(labels, scores**2), -1)
        members = np.flatnonzero(labels == spread.argmax())
        labels[members[np.argsort(scores[members])[: len(members) // 2]]] = labels.max() + 1

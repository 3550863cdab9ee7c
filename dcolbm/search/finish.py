"""The last steps of a search: full convergence, and a member for every block."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dcolbm import tuning
from dcolbm.inference.em import Stop, em, from_memberships, from_nodes, from_stats, update_taxa
from dcolbm.inference.params import Fit
from dcolbm.inference.problem import SAMPLES, TAXA, Problem
from dcolbm.inference.sweep import fitted_memberships, sample_weights, sweep, trimmed
from dcolbm.model.misfit import misfit, misfit_limit
from dcolbm.parallel.executor import Executor
from dcolbm.search.config import Goal
from dcolbm.search.mixture import Mixture


@dataclass(frozen=True)
class Solution:
    """A fit, with the memberships and the block of each taxon and each sample."""

    problem: Problem
    goal: Goal
    fit: Fit
    memberships: tuple[csr_array, csr_array]
    labels: tuple[NDArray, NDArray]
    supported: tuple[int, int]  # the blocks that EM kept apart; any more were cut on request
    misfit_limit: float | None  # A network takes no new samples.
    structured: bool = True  # false if the sample blocks that were asked for differ by noise alone


def finish(
    problem: Problem, goal: Goal, fit: Fit, null: float, seed: int, executor: Executor
) -> Solution:
    """Converge, without the blocks that are no node's likeliest."""
    while True:
        fit = em(problem, fit, Stop(null, tuning.FINAL_TOLERANCE, tuning.FINAL_SWEEPS), executor)
        eta = fitted_memberships(problem, fit, executor)
        labels = [fit.tau.argmax(axis=1), eta.argmax(axis=1)]
        taxa, samples = (np.unique(each) for each in labels)
        if (len(taxa), len(samples)) == fit.blocks:
            break
        fit = _with_blocks(problem, fit, taxa, samples, executor)

    tau, supported = fit.tau, fit.blocks
    if supported[TAXA] < goal.least[TAXA] or supported[SAMPLES] < goal.least[SAMPLES]:
        rng = np.random.default_rng(seed)
        hard = [_cut_to(Mixture.of_taxa(problem, fit), goal.least[TAXA], rng)] * 2
        if not problem.ties:
            hard[SAMPLES] = _cut_to(
                Mixture.of_samples(problem, fit, executor), goal.least[SAMPLES], rng
            )
        labels = [each.argmax(axis=1) for each in hard]
        forced = from_memberships(problem, hard[TAXA], hard[SAMPLES], fit.effects, executor)
        fit = replace(forced, history=[forced.elbo], converged=fit.converged)
        # The probabilities are still the model's own, and show how alike the halves are.
        tau = update_taxa(problem, fit, fit.samples, 0, steps=1).tau
        eta = trimmed(tau) if problem.ties else fitted_memberships(problem, fit, executor)
    both = (labels[TAXA], labels[SAMPLES])
    return Solution(
        problem, goal, fit, (trimmed(tau), eta), both, supported, _misfit_limit(problem, fit)
    )


def _with_blocks(
    problem: Problem, fit: Fit, taxa: NDArray, samples: NDArray, executor: Executor
) -> Fit:
    """With only these blocks of the taxa, and these of the samples."""
    tau = fit.tau[:, taxa] / fit.tau[:, taxa].sum(axis=1, keepdims=True)
    if problem.ties:
        return from_nodes(problem, tau)
    kept = problem.layout.classes.repeated(np.isin(np.arange(fit.blocks[SAMPLES]), samples))
    stats = sweep(problem, sample_weights(problem, fit)[:, kept], executor)
    return from_stats(problem, tau, stats, fit.effects)


def _misfit_limit(problem: Problem, fit: Fit) -> float | None:
    if problem.ties:
        return None
    pilot = Mixture.of_samples(problem.pilot, fit)
    return misfit_limit(misfit(problem.law, pilot.sums, pilot.exposure, fit.alpha, pilot.labels))


def _cut_to(mixture: Mixture, n_blocks: int, rng: np.random.Generator) -> NDArray:
    """Hard memberships of at least `n_blocks` blocks, by halving the most varied block."""
    labels = mixture.labels.copy()
    while True:
        mixture = replace(mixture, memberships=np.eye(labels.max() + 1)[labels])
        if labels.max() + 1 >= n_blocks:
            return mixture.memberships
        scores = mixture.leading_scores(rng)
        spread = np.where(np.bincount(labels) > 1, np.bincount(labels, scores**2), -1)
        members = np.flatnonzero(labels == spread.argmax())
        labels[members[np.argsort(scores[members])[: len(members) // 2]]] = labels.max() + 1

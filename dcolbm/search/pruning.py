"""Which sample blocks differ by noise alone."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.inference.dependence import Samples, has_own_taxa, taxa_covary
from dcolbm.inference.em import from_stats
from dcolbm.inference.params import Fit
from dcolbm.inference.problem import SAMPLES, TAXA
from dcolbm.model.agreement import adjusted_information
from dcolbm.model.merging import branches, merge_tree
from dcolbm.parallel.executor import Executor
from dcolbm.search.climb import Climb
from dcolbm.search.finish import Solution, finish
from dcolbm.search.review import Review


def pruned(
    solution: Solution, null: float, seed: int, executor: Executor, path: list[dict[str, Any]]
) -> Solution:
    """Without the sample blocks that differ by noise alone. The steps are added to `path`.

    A true likelihood keeps its blocks, and so does a count that was asked for.
    """
    problem, goal, fit = solution.problem, solution.goal, solution.fit
    if not problem.law.margins:
        return solution
    groups = real_groups(Review.of(problem, solution.labels[SAMPLES], executor), fit)
    n_groups = int(groups.max()) + 1
    if n_groups == len(groups) or goal.least[SAMPLES] > 1 or not problem.law.quasi:
        return replace(solution, structured=n_groups > 1)
    start = from_stats(
        problem, fit.tau, fit.samples.regrouped(np.eye(n_groups)[groups]), fit.effects
    )
    narrower = replace(goal, most=(goal.most[TAXA], n_groups))
    climb = Climb(narrower, start, null, 0, np.random.default_rng([seed, 5]))
    fit = climb.run(problem, executor)
    path += [{"stage": "pruned", **row} for row in climb.path]
    return finish(problem, goal, fit, null, seed, executor)


def real_groups(review: Review, fit: Fit) -> NDArray:
    """For each sample block, its group (from 0). The blocks of one group are one but for noise.

    It goes down the merge tree, and pools every branch in whose samples the taxa don't covary.
    Going down matters: a branch that noise picked out could show that choice as covariation.
    """
    groups, samples = np.arange(fit.sums.shape[1]), review.samples
    if len(groups) == 1 or len(fit.tau) < tuning.FEWEST_HALVED_TAXA:
        return groups
    forks = branches(merge_tree(review.problem.law, fit.sums.T, fit.exposure.T))
    sightings, sizes = samples.sightings(review.labels, len(groups)), np.bincount(review.labels)
    evident = [
        np.concatenate(sides)
        for sides in forks
        if has_own_taxa(
            *(np.array([each[side].sum(axis=0) for side in sides]) for each in (sightings, sizes))
        )
    ]
    for sides in reversed(forks):
        blocks = np.concatenate(sides)
        pooled = groups[sides[0][0]] == groups[sides[1][0]]
        if pooled or any(np.isin(each, blocks).all() for each in evident):
            continue
        rows = np.flatnonzero(np.isin(review.labels, blocks))
        if not _is_real(samples[rows], np.isin(review.labels[rows], sides[0])):
            groups[blocks] = blocks.min()
    return np.unique(groups, return_inverse=True)[1]


def _is_real(samples: Samples, side: NDArray) -> bool:
    """A test within studies is blind to a fork between studies, which the likelihood decides."""
    if samples.studies.min() < samples.studies.max():
        by_study = adjusted_information(samples.studies, side.astype(int))[1]
        if by_study >= tuning.CONFOUNDED_SHARE:
            return True
    return taxa_covary(samples)

"""Which sample blocks differ by noise alone."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import pdist

from dcolbm import tuning
from dcolbm.inference.dependence import Samples, has_own_taxa, taxa_covary, taxon_blocks_covary
from dcolbm.inference.em import from_stats, update_taxa
from dcolbm.inference.params import Fit
from dcolbm.inference.problem import SAMPLES, TAXA
from dcolbm.model.agreement import adjusted_information
from dcolbm.model.merging import Sides, branches, merge_tree
from dcolbm.parallel.executor import Executor
from dcolbm.search.climb import Climb
from dcolbm.search.config import SearchConfig
from dcolbm.search.finish import Solution, finish
from dcolbm.search.review import Review
from dcolbm.search.space import Space


def pruned(
    solution: Solution,
    null: float,
    config: SearchConfig,
    executor: Executor,
    path: list[dict[str, Any]],
) -> Solution:
    """Without the sample blocks that differ by noise alone. The steps are added to `path`.

    A true likelihood keeps its blocks, and so does a count that was asked for.
    """
    problem, goal, seed = solution.problem, solution.goal, config.seed
    if problem.ties or not problem.law.margins:
        return solution
    review = Review.of(problem, solution.labels[SAMPLES], executor)
    groups = real_groups(solution, review, config.earlier_blocks)
    n_groups = int(groups.max()) + 1
    if n_groups == len(groups) or goal.least[SAMPLES] > 1 or not problem.law.quasi:
        return replace(solution, structured=n_groups > 1)
    narrower = replace(goal, most=(goal.most[TAXA], n_groups))
    climb = Climb(narrower, _pooled(solution, groups), null, 0, np.random.default_rng([seed, 5]))
    fit = climb.run(problem, executor)
    path += [{"stage": "pruned", **row} for row in climb.path]
    return finish(problem, goal, fit, null, seed, executor)


def real_groups(solution: Solution, review: Review, earlier_blocks: NDArray | None) -> NDArray:
    """For each sample block, its group (from 0). The blocks of one group are one but for noise.

    It goes down the merge tree, and pools every branch in whose samples the taxa don't covary.
    Going down matters: a branch that noise picked out could show that choice as covariation.
    """
    fit, samples = solution.fit, review.samples
    groups = np.arange(fit.blocks[SAMPLES])
    if len(groups) == 1 or len(fit.tau) < tuning.FEWEST_HALVED_TAXA:
        return groups
    forks = branches(merge_tree(review.problem.law, fit.sums.T, fit.exposure.T))
    evident, gap = _with_own_taxa(review, forks), Space(review, fit).separation
    if not evident and _like_replicates(review) and max(map(gap, forks)) < tuning.WIDE_GAP:
        return np.zeros_like(groups)
    for sides in reversed(forks):
        blocks = np.concatenate(sides)
        pooled = groups[sides[0][0]] == groups[sides[1][0]]
        if pooled or any(np.isin(each, blocks).all() for each in evident):
            continue
        rows = np.flatnonzero(np.isin(review.labels, blocks))
        own, without = samples[rows], np.where(np.isin(groups, blocks), blocks.min(), groups)
        side = np.isin(review.labels[rows], sides[0])
        # A doubtful block that users have already should not come and go with each update.
        known = earlier_blocks is not None and _follows(side, earlier_blocks[review.rows[rows]])
        level = tuning.KEPT_STRUCTURE_RATE if known else tuning.FALSE_STRUCTURE_RATE
        if not (
            _follows(side, own.studies)  # A test within studies is blind to that.
            or taxa_covary(own, level)
            or _covary_in_other_blocks(own, solution, without, level)
            or gap(sides) >= tuning.GAP  # One dominant taxon can't show in both halves.
        ):
            groups = without
    return np.unique(groups, return_inverse=True)[1]


def _with_own_taxa(review: Review, forks: list[Sides]) -> list[NDArray]:
    """The blocks of each fork that has taxa of its own on one side."""
    sightings = review.samples.sightings(review.labels, review.samples.low_depth)
    sizes, found = np.bincount(review.labels), []
    for sides in forks:
        seen = np.array([sightings[side].sum(axis=0) for side in sides])
        if has_own_taxa(seen, np.array([sizes[side].sum() for side in sides])):
            found.append(np.concatenate(sides))
    return found


def _like_replicates(review: Review) -> bool:
    """Whether the blocks' mean compositions are all as alike as technical replicates can be."""
    means = [
        review.samples[review.labels == block].composition for block in np.unique(review.labels)
    ]
    return bool(pdist(means, "braycurtis").max() < tuning.REPLICATE_DIFFERENCE)


def _follows(side: NDArray, labels: NDArray) -> bool:
    """Whether the side of a fork goes with these labels, among the samples that have one."""
    side, labels = side[labels >= 0].astype(int), labels[labels >= 0]
    varied = len(np.unique(labels)) > 1
    return varied and adjusted_information(labels, side)[1] >= tuning.CONFOUNDED_SHARE


def _covary_in_other_blocks(
    samples: Samples, solution: Solution, groups: NDArray, level: float
) -> bool:
    """In the taxon blocks that would be found with these samples pooled, as `groups` has them."""
    if not groups.any() or solution.fit.blocks[TAXA] == 1:
        return False
    start = _pooled(solution, np.unique(groups, return_inverse=True)[1])
    settled = update_taxa(solution.problem, start, start.samples, 0, tuning.SETTLING_STEPS)
    return taxon_blocks_covary(samples, settled.tau, level)


def _pooled(solution: Solution, groups: NDArray) -> Fit:
    fit, pooling = solution.fit, np.eye(groups.max() + 1)[groups]
    return from_stats(solution.problem, fit.tau, fit.samples.regrouped(pooling), fit.effects)

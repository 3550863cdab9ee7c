"""Blocks for types of sample that are too rare for the pilot, or for a split, to find."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import braycurtis

from dcolbm import tuning
from dcolbm.inference.dependence import Samples, has_own_taxa, taxa_covary
from dcolbm.inference.divergence import divergences
from dcolbm.inference.em import from_stats, update_taxa
from dcolbm.inference.params import Fit, SufficientStats
from dcolbm.inference.problem import SAMPLES, Problem
from dcolbm.inference.sweep import sample_stats
from dcolbm.parallel.executor import Executor
from dcolbm.search.config import Goal
from dcolbm.search.finish import Solution
from dcolbm.search.moves import Moves
from dcolbm.search.review import samples_of
from dcolbm.search.starts import climbed, spectral_start


def with_rare_blocks(
    solution: Solution, seed: int, executor: Executor, among: NDArray | None = None
) -> Fit:
    """Its fit, with a block for each group of suspects that stands apart and pays.

    The suspects are the samples that fit worst, or else `among` those that the search never saw.
    """
    problem, goal, fit = solution.problem, solution.goal, solution.fit
    if fit.blocks[SAMPLES] >= goal.most[SAMPLES]:
        return fit
    suspect = _suspects(solution, executor, among)
    rows = np.flatnonzero(suspect)
    part = problem.part(problem.table.with_samples(suspect).held(executor), rows)
    groups = _groups(problem.alone(part.table, rows)[0], np.random.default_rng([seed, 4]))
    eta = solution.memberships[SAMPLES][rows].toarray()
    toll_free = replace(goal, extra_block_penalty=0)  # The toll is for taxa that are everywhere.
    for members, group, others in _comparisons(solution, suspect, part, groups):
        # Samples that were picked for fitting badly would pass the second test by that alone.
        if not (
            _own_taxa(group, others) or (among is not None and _other_community(group, others))
        ):
            continue
        before = np.column_stack([eta, np.zeros(len(eta), np.float32)])
        after = np.column_stack([eta * ~members[:, None], members])
        change = sample_stats(part, after) + sample_stats(part, before).times(-1)
        if (best := max(fit, *_candidates(problem, fit, change), key=toll_free.score)) is not fit:
            fit, eta = best, after
    return fit


def _suspects(solution: Solution, executor: Executor, among: NDArray | None) -> NDArray:
    """The samples that fit worst, and the small blocks, of which one may hold two types."""
    if among is not None and among.sum() <= tuning.MOST_SUSPECTS:
        return among
    problem, fit, labels = solution.problem, solution.fit, solution.labels[SAMPLES]
    far = divergences(problem, fit.tau, fit.alpha, problem.effects.usual_levels, executor)
    # A shallow sample is far from any block.
    far *= np.minimum(problem.sample_margins, np.median(problem.sample_margins))
    if among is not None:
        return among & (far >= np.sort(far[among])[-tuning.MOST_SUSPECTS])
    count = min(tuning.MOST_SUSPECTS, max(int(tuning.SUSPECT_SHARE * len(labels)), 1))
    sizes = np.bincount(labels)
    smallest = np.argsort(sizes, kind="stable")
    small = smallest[np.cumsum(sizes[smallest]) <= count]
    return (far >= np.partition(far, -count)[-count]) | np.isin(labels, small)


def _groups(suspects: Problem, rng: np.random.Generator) -> NDArray:
    """The blocks of the suspects, as a table of their own."""
    alone = suspects.in_one_chunk()
    goal = Goal().on(alone)
    start = spectral_start(Moves(alone, rng), goal, tuning.STARTING_BLOCKS[0])
    return climbed(alone, goal, start, 0, rng).eta.argmax(axis=1)


def _comparisons(
    solution: Solution, suspect: NDArray, part: Problem, groups: NDArray
) -> Iterator[tuple[NDArray, Samples, Samples]]:
    """Each group's members and samples, and the pilot's other samples in its block.

    Where its block has too few others, it is compared with those of all the blocks.
    """
    labels, pilot = solution.labels[SAMPLES], solution.problem.table.pilot.samples
    suspects, others = samples_of(part), samples_of(solution.problem.pilot)
    for group in np.unique(groups):
        members, usual = groups == group, ~suspect[pilot]
        beside = usual & (labels[pilot] == np.bincount(labels[suspect][members]).argmax())
        compared = beside if beside.sum() >= min(members.sum(), tuning.FEWEST_COMPARED) else usual
        if compared.any():
            yield members, suspects[members], others[compared]


def _other_community(group: Samples, others: Samples) -> bool:
    unlike = braycurtis(group.composition, others.composition) >= tuning.OTHER_COMMUNITY
    return unlike and taxa_covary(group + others, tuning.FALSE_STRUCTURE_RATE)


def _own_taxa(*pair: Samples) -> bool:
    depth = min(each.low_depth for each in pair)
    sightings = [each.sightings(np.zeros(len(each.weights), int), depth) for each in pair]
    return has_own_taxa(np.vstack(sightings), np.array([len(each.weights) for each in pair]))


def _candidates(problem: Problem, fit: Fit, change: SufficientStats) -> list[Fit]:
    """With one more sample block: as the taxa are, and with a block for those that it favours."""
    samples = fit.samples.regrouped(np.eye(fit.blocks[SAMPLES], fit.blocks[SAMPLES] + 1)) + change
    # The fit's statistics are a sweep older than the memberships that were taken from them.
    samples = replace(samples, x=np.maximum(samples.x, 0), exposure=np.maximum(samples.exposure, 0))
    sums = problem.layout.classes.pooled(samples.x)
    inside, outside = sums[:, -1], sums[:, :-1].sum(axis=1)
    own = (inside * outside.sum() > tuning.OWN_TAXON_FOLD * outside * inside.sum())[:, None]
    taus = [fit.tau, *([np.hstack([fit.tau * ~own, own])] if own.any() else [])]
    starts = [from_stats(problem, tau, samples, fit.effects) for tau in taus]
    return [
        update_taxa(problem, start, samples, tuning.SETTLING_GAIN, tuning.SETTLING_STEPS)
        for start in starts
    ]

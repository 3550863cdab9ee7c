"""Blocks for types of sample that are too rare for the pilot, or for a split, to find."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.inference.dependence import has_own_taxa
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


def with_rare_blocks(solution: Solution, seed: int, executor: Executor) -> Fit:
    """Its fit, with a block for each group of suspects that has taxa of its own and pays."""
    problem, goal, fit = solution.problem, solution.goal, solution.fit
    if fit.blocks[SAMPLES] >= goal.most[SAMPLES]:
        return fit
    suspect = _suspects(solution, executor)
    rows = np.flatnonzero(suspect)
    part = problem.part(problem.table.with_samples(suspect).held(executor), rows)
    groups = _groups(problem.alone(part.table, rows)[0], np.random.default_rng([seed, 4]))
    eta = solution.memberships[SAMPLES][rows].toarray()
    toll_free = replace(goal, extra_block_penalty=0)  # The toll is for taxa that are everywhere.
    for members in _with_own_taxa(problem, suspect, part, groups):
        before = np.column_stack([eta, np.zeros(len(eta), np.float32)])
        after = np.column_stack([eta * ~members[:, None], members])
        change = sample_stats(part, after) + sample_stats(part, before).times(-1)
        if (best := max(fit, *_candidates(problem, fit, change), key=toll_free.score)) is not fit:
            fit, eta = best, after
    return fit


def _suspects(solution: Solution, executor: Executor) -> NDArray:
    """The samples that fit worst, and the small blocks, of which one may hold two types."""
    problem, fit, labels = solution.problem, solution.fit, solution.labels[SAMPLES]
    far = divergences(problem, fit.tau, fit.alpha, problem.effects.usual_levels, executor)
    # A shallow sample is far from any block.
    far *= np.minimum(problem.sample_margins, np.median(problem.sample_margins))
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


def _with_own_taxa(
    problem: Problem, suspect: NDArray, part: Problem, groups: NDArray
) -> list[NDArray]:
    """The members of each group that stands apart from the pilot's other samples."""
    usual = np.flatnonzero(~suspect[problem.table.pilot.samples])
    in_usual = samples_of(problem.pilot)[usual].sightings(np.zeros(len(usual), int), 1)[0]
    in_groups = samples_of(part).sightings(groups, groups.max() + 1)
    return [
        groups == group
        for group, size in enumerate(np.bincount(groups))
        if size
        and has_own_taxa(np.array([in_groups[group], in_usual]), np.array([size, len(usual)]))
    ]


def _candidates(problem: Problem, fit: Fit, change: SufficientStats) -> list[Fit]:
    """With one more sample block: as the taxa are, and with a block for those mostly in it."""
    samples = fit.samples.regrouped(np.eye(fit.blocks[SAMPLES], fit.blocks[SAMPLES] + 1)) + change
    # The fit's statistics are a sweep older than the memberships that were taken from them.
    samples = replace(samples, x=np.maximum(samples.x, 0), exposure=np.maximum(samples.exposure, 0))
    own = (2 * samples.x[:, -1] > samples.x.sum(axis=1))[:, None]
    taus = [fit.tau, *([np.hstack([fit.tau * ~own, own])] if own.any() else [])]
    starts = [from_stats(problem, tau, samples, fit.effects) for tau in taus]
    return [
        update_taxa(problem, start, samples, tuning.SETTLING_GAIN, tuning.SETTLING_STEPS)
        for start in starts
    ]

"""The negative binomial's shape and margins, in turns with its blocks."""

from dataclasses import replace

import numpy as np

from dcolbm import tuning
from dcolbm.inference.em import Stop, em, from_memberships, single_block
from dcolbm.inference.params import Fit
from dcolbm.inference.problem import SAMPLES, TAXA, Problem
from dcolbm.inference.shape import levelled, reclassed, refitted
from dcolbm.inference.sweep import fitted_memberships
from dcolbm.model.laws import NegativeBinomial
from dcolbm.parallel.executor import Executor
from dcolbm.search.climb import Climb
from dcolbm.search.config import Goal
from dcolbm.search.moves import Moves


def settled(
    problem: Problem, fit: Fit, goal: Goal, rng: np.random.Generator, executor: Executor
) -> tuple[Problem, Fit]:
    """Refit both and make greedy moves, until that changes little."""
    for _ in range(tuning.SHAPE_ROUNDS):
        before, last = problem, fit
        problem, fit = refitted(problem, fit, executor)
        null = single_block(problem, executor).elbo
        fit = Climb(goal, fit, null, 0, rng).run(problem, executor)
        slight = abs(fit.bicl - last.bicl) < tuning.SHAPE_GAIN * (fit.elbo - null)
        if fit.blocks == last.blocks and (
            slight or _change(before, problem) < tuning.SHAPE_TOLERANCE
        ):
            break
    return problem, fit


def without_false_blocks(
    problem: Problem, fit: Fit, goal: Goal, rng: np.random.Generator, executor: Executor
) -> tuple[Problem, Fit]:
    """Margins that were fitted to a false block hold it in place. So merges get their own."""
    axes = [SAMPLES, TAXA]
    while axes:
        if fit.blocks[axes[0]] > goal.least[axes[0]]:
            merged = Moves(problem, rng).merge(fit, axes[0], 1, 1)
            merged = em(problem, merged, Stop(merged.elbo, 0, 1), executor)
            tried = settled(problem, merged, replace(goal, most=merged.blocks), rng, executor)
            if goal.score(tried[1]) > goal.score(fit):
                problem, fit = tried
                continue
        axes.pop(0)
    return problem, fit


def in_fine_classes(
    problem: Problem, fit: Fit, goal: Goal, rng: np.random.Generator, executor: Executor
) -> tuple[Problem, Fit]:
    """These blocks, settled in the classes that a result has. They may merge, but not split."""
    eta = fitted_memberships(problem, fit, executor)
    fine = reclassed(levelled(problem, fit, eta, executor), tuning.CLASS_RATIO, executor)
    start = from_memberships(fine, fit.tau, eta, executor=executor)
    return settled(fine, start, replace(goal, most=fit.blocks), rng, executor)


def _change(before: Problem, after: Problem) -> float:
    """In the log of the shape or, if that is more, of a typical sample's margin."""
    assert isinstance(before.law, NegativeBinomial) and isinstance(after.law, NegativeBinomial)
    of_shape = np.log(after.law.shape / before.law.shape)
    return max(
        abs(of_shape),
        float(np.median(np.abs(np.log(after.sample_margins / before.sample_margins)))),
    )

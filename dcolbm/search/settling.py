"""The negative binomial's shape and margins, in turns with its blocks."""

import numpy as np

from dcolbm import tuning
from dcolbm.inference.em import single_block
from dcolbm.inference.params import Fit
from dcolbm.inference.problem import Problem
from dcolbm.inference.shape import refitted
from dcolbm.model.laws import NegativeBinomial
from dcolbm.parallel.executor import Executor
from dcolbm.search.climb import Climb
from dcolbm.search.config import Goal


def settled(
    problem: Problem, fit: Fit, goal: Goal, rng: np.random.Generator, executor: Executor
) -> tuple[Problem, Fit]:
    """Refit both and make greedy moves, until that changes little."""
    for _ in range(tuning.SHAPE_ROUNDS):
        before, blocks = problem, fit.blocks
        problem, fit = refitted(problem, fit, executor)
        null = single_block(problem, executor).elbo
        fit = Climb(goal, fit, null, 0, rng).run(problem, executor)
        if fit.blocks == blocks and _change(before, problem) < tuning.SHAPE_TOLERANCE:
            break
    return problem, fit


def _change(before: Problem, after: Problem) -> float:
    """In the log of the shape or, if that is more, of a typical sample's margin."""
    assert isinstance(before.law, NegativeBinomial) and isinstance(after.law, NegativeBinomial)
    of_shape = np.log(after.law.shape / before.law.shape)
    return max(
        abs(of_shape),
        float(np.median(np.abs(np.log(after.sample_margins / before.sample_margins)))),
    )

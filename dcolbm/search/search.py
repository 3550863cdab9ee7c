"""The whole search: restarts on the pilot, side by side, then the best of them on the table."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np

from dcolbm.engine.em import Fit, single_block
from dcolbm.engine.problem import SAMPLES, Problem
from dcolbm.search.climb import Climb, Goal, describe
from dcolbm.search.finish import Solution, finish
from dcolbm.search.moves import Moves
from dcolbm.search.starts import spectral_start

_log = logging.getLogger(__name__)

_STARTING_BLOCKS = (16, 8, 4, 12, 2, 6)  # of samples, in turn


@dataclass(frozen=True)
class Search:
    solution: Solution
    null: Fit  # the 1 x 1 model
    path: list[dict[str, Any]]


@dataclass(frozen=True)
class Restart:
    fit: Fit
    path: list[dict[str, Any]]


def search(problem: Problem, goal: Goal, seed: int, restarts: int | None = None) -> Search:
    """The best model found. All effort is set by the table's size, never by the clock."""
    pilot = problem.pilot
    restarts = restarts or int(np.clip(1e6 / _cost(pilot), 2, 12))
    final_seed, *seeds = np.random.SeedSequence(seed).spawn(1 + restarts)
    tasks = [
        (pilot, goal, _STARTING_BLOCKS[k % len(_STARTING_BLOCKS)], seeds[k])
        for k in range(restarts)
    ]
    null = single_block(problem)
    path = [{"stage": "null", **describe(problem, null, "start")}]
    best: Fit | None = None
    _log.info("Searching from %d starts", restarts, extra={"progress": (0, restarts)})
    for k, restart in enumerate(problem.executor.map(_restart, tasks), 1):
        path += [{"stage": f"start {k}", **step} for step in restart.path]
        if best is None or goal.score(restart.fit) > goal.score(best):
            best = restart.fit
        message = "Start %d of %d ended at %d x %d blocks"
        _log.info(message, k, restarts, *restart.fit.blocks, extra={"progress": (k, restarts)})
    assert best is not None

    rng = np.random.default_rng(final_seed)
    if pilot.shape != problem.shape:
        _log.info("Refining on all %s samples", f"{problem.shape[SAMPLES]:,}")
        climb = Climb(Moves(problem, rng), goal, best, null.elbo, budget=_budget(problem))
        best = climb.run()
        path += [{"stage": "all samples", **step} for step in climb.path]
    _log.info("Converging at %d x %d blocks", *best.blocks)
    solution = finish(problem, goal, best, null.elbo, rng)
    path.append({"stage": "final", **describe(problem, solution.fit, "converge")})
    return Search(solution, null, path)


def _restart(
    pilot: Problem, goal: Goal, sample_blocks: int, seed: np.random.SeedSequence
) -> Restart:
    moves = Moves(pilot, np.random.default_rng(seed))
    start = spectral_start(moves, goal, sample_blocks)
    climb = Climb(moves, goal, start, single_block(pilot).elbo, budget=_budget(pilot))
    return Restart(climb.run(), climb.path)


def _cost(problem: Problem) -> float:
    """About what one step of EM costs, in non-zeros."""
    return problem.view.n_cells + 20 * sum(problem.shape) + 50_000


def _budget(problem: Problem) -> float:
    return float(np.clip(6e8 / _cost(problem), 30, 3000))

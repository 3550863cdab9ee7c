"""Independent searches of the pilot, side by side."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.inference.problem import Problem
from dcolbm.model.hierarchy import Level
from dcolbm.parallel.executor import Executor
from dcolbm.search.climb import step_cost
from dcolbm.search.config import Goal, SearchConfig
from dcolbm.search.levels import tree_restart
from dcolbm.search.starts import Restart, spectral_restart


@dataclass(frozen=True)
class Start:
    kind: str  # "spectral" or "tree"
    number: int  # from 0, among its kind

    def __str__(self) -> str:
        return f"{self.kind} {self.number + 1}"


@dataclass(frozen=True)
class _Task:
    """What all the restarts share."""

    pilot: Problem
    goal: Goal
    levels: list[Level]
    effort: float
    seed: int


def run_restarts(
    pilot: Problem, taxa: NDArray, config: SearchConfig, executor: Executor
) -> dict[Start, Restart]:
    """On a pilot that has these of the whole table's `taxa`."""
    levels = [replace(level, clades=level.clades[taxa]) for level in config.levels or ()]
    shared = executor.keep(_Task(pilot, config.goal.on(pilot), levels, config.effort, config.seed))
    count = config.restarts or int(np.clip(1e6 / step_cost(pilot), 2, 12))
    starts = [Start("spectral", k) for k in range(count if config.spectral else 0)]
    if config.levels is not None:
        starts += [Start("tree", k) for k in range(max(1, count // 3))]

    done = {start: config.checkpoints.load(str(start)) for start in starts}
    pending = [start for start in starts if done[start] is None]
    if len(pending) < len(starts):
        config.say("Resuming: %d of %d starts were done", len(starts) - len(pending), len(starts))
    config.say("Searching from %d starts", len(starts), progress=(0, len(starts)))
    results = executor.map(_restart, [(shared, start) for start in pending])
    for k, (start, restart) in enumerate(zip(pending, results, strict=True), 1):
        done[start] = config.checkpoints.save(str(start), restart)
        message, progress = "Start '%s' ended at %d x %d blocks", (k, len(pending))
        config.say(message, start, *restart.blocks, progress=progress)
    return done


def _restart(task: _Task, start: Start) -> Restart:
    rng = np.random.default_rng([task.seed, int(start.kind == "tree"), start.number])
    if start.kind == "tree":
        return tree_restart(task.pilot, task.goal, task.levels, rng)
    blocks = tuning.STARTING_BLOCKS[start.number % len(tuning.STARTING_BLOCKS)]
    return spectral_restart(task.pilot, task.goal, blocks, task.effort, rng)

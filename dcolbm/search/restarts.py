"""Independent searches of the pilot, side by side, until they agree."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.inference.problem import TAXA, Problem
from dcolbm.model.hierarchy import Level
from dcolbm.parallel.executor import Executor
from dcolbm.search.config import Goal, SearchConfig
from dcolbm.search.levels import tree_restart
from dcolbm.search.moves import moves_on
from dcolbm.search.starts import Restart, climbed, crossed_start, spectral_start

_Parents = tuple[Restart, ...]  # the two of a cross, or none


@dataclass(frozen=True, order=True)
class Start:
    kind: str  # "spectral" or "tree"
    is_cross: bool  # of two others of that kind
    number: int  # from 0

    def __str__(self) -> str:
        return f"{self.kind} {'cross ' if self.is_cross else ''}{self.number + 1}"


@dataclass(frozen=True)
class _Task:
    """What all the restarts share."""

    pilot: Problem
    goal: Goal
    levels: list[Level]
    efforts: dict[str, float]  # by kind
    seed: int


def run_restarts(
    pilot: Problem, taxa: NDArray, config: SearchConfig, executor: Executor
) -> dict[Start, Restart]:
    """The best first, on a pilot that has these of the whole table's `taxa`.

    They run in waves of a fixed size, so the workers have no say in when they stop. Nor has a tree
    start beside spectral ones, so it can only add to what they find.
    """
    kind = config.kind
    guests = [Start("tree", False, 0)] if config.spectral and config.levels is not None else []
    runs = _Runs(executor.keep(_task(pilot, taxa, config)), config, executor)
    for numbers in _waves(pilot, config):
        runs.run(dict.fromkeys([Start(kind, False, number) for number in numbers] + guests, ()))
        best, *others = runs.ranked(kind)
        if others and runs.agree(best, others[0], tuning.AGREEMENT):
            break
    if pilot.table.step_cost <= tuning.CROSSES_UP_TO:
        rivals = [other for other in others if not runs.agree(best, other, tuning.NOTABLE_SHARE)]
        pairs = [(runs.done[best], runs.done[rival]) for rival in rivals[: tuning.CROSSES]]
        runs.run({Start(kind, True, number): pair for number, pair in enumerate(pairs)})
    return {start: runs.done[start] for start in runs.ranked()}


def _task(pilot: Problem, taxa: NDArray, config: SearchConfig) -> _Task:
    levels = [level.of_taxa(taxa) for level in config.levels or ()]
    # Beside spectral starts, a tree start is worth a window only on a very wide table.
    in_earnest = not config.spectral or pilot.shape[TAXA] > tuning.WIDE_TAXA
    efforts = {"spectral": config.effort, "tree": config.effort if in_earnest else 0}
    return _Task(pilot, config.goal.on(pilot), levels, efforts, config.seed)


def _waves(pilot: Problem, config: SearchConfig) -> list[range]:
    """The numbers of the starts that may run. Those that were asked for all do."""
    if config.restarts:
        return [range(config.restarts)]
    most = int(np.clip(tuning.RESTART_WORK / pilot.step_cost, *tuning.RESTARTS))
    if not config.spectral and pilot.shape[TAXA] > tuning.WIDE_TAXA:
        most = 1  # The coarse levels leave little to chance.
    return [range(most)[first : first + tuning.WAVE] for first in range(0, most, tuning.WAVE)]


@dataclass
class _Runs:
    task: object  # as the executor keeps it
    config: SearchConfig
    executor: Executor
    done: dict[Start, Restart] = field(default_factory=dict)

    def run(self, starts: dict[Start, _Parents]) -> None:
        """Side by side, those that are neither done nor in a checkpoint."""
        say, checkpoints = self.config.say, self.config.checkpoints
        for start in starts:
            if start not in self.done and (restart := checkpoints.load(str(start))):
                self.done[start] = restart
                say("Resuming: start '%s' was done", start)
        if not (pending := [start for start in starts if start not in self.done]):
            return
        say("Searching from %s", ", ".join(map(str, pending)), progress=(0, len(pending)))
        results = self.executor.map(_restart, [(self.task, each, starts[each]) for each in pending])
        for k, (start, restart) in enumerate(zip(pending, results, strict=True), 1):
            self.done[start] = checkpoints.save(str(start), restart)
            message, progress = "Start '%s' ended at %d x %d blocks", (k, len(pending))
            say(message, start, *restart.blocks, progress=progress)

    def ranked(self, kind: str | None = None) -> list[Start]:
        """Ties go by name, as a run that resumes has them in another order."""
        starts = [start for start in self.done if kind in (None, start.kind)]
        return sorted(starts, key=lambda start: (-self.done[start].score, start))

    def agree(self, best: Start, other: Start, share: float) -> bool:
        """Whether their scores are within this share of the gain over 1 x 1."""
        gap = self.done[best].score - self.done[other].score
        return gap < max(share * self.done[best].gain, tuning.LEAST_NOTABLE)


def _restart(task: _Task, start: Start, parents: _Parents) -> Restart:
    pilot, goal, effort = task.pilot, task.goal, task.efforts[start.kind]
    rng = np.random.default_rng(
        [task.seed, int(start.kind == "tree"), start.number, start.is_cross]
    )
    if parents:
        fit = crossed_start(pilot, goal, *parents)
    elif start.kind == "spectral":
        blocks = tuning.STARTING_BLOCKS[start.number % len(tuning.STARTING_BLOCKS)]
        fit = spectral_start(moves_on(pilot, rng), goal, blocks)
    else:
        return tree_restart(pilot, goal, task.levels, effort, rng)
    return climbed(pilot, goal, fit, effort, rng)

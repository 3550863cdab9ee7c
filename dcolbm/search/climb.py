"""From one fit to the best nearby: greedy splits and merges, then a moving window."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dcolbm import tuning
from dcolbm.inference.em import Stop, em
from dcolbm.inference.params import Fit
from dcolbm.inference.problem import SAMPLES, TAXA, Problem
from dcolbm.inference.stochastic import Stochastic
from dcolbm.parallel.executor import SERIAL, Executor
from dcolbm.search.config import Goal
from dcolbm.search.moves import Moves

_log = logging.getLogger(__name__)


@dataclass
class Climb:
    """A search in progress, which can be saved between rounds."""

    goal: Goal
    best: Fit
    null: float  # the bound of the 1 x 1 model
    budget: float  # sweeps; once they are spent, the window stays shut
    rng: np.random.Generator
    path: list[dict[str, Any]] = field(default_factory=list)  # every model fitted
    greedy: bool = True  # whether the next round is
    idle: int = 0  # rounds of the window since the last gain

    def run(
        self,
        problem: Problem,
        executor: Executor = SERIAL,
        stochastic: Stochastic | None = None,
        save: Callable[["Climb"], object] = lambda _: None,
    ) -> Fit:
        moves = Moves(problem, self.rng, self.goal.extra_block_penalty)
        rounds = _Rounds(self, problem, moves, executor, stochastic)
        if not self.path:
            self.best = rounds.fit(self.best, "start", -np.inf)
            save(self)
        while self.greedy or (self.idle < tuning.IDLE_ROUNDS and self.budget > 0):
            before = self.goal.score(self.best)
            if self.greedy:
                rounds.greedy()
            else:
                rounds.window(jitter=tuning.JITTER * (1 + self.idle))
            notable = max(tuning.ROUND_TOLERANCE * self.gain, tuning.LEAST_ROUND_GAIN)
            gained = self.goal.score(self.best) > before + notable
            self.idle = 0 if gained else self.idle + (not self.greedy)
            self.greedy = gained
            save(self)
        return self.best

    @property
    def gain(self) -> float:
        return self.best.elbo - self.null


@dataclass(frozen=True)
class _Rounds:
    climb: Climb
    problem: Problem
    moves: Moves
    executor: Executor
    stochastic: Stochastic | None

    def greedy(self) -> None:
        """Make the splits, then the merges, that promise to pay; on budget, one merge anyway."""
        climb = self.climb
        for axis in (SAMPLES, TAXA):
            if (room := climb.goal.most[axis] - climb.best.blocks[axis]) > 0:
                self._try(self.moves.split(climb.best, axis, 0, room), "split")
        for axis in (SAMPLES, TAXA):
            if (room := climb.best.blocks[axis] - climb.goal.least[axis]) > 0:
                self._try(self.moves.merge(climb.best, axis, int(climb.budget > 0), room), "merge")

    def window(self, jitter: float) -> None:
        """Leave the best model by splits or merges, and come back by the other.

        A detour through worse models reaches better ones that no single move does.
        """
        for wide in (True, False):
            for axes in ((SAMPLES, TAXA), (SAMPLES,), (TAXA,)):
                for detour in (self._forwards, self._backwards):
                    if self.climb.budget > 0:
                        blocks = self.climb.best.blocks
                        detour({k: _wide(blocks[k]) if wide else 1 for k in axes}, jitter)

    def _forwards(self, widths: dict[int, int], jitter: float) -> None:
        fit = centre = self.climb.best
        if len(widths) == 2 and self.problem.is_small:
            fit = self.moves.cleave(fit, widths[SAMPLES])
            fit = self._try(self.moves.split(fit, TAXA, widths[TAXA], widths[TAXA]), "split")
        else:
            for axis, width in widths.items():
                fit = self._try(self.moves.split(fit, axis, width, width, jitter), "split")
        for axis in widths:
            if (extra := fit.blocks[axis] - centre.blocks[axis]) > 0:
                least = max(1, fit.blocks[axis] - self.climb.goal.most[axis], extra // 2)
                fit = self._try(self.moves.merge(fit, axis, least, extra), "merge")

    def _backwards(self, widths: dict[int, int], jitter: float) -> None:
        fit = centre = self.climb.best
        for axis, width in widths.items():
            if fit.blocks[axis] > 1:
                fit = self._try(self.moves.merge(fit, axis, width, width, jitter), "merge")
        for axis in widths:
            if (lost := centre.blocks[axis] - fit.blocks[axis]) > 0:
                least = max(1, self.climb.goal.least[axis] - fit.blocks[axis])
                fit = self._try(self.moves.split(fit, axis, least, lost), "split")

    def _try(self, start: Fit, move: str) -> Fit:
        """Fit a start, and recentre on it if it is the best so far."""
        best, goal = self.climb.best, self.climb.goal
        if start is best:
            return start
        # The bound that it would need, were the entropy to stay as it is.
        target = best.elbo - best.penalty + start.penalty
        target += goal.extra_block_penalty * (start.blocks[TAXA] - best.blocks[TAXA])
        fit = self.fit(start, move, target if goal.criterion == "bicl" else -np.inf)
        if goal.score(fit) > goal.score(best):
            self.climb.best = fit
        return fit

    def fit(self, start: Fit, move: str, target: float) -> Fit:
        climb = self.climb
        if self.stochastic:
            start = self.stochastic.warm_up(self.problem, start, climb.rng, self.executor)
        stop = Stop(climb.null, tuning.CLIMB_TOLERANCE, tuning.CLIMB_SWEEPS, target)
        fit = em(self.problem, start, stop, self.executor)
        climb.budget -= len(fit.history)
        climb.path.append(path_row(self.problem, fit, move))
        _log.debug("%s to %d x %d blocks: BIC-L %.1f", move, *fit.blocks, fit.bicl)
        return fit


def _wide(n_blocks: int) -> int:
    """How many blocks a wide detour changes."""
    return max(2, int(n_blocks * tuning.WIDE_DETOUR_SHARE))


def step_cost(problem: Problem) -> float:
    """About what one step of EM costs, in non-zeros."""
    return problem.table.n_nonzero + tuning.NODE_COST * sum(problem.shape) + tuning.STEP_OVERHEAD


def sweeps_for(problem: Problem, effort: float = 1) -> float:
    """The budget of a climb. A vast table gets none: greedy moves alone."""
    return float(effort * min(tuning.CLIMB_WORK / step_cost(problem), tuning.MOST_CLIMB_SWEEPS))


def path_row(problem: Problem, fit: Fit, move: str) -> dict[str, Any]:
    """A row of the explored path."""
    return {
        "level": "taxa",
        "move": move,
        "taxon_blocks": fit.blocks[TAXA],
        "sample_blocks": fit.blocks[SAMPLES],
        "n_samples": problem.shape[SAMPLES],
        "sweeps": len(fit.history),
        "elbo": fit.elbo,
        "bicl": fit.bicl,
        "icl": fit.icl,
    }

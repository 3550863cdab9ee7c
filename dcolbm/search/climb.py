"""From one fit to the best nearby: greedy splits and merges, then a moving window."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from dcolbm import tuning
from dcolbm.inference.em import Stop, em
from dcolbm.inference.params import Fit
from dcolbm.inference.problem import SAMPLES, TAXA, Problem
from dcolbm.inference.stochastic import Stochastic
from dcolbm.parallel.executor import SERIAL, Executor
from dcolbm.search.config import Goal
from dcolbm.search.moves import Moves, moves_on

_log = logging.getLogger(__name__)


@dataclass
class Climb:
    """A search in progress, which can be saved between rounds."""

    goal: Goal
    best: Fit
    null: float  # the bound of the 1 x 1 model
    budget: float  # sweeps; once they are spent, the window stays shut
    rng: np.random.Generator
    patience: int = tuning.PATIENCE  # turns of the window without a gain, after which it closes
    tolerance: float = tuning.CLIMB_TOLERANCE
    path: list[dict[str, Any]] = field(default_factory=list)  # every model fitted
    greedy: bool = True  # whether the next round is
    detours: int = 0  # so far
    mark: float = -np.inf  # the score after the last notable gain
    idle: int = 0  # detours since then

    def run(
        self,
        problem: Problem,
        executor: Executor = SERIAL,
        stochastic: Stochastic | None = None,
        save: Callable[["Climb"], object] = lambda _: None,
    ) -> Fit:
        moves = moves_on(problem, self.rng, self.goal.extra_block_penalty)
        rounds = _Rounds(self, problem, moves, executor, stochastic)
        if not self.path:
            self.best = rounds.fit(self.best, "start", -np.inf)
            self.mark = self.goal.score(self.best)
            save(self)
        window = rounds.window()
        while self.greedy or (self.idle < self.patience * len(window) and self.budget > 0):
            if self.greedy:
                rounds.greedy()
            else:
                jitter = tuning.JITTER * (1 + self.idle // len(window))
                window[self.detours % len(window)](jitter)
                self.detours, self.idle = self.detours + 1, self.idle + 1
            self.greedy = self.goal.score(self.best) > self.mark + self.notable
            if self.greedy:
                self.mark, self.idle = self.goal.score(self.best), 0
            save(self)
        return self.best

    @property
    def notable(self) -> float:
        """The least change in the score that counts."""
        return max(tuning.NOTABLE_SHARE * (self.best.elbo - self.null), tuning.LEAST_NOTABLE)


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

    def window(self) -> list[Callable[[float], None]]:
        """The detours, to be taken in turn, each with a jitter.

        A detour through worse models reaches better ones that no single move does.
        """
        detours: list[Callable[[float], None]] = [
            partial(way, axes, wide)
            for wide in (True, False)
            for axes in ((SAMPLES, TAXA), (SAMPLES,), (TAXA,))
            for way in (self._forwards, self._backwards)
        ]
        return [*detours, lambda _: self._forget()] if self.problem.is_small else detours

    def _forwards(self, axes: tuple[int, ...], wide: bool, jitter: float) -> None:
        """Leave the best model by splits, and come back by merges."""
        fit = centre = self.climb.best
        widths = _widths(centre, axes, wide)
        if len(axes) == 2 and self.problem.is_small:
            fit = self.moves.cleave(fit, widths[SAMPLES])
            fit = self._try(self.moves.split(fit, TAXA, widths[TAXA], widths[TAXA]), "split")
        else:
            for axis, width in widths.items():
                fit = self._try(self.moves.split(fit, axis, width, width, jitter), "split")
        for axis in axes:
            if (extra := fit.blocks[axis] - centre.blocks[axis]) > 0:
                least = max(1, fit.blocks[axis] - self.climb.goal.most[axis], extra // 2)
                fit = self._try(self.moves.merge(fit, axis, least, extra), "merge")

    def _backwards(self, axes: tuple[int, ...], wide: bool, jitter: float) -> None:
        """Leave it by merges, and come back by splits."""
        fit = centre = self.climb.best
        for axis, width in _widths(centre, axes, wide).items():
            if fit.blocks[axis] > 1:
                fit = self._try(self.moves.merge(fit, axis, width, width, jitter), "merge")
        for axis in axes:
            if (lost := centre.blocks[axis] - fit.blocks[axis]) > 0:
                least = max(1, self.climb.goal.least[axis] - fit.blocks[axis])
                fit = self._try(self.moves.split(fit, axis, least, lost), "split")

    def _forget(self) -> None:
        """Leave it by forgetting samples, until EM comes back to the very same optimum."""
        climb, prevalence = self.climb, self.problem.table.n_nonzero / self.problem.shape[TAXA]
        for _ in range(int(tuning.FORGETTINGS / prevalence)):
            before = climb.best
            after = self._try(self.moves.forget(before), "forget")
            if abs(after.elbo - before.elbo) < climb.notable or climb.budget <= 0:
                break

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
        known = start.elbo if self.problem.is_small and not self.stochastic else -np.inf
        stop = Stop(climb.null, climb.tolerance, tuning.CLIMB_SWEEPS, target, known)
        fit = em(self.problem, start, stop, self.executor)
        climb.budget -= len(fit.history)
        climb.path.append(path_row(self.problem, fit, move))
        _log.debug("%s to %d x %d blocks: BIC-L %.1f", move, *fit.blocks, fit.bicl)
        return fit


def _widths(fit: Fit, axes: tuple[int, ...], wide: bool) -> dict[int, int]:
    """How many blocks a detour changes on each axis."""
    share = tuning.WIDE_DETOUR_SHARE
    return {axis: max(2, int(fit.blocks[axis] * share)) if wide else 1 for axis in axes}


def sweeps_for(problem: Problem, effort: float = 1) -> float:
    """The budget of a climb. A vast table gets none: greedy moves alone."""
    return effort * min(tuning.CLIMB_WORK / problem.step_cost, tuning.MOST_CLIMB_SWEEPS)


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

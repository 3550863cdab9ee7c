"""From one fit to the best nearby: greedy splits and merges, then a moving window."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dcolbm.engine.em import Fit, em
from dcolbm.engine.problem import SAMPLES, TAXA, Problem
from dcolbm.search.moves import Moves

_log = logging.getLogger(__name__)

# As shares of the gain over 1 x 1: when EM has converged, and when a round has found nothing.
_EM_TOLERANCE, _ROUND_TOLERANCE = 2e-5, 3e-4
_SWEEPS = 60
_PATIENCE = 2  # rounds of the window


@dataclass(frozen=True)
class Goal:
    """What is maximised, over which block counts."""

    criterion: str  # "bicl" or "icl"
    least: tuple[int, int]
    most: tuple[int, int]

    def score(self, fit: Fit) -> float:
        """The criterion, or -inf outside the allowed block counts."""
        allowed = all(
            a <= n <= b for a, n, b in zip(self.least, fit.blocks, self.most, strict=True)
        )
        return getattr(fit, self.criterion) if allowed else -np.inf


@dataclass
class Climb:
    """A search in progress. `path` records every model that it fitted."""

    moves: Moves
    goal: Goal
    best: Fit
    null: float  # the bound of the 1 x 1 model
    budget: float  # sweeps; once spent, the window stays shut
    path: list[dict[str, Any]] = field(default_factory=list)

    def run(self) -> Fit:
        self.best = self._fit(self.best, "start")
        self._greedy()
        idle = 0
        while idle < _PATIENCE and self.budget > 0:
            before = self.best
            for _ in self._window(jitter=0.5 + idle / 2):
                if self.budget <= 0:
                    break
            self._greedy()
            idle = 0 if self._gained_on(before) else idle + 1
        return self.best

    def _greedy(self) -> None:
        """Make all the splits, then all the merges, that promise to pay, while they do."""
        while True:
            before = self.best
            for axis in (SAMPLES, TAXA):
                if room := self.goal.most[axis] - self.best.blocks[axis]:
                    self._try(self.moves.split(self.best, axis, 0, room), "split")
            for axis in (SAMPLES, TAXA):
                if room := self.best.blocks[axis] - self.goal.least[axis]:
                    self._try(self.moves.merge(self.best, axis, 0, room), "merge")
            if not self._gained_on(before):
                return

    def _window(self, jitter: float) -> Iterator[None]:
        """Leave the best model by splits or merges, and come back by the other.

        A detour through worse models reaches better ones that no single move does.
        """
        for wide in (True, False):
            for axes in ((SAMPLES, TAXA), (SAMPLES,), (TAXA,)):
                widths = {axis: max(2, self.best.blocks[axis] // 4) if wide else 1 for axis in axes}
                self._forwards(widths, jitter)
                yield
                self._backwards(widths, jitter)
                yield

    def _forwards(self, widths: dict[int, int], jitter: float) -> None:
        fit = centre = self.best
        both = len(widths) == 2
        if both and self.moves.problem.shape == self.moves.problem.pilot.shape:
            fit = self.moves.split(
                self.moves.cleave(fit, widths[SAMPLES]), TAXA, widths[TAXA], widths[TAXA]
            )
            fit = self._try(fit, "split")
        else:
            for axis, width in widths.items():
                fit = self._try(self.moves.split(fit, axis, width, width, jitter), "split")
        for axis in widths:
            if (extra := fit.blocks[axis] - centre.blocks[axis]) > 0:
                least = max(1, fit.blocks[axis] - self.goal.most[axis], extra // 2)
                fit = self._try(self.moves.merge(fit, axis, least, extra), "merge")

    def _backwards(self, widths: dict[int, int], jitter: float) -> None:
        fit = centre = self.best
        for axis, width in widths.items():
            if fit.blocks[axis] > 1:
                fit = self._try(self.moves.merge(fit, axis, width, width, jitter), "merge")
        for axis in widths:
            if (lost := centre.blocks[axis] - fit.blocks[axis]) > 0:
                least = max(1, self.goal.least[axis] - fit.blocks[axis])
                fit = self._try(self.moves.split(fit, axis, least, lost), "split")

    def _try(self, start: Fit, move: str) -> Fit:
        """Fit a start, and recentre on it if it is the best so far."""
        if start is self.best:
            return start
        fit = self._fit(start, move, contender=True)
        if self.goal.score(fit) > self.goal.score(self.best):
            self.best = fit
        return fit

    def _fit(self, start: Fit, move: str, contender: bool = False) -> Fit:
        problem = self.moves.problem
        tolerance = max(_EM_TOLERANCE * (self.best.elbo - self.null), 1e-3)
        target = (
            self.best.bicl + problem.penalty(start.blocks)
            if contender and self.goal.criterion == "bicl"
            else -np.inf
        )
        fit = em(problem, start, tolerance, _SWEEPS, target)
        self.budget -= len(fit.history)
        _log.debug("%s to %d x %d blocks: BIC-L %.1f", move, *fit.blocks, fit.bicl)
        self.path.append(describe(problem, fit, move))
        return fit

    def _gained_on(self, before: Fit) -> bool:
        gained = self.goal.score(self.best) - self.goal.score(before)
        return gained > max(_ROUND_TOLERANCE * (self.best.elbo - self.null), 0.01)


def describe(problem: Problem, fit: Fit, move: str) -> dict[str, Any]:
    """A row of the explored path."""
    return {
        "move": move,
        "taxon_blocks": fit.blocks[TAXA],
        "sample_blocks": fit.blocks[SAMPLES],
        "n_samples": problem.shape[SAMPLES],
        "sweeps": len(fit.history),
        "elbo": fit.elbo,
        "bicl": fit.bicl,
        "icl": fit.icl,
    }

"""Fitting groups of tables, each group once."""

import logging
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from dcolbm.engine.em import Fit, em, from_memberships, single_block
from dcolbm.engine.executor import Executor
from dcolbm.engine.problem import SAMPLES, TAXA, Problem
from dcolbm.engine.sweep import tally
from dcolbm.joint.align import align
from dcolbm.joint.tables import Member, Variant, joint_problem
from dcolbm.model.laws import Law
from dcolbm.model.priors.studies import ABSENT
from dcolbm.search.climb import Climb, Goal, describe, sweeps_for
from dcolbm.search.finish import Solution, finish
from dcolbm.search.moves import Moves
from dcolbm.search.search import Plan, Search, search

_log = logging.getLogger(__name__)

Group = tuple[int, ...]
_IN_ONE_TASK = 1_000_000  # non-zeros
_MANY_TABLES = 40
_SOFTENING = 0.02  # so that a table can still enter the blocks that it was not matched to
_THRESHOLDS, _SINGLE_TRIES = (0.01, 0.03, 0.05), 8


@dataclass
class Fitter:
    members: list[Member]
    law: Law
    goal: Goal
    seed: int
    restarts: int | None
    executor: Executor
    _alone: list[Search] = field(default_factory=list)
    _joint: dict[tuple[Group, Variant], Search] = field(default_factory=dict)

    def score(self, group: Group, variant: Variant) -> float:
        return getattr(self.fit(group, variant).solution.fit, self.goal.criterion)

    def fit(self, group: Group, variant: Variant) -> Search:
        if not self._alone:
            self._alone = self._fit_each()
        if len(group) == 1:
            return self._alone[group[0]]
        if (group, variant) not in self._joint:
            self._joint[group, variant] = found = self._fit_jointly(group, variant)
            fit = found.solution.fit
            _log.info(
                "%d tables under %s: %d x %d blocks, BIC-L %.2f",
                len(group),
                variant,
                *fit.blocks,
                fit.bicl,
            )
        return self._joint[group, variant]

    def _problem(self, group: Group, variant: Variant) -> Problem:
        members = [self.members[k] for k in group]
        small = sum(member.view.n_cells for member in members) < _IN_ONE_TASK / 2
        return joint_problem(members, self.law, variant, Executor() if small else self.executor)

    def _fit_each(self) -> list[Search]:
        """A small table is one task, and a large one is shared out."""
        _log.info("Fitting each of %d tables alone", len(self.members))
        many = len(self.members) > _MANY_TABLES
        plan = Plan(
            self.seed,
            self.restarts or (1 if many else 2),
            effort=0.01 if many else 0.06,
            quiet=True,
        )
        tasks = [(member, self.law, self.goal, plan) for member in self.members]
        small = [k for k, member in enumerate(self.members) if member.view.n_cells < _IN_ONE_TASK]
        done = dict(
            zip(
                small,
                self.executor.map(_alone, [(*tasks[k], Executor()) for k in small]),
                strict=True,
            )
        )
        return [done.get(k) or _alone(*task, self.executor) for k, task in enumerate(tasks)]

    def _fit_jointly(self, group: Group, variant: Variant) -> Search:
        """Climb from the blocks of the most telling tables, with the others matched to them."""
        problem, rng = self._problem(group, variant), np.random.default_rng([self.seed, *group])
        null, alone = single_block(problem), [self._alone[k] for k in group]
        goal = replace(self.goal, toll=self.law.toll(problem.shape[SAMPLES])).within(*problem.shape)
        telling = sorted(alone, key=lambda each: each.null.bicl - each.solution.fit.bicl)
        count = self.restarts or (2 if problem.pilot.shape == problem.shape else 1)
        starts = [each.solution.fit.alpha for each in telling[:count]]
        # A variant already fitted to these tables is a close relative.
        others = [found.solution for (tables, _), found in self._joint.items() if tables == group]
        path = [{"stage": "null", **describe(problem, null, "start")}]

        def climbed(start: Fit, effort: float) -> Fit:
            climb = Climb(
                goal, _met(problem, goal, start, rng), null.elbo, sweeps_for(problem, effort), rng
            )
            climb.run(problem)
            path.extend({"stage": "joint", **step} for step in climb.path)
            return _narrowed(problem, goal, climb.best, null.elbo)

        def matched(alpha: NDArray) -> Fit:
            return _matched(problem, [each.solution for each in alone], alpha, rng)

        fits = [climbed(matched(alpha), 0) for alpha in starts]
        fits += [
            climbed(_start(problem, *(each.toarray() for each in other.memberships)), 0)
            for other in others[-1:]
        ]
        best = max(fits, key=goal.score)
        best = max(best, climbed(matched(best.alpha), 0), key=goal.score)
        best = max(best, climbed(best, 1), key=goal.score)
        solution = finish(problem, goal, best, null.elbo, self.seed)
        path.append({"stage": "final", **describe(problem, solution.fit, "converge")})
        return Search(solution, null, path, "matched")


def _alone(member: Member, law: Law, goal: Goal, plan: Plan, executor: Executor) -> Search:
    problem = joint_problem([member], law, Variant("iid"), executor)
    return search(
        problem, replace(goal, toll=law.toll(problem.shape[SAMPLES])).within(*problem.shape), plan
    )


def _matched(
    problem: Problem, alone: list[Solution], alpha: NDArray, rng: np.random.Generator
) -> Fit:
    parts: tuple[list[NDArray], list[NDArray]] = [], []
    for solution in alone:
        targets = align(problem.law, solution.fit.sums, solution.fit.exposure, alpha, rng)
        for axis, n_blocks in enumerate(alpha.shape):
            matching = (1 - _SOFTENING) * np.eye(n_blocks)[targets[axis]] + _SOFTENING / n_blocks
            parts[axis].append(solution.memberships[axis] @ matching.astype(np.float32))
    return _start(problem, np.vstack(parts[TAXA]), np.vstack(parts[SAMPLES]))


def _start(problem: Problem, tau: NDArray, eta: NDArray) -> Fit:
    return from_memberships(problem, tau, tally(problem, eta))


def _met(problem: Problem, goal: Goal, fit: Fit, rng: np.random.Generator) -> Fit:
    """With as many blocks as the goal needs, which a small table may not have had room for."""
    for axis in (TAXA, SAMPLES):
        while (lacking := goal.least[axis] - fit.blocks[axis]) > 0:
            fit = Moves(problem, rng).split(fit, axis, lacking, lacking)
    return fit


def _narrowed(problem: Problem, goal: Goal, best: Fit, null: float) -> Fit:
    """Take blocks out of the tables in which they are rare, wherever the criterion gains."""
    for axis in (TAXA, SAMPLES):
        if best.proportions[axis].support is None:
            continue
        shares = np.exp(best.proportions[axis].coefficients)
        rare = np.argsort(np.where(shares > 0, shares, np.inf), axis=None)[:_SINGLE_TRIES]
        single = [
            np.arange(shares.size).reshape(shares.shape) == k
            for k in rare
            if shares.flat[k] < _THRESHOLDS[-1]
        ]
        for absent in [*(shares < threshold for threshold in _THRESHOLDS), *single]:
            prior = best.proportions[axis]
            absent = absent & (shares < shares.max(axis=1, keepdims=True))
            if (absent & prior.support).any():
                narrow = replace(prior, coefficients=np.where(absent, ABSENT, prior.coefficients))
                both = (
                    (narrow, best.proportions[1]) if axis == TAXA else (best.proportions[0], narrow)
                )
                best = max(
                    best,
                    em(problem, replace(best, proportions=both), null, 2e-5, 30),
                    key=goal.score,
                )
    return best

"""Fitting groups of tables, each group once."""

import logging
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.inference.em import Stop, em, from_memberships, single_block
from dcolbm.inference.params import Fit
from dcolbm.inference.problem import SAMPLES, TAXA, Problem
from dcolbm.model.priors.studies import ABSENT
from dcolbm.parallel.executor import SERIAL, Executor
from dcolbm.search.climb import Climb, path_row, sweeps_for
from dcolbm.search.collections.align import align, align_nodes
from dcolbm.search.collections.joint import Member, Variant, joint_problem
from dcolbm.search.config import Goal, SearchConfig
from dcolbm.search.finish import Solution, finish
from dcolbm.search.moves import moves_on
from dcolbm.search.pruning import pruned
from dcolbm.search.search import Search, search
from dcolbm.search.starts import with_enough_blocks

_log = logging.getLogger(__name__)

Group = tuple[int, ...]


@dataclass
class GroupFitter:
    members: list[Member]
    config: SearchConfig
    executor: Executor
    _joint: dict[tuple[Group, Variant], Search] = field(default_factory=dict)

    def score(self, group: Group, variant: Variant) -> float:
        return getattr(self.fit(group, variant).solution.fit, self.config.goal.criterion)

    def fit(self, group: Group, variant: Variant) -> Search:
        if len(group) == 1:
            return self._alone[group[0]]
        if (group, variant) not in self._joint:
            self._joint[group, variant] = found = self._fit_jointly(group, variant)
            fit, message = found.solution.fit, "%d tables under %s: %d x %d blocks, BIC-L %.2f"
            _log.info(message, len(group), variant, *fit.blocks, fit.bicl)
        return self._joint[group, variant]

    @cached_property
    def _alone(self) -> list[Search]:
        """A small table is one task, and a large one is shared out."""
        _log.info("Fitting each of %d tables alone", len(self.members))
        many = len(self.members) > tuning.MANY_TABLES
        restarts, effort = tuning.ALONE_AMONG_MANY if many else tuning.ALONE_AMONG_FEW
        restarts = self.config.restarts or restarts
        config = replace(self.config, restarts=restarts, effort=effort, quiet=True)
        small = [each for each in self.members if each.table.n_nonzero < tuning.ONE_TASK_NONZERO]
        results = self.executor.map(_search_alone, [(each, config, SERIAL) for each in small])
        done = dict(zip(small, results, strict=True))
        return [
            done.get(each) or _search_alone(each, config, self.executor) for each in self.members
        ]

    def _fit_jointly(self, group: Group, variant: Variant) -> Search:
        """Climb from the blocks of the most telling tables, with the others matched to them."""
        members, alone = [self.members[k] for k in group], [self._alone[k] for k in group]
        small = sum(each.table.n_nonzero for each in members) < tuning.JOINT_IN_PROCESS_NONZERO
        executor = SERIAL if small else self.executor
        problem = joint_problem(members, variant, executor)
        null, goal = single_block(problem, executor), self.config.goal.on(problem)
        rng = np.random.default_rng([self.config.seed, *group])
        path = [{"stage": "null", **path_row(problem, null, "start")}]

        def climbed(start: Fit, effort: float) -> Fit:
            start = with_enough_blocks(moves_on(problem, rng), goal, start)
            climb = Climb(goal, start, null.elbo, sweeps_for(problem, effort), rng)
            climb.run(problem, executor)
            path.extend({"stage": "joint", **row} for row in climb.path)
            return _narrowed(problem, goal, climb.best, null.elbo, executor)

        def matched(alpha: NDArray) -> Fit:
            tau, eta = _matched([each.solution for each in alone], alpha, rng)
            return from_memberships(problem, tau, eta, executor=executor)

        telling = sorted(alone, key=lambda each: each.null.bicl - each.solution.fit.bicl)
        count = self.config.restarts or (tuning.JOINT_STARTS if problem.is_small else 1)
        fits = [climbed(matched(each.solution.fit.alpha), 0) for each in telling[:count]]
        # A variant already fitted to these tables is a close relative.
        others = [found.solution for (tables, _), found in self._joint.items() if tables == group]
        for other in others[-1:]:
            tau, eta = (each.toarray() for each in other.memberships)
            fits.append(climbed(from_memberships(problem, tau, eta, executor=executor), 0))
        best = max(fits, key=goal.score)
        best = max(best, climbed(matched(best.alpha), 0), key=goal.score)
        best = max(best, climbed(best, 1), key=goal.score)
        solution = finish(problem, goal, best, null.elbo, self.config.seed, executor)
        solution = pruned(solution, null.elbo, self.config, executor, path)
        path.append({"stage": "final", **path_row(problem, solution.fit, "converge")})
        return Search(solution, null, path, "matched")


def _search_alone(member: Member, config: SearchConfig, executor: Executor) -> Search:
    return search(member.problem(executor), config, executor)


def _matched(
    alone: list[Solution], alpha: NDArray, rng: np.random.Generator
) -> tuple[NDArray, NDArray]:
    """The tables' own memberships, moved to the blocks of `alpha` that suit them."""
    parts: tuple[list[NDArray], list[NDArray]] = [], []
    softening = tuning.MATCH_SOFTENING
    for solution in alone:
        problem, fit = solution.problem, solution.fit
        aligning, counts = (align_nodes, [len(alpha)] * 2) if problem.ties else (align, alpha.shape)
        targets = aligning(problem.law, fit.sums, fit.exposure, alpha, rng)
        for axis, n_blocks in enumerate(counts):
            matching = (1 - softening) * np.eye(n_blocks)[targets[axis]] + softening / n_blocks
            parts[axis].append(solution.memberships[axis] @ matching.astype(np.float32))
    return np.vstack(parts[TAXA]), np.vstack(parts[SAMPLES])


def _narrowed(problem: Problem, goal: Goal, best: Fit, null: float, executor: Executor) -> Fit:
    """Take blocks out of the tables in which they are rare, wherever the criterion gains."""
    stop = Stop(null, tuning.CLIMB_TOLERANCE, tuning.NARROWING_SWEEPS)
    for axis in (TAXA,) if problem.ties else (TAXA, SAMPLES):
        if best.proportions[axis].support is None:
            continue
        for absent in _rare_sets(np.exp(best.proportions[axis].coefficients)):
            prior = best.proportions[axis]
            if (absent & prior.support).any():
                narrow = replace(prior, coefficients=np.where(absent, ABSENT, prior.coefficients))
                pi, rho = best.proportions
                start = replace(best, proportions=(narrow, rho) if axis == TAXA else (pi, narrow))
                best = max(best, em(problem, start, stop, executor), key=goal.score)
    return best


def _rare_sets(shares: NDArray) -> list[NDArray]:
    """Masks of (tables, blocks) to try without: all below each threshold, then single ones."""
    rarest = np.argsort(np.where(shares > 0, shares, np.inf), axis=None)[: tuning.RAREST_TRIED]
    cells = np.arange(shares.size).reshape(shares.shape)
    masks = [shares < threshold for threshold in tuning.RARE_SHARES]
    masks += [cells == k for k in rarest if shares.flat[k] < tuning.RARE_SHARES[-1]]
    return [mask & (shares < shares.max(axis=1, keepdims=True)) for mask in masks]

"""The whole search: restarts on the pilot, side by side, then the best of them on the table."""

import logging
import operator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dcolbm.engine.em import Fit, from_memberships, single_block
from dcolbm.engine.executor import Executor
from dcolbm.engine.prepare import lay_out, prepare
from dcolbm.engine.problem import SAMPLES, TAXA, Problem, pilot_samples
from dcolbm.engine.stochastic import Stochastic
from dcolbm.engine.survey import survey
from dcolbm.engine.sweep import tally
from dcolbm.model.agreement import adjusted_rand
from dcolbm.model.hierarchy import Hierarchy
from dcolbm.search.checkpoint import Checkpoints
from dcolbm.search.climb import Climb, Goal, describe, step_cost, sweeps_for
from dcolbm.search.finish import Solution, finish
from dcolbm.search.levels import Level, tree_restart
from dcolbm.search.starts import Restart, spectral_restart
from dcolbm.search.strength import with_tree_prior

_log = logging.getLogger(__name__)

_STARTING_BLOCKS = (16, 8, 4, 12, 2, 6)  # of samples, in turn
_WARM_EFFORT = 0.5  # on the window, where the table is small; a large one gets greedy moves alone


@dataclass(frozen=True)
class Plan:
    """How to search. All effort is set by the table's size, never by the clock."""

    seed: int = 0
    restarts: int | None = None
    spectral: bool = True
    levels: list[Level] | None = None  # for a tree start
    start: tuple[NDArray, NDArray] | None = None  # τ and η, in place of any restart
    tree_prior: Hierarchy | None = None
    stochastic: Stochastic | None = None
    checkpoints: Checkpoints = field(default_factory=Checkpoints)
    effort: float = 1.0  # on the window of a spectral restart
    quiet: bool = False  # for one search among many

    def say(self, message: str, *values: object, **extra: object) -> None:
        _log.log(logging.DEBUG if self.quiet else logging.INFO, message, *values, extra=extra)


@dataclass(frozen=True)
class Search:
    solution: Solution
    null: Fit  # the 1 x 1 model
    path: list[dict[str, Any]]
    start: str  # the kind that won
    levels: list[dict[str, Any]] = field(default_factory=list)
    # The ARI of each other restart's sample blocks with the best one's.
    agreement: list[float] = field(default_factory=list)


def search(problem: Problem, goal: Goal, plan: Plan) -> Search:
    """The best model found."""
    null = plan.checkpoints.once("null", partial(single_block, problem))
    path = [{"stage": "null", **describe(problem, null, "start")}]
    if plan.start:
        start = from_memberships(problem, plan.start[TAXA], tally(problem, plan.start[SAMPLES]))
        effort = _WARM_EFFORT * (problem.pilot.shape == problem.shape)
        solution, steps = refine(problem, goal, plan, start, null, "warm", effort)
        return Search(solution, null, path + steps, "warm")
    local, present = _own_pilot(problem)
    restarts = _restarts(problem.executor, local, present, goal, plan)
    path += [{"stage": name, **step} for name, each in restarts.items() for step in each.path]

    # The best of each kind goes to the end where that is cheap, so a tree can never do harm.
    ranked = sorted(restarts, key=lambda name: -restarts[name].score)
    kinds = {name.split()[0]: name for name in reversed(ranked)}
    finalists = kinds.values() if local.shape == problem.shape else ranked[:1]
    solutions = {}
    for name in finalists:
        start = _on_all_taxa(problem, restarts[name], present)
        solutions[name], steps = refine(problem, goal, plan, start, null, name)
        path += steps
    best = max(solutions, key=lambda name: goal.score(solutions[name].fit))
    labels = {name: each.eta.argmax(axis=1) for name, each in restarts.items()}
    agreement = [adjusted_rand(labels[best], labels[name]) for name in ranked if name != best]
    levels = restarts[kinds["tree"]].levels if "tree" in kinds else []
    return Search(solutions[best], null, path, best.split()[0], levels, agreement)


def refine(
    problem: Problem, goal: Goal, plan: Plan, fit: Fit, null: Fit, name: str, effort: float = 1
) -> tuple[Solution, list[dict[str, Any]]]:
    """From a start to a solution on the whole table, and the path between them."""
    rng, path, saved = np.random.default_rng([plan.seed, 2]), [], plan.checkpoints
    if problem.pilot.shape != problem.shape or effort < 1:
        plan.say("Refining on all %s samples", f"{problem.shape[SAMPLES]:,}")
        sweeps = sweeps_for(problem, effort)
        climb = saved.load(f"{name} refined") or Climb(goal, fit, null.elbo, sweeps, rng)
        fit = climb.run(problem, plan.stochastic, partial(saved.save, f"{name} refined"))
        path += [{"stage": "all samples", **step} for step in climb.path]
    elif plan.stochastic:
        fit = plan.stochastic.warm_up(problem, fit, rng)
    plan.say("Converging at %d x %d blocks", *fit.blocks)
    solution = finish(problem, goal, fit, null.elbo, plan.seed)
    if plan.tree_prior is not None and solution.supported == solution.fit.blocks:
        plan.say("Weighing the phylogenetic prior")
        with_prior, fit = with_tree_prior(problem, solution.fit, plan.tree_prior)
        if with_prior is not problem:
            better = finish(with_prior, goal, fit, null.elbo, plan.seed)
            solution = max(solution, better, key=lambda each: goal.score(each.fit))
    return solution, [*path, {"stage": "final", **describe(problem, solution.fit, "converge")}]


def _own_pilot(problem: Problem) -> tuple[Problem, NDArray]:
    """The pilot as a table of its own, for one process to fit, and which taxa it has."""
    pilot, executor = problem.pilot, problem.executor
    if pilot.shape == problem.shape:
        return replace(pilot, executor=Executor()), np.ones(problem.shape[TAXA], bool)
    present = survey(pilot.view, executor).prevalence > 0
    view = pilot.view.with_taxa(present)
    priors = (problem.priors[TAXA].subset(np.flatnonzero(present)), pilot.priors[SAMPLES])
    studies = problem.layout.studies[pilot_samples(problem.view)]
    layout = lay_out(view, problem.law, executor, priors[SAMPLES], studies)
    own = prepare(
        view,
        replace(layout, weights=problem.layout.weights[present]),
        executor,
        priors,
        layout.n_studies > 1,
    )
    return replace(own.pilot, executor=Executor()), present


def _restarts(
    executor: Executor, pilot: Problem, present: NDArray, goal: Goal, plan: Plan
) -> dict[str, Restart]:
    count = plan.restarts or int(np.clip(1e6 / step_cost(pilot), 2, 12))
    goal = replace(goal.within(*pilot.shape), toll=pilot.law.toll(pilot.shape[SAMPLES]))
    tasks: dict[str, tuple[Any, ...]] = {}
    for k in range(count if plan.spectral else 0):
        blocks = _STARTING_BLOCKS[k % len(_STARTING_BLOCKS)]
        seed = np.random.SeedSequence([plan.seed, 0, k])
        tasks[f"spectral {k + 1}"] = (spectral_restart, pilot, goal, blocks, plan.effort, seed)
    if plan.levels is not None:
        levels = [Level(level.name, level.clades[present]) for level in plan.levels]
        for k in range(max(1, count // 3)):
            seed = np.random.SeedSequence([plan.seed, 1, k])
            tasks[f"tree {k + 1}"] = (tree_restart, pilot, goal, levels, seed)

    done = {name: plan.checkpoints.load(name) for name in tasks}
    pending = [name for name in tasks if done[name] is None]
    if len(pending) < len(tasks):
        plan.say("Resuming: %d of %d starts were done", len(tasks) - len(pending), len(tasks))
    plan.say("Searching from %d starts", len(tasks), progress=(0, len(tasks)))
    results = executor.map(operator.call, [tasks[name] for name in pending])
    for k, (name, restart) in enumerate(zip(pending, results, strict=True), 1):
        done[name] = plan.checkpoints.save(name, restart)
        blocks_found = restart.tau.shape[1], restart.eta.shape[1]
        plan.say(
            "Start '%s' ended at %d x %d blocks", name, *blocks_found, progress=(k, len(pending))
        )
    return done


def _on_all_taxa(problem: Problem, restart: Restart, present: NDArray) -> Fit:
    tau = np.tile(restart.tau.mean(axis=0), (len(present), 1))
    tau[present] = restart.tau
    return from_memberships(problem.pilot, tau, tally(problem.pilot, restart.eta))

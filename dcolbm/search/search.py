"""The whole search: restarts on the pilot, then the best of them on the whole table."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.arrays import indicator
from dcolbm.inference.em import Stop, em, from_memberships, from_stats, single_block
from dcolbm.inference.params import Fit
from dcolbm.inference.problem import SAMPLES, Problem
from dcolbm.inference.shape import reclassed
from dcolbm.inference.sweep import sample_stats
from dcolbm.model.agreement import adjusted_rand
from dcolbm.model.laws import NegativeBinomial
from dcolbm.parallel.executor import SERIAL, Executor
from dcolbm.search.climb import Climb, path_row, sweeps_for
from dcolbm.search.config import Goal, SearchConfig
from dcolbm.search.finish import Solution, finish
from dcolbm.search.moves import Moves
from dcolbm.search.pruning import pruned
from dcolbm.search.rare import with_rare_blocks
from dcolbm.search.restarts import Start, run_restarts
from dcolbm.search.settling import in_fine_classes, settled, without_false_blocks
from dcolbm.search.starts import on_all_taxa, spectral_start
from dcolbm.search.strength import with_tree_prior


@dataclass(frozen=True)
class Search:
    solution: Solution
    null: Fit  # the 1 x 1 model
    path: list[dict[str, Any]]  # the rows of path.tsv
    start: str  # the kind that won
    levels: list[dict[str, Any]] = field(default_factory=list)  # the rows of levels.tsv
    # The ARI of each other restart's sample blocks with the best one's.
    agreement: list[float] = field(default_factory=list)


def search(problem: Problem, config: SearchConfig, executor: Executor = SERIAL) -> Search:
    """The best model found."""
    if isinstance(problem.law, NegativeBinomial):
        found = _with_real_blocks(_with_shape(problem, config, executor), config, executor)
    elif config.sound is None:
        found = _with_real_blocks(_climbed(problem, config, executor), config, executor)
    else:
        found = _on_sound_samples(problem, config.sound, config, executor)
    solution = _under_tree_prior(found, config, executor)
    path = [*found.path, {"stage": "final", **path_row(problem, solution.fit, "converge")}]
    return replace(found, solution=solution, path=path)


def _climbed(problem: Problem, config: SearchConfig, executor: Executor) -> Search:
    config = replace(config, goal=config.goal.on(problem))
    null = config.checkpoints.once("null", partial(single_block, problem, executor))
    path = [{"stage": "null", **path_row(problem, null, "start")}]
    refine = partial(_refined, problem, config, executor, null.elbo, path)
    if config.start:
        start = from_memberships(problem, *config.start, executor=executor)
        # On a large table, a warm start gets greedy moves alone.
        budget = sweeps_for(problem, tuning.WARM_EFFORT) if problem.is_small else 0
        return Search(refine(start, "warm", budget), null, path, "warm")

    pilot, taxa = problem.pilot_alone()
    restarts = run_restarts(pilot, taxa, config, executor)
    for name in sorted(restarts):
        path += [{"stage": str(name), **row} for row in restarts[name].path]
    solutions = {}
    for name in _finalists(problem, list(restarts)):
        budget = restarts[name].budget if problem.is_small else sweeps_for(problem)
        tau = on_all_taxa(problem, restarts[name].tau, taxa)
        start = from_memberships(problem.pilot, tau, restarts[name].eta)
        solutions[name] = refine(start, str(name), budget)
    best = max(solutions, key=lambda name: config.goal.score(solutions[name].fit))
    others = [name for name in restarts if name.kind == config.kind and not name.is_cross]
    labels = {name: restart.eta.argmax(axis=1) for name, restart in restarts.items()}
    agreement = [adjusted_rand(labels[best], labels[name]) for name in others if name != best]
    levels = next((restarts[name].levels for name in restarts if name.kind == "tree"), [])
    return Search(solutions[best], null, path, best.kind, levels, agreement)


def _with_shape(problem: Problem, config: SearchConfig, executor: Executor) -> Search:
    """A quick fit gives the shape and the margins for the search, whose end gives better ones.

    Its cost grows with the number of classes, so those are coarse until the blocks are found.
    """
    goal, rng = config.goal.on(problem), np.random.default_rng([config.seed, 6])
    config.say("Estimating the shape and the margins")
    problem = reclassed(problem, tuning.SEARCH_CLASS_RATIO, executor)
    single = Goal(most=(1, 1))
    problem, null = plain = settled(problem, single_block(problem, executor), single, rng, executor)
    if config.start:
        start = from_memberships(problem, *config.start, executor=executor)
    else:
        start = spectral_start(Moves(problem.pilot, rng), goal, tuning.STARTING_BLOCKS[0])
    start = em(problem, start, Stop(null.elbo, 0, 1), executor)
    brief = replace(config, effort=tuning.SHAPED_EFFORT)
    found = _climbed(settled(problem, start, goal, rng, executor)[0], brief, executor)
    best = settled(found.solution.problem, found.solution.fit, goal, rng, executor)
    best = without_false_blocks(*best, goal, rng, executor)

    plain = in_fine_classes(*plain, single, rng, executor)
    best, null = in_fine_classes(*best, goal, rng, executor), plain[1]
    problem, fit = max(best, plain, key=lambda each: goal.score(each[1]))
    solution = finish(problem, goal, fit, null.elbo, config.seed, executor)
    return replace(found, solution=solution, null=null)


def _finalists(problem: Problem, ranked: list[Start]) -> list[Start]:
    """The best and, where that is cheap, the best spectral one, so that a tree can do no harm."""
    spectral = next((name for name in ranked if name.kind == "spectral"), ranked[0])
    return [ranked[0], spectral] if problem.is_small and spectral != ranked[0] else ranked[:1]


def _refined(
    problem: Problem,
    config: SearchConfig,
    executor: Executor,
    null: float,
    path: list[dict[str, Any]],
    fit: Fit,
    name: str,
    budget: float,
) -> Solution:
    """From a start to a solution on the whole table. The steps are added to `path`."""
    rng, goal, stage = np.random.default_rng([config.seed, 2]), config.goal, f"{name} refined"
    config.say(
        "Refining the best"
        if problem.ties
        else f"Refining on all {problem.shape[SAMPLES]:,} samples"
    )
    climb = config.checkpoints.load(stage) or Climb(goal, fit, null, budget, rng)
    fit = climb.run(problem, executor, config.stochastic, partial(config.checkpoints.save, stage))
    path += [{"stage": "all samples", **row} for row in climb.path]
    config.say("Converging at %d x %d blocks", *fit.blocks)
    return finish(problem, goal, fit, null, config.seed, executor)


def _with_real_blocks(found: Search, config: SearchConfig, executor: Executor) -> Search:
    """With no blocks for noise, and with blocks for rare types."""
    path = list(found.path)
    solution = pruned(found.solution, found.null.elbo, config, executor, path)
    found = replace(found, solution=solution, path=path)
    if solution.problem.ties or solution.problem.shape[SAMPLES] < tuning.RARE_TYPES_FROM:
        return found
    config.say("Looking for rare types")
    return _with_rare_types(found, config.seed, executor)


def _with_rare_types(
    found: Search, seed: int, executor: Executor, among: NDArray | None = None
) -> Search:
    solution, problem = found.solution, found.solution.problem
    if (fit := with_rare_blocks(solution, seed, executor, among)) is solution.fit:
        return found
    solution = finish(problem, solution.goal, fit, found.null.elbo, seed, executor)
    row = {"stage": "all samples", **path_row(problem, solution.fit, "rare types")}
    return replace(found, solution=solution, path=[*found.path, row])


def _on_sound_samples(
    problem: Problem, sound: NDArray, config: SearchConfig, executor: Executor
) -> Search:
    """The others join at the end, so they can't lead the search. A type of them gets a block."""
    config.say("Setting %s nearly empty samples aside until the end", f"{(~sound).sum():,}")
    core, taxa = problem.resampled(sound, executor)
    on_sound = config.on_sound(taxa)
    found = _with_real_blocks(_climbed(core, on_sound, executor), on_sound, executor)

    eta = indicator(np.flatnonzero(sound), len(sound)) @ found.solution.memberships[SAMPLES]
    tau = on_all_taxa(problem, found.solution.fit.tau, taxa)
    start = from_stats(problem, tau, sample_stats(problem, eta, executor))
    null = single_block(problem, executor)
    solution = finish(problem, config.goal.on(problem), start, null.elbo, config.seed, executor)
    solution = replace(
        solution, structured=found.solution.structured, misfit_limit=found.solution.misfit_limit
    )
    found = replace(found, solution=solution, null=null)
    return _with_rare_types(found, config.seed, executor, among=~sound)


def _under_tree_prior(found: Search, config: SearchConfig, executor: Executor) -> Solution:
    """If that was asked for, and pays."""
    solution, goal = found.solution, found.solution.goal
    if config.tree_prior is None or solution.supported != solution.fit.blocks:
        return solution
    config.say("Weighing the phylogenetic prior")
    with_prior, fit = with_tree_prior(solution.problem, solution.fit, config.tree_prior)
    if with_prior is solution.problem:
        return solution
    better = finish(with_prior, goal, fit, found.null.elbo, config.seed, executor)
    better = replace(better, structured=solution.structured)
    return max(solution, better, key=lambda each: goal.score(each.fit))

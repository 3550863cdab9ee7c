"""The tree start: fit the counts summed by clade, from the coarsest level down to the taxa."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dcolbm.engine.em import Fit, sample_weights, single_block
from dcolbm.engine.executor import Executor
from dcolbm.engine.problem import SAMPLES, TAXA, Problem
from dcolbm.engine.sweep import place
from dcolbm.model.agreement import adjusted_rand
from dcolbm.model.priors import Prior
from dcolbm.search.calibrate import calibrated
from dcolbm.search.climb import Climb, Goal, sweeps_for
from dcolbm.search.moves import Moves
from dcolbm.search.starts import Restart, grow, spectral_start

_FEWEST_CLADES, _LEAST_GROWTH = 8, 2.5
_NOISE = 0.01  # the SD of the perturbation of inherited memberships
# Of a spectral restart's work: the share of all the levels together, and of the taxa.
_LEVELS_EFFORT, _LEAVES_EFFORT = 0.08, 0.1
_WIDE = 30_000  # With fewer taxa, a sweep costs little more at the taxa than at any level.


@dataclass(frozen=True, eq=False)
class Level:
    name: str
    clades: NDArray  # of each taxon


def tree_restart(
    pilot: Problem, goal: Goal, levels: list[Level], seed: np.random.SeedSequence
) -> Restart:
    rng, counts = np.random.default_rng(seed), pilot.view.in_memory()
    chosen = _worth_fitting(levels, pilot.shape[TAXA])
    path: list[dict[str, Any]] = []
    report: list[dict[str, Any]] = []
    above: tuple[NDArray, NDArray, NDArray] | None = None  # clades, τ and η
    for level in [*chosen, Level("taxa", np.arange(pilot.shape[TAXA]))]:
        started = time.perf_counter()
        if level.name == "taxa":
            problem, effort = pilot, _LEAVES_EFFORT if pilot.shape[TAXA] > _WIDE else 1
        else:
            priors = (Prior(int(level.clades.max()) + 1), pilot.priors[SAMPLES])
            problem = calibrated(
                counts.grouped(level.clades),
                pilot.law,
                Executor(),
                None,
                priors,
                pilot.layout.studies,
            ).pilot
            effort = _LEVELS_EFFORT / len(chosen)
        aim, moves = goal.within(*problem.shape), Moves(problem, rng)
        if above is None:
            start = spectral_start(moves, aim, min(12, problem.shape[TAXA]))
        else:
            start = grow(moves, aim, _inherited(above[1], above[0], level.clades, rng), above[2])
        null = single_block(problem)
        climb = Climb(aim, start, null.elbo, sweeps_for(problem, effort), rng)
        fit = climb.run(problem)
        eta = place(problem, sample_weights(problem, fit)).toarray()
        path += [{**step, "level": level.name} for step in climb.path]
        report.append(
            _describe(level, fit, null, eta, above) | {"seconds": time.perf_counter() - started}
        )
        # A level that shows no structure has nothing to hand down.
        informative = min(fit.blocks) > 1 and fit.bicl > null.bicl
        above = (level.clades, fit.tau, eta) if informative else None
    return Restart(fit.tau, eta, goal.score(fit), path, report)


def _worth_fitting(levels: list[Level], n_taxa: int) -> list[Level]:
    """From the finest up, the levels that are much smaller than the one below."""
    chosen, below = [], n_taxa
    for level in reversed(levels):
        distinct, clades = np.unique(level.clades, return_inverse=True)
        if _FEWEST_CLADES <= len(distinct) <= min(below / _LEAST_GROWTH, _WIDE / 2):
            chosen.append(Level(level.name, clades))
            below = len(distinct)
    return chosen[::-1]


def _inherited(
    tau: NDArray, parents: NDArray, clades: NDArray, rng: np.random.Generator
) -> NDArray:
    """Each clade's memberships: its parent's, perturbed."""
    parent_of = np.empty(clades.max() + 1, int)
    parent_of[clades] = parents
    tau = tau[parent_of]
    tau = np.abs(tau + _NOISE / tau.shape[1] * rng.standard_normal(tau.shape, np.float32))
    return tau / tau.sum(axis=1, keepdims=True)


def _describe(
    level: Level, fit: Fit, null: Fit, eta: NDArray, above: tuple[NDArray, NDArray, NDArray] | None
) -> dict[str, Any]:
    taxa = samples = np.nan
    if above is not None:
        taxa = adjusted_rand(
            above[1].argmax(axis=1)[above[0]], fit.tau.argmax(axis=1)[level.clades]
        )
        samples = adjusted_rand(above[2].argmax(axis=1), eta.argmax(axis=1))
    return {
        "level": level.name,
        "size": len(fit.tau),
        "taxon_blocks": fit.blocks[TAXA],
        "sample_blocks": fit.blocks[SAMPLES],
        "bicl": fit.bicl,
        "gain": fit.bicl - null.bicl,
        "taxon_ari_with_above": taxa,
        "sample_ari_with_above": samples,
    }

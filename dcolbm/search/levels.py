"""The tree start: fit the counts summed by clade, from the coarsest level down to the taxa."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.data.table import CountTable
from dcolbm.inference.calibrate import calibrate
from dcolbm.inference.problem import SAMPLES, TAXA, Problem
from dcolbm.model.agreement import adjusted_rand
from dcolbm.model.hierarchy import Level
from dcolbm.model.laws import Poisson
from dcolbm.model.priors import Prior
from dcolbm.search.config import Goal
from dcolbm.search.moves import moves_on
from dcolbm.search.starts import Restart, climbed, grow, spectral_start


@dataclass(frozen=True)
class _Fitted:
    """A level, and the memberships that it hands down."""

    clades: NDArray  # of each taxon
    tau: NDArray
    eta: NDArray

    def taxon_labels(self) -> NDArray:
        return self.tau.argmax(axis=1)[self.clades]


def tree_restart(
    pilot: Problem, goal: Goal, levels: list[Level], effort: float, rng: np.random.Generator
) -> Restart:
    n_taxa, by_clade = pilot.shape[TAXA], _by_clade(pilot)
    coarse, leaves = _worth_fitting(levels, n_taxa), Level("taxa", np.arange(n_taxa))
    path: list[dict[str, Any]] = []
    rows: list[dict[str, Any]] = []
    above: _Fitted | None = None
    for level in [*coarse, leaves]:
        started = time.perf_counter()
        if level is leaves:
            problem, share = pilot, tuning.WIDE_LEAVES_EFFORT if n_taxa > tuning.WIDE_TAXA else 1
        else:
            problem, share = by_clade(level), tuning.LEVELS_EFFORT / len(coarse)
        aim, moves = goal.on(problem), moves_on(problem, rng)
        if above is None:
            start = spectral_start(
                moves, aim, min(tuning.TREE_STARTING_BLOCKS, problem.shape[TAXA])
            )
        else:
            start = grow(moves, aim, _inherited(above, level.clades, rng), above.eta)
        end = climbed(problem, aim, start, effort * share, rng)
        fitted = _Fitted(level.clades, end.tau, end.eta[level.clades] if pilot.ties else end.eta)
        path += [row | {"level": level.name} for row in end.path]
        seconds = {"seconds": time.perf_counter() - started}
        rows.append(_level_row(level, end, fitted, above) | seconds)
        # A level that shows no structure has nothing to hand down.
        above = fitted if min(end.blocks) > 1 and end.gain > 0 else None
    return replace(end, path=path, levels=rows)


def _by_clade(pilot: Problem) -> Callable[[Level], Problem]:
    if ties := pilot.ties:
        return lambda level: Problem.of_graphs([ties.graphs[0].summed(level.clades)], Poisson())
    return partial(_table_by_clade, pilot, pilot.table.in_memory(missing_as_zero=True))


def _table_by_clade(pilot: Problem, counts: CountTable, level: Level) -> Problem:
    table = counts.grouped(level.clades).in_memory()
    return Problem.of(
        table,
        calibrate(table, pilot.law, pilot.calibration.reference_depth, None, pilot.layout.studies),
        priors=(Prior(table.n_taxa), pilot.priors[SAMPLES]),
        studies=pilot.layout.studies,
        effects=type(pilot.effects),
    ).pilot


def _worth_fitting(levels: list[Level], n_taxa: int) -> list[Level]:
    """From the finest up, the levels that are much smaller than the one below."""
    chosen, below = [], n_taxa
    for level in reversed(levels):
        clades, distinct = pd.factorize(level.clades)
        most = min(below / tuning.LEAST_LEVEL_GROWTH, tuning.MOST_CLADES)
        if tuning.FEWEST_CLADES <= len(distinct) <= most:
            chosen.append(Level(level.name, clades))
            below = len(distinct)
    return chosen[::-1]


def _inherited(above: _Fitted, clades: NDArray, rng: np.random.Generator) -> NDArray:
    """Each clade's memberships: its parent's, perturbed."""
    parent_of = np.empty(clades.max() + 1, int)
    parent_of[clades] = above.clades
    tau = above.tau[parent_of]
    spread = tuning.INHERITED_NOISE / tau.shape[1]
    tau = np.abs(tau + spread * rng.standard_normal(tau.shape, np.float32))
    return tau / tau.sum(axis=1, keepdims=True)


def _level_row(
    level: Level, end: Restart, fitted: _Fitted, above: _Fitted | None
) -> dict[str, Any]:
    taxa = samples = np.nan
    if above is not None:
        taxa = adjusted_rand(above.taxon_labels(), fitted.taxon_labels())
        samples = adjusted_rand(above.eta.argmax(axis=1), fitted.eta.argmax(axis=1))
    return {
        "level": level.name,
        "size": len(end.tau),
        "taxon_blocks": end.blocks[TAXA],
        "sample_blocks": end.blocks[SAMPLES],
        "bicl": end.bicl,
        "gain": end.gain,
        "taxon_ari_with_above": taxa,
        "sample_ari_with_above": samples,
    }

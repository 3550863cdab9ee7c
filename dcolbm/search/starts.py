"""Where a climb begins."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.inference.em import from_memberships, from_nodes, single_block
from dcolbm.inference.params import Fit
from dcolbm.inference.problem import SAMPLES, TAXA, Problem
from dcolbm.inference.sweep import fitted_memberships
from dcolbm.search.climb import Climb, sweeps_for
from dcolbm.search.config import Goal
from dcolbm.search.mixture import cross_memberships
from dcolbm.search.moves import Moves


@dataclass(frozen=True)
class Restart:
    """Where one search of the pilot ended."""

    tau: NDArray
    eta: NDArray
    score: float
    bicl: float
    gain: float  # of BIC-L, over 1 x 1
    budget: float  # the sweeps that it has left
    path: list[dict[str, Any]]
    levels: list[dict[str, Any]] = field(default_factory=list)

    @property
    def blocks(self) -> tuple[int, int]:
        return self.tau.shape[1], self.eta.shape[1]


def climbed(
    pilot: Problem, goal: Goal, start: Fit, effort: float, rng: np.random.Generator
) -> Restart:
    null = single_block(pilot)
    climb = Climb(goal, start, null.elbo, sweeps_for(pilot, effort), rng, tuning.RESTART_PATIENCE)
    fit = climb.run(pilot)
    eta = fitted_memberships(pilot, fit).toarray()
    return Restart(
        fit.tau, eta, goal.score(fit), fit.bicl, fit.bicl - null.bicl, climb.budget, climb.path
    )


def crossed_start(pilot: Problem, goal: Goal, best: Restart, other: Restart) -> Fit:
    """The blocks of the `best`, cut where the `other` differs. Merges keep the better of each."""
    most = map(min, goal.most, (int(tuning.CROSS_GROWTH * n_blocks) for n_blocks in best.blocks))
    tau, eta = map(cross_memberships, (best.tau, best.eta), (other.tau, other.eta), most)
    return from_memberships(pilot, tau, eta)


def on_all_taxa(problem: Problem, tau: NDArray, taxa: NDArray) -> NDArray:
    """From the memberships of some `taxa`. The others have the mean ones."""
    whole = np.tile(tau.mean(axis=0), (problem.shape[TAXA], 1))
    whole[taxa] = tau
    return whole


def spectral_start(moves: Moves, goal: Goal, sample_blocks: int) -> Fit:
    """Sample blocks from the pilot's singular vectors, and taxon blocks from their profiles."""
    pilot = moves.problem
    wanted = int(np.clip(sample_blocks, goal.least[SAMPLES], goal.most[SAMPLES]))
    if pilot.ties:
        labels = pilot.ties.spectral_labels(pilot.law, wanted, moves.rng)
        start = from_nodes(pilot, np.eye(labels.max() + 1, dtype=np.float32)[labels])
        return with_enough_blocks(moves, goal, start)
    (chunk,) = pilot.chunks
    labels = chunk.spectral_labels(wanted, moves.rng)
    eta = np.eye(labels.max() + 1)[labels]
    return grow(moves, goal, np.ones((pilot.shape[TAXA], 1)), eta)


def grow(moves: Moves, goal: Goal, tau: NDArray, eta: NDArray) -> Fit:
    """Split and merge taxon blocks while it pays, with the samples held still, within the goal.

    No sweep comes first: under too few taxon blocks, it would blur the sample blocks.
    """
    fit = from_memberships(moves.problem, tau, eta)
    least = max(goal.least[TAXA], min(2, goal.most[TAXA]))
    while room := goal.most[TAXA] - fit.blocks[TAXA]:
        lacking = max(least - fit.blocks[TAXA], 0)
        larger = moves.split(fit, TAXA, lacking, room)
        if not lacking and larger.bicl <= fit.bicl:
            break
        fit = larger
    while (room := fit.blocks[TAXA] - least) > 0:
        if (smaller := moves.merge(fit, TAXA, 0, room)).bicl <= fit.bicl:
            break
        fit = smaller
    return with_enough_blocks(moves, goal, fit)


def with_enough_blocks(moves: Moves, goal: Goal, fit: Fit) -> Fit:
    """Split until both axes have as many as the goal needs, whether that pays or not."""
    for axis in (TAXA, SAMPLES):
        while (lacking := goal.least[axis] - fit.blocks[axis]) > 0:
            fit = moves.split(fit, axis, lacking, lacking)
    return fit

"""Moves from a fit to the start of another: splits and merges of blocks.

Moves of taxa need only the fit's statistics. Moves of samples are worked out on the pilot.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dcolbm.engine.em import Fit, from_memberships, update_taxa
from dcolbm.engine.pieces import Piece
from dcolbm.engine.problem import SAMPLES, TAXA, Problem
from dcolbm.engine.sweep import tally
from dcolbm.search.sides import ALL, Side, merge_memberships, split_memberships
from dcolbm.search.spectral import spectral_labels

_SETTLING_STEPS, _GUIDING_TAXA = 4, 40_000


@dataclass(frozen=True)
class Moves:
    """Each move changes `least` to `most` blocks: as many as promise to pay, the best first.

    With `jitter`, the order is partly random, so that repeated tries differ.
    """

    problem: Problem
    rng: np.random.Generator
    toll: float = 0.0  # on a taxon block

    def split(self, fit: Fit, axis: int, least: int, most: int, jitter: float = 0) -> Fit:
        return self._move(_split, fit, axis, least, most, jitter)

    def merge(self, fit: Fit, axis: int, least: int, most: int, jitter: float = 0) -> Fit:
        return self._move(_merge, fit, axis, least, most, jitter)

    def cleave(self, fit: Fit, count: int) -> Fit:
        """Split sample blocks along differences that today's taxon blocks may not show."""
        pilot = self.problem.pilot
        eta = Side.of(pilot, fit, SAMPLES).memberships
        shares, blocks = pilot.executor.call(
            _cleft, pilot.pieces[0], eta.argmax(axis=1), count, self.rng.spawn(1)[0]
        )
        return from_memberships(
            pilot, fit.tau, tally(pilot, split_memberships(eta, shares, blocks)), fit.effects
        )

    def _move(
        self, move: "_Move", fit: Fit, axis: int, least: int, most: int, jitter: float
    ) -> Fit:
        larger = (fit.blocks[0] + (axis == TAXA), fit.blocks[1] + (axis == SAMPLES))
        price = self.problem.penalty(larger) - self.problem.penalty(fit.blocks)
        price += self.toll * (axis == TAXA)
        scale = self.problem.shape[axis] / self.problem.pilot.shape[axis]
        choice = _Choice(least, most, price / scale, jitter, self.rng.spawn(1)[0])
        if axis == TAXA:
            # Of very many taxa, the rarest say too little to guide a move. They follow it.
            rows = ALL if len(fit.tau) <= _GUIDING_TAXA else self.problem.heaviest(_GUIDING_TAXA)
            tau = move(Side.of(self.problem, fit, TAXA, rows), choice, fit.tau, rows)
            return fit if tau is None else settle(self.problem, tau, fit)
        pilot = self.problem.pilot
        side = Side.of(pilot, fit, SAMPLES)
        eta = move(side, choice, side.memberships, ALL)
        return (
            fit if eta is None else from_memberships(pilot, fit.tau, tally(pilot, eta), fit.effects)
        )


def settle(problem: Problem, tau: NDArray, fit: Fit) -> Fit:
    """`fit` with its taxa restarted from `tau`."""
    start = from_memberships(problem, tau, fit.samples, fit.effects)
    return update_taxa(problem, start, fit.samples, tolerance=0.01, steps=_SETTLING_STEPS)


@dataclass(frozen=True)
class _Choice:
    least: int
    most: int
    price: float  # the penalty of one block, on the scale of the side's gains
    jitter: float
    rng: np.random.Generator

    def order(self, gains: NDArray) -> NDArray:
        order = np.argsort(-gains, kind="stable")
        ranks = np.log1p(np.arange(len(order))) + self.jitter * self.rng.normal(size=len(order))
        return order[np.argsort(ranks)]


# From a side, to new memberships for all nodes, of which the side holds some rows.
_Move = Callable[[Side, _Choice, NDArray, NDArray | slice], NDArray | None]


def _split(
    side: Side, choice: _Choice, memberships: NDArray, rows: NDArray | slice
) -> NDArray | None:
    shares = np.full(len(memberships), 0.5)
    shares[rows], gains = side.halves(choice.rng)
    count = np.clip((gains > choice.price).sum(), choice.least, choice.most)
    return split_memberships(memberships, shares, choice.order(gains)[:count]) if count else None


def _merge(
    side: Side, choice: _Choice, memberships: NDArray, rows: NDArray | slice
) -> NDArray | None:
    matrix = side.merge_gains()
    first, second = np.triu_indices(len(matrix), 1)
    gains = matrix[first, second]
    pairs: list[tuple[int, int]] = []
    used: set[int] = set()
    for k in choice.order(gains):
        if len(pairs) >= (choice.most if gains[k] > -choice.price else choice.least):
            break
        if not used & {first[k], second[k]}:
            pairs.append((int(first[k]), int(second[k])))
            used.update(pairs[-1])
    return merge_memberships(memberships, pairs) if pairs else None


def _cleft(
    piece: Piece, labels: NDArray, count: int, rng: np.random.Generator
) -> tuple[NDArray, NDArray]:
    """Each sample's half, and the blocks that were halved: at random, the large more often."""
    odds = np.maximum(np.bincount(labels) - 1.0, 0)
    count = min(count, int(np.count_nonzero(odds)))
    blocks = (
        rng.choice(len(odds), count, replace=False, p=odds / odds.sum()) if count else labels[:0]
    )
    shares, values = np.zeros(len(labels)), piece.values()
    for block in blocks:
        members = labels == block
        shares[members] = spectral_labels(
            values[members], piece.layout.law.margins, 2, rng, piece.layout.studies[members]
        )
    return shares, blocks

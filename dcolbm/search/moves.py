"""Moves from a fit to the start of another: splits and merges of blocks.

Moves of taxa need only the fit's statistics. Moves of samples are worked out on the pilot, by
whichever process holds it.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dcolbm.engine.em import Fit, from_memberships, update_taxa
from dcolbm.engine.problem import SAMPLES, TAXA, Problem
from dcolbm.engine.sweep import tally
from dcolbm.search.sides import Side, merge_memberships, split_memberships
from dcolbm.search.spectral import spectral_labels

_SETTLING_STEPS = 4


@dataclass(frozen=True)
class Moves:
    """Each move changes `least` to `most` blocks: as many as promise to pay, the best first.

    With `jitter`, the order is partly random, so that repeated tries differ.
    """

    problem: Problem
    rng: np.random.Generator

    def split(self, fit: Fit, axis: int, least: int, most: int, jitter: float = 0) -> Fit:
        return self._move(_split, fit, axis, least, most, jitter)

    def merge(self, fit: Fit, axis: int, least: int, most: int, jitter: float = 0) -> Fit:
        return self._move(_merge, fit, axis, least, most, jitter)

    def cleave(self, fit: Fit, count: int) -> Fit:
        """Split sample blocks along differences that today's taxon blocks may not show."""
        return self.problem.executor.call(
            _cleave, self.problem.pilot, fit, count, self.rng.spawn(1)[0]
        )

    def _move(
        self, move: "_Move", fit: Fit, axis: int, least: int, most: int, jitter: float
    ) -> Fit:
        larger = (fit.blocks[0] + (axis == TAXA), fit.blocks[1] + (axis == SAMPLES))
        price = self.problem.penalty(larger) - self.problem.penalty(fit.blocks)
        scale = self.problem.shape[axis] / self.problem.pilot.shape[axis]
        choice = _Choice(least, most, price / scale, jitter, self.rng.spawn(1)[0])
        if axis == TAXA:
            tau = move(Side.of(self.problem, fit, TAXA), choice)
            return fit if tau is None else settle(self.problem, tau, fit)
        return (
            self.problem.executor.call(_move_samples, move, self.problem.pilot, fit, choice) or fit
        )


def settle(problem: Problem, tau: NDArray, fit: Fit) -> Fit:
    """`fit` with its taxa restarted from `tau`."""
    start = from_memberships(problem, tau, fit.samples)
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


_Move = Callable[[Side, _Choice], NDArray | None]


def _split(side: Side, choice: _Choice) -> NDArray | None:
    shares, gains = side.halves(choice.rng)
    count = np.clip((gains > choice.price).sum(), choice.least, choice.most)
    return (
        split_memberships(side.memberships, shares, choice.order(gains)[:count]) if count else None
    )


def _merge(side: Side, choice: _Choice) -> NDArray | None:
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
    return merge_memberships(side.memberships, pairs) if pairs else None


def _move_samples(move: _Move, pilot: Problem, fit: Fit, choice: _Choice) -> Fit | None:
    eta = move(Side.of(pilot, fit, SAMPLES), choice)
    return None if eta is None else from_memberships(pilot, fit.tau, tally(pilot, eta))


def _cleave(pilot: Problem, fit: Fit, count: int, rng: np.random.Generator) -> Fit:
    eta = Side.of(pilot, fit, SAMPLES).memberships
    labels = eta.argmax(axis=1)
    sizes = np.bincount(labels, minlength=eta.shape[1]) - 1.0
    candidates = np.flatnonzero(sizes > 0)
    if not len(candidates):
        return fit
    odds = sizes[candidates] / sizes[candidates].sum()
    blocks = rng.choice(candidates, min(count, len(candidates)), replace=False, p=odds)
    shares, values = np.zeros(len(labels)), pilot.pieces[0].values()
    for block in blocks:
        shares[labels == block] = spectral_labels(
            values[labels == block], pilot.law.margins, 2, rng
        )
    return from_memberships(pilot, fit.tau, tally(pilot, split_memberships(eta, shares, blocks)))

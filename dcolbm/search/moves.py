"""Moves from a fit to the start of another: splits and merges of blocks.

Moves of taxa need only the fit's statistics. Moves of samples are worked out on the pilot.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.inference.em import from_nodes, from_stats, update_taxa, with_samples
from dcolbm.inference.params import Fit
from dcolbm.inference.problem import SAMPLES, TAXA, Problem
from dcolbm.inference.sweep import sample_stats
from dcolbm.model.merging import pairs_of
from dcolbm.search.mixture import Mixture, merge_memberships, split_memberships


@dataclass(frozen=True)
class Moves:
    """A split or a merge changes `least` to `most` blocks: as many as promise to pay, best first.

    With `jitter`, the order is partly random, so that repeated tries differ.
    """

    problem: Problem
    rng: np.random.Generator
    extra_block_penalty: float = 0.0  # on a taxon block
    # By axis, while the fit lives, as many moves leave from the same one.
    _mixtures: WeakKeyDictionary[Fit, dict[int, Mixture]] = field(default_factory=WeakKeyDictionary)

    def split(self, fit: Fit, axis: int, least: int, most: int, jitter: float = 0) -> Fit:
        return self._move(_split, fit, axis, least, most, jitter)

    def merge(self, fit: Fit, axis: int, least: int, most: int, jitter: float = 0) -> Fit:
        return self._move(_merge, fit, axis, least, most, jitter)

    def cleave(self, fit: Fit, count: int) -> Fit:
        """Split sample blocks along differences that today's taxon blocks may not show."""
        pilot, mixture = self.problem.pilot, self._mixture(fit, SAMPLES)
        halves = partial(pilot.chunks[0].spectral_labels, 2, self.rng)
        return with_samples(pilot, fit, _cleft(mixture.memberships, halves, count, self.rng))

    def forget(self, fit: Fit) -> Fit:
        """Blur the blocks of some samples, and let the taxa follow.

        A sample's own rare taxa sit in the blocks that suit its block, and so hold it there.
        """
        pilot, eta = self.problem.pilot, self._blurred(self._mixture(fit, SAMPLES).memberships)
        return update_taxa(pilot, fit, sample_stats(pilot, eta), 0, steps=1)

    def _blurred(self, memberships: NDArray) -> NDArray:
        share, blurred = self.rng.uniform(*tuning.FORGOTTEN_SHARE), memberships.copy()
        blurred[self.rng.random(len(blurred)) < share] = 1 / blurred.shape[1]
        return blurred

    def _move(
        self, move: "_Move", fit: Fit, axis: int, least: int, most: int, jitter: float
    ) -> Fit:
        problem, pilot, mixture = self.problem, self.problem.pilot, self._mixture(fit, axis)
        larger = (fit.blocks[0] + (axis == TAXA), fit.blocks[1] + (axis == SAMPLES))
        price = problem.penalty(larger) - problem.penalty(fit.blocks)
        price += self.extra_block_penalty * (axis == TAXA)
        scale = problem.shape[axis] / pilot.shape[axis]
        choice = _Choice(least, most, price / scale, jitter, self.rng)
        if axis == TAXA:
            tau = move(mixture, choice, fit.tau, self._guides)
            return fit if tau is None else _settled(problem, tau, fit)
        eta = move(mixture, choice, mixture.memberships, None)
        return fit if eta is None else with_samples(pilot, fit, eta)

    def _mixture(self, fit: Fit, axis: int) -> Mixture:
        mixtures = self._mixtures.setdefault(fit, {})
        if axis not in mixtures:
            mixtures[axis] = (
                Mixture.of_taxa(self.problem, fit, self._guides)
                if axis == TAXA
                else Mixture.of_samples(self.problem.pilot, fit)
            )
        return mixtures[axis]

    @cached_property
    def _guides(self) -> NDArray | None:
        """Of very many taxa, the rarest say too little to guide a move. They follow it."""
        many = self.problem.shape[TAXA] > tuning.GUIDING_TAXA
        return self.problem.heaviest(tuning.GUIDING_TAXA) if many else None


@dataclass(frozen=True)
class NodeMoves(Moves):
    """Those of a network. Both axes are its nodes, but a split of samples looks closer.

    Two groups that each keep to themselves look alike while they are one block: only their
    neighbours tell them apart. So it sums the edges by the halves of every block.
    """

    def cleave(self, fit: Fit, count: int) -> Fit:
        assert self.problem.ties
        halves = partial(self.problem.ties.spectral_labels, self.problem.law, 2, self.rng)
        return from_nodes(self.problem, _cleft(fit.tau, halves, count, self.rng))

    def forget(self, fit: Fit) -> Fit:
        return from_nodes(self.problem, self._blurred(fit.tau))

    def _move(
        self, move: "_Move", fit: Fit, axis: int, least: int, most: int, jitter: float
    ) -> Fit:
        problem, mixture, n_blocks = self.problem, self._mixture(fit, TAXA), fit.blocks[TAXA]
        if axis == SAMPLES and move is _split:
            closer = Mixture.of_taxa(problem, self.cleave(fit, n_blocks))
            mixture = replace(closer, memberships=fit.tau)
        price = problem.penalty((n_blocks + 1,) * 2) - problem.penalty(fit.blocks)
        tau = move(mixture, _Choice(least, most, price, jitter, self.rng), fit.tau, None)
        return fit if tau is None else from_nodes(problem, tau)

    @cached_property
    def _guides(self) -> None:
        return None


def moves_on(problem: Problem, rng: np.random.Generator, extra_block_penalty: float = 0.0) -> Moves:
    return (NodeMoves if problem.ties else Moves)(problem, rng, extra_block_penalty)


def _settled(problem: Problem, tau: NDArray, fit: Fit) -> Fit:
    """`fit` with its taxa restarted from `tau`."""
    start = from_stats(problem, tau, fit.samples, fit.effects)
    return update_taxa(problem, start, fit.samples, tuning.SETTLING_GAIN, tuning.SETTLING_STEPS)


@dataclass(frozen=True)
class _Choice:
    least: int
    most: int
    price: float  # the penalty of one block, on the scale of the mixture's gains
    jitter: float
    rng: np.random.Generator

    def order(self, gains: NDArray) -> NDArray:
        order = np.argsort(-gains, kind="stable")
        ranks = np.log1p(np.arange(len(order))) + self.jitter * self.rng.normal(size=len(order))
        return order[np.argsort(ranks)]


# From a mixture, to new memberships for all nodes, of which it holds these rows, or all.
_Move = Callable[[Mixture, _Choice, NDArray, NDArray | None], NDArray | None]


def _split(
    mixture: Mixture, choice: _Choice, memberships: NDArray, rows: NDArray | None
) -> NDArray | None:
    shares = np.full(len(memberships), 0.5)
    shares[slice(None) if rows is None else rows], gains = mixture.halves(choice.rng)
    count = min(max(int((gains > choice.price).sum()), choice.least), choice.most)
    return split_memberships(memberships, shares, choice.order(gains)[:count]) if count else None


def _merge(
    mixture: Mixture, choice: _Choice, memberships: NDArray, rows: NDArray | None
) -> NDArray | None:
    matrix = mixture.merge_gains
    first, second = pairs_of(len(matrix))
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
    memberships: NDArray, halves: Callable[[NDArray], NDArray], count: int, rng: np.random.Generator
) -> NDArray:
    """With so many blocks cut into their members' `halves`: at random, the large more often."""
    labels = memberships.argmax(axis=1)
    odds = np.maximum(np.bincount(labels) - 1.0, 0)
    count = min(count, int(np.count_nonzero(odds)))
    blocks = (
        rng.choice(len(odds), count, replace=False, p=odds / odds.sum()) if count else labels[:0]
    )
    shares = np.zeros(len(labels))
    for block in blocks:
        members = np.flatnonzero(labels == block)
        shares[members] = halves(members)
    return split_memberships(memberships, shares, blocks)

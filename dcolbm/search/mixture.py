"""One axis with the other's memberships held still: a small mixture, for moves and refits."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from dcolbm import tuning
from dcolbm.arrays import renumbered
from dcolbm.inference.features import Features
from dcolbm.inference.params import Fit
from dcolbm.inference.problem import Problem
from dcolbm.inference.sweep import sample_profiles, taxon_profiles
from dcolbm.model.laws import Law
from dcolbm.model.merging import cut_tree, merge_losses, merge_tree
from dcolbm.parallel.executor import SERIAL, Executor


@dataclass(frozen=True)
class Mixture:
    """The nodes of an axis, each with its totals over the K blocks of the other axis."""

    law: Law
    sums: NDArray  # (nodes, K), in float32
    exposure: NDArray  # (nodes, K), in float32
    memberships: NDArray  # (nodes, n_blocks)

    @classmethod
    def of_taxa(cls, problem: Problem, fit: Fit, taxa: NDArray | None = None) -> "Mixture":
        """Of all the taxa, or of these."""
        return cls(problem.law, *taxon_profiles(fit, taxa))

    @classmethod
    def of_samples(cls, problem: Problem, fit: Fit, executor: Executor = SERIAL) -> "Mixture":
        return cls(problem.law, *sample_profiles(problem, fit, executor))

    @cached_property
    def labels(self) -> NDArray:
        return self.memberships.argmax(axis=1)

    @cached_property
    def merge_gains(self) -> NDArray:
        """About what merging each pair of blocks adds to the bound, (n_blocks, n_blocks)."""
        pooled = (self.memberships.T @ self._rows).astype(float)
        sums, exposure, sizes = self._parts(pooled)
        own, joint = xlogy(sizes, sizes), sizes + sizes.T
        prior = xlogy(joint, joint) - own - own.T
        # Binary entropy is near 2 log 2 · √(p (1 − p)), and never outweighs the prior's gain.
        roots = np.sqrt(self.memberships)
        entropy = 2 * np.log(2) * (roots.T @ roots)
        return np.maximum(prior - entropy, 0) - merge_losses(self.law, sums, exposure)

    def leading_scores(self, rng: np.random.Generator) -> NDArray:
        """Where each node lies along the leading direction of its main block's residuals."""
        sums, exposure, _ = self._parts(self._block_totals)
        expected = self.law.mean(sums, exposure).astype(np.float32).take(self.labels, axis=0)
        expected *= self.exposure
        residuals = self.sums - expected
        expected += expected.mean() * tuning.DAMPING + 1e-12
        residuals /= np.sqrt(expected, out=expected)
        scores = rng.standard_normal(len(self.labels), np.float32)
        for _ in range(tuning.SPLIT_POWER_STEPS):
            direction = self._members_times(scores).summed_by(residuals)
            direction /= np.sqrt((direction**2).sum(axis=1, keepdims=True)) + 1e-300
            scores = self._members.sampled_product(residuals, direction)
        return scores

    def halves(self, rng: np.random.Generator) -> tuple[NDArray, NDArray]:
        """Cut every block in two at once, by a few steps of EM within each.

        Returns each node's share in the new half of its main block, and about what each block's
        cut adds to the bound.
        """
        whole, shares = self._block_totals, self.leading_scores(rng) > 0
        for _ in range(tuning.SPLIT_EM_STEPS):
            new = self._members_times(shares).summed_by(self._rows)
            new_weights, old_weights = self._weights(np.array([new, whole - new]))
            odds = self._members.sampled_product(self._rows, new_weights - old_weights)
            shares = 0.5 + 0.5 * np.tanh(odds / 2)
        gains = self._members.sampled_product(self._rows, old_weights - self._weights(whole))
        gains += np.maximum(odds, 0) + np.log1p(np.exp(-np.abs(odds)))  # log(1 + e^odds)
        return shares, self._members_times(gains).column_sums()

    def __getitem__(self, nodes: NDArray) -> "Mixture":
        return Mixture(self.law, self.sums[nodes], self.exposure[nodes], self.memberships[nodes])

    @property
    def levels(self) -> NDArray:
        """The sums as if every node's exposure were spread alike, whatever its study."""
        even = np.outer(self.exposure.sum(axis=1), self.exposure.sum(axis=0) / self.exposure.sum())
        return self.sums * even / np.maximum(self.exposure, tuning.TRACE_SHARE * even + 1e-30)

    def placed_like(self, others: "Mixture", labels: NDArray) -> NDArray:
        """Every node's log-odds of the blocks in which the `others` have these `labels`."""
        return self._rows @ self._weights(others._totals(labels)).T.astype(np.float32)

    def settled(self, labels: NDArray) -> NDArray:
        """After steps of EM with hard memberships. A block that empties is dropped."""
        for _ in range(tuning.MIXTURE_STEPS):
            before, labels = labels, self.placed_like(self, labels).argmax(axis=1)
            labels = renumbered(np.bincount(labels) > 0)[labels]
            if (labels == before).all():
                break
        return labels

    def merged(self, labels: NDArray, n_blocks: int) -> NDArray:
        sums, exposure, _ = self._parts(self._totals(labels).astype(float))
        return cut_tree(merge_tree(self.law, sums, exposure), n_blocks)[labels]

    def _totals(self, labels: NDArray) -> NDArray:
        return Features.one_hot(labels, labels.max() + 1).summed_by(self._rows)

    @cached_property
    def _rows(self) -> NDArray:
        """Each node's sums, its exposures and a one: what its log-membership is linear in."""
        ones = np.ones((len(self.sums), 1), np.float32)
        return np.concatenate([self.sums, self.exposure, ones], axis=1, dtype=np.float32)

    def _parts(self, totals: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        """Sums of `_rows`, taken apart again."""
        n_other = self.sums.shape[1]
        return totals[..., :n_other], totals[..., n_other:-1], totals[..., -1:]

    def _weights(self, totals: NDArray) -> NDArray:
        """What each column of `_rows` adds to the log-membership of blocks with these totals."""
        sums, exposure, sizes = self._parts(np.maximum(totals, 1e-12))
        gain, cost = self.law.coefficients(self.law.mean(sums, exposure))
        return np.concatenate([gain, -cost, np.log(sizes)], axis=-1)

    @cached_property
    def _members(self) -> Features:
        """Each node's membership of its main block alone."""
        main = self.memberships[np.arange(len(self.labels)), self.labels]
        return Features.one_hot(self.labels, self.memberships.shape[1]).with_values(main)

    def _members_times(self, factors: NDArray) -> Features:
        return self._members.with_values(self._members.values * factors)

    @cached_property
    def _block_totals(self) -> NDArray:
        return self._members.summed_by(self._rows)


def split_memberships(memberships: NDArray, shares: NDArray, blocks: NDArray) -> NDArray:
    """Give each of `blocks` a twin, which takes `shares` of the nodes whose main block it is."""
    main = memberships.argmax(axis=1)[:, None] == blocks
    twins = memberships[:, blocks] * np.where(main, shares.astype(np.float32)[:, None], 0.5)
    result = np.hstack([memberships, twins])
    result[:, blocks] -= twins
    return result


def cross_memberships(ours: NDArray, theirs: NDArray, most: int) -> NDArray:
    """Cut our blocks where theirs differ. The largest offcuts become blocks, to `most` in all."""
    overlaps, n_blocks = ours.T @ theirs, ours.shape[1]
    overlaps[np.arange(n_blocks), overlaps.argmax(axis=1)] = 0
    largest = np.argsort(-overlaps, axis=None, kind="stable")[: most - n_blocks]
    largest = largest[overlaps.flat[largest] > tuning.LEAST_OFFCUT]
    blocks, cuts = np.unravel_index(largest, overlaps.shape)
    offcuts = ours[:, blocks] * theirs[:, cuts]
    rest = ours - offcuts @ np.eye(n_blocks, dtype=np.float32)[blocks]
    return np.hstack([np.maximum(rest, 0), offcuts])


def merge_memberships(memberships: NDArray, pairs: list[tuple[int, int]]) -> NDArray:
    """Pool disjoint pairs of blocks."""
    stay, join = np.array(pairs).T
    target = np.arange(memberships.shape[1])
    target[join] = stay
    return memberships @ np.delete(np.eye(len(target), dtype=np.float32)[target], join, axis=1)

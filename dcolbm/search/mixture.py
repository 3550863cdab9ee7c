"""One axis with the other's memberships held still: a small mixture that ranks the moves."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import expit, xlogy

from dcolbm import tuning
from dcolbm.inference.params import Fit
from dcolbm.inference.problem import Problem
from dcolbm.inference.sweep import sample_profiles
from dcolbm.model.laws import Law
from dcolbm.model.merging import merge_losses
from dcolbm.parallel.executor import SERIAL, Executor


@dataclass(frozen=True)
class Mixture:
    """The nodes of an axis, each with its totals over the K blocks of the other axis."""

    law: Law
    sums: NDArray  # (nodes, K)
    exposure: NDArray  # (nodes, K)
    memberships: NDArray  # (nodes, n_blocks)

    @classmethod
    def of_taxa(cls, problem: Problem, fit: Fit, taxa: NDArray | None = None) -> "Mixture":
        """Of all the taxa, or of these."""
        sums, margins, tau = fit.samples.x, fit.effects.margins.features, fit.tau
        if taxa is not None:
            sums, margins, tau = sums[taxa], margins.rows(taxa), tau[taxa]
        exposure = margins.times(fit.effects.densities[:, None] * fit.samples.exposure)
        return cls(problem.law, sums, exposure, tau)

    @classmethod
    def of_samples(cls, problem: Problem, fit: Fit, executor: Executor = SERIAL) -> "Mixture":
        return cls(problem.law, *sample_profiles(problem, fit, executor))

    @cached_property
    def labels(self) -> NDArray:
        return self.memberships.argmax(axis=1)

    def merge_gains(self) -> NDArray:
        """About what merging each pair of blocks adds to the bound, (n_blocks, n_blocks)."""
        weights = self.memberships.astype(float)
        losses = merge_losses(self.law, weights.T @ self.sums, weights.T @ self.exposure)
        sizes = weights.sum(axis=0)
        own, joint = xlogy(sizes, sizes), sizes[:, None] + sizes
        prior = xlogy(joint, joint) - own[:, None] - own
        # Binary entropy is near 2 log 2 · √(p (1 − p)), and never outweighs the prior's gain.
        roots = np.sqrt(self.memberships)
        return np.maximum(prior - 2 * np.log(2) * (roots.T @ roots), 0) - losses

    def leading_scores(self, rng: np.random.Generator) -> NDArray:
        """Where each node lies along the leading direction of its main block's residuals."""
        sums, exposure, _ = self._totals(np.ones(len(self.labels)))
        expected = self.exposure * self.law.mean(sums, exposure)[self.labels]
        residuals = (self.sums - expected) / np.sqrt(
            expected + expected.mean() * tuning.DAMPING + 1e-12
        )
        scores = rng.normal(size=len(self.labels))
        for _ in range(tuning.SPLIT_POWER_STEPS):
            direction = self._by_block(scores) @ residuals
            direction /= np.linalg.norm(direction, axis=1, keepdims=True) + 1e-300
            scores = np.einsum("nk,nk->n", residuals, direction[self.labels])
        return scores

    def halves(self, rng: np.random.Generator) -> tuple[NDArray, NDArray]:
        """Cut every block in two at once, by a few steps of EM within each.

        Returns each node's share in the new half of its main block, and about what each block's
        cut adds to the bound.
        """
        whole = self._totals(np.ones(len(self.labels)))
        shares = (self.leading_scores(rng) > 0).astype(float)
        for _ in range(tuning.SPLIT_EM_STEPS):
            new = self._totals(shares)
            old = [np.maximum(both - part, 1e-12) for both, part in zip(whole, new, strict=True)]
            odds = self._log_odds(new, old)
            shares = expit(odds)
        gains = self._log_odds(old, whole) + np.logaddexp(0, odds)
        return shares, self._by_block(gains).sum(axis=1)

    @cached_property
    def _members(self) -> csr_array:
        nodes = np.arange(len(self.labels))
        weights = self.memberships[nodes, self.labels].astype(float)
        return csr_array((weights, (self.labels, nodes)), self.memberships.shape[::-1])

    def _by_block(self, factors: NDArray) -> csr_array:
        """Each node's membership of its main block, times its factor: (n_blocks, nodes)."""
        members = self._members
        data = members.data * factors[members.indices]
        return csr_array((data, members.indices, members.indptr), members.shape)

    def _totals(self, shares: NDArray) -> list[NDArray]:
        members = self._by_block(shares)
        return [members @ self.sums, members @ self.exposure, members.sum(axis=1) + 1e-9]

    def _log_odds(self, first: list[NDArray], second: list[NDArray]) -> NDArray:
        """Of each node's belonging with one set of block totals rather than another."""
        (gain, cost), (other_gain, other_cost) = (
            self.law.coefficients(self.law.mean(sums, exposure))
            for sums, exposure, _ in (first, second)
        )
        gained = np.einsum("nk,nk->n", self.sums, (gain - other_gain)[self.labels])
        paid = np.einsum("nk,nk->n", self.exposure, (cost - other_cost)[self.labels])
        return gained - paid + np.log(first[2] / second[2])[self.labels]


def split_memberships(memberships: NDArray, shares: NDArray, blocks: NDArray) -> NDArray:
    """Give each of `blocks` a twin, which takes `shares` of the nodes whose main block it is."""
    main = memberships.argmax(axis=1)[:, None] == blocks
    twins = memberships[:, blocks] * np.where(main, shares.astype(np.float32)[:, None], 0.5)
    result = np.hstack([memberships, twins])
    result[:, blocks] -= twins
    return result


def merge_memberships(memberships: NDArray, pairs: list[tuple[int, int]]) -> NDArray:
    """Pool disjoint pairs of blocks."""
    stay, join = np.array(pairs).T
    target = np.arange(memberships.shape[1])
    target[join] = stay
    return memberships @ np.delete(np.eye(len(target), dtype=np.float32)[target], join, axis=1)

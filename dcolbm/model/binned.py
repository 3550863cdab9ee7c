"""The negative binomial's likelihood, from block totals by class of exposure.

A cell's count y and its exposure e = u_i v_j are dealt out to the classes beside e, in shares that
keep 1 / e. A class's cells then follow one exponential family, and the zeros enter through totals.
Only a cell's weight is approximate: it pulls α towards y / e, whatever its classes.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.compiled import compiled
from dcolbm.model.laws.base import LEAST_MEAN


@dataclass(frozen=True, eq=False)
class BinnedLaw:
    """Totals have the classes on their last axis, and α has no such axis."""

    shape: float  # k
    exposures: NDArray  # of the classes

    def weights(self, alpha: NDArray) -> NDArray:
        """What a cell of each class tells of α, against a Poisson count."""
        return 1 / (1 + self._odds(alpha))

    def gains(self, alpha: NDArray) -> NDArray:
        """What a unit of y gains in each class."""
        return -np.log1p(1 / self._odds(alpha))

    def costs(self, alpha: NDArray) -> NDArray:
        """What a unit of exposure costs in each class."""
        return np.log1p(self._odds(alpha)) * (self.shape / self.exposures)

    def mean(self, sums: NDArray, exposure: NDArray) -> NDArray:
        """The α that maximises the likelihood of block pairs with these totals."""
        rows = (np.maximum(each, 0.0).reshape(-1, sums.shape[-1]) for each in (sums, exposure))
        return _means(*rows, self.exposures / self.shape).reshape(sums.shape[:-1])

    def score(self, sums: NDArray, exposure: NDArray) -> NDArray:
        """Each block pair's log-likelihood at its best α, less the terms that no block changes."""
        alpha = self.mean(sums, exposure)
        return (sums * self.gains(alpha) - exposure * self.costs(alpha)).sum(axis=-1)

    def _odds(self, alpha: NDArray) -> NDArray:
        return alpha[..., None] * (self.exposures / self.shape)


@dataclass(frozen=True, eq=False)
class BinnedTotals:
    """Of each block pair and class, (Q, R, classes)."""

    law: BinnedLaw
    sums: NDArray
    exposure: NDArray

    @cached_property
    def alpha(self) -> NDArray:
        return self.law.mean(self.sums, self.exposure)

    def weighted(self) -> tuple[NDArray, NDArray]:
        """The sums and the exposure (Q, R) of Poisson counts that say as much, and the same α."""
        weights = self.law.weights(self.alpha)
        return (weights * self.sums).sum(axis=-1), (weights * self.exposure).sum(axis=-1)

    def score(self) -> float:
        gain, cost = self.law.gains(self.alpha), self.law.costs(self.alpha)
        return float(np.vdot(self.sums, gain) - np.vdot(self.exposure, cost))

    def regrouped(self, rows: NDArray, columns: NDArray) -> "BinnedTotals":
        """With blocks pooled as these matrices (blocks, groups) say."""
        sums, exposure = (
            columns.T @ np.tensordot(rows, each, (0, 0)) for each in (self.sums, self.exposure)
        )
        return replace(self, sums=sums, exposure=exposure)


@compiled
def _means(sums: NDArray, exposure: NDArray, odds_per_alpha: NDArray) -> NDArray:
    """By Newton's method in log α, in which the likelihood is concave."""
    means = np.empty(len(sums))
    for pair in range(len(sums)):
        alpha = sums[pair].sum() / max(exposure[pair].sum(), 1e-300)
        for _ in range(tuning.MOST_MEAN_STEPS):
            if alpha <= LEAST_MEAN:
                break
            slope = curvature = 0.0
            for k in range(len(odds_per_alpha)):
                odds = odds_per_alpha[k] * alpha
                expected, weight = exposure[pair, k] * alpha, 1 / (1 + odds)
                slope += weight * (sums[pair, k] - expected)
                curvature += weight * weight * (sums[pair, k] * odds + expected)
            step = min(max(slope / curvature, -1.0), 1.0)
            alpha *= math.exp(step)
            if abs(step) < tuning.MEAN_TOLERANCE:
                break
        means[pair] = max(alpha, LEAST_MEAN)
    return means

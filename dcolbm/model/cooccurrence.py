"""Whether two taxa covary beyond what the depth, and the sharing of it, give. See docs/networks.md.

A zero does not fall with the depth as a log count does, so log ratios alone make rare taxa covary.
The test therefore compares only samples of about the same size: those of one stratum.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from dcolbm import tuning
from dcolbm.arrays import indicator

_NO_VARIANCE = 1e-9


@dataclass(frozen=True, eq=False)
class Moments:
    """Of L = ψ(count + 1) − ψ(1), which is the mean log of a Dirichlet draw but for a constant."""

    gram: NDArray  # Σ L Lᵀ
    powers: NDArray  # Σ of 1, L, L² and L³ over the non-zeros, (4, strata, taxa)
    draws: NDArray  # Σ ψ′(count + 1), the variance of such a log, for each taxon
    sizes: NDArray  # of the strata

    def pooled(self, groups: NDArray) -> "Moments":
        """With the strata joined into these groups."""
        pooling = indicator(groups, groups.max() + 1)
        powers = np.array([pooling @ each for each in self.powers])
        return Moments(self.gram, powers, self.draws, pooling @ self.sizes)

    def of_taxa(self, taxa: NDArray) -> "Moments":
        return Moments(
            self.gram[np.ix_(taxa, taxa)], self.powers[..., taxa], self.draws[taxa], self.sizes
        )

    @property
    def prevalence(self) -> NDArray:
        return self.powers[0].sum(axis=0) / self.sizes.sum()

    @property
    def products(self) -> NDArray:
        """About the means of the strata."""
        return self.gram - (self.powers[1].T / self.sizes) @ self.powers[1]

    def covariance(self) -> NDArray:
        """Of the draws, within the strata."""
        n_samples = self.sizes.sum()
        return self.products / (n_samples - len(self.sizes)) + np.diag(self.draws / n_samples)


def pair_scores(by_size: Moments, by_study: Moments) -> NDArray:
    """For each pair, a normal score with the sign of its covariance, or 0.

    Taxa that are nearly everywhere need no strata of size, which would hide the edges of one that
    holds much of the reads: the others shrink as it grows.
    """
    scores = _scores(by_size, least_own=1)
    common = np.flatnonzero(by_size.prevalence >= tuning.EVERYWHERE_SHARE)
    if len(common) >= tuning.FEWEST_EVERYWHERE:
        scores[np.ix_(common, common)] = _scores(
            by_study.of_taxa(common), tuning.LEAST_OWN_VARIANCE
        )
    return scores


def _scores(moments: Moments, least_own: float) -> NDArray:
    """Chance is that of shuffles within the strata, by their exact variance and skewness.

    At least the share `least_own` of a taxon's variance is taken as its own, and not the depth's.
    """
    (_, sums, squares, cubes), n = moments.powers, moments.sizes[:, None]
    second = np.maximum(squares - sums**2 / n, 0)
    third = cubes - 3 * sums * squares / n + 2 * sums**3 / n**2
    variance = (second / np.maximum(n - 1, 1)).T @ second + _NO_VARIANCE
    skew = (third * n / np.maximum((n - 1) * (n - 2), 1)).T @ third / variance**1.5
    spreads = np.sqrt(second.sum(axis=0) + _NO_VARIANCE)
    errors, slopes = np.sqrt(variance) / np.outer(spreads, spreads), moments.prevalence
    correlations = _basis_correlations(moments.products, slopes, errors, least_own)
    # The common factor is estimated too, and from few pairs where the taxa are few.
    errors *= np.sqrt(1 + tuning.FACTOR_ERROR * slopes.max() ** 2 / (slopes @ slopes))
    beyond = np.maximum(np.abs(correlations) - tuning.CORRELATION_SLACK, 0) / errors
    signs = np.sign(correlations) * (variance > 2 * _NO_VARIANCE)
    return signs * np.minimum(beyond, _normal_score(beyond, signs * skew))


def _basis_correlations(
    products: NDArray, slopes: NDArray, errors: NDArray, least_own: float
) -> NDArray:
    """Without b dᵀ + d bᵀ: what is left of the depth, and what the taxa take from each other.

    A log count follows the log depth with a slope b, which is the chance that its taxon is seen.
    d is fitted to the bulk of the pairs, so that true edges don't bias it.
    """
    own = np.diag(products) + _NO_VARIANCE
    precision = (1 - np.eye(len(own))) / (errors**2 + tuning.CORRELATION_SLACK**2)
    correlations = np.zeros_like(products)
    for _ in range(tuning.COMMON_FACTOR_STEPS):
        weights = precision / (1 + correlations**2 * precision / tuning.OUTLYING_SCORE**2) ** 2
        normal = weights * np.outer(slopes, slopes) + np.diag(weights @ slopes**2)
        factor = np.outer(np.linalg.solve(normal, (weights * products) @ slopes), slopes)
        left = products - factor - factor.T
        variances = np.maximum(np.diag(left), least_own * own)
        correlations = left / np.sqrt(np.outer(variances, variances))
    return correlations


def _normal_score(score: NDArray, skew: NDArray) -> NDArray:
    """Of a gamma variable with this skewness, by Wilson and Hilferty. A short tail is left long."""
    skew = np.maximum(skew, 1e-4)
    return 6 / skew * (np.cbrt(1 + skew * score / 2) - 1) + skew / 6


def p_values(scores: NDArray) -> NDArray:
    return 2 * ndtr(-np.abs(scores))

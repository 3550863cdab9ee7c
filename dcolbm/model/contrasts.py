"""Effects with intervals, when samples come in units and units in studies. See docs/method.md."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

from dcolbm import tuning
from dcolbm.model.sampling import Units


class Slopes(NamedTuple):
    """A row for each stratum. A column is for an outcome, or for them all."""

    effects: NDArray
    variances: NDArray  # NaN where a side has a single unit
    freedom: NDArray
    information: NDArray  # the outcome's variance over the slope's, by the design alone


class Estimates(NamedTuple):
    effects: NDArray
    half_widths: NDArray
    p_values: NDArray


def slopes(units: Units, x: NDArray, y: NDArray, yes_or_no: bool) -> Slopes:
    """Of each column of `y` on `x`, which varies in each stratum. For 0 and 1, it is a difference.

    Two groups of equal size give Welch's test, and pairs the paired test. Otherwise the variance
    is the larger of Welch's and Student's: either alone fails on a small group.
    """
    summed, strata = units.in_stratum.dot, units.strata
    weights = units.sums(1.0)
    if units.within:
        x = x - (units.sums(x) / weights)[units.of_sample, 0]
    else:
        x = x - (summed(units.sums(x)) / summed(weights))[strata[units.of_sample], 0]
    first, second, xy, sums = units.sums(x), units.sums(x**2), units.sums(x, y), units.sums(1.0, y)
    spread, mean = summed(second), summed(sums) / summed(weights)
    effects, n_units = summed(xy) / spread, np.bincount(strata, units.times)[:, None]

    # Units' scores, each enlarged for how far the fit has bent towards it.
    influence = second / spread[strata]
    leverage = influence + first**2 / np.maximum(second, 1e-300) / summed(weights)[strata]
    kept = np.where(leverage < 1 - 1e-9, 1 - leverage, np.nan)
    scores = xy - first * mean[strata] - second * effects[strata]
    parts, doubts = scores**2 / kept / spread[strata] ** 2, influence**2 / kept
    robust, freedom = summed(parts), 1 / summed(doubts)

    residuals = (sums - first * effects[strata]) / weights - mean[strata]
    pooled = summed(residuals**2) / np.maximum(n_units - 2, 1) * summed(first**2) / spread**2
    variances, rounding = np.maximum(robust, pooled), 1e-20 * (y**2).max(axis=0) / spread
    effects[effects**2 <= rounding], variances[variances <= rounding] = 0, 0
    # The most that each unit can move the slope, with an outcome from 0 to 1.
    reach = np.maximum(units.sums(np.maximum(x, 0)), units.sums(np.maximum(-x, 0)))
    design = summed(reach**2) / spread**2
    if yes_or_no:  # A group with no member has no spread, and yet its share is not known to be 0.
        variances += tuning.UNSEEN_SQUARES * np.maximum(design - 4 * robust, 0) / freedom
    if not units.within:  # Welch's degrees of freedom are fewer if one side holds the variance.
        shares = sum(
            (summed(parts * side) / (summed(influence * side) + 1e-300)) ** 2
            * summed(doubts * side)
            for side in (first > 0, first <= 0)
        )
        freedom = np.where(shares > 0, np.minimum(freedom, robust**2 / (shares + 1e-300)), freedom)
    return Slopes(effects, variances, freedom, 1 / design)


def estimates(effects: NDArray, variances: NDArray, freedom: NDArray) -> Estimates:
    errors = np.sqrt(np.where(variances > 0, variances, np.nan))
    half_widths = errors * stdtrit(freedom, (1 + tuning.CONFIDENCE) / 2)
    return Estimates(effects, half_widths, 2 * stdtr(freedom, -np.abs(effects) / errors))


def pooled(found: Slopes) -> tuple[Estimates, NDArray, NDArray]:
    """The mean effect over the studies; their I²; and τ, the SD of their true effects.

    The interval is the wider of two: by the spread between the studies, and by that within them.
    """
    effects, variances, freedom, information = found
    if len(effects) == 1:
        unknown = np.full(effects.shape[1], np.nan)
        return estimates(effects[0], variances[0], freedom[0]), unknown, unknown
    i_squared, tau_squared = _heterogeneity(effects, variances)
    # A study's own variance moves with its effect, so as a weight it would bias the mean.
    measured = variances > 0
    variances, freedom = np.where(measured, variances, 0), np.where(measured, freedom, np.inf)
    noise = (variances * information).sum(axis=0) / np.maximum(measured.sum(axis=0), 1)
    weights = 1 / (np.nan_to_num(tau_squared) + np.maximum(noise, 1e-30) / information)
    weights /= weights.sum(axis=0)
    mean = (weights * effects).sum(axis=0)

    spread = (weights**2 * (effects - mean) ** 2 / (1 - weights)).sum(axis=0)
    between = estimates(mean, spread, 1 / (weights**2 / (1 - weights)).sum(axis=0))
    parts = weights**2 * variances
    total = parts.sum(axis=0)
    within = estimates(mean, total, total**2 / np.maximum((parts**2 / freedom).sum(axis=0), 1e-300))
    return Estimates(*np.fmax(between, within)), i_squared, np.sqrt(tau_squared)


def _heterogeneity(effects: NDArray, variances: NDArray) -> tuple[NDArray, NDArray]:
    """Higgins's I², and DerSimonian and Laird's τ², among the studies that have a variance."""
    weights = np.nan_to_num(1 / np.where(variances > 0, variances, np.nan))
    freedom = (weights > 0).sum(axis=0) - 1.0
    total = np.where(freedom > 0, weights.sum(axis=0), np.nan)
    q = (weights * (effects - (weights * effects).sum(axis=0) / total) ** 2).sum(axis=0)
    excess, scale = np.maximum(q - freedom, 0), (weights * (1 - weights / total)).sum(axis=0)
    return excess / np.maximum(q, 1e-300), excess / np.maximum(scale, 1e-300)

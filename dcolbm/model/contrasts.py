"""Effects with intervals, when samples come in units and units in studies. See docs/method.md."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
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
    by_stratum, strata, x = units.in_stratum.dot, units.strata, _centred(units, x)
    weights, sum_x, sum_xx = units.sums(1.0), units.sums(x), units.sums(x**2)
    sum_y, sum_xy = units.sums(1.0, y), units.sums(x, y)
    spread, mean = by_stratum(sum_xx), by_stratum(sum_y) / by_stratum(weights)
    effects, rounding = by_stratum(sum_xy) / spread, 1e-20 * (y**2).max(axis=0) / spread
    effects[effects**2 <= rounding] = 0

    # The sandwich: the units' squared scores, each enlarged for how far the fit bends towards it.
    influence = sum_xx / spread[strata]
    leverage = influence + sum_x**2 / np.maximum(sum_xx, 1e-300) / by_stratum(weights)[strata]
    kept = np.where(leverage < 1 - 1e-9, 1 - leverage, np.nan)
    scores = (sum_xy - sum_x * mean[strata] - sum_xx * effects[strata]) / spread[strata]
    parts, doubts = scores**2 / kept, influence**2 / kept
    sandwich, freedom = by_stratum(parts), 1 / by_stratum(doubts)
    sandwich[sandwich <= rounding] = 0

    residuals = (sum_y - sum_x * effects[strata]) / weights - mean[strata]
    n_units = np.bincount(strata, units.times)[:, None]
    common = (
        by_stratum(residuals**2) / np.maximum(n_units - 2, 1) * by_stratum(sum_x**2) / spread**2
    )
    variances = np.maximum(sandwich, common * (common > rounding))

    # The most that each unit can move the slope, with an outcome from 0 to 1.
    reach = np.maximum(units.sums(np.maximum(x, 0)), units.sums(np.maximum(-x, 0)))
    design = by_stratum(reach**2) / spread**2
    if yes_or_no:  # A group with no member has no spread, and yet its share is not known to be 0.
        variances += tuning.UNSEEN_SQUARES * np.maximum(design - 4 * sandwich, 0) / freedom
    if not units.within:  # Welch's degrees of freedom are fewer if one side holds the variance.
        of_sides = 1e-300
        for side in (sum_x > 0, sum_x <= 0):
            per_influence = by_stratum(parts * side) / (by_stratum(influence * side) + 1e-300)
            of_sides += per_influence**2 * by_stratum(doubts * side)
        freedom = np.where(sandwich > 0, np.minimum(freedom, sandwich**2 / of_sides), freedom)
    return Slopes(effects, variances, freedom, 1 / design)


def _centred(units: Units, x: NDArray) -> NDArray:
    """Less the mean of each stratum, or of each unit if it is compared with itself."""
    sums, weights = units.sums(x), units.sums(1.0)
    if units.within:
        return x - (sums / weights)[units.of_sample, 0]
    means = units.in_stratum @ sums / (units.in_stratum @ weights)
    return x - means[units.strata[units.of_sample], 0]


def estimates(effects: NDArray, variances: NDArray, freedom: NDArray) -> Estimates:
    errors = np.sqrt(np.where(variances > 0, variances, np.nan))
    half_widths = errors * stdtrit(freedom, (1 + tuning.CONFIDENCE) / 2)
    return Estimates(effects, half_widths, 2 * stdtr(freedom, -np.abs(effects) / errors))


def pooled(found: Slopes) -> tuple[Estimates, dict[str, NDArray]]:
    """The mean effect over the studies, and more of it by name: `tau` is the SD of the true ones.

    The interval is the wider of two: by the spread between the studies, and by that within them.
    """
    effects, variances, freedom, information = found
    if len(effects) == 1:
        only = estimates(effects[0], variances[0], freedom[0])
        return only, {"common_p_value": only.p_values}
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
    more = {"i_squared": i_squared, "tau": np.sqrt(tau_squared), "common_p_value": within.p_values}
    return Estimates(*np.fmax(between, within)), more


def _heterogeneity(effects: NDArray, variances: NDArray) -> tuple[NDArray, NDArray]:
    """Higgins's I², and DerSimonian and Laird's τ², among the studies that have a variance."""
    weights = np.nan_to_num(1 / np.where(variances > 0, variances, np.nan))
    freedom = (weights > 0).sum(axis=0) - 1.0
    total = np.where(freedom > 0, weights.sum(axis=0), np.nan)
    q = (weights * (effects - (weights * effects).sum(axis=0) / total) ** 2).sum(axis=0)
    excess, scale = np.maximum(q - freedom, 0), (weights * (1 - weights / total)).sum(axis=0)
    return excess / np.maximum(q, 1e-300), excess / np.maximum(scale, 1e-300)


def q_values(p_values: ArrayLike) -> NDArray:
    """By Benjamini and Hochberg, among those that are known."""
    from scipy.stats import false_discovery_control  # It is slow to import.

    adjusted = np.array(p_values, float)
    known = ~np.isnan(adjusted)
    adjusted[known] = false_discovery_control(adjusted[known])
    return adjusted

"""Whether any of several outcomes goes with a column, by permutation. See docs/method.md."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaincc

from dcolbm import tuning
from dcolbm.arrays import indicator
from dcolbm.compiled import compiled
from dcolbm.model.sampling import Units

_OBSERVED, _PERMUTED, _NORMAL_FACTORS, _SIGNS = range(4)


def p_value(
    units: Units, codes: NDArray, x: NDArray, y: NDArray, yes_or_no: bool, of_studies: bool
) -> float:
    """Sample j has the number `x[j]` for the term `codes[j]`. A unit's weights sum to 1.

    For categories and groups of independent samples, the statistic is Pearson's χ², but that no
    cell expects less than 1: a single sample of a rare value in a small group would swamp it.
    """
    if units.within:
        units = replace(units, strata=np.arange(len(units.strata)))
    strata, weights = units.strata[units.of_sample], units.weights
    sizes = np.bincount(units.strata)[:, None]
    x_means = np.zeros((len(sizes), codes.max() + 1))
    np.add.at(x_means, (strata, codes), weights * x)
    x_means /= sizes
    centred = y - (units.in_stratum @ units.sums(1.0, y) / sizes)[strata]
    if not (varying := np.abs(centred).max(axis=0) > 1e-9).any():
        return np.nan
    centred, x_squares = centred[:, varying], np.bincount(codes, weights * x**2)
    y_squares = weights @ (y[:, varying] if yes_or_no else centred**2) / len(units.strata)
    most_of_one = np.abs(x).max() * np.abs(centred).max(axis=0)

    # A unit whose samples all have one value needs only one row.
    own, lead = units.of_sample, np.unique(units.of_sample, return_index=True)[1][units.of_sample]
    mixed = (np.bincount(own, (codes != codes[lead]) | (x != x[lead])) > 0)[own]
    kept, row_of = np.unique(np.where(mixed, np.arange(len(own)), lead), return_inverse=True)
    members = indicator(row_of, len(kept)) * weights
    row_weights, order = members.sum(axis=1), np.lexsort((own[kept], strata[kept]))
    rows = members @ centred / row_weights[:, None]
    table = (
        np.ascontiguousarray(rows[order]),
        *(each[order] for each in (codes[kept], x[kept].astype(float), row_weights)),
        x_means,
        np.maximum(np.outer(x_squares, y_squares), most_of_one**2),
        np.flatnonzero(np.diff(own[kept][order], prepend=-1, append=-1)),
        np.append(0, np.cumsum(sizes)),
    )
    # Permuting is exact unless units differ in size, or a unit's samples differ in the column:
    # its samples may then be more alike the nearer they are in time.
    # The wild bootstrap, which gives each unit's residuals a random factor, allows for both.
    # Signs have more power, but fail on the skew that a subject's few samples can have.
    wild = _SIGNS if of_studies else _NORMAL_FACTORS
    schemes = [_PERMUTED, wild] if mixed.any() or np.ptp(np.bincount(own)) else [_PERMUTED]
    work = (len(rows) + x_means.size) * (rows.shape[1] + tuning.NODE_COST)
    most = int(np.clip(tuning.PERMUTATION_WORK / work, *tuning.PERMUTATIONS))
    rng = np.random.default_rng(0)
    observed = _statistics(*table, _OBSERVED, 1, np.inf, rng)[0] * (1 - 1e-9)
    return max(_tail(_statistics(*table, each, most, observed, rng), observed) for each in schemes)


def _tail(draws: NDArray, observed: float) -> float:
    """Beyond the draws, it is that of the scaled χ² with their mean and variance."""
    reached = int((draws >= observed).sum())
    counted = (reached + 1) / (len(draws) + 1)
    if reached or not draws.var():
        return counted
    scale = draws.var() / draws.mean()
    return float(np.clip(gammaincc(draws.mean() / scale, observed / scale), 1e-300, counted))


@compiled
def _statistics(
    y: NDArray,
    codes: NDArray,
    x: NDArray,
    weights: NDArray,
    x_means: NDArray,
    expected: NDArray,
    unit_bounds: NDArray,
    stratum_bounds: NDArray,
    scheme: int,
    most: int,
    observed: float,
    rng: np.random.Generator,
) -> NDArray:
    """The sum of squared scores over the `expected`, in `most` draws or until enough are as large.

    A permutation moves units' means within their strata, and what is left within the units.
    """
    n_units, n_outcomes = len(unit_bounds) - 1, y.shape[1]
    means, rest = np.zeros((n_units, n_outcomes)), y.copy()
    for unit in range(n_units):
        first, end = unit_bounds[unit], unit_bounds[unit + 1]
        for sample in range(first, end):
            for k in range(n_outcomes):
                means[unit, k] += y[sample, k] / (end - first)
        for sample in range(first, end):
            for k in range(n_outcomes):
                rest[sample, k] -= means[unit, k]

    def shuffle(order: NDArray, first: int, end: int) -> None:
        for last in range(end - 1, first if scheme == _PERMUTED else end, -1):
            other = first + int(rng.random() * (last - first + 1))
            order[last], order[other] = order[other], order[last]

    unit_order, sample_order = np.arange(n_units), np.arange(len(y))
    scores, totals = np.empty(expected.shape), np.empty(n_outcomes)
    statistics, reached = np.zeros(most), 0
    for draw in range(most):
        scores[:] = 0
        for stratum in range(len(x_means)):
            low, high = stratum_bounds[stratum], stratum_bounds[stratum + 1]
            shuffle(unit_order, low, high)
            totals[:] = 0
            for unit in range(low, high):
                shuffle(sample_order, unit_bounds[unit], unit_bounds[unit + 1])
                factor, lender = 1.0, unit_order[unit]
                if scheme > _PERMUTED:  # Centring has shrunk the residuals of a small stratum.
                    factor = np.sqrt((high - low) / max(high - low - 1, 1))
                    drawn = rng.standard_normal()
                    factor *= np.sign(drawn) if scheme == _SIGNS else drawn
                for sample in range(unit_bounds[unit], unit_bounds[unit + 1]):
                    weight = factor * weights[sample]
                    term, own = codes[sample], sample_order[sample]
                    for k in range(n_outcomes):
                        value = weight * (means[lender, k] + rest[own, k])
                        scores[term, k] += x[sample] * value
                        totals[k] += value
            for term in range(len(scores)):
                for k in range(n_outcomes):
                    scores[term, k] -= x_means[stratum, term] * totals[k]
        for term in range(len(scores)):
            for k in range(n_outcomes):
                statistics[draw] += scores[term, k] ** 2 / expected[term, k]
        reached += statistics[draw] >= observed
        if reached == tuning.ENOUGH_REACHED:
            return statistics[: draw + 1]
    return statistics

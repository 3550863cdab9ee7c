"""The lasso's whole path from a Gram matrix, by least angle regression."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.compiled import compiled


class LassoPath(NamedTuple):
    """A row for each set of predictors that the lasso takes as its penalty falls, from none."""

    penalties: NDArray  # below which it takes the set
    weights: NDArray  # (sets, predictors), by least squares on the set, so that they are not shrunk

    def places(self, penalties: NDArray) -> NDArray:
        """The row that holds at each of these."""
        return np.searchsorted(-self.penalties, -penalties) - 1


def penalty_grid(highest: float, span: float) -> NDArray:
    """Falling evenly on a log scale, to `span` times the `highest`."""
    return highest * tuning.PENALTY_STEP ** np.arange(np.log(span) / np.log(tuning.PENALTY_STEP))


def lasso_path(gram: NDArray, cross: NDArray, most: int, least_penalty: float = 0.0) -> LassoPath:
    """For XᵀX and Xᵀy, up to `most` predictors. Each is penalised in units of its own length."""
    return LassoPath(*_path(gram, cross, most, least_penalty, tuning.COLLINEAR))


@compiled
def _path(
    gram: NDArray, cross: NDArray, most: int, least_penalty: float, collinear: float
) -> tuple[NDArray, NDArray]:
    size, most_sets = len(cross), 3 * most + 1
    lengths = np.sqrt(np.maximum(np.diag(gram), 0))
    penalties, weights = np.empty(most_sets), np.empty((most_sets, size))
    penalties[0], weights[0] = np.inf, 0
    active, signs = np.zeros(most + 1, np.int64), np.zeros(most + 1)
    factor = np.zeros((most + 1, most + 1))  # Cholesky's, of the active predictors' Gram matrix
    free = lengths > 0
    count, n_sets, left = 0, 1, -1
    while n_sets < most_sets:
        # On this stretch the weights are `fitted - penalty * slope`.
        fitted = _solved(factor, cross[active[:count]])
        slope = _solved(factor, signs[:count] * lengths[active[:count]])
        weights[n_sets - 1] = 0
        weights[n_sets - 1, active[:count]] = fitted
        rest, lean = cross.copy(), np.zeros(size)
        for k in range(count):
            row = gram[active[k]]
            for j in range(size):
                rest[j] -= fitted[k] * row[j]
                lean[j] += slope[k] * row[j]

        penalty, enters, leaves = 0.0, -1, -1
        for j in range(size):
            room = lengths[j] - np.sign(rest[j]) * lean[j]
            # One that has just left may come back, but only further down.
            ceiling = (1 - collinear) * penalties[n_sets - 1] if j == left else np.inf
            if free[j] and room > 0 and penalty * room < abs(rest[j]) < ceiling * room:
                penalty, enters = abs(rest[j]) / room, j
        for k in range(count):
            if fitted[k] * signs[k] < 0 and fitted[k] / slope[k] > penalty:
                penalty, leaves = fitted[k] / slope[k], k
        if not penalty > least_penalty or (leaves < 0 and count == most):
            break

        if leaves >= 0:
            left, count = active[leaves], count - 1
            free[left] = True
            for k in range(leaves, count):
                active[k], signs[k] = active[k + 1], signs[k + 1]
                _extend(factor, gram, active[: k + 1])
        else:
            free[enters], left = False, -1
            active[count], signs[count] = enters, np.sign(rest[enters])
            if not _extend(factor, gram, active[: count + 1]) > collinear * lengths[enters]:
                continue
            count += 1
        penalties[n_sets] = min(penalty, penalties[n_sets - 1])
        n_sets += 1
    else:
        n_sets -= 1
    return penalties[:n_sets], weights[:n_sets]


@compiled
def _extend(factor: NDArray, gram: NDArray, active: NDArray) -> float:
    """Adds the last predictor's row. Returns the length of the part of it that is new."""
    last = len(active) - 1
    for k in range(last + 1):
        value = gram[active[last], active[k]]
        for m in range(k):
            value -= factor[last, m] * factor[k, m]
        factor[last, k] = value / factor[k, k] if k < last else np.sqrt(value)
    return factor[last, last]


@compiled
def _solved(factor: NDArray, values: NDArray) -> NDArray:
    """In place, by substitution forward and back."""
    for k in range(len(values)):
        for m in range(k):
            values[k] -= factor[k, m] * values[m]
        values[k] /= factor[k, k]
    for k in range(len(values) - 1, -1, -1):
        values[k] /= factor[k, k]
        for m in range(k):
            values[m] -= factor[k, m] * values[k]
    return values

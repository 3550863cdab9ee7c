"""Stepwise regression under a spike-and-slab prior, by the sweep operator."""

import numpy as np
from numpy.typing import NDArray

from dcolbm.compiled import compiled


@compiled
def stepwise(moments: NDArray, start: NDArray, variance: float, log_odds: float) -> NDArray:
    """Adds or drops the predictor that most raises the posterior, while any does.

    `moments` is the Gram matrix of the predictors and then the response, in units of the noise.
    A slope is nonzero at these `log_odds`, and then has this `variance`. Returns the slopes.
    """
    swept, taken, size = moments.copy(), start.copy(), len(start)
    for k in range(size):
        swept[k, k] += 1 / variance
        if taken[k]:
            _sweep(swept, k)
    for _ in range(3 * size):
        pivots = np.abs(np.diag(swept)[:size])
        precisions = np.where(taken, 1 / pivots, pivots)
        worth = (swept[size, :size] ** 2 / pivots - np.log(variance * precisions)) / 2 + log_odds
        gains = np.where(taken, -worth, worth)
        if not gains.max() > 0:
            break
        _sweep(swept, gains.argmax())
        taken[gains.argmax()] ^= True
    return np.where(taken, swept[size, :size], 0.0)


@compiled
def _sweep(swept: NDArray, k: int) -> None:
    """Regresses every other column on column k, or undoes that."""
    row, pivot = swept[k].copy(), swept[k, k]
    for i in range(len(row)):
        share = row[i] / pivot
        for j in range(len(row)):
            swept[i, j] -= share * row[j]
    for j in range(len(row)):
        swept[k, j] = swept[j, k] = row[j] / abs(pivot)
    swept[k, k] = -1 / pivot

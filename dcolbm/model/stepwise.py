"""Regression under a spike-and-slab prior, one predictor at a time, by the sweep operator."""

import numpy as np
from numpy.typing import NDArray

from dcolbm.compiled import compiled


@compiled
def stepwise(
    moments: NDArray, start: NDArray, variance: float, log_odds: float, draws: NDArray
) -> NDArray:
    """Adds or drops the predictor that most raises the posterior, while any does. Returns slopes.

    `moments` is the Gram matrix of the predictors and then the response, in units of the noise.
    A slope is nonzero at these `log_odds`, and then has this `variance`. Each row of logistic
    `draws` is then a pass of Gibbs sampling, and the predictors that most passes take are kept.
    """
    swept, taken, size = moments.copy(), start.copy(), len(start)
    for k in range(size):
        swept[k, k] += 1 / variance
        if taken[k]:
            _sweep(swept, k)
    for _ in range(3 * size):
        worth = np.array([_worth(swept, k, variance) + log_odds for k in range(size)])
        gains = np.where(taken, -worth, worth)
        if not gains.max() > 0:
            break
        _sweep(swept, gains.argmax())
        taken[gains.argmax()] ^= True

    times, sums = taken * 1.0, taken * swept[size, :size]
    for draw in draws:
        for k in range(size):
            if (_worth(swept, k, variance) + log_odds > draw[k]) != taken[k]:
                _sweep(swept, k)
                taken[k] ^= True
        times += taken
        sums += taken * swept[size, :size]
    return np.where(times > (len(draws) + 1) / 2, sums / times, 0.0)


@compiled
def _worth(swept: NDArray, k: int, variance: float) -> float:
    """The log Bayes factor of predictor k, beside the others that are taken."""
    pivot = swept[k, k]
    precision = pivot if pivot > 0 else -1 / pivot
    return (swept[-1, k] ** 2 / abs(pivot) - np.log(variance * precision)) / 2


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

"""How alike two labellings are."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scipy.special import entr

from dcolbm import tuning


def _crosstab(first: NDArray, second: NDArray, weights: NDArray | None = None) -> NDArray:
    shape = int(first.max()) + 1, int(second.max()) + 1
    cells = first.astype(int) * shape[1] + second
    return np.bincount(cells, weights, shape[0] * shape[1]).reshape(shape).astype(float)


def matching(
    ours: NDArray, theirs: NDArray, weights: NDArray | None = None
) -> tuple[NDArray, NDArray]:
    """Groups paired one to one, so that they share the most.

    Returns our partner, or -1, for each of theirs, and the Jaccard index of each of ours.
    """
    shared = _crosstab(ours, theirs, weights)
    rows, columns = linear_sum_assignment(shared, maximize=True)
    either = shared.sum(axis=1)[rows] + shared.sum(axis=0)[columns] - shared[rows, columns]
    partners, jaccards = np.full(shared.shape[1], -1), np.zeros(len(shared))
    partners[columns], jaccards[rows] = rows, shared[rows, columns] / np.maximum(either, 1e-300)
    return partners, jaccards


def adjusted_rand(first: NDArray, second: NDArray) -> float:
    """1 for the same groups, and about 0 for unrelated ones. Labels count from 0."""
    table = _crosstab(first, second)

    def pairs(counts: NDArray) -> float:
        return float((counts * (counts - 1)).sum() / 2)

    rows, columns = pairs(table.sum(axis=1)), pairs(table.sum(axis=0))
    chance = rows * columns / max(pairs(np.array([len(first)], float)), 1)
    room = (rows + columns) / 2 - chance
    return (pairs(table.ravel()) - chance) / room if room else 1.0


def adjusted_information(labels: NDArray, values: NDArray) -> tuple[float, float]:
    """Mutual information beyond chance: over the mean of both entropies, and over that of `values`.

    Chance is measured on shuffles, as its formula is too slow for a compendium.
    """

    def entropy(codes: NDArray) -> float:
        return float(entr(np.unique(codes, return_counts=True)[1] / len(codes)).sum())

    def joint(codes: NDArray) -> float:
        return entropy(labels.astype(int) * (values.max(initial=0) + 1) + codes)

    rng, own = np.random.default_rng(0), (entropy(labels), entropy(values))
    shuffles = int(np.clip(tuning.SHUFFLED_SAMPLES // max(len(values), 1), *tuning.SHUFFLES))
    chance = sum(own) - float(np.mean([joint(rng.permutation(values)) for _ in range(shuffles)]))
    excess = sum(own) - joint(values) - chance
    return excess / max(sum(own) / 2 - chance, 1e-9), excess / max(own[1] - chance, 1e-9)


def explained_variance(labels: NDArray, values: NDArray) -> float:
    """The adjusted R² of `values` on the labels."""
    sizes = np.bincount(labels)
    freedom = len(values) - np.count_nonzero(sizes)
    if freedom < 1 or values.var() == 0:
        return 0.0
    residuals = values - (np.bincount(labels, values) / np.maximum(sizes, 1))[labels]
    return float(1 - residuals @ residuals / freedom / values.var(ddof=1))

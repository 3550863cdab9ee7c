"""Whether a gap lies between two groups of samples."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from dcolbm import tuning

_STEPS = 40  # From one group's mean to the other's. The line goes on for half as many at each end.
_PLACES = np.linspace(-0.5, 1.5, 2 * _STEPS + 1)
_SMOOTHING = np.exp(-0.5 * ((_PLACES[:, None] - _PLACES) / tuning.VALLEY_BANDWIDTH) ** 2)


@dataclass(frozen=True, eq=False)
class Points:
    """Samples in a Euclidean space, each of which stands for `weights` of a table's."""

    coordinates: NDArray
    weights: NDArray

    def __getitem__(self, rows: NDArray) -> "Points":
        return Points(self.coordinates[rows], self.weights[rows])

    @cached_property
    def mean(self) -> NDArray:
        return self.weights @ self.coordinates / self.weights.sum()

    def distances(self) -> NDArray:
        centred = (self.coordinates - self.mean).astype(np.float32)
        squares, distances = (centred**2).sum(axis=1), centred @ (-2 * centred.T)
        distances += squares
        distances += squares[:, None]
        np.fill_diagonal(distances, 0)
        return np.sqrt(np.maximum(distances, 0, out=distances), out=distances)


def separation(first: Points, second: Points) -> float:
    """The depth of the valley between two groups, as a share of the lower of the peaks beside it.

    It is 0 where the density of samples never dips along the line through the two means, and near
    1 where a stretch of that line is empty. One more sample is put everywhere on the line, so that
    a handful can't make a gap.
    """
    if min(len(first.weights), len(second.weights)) < 2:
        return 0.0
    places = np.append(_places(first, second.mean), 1 - _places(second, first.mean))
    weights, bins = np.append(first.weights, second.weights), np.rint((places + 0.5) * _STEPS)
    inside = (bins >= 0) & (bins < len(_PLACES))
    density = _SMOOTHING @ np.bincount(bins[inside].astype(int), weights[inside], len(_PLACES))
    density += weights.min()
    peaks = np.minimum(np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1])
    return float(1 - (density / peaks)[_STEPS // 2 : -_STEPS // 2].min())


def separation_of_unions(points: Points, labels: NDArray, first: NDArray, second: NDArray) -> float:
    """Between the points whose label is among `first`, and those whose label is among `second`."""
    return separation(points[np.isin(labels, first)], points[np.isin(labels, second)])


def separations(points: Points, labels: NDArray) -> NDArray:
    """Between each two groups, with 1 on the diagonal."""
    groups = [points[labels == group] for group in range(labels.max() + 1)]
    found = np.ones((len(groups), len(groups)))
    for a, b in combinations(range(len(groups)), 2):
        found[a, b] = found[b, a] = separation(groups[a], groups[b])
    return found


def _places(group: Points, other_mean: NDArray) -> NDArray:
    """Of each point: 0 at the mean of its group without it, and 1 at the other mean."""
    shares = (group.weights / group.weights.sum())[:, None]
    rest = (group.mean - shares * group.coordinates) / (1 - shares)
    line = other_mean - rest
    lengths = np.maximum(np.einsum("jq,jq->j", line, line), 1e-300)
    return np.einsum("jq,jq->j", group.coordinates - rest, line) / lengths

"""Forecasts of the root of each share that know of no other share."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls

from dcolbm import tuning
from dcolbm.model.series import Series


@dataclass(frozen=True, eq=False)
class Baseline:
    """A blend of the last value, the subject's moving averages, and the cohort's latest mean."""

    blend: NDArray  # (those, nodes), summing to one

    @classmethod
    def fit(cls, series: Series) -> "Baseline":
        visits = series.followed
        errors = np.array([each[visits] - series.roots[visits + 1] for each in _levels(series)])
        if not errors.any():
            return cls(np.eye(len(errors))[[0] * errors.shape[2]].T)
        # By its size and not its square, so that a few upheavals don't decide for the calm.
        sizes = np.sqrt(np.einsum("kvn,kvn->v", errors, errors))
        errors /= np.sqrt(np.maximum(sizes, tuning.COLLINEAR * sizes.max()))[:, None]
        grams = np.einsum("kvn,lvn->nkl", errors, errors)
        pooled = _best_blend(grams.sum(axis=0))
        own = np.array([_best_blend(gram) if gram.any() else pooled for gram in grams])
        return cls((own + pooled).T / 2)

    def __call__(self, series: Series) -> NDArray:
        """For the visit after each."""
        return sum(map(np.multiply, self.blend, _levels(series)), start=np.zeros(1))

    @property
    def memory(self) -> NDArray:
        """The part of a sudden change in each node that is expected to last a step."""
        rates = 1 - 0.5 ** (1 / np.array(tuning.HALF_LIVES))
        return np.array([1, *rates, 0]) @ self.blend


def best_half_life(series: Series) -> float:
    """Of the moving average that forecasts these series best."""
    visits = series.followed

    def error(half_life: float) -> float:
        return (
            (series.averaged(series.roots, half_life)[visits] - series.roots[visits + 1]) ** 2
        ).sum()

    return min(tuning.RIVAL_HALF_LIVES, key=error)


def _levels(series: Series) -> list[NDArray]:
    averages = (series.averaged(series.roots, each) for each in tuning.HALF_LIVES)
    return [series.roots, *averages, series.cohort_averaged(series.roots, tuning.COHORT_HALF_LIFE)]


def _best_blend(gram: NDArray) -> NDArray:
    """The weights, positive and summing to one, that minimise this quadratic form."""
    root = np.linalg.cholesky(gram / gram.trace() + tuning.COLLINEAR * np.eye(len(gram))).T
    weights = nnls(np.vstack([root, np.ones(len(gram))]), np.eye(len(gram) + 1)[-1])[0]
    return weights / weights.sum()

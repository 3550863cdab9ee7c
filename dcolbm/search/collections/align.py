"""Matching a table's own blocks to shared ones. Tables need share no taxa, so only α can."""

import numpy as np
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.model.laws import Law


def align(
    law: Law, sums: NDArray, exposure: NDArray, alpha: NDArray, rng: np.random.Generator
) -> tuple[NDArray, NDArray]:
    """For a table's block totals, the row and the column of `alpha` that suit each block best.

    It alternates between the axes, from many random matchings at once.
    """
    gain, cost = law.coefficients(alpha)
    n_columns = sums.shape[1]
    orders = np.argsort(rng.random((tuning.ALIGN_TRIES, max(n_columns, alpha.shape[1]))), axis=1)
    columns = orders[:, :n_columns] % alpha.shape[1]
    for _ in range(tuning.ALIGN_STEPS):
        rows = (sums @ gain.T[columns] - exposure @ cost.T[columns]).argmax(axis=2)
        scores = sums.T @ gain[rows] - exposure.T @ cost[rows]
        columns = scores.argmax(axis=2)
    best = scores.max(axis=2).sum(axis=1).argmax()
    return rows[best], columns[best]

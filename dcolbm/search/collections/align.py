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


def align_nodes(
    law: Law, sums: NDArray, exposure: NDArray, alpha: NDArray, rng: np.random.Generator
) -> tuple[NDArray, NDArray]:
    """The same for a network, whose rows and columns go together. One block moves at a time."""
    (gain, cost), n_own, n_blocks = law.coefficients(alpha), len(sums), len(alpha)
    views = np.arange(0, alpha.shape[1], n_blocks)[:, None]

    def scores(rows: NDArray) -> NDArray:
        columns = (rows[..., None, :] + views).reshape(*rows.shape[:-1], 1, -1)
        at = rows[..., None], columns
        return (sums * gain[at] - exposure * cost[at]).sum(axis=(-2, -1))

    orders = np.argsort(rng.random((tuning.ALIGN_TRIES, max(n_own, n_blocks))), axis=1)
    rows = orders[:, :n_own] % n_blocks
    for block in np.tile(np.arange(n_own), tuning.ALIGN_STEPS // 2):
        tried = np.repeat(rows[:, None], n_blocks, axis=1)
        tried[:, :, block] = np.arange(n_blocks)
        rows[:, block] = scores(tried).argmax(axis=1)
    best = rows[scores(rows).argmax()]
    return best, best

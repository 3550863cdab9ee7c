"""Sample blocks from the leading singular vectors of a pilot's residuals."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dcolbm import tuning


def spectral_labels(
    values: csr_array,
    margins: bool,
    n_blocks: int,
    rng: np.random.Generator,
    studies: NDArray | None = None,
) -> NDArray:
    """At most `n_blocks` labels for the rows of `values` (samples, taxa), within `studies`."""
    studies = np.zeros(values.shape[0], int) if studies is None else studies
    points = _embedding(values, margins, studies, max(n_blocks - 1, 1), rng)
    weights = values.sum(axis=1) if margins else np.ones(len(points))
    runs = [_kmeans(points, weights, n_blocks, rng) for _ in range(tuning.KMEANS_STARTS)]
    return min(runs, key=lambda run: run[1])[0]


def _embedding(
    values: csr_array, margins: bool, studies: NDArray, rank: int, rng: np.random.Generator
) -> NDArray:
    """Principal coordinates of the rows by randomised SVD, which keeps the matrix sparse.

    With margins this is correspondence analysis, damped so that rare taxa can't lead it.
    """
    rows, columns = values.sum(axis=1), values.sum(axis=0)
    if not margins:
        rows = np.ones_like(rows)
    members = csr_array((np.ones_like(rows), (studies, np.arange(len(rows)))))
    centres = (members / np.maximum(members @ rows, 1e-30)[:, None]).tocsr() @ values
    row_scale = 1 / np.sqrt(rows + rows.mean() * tuning.DAMPING)[:, None]
    column_scale = 1 / np.sqrt(columns + columns[columns > 0].mean())[:, None]

    def forward(basis: NDArray) -> NDArray:
        scaled = column_scale * basis
        return row_scale * (values @ scaled - rows[:, None] * (centres @ scaled)[studies])

    def backward(basis: NDArray) -> NDArray:
        scaled = row_scale * basis
        return column_scale * (values.T @ scaled - centres.T @ (members @ (rows[:, None] * scaled)))

    basis = rng.standard_normal((len(rows), rank + tuning.SVD_OVERSAMPLING), np.float32)
    for _ in range(tuning.SVD_POWER_STEPS):
        basis = np.linalg.qr(forward(backward(basis)))[0]
    loadings = backward(basis).astype(float)
    squares, rotation = np.linalg.eigh(loadings.T @ loadings)
    coordinates = basis @ (rotation * np.sqrt(np.abs(squares)))[:, ::-1][:, :rank]
    return coordinates * row_scale


def _kmeans(
    points: NDArray, weights: NDArray, n_blocks: int, rng: np.random.Generator
) -> tuple[NDArray, float]:
    """Weighted k-means from a k-means++ start: the labels, numbered without gaps, and their cost.

    SciPy's has no weights, and scikit-learn takes longer to import than a small table to fit.
    """
    weights = weights.astype(float)
    centres, nearest = [], np.ones(len(points))
    for step in range(n_blocks):
        odds = weights * nearest + 1e-300
        centres.append(points[rng.choice(len(points), p=odds / odds.sum())])
        distances = ((points - centres[-1]) ** 2).sum(axis=1)
        nearest = np.minimum(nearest, distances) if step else distances
    means, nodes = np.array(centres), np.arange(len(points))
    for _ in range(tuning.KMEANS_STEPS):
        costs = (means**2).sum(axis=1) - 2 * points @ means.T
        labels = np.unique(costs.argmin(axis=1), return_inverse=True)[1]
        members = csr_array((weights, (labels, nodes)))
        means = members @ points / members.sum(axis=1)[:, None]
    return labels, float(weights @ costs.min(axis=1))

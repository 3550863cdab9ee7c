"""Groups of samples from the leading singular vectors of their residuals."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.arrays import renumbered
from dcolbm.compiled import compiled
from dcolbm.inference.features import Features


def spectral_labels(
    x: Features,
    margins: bool,
    n_blocks: int,
    rng: np.random.Generator,
    studies: NDArray | None = None,
) -> NDArray:
    """At most `n_blocks` labels, without gaps, for the rows of `x` (samples, taxa).

    Differences between the samples' `studies` are left aside.
    """
    studies = np.zeros(x.n_rows, np.int32) if studies is None else studies
    weights = x.row_sums() if margins else np.ones(x.n_rows)
    x = x.without_empty_columns()
    totals = x.column_sums()
    # With margins this is correspondence analysis, damped so that rare taxa can't lead it.
    x = x.with_values(x.values / np.sqrt(totals + totals.mean())[x.indices])
    points = principal_axes(x, weights, studies, max(n_blocks - 1, 1), rng)
    draws = rng.random((tuning.KMEANS_STARTS, n_blocks))
    runs = [_kmeans(points, weights, each, tuning.KMEANS_STEPS) for each in draws]
    labels = min(runs, key=lambda run: run[1])[0]
    return renumbered(np.bincount(labels) > 0)[labels]


def principal_axes(
    x: Features, weights: NDArray, studies: NDArray, rank: int, rng: np.random.Generator
) -> NDArray:
    """Principal coordinates of the rows by randomised SVD, which keeps the matrix sparse.

    A row counts as its values over its weight, less the mean of its study.
    """
    row_scale = 1 / np.sqrt(weights + weights.mean() * tuning.DAMPING)[:, None]
    shares = (weights / np.bincount(studies, weights)[studies])[:, None]  # of the sample's study
    in_study = Features.one_hot(studies, studies.max() + 1)

    def gram_times(basis: NDArray) -> NDArray:
        """The residuals are x less each sample's share of its study's."""
        scaled = row_scale * basis
        product = x.times(x.summed_by(scaled - in_study.summed_by(shares * scaled)[studies]))
        return row_scale * (product - shares * in_study.summed_by(product)[studies])

    return leading_scores(gram_times, x.n_rows, rank, tuning.SVD_POWER_STEPS, rng) * row_scale


def leading_scores(
    gram_times: Callable[[NDArray], NDArray],
    n_rows: int,
    rank: int,
    steps: int,
    rng: np.random.Generator,
) -> NDArray:
    """A Gram matrix's leading eigenvectors, times the roots of their values."""
    basis = rng.standard_normal((n_rows, rank + tuning.SVD_OVERSAMPLING), np.float32)
    for _ in range(steps):
        basis = np.linalg.qr(gram_times(basis))[0]
    squares, rotation = np.linalg.eigh(basis.T @ gram_times(basis))
    return basis @ (rotation * np.sqrt(np.abs(squares)))[:, ::-1][:, :rank]


@compiled
def _kmeans(points: NDArray, weights: NDArray, draws: NDArray, steps: int) -> tuple[NDArray, float]:
    """Weighted k-means from a k-means++ start, which takes a uniform draw for each centre.

    Returns the labels and their cost. SciPy's has no weights, and scikit-learn takes longer to
    import than a small table to fit.
    """
    (n_points, n_axes), n_centres = points.shape, len(draws)
    centres, masses = np.empty((n_centres, n_axes)), np.ones(n_centres)
    nearest, labels = np.full(n_points, np.inf), np.zeros(n_points, np.int64)

    def claim(centre: int) -> None:
        for point in range(n_points):
            distance = 0.0
            for axis in range(n_axes):
                distance += (points[point, axis] - centres[centre, axis]) ** 2
            if distance < nearest[point]:
                nearest[point], labels[point] = distance, centre

    reached = np.empty(n_points)
    for centre in range(n_centres):
        total = 0.0
        for point in range(n_points):
            total += weights[point] * (nearest[point] if centre else 1.0) + 1e-300
            reached[point] = total
        chosen = 0
        while chosen < n_points - 1 and reached[chosen] <= draws[centre] * total:
            chosen += 1
        for axis in range(n_axes):
            centres[centre, axis] = points[chosen, axis]
        claim(centre)

    cost = np.inf
    for step in range(steps):
        before, cost = cost, 0.0
        for point in range(n_points):
            cost += weights[point] * nearest[point]
        if cost == before or step == steps - 1:
            break
        centres[:], masses[:], nearest[:] = 0, 0, np.inf
        for point in range(n_points):
            masses[labels[point]] += weights[point]
        for point in range(n_points):
            share = weights[point] / masses[labels[point]]
            for axis in range(n_axes):
                centres[labels[point], axis] += share * points[point, axis]
        for centre in range(n_centres):
            if masses[centre]:
                claim(centre)
    return labels, cost

"""The noise of a quasi-likelihood, from the residuals around groups of similar samples."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dcolbm import tuning
from dcolbm.arrays import indicator, with_values


def noise(x: csr_array, missing: csr_array, groupings: list[NDArray]) -> tuple[float, NDArray]:
    """φ for `x` (samples, taxa) without its `missing` cells, and a weight for each taxon.

    Within a group, each taxon has a mean share of its own, so no taxon blocks are needed. A
    taxon that varies more than φ allows is weighed down until it doesn't.
    """
    x, missing = x.astype(float), missing.astype(float)
    estimates = [_dispersions(x, missing, labels) for labels in groupings]
    by_taxon = np.mean([each for _, each in estimates], axis=0)
    share = min(np.log(x.shape[0]) / np.log(tuning.FULL_SLACK_SAMPLES), 1)
    overall = share * np.mean([whole for whole, _ in estimates])
    overall = max(
        min(overall, tuning.MOST_SLACK * by_taxon[x.indices].mean()), tuning.LEAST_DISPERSION
    )
    return float(overall), overall / np.maximum(by_taxon, overall)


def mean_dispersion(x: csr_array, missing: csr_array, groupings: list[NDArray]) -> float:
    """The same residuals' squares over the total: 1 for Poisson counts."""
    by_taxon = np.mean([_dispersions(x, missing, labels)[1] for labels in groupings], axis=0)
    return float(np.average(by_taxon, weights=x.sum(axis=0)))


def _dispersions(x: csr_array, missing: csr_array, labels: NDArray) -> tuple[float, NDArray]:
    """The deviance per non-zero, and each taxon's squared residuals over its total."""
    members = indicator(labels, labels.max() + 1)
    sums = (members @ x).sorted_indices()
    groups, taxa = sums.tocoo().coords

    def over_seen_cells(of_samples: NDArray) -> NDArray:
        """Summed for each pair of group and taxon in `sums`."""
        unseen = (members * of_samples).tocsr() @ missing
        return (members @ of_samples)[groups] - unseen[groups, taxa]

    def at_cells(cells: csr_array) -> csr_array:
        """The share of each cell's taxon in its sample's group."""
        rows, columns = cells.tocoo().coords
        values = shares[labels[rows], columns] if cells.nnz else cells.data
        return with_values(cells, values)

    margins = totals = x.sum(axis=1)
    for _ in range(tuning.MISSING_CELL_PASSES if missing.nnz else 1):
        shares = csr_array((sums.data / over_seen_cells(margins), (groups, taxa)), sums.shape)
        unseen = at_cells(missing).sum(axis=1) / shares.sum(axis=1)[labels]
        fitted_margins, margins = margins, totals / np.maximum(1 - unseen, tuning.LEAST_SEEN_SHARE)

    means = at_cells(x).data * np.repeat(fitted_margins, np.diff(x.indptr))
    deviance = 2 * x.data @ np.log(x.data / means)
    # Σ (x − mean)² is Σ x (x − 2 mean) over the non-zeros, plus Σ mean² over all that is seen.
    squares = np.bincount(x.indices, x.data * (x.data - 2 * means), x.shape[1])
    squares += np.bincount(taxa, shares.data**2 * over_seen_cells(fitted_margins**2), x.shape[1])
    return deviance / x.nnz, squares / x.sum(axis=0)

"""The noise of a quasi-likelihood, from the residuals around groups of similar samples."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import xlogy

from dcolbm import tuning
from dcolbm.arrays import indicator


def noise(values: csr_array, groupings: list[NDArray]) -> tuple[float, NDArray]:
    """φ for `values` (samples, taxa), and a weight for each taxon.

    Within a group, each taxon has a mean share of its own, so no taxon blocks are needed. A
    taxon that varies more than φ allows is weighed down until it doesn't: otherwise the chance
    ups and downs of a few abundant taxa would pass for types of sample.
    """
    values = values.astype(np.float64)
    estimates = [_dispersions(values, labels) for labels in groupings]
    by_taxon = np.mean([each for _, each in estimates], axis=0)
    share = min(np.log(values.shape[0]) / np.log(tuning.FULL_SLACK_SAMPLES), 1)
    overall = share * np.mean([whole for whole, _ in estimates])
    overall = max(
        min(overall, tuning.MOST_SLACK * by_taxon[values.indices].mean()), tuning.LEAST_DISPERSION
    )
    return float(overall), overall / np.maximum(by_taxon, overall)


def _dispersions(values: csr_array, labels: NDArray) -> tuple[float, NDArray]:
    """The deviance per non-zero, and each taxon's squared residuals over its total."""
    margins, groups = values.sum(axis=1), indicator(labels, labels.max() + 1)
    sums = (groups @ values).toarray()
    shares = sums / (groups @ margins)[:, None]

    x = values.data
    fitted = xlogy(sums, shares).sum() + xlogy(margins, margins).sum()
    deviance = 2 * (xlogy(x, x).sum() - fitted)
    products = (shares * ((groups * margins).tocsr() @ values).toarray()).sum(axis=0)
    squares = values.power(2).sum(axis=0) - 2 * products + (groups @ margins**2) @ shares**2
    return deviance / len(x), squares / np.maximum(sums.sum(axis=0), 1e-300)

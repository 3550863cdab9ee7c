"""SparCC's correlations, from the moments of log counts, with no random draws."""

import numpy as np
from numpy.typing import NDArray

from dcolbm import tuning


def sparcc(covariance: NDArray) -> NDArray:
    """From the covariance of the log shares, in which only log ratios count.

    The variances of the unseen abundances follow if each taxon's correlations sum to about zero.
    The strongest pairs are then left out of those sums, one at a time.
    """
    own, n_taxa = np.diag(covariance), len(covariance)
    ratios = own + own[:, None] - 2 * covariance  # Var log(x_i / x_j)
    sums, counted = ratios.sum(axis=1), ~np.eye(n_taxa, dtype=bool)
    for _ in range(tuning.SPARCC_EXCLUSIONS + 1):
        variances = np.linalg.solve(counted + np.diag(counted.sum(axis=1)), sums)
        scales = np.sqrt(np.maximum(variances, tuning.LEAST_BASIS_VARIANCE))
        correlations = (scales**2 + scales[:, None] ** 2 - ratios) / np.outer(2 * scales, scales)
        # A taxon needs more pairs than its variance alone could explain.
        spare = counted.sum(axis=1) > n_taxa / 2 + 1
        sizes = np.abs(correlations) * (counted & spare & spare[:, None])
        pair = list(np.unravel_index(sizes.argmax(), sizes.shape))
        if sizes.max() <= tuning.SPARCC_STRONG:
            break
        counted[pair, pair[::-1]] = False
        sums[pair] -= ratios[*pair]
    return np.clip(correlations, -1, 1)

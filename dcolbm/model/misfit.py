"""How far a sample lies from its block."""

import numpy as np
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.model.laws import Law


def misfit(law: Law, sums: NDArray, exposure: NDArray, alpha: NDArray, labels: NDArray) -> NDArray:
    """What each sample would gain, for each unit of x, from a block of its own.

    `sums` and `exposure` (samples, Q) are its totals in the taxon blocks.
    """
    sums, exposure = sums.astype(float), exposure.astype(float)
    gain, cost = law.coefficients(alpha.T[labels])
    excess = law.score(sums, exposure) - (sums * gain - exposure * cost)
    return excess.sum(axis=1) / np.maximum(sums.sum(axis=1), 1e-12)


def misfit_limit(fitted: NDArray) -> float:
    """From the fitted samples' misfits: the most that still counts as fitting a block."""
    return float(tuning.MISFIT_MARGIN * np.quantile(fitted, tuning.MISFIT_QUANTILE) + 1e-6)

"""Square roots of abundances at a common depth: the default. See docs/method.md."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import xlogy

from dcolbm import tuning
from dcolbm.model.depth import Depths
from dcolbm.model.laws.base import Law


@dataclass(frozen=True)
class Hellinger(Law):
    """Quasi-Poisson, with mean u_i v_j α_qr and dispersion φ, for x ≈ E √(rarefied count).

    The plain √(relative abundance) depends on depth, as a shallow sample shows fewer rare taxa.
    The expected root after thinning to a reference depth does not, and draws no random numbers.
    A shallower sample is left as it is, and so weighs less.
    """

    name = "hellinger"
    quasi = True
    margins: bool = True

    def reference_depth(self, depths: Depths) -> float:
        return float(np.quantile(depths.reads[depths.sound()], tuning.REFERENCE_DEPTH_QUANTILE))

    def transform(self, cells: csr_array, scale: NDArray, kept: NDArray) -> NDArray:
        def by_cell(of_samples: NDArray) -> NDArray:
            return np.repeat(of_samples.astype(np.float32), np.diff(cells.indptr))

        x = by_cell(scale)
        x *= cells.data
        # E √Binomial(y, p): exact for y = 1, for p = 1, and as y p tends to 0 or to infinity.
        x /= np.sqrt(x + by_cell(1 - kept))
        return x

    def extra_block_penalty(self, n_samples: int) -> float:
        """A root damps the contrasts of a taxon that is nearly everywhere, but not of a rare one.

        That misfit grows with the samples and the penalty only with their log, so in a compendium
        each of the commonest taxa would buy a block of its own.
        """
        return tuning.EXTRA_PENALTY_PER_SAMPLE * max(n_samples - tuning.EXTRA_PENALTY_FROM, 0)

    def log_base(self, values: NDArray) -> float:
        return float((values - xlogy(values, values)).sum())

    def natural(self, alpha: NDArray) -> tuple[NDArray, NDArray]:
        return np.log(alpha), alpha

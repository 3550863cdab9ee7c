"""Square roots of abundances at a common depth: the default. See docs/method.md."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import xlogy

from dcolbm.model.depth import read_depths
from dcolbm.model.laws.base import Law


@dataclass(frozen=True)
class Hellinger(Law):
    """Quasi-Poisson, with mean u_i v_j α_qr and dispersion φ, for x ≈ E √(rarefied count).

    The plain √(relative abundance) depends on depth, as a shallow sample shows fewer rare taxa.
    The expected root after thinning to `reference_depth` does not, and draws no random numbers.
    A shallower sample is left as it is, and so weighs less.
    """

    name = "hellinger"
    quasi = True
    margins: bool = True
    reference_depth: float = 0.0

    def for_depths(self, depths: NDArray) -> Self:
        return replace(self, reference_depth=float(np.quantile(depths, 0.25)))

    def values(self, table: csr_array, counts: bool) -> NDArray:
        depths = read_depths(table, counts, at_least=self.reference_depth)
        kept = np.minimum(self.reference_depth / depths, 1)
        lengths = np.diff(table.indptr)
        thinned = table.data * np.repeat(kept * depths / table.sum(axis=1), lengths)
        # E √Binomial(y, p): exact for y = 1, for p = 1, and as y p tends to 0 or to infinity.
        roots = thinned / np.sqrt(thinned + np.repeat(1 - kept, lengths))
        if self.dispersion >= 1:
            return roots
        # Counting alone gives a rare taxon the dispersion p. No sample is trusted beyond that.
        return roots * np.repeat(np.minimum(self.dispersion / kept, 1), lengths)

    def log_base(self, values: NDArray) -> float:
        return float((values - xlogy(values, values)).sum())

    def natural(self, alpha: NDArray) -> tuple[NDArray, NDArray]:
        return np.log(alpha), alpha

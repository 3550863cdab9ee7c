"""From a table's cells to the x that its law describes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dcolbm.arrays import interned, lookup, with_values
from dcolbm.model.depth import Depths
from dcolbm.model.laws import Law


@dataclass(frozen=True, eq=False)
class Calibration:
    """A law as set for one table: measured once, stored with the model, and applied everywhere.

    x is the law's transform of a cell, times the weights of its taxon and of its sample.
    """

    law: Law  # with its dispersion φ
    reference_depth: float  # that samples are thinned to, if the law thins them
    taxon_weights: NDArray  # float32

    @classmethod
    def unweighted(cls, law: Law, reference_depth: float, n_taxa: int) -> Self:
        return cls(law, reference_depth, np.ones(n_taxa, np.float32))

    def of_taxa(self, taxa: NDArray) -> Self:
        """For a table of the taxa at these positions. One at -1 is new, and has the full weight."""
        return replace(self, taxon_weights=interned(lookup(self.taxon_weights, taxa, absent=1)))

    def transformed(self, cells: csr_array, depths: Depths) -> csr_array:
        """x, in float32, for `cells` (samples, taxa) of samples with these depths."""
        reads, kept = self._thinning(depths)
        x = self.law.transform(cells, kept * reads / np.maximum(depths.totals, 1e-300), kept)
        if (weights := self.sample_weights(depths)).min(initial=1) < 1:
            x *= np.repeat(weights, np.diff(cells.indptr))
        x *= self.taxon_weights.take(cells.indices)
        return with_values(cells, x)

    def sample_weights(self, depths: Depths) -> NDArray:
        """Counting alone gives a rare taxon a dispersion: the share of its reads that are kept.

        No sample is trusted beyond that.
        """
        phi, kept = self.law.dispersion, self._thinning(depths)[1]
        return (phi / np.maximum(kept, phi)).astype(np.float32)

    def _thinning(self, depths: Depths) -> tuple[NDArray, NDArray]:
        """Each sample's reads, and the share of them that is kept at the reference depth."""
        reads = np.maximum(depths.reads, self.reference_depth * depths.lower_bound)
        return reads, np.minimum(self.reference_depth / np.maximum(reads, 1e-300), 1)

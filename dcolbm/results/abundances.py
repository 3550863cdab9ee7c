"""What a model keeps of the reads, in plain units: shares, diversity, and what markers need."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class CommonTaxa:
    """The taxa that could mark some union of the blocks as fitted, which are the `strata` here.

    Their shares are sorted, and say which stratum they are from but not which sample.
    """

    taxa: NDArray  # their nodes
    measured: NDArray  # (taxa, strata): the samples that have a cell for the taxon
    present: NDArray  # (taxa, strata): those of them that hold it
    bounds: NDArray  # of each taxon's run of the next two
    shares: NDArray  # above zero. In a large table they are those of a subsample of each stratum.
    strata: NDArray
    blocks: NDArray  # the model's block for each stratum

    @property
    def absent(self) -> NDArray:
        return self.measured - self.present


@dataclass(frozen=True, eq=False)
class Abundances:
    shares: NDArray  # of each sample's reads, (samples, taxon blocks)
    richness: NDArray  # NaN for a sample below the common depth
    shannon: NDArray
    common_depth: int  # 0 for a table of presence, which is not rarefied
    common: CommonTaxa

    def regrouped(self, rows: NDArray, positions: NDArray) -> "Abundances":
        """Taxon blocks pooled by the matrix `rows`, and sample block k put at `positions[k]`."""
        common = replace(self.common, blocks=positions[self.common.blocks])
        return replace(self, shares=self.shares @ rows.astype(np.float32), common=common)

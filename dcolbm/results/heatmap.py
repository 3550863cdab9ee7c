"""What a model keeps of the table itself, so that it can be drawn without it."""

from dataclasses import dataclass, replace

from numpy.typing import NDArray
from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False)
class Specimens:
    """A few hundred of the fitted samples, with some of every block, taxon by taxon."""

    samples: NDArray  # their nodes
    shares: csr_array  # (samples, taxa)


@dataclass(frozen=True, eq=False)
class HeatmapSummary:
    image: NDArray  # the mean √(relative abundance) in bins of taxa and of samples
    taxon_blocks: NDArray  # of the bins
    sample_blocks: NDArray
    shares: NDArray  # Σ relative abundance, (taxa, sample blocks)
    moments: NDArray  # Σ relative abundance and Σ of its square, (taxa, 2)

    def regrouped(self, rows: NDArray, columns: NDArray) -> "HeatmapSummary":
        """With blocks pooled as these matrices (blocks, groups) say."""
        return replace(
            self,
            taxon_blocks=rows.argmax(axis=1)[self.taxon_blocks],
            sample_blocks=columns.argmax(axis=1)[self.sample_blocks],
            shares=self.shares @ columns.astype(self.shares.dtype),
        )

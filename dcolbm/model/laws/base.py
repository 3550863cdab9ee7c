"""What the engine asks of a law."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import kl_div

from dcolbm.model.depth import Depths

# Keeps the log-density of a count finite in a block pair that has none.
LEAST_MEAN = 1e-9


@dataclass(frozen=True)
class Law(ABC):
    """A law whose log-density in block pair (q, r) is

        (x_ij θ_qr − u_i v_j b_qr + x_ij log(u_i v_j) + h(x_ij)) / φ

    where x is a transform of the table that keeps its zeros, and u and v are the margins of x,
    or 1. Zeros therefore enter only through the exposure Σ u_i v_j of a block pair.
    """

    name: ClassVar[str]
    needs_counts: ClassVar[bool] = False
    quasi: ClassVar[bool] = False  # whether φ and the weights of the taxa are estimated
    margins: bool = False
    dispersion: float = 1.0  # φ

    def reference_depth(self, depths: Depths) -> float:
        """The depth that samples with these depths are thinned to, or 0 for none."""
        return 0.0

    @abstractmethod
    def transform(self, cells: csr_array, scale: NDArray, kept: NDArray) -> NDArray:
        """A new float32 array with x, unweighted, for each stored cell of (samples, taxa).

        Thinning keeps a share `kept` of each sample's reads, and so multiplies it by `scale`.
        """

    @abstractmethod
    def log_base(self, values: NDArray) -> float:
        """Σ h(x)."""

    @abstractmethod
    def natural(self, alpha: NDArray) -> tuple[NDArray, NDArray]:
        """θ and b at the mean α."""

    def evened(self, values: NDArray) -> NDArray:
        """x on a scale on which no few cells lead a spectral start."""
        return values

    def shifted(self, alpha: NDArray, shifts: NDArray) -> NDArray:
        """The mean whose θ is that of `alpha`, plus `shifts`."""
        return alpha * np.exp(shifts)

    def deviance(self, values: NDArray, means: NDArray) -> NDArray:
        """Twice the log-likelihood that each cell loses to one whose mean is its value.

        It is at φ = 1, so that fits with different φ compare.
        """
        return 2 * kl_div(values, means)

    def extra_block_penalty(self, n_samples: int) -> float:
        """What a taxon block must add to the criterion, on top of its penalty."""
        return 0.0

    def mean(self, sums: NDArray, exposure: NDArray) -> NDArray:
        """The α that maximises the likelihood of block pairs with these totals."""
        return np.maximum(sums / np.maximum(exposure, 1e-300), LEAST_MEAN)

    def coefficients(self, alpha: NDArray) -> tuple[NDArray, NDArray]:
        """What a unit of x gains, θ/φ, and what a unit of exposure costs, b/φ."""
        theta, b = self.natural(alpha)
        return theta / self.dispersion, b / self.dispersion

    def score(self, sums: NDArray, exposure: NDArray) -> NDArray:
        """Each block pair's log-likelihood at its best α, less the terms that no block changes."""
        gain, cost = self.coefficients(self.mean(sums, exposure))
        return sums * gain - exposure * cost

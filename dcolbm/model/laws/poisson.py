"""Counts, taken at their word."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import gammaln

from dcolbm.model.laws.base import Law


@dataclass(frozen=True)
class Poisson(Law):
    """A count is Poisson with mean u_i v_j α_qr, or α_qr without margins."""

    name = "poisson"
    needs_counts = True
    margins: bool = True

    def transform(self, cells: csr_array, scale: NDArray, kept: NDArray) -> NDArray:
        return cells.data.astype(np.float32)

    def log_base(self, values: NDArray) -> float:
        return -float(gammaln(values + 1).sum())

    def natural(self, alpha: NDArray) -> tuple[NDArray, NDArray]:
        return np.log(alpha), alpha

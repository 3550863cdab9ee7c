"""Presence and absence."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dcolbm.model.laws.base import LEAST_MEAN, Law


@dataclass(frozen=True)
class Bernoulli(Law):
    """A taxon is present in a sample with probability α_qr."""

    name = "bernoulli"

    def transform(self, cells: csr_array, scale: NDArray, kept: NDArray) -> NDArray:
        return np.sign(cells.data).astype(np.float32)

    def log_base(self, values: NDArray) -> float:
        return 0.0

    def shifted(self, alpha: NDArray, shifts: NDArray) -> NDArray:
        odds = alpha * np.exp(shifts)
        return np.minimum(odds / (1 - alpha + odds), 1 - LEAST_MEAN)

    def deviance(self, values: NDArray, means: NDArray) -> NDArray:
        return -2 * np.log(np.clip(np.where(values > 0, means, 1 - means), LEAST_MEAN, 1))

    def mean(self, sums: NDArray, exposure: NDArray) -> NDArray:
        return np.minimum(super().mean(sums, exposure), 1 - LEAST_MEAN)

    def natural(self, alpha: NDArray) -> tuple[NDArray, NDArray]:
        log_absent = np.log1p(-alpha)
        return np.log(alpha) - log_absent, -log_absent

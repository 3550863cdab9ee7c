"""Counts that vary more than counting explains. See docs/method.md."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from dcolbm import tuning
from dcolbm.model.laws.poisson import Poisson


@dataclass(frozen=True)
class NegativeBinomial(Poisson):
    """A count has the mean μ = u_i v_j α_qr, and the variance μ + μ² / k.

    Its likelihood needs totals by class of exposure: see `model/binned.py`. Near a fit, it is
    that of Poisson counts with the weights k / (k + μ), and such totals are what this law takes.
    """

    name = "negative-binomial"
    shape: float = 1.0  # k
    class_ratio: float = tuning.CLASS_RATIO  # of neighbouring classes of a margin

    def evened(self, values: NDArray) -> NDArray:
        return np.sqrt(values)

    def deviance(self, values: NDArray, means: NDArray) -> NDArray:
        k = self.shape
        spread = (values + k) * np.log1p((values - means) / (means + k))
        return 2 * (xlogy(values, values / means) - spread)

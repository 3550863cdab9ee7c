"""What a model keeps of its sample covariates, to give new samples their proportions."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from dcolbm.data.covariates import SampleCoding


@dataclass(frozen=True, eq=False)
class SampleCovariates:
    coding: SampleCoding
    coefficients: NDArray  # (1 + n_terms, blocks as fitted), the intercepts first
    blocks: NDArray  # the model's block for each of those

    def regrouped(self, positions: NDArray) -> Self:
        return replace(self, blocks=positions[self.blocks])

    def proportions(self, terms: NDArray) -> NDArray:
        """(samples, blocks), from `terms` (samples, n_terms)."""
        as_fitted = softmax(self.coefficients[0] + terms @ self.coefficients[1:], axis=1)
        return as_fitted @ np.eye(self.blocks.max() + 1)[self.blocks]

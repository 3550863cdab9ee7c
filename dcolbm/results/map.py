"""The latent positions of a model's samples and taxa. docs/method.md has the model."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.model.encoder import Encoder


@dataclass(frozen=True, eq=False)
class LatentMap:
    samples: NDArray  # (samples, axes), with a mean of zero and without their studies' translations
    taxa: NDArray  # (taxa, axes): where each taxon's samples lie
    sample_totals: NDArray  # Σ x
    taxon_totals: NDArray
    translations: NDArray  # (studies, axes)
    explained: NDArray  # each axis's share of the variance of the profiles
    reference_depth: float  # of the encoder's roots
    tree_share: float  # of the variance of the taxa's positions
    encoder: Encoder

    def summary(self) -> dict[str, Any]:
        return {
            "map_explained": self.explained.round(4).tolist(),
            "map_tree_share": self.tree_share,
        }

    def flipped(self, signs: NDArray) -> "LatentMap":
        """With each axis times its sign, in float32."""
        return replace(
            self,
            samples=self.samples * signs,
            taxa=self.taxa * signs,
            translations=self.translations * signs,
            encoder=replace(self.encoder, loadings=self.encoder.loadings * signs),
        )

    def means(self, taxa: NDArray, samples: NDArray) -> NDArray:
        """The expected x of cells: what their totals give, raised by the inner product."""
        weights = self.sample_totals / self.sample_totals.sum()
        second_moments = (self.samples.T * weights) @ self.samples
        slopes = self.taxa[taxa] @ np.linalg.pinv(second_moments, hermitian=True)
        folds = 1 + (slopes * self.samples[samples]).sum(axis=1)
        return self.taxon_totals[taxa] * weights[samples] * np.maximum(folds, tuning.LEAST_MAP_FOLD)


def axis_columns(positions: NDArray) -> pd.DataFrame:
    """To five decimals, of positions that lie within a unit or two of each other."""
    names = [f"axis_{k + 1}" for k in range(positions.shape[1])]
    return pd.DataFrame(positions.astype(np.float32).round(5) + 0, columns=names)

"""What refits say of some groups: blocks, or types."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Stability:
    """NaN stands for what was not measured."""

    stays: NDArray  # for each node, the share of the refits in which it stays in its group
    jaccards: NDArray  # for each group, the mean Jaccard index with its partner in a refit

    @classmethod
    def unknown(cls, n_nodes: int, n_groups: int) -> Self:
        return cls(np.full(n_nodes, np.nan, np.float32), np.full(n_groups, np.nan))

    def regrouped(self, labels: NDArray, positions: NDArray) -> "Stability":
        """Group k of `labels` put in group `positions[k]`. A pool of several was not measured."""
        alone = np.bincount(positions)[positions] == 1
        jaccards = np.full(positions.max() + 1, np.nan)
        jaccards[positions[alone]] = self.jaccards[alone]
        return Stability(np.where(alone[labels], self.stays, np.nan), jaccards)

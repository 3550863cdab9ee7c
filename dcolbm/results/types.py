"""The types of a model: unions of its sample blocks."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from dcolbm import tuning
from dcolbm.model.stability import Stability
from dcolbm.results.axis import Axis, largest_first


@dataclass(frozen=True, eq=False)
class Types:
    """Types are positions from 0 in the arrays, and `numbers` for people."""

    of_block: NDArray
    numbers: NDArray
    separations: NDArray  # between each two, with 1 on the diagonal
    stability: Stability

    def table(self, samples: Axis) -> pd.DataFrame:
        """A row for each type. Its nearest is the one that it is least apart from."""
        count, others = len(self.numbers), self.separations + np.eye(len(self.numbers))
        blocks = (np.sort(samples.numbers[self.of_block == each]) for each in range(count))
        table = pd.DataFrame(
            {
                "type": self.numbers,
                "blocks": [", ".join(map(str, each)) for each in blocks],
                "n_samples": np.bincount(self.of_block, samples.sizes).astype(int),
                "stability": self.stability.jaccards.round(3),
                "separation": others.min(axis=1).round(3),
                "nearest_type": pd.array(self.numbers[others.argmin(axis=1)], "Int64"),
            }
        )
        if count == 1:
            table.loc[0, ["separation", "nearest_type"]] = np.nan
        return table.sort_values("type", ignore_index=True)

    def regimes(self) -> NDArray:
        """Each type's regime. Types with no gap between them are of one."""
        return connected_components(self.separations < tuning.GAP, directed=False)[1]

    def regrouped(self, labels: NDArray, positions: NDArray) -> "Types":
        """With the samples' block k put at `positions[k]`. Types that come to share one are joined.

        They keep their numbers unless any are joined.
        """
        in_block = csr_array((np.ones(len(positions)), (self.of_block, positions)))
        count, joined = connected_components(in_block @ in_block.T, directed=False)
        if count == len(self.numbers):
            return self._pooled(labels, positions, np.arange(count), self.numbers)
        joined = largest_first(joined[self.of_block[labels]])[joined]
        return self._pooled(labels, positions, joined, np.arange(1, count + 1))

    def largest_first(self, labels: NDArray) -> "Types":
        """Numbered from 1, by their sizes in samples with these blocks."""
        places, blocks = largest_first(self.of_block[labels]), np.arange(len(self.of_block))
        return self._pooled(labels, blocks, places, np.arange(1, len(places) + 1))

    def _pooled(
        self, labels: NDArray, positions: NDArray, types: NDArray, numbers: NDArray
    ) -> "Types":
        of_block, separations = np.zeros(positions.max() + 1, int), np.ones((len(numbers),) * 2)
        of_block[positions] = types[self.of_block]
        np.minimum.at(separations, (types[:, None], types), self.separations)
        np.fill_diagonal(separations, 1)
        stability = self.stability.regrouped(self.of_block[labels], types)
        return Types(of_block, numbers, separations, stability)

"""Classes of the nodes of one axis, for a law whose coefficients depend on the margins.

Sums are then kept by class and block, in a column class * n_blocks + block, and weights likewise.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from dcolbm.inference.features import Features


@dataclass(frozen=True, eq=False)
class Classes:
    """One class for all, which changes nothing."""

    count: int = 1

    def __getitem__(self, nodes: NDArray) -> "Classes":
        return self

    def dealt(self, features: Features) -> Features:
        """With a column for each feature and class."""
        return features

    def by_block(self, features: Features, memberships: NDArray) -> NDArray:
        """Other nodes' first `features`, which are these nodes, summed by class and block."""
        return features.times(memberships)

    def times(self, memberships: NDArray, table: NDArray, out: NDArray | None = None) -> NDArray:
        """The memberships by class and block, times a `table`."""
        return np.matmul(memberships, table, out=out)

    def summed(self, values: NDArray, memberships: NDArray) -> NDArray:
        """The transpose of the nodes' `values`, times their memberships by class and block."""
        return (values.astype(memberships.dtype, copy=False).T @ memberships).astype(
            float, copy=False
        )

    def repeated(self, weights: NDArray) -> NDArray:
        """Weights by block, as the same for each class."""
        return np.tile(weights, self.count) if self.count > 1 else weights

    def mixed(self, values: NDArray) -> NDArray:
        """From each node's values for every class and block, to those for its own classes."""
        return values

    def pooled(self, sums: NDArray) -> NDArray:
        """From sums by class and block, to sums by block."""
        return sums

    def weighted(
        self, memberships: NDArray, weights: NDArray | None, totals: NDArray, n_blocks: int
    ) -> NDArray:
        """The nodes' `totals` in the other axis's blocks, with each cell at its weight."""
        return totals


ONE_CLASS = Classes()


@dataclass(frozen=True, eq=False, kw_only=True)
class MarginClasses(Classes):
    """Classes at a constant ratio, from the least margin up. A node is shared between two."""

    lower: NDArray  # each node's class below its margin
    shares: NDArray  # and its share in the one above

    @classmethod
    def of(cls, margins: NDArray, ratio: float) -> Self:
        """The shares keep the mean of 1 / margin."""
        lower, rest = np.divmod(np.log(margins / margins.min(), dtype=float) / np.log(ratio), 1)
        shares = (1 - ratio**-rest) / (1 - 1 / ratio)
        return cls(int(lower.max()) + 2, lower=lower.astype(np.int32), shares=shares)

    def __getitem__(self, nodes: NDArray) -> "MarginClasses":
        return replace(self, lower=self.lower[nodes], shares=self.shares[nodes])

    def dealt(self, features: Features) -> Features:
        return features.dealt(self.lower, self.shares, self.count)

    def by_block(self, features: Features, memberships: NDArray) -> NDArray:
        by_node = Features.of(features.matrix()[:, : len(memberships)].T.tocsr())
        sums = self.dealt(by_node).summed_by(memberships)
        return sums.reshape(features.n_rows, -1).astype(np.float32)

    def times(self, memberships: NDArray, table: NDArray, out: NDArray | None = None) -> NDArray:
        by_block = self._by_class(table.T).T.reshape(table.shape)
        product = self.dealt(Features.of_dense(memberships)).times(by_block)
        return product if out is None else np.positive(product, out=out)

    def summed(self, values: NDArray, memberships: NDArray) -> NDArray:
        sums = self.dealt(Features.of_dense(values)).summed_by(memberships)
        return sums.reshape(values.shape[1], -1)

    def mixed(self, values: NDArray) -> NDArray:
        nodes, values, shares = np.arange(len(values)), self._by_class(values), self.shares[:, None]
        return values[nodes, self.lower] * (1 - shares) + values[nodes, self.lower + 1] * shares

    def pooled(self, sums: NDArray) -> NDArray:
        return self._by_class(sums).sum(axis=1)

    def weighted(
        self, memberships: NDArray, weights: NDArray | None, totals: NDArray, n_blocks: int
    ) -> NDArray:
        assert weights is not None
        shape = (len(totals), -1, n_blocks)
        own = self.times(memberships, weights).reshape(shape)
        return np.einsum("ncb,ncb->nb", own, totals.astype(np.float32, copy=False).reshape(shape))

    def _by_class(self, values: NDArray) -> NDArray:
        return values.reshape(len(values), self.count, -1)

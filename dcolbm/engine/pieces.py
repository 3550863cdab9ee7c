"""A piece: the unit of a sweep, one or more shards as features for the kernel."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csr_array

from dcolbm.engine import resources
from dcolbm.model.laws import Law
from dcolbm.store.view import Shard


@dataclass(frozen=True, eq=False)
class Piece:
    """Consecutive samples, which whoever needs them loads from the store.

    A table's features are numbered: first its taxa, then its exposures, then the terms of the
    samples' prior. A piece has a column only for those that it may hold.
    """

    shards: list[Shard]
    law: Law
    n_taxa: int
    taxa: NDArray  # those that the shards may hold
    weights: NDArray  # of these taxa

    @classmethod
    def of(cls, shards: list[Shard], law: Law, weights: NDArray) -> "Piece":
        taxa = np.unique(np.concatenate([shard.taxa for shard in shards]))
        return cls(shards, law, len(weights), taxa, weights[taxa])

    @cached_property
    def columns(self) -> NDArray:
        """The table's feature for each column of `features`."""
        return np.append(self.taxa, self.n_taxa + np.arange(2, dtype=np.int32))

    @cached_property
    def key(self) -> str:
        described = repr((self.law, [shard.key for shard in self.shards]))
        return hashlib.sha1(described.encode() + self.weights.tobytes()).hexdigest()

    @property
    def n_samples(self) -> int:
        return sum(len(shard.rows) for shard in self.shards)

    def features(self) -> csr_array:
        """(n_samples, len(columns)), in float32."""
        return resources.shards.get(self.key, self._load)

    def values(self) -> csr_array:
        """The features of the taxa alone: x, (n_samples, len(taxa))."""
        return self.features()[:, : len(self.taxa)]

    def _load(self) -> csr_array:
        values = sparse.vstack([self._values(shard) for shard in self.shards], format="csr")
        ones = np.ones(self.n_samples, np.float32)
        margins = values @ np.ones(values.shape[1]) if self.law.margins else ones
        extras = csr_array(np.column_stack([margins, ones]).astype(np.float32))
        return sparse.hstack([values, extras], format="csr")

    def _values(self, shard: Shard) -> csr_array:
        table = shard.load()
        indices = table.indices
        if len(shard.taxa) < len(self.taxa):
            indices = np.searchsorted(self.taxa, shard.taxa).astype(np.int32)[indices]
        values = self.law.values(table, shard.counts).astype(np.float32) * self.weights[indices]
        return csr_array((values, indices, table.indptr), (table.shape[0], len(self.taxa)))

"""A selection of a store's samples and a regrouping of its taxa, applied as shards load."""

import hashlib
import uuid
from dataclasses import dataclass, replace
from functools import cached_property
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dcolbm.store.groups import Group
from dcolbm.store.manifest import StoredShard

_arrays: WeakValueDictionary[bytes, NDArray] = WeakValueDictionary()


def interned(array: NDArray) -> NDArray:
    """One object for equal arrays. The thousand shards of a vast table list the same taxa."""
    return _arrays.setdefault(array.dtype.str.encode() + hashlib.sha1(array.data).digest(), array)


def distinct(positions: NDArray) -> NDArray:
    """As `np.unique`, whose hashing is fifty times slower on arrays that are nearly sorted."""
    ordered = np.sort(positions, kind="stable")
    return interned(ordered[np.diff(ordered, prepend=-1) > 0])


@dataclass(frozen=True, eq=False)
class Shard:
    """All that a worker needs to load its part of a view from the store."""

    location: str
    stored: StoredShard
    counts: bool
    rows: NDArray  # the stored rows that are kept
    columns: NDArray  # for each stored column, the view's taxon, or -1
    held: csr_array | None = None  # the stored values, if they are in memory

    @classmethod
    def holding(cls, matrix: csr_array, name: str, counts: bool, taxa: NDArray) -> "Shard":
        n_missing = int(np.isnan(matrix.data).sum())
        stored = StoredShard(Group(name, {}), matrix.shape[0], matrix.nnz - n_missing, n_missing)
        return cls("", stored, counts, np.arange(matrix.shape[0]), taxa, matrix)

    @cached_property
    def key(self) -> str:
        """Equal for shards that load the same values."""
        digest = hashlib.sha1(repr((self.location, self.stored)).encode())
        digest.update(self.rows.data)
        digest.update(self.columns.data)
        return digest.hexdigest()

    @cached_property
    def taxa(self) -> NDArray:
        """The view's taxa that this shard may hold, in order."""
        return distinct(self.columns[self.columns >= 0])

    @property
    def n_cells(self) -> float:
        """About how many non-zeros it loads."""
        return self.stored.n_nonzero * len(self.rows) / self.stored.n_samples

    def load(self) -> csr_array:
        """The values (len(rows), len(taxa)) in float64, summed where taxa were merged."""
        return self.load_masked()[0]

    def load_masked(self) -> tuple[csr_array, csr_array]:
        """The values, and apart from them the missing cells. A sum with one is missing too."""
        matrix = self.regrouped()
        if not self.stored.n_missing:
            return matrix, csr_array(matrix.shape, dtype=bool)
        missing = csr_array(
            (np.isnan(matrix.data), matrix.indices, matrix.indptr), matrix.shape, copy=True
        )
        matrix = csr_array(
            (np.nan_to_num(matrix.data), matrix.indices, matrix.indptr), matrix.shape, copy=True
        )
        for each in (matrix, missing):
            each.eliminate_zeros()
        return matrix, missing

    def regrouped(self) -> csr_array:
        """The values, with NaN in the missing cells."""
        if (matrix := self.held) is None:
            names = ("data", "indices", "indptr")
            parts = tuple(self.stored.group.read(self.location, name) for name in names)
            matrix = csr_array(parts, (self.stored.n_samples, len(self.columns)))
        if len(self.rows) < self.stored.n_samples:
            matrix = matrix[self.rows]
        matrix = csr_array((matrix.data.astype(float), matrix.indices, matrix.indptr), matrix.shape)
        if np.array_equal(self.columns, self.taxa):
            return matrix
        kept = np.flatnonzero(self.columns >= 0).astype(np.int32)
        targets = np.searchsorted(self.taxa, self.columns[kept]).astype(np.int32)
        shape = (len(self.columns), len(self.taxa))
        return matrix @ csr_array((np.ones(len(kept)), (kept, targets)), shape)


@dataclass(frozen=True, eq=False)
class View:
    """A table, as shards of consecutive samples. It holds no values."""

    shards: list[Shard]
    n_taxa: int

    @classmethod
    def of_matrix(cls, matrix: csr_array, counts: bool) -> "View":
        """Of values (samples, taxa) in memory."""
        return cls(
            [Shard.holding(matrix, uuid.uuid4().hex, counts, np.arange(matrix.shape[1]))],
            matrix.shape[1],
        )

    @property
    def n_samples(self) -> int:
        return sum(len(shard.rows) for shard in self.shards)

    @property
    def n_cells(self) -> float:
        return sum(shard.n_cells for shard in self.shards)

    def per_shard(self, values: NDArray) -> list[NDArray]:
        """One value for each sample, cut up by shard."""
        return np.split(values, np.cumsum([len(shard.rows) for shard in self.shards])[:-1])

    def in_memory(self, masks: bool = False) -> "View":
        """Read once, so that regroupings read no more. Without `masks`, missing cells are zeros."""
        shards = [
            Shard.holding(
                shard.regrouped() if masks else shard.load(), shard.key, shard.counts, shard.taxa
            )
            for shard in self.shards
        ]
        return View(shards, self.n_taxa)

    def with_samples(self, kept: NDArray) -> "View":
        """Only the samples where `kept` is true."""
        pairs = zip(self.shards, self.per_shard(kept), strict=True)
        shards = [replace(shard, rows=shard.rows[mask]) for shard, mask in pairs if mask.any()]
        return View(shards, self.n_taxa)

    def with_taxa(self, kept: NDArray) -> "View":
        """Only the taxa where `kept` is true."""
        return self.grouped(np.where(kept, np.cumsum(kept) - 1, -1))

    def grouped(self, groups: NDArray) -> "View":
        """Taxon i summed into taxon `groups[i]`, or left out where that is -1."""
        lookup = np.append(groups, -1).astype(np.int32)
        shards = [replace(shard, columns=interned(lookup[shard.columns])) for shard in self.shards]
        return View(shards, int(lookup.max()) + 1)

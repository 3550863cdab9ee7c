"""A run of samples that whoever needs it can load: from memory, or from a store."""

import zlib
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dcolbm.arrays import distinct


@dataclass(frozen=True, eq=False)
class Source(ABC):
    """Cells (samples, columns) as they were given, with NaN where one is missing."""

    n_samples: int
    n_nonzero: int
    n_missing: int

    @abstractmethod
    def read(self) -> csr_array:
        """A matrix that the caller may change."""

    @abstractmethod
    def checksums(self) -> list[int]:
        """Equal for sources that read the same."""


@dataclass(frozen=True, eq=False)
class InMemory(Source):
    cells: csr_array

    @classmethod
    def of(cls, cells: csr_array) -> Self:
        n_missing = int(np.isnan(cells.data).sum())
        return cls(cells.shape[0], cells.nnz - n_missing, n_missing, cells)

    def read(self) -> csr_array:
        return self.cells.copy()

    def checksums(self) -> list[int]:
        return crc32s(self.cells.data, self.cells.indices, self.cells.indptr)


@dataclass(frozen=True, eq=False)
class Shard:
    """A source, with a choice of its samples and a regrouping of its taxa to apply as it loads."""

    source: Source
    counts: bool  # whether every value of its table is a whole number
    rows: NDArray  # the source's rows, in order, each as often as it is wanted
    columns: NDArray  # for each of the source's columns, the table's taxon, or -1

    @classmethod
    def whole(cls, source: Source, counts: bool, columns: NDArray) -> Self:
        return cls(source, counts, np.arange(source.n_samples, dtype=np.int32), columns)

    @cached_property
    def taxa(self) -> NDArray:
        """The table's taxa that this shard may hold, in order."""
        return distinct(self.columns[self.columns >= 0])

    @property
    def n_nonzero(self) -> float:
        """About how many non-zeros it loads."""
        return self.source.n_nonzero * len(self.rows) / self.source.n_samples

    @property
    def is_held(self) -> bool:
        """Whether its cells are in memory."""
        return isinstance(self.source, InMemory)

    def checksums(self) -> list[int]:
        return self.source.checksums() + crc32s(self.rows, self.columns)

    def read(self) -> csr_array:
        """The cells (len(rows), len(taxa)) in float64, with NaN where they are missing.

        Taxa that were merged are summed, and a sum with a missing cell is missing.
        """
        cells = self.source.read()
        if not np.array_equal(self.rows, np.arange(self.source.n_samples)):
            cells = cells[self.rows]
        cells.data = cells.data.astype(float, copy=False)
        if np.array_equal(self.columns, self.taxa):
            return cells
        kept = np.flatnonzero(self.columns >= 0).astype(np.int32)
        targets = np.searchsorted(self.taxa, self.columns[kept]).astype(np.int32)
        shape = (len(self.columns), len(self.taxa))
        return cells @ csr_array((np.ones(len(kept)), (kept, targets)), shape)

    def load(self) -> csr_array:
        """As `read`, with zeros for the missing cells."""
        return self.load_masked()[0]

    def load_masked(self) -> tuple[csr_array, csr_array]:
        """As `load`, and apart from that the missing cells."""
        cells = self.read()
        if not self.source.n_missing:
            return cells, csr_array(cells.shape, dtype=bool)
        parts = (np.isnan(cells.data), cells.indices, cells.indptr)
        missing = csr_array(parts, cells.shape, copy=True)
        cells.data = np.nan_to_num(cells.data)
        for each in (cells, missing):
            each.eliminate_zeros()
        return cells, missing

    def in_memory(self, missing_as_zero: bool = False) -> "Shard":
        """Read once and for all."""
        cells = self.load() if missing_as_zero else self.read()
        return Shard.whole(InMemory.of(cells), self.counts, self.taxa)


def widened(cells: csr_array, columns: NDArray, n_columns: int) -> csr_array:
    """`cells`, with its columns put at these positions, in order, among `n_columns`."""
    if cells.shape[1] == n_columns:
        return cells
    indices = columns.astype(cells.indices.dtype, copy=False).take(cells.indices)
    return csr_array((cells.data, indices, cells.indptr), (cells.shape[0], n_columns))


def compacted(cells: csr_array) -> tuple[csr_array, NDArray]:
    """The reverse of `widened`, where most columns are empty: the cells, and their columns."""
    present = np.zeros(cells.shape[1], bool)
    present[cells.indices] = True
    if present.mean() > 0.5:  # Shards that list the same taxa can share the list in memory.
        present[:] = True
    indices = (np.cumsum(present, dtype=np.int32) - 1).take(cells.indices)
    parts = (cells.data, indices, cells.indptr.astype(np.int32))
    columns = np.flatnonzero(present).astype(np.int32)
    return csr_array(parts, (cells.shape[0], len(columns))), columns


def crc32s(*arrays: NDArray) -> list[int]:
    return [zlib.crc32(np.ascontiguousarray(array).data) for array in arrays]

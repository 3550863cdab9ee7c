"""Hiding cells from a fit."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dcolbm import tuning
from dcolbm.arrays import distinct, lookup
from dcolbm.data.shard import Shard, Source, crc32s, widened
from dcolbm.data.table import CountTable

Rates = tuple[float, float]  # of the zeros, and of the non-zeros


@dataclass(frozen=True)
class Hidden:
    """The held-out cells. Zeros and non-zeros are drawn apart, each at its own rate."""

    taxa: NDArray
    samples: NDArray
    values: NDArray
    rates: Rates

    def renumbered(self, taxa: NDArray, samples: NDArray) -> "Hidden":
        """By new positions for the taxa and the samples, with -1 for those that are gone."""
        return replace(self, taxa=lookup(taxa, self.taxa), samples=lookup(samples, self.samples))


@dataclass(frozen=True, eq=False)
class _Masked(Source):
    """A shard with more cells missing."""

    shard: Shard
    taxa: NDArray  # of the columns: the shard's, and those of its hidden zeros
    hidden: tuple[NDArray, NDArray]  # rows and columns

    def read(self) -> csr_array:
        own = np.searchsorted(self.taxa, self.shard.taxa)
        cells = widened(self.shard.read(), own, len(self.taxa))
        gaps = np.full(len(self.hidden[0]), np.nan)
        return (cells + csr_array((gaps, self.hidden), cells.shape)).sorted_indices()

    def checksums(self) -> list[int]:
        return self.shard.checksums() + crc32s(*self.hidden)


@dataclass(frozen=True, eq=False)
class _Restored(Source):
    """A shard with values in some of its missing cells."""

    shard: Shard
    cells: tuple[NDArray, NDArray]  # rows and columns
    values: NDArray

    def read(self) -> csr_array:
        cells = self.shard.read()
        cells[self.cells] = self.values
        cells.eliminate_zeros()
        return cells

    def checksums(self) -> list[int]:
        return self.shard.checksums() + crc32s(*self.cells, self.values)


def restored(table: CountTable, hidden: Hidden | None) -> CountTable:
    """The table with any held-out cells back."""
    if hidden is None:
        return table
    shards, first = [], 0
    for shard in table.shards:
        rows, source = hidden.samples - first, shard.source
        own = (hidden.taxa >= 0) & (rows >= 0) & (rows < len(shard.rows))
        cells = rows[own], np.searchsorted(shard.taxa, hidden.taxa[own])
        sizes = (len(shard.rows), int(shard.n_nonzero), source.n_missing)
        whole = _Restored(*sizes, shard, cells, hidden.values[own])
        shards.append(Shard.whole(whole, shard.counts, shard.taxa) if own.any() else shard)
        first += len(shard.rows)
    return CountTable(shards, table.n_taxa)


def hiding_rates(share: float, n_cells: float, n_nonzero: float) -> Rates:
    """The `share`, or less if that would be very many cells."""
    counts = n_cells - n_nonzero, n_nonzero
    of_zeros, of_nonzero = (min(share, tuning.MOST_HIDDEN / max(count, 1)) for count in counts)
    return of_zeros, of_nonzero


def hide(
    table: CountTable, rates: Rates, seed: int, eligible: NDArray
) -> tuple[CountTable, Hidden]:
    """The table with some of the `eligible` samples' cells missing, and those cells."""
    zero_rate, nonzero_rate = rates
    rng, shards, parts, first = np.random.default_rng([seed, 3]), [], [], 0
    for shard, own in zip(table.shards, table.per_shard(eligible), strict=True):
        cells, missing = (widened(each, shard.taxa, table.n_taxa) for each in shard.load_masked())
        entries = cells.tocoo()
        drawn = (rng.random(cells.nnz) < nonzero_rate) & own[entries.row]
        zero_rows, zero_taxa = _drawn_zeros(cells + missing, own, zero_rate, rng)
        rows = np.append(zero_rows, entries.row[drawn]).astype(np.int32)
        taxa = np.append(zero_taxa, entries.col[drawn]).astype(np.int32)
        parts.append((taxa, first + rows, np.append(np.zeros(len(zero_rows)), entries.data[drawn])))
        first += len(own)

        columns = distinct(np.append(shard.taxa, taxa))
        sizes = (len(own), cells.nnz - int(drawn.sum()), missing.nnz + len(rows))
        hidden = (rows, np.searchsorted(columns, taxa).astype(np.int32))
        shards.append(Shard.whole(_Masked(*sizes, shard, columns, hidden), shard.counts, columns))
    taxa, samples, values = map(np.concatenate, zip(*parts, strict=True))
    return CountTable(shards, table.n_taxa), Hidden(taxa, samples, values, rates)


def _drawn_zeros(
    filled: csr_array, eligible: NDArray, rate: float, rng: np.random.Generator
) -> tuple[NDArray, NDArray]:
    """The rows and the columns of cells that are not `filled`, each drawn at this rate."""
    size = int(eligible.sum()) * filled.shape[1]
    drawn = rng.choice(size, rng.binomial(size, rate), replace=False)
    rows, columns = np.divmod(drawn, filled.shape[1])
    rows = np.flatnonzero(eligible)[rows]
    zero = filled[rows, columns] == 0 if len(rows) else np.zeros(0, bool)
    return rows[zero], columns[zero]

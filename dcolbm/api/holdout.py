"""Hiding cells from a fit."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dcolbm.store.batches import write_shard
from dcolbm.store.view import Shard, View

_MOST_CELLS = 100_000  # of each kind


@dataclass(frozen=True)
class Hidden:
    """Zeros and non-zeros are drawn apart, each at its own rate."""

    taxa: NDArray
    samples: NDArray
    values: NDArray
    rates: tuple[float, float]  # of the zeros, and of the non-zeros
    totals: NDArray | None = None  # of each cell's sample, without the hidden cells
    depths: NDArray | None = None


def hide(
    view: View, n_nonzero: int, share: float, seed: int, folder: Path, eligible: NDArray
) -> tuple[View, Hidden]:
    """A copy of the table in `folder`, with the hidden cells missing as in any input.

    Only the `eligible` samples lose cells.
    """
    n_zeros = max((view.n_taxa * view.n_samples - n_nonzero) * eligible.mean(), 1)
    rates = (
        min(share, _MOST_CELLS / n_zeros),
        min(share, _MOST_CELLS / max(n_nonzero * eligible.mean(), 1)),
    )
    rng, parts, first = np.random.default_rng([seed, 3]), [], 0
    shards: list[Shard] = []
    folder.mkdir(exist_ok=True)
    for shard, (table, missing) in zip(view.shards, _widened(view), strict=True):
        cells, own = table.tocoo(), eligible[first : first + table.shape[0]]
        drawn, size = (
            (rng.random(table.nnz) < rates[1]) & own[cells.row],
            int(own.sum()) * view.n_taxa,
        )
        rows, taxa = np.divmod(
            rng.choice(size, rng.binomial(size, rates[0]), replace=False), view.n_taxa
        )
        rows = np.flatnonzero(own)[rows]
        zero = (table + missing)[rows, taxa] == 0 if len(rows) else np.zeros(0, bool)
        rows, taxa = (
            np.append(rows[zero], cells.row[drawn]),
            np.append(taxa[zero], cells.col[drawn]),
        )
        parts.append((taxa, first + rows, np.append(np.zeros(zero.sum()), cells.data[drawn])))
        first += table.shape[0]

        masked = (
            table
            + missing * np.nan
            + csr_array((np.full(len(rows), np.nan), (rows, taxa)), table.shape)
        )
        stored = write_shard(str(folder), str(len(shards)), masked)[0]
        columns = stored.group.read(str(folder), "taxa")
        shards.append(Shard(str(folder), stored, shard.counts, np.arange(table.shape[0]), columns))
    taxa, samples, values = map(np.concatenate, zip(*parts, strict=True))
    return View(shards, view.n_taxa), Hidden(taxa, samples, values, rates)


def _widened(view: View) -> Iterator[tuple[csr_array, ...]]:
    for shard in view.shards:
        yield tuple(
            csr_array(
                (each.data, shard.taxa[each.indices], each.indptr), (each.shape[0], view.n_taxa)
            )
            for each in shard.load_masked()
        )

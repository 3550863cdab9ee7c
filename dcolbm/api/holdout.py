"""Hiding cells from a fit, and scoring the fit on them."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dcolbm.errors import InputError
from dcolbm.model.laws.base import LEAST_MEAN
from dcolbm.results.model import Model
from dcolbm.store.batches import write_shard
from dcolbm.store.view import Shard, View

_log = logging.getLogger(__name__)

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
    n_zeros = max(view.n_taxa * view.n_samples - n_nonzero, 1)
    rates = (min(share, _MOST_CELLS / n_zeros), min(share, _MOST_CELLS / n_nonzero))
    rng, parts, first = np.random.default_rng([seed, 3]), [], 0
    shards: list[Shard] = []
    folder.mkdir(exist_ok=True)
    for shard, (table, missing) in zip(view.shards, _widened(view), strict=True):
        cells, size = table.tocoo(), table.shape[0] * table.shape[1]
        drawn = rng.random(table.nnz) < rates[1]
        rows, taxa = np.divmod(
            rng.choice(size, rng.binomial(size, rates[0]), replace=False), view.n_taxa
        )
        zero = (table + missing)[rows, taxa] == 0 if len(rows) else np.zeros(0, bool)
        rows, taxa = (
            np.append(rows[zero], cells.row[drawn]),
            np.append(taxa[zero], cells.col[drawn]),
        )
        values, kept = np.append(np.zeros(zero.sum()), cells.data[drawn]), eligible[first + rows]
        rows, taxa = rows[kept], taxa[kept]
        parts.append((taxa, first + rows, values[kept]))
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


def score(parts: list[tuple[Model, Hidden]]) -> dict[str, Any]:
    """The deviance of an average cell, and the AUC for presence, from each model's own cells."""
    x, means, null_means = map(
        np.concatenate, zip(*(_predicted(*part) for part in parts), strict=True)
    )
    present, law, hidden = x > 0, parts[0][0].law, parts[0][1]
    if present.all() or not present.any():
        raise InputError("--hold-out hid too few zeros or non-zeros to score: raise it")

    def deviance(means: NDArray) -> float:
        # Where non-zeros are hidden more often than zeros, what is left looks too sparse.
        corrected = np.maximum(means * (1 - hidden.rates[0]) / (1 - hidden.rates[1]), LEAST_MEAN)
        weights = 1 / np.array(hidden.rates)[present.astype(int)]
        return float(np.average(law.deviance(x, corrected), weights=weights))

    scores = {
        "n_zeros": int((~present).sum()),
        "n_nonzero": int(present.sum()),
        "n_nonzero_unscored": int((hidden.values > 0).sum() - present.sum()),
        "deviance": deviance(means),
        "null_deviance": deviance(null_means),
        "auc": auc(means, present),
    }
    _log.info("Held-out deviance %.5g, AUC %.4f", scores["deviance"], scores["auc"])
    return scores


def _predicted(model: Model, hidden: Hidden) -> tuple[NDArray, NDArray, NDArray]:
    """x, its mean, and its mean under one block pair, where the taxon and sample were fitted."""
    assert hidden.totals is not None and hidden.depths is not None
    scored = (hidden.taxa >= 0) & (hidden.samples >= 0)
    present, x = scored & (hidden.values > 0), np.zeros(len(scored))
    column = csr_array(hidden.values[present, None])
    x[present] = model.law.values(column, hidden.totals[present], hidden.depths[present])
    cells = hidden.taxa[scored], hidden.samples[scored]
    x = x[scored] * model.scales.weights[cells[0]]
    return x, model.node_means(*cells), model.cut(1, 1).node_means(*cells)


def auc(scores: NDArray, present: NDArray) -> float:
    """The chance that a present cell scores above an absent one, ties counting half."""
    absent = np.sort(scores[~present])
    below = sum(np.searchsorted(absent, scores[present], side) for side in ("left", "right"))
    return float(np.mean(below) / 2 / len(absent))

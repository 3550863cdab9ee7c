"""One pass over the fitted table, for what a report shows of it."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array

from dcolbm.engine.problem import SAMPLES, TAXA
from dcolbm.results.portrait import Portrait
from dcolbm.search.finish import Solution
from dcolbm.store.view import Shard

_BINS = (160, 240)


def portrait(solution: Solution) -> Portrait:
    problem, (taxa, samples) = solution.problem, solution.labels
    view, mass = problem.view, problem.effects.totals.sum(axis=1)
    # Heights follow reads as well as numbers of taxa, or the rare would fill the picture.
    taxon_bins, taxon_blocks = _binned(taxa, np.sqrt(mass), _BINS[TAXA])
    sample_bins, sample_blocks = _binned(samples, np.ones(len(samples)), _BINS[SAMPLES])
    shape = (len(taxon_blocks), len(sample_blocks))
    tasks = (
        (shard, taxon_bins[shard.taxa], bins, shape, sample_blocks)
        for shard, bins in zip(view.shards, view.per_shard(sample_bins), strict=True)
    )
    image, moments = np.zeros(shape), np.zeros((view.n_taxa, 2))
    shares = np.zeros((view.n_taxa, solution.fit.blocks[SAMPLES]), np.float32)
    for shard, part in zip(view.shards, problem.executor.map(_sums, tasks), strict=True):
        image += part[0]
        shares[shard.taxa[part[1].col], part[1].row] += part[1].data
        moments[shard.taxa] += part[2]
    image /= np.outer(np.bincount(taxon_bins), np.bincount(sample_bins))
    return Portrait(
        image.astype(np.float32), taxon_blocks, sample_blocks, shares, moments.astype(np.float32)
    )


def _binned(labels: NDArray, weights: NDArray, n_bins: int) -> tuple[NDArray, NDArray]:
    """Each node's bin, and each bin's block. No bin spans two blocks; the heaviest nodes lead."""
    order = np.lexsort((-weights, labels))
    places = (np.cumsum(weights[order]) - weights[order]) * (n_bins / weights.sum())
    fresh = np.append(True, (np.diff(places.astype(int)) > 0) | (np.diff(labels[order]) > 0))
    bins = np.empty(len(labels), np.int32)
    bins[order] = np.cumsum(fresh) - 1
    return bins, labels[order][fresh]


def _sums(
    shard: Shard, taxon_bins: NDArray, sample_bins: NDArray, shape: tuple[int, int], blocks: NDArray
) -> tuple[NDArray, coo_array, NDArray]:
    table = shard.load()
    lengths = np.diff(table.indptr)
    table.data /= np.repeat(table.sum(axis=1), lengths)
    cells = taxon_bins.take(table.indices) * shape[1] + np.repeat(sample_bins, lengths)
    image = np.bincount(cells, np.sqrt(table.data), shape[0] * shape[1]).reshape(shape)
    members = csr_array((np.ones(len(lengths)), (blocks[sample_bins], np.arange(len(lengths)))))
    moments = [np.bincount(table.indices, table.data**power, table.shape[1]) for power in (1, 2)]
    return image, (members @ table).tocoo(), np.column_stack(moments)

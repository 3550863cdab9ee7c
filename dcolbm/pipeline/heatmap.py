"""One pass over the fitted table, for what a report shows of it."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array, vstack

from dcolbm import tuning
from dcolbm.arrays import indicator, thinned
from dcolbm.data.holdout import Hidden, restored
from dcolbm.data.shard import Shard, widened
from dcolbm.inference.problem import SAMPLES, TAXA
from dcolbm.parallel.executor import Executor
from dcolbm.results.heatmap import HeatmapSummary, Specimens
from dcolbm.search.finish import Solution


def heatmap_summary(
    solution: Solution, hidden: Hidden | None, executor: Executor
) -> tuple[HeatmapSummary, Specimens]:
    problem, (taxa, samples) = solution.problem, solution.labels
    table, mass = restored(problem.table, hidden), problem.effects.totals.sum(axis=1)
    # Heights follow reads as well as numbers of taxa, or the rare would fill the picture.
    taxon_bins, taxon_blocks = _binned(taxa, np.sqrt(mass), tuning.HEATMAP_BINS[TAXA])
    sample_bins, sample_blocks = _binned(
        samples, np.ones(len(samples)), tuning.HEATMAP_BINS[SAMPLES]
    )
    shape = (len(taxon_blocks), len(sample_blocks))
    kept = thinned(samples, *tuning.SPECIMENS)
    by_shard = map(table.per_shard, (sample_bins, np.isin(np.arange(len(samples)), kept)))
    tasks = (
        (shard, taxon_bins[shard.taxa], bins, shape, sample_blocks, own)
        for shard, bins, own in zip(table.shards, *by_shard, strict=True)
    )
    rows = []
    image, moments = np.zeros(shape), np.zeros((table.n_taxa, 2))
    shares = np.zeros((table.n_taxa, solution.fit.blocks[SAMPLES]), np.float32)
    for shard, part in zip(table.shards, executor.map(_sums, tasks), strict=True):
        image += part[0]
        shares[shard.taxa[part[1].col], part[1].row] += part[1].data
        moments[shard.taxa] += part[2]
        rows.append(widened(part[3], shard.taxa, table.n_taxa))
    image /= np.outer(np.bincount(taxon_bins), np.bincount(sample_bins))
    summary = HeatmapSummary(
        image.astype(np.float32), taxon_blocks, sample_blocks, shares, moments.astype(np.float32)
    )
    return summary, Specimens(kept, vstack(rows, "csr", np.float32))


def adjacency_summary(edges: csr_array, labels: NDArray) -> HeatmapSummary:
    """The same of a network (sources, targets). Its image is the mean edge, as it was given."""
    degrees = edges.sum(axis=1)
    bins, blocks = _binned(labels, 1 + 1e-9 * degrees, tuning.HEATMAP_BINS[TAXA])
    in_bin, sizes = indicator(bins, len(blocks)), np.bincount(bins)
    image = (in_bin @ edges @ in_bin.T).toarray() / np.outer(sizes, sizes)
    shares = edges / np.maximum(edges.sum(axis=0), 1e-300)
    by_block = (shares @ indicator(labels, labels.max() + 1).T).toarray()
    moments = np.column_stack([shares.sum(axis=1), shares.power(2).sum(axis=1)])
    image, by_block, moments = (each.astype(np.float32) for each in (image, by_block, moments))
    return HeatmapSummary(image, blocks, blocks, by_block, moments)


def _binned(labels: NDArray, weights: NDArray, n_bins: int) -> tuple[NDArray, NDArray]:
    """Each node's bin, and each bin's block. No bin spans two blocks; the heaviest nodes lead."""
    order = np.lexsort((-weights, labels))
    places = (np.cumsum(weights[order]) - weights[order]) * (n_bins / weights.sum())
    fresh = np.append(True, (np.diff(places.astype(int)) > 0) | (np.diff(labels[order]) > 0))
    bins = np.empty(len(labels), np.int32)
    bins[order] = np.cumsum(fresh) - 1
    return bins, labels[order][fresh]


def _sums(
    shard: Shard,
    taxon_bins: NDArray,
    sample_bins: NDArray,
    shape: tuple[int, int],
    blocks: NDArray,
    specimens: NDArray,
) -> tuple[NDArray, coo_array, NDArray, csr_array]:
    table = shard.load()
    lengths = np.diff(table.indptr)
    table.data /= np.repeat(table.sum(axis=1), lengths)
    cells = taxon_bins.take(table.indices) * shape[1] + np.repeat(sample_bins, lengths)
    image = np.bincount(cells, np.sqrt(table.data), shape[0] * shape[1]).reshape(shape)
    members = indicator(blocks[sample_bins], blocks.max() + 1)
    moments = [np.bincount(table.indices, table.data**power, table.shape[1]) for power in (1, 2)]
    return image, (members @ table).tocoo(), np.column_stack(moments), table[specimens]

"""The passes of a co-occurrence network: the samples' sizes, and one sparse Gram product."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import digamma, polygamma

from dcolbm import tuning
from dcolbm.arrays import balanced_runs, with_values
from dcolbm.compiled import compiled
from dcolbm.data.shard import Shard, widened
from dcolbm.data.table import CountTable
from dcolbm.model.cooccurrence import Moments
from dcolbm.parallel.executor import Executor


def sample_sizes(table: CountTable, scales: NDArray, executor: Executor) -> NDArray:
    """Each sample's Σ L, which is NaN if a cell is missing, and its richness: (2, samples).

    No one taxon leads that sum, as it can the depth. The `scales` turn values into reads.
    """
    tasks = zip(table.shards, table.per_shard(scales), strict=True)
    return np.hstack(list(executor.map(_sizes, tasks)))


def _sizes(shard: Shard, scales: NDArray) -> NDArray:
    cells = shard.read()
    return np.array(
        [with_values(cells, _logs(_reads(cells, scales))).sum(axis=1), np.diff(cells.indptr)]
    )


def moments(table: CountTable, scales: NDArray, strata: NDArray, executor: Executor) -> Moments:
    """The tasks go by the table alone, and are added in order, so the workers have no say."""
    n_taxa, sizes = table.n_taxa, np.bincount(strata)
    parts = list(zip(table.shards, table.per_shard(scales), table.per_shard(strata), strict=True))
    bounds = balanced_runs(np.array([shard.n_nonzero for shard in table.shards]), tuning.GRAM_TASKS)
    tasks = ((parts[first:stop], n_taxa) for first, stop in pairwise(bounds))
    upper, powers = np.zeros((n_taxa, n_taxa)), np.zeros((4, len(sizes), n_taxa))
    draws = np.full(n_taxa, len(strata) * polygamma(1, 1))
    for own, own_upper, own_powers, own_draws in executor.map(_run_moments, tasks):
        upper += own_upper
        powers[:, own] += own_powers
        draws += own_draws
    return Moments(upper + np.triu(upper, 1).T, powers, draws, sizes)


def _run_moments(parts: list[tuple[Shard, NDArray, NDArray]], n_taxa: int) -> tuple[NDArray, ...]:
    """The strata that these shards have, and their moments. The draws are less those of zeros."""
    own = np.unique(np.concatenate([strata for _, _, strata in parts]))
    upper = np.zeros((n_taxa, n_taxa))
    powers = np.zeros((4, len(own), n_taxa))
    draws = np.zeros(n_taxa)
    for shard, scales, strata in parts:
        cells = widened(shard.load(), shard.taxa, n_taxa).sorted_indices()
        reads = _reads(cells, scales)
        _add_moments(
            cells.indptr, cells.indices, _logs(reads), np.searchsorted(own, strata), upper, powers
        )
        distinct, places = np.unique(reads, return_inverse=True)  # ψ′ is slow.
        draws += np.bincount(
            cells.indices, (polygamma(1, distinct + 1) - polygamma(1, 1))[places], n_taxa
        )
    return own, upper, powers, draws


def _reads(cells: csr_array, scales: NDArray) -> NDArray:
    return cells.data * np.repeat(scales, np.diff(cells.indptr))


def _logs(reads: NDArray) -> NDArray:
    return digamma(reads + 1) - digamma(1)


@compiled
def _add_moments(
    indptr: NDArray,
    indices: NDArray,
    logs: NDArray,
    strata: NDArray,
    upper: NDArray,
    powers: NDArray,
) -> None:
    """Into one dense triangle, where SciPy's product would build both, as a sparse array."""
    for sample, stratum in enumerate(strata):
        for k in range(indptr[sample], indptr[sample + 1]):
            row = upper[indices[k]]
            for other in range(np.uint64(k), np.uint64(indptr[sample + 1])):
                row[np.uint32(indices[other])] += logs[k] * logs[other]
            for term, value in enumerate((1.0, logs[k], logs[k] ** 2, logs[k] ** 3)):
                powers[term, stratum, indices[k]] += value

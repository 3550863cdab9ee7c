"""One pass over the fitted table, for its shares of reads and its diversity."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dcolbm import tuning
from dcolbm.arrays import indicator, renumbered
from dcolbm.compiled import compiled
from dcolbm.data.shard import Shard
from dcolbm.data.table import CountTable
from dcolbm.model.depth import Depths
from dcolbm.model.diversity import diversity
from dcolbm.parallel.executor import Executor
from dcolbm.results.abundances import Abundances, CommonTaxa


class _Part(NamedTuple):
    shares: NDArray
    richness: NDArray
    shannon: NDArray
    present: NDArray  # (taxa, sample blocks)
    missing: csr_array  # the same
    excerpt: tuple[NDArray, NDArray, NDArray]  # the chosen samples' taxa, shares and blocks


def abundances(
    table: CountTable,
    labels: tuple[NDArray, NDArray],
    depth: int,
    eligible: NDArray,
    executor: Executor,
) -> Abundances:
    """`eligible` counts each block's samples that could hold a taxon: any, or each in its row."""
    (taxa, samples), shape = labels, tuple(int(each.max()) + 1 for each in labels)
    chosen = _subsample(samples, table.n_samples * tuning.MARKER_CELLS / table.n_nonzero)
    tasks = (
        (shard, taxa[shard.taxa], blocks, shape, depth, own)
        for shard, blocks, own in zip(
            table.shards, table.per_shard(samples), table.per_shard(chosen), strict=True
        )
    )
    present = np.zeros((table.n_taxa, shape[1]), np.int32)
    measured, by_sample, excerpts = (present + eligible).astype(np.int32), [], []
    for shard, part in zip(table.shards, executor.map(_part, tasks), strict=True):
        present[shard.taxa] += part.present
        if part.missing.nnz:
            measured[shard.taxa] -= part.missing.toarray().astype(np.int32)
        by_sample.append((part.shares, part.richness, part.shannon))
        excerpts.append(part.excerpt)
    shares, richness, shannon = map(np.concatenate, zip(*by_sample, strict=True))
    common = _common_taxa(measured, present, *map(np.concatenate, zip(*excerpts, strict=True)))
    return Abundances(shares, richness, shannon, depth, common)


def _subsample(blocks: NDArray, count: float) -> NDArray:
    """About so many samples: all of the small blocks, and equally many of each of the others."""
    sizes = np.bincount(blocks)
    ascending = np.sort(sizes)
    before = np.cumsum(ascending) - ascending
    most = ((count - before) / np.arange(len(sizes), 0, -1)).max()
    return np.random.default_rng(0).random(len(blocks)) < most / sizes[blocks]


def _part(
    shard: Shard,
    taxon_blocks: NDArray,
    blocks: NDArray,
    shape: tuple[int, int],
    depth: int,
    chosen: NDArray,
) -> _Part:
    cells, missing = shard.load_masked()
    depths = Depths.of(cells, shard.counts)
    richness, shannon = diversity(cells, depths, depth)
    sums, present = _by_block(cells.indptr, cells.indices, cells.data, taxon_blocks, blocks, *shape)
    excerpt = cells[chosen]
    rows = np.repeat(np.flatnonzero(chosen), np.diff(excerpt.indptr))
    shares = (excerpt.data / depths.totals[rows]).astype(np.float32)
    return _Part(
        (sums / depths.totals[:, None]).astype(np.float32),
        richness.astype(np.float32),
        shannon.astype(np.float32),
        present,
        (indicator(blocks, shape[1]) @ missing).T,
        (shard.taxa[excerpt.indices], shares, blocks.astype(np.uint8)[rows]),
    )


@compiled
def _by_block(
    indptr: NDArray,
    indices: NDArray,
    values: NDArray,
    taxon_blocks: NDArray,
    sample_blocks: NDArray,
    n_taxon_blocks: int,
    n_sample_blocks: int,
) -> tuple[NDArray, NDArray]:
    """Each sample's reads in each taxon block, and each taxon's samples in each sample block."""
    sums = np.zeros((len(sample_blocks), n_taxon_blocks))
    present = np.zeros((len(taxon_blocks), n_sample_blocks), np.int32)
    for sample, block in enumerate(sample_blocks):
        for k in range(indptr[sample], indptr[sample + 1]):
            sums[sample, taxon_blocks[indices[k]]] += values[k]
            present[indices[k], block] += 1
    return sums, present


def _common_taxa(
    measured: NDArray, present: NDArray, taxa: NDArray, shares: NDArray, blocks: NDArray
) -> CommonTaxa:
    """A taxon is in a quarter of a union of blocks only if it is in a quarter of one of them."""
    common = ((present >= tuning.MARKER_PREVALENCE * measured) & (present > 0)).any(axis=1)
    kept = common[taxa]
    # One sort of packed keys is ten times as fast as a lexsort. Positive floats sort as their bits.
    keys = renumbered(common)[taxa[kept]].astype(np.uint64) << 39
    keys |= shares[kept].view(np.uint32).astype(np.uint64) << 8 | blocks[kept]
    keys.sort()
    return CommonTaxa(
        taxa=np.flatnonzero(common),
        measured=measured[common],
        present=present[common],
        bounds=np.searchsorted(keys, np.arange(common.sum() + 1, dtype=np.uint64) << 39),
        shares=((keys >> 8) & (2**31 - 1)).astype(np.uint32).view(np.float32),
        strata=keys.astype(np.uint8),
        blocks=np.arange(present.shape[1]),
    )

"""One pass over the fitted table, for its shares of reads and its diversity."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dcolbm import tuning
from dcolbm.arrays import indicator, renumbered
from dcolbm.compiled import compiled
from dcolbm.data.shard import Shard, widened
from dcolbm.data.table import CountTable
from dcolbm.model.depth import Depths
from dcolbm.model.diversity import diversity
from dcolbm.parallel.executor import Executor
from dcolbm.results.abundances import Abundances, CommonTaxa


class _Part(NamedTuple):
    shares: NDArray
    richness: NDArray
    shannon: NDArray
    present: csr_array  # the samples that hold each taxon, (sample blocks, taxa)
    missing: csr_array  # and those that have no cell for it
    excerpt: tuple[NDArray, NDArray, NDArray]  # the chosen samples' taxa, shares and blocks


def abundances(
    table: CountTable,
    labels: tuple[NDArray, NDArray],
    depth: int,
    tables: tuple[NDArray, NDArray],
    executor: Executor,
) -> Abundances:
    """The taxa and the samples have these blocks, and are of these `tables` of a collection."""
    (taxa, samples), n_taxon_blocks = labels, int(labels[0].max()) + 1
    shape = (int(samples.max()) + 1, table.n_taxa)
    chosen = _subsample(samples, table.n_samples * tuning.MARKER_CELLS / table.n_nonzero)
    tasks = (
        (shard, taxa[shard.taxa], blocks, (n_taxon_blocks, shape[0]), depth, own)
        for shard, blocks, own in zip(
            table.shards, table.per_shard(samples), table.per_shard(chosen), strict=True
        )
    )
    present, missing, by_sample, excerpts = csr_array(shape, dtype=int), csr_array(shape), [], []
    for shard, part in zip(table.shards, executor.map(_part, tasks), strict=True):
        present += widened(part.present, shard.taxa, table.n_taxa)
        missing += widened(part.missing, shard.taxa, table.n_taxa)
        by_sample.append((part.shares, part.richness, part.shannon))
        excerpts.append(part.excerpt)
    shares, richness, shannon = map(np.concatenate, zip(*by_sample, strict=True))

    # A taxon belongs to one table, and is not depleted in the others.
    sizes = (indicator(tables[1], tables[1].max() + 1) @ indicator(samples, shape[0]).T).toarray()
    blocks, held = present.tocoo().coords
    measured = sizes[tables[0][held], blocks] - (missing[blocks, held] if missing.nnz else 0)
    # It is in a quarter of a union of blocks only if it is in a quarter of one of them.
    common = np.unique(held[present.data >= tuning.MARKER_PREVALENCE * measured])
    counts = CommonTaxa(
        common,
        (sizes[tables[0][common]] - missing[:, common].T).astype(np.int32),
        present[:, common].T.toarray().astype(np.int32),
        *_sorted_shares(common, table.n_taxa, *map(np.concatenate, zip(*excerpts, strict=True))),
        blocks=np.arange(shape[0]),
    )
    return Abundances(shares, richness, shannon, depth, counts)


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
        csr_array(present.T),
        indicator(blocks, shape[1]) @ missing,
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


def _sorted_shares(
    common: NDArray, n_taxa: int, taxa: NDArray, shares: NDArray, blocks: NDArray
) -> tuple[NDArray, NDArray, NDArray]:
    """The bounds of each `common` taxon's cells, and their shares in order with their blocks."""
    is_common = np.bincount(common, minlength=n_taxa) > 0
    kept = is_common[taxa]
    # One sort of packed keys is ten times as fast as a lexsort. Positive floats sort as their bits.
    keys = renumbered(is_common)[taxa[kept]].astype(np.uint64) << 39
    keys |= shares[kept].view(np.uint32).astype(np.uint64) << 8 | blocks[kept]
    keys.sort()
    bounds = np.searchsorted(keys, np.arange(len(common) + 1, dtype=np.uint64) << 39)
    in_order = ((keys >> 8) & (2**31 - 1)).astype(np.uint32).view(np.float32)
    return bounds, in_order, keys.astype(np.uint8)

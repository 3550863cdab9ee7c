"""The passes over a table that come before any EM."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array
from scipy.special import xlogy

from dcolbm.arrays import indicator
from dcolbm.data.shard import Shard
from dcolbm.data.table import CountTable
from dcolbm.inference.chunks import FeatureChunk, Layout
from dcolbm.parallel.executor import Executor


@dataclass(frozen=True)
class Measures:
    totals: csr_array  # Σ x, (n_taxa, n_studies)
    exposures: NDArray  # Σ of each exposure feature
    sample_margins: NDArray  # v
    constant: float  # Σ (h(x) + x log v), which no parameter changes


def missing_pairs(table: CountTable, studies: NDArray, executor: Executor) -> NDArray:
    """The pairs of taxon and study that have a missing cell, as `Layout` has them."""
    parts, n_studies = zip(table.shards, table.per_shard(studies), strict=True), studies.max() + 1
    tasks = [(shard, own, n_studies) for shard, own in parts if shard.source.n_missing]
    return np.unique(np.concatenate([np.zeros(0, int), *executor.map(_shard_pairs, tasks)]))


def _shard_pairs(shard: Shard, studies: NDArray, n_studies: int) -> NDArray:
    rows, columns = shard.load_masked()[1].tocoo().coords
    return np.unique(shard.taxa[columns].astype(int) * n_studies + studies[rows])


def measure(chunks: list[FeatureChunk], layout: Layout, executor: Executor) -> Measures:
    totals = csr_array((layout.n_studies, layout.n_taxa))
    exposures, margins, constant = np.zeros(layout.n_exposures), [], 0.0
    results = executor.map(_measure_chunk, [(chunk,) for chunk in chunks])
    for chunk, (sums, own_exposures, own_margins, own_constant) in zip(
        chunks, results, strict=True
    ):
        columns = chunk.columns[len(chunk.taxa) :][: len(own_exposures)] - layout.n_taxa
        totals += csr_array((sums.data, (columns[sums.row], chunk.taxa[sums.col])), totals.shape)
        exposures[columns] += own_exposures
        margins.append(own_margins)
        constant += own_constant
    return Measures(totals.T.tocsr(), exposures, np.concatenate(margins), constant)


def _measure_chunk(chunk: FeatureChunk) -> tuple[coo_array, NDArray, NDArray, float]:
    features, layout, x = chunk.features(), chunk.layout, chunk.x().matrix().astype(float)
    margins = features.times(np.ones((layout.n_studies, 1)), layout.n_taxa)[:, 0].astype(float)
    exposures = features.column_sums()[layout.n_taxa :]
    totals = indicator(layout.studies, layout.n_studies) @ x
    constant = layout.calibration.law.log_base(x.data) + xlogy(x.sum(axis=1), margins).sum()
    return totals.tocoo(), exposures[: layout.n_exposures], margins, float(constant)

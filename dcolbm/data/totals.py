"""One pass over a table's raw values: its totals by sample and by taxon."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dcolbm.data.shard import Shard
from dcolbm.data.table import CountTable
from dcolbm.model.depth import Depths
from dcolbm.parallel.executor import SERIAL, Executor


@dataclass(frozen=True)
class Totals:
    depths: Depths
    by_taxon: NDArray
    prevalence: NDArray  # the samples that hold each taxon

    @property
    def by_sample(self) -> NDArray:
        return self.depths.totals

    def subset(self, taxa: NDArray, samples: NDArray) -> "Totals":
        """What is left when only empty taxa and samples go."""
        return Totals(self.depths[samples], self.by_taxon[taxa], self.prevalence[taxa])


def table_totals(table: CountTable, executor: Executor = SERIAL) -> Totals:
    by_taxon, prevalence, depths = np.zeros(table.n_taxa), np.zeros(table.n_taxa, np.int64), []
    parts = executor.map(_shard_totals, [(shard,) for shard in table.shards])
    for shard, part in zip(table.shards, parts, strict=True):
        depths.append(part.depths)
        by_taxon[shard.taxa] += part.by_taxon
        prevalence[shard.taxa] += part.prevalence
    return Totals(Depths.joined(depths), by_taxon, prevalence)


def _shard_totals(shard: Shard) -> Totals:
    cells = shard.load()
    prevalence = np.bincount(cells.indices, minlength=cells.shape[1])
    return Totals(Depths.of(cells, shard.counts), cells.sum(axis=0), prevalence)

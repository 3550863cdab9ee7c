"""One pass over a table's raw values: its totals by sample and by taxon."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dcolbm.engine.executor import Executor
from dcolbm.model.depth import read_depths
from dcolbm.store.view import Shard, View


@dataclass(frozen=True)
class Survey:
    sample_totals: NDArray
    depths: NDArray  # reads: the totals, or an estimate where the table holds proportions
    taxon_totals: NDArray
    prevalence: NDArray  # the samples that hold each taxon

    def subset(self, taxa: NDArray, samples: NDArray) -> "Survey":
        """What is left when only empty taxa and samples go."""
        by_sample = self.sample_totals[samples], self.depths[samples]
        return Survey(*by_sample, self.taxon_totals[taxa], self.prevalence[taxa])


def survey(view: View, executor: Executor) -> Survey:
    taxon_totals, prevalence = np.zeros(view.n_taxa), np.zeros(view.n_taxa, np.int64)
    sample_totals, depths = [], []
    parts = executor.map(_survey_shard, [(shard,) for shard in view.shards])
    for shard, part in zip(view.shards, parts, strict=True):
        sample_totals.append(part.sample_totals)
        depths.append(part.depths)
        taxon_totals[shard.taxa] += part.taxon_totals
        prevalence[shard.taxa] += part.prevalence
    return Survey(np.concatenate(sample_totals), np.concatenate(depths), taxon_totals, prevalence)


def _survey_shard(shard: Shard) -> Survey:
    table = shard.load()
    totals = table.sum(axis=1)
    depths = totals.copy()
    if not shard.counts:
        depths[totals > 0] = read_depths(table[totals > 0], counts=False)
    prevalence = np.bincount(table.indices, minlength=table.shape[1])
    return Survey(totals, depths, table.sum(axis=0), prevalence)

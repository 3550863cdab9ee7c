"""What a result needs of the table beyond its blocks: the shares of reads, and the map."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from dcolbm.data.holdout import Hidden, restored
from dcolbm.data.totals import table_totals
from dcolbm.inference.problem import Problem
from dcolbm.model.depth import Depths
from dcolbm.model.diversity import common_depth
from dcolbm.model.hierarchy import Hierarchy
from dcolbm.parallel.executor import Executor
from dcolbm.pipeline.abundances import abundances
from dcolbm.pipeline.mapping import latent_map
from dcolbm.results.result import Result


def with_findings(
    result: Result,
    problem: Problem,
    depths: Depths,
    hidden: Hidden | None,
    executor: Executor,
    tree: Hierarchy | None = None,
) -> Result:
    """The map is scored on the `hidden` cells, and never sees them. The shares do."""
    table = restored(problem.table, hidden)
    labels = result.taxon_axis.labels, result.sample_axis.labels
    depth = common_depth(table_totals(table, executor).depths if hidden else depths)
    if all(shard.load().max() == 1 for shard in problem.table.pilot.table.shards):
        depth = 0  # To rarefy a table of presence would give every sample the same richness.
    return replace(
        result,
        abundances=abundances(table, labels, depth, _tables(result, problem), executor),
        latent=latent_map(result, problem, depths, tree, executor),
    )


def _tables(result: Result, problem: Problem) -> tuple[NDArray, NDArray]:
    """Of each taxon and each sample. Only a joint fit has more than one."""
    if result.record.is_joint:
        return problem.effects.totals.argmax(axis=1), result.scales.studies
    return np.zeros_like(result.taxon_axis.labels), np.zeros_like(result.sample_axis.labels)

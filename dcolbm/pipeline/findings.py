"""What a result needs of the table beyond its blocks: the shares of reads, and the map."""

from dataclasses import replace

import numpy as np

from dcolbm.arrays import indicator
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
    labels, studies = (result.taxon_axis.labels, result.sample_axis.labels), problem.layout.studies
    joint = result.record.in_collection and bool(studies.any())
    eligible = result.sample_axis.sizes
    if joint:  # A taxon belongs to one table, and is not depleted in the others.
        in_tables = indicator(studies, studies.max() + 1) @ np.eye(len(eligible))[labels[1]]
        eligible = problem.effects.totals.sign() @ in_tables
    table = restored(problem.table, hidden) if hidden else problem.table
    # To rarefy a table of presence would give every sample the same richness.
    presence = all(shard.load().max() == 1 for shard in table.pilot.table.shards)
    depth = (
        0 if presence else common_depth(table_totals(table, executor).depths if hidden else depths)
    )
    return replace(
        result,
        abundances=abundances(table, labels, depth, eligible, executor),
        latent=latent_map(problem, labels, depths, tree, joint, executor),
    )

"""The report's figures. Each takes a result and returns a Matplotlib figure, for `savefig`."""

from dcolbm.report.structure import composition, enrichment, merge_tree, rank_flow, table
from dcolbm.report.studies import partition, proportions
from dcolbm.report.trust import certainty, convergence, criterion, depths, variance

__all__ = [
    "certainty",
    "composition",
    "convergence",
    "criterion",
    "depths",
    "enrichment",
    "merge_tree",
    "partition",
    "proportions",
    "rank_flow",
    "table",
    "variance",
]

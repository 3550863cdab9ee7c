"""The report's figures. Each takes a result and returns a Matplotlib figure, for `savefig`."""

import inspect

from dcolbm.report.course import flows, front, network, shares_over_time, timelines
from dcolbm.report.graphs import adjacency, co_occurrence, connectivity, correlations
from dcolbm.report.structure import (
    composition,
    enrichment,
    merge_tree,
    rank_flow,
    sample_map,
    table,
)
from dcolbm.report.studies import partition, proportions
from dcolbm.report.trust import certainty, convergence, criterion, depths, stability, variance

__all__ = [
    "adjacency",
    "certainty",
    "co_occurrence",
    "composition",
    "connectivity",
    "convergence",
    "correlations",
    "criterion",
    "depths",
    "enrichment",
    "flows",
    "front",
    "merge_tree",
    "network",
    "partition",
    "proportions",
    "rank_flow",
    "sample_map",
    "shares_over_time",
    "stability",
    "table",
    "timelines",
    "variance",
]

_DOCSTRING = """{summary}

Parameters
----------
{parameters}

Returns
-------
matplotlib.figure.Figure

Examples
--------
>>> truth = dcolbm.simulate("table.tsv", samples=100, {design}, seed=1)
>>> {result}
>>> dcolbm.figures.{name}(result).savefig("{name}.png")
"""
_PARAMETERS = {
    "model": "model : dcolbm.Model",
    "collection": "collection : dcolbm.Collection",
    "dynamics": "dynamics : dcolbm.Dynamics",
    "network": "network : dcolbm.Network",
    "level": "level : {'type', 'block'}, optional\n    By default the types, if there are several.",
    "axis": "axis : {'samples', 'taxa'}, default 'samples'",
}
_COLLECTION = 'dcolbm.collection("table.tsv", metadata=truth / "metadata.tsv", by="study")'
_NETWORK = 'dcolbm.network("table.tsv", max_taxa=60)'
_OF_NODES = (
    f'dcolbm.fit({_NETWORK}.edges[["source", "target"]],\n'
    "...                     unipartite=True, directed=False)"
)
_RESULTS = {
    "partition": _COLLECTION,
    "proportions": f"{_COLLECTION}.models[0]",
    **dict.fromkeys(("co_occurrence", "correlations"), _NETWORK),
    **dict.fromkeys(("adjacency", "connectivity"), _OF_NODES),
}
_DYNAMICS = (
    'dcolbm.dynamics(dcolbm.fit("table.tsv"), metadata=truth / "metadata.tsv",\n'
    '...                          subject="subject", time="day")'
)
_MODEL = 'dcolbm.fit("table.tsv", taxonomy=truth / "taxonomy.tsv")'


def _document(name: str) -> None:
    """The figures are all called alike, so all but the first line of their help is shared."""
    figure = globals()[name]
    parameters = inspect.signature(figure).parameters
    timed = "dynamics" in parameters
    figure.__doc__ = _DOCSTRING.format(
        summary=figure.__doc__,
        parameters="\n".join(_PARAMETERS[each] for each in parameters),
        design="subjects=4" if timed else "studies=2",
        result=f"result = {_DYNAMICS if timed else _RESULTS.get(name, _MODEL)}",
        name=name,
    )


for _name in __all__:
    _document(_name)

"""The report's figures, in Matplotlib. Each draws a result, on an `ax` or a new figure."""

import inspect
from collections.abc import Callable
from typing import Any

from matplotlib.figure import Figure

from dcolbm.analysis.descriptions import BlockDescriptions
from dcolbm.errors import InputError
from dcolbm.report.chart import Chart
from dcolbm.report.charts import course, graphs, maps, structure, studies, taxa, trust
from dcolbm.report.drawing import draw
from dcolbm.results.result import Result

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
>>> result = {result}
>>> dcolbm.figures.{name}(result{more}).savefig("{name}.png")
"""
_PARAMETERS = {
    "model": "dcolbm.Model",
    "collection": "dcolbm.Collection",
    "dynamics": "dcolbm.Dynamics",
    "network": "dcolbm.Network",
    "placed": "pandas.DataFrame\n    What `dcolbm.assign` gave for this model.",
    "level": "{'type', 'block'} or None\n    None is the types, if there are several.",
    "by": "str\n    A column of the fit's metadata.",
    "rank": "str, optional\n    Such as 'phylum'. By default the genus.",
    "group": "str, optional\n    A category of the column that the dynamics were given as `by`.",
    "axes": "pair of int, optional\n    By default 1 and 2, unless others part the types better.",
    "axis": "{'samples', 'taxa'}, default 'samples'",
    "ax": "matplotlib.axes.Axes, optional\n    To draw on. Its figure is returned.",
}
_MODEL = (
    'dcolbm.fit("table.tsv", taxonomy=truth / "taxonomy.tsv",\n'
    '...                     metadata=truth / "metadata.tsv")'
)
_COLLECTION = 'dcolbm.collection("table.tsv", metadata=truth / "metadata.tsv", by="study")'
_NETWORK = 'dcolbm.network("table.tsv", max_taxa=60)'
_OF_NODES = (
    f'dcolbm.fit({_NETWORK}.edges[["source", "target"]],\n'
    "...                     unipartite=True, directed=False)"
)
_DYNAMICS = (
    'dcolbm.dynamics(dcolbm.fit("table.tsv"), metadata=truth / "metadata.tsv",\n'
    '...                          subject="subject", time="day")'
)


def _figure(
    chart: Callable[..., Chart], example: str = _MODEL, more: str = ""
) -> Callable[..., Figure]:
    """With the chart's parameters and an `ax`. Its help calls it on the `example` and `more`."""
    first, *others = inspect.signature(chart).parameters.values()
    describes = first.annotation is BlockDescriptions
    first = first.replace(name="model", annotation="dcolbm.Model") if describes else first
    ax = inspect.Parameter("ax", first.KEYWORD_ONLY, default=None, annotation="Axes | None")
    signature = inspect.Signature([first, *others, ax], return_annotation=Figure)

    def figure(*arguments: Any, **keywords: Any) -> Figure:
        given = signature.bind(*arguments, **keywords).arguments
        result, axes = given.pop(first.name), given.pop("ax", None)
        if not isinstance(result, Result if describes else first.annotation):
            raise InputError(f"{chart.__name__} takes a {_PARAMETERS[first.name]}")
        return draw(chart(BlockDescriptions(result) if describes else result, **given), axes)

    figure.__name__ = figure.__qualname__ = chart.__name__
    figure.__signature__ = signature  # type: ignore[attr-defined]
    figure.__doc__ = _DOCSTRING.format(
        summary=chart.__doc__,
        parameters="\n".join(f"{name} : {_PARAMETERS[name]}" for name in signature.parameters),
        design="subjects=4" if example == _DYNAMICS else "studies=2",
        result=example,
        name=chart.__name__,
        more=more,
    )
    return figure


sample_map = _figure(maps.sample_map)
new_samples = _figure(maps.new_samples, more=', result.predict("table.tsv")')
types_by = _figure(studies.types_by, more=', "study"')
composition = _figure(taxa.composition)
sample_bars = _figure(taxa.sample_bars, more=', rank="family"')
markers = _figure(taxa.markers)
heatmap = _figure(taxa.heatmap, more=', by="study"')
table = _figure(structure.table)
enrichment = _figure(structure.enrichment)
merge_tree = _figure(structure.merge_tree)
rank_flow = _figure(structure.rank_flow)
criterion = _figure(trust.criterion)
convergence = _figure(trust.convergence)
certainty = _figure(trust.certainty)
stability = _figure(trust.stability)
depths = _figure(trust.depths)
variance = _figure(trust.variance)
partition = _figure(studies.partition, _COLLECTION)
proportions = _figure(studies.proportions, f"{_COLLECTION}.models[0]")
timelines = _figure(course.timelines, _DYNAMICS)
flows = _figure(course.flows, _DYNAMICS)
shares_over_time = _figure(course.shares_over_time, _DYNAMICS)
network = _figure(course.network, _DYNAMICS)
front = _figure(course.front, _DYNAMICS)
co_occurrence = _figure(graphs.co_occurrence, _NETWORK)
correlations = _figure(graphs.correlations, _NETWORK)
adjacency = _figure(graphs.adjacency, _OF_NODES)
connectivity = _figure(graphs.connectivity, _OF_NODES)

__all__ = [name for name, each in list(globals().items()) if hasattr(each, "__signature__")]

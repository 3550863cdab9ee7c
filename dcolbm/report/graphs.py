"""Figures of networks."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.analysis.colours import block_colours
from dcolbm.analysis.descriptions import BlockDescriptions
from dcolbm.report.canvas import GREY, canvas, dividers
from dcolbm.results.network import NetworkResult
from dcolbm.results.result import Result


def adjacency(model: Result) -> Figure:
    """A network that was fitted as unipartite, reordered by blocks and binned."""
    blocks = BlockDescriptions(model).order(0)
    places = np.argsort(blocks)[model.heatmap.taxon_blocks]
    order = np.argsort(places, kind="stable")
    figure, axes = _square(model.heatmap.image[np.ix_(order, order)], "mean edge")
    groups = np.bincount(places), model.taxon_axis.numbers[blocks]
    dividers(axes, groups, groups)
    _name_ends(axes, model)
    return figure


def connectivity(model: Result) -> Figure:
    """α between each two blocks of a network that was fitted as unipartite."""
    order, law = BlockDescriptions(model).order(0), model.law
    unit = "mean weight" if law.needs_counts else "chance of an edge"
    figure, axes = _square(
        model.alpha[np.ix_(order, order)],
        "edges over those expected from the degrees" if law.margins else unit,
    )
    groups = np.ones(len(order)), model.taxon_axis.numbers[order]
    dividers(axes, groups, groups)
    _name_ends(axes, model)
    return figure


def correlations(network: NetworkResult) -> Figure:
    """SparCC's correlations, with the taxa in the order of their modules."""
    modules = network.nodes["module"].fillna(len(network.modules) + 1).to_numpy(int)
    order = np.lexsort((-network.nodes["degree"].to_numpy(int), modules))
    values = network.correlations.to_numpy() - np.eye(len(order))
    figure, axes = _square(values[np.ix_(order, order)], "correlation", signed=True)
    sizes = np.bincount(modules)[1:]
    groups = sizes, np.array([*network.modules["module"], "none"])[: len(sizes)]
    dividers(axes, groups, groups)
    axes.set(xlabel="taxa, by module", ylabel="taxa, by module")
    return figure


def co_occurrence(network: NetworkResult) -> Figure:
    """The taxa that have edges, in a ring of modules, with the strongest edges of each."""
    nodes, edges = network.nodes.query("degree > 0").set_index("taxon_id"), network.edges
    modules = nodes["module"].fillna(0).to_numpy(int)
    places = _in_discs(modules, nodes["degree"].to_numpy(int))
    ends = np.column_stack([nodes.index.get_indexer(edges[name]) for name in ("source", "target")])
    signs = np.repeat(edges["correlation"].to_numpy() > 0, 2)
    ranks = pd.Series(ends.ravel()).groupby([ends.ravel(), signs]).cumcount().to_numpy()
    shown = ranks.reshape(-1, 2).min(axis=1) < max(tuning.EDGES_SHOWN // max(len(nodes), 1), 1)
    figure, axes = canvas((5.6, 4.75), (0.1, 0.1, 0.1, 0.1))
    colours = np.where(edges["correlation"][shown] > 0, "#b2182b", "#2166ac")
    axes.add_collection(
        LineCollection(places[ends[shown]], colors=colours, linewidths=0.5, alpha=0.3)
    )
    palette = np.array([GREY, *block_colours(len(network.modules))])
    size = np.clip(4000 / max(len(nodes), 1), 6, 50)
    axes.scatter(
        places[:, 0],
        places[:, 1],
        size,
        palette[modules],
        zorder=2,
        edgecolors="white",
        linewidths=0.3,
    )
    for module in network.modules["module"]:
        centre = tuple(places[modules == module].mean(axis=0))
        axes.annotate(
            str(module),
            centre,
            weight="bold",
            ha="center",
            va="center",
            path_effects=[withStroke(linewidth=3, foreground="white")],
        )
    axes.set_aspect("equal")
    axes.set_axis_off()
    return figure


def _in_discs(groups: NDArray, degrees: NDArray) -> NDArray:
    """Each group as a sunflower with its hubs inside, and the discs in a ring."""
    groups = np.unique(groups, return_inverse=True)[1]
    ranks = pd.Series(-degrees).groupby(groups).rank(method="first").to_numpy()
    widths = 2.6 * np.sqrt(np.bincount(groups)) + 1
    angles = 2 * np.pi * (np.cumsum(widths) - widths / 2) / max(widths.sum(), 1)
    radius = max(widths.sum() / (2 * np.pi), 0.7 * widths.max(initial=0))
    points = radius * np.exp(1j * angles[groups]) + np.sqrt(ranks) * np.exp(2.39996j * ranks)
    return np.column_stack([points.imag, points.real])


def _square(values: NDArray, label: str, signed: bool = False) -> tuple[Figure, Axes]:
    figure, axes = canvas((5.6, 4.75), (0.6, 0.9, 0.55, 0.1))
    top = float(np.quantile(np.abs(values[values != 0]), 0.995)) if values.any() else 1
    colours, bottom = ("RdBu_r", -top) if signed else ("Blues", 0)
    shown = axes.imshow(values, colours, vmin=bottom, vmax=top, aspect="auto")
    figure.colorbar(shown, figure.add_axes((0.86, 0.2, 0.025, 0.65)), label=label).ax.tick_params(
        labelsize=8
    )
    return figure, axes


def _name_ends(axes: Axes, model: Result) -> None:
    directed = model.record.network == "directed"
    axes.set(
        xlabel="to block" if directed else "block", ylabel="from block" if directed else "block"
    )

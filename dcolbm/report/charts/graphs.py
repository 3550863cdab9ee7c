"""Networks."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.analysis.colours import GREY, numbered_colours
from dcolbm.analysis.descriptions import BlockDescriptions, clade_names, short
from dcolbm.arrays import indicator
from dcolbm.report.chart import (
    BLUES,
    DIVERGING,
    Chart,
    Image,
    Labels,
    Lines,
    Mark,
    Points,
    Scale,
    Shading,
    dividers,
    run_ticks,
    strokes,
)
from dcolbm.results.network import NetworkResult


def adjacency(fit: BlockDescriptions) -> Chart:
    """A network that was fitted as unipartite, reordered by blocks and binned."""
    heatmap, numbers = fit.model.heatmap, fit.model.taxon_axis.numbers
    order = np.argsort(np.argsort(fit.order(0))[heatmap.taxon_blocks], kind="stable")
    image, blocks = heatmap.image[np.ix_(order, order)], numbers[heatmap.taxon_blocks[order]]
    return _square("adjacency", image, blocks, "mean edge", _ends(fit))


def connectivity(fit: BlockDescriptions) -> Chart:
    """α between each two blocks of a network that was fitted as unipartite."""
    model, order = fit.model, fit.order(0)
    unit = "mean weight" if model.law.needs_counts else "chance of an edge"
    unit = "edges over those expected from the degrees" if model.law.margins else unit
    alpha, blocks = model.alpha[np.ix_(order, order)], model.taxon_axis.numbers[order]
    return _square("connectivity", alpha, blocks, unit, _ends(fit))


def correlations(network: NetworkResult) -> Chart:
    """SparCC's correlations, with the taxa in the order of their modules. Many are averaged."""
    modules = network.nodes["module"].fillna(len(network.modules) + 1).to_numpy(int)
    order = np.lexsort((-network.nodes["degree"].to_numpy(int), modules))
    values = (network.correlations.to_numpy() - np.eye(len(order)))[np.ix_(order, order)]
    groups = np.array([*network.modules["module"], "none"])[modules[order] - 1]
    names, titles = network.correlations.index[order], ("taxa, by module",) * 2
    if len(order) <= tuning.CORRELATIONS_SHOWN:
        return _square("correlations", values, groups, "correlation", titles, names)
    places = np.arange(len(order)) * tuning.CORRELATIONS_SHOWN // len(order)
    firsts = np.append(True, (np.diff(places) > 0) | (groups[1:] != groups[:-1]))
    bins = indicator(np.cumsum(firsts) - 1, firsts.sum())
    bins = bins / bins.sum(axis=1)[:, None]
    names = [f"{short(name)} and its neighbours" for name in names[firsts]]
    return _square(
        "correlations", bins @ values @ bins.T, groups[firsts], "mean correlation", titles, names
    )


def co_occurrence(network: NetworkResult) -> Chart:
    """The taxa that have edges, in a ring of modules, with the strongest edges of each."""
    nodes, edges = network.nodes.query("degree > 0"), network.edges
    modules, ids = nodes["module"].fillna(0).to_numpy(int), pd.Index(nodes["taxon_id"])
    places = _in_discs(modules, nodes["degree"].to_numpy(int)).round(2)
    ends = np.column_stack([ids.get_indexer(edges[name]) for name in ("source", "target")])
    positive = edges["correlation"].to_numpy() > 0
    ranks = (
        pd.Series(ends.ravel()).groupby([ends.ravel(), positive.repeat(2)]).cumcount().to_numpy()
    )
    shown = ranks.reshape(-1, 2).min(axis=1) < max(tuning.EDGES_SHOWN // max(len(nodes), 1), 1)
    signs = (("positive", positive, DIVERGING[-1]), ("negative", ~positive, DIVERGING[0]))
    marks: list[Mark | Image] = [
        Lines(
            *strokes(places[ends[shown & own]]), name=name, colour=colour, width=0.7, opacity=0.35
        )
        for name, own, colour in signs
    ]
    codes, clades = clade_names(nodes)
    size = float(np.clip(85 / np.sqrt(max(len(nodes), 1)), 4, 10))
    for module in np.unique(modules):
        own, where = modules == module, f"module {module}" if module else "no module"
        tips = [
            "\n".join(dict.fromkeys([clade, short(id_, 80), where]))
            for clade, id_ in zip(clades[codes[own]], ids[own], strict=True)
        ]
        colour = numbered_colours([module])[0] if module else GREY
        marks.append(Points(*places[own].T, colour=colour, size=size, tips=tips))
        if module:
            marks.append(Labels(*places[own].mean(axis=0)[:, None], texts=[str(module)]))
    hidden = Scale(hidden=True)
    return Chart("co_occurrence", edges[shown], marks, hidden, hidden, (520, 480), square=True)


def _in_discs(groups: NDArray, degrees: NDArray) -> NDArray:
    """Each group as a sunflower with its hubs inside, and the discs in a ring."""
    groups = np.unique(groups, return_inverse=True)[1]
    ranks = pd.Series(-degrees).groupby(groups).rank(method="first").to_numpy()
    widths = 2.6 * np.sqrt(np.bincount(groups)) + 1
    angles = 2 * np.pi * (np.cumsum(widths) - widths / 2) / max(widths.sum(), 1)
    radius = max(widths.sum() / (2 * np.pi), 0.7 * widths.max(initial=0))
    points = radius * np.exp(1j * angles[groups]) + np.sqrt(ranks) * np.exp(2.39996j * ranks)
    return np.column_stack([points.imag, points.real])


def _square(
    name: str,
    values: NDArray,
    groups: NDArray,
    unit: str,
    titles: tuple[str, ...],
    labels: pd.Index | list[str] | None = None,
) -> Chart:
    """Its rows and columns are in runs of the same `groups`."""
    labels = [f"block {each}" for each in groups] if labels is None else labels
    frame = pd.DataFrame(values.astype(np.float32), pd.Index(labels, name="from"), labels)
    top = float(np.quantile(np.abs(values[values != 0]), 0.995)) if values.any() else 1
    signed = "correlation" in unit
    shading = Shading(unit, DIVERGING, (-top, top)) if signed else Shading(unit, BLUES, (0, top))
    runs, names = pd.factorize(groups)
    sizes, end = np.bincount(runs), len(groups) - 0.5
    x = Scale(titles[0], (-0.5, end), run_ticks(sizes, names))
    y = Scale(titles[1], (end, -0.5), x.ticks)
    marks: list[Mark | Image] = [Image(frame, shading), dividers(sizes, sizes)]
    return Chart(name, frame.reset_index(allow_duplicates=True), marks, x, y, (540, 460))


def _ends(fit: BlockDescriptions) -> tuple[str, str]:
    directed = fit.model.record.network == "directed"
    return ("to block", "from block") if directed else ("block", "block")

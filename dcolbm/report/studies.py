"""Figures of a collection."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dcolbm.analysis.descriptions import short
from dcolbm.report.canvas import canvas, literal
from dcolbm.results.collection import CollectionResult
from dcolbm.results.result import Result

_MOST_NAMED = 60


def _heatmap(
    values: np.ndarray, names: list[str], label: str, bottom: float
) -> tuple[Figure, Axes]:
    height = float(np.clip(0.16 * len(names), 1.8, 7)) + bottom + 0.1
    figure, axes = canvas((5.8, height), (1.6, 0.95, bottom, 0.1))
    shown = axes.imshow(values, "Blues", vmin=0, aspect="auto", interpolation="nearest")
    named = names if len(names) <= _MOST_NAMED else []
    axes.set_yticks(range(len(named)), [literal(short(name, 24)) for name in named], fontsize=7)
    axes.set_ylabel("" if named else f"{len(names)} tables")
    bar = figure.add_axes((0.86, 1 - 1.7 / height, 0.025, 1.5 / height))
    figure.colorbar(shown, bar, label=label).ax.tick_params(labelsize=8)
    return figure, axes


def proportions(model: Result, axis: str = "samples") -> Figure:
    """For one group of a collection: the share of each table's `samples`, or `taxa`, by block."""
    counts = getattr(model, axis).groupby(["table", "block"]).size().unstack(fill_value=0)
    counts = counts[counts.sum(axis=1) > 0]
    shares = counts.div(counts.sum(axis=1), axis=0)
    shares = shares.iloc[np.argsort(shares.to_numpy().argmax(axis=1), kind="stable")]
    figure, axes = _heatmap(shares.to_numpy(float), list(shares.index), f"share of {axis}", 0.55)
    step = 1 + shares.shape[1] // 20
    axes.set_xticks(range(0, shares.shape[1], step), shares.columns[::step])
    axes.set_xlabel("sample block" if axis == "samples" else "taxon block")
    return figure


def partition(collection: CollectionResult) -> Figure:
    """The dissimilarities between the tables, with each group in a frame."""
    names = [name for group in collection.groups for name in group]
    values = np.sqrt(collection.dissimilarities.loc[names, names].to_numpy())
    figure, axes = _heatmap(
        values, names, "√ dissimilarity", 1.3 if len(names) <= _MOST_NAMED else 0.2
    )
    axes.set_xticks(
        axes.get_yticks(),
        [label.get_text() for label in axes.get_yticklabels()],
        fontsize=7,
        rotation=90,
    )
    first = -0.5
    for size in map(len, collection.groups):
        corners = first + size * np.array([[0, 1, 1, 0, 0], [0, 0, 1, 1, 0]])
        axes.plot(*corners, color="#D55E00", linewidth=1.5, clip_on=False)
        first += size
    return figure

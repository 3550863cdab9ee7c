"""What every figure shares. Figures are made without pyplot, so they need no display."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from numpy.typing import NDArray

from dcolbm.results.result import Result

GREY = "#bbbbbb"
Groups = tuple[NDArray, NDArray]  # their sizes and their names


def canvas(
    size: tuple[float, float] = (4.4, 3.0),
    margins: tuple[float, float, float, float] = (0.75, 0.15, 0.55, 0.15),
) -> tuple[Figure, Axes]:
    """Sizes are in inches; margins are left, right, bottom and top. A layout engine is too slow."""
    figure, (width, height), (left, right, bottom, top) = Figure(size), size, margins
    axes = figure.add_axes(
        (left / width, bottom / height, 1 - (left + right) / width, 1 - (bottom + top) / height)
    )
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=8)
    return figure, axes


def colour_key(axes: Axes, names: list[str], colours: list[str], title: str | None = None) -> None:
    """To the right of the axes."""
    axes.legend(
        [Patch(color=colour) for colour in colours],
        list(map(literal, names)),
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        fontsize=7,
        title=title,
        title_fontsize=7,
    )


def dividers(axes: Axes, rows: Groups, columns: Groups) -> None:
    """Lines between the groups of an image's rows and columns, and the names of those with room."""
    for (sizes, names), line, ticks in (
        (rows, axes.axhline, axes.set_yticks),
        (columns, axes.axvline, axes.set_xticks),
    ):
        ends, roomy = np.cumsum(sizes) - 0.5, sizes >= sizes.sum() / 32
        for end in ends[:-1]:
            line(end, color="#444444", linewidth=0.4)
        ticks((ends - sizes / 2)[roomy], names[roomy], fontsize=7)


def raw(figure: Figure, model: Result) -> Figure:
    """A figure of the table as it was given. It says so if the model is adjusted."""
    return _marked(figure, model, "raw: not adjusted for {}")


def adjusted(figure: Figure, model: Result) -> Figure:
    """A figure of the model. It says so if that is adjusted."""
    return _marked(figure, model, "adjusted for {}")


def _marked(figure: Figure, model: Result, mark: str) -> Figure:
    if column := model.record.adjusted_for:
        figure.set_label(mark.format(column))
        figure.text(0.01, 0.01, literal(figure.get_label()), fontsize=7, color="#555555")
    return figure


def literal(text: object) -> str:
    """Users' text, which Matplotlib must not take for a formula."""
    return str(text).replace("$", r"\$")

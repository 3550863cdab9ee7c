"""Charts in Matplotlib. It needs no pyplot, and so no display."""

from functools import singledispatch
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from dcolbm.report.chart import (
    SYMBOLS,
    Bars,
    Chart,
    Image,
    Labels,
    Lines,
    Mark,
    Points,
    Scale,
    Shading,
    Shapes,
)

_PIXELS, _POINT = 96, 0.75  # in an inch, and in points
_MARKERS = dict(zip(SYMBOLS, "oDs^X", strict=True))


def draw(chart: Chart, axes: Axes | None = None) -> Figure:
    """On these axes, or on a figure of its own."""
    names = [each.name for each in chart.marks if isinstance(each, Mark) and each.name]
    columns = 1 + len(names) * 16 // int(chart.height)
    if axes is None:
        width = chart.size[0] + columns * (50 + 5 * max(map(len, names), default=-10))
        figure = Figure((width / _PIXELS, chart.height / _PIXELS), layout="constrained")
        axes = figure.subplots()
    handles = [_draw(mark, axes) for mark in chart.marks]
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=8)
    _scale(axes, "x", chart.x)
    _scale(axes, "y", chart.y)
    if chart.square:
        axes.set_aspect("equal", "box" if chart.x.limits else "datalim")
    if names:
        named = [h for h, m in zip(handles, chart.marks, strict=True) if getattr(m, "name", None)]
        shaded = any(getattr(each, "shading", None) for each in chart.marks)
        place: dict[str, Any] = {
            "loc": "upper left",
            "bbox_to_anchor": (1.2 if shaded else 1, 1),
            "ncols": columns,
        }
        axes.legend(named, map(_literal, names), frameon=False, fontsize=7, **place)
    axes.set_title(_literal("; ".join(chart.notes)), loc="right", fontsize=7, color="#555555")
    root = axes.figure.figure
    assert isinstance(root, Figure)
    return root


def _scale(axes: Axes, name: str, scale: Scale) -> None:
    axis = getattr(axes, f"{name}axis")
    axis.set_label_text(_literal(scale.title), fontsize=9)
    if scale.log:
        axes.set(**{f"{name}scale": "log"})
    if scale.ticks is not None:
        labels = list(map(_literal, scale.ticks.values()))
        axis.set_ticks(list(scale.ticks), labels, fontsize=7, rotation=90 * scale.upright)
    if scale.limits:
        axes.set(**{f"{name}lim": scale.limits})
    if scale.hidden:
        axis.set_visible(False)
        axes.spines["bottom" if name == "x" else "left"].set_visible(False)


@singledispatch
def _draw(mark: Mark | Image, axes: Axes) -> Any:
    """Returns what stands for the mark in a legend."""
    raise NotImplementedError


@_draw.register
def _points(mark: Points, axes: Axes) -> Any:
    style: dict[str, Any] = {"color": mark.colour, "linewidths": 0}
    if mark.hollow:
        style = {"facecolors": "none", "edgecolors": mark.colour}
    elif mark.shading:
        style = {"c": mark.values, "edgecolors": "#777777", "linewidths": 0.3}
        style |= _shaded(mark.shading, axes)
    area, marker = (mark.size * _POINT) ** 2, _MARKERS[mark.symbol]
    return axes.scatter(mark.x, mark.y, area, marker=marker, alpha=mark.opacity, zorder=3, **style)


@_draw.register
def _lines(mark: Lines, axes: Axes) -> Any:
    style = {"color": mark.colour, "linewidth": mark.width * _POINT, "alpha": mark.opacity}
    return axes.plot(mark.x, mark.y, "--" if mark.dashed else "-", **style)[0]  # type: ignore[arg-type]


@_draw.register
def _shapes(mark: Shapes, axes: Axes) -> Any:
    pieces = np.split(np.column_stack([mark.x, mark.y]), np.flatnonzero(np.isnan(mark.x)) + 1)
    outlines = [each[:-1] for each in pieces[:-1]]
    shapes = PolyCollection(outlines, facecolors=mark.colour, alpha=mark.opacity, linewidths=0)
    return axes.add_collection(shapes)


@_draw.register
def _bars(mark: Bars, axes: Axes) -> Any:
    if mark.flat:
        return axes.barh(mark.y, mark.x, mark.width, mark.starts, color=mark.colour)
    return axes.bar(mark.x, mark.y, mark.width, mark.starts, color=mark.colour)


@_draw.register
def _labels(mark: Labels, axes: Axes) -> None:
    anchor = {"left": "right", "right": "left"}.get(mark.side, "center")
    halo = [withStroke(linewidth=2.5, foreground="white")]
    for x, y, text in zip(mark.x, mark.y, mark.texts, strict=True):
        axes.text(x, y, _literal(text), ha=anchor, va="center", size=8, path_effects=halo, zorder=4)


@_draw.register
def _image(mark: Image, axes: Axes) -> None:
    values = mark.values.to_numpy(float) if mark.shown is None else mark.shown
    axes.imshow(values, aspect="auto", interpolation="nearest", **_shaded(mark.shading, axes))


def _shaded(shading: Shading, axes: Axes) -> dict[str, Any]:
    """Draws the colour bar, and returns the keywords for what it explains."""
    colours = LinearSegmentedColormap.from_list("", shading.colours)
    norm = Normalize(*shading.limits)
    bar = axes.figure.colorbar(
        ScalarMappable(norm, colours), axes.inset_axes((1.02, 0.2, 0.03, 0.6))
    )
    bar.set_label(_literal(shading.title), fontsize=8)
    bar.ax.tick_params(labelsize=7)
    if shading.ticks:
        shown = {at: text for at, text in shading.ticks.items() if 0 <= norm(at) <= 1}
        bar.set_ticks(list(shown), labels=list(shown.values()))
    return {"cmap": colours, "norm": norm}


def _literal(text: str) -> str:
    """Users' text, which Matplotlib must not take for a formula."""
    return text.replace("$", r"\$")

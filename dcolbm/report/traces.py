"""Charts as Plotly's traces and layouts, for the page."""

import html
import re
from functools import singledispatch
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dcolbm.io.spreadsheet import tsv_text
from dcolbm.report.chart import (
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
    Ticks,
)

Json = dict[str, Any]
_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f]")  # which no SVG file may hold


def plotted(chart: Chart) -> Json:
    """With its numbers as a TSV file."""
    marks = [_trace(mark) for mark in chart.marks]
    layout = {"xaxis": _axis(chart.x), "yaxis": _axis(chart.y), "height": chart.height}
    if chart.square:
        layout["yaxis"] |= {"scaleanchor": "x"}  # type: ignore[operator]
    if chart.notes:
        layout["title"] = {"text": literal("; ".join(chart.notes))}
    files = {"name": chart.name, "tsv": tsv_text(chart.table)}
    return {"data": marks, "layout": layout, "width": chart.size[0], **files}


def literal(text: object) -> str:
    """Users' text, in which Plotly must find no tags."""
    return _CONTROLS.sub(" ", html.escape(str(text), quote=False)).replace("\n", "<br>")


def listed(values: ArrayLike, digits: int = 4) -> Any:
    """With so many significant digits of the largest, and None for NaN."""
    numbers = np.asarray(values, float)
    largest = np.abs(numbers[known := np.isfinite(numbers)]).max(initial=0)
    numbers = numbers.round(np.clip(digits - int(np.log10(largest or 1)), 0, 30))
    return np.where(known, numbers.astype(object), None).tolist()  # type: ignore[call-overload]


def shades(shading: Shading) -> Json:
    stops = np.linspace(0, 1, len(shading.colours)).tolist()
    bar = {"title": {"text": literal(shading.title), "side": "right"}, **_ticks(shading.ticks)}
    return {
        "colorscale": list(zip(stops, shading.colours, strict=True)),
        "colorbar": bar | {"thickness": 10, "outlinewidth": 0, "len": 220, "lenmode": "pixels"},
    }


def _ticks(ticks: Ticks | None) -> Json:
    if ticks is None:
        return {}
    return {"tickvals": list(map(float, ticks)), "ticktext": list(map(literal, ticks.values()))}


def _axis(scale: Scale) -> Json:
    axis = {"title": {"text": literal(scale.title)}, "visible": not scale.hidden}
    axis |= (
        {"type": "log", "tickformat": ",", "minorloglabels": "complete"}
        if scale.log
        else {"type": "linear"}
    )
    axis |= _ticks(scale.ticks) | {"tickangle": -90 * scale.upright}
    return axis | ({"range": listed(scale.limits, 9)} if scale.limits else {})


def _common(mark: Mark) -> Json:
    tips = None if mark.tips is None else list(map(literal, mark.tips))
    return {
        "x": listed(mark.x, 8),
        "y": listed(mark.y, 8),
        "name": literal(mark.name or ""),
        "showlegend": bool(mark.name),
        "opacity": mark.opacity,
        "hovertext": tips,
        "hoverinfo": "text" if tips else "skip",
    }


@singledispatch
def _trace(mark: Mark | Image) -> Json:
    raise NotImplementedError


@_trace.register
def _points(mark: Points) -> Json:
    symbol = f"{mark.symbol}-open" if mark.hollow else mark.symbol
    outline = {"width": 2 if mark.hollow else 0.4 * bool(mark.shading), "color": "#777777"}
    marker = {"color": mark.colour, "size": listed(mark.size), "symbol": symbol, "line": outline}
    if mark.shading and mark.values is not None:
        low, high = mark.shading.limits
        marker |= shades(mark.shading) | {"color": listed(mark.values), "cmin": low, "cmax": high}
    return _common(mark) | {"mode": "markers", "marker": marker | {"opacity": 1}}


@_trace.register
def _lines(mark: Lines) -> Json:
    line = {"color": mark.colour, "width": mark.width, "dash": "dash" if mark.dashed else "solid"}
    return _common(mark) | {"mode": "lines", "line": line}


@_trace.register
def _shapes(mark: Shapes) -> Json:
    return _common(mark) | {"mode": "none", "fill": "toself", "fillcolor": mark.colour}


@_trace.register
def _bars(mark: Bars) -> Json:
    shape = {"base": listed(mark.starts), "width": mark.width, "orientation": "vh"[mark.flat]}
    marker = {"color": mark.colour, "line": {"width": 0}}
    return _common(mark) | shape | {"type": "bar", "marker": marker}


@_trace.register
def _labels(mark: Labels) -> Json:
    texts = {"text": list(map(literal, mark.texts)), "textposition": f"middle {mark.side}"}
    font = {"size": 12, "color": "#1a1a1a", "shadow": "0 0 3px white, 0 0 3px white"}
    return _common(mark) | texts | {"mode": "text", "textfont": font, "cliponaxis": False}


@_trace.register
def _image(mark: Image) -> Json:
    """The page makes each cell's tip from the `meta`, which is far smaller."""
    values, (low, high) = mark.values.to_numpy(float), mark.shading.limits
    shown = np.clip(values if mark.shown is None else mark.shown, low, high)
    rows, columns = (list(map(literal, each)) for each in mark.values.axes)
    meta = {"rows": rows, "columns": columns, "values": listed(values)}
    colours = shades(mark.shading) | {"zmin": low, "zmax": high}
    return {"type": "heatmap", "z": listed(shown, 2), "hoverinfo": "text", "meta": meta} | colours

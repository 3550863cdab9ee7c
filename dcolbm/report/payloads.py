"""What the page's script is given: JSON, gzipped and in base 64, in which no text is markup."""

import base64
import gzip
import json
from collections.abc import Container
from typing import Any

import numpy as np

from dcolbm import tuning
from dcolbm.data.variables import Variable
from dcolbm.io.spreadsheet import tsv_cells
from dcolbm.report.chart import Chart
from dcolbm.report.charts.maps import Amounts, Categories, SampleMap
from dcolbm.report.listings import PageTable
from dcolbm.report.traces import Json, listed, literal, plotted, shades


def of_chart(chart: Chart) -> str:
    return _packed(plotted(chart))


def of_listing(listing: PageTable) -> str:
    rows = listing.rows.to_json(orient="values", double_precision=15)
    head = json.dumps({"columns": list(listing.rows), "names": listing.names})
    return _squeezed(f'{head[:-1]}, "rows": {rows}}}')


def of_map(shown: SampleMap, compared: list[Variable]) -> str:
    """The chart with no marks, and what the script makes them from."""
    ids = shown.table["sample_id"].tolist()
    points = {
        "ids": ids,
        "tips": list(map(literal, ids)),
        "places": listed(shown.places[:, : tuning.MAP_AXES_SHOWN].T),
        "titles": shown.axis_titles[: tuning.MAP_AXES_SHOWN],
        "axes": shown.axes,
        "size": shown.point_size,
        "colourings": [
            _colouring(*each, shown.table.columns) for each in shown.colourings(compared)
        ],
    }
    chart = plotted(shown.chart([]))
    # The script adds the colouring's column to each line. An id may hold a line break.
    lines = zip(tsv_cells(ids), shown.table.iloc[:, 1:].astype(str).to_numpy(), strict=True)
    tsv = ["\t".join(shown.table), *("\t".join([id_, *rest]) for id_, rest in lines)]
    return _packed(chart | points | {"tsv": tsv})


def _colouring(kind: str, colouring: Categories | Amounts, taken: Container[str]) -> Json:
    title = colouring.title
    own: Json = {
        "kind": kind,
        "title": title,
        "tip": literal(title),
        "heading": tsv_cells([f"{title} shown" if title in taken else title])[0],
    }
    if isinstance(colouring, Amounts):
        low, high = (shading := colouring.shading).limits
        marker = shades(shading) | {"cmin": low, "cmax": high}
        return own | {"values": listed(colouring.cells, 6), "log": colouring.log, "marker": marker}
    cells = tsv_cells([*colouring.labels[:-1], ""])
    parts = (map(literal, colouring.labels), cells, colouring.colours, colouring.symbols)
    groups = [
        dict(zip(("name", "cell", "color", "symbol"), each, strict=True))
        for each in zip(*parts, strict=True)
    ]
    return own | {
        "codes": np.asarray(colouring.codes).tolist(),
        "groups": groups,
        "numbers": colouring.numbers,
    }


def _packed(value: Any) -> str:
    return _squeezed(
        json.dumps(value, separators=(",", ":"), allow_nan=False, default=np.generic.item)
    )


def _squeezed(text: str) -> str:
    return base64.b64encode(gzip.compress(text.encode(), 1, mtime=0)).decode()

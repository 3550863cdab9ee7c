"""The groups in each value of a column, such as each study, and the tables of a collection."""

from dataclasses import replace

import numpy as np
import pandas as pd

from dcolbm.analysis.colours import RED
from dcolbm.analysis.descriptions import BlockDescriptions, short
from dcolbm.data.variables import Variable
from dcolbm.errors import InputError
from dcolbm.report.chart import BLUES, Chart, Image, Lines, Scale, Shading, stacked, strokes
from dcolbm.report.charts.common import adjusted, grouping
from dcolbm.results.collection import CollectionResult

_MOST_NAMED = 60


def types_by(fit: BlockDescriptions, by: str | Variable, level: str | None = None) -> Chart:
    """The share of each type, or block, among the samples with each value of a column."""
    values, groups = grouping(fit, None, by), fit.level(level).grouping
    counts = values.crossed(groups)
    sizes = counts.sum(axis=1)
    labels = [f"{short(label, 28)} (n = {n:,})" for label, n in sizes.items()]
    shares = counts.div(sizes, axis=0).set_axis(labels)
    marks = stacked(shares, groups.colours, "these samples", flat=True)
    x, y = Scale.of_shares("share of the samples"), Scale.of_rows(labels, short(values.title))
    size = (600, max(20 * len(labels), 90) + 70)
    table = counts.reset_index(allow_duplicates=True)
    return adjusted(Chart(f"{groups.title}s_by_column", table, marks, x, y, size), fit)


def proportions(fit: BlockDescriptions, axis: str = "samples") -> Chart:
    """For one group of a collection: the share of each table's `samples`, or `taxa`, by block."""
    if axis not in ("samples", "taxa") or not fit.model.record.in_collection:
        raise InputError("this takes a group of a collection, and the axis 'samples' or 'taxa'")
    counts = getattr(fit.model, axis).groupby(["table", "block"]).size().unstack(fill_value=0)
    counts = counts[counts.sum(axis=1) > 0]
    shares = counts.div(counts.sum(axis=1), axis=0)
    shares = shares.iloc[np.argsort(shares.to_numpy().argmax(axis=1), kind="stable")]
    step = 1 + shares.shape[1] // 20
    ticks = {float(k): str(shares.columns[k]) for k in range(0, shares.shape[1], step)}
    x = Scale("sample block" if axis == "samples" else "taxon block", ticks=ticks)
    return replace(
        _of_tables(f"proportions_of_{axis}", shares.add_prefix("block "), f"share of its {axis}"),
        x=x,
    )


def partition(collection: CollectionResult) -> Chart:
    """The dissimilarities between the tables, with each group in a frame."""
    names = [name for group in collection.groups for name in group]
    roots = np.sqrt(collection.dissimilarities.loc[names, names])
    chart, sizes = (
        _of_tables("dissimilarities", roots, "√ dissimilarity"),
        np.array(list(map(len, collection.groups))),
    )
    corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)])
    frames = (
        end - size - 0.5 + size * corners for size, end in zip(sizes, sizes.cumsum(), strict=True)
    )
    marks = [*chart.marks, Lines(*strokes(frames), colour=RED, width=2.5)]
    x = Scale(limits=(-0.5, len(names) - 0.5), ticks=chart.y.ticks, upright=True)
    return replace(chart, marks=marks, x=x)


def _of_tables(name: str, values: pd.DataFrame, title: str) -> Chart:
    rows = Scale.of_rows(short(each, 24) for each in values.index)
    if len(values) > _MOST_NAMED:
        rows = replace(rows, title=f"{len(values)} tables", ticks={})
    values = values.astype(np.float32).rename_axis("table")
    image = Image(values, Shading(title, BLUES, (0, float(values.max(axis=None)) or 1)))
    size = (560, float(np.clip(15 * len(values), 220, 900)) + 70)
    return Chart(name, values.reset_index(allow_duplicates=True), [image], y=rows, size=size)

"""The blocks, and how they are related."""

from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm.analysis.clades import main_blocks
from dcolbm.analysis.colours import numbered_colours
from dcolbm.analysis.descriptions import BlockDescriptions, short
from dcolbm.errors import InputError
from dcolbm.report.chart import (
    DIVERGING,
    Chart,
    Image,
    Labels,
    Lines,
    Mark,
    Scale,
    Shading,
    Shapes,
    dividers,
    log_shares,
    of_shares,
    run_ticks,
    strokes,
)
from dcolbm.report.charts.common import adjusted, raw, taxon_block_labels

_COLUMN = 0.08  # half the width of a rank's column, where ranks are 1 apart
_SPACE = 0.004  # between its blocks


def table(fit: BlockDescriptions, level: str | None = "block") -> Chart:
    """The whole table, reordered by blocks and binned."""
    heatmap, own, blocks = fit.model.heatmap, fit.level(level), fit.order(0)
    of_rows, of_columns = (
        np.argsort(blocks)[heatmap.taxon_blocks],
        own.of_block[heatmap.sample_blocks],
    )
    rows = np.argsort(of_rows, kind="stable")
    columns = np.argsort(fit.level("block").of_block[heatmap.sample_blocks], kind="stable")
    numbers = fit.model.taxon_axis.numbers[blocks]
    shares = pd.DataFrame(
        heatmap.image[np.ix_(rows, columns)] ** 2,
        pd.Index([f"taxon block {k}" for k in numbers[of_rows[rows]]], name="taxa"),
        [own.groups[k].title for k in of_columns[columns]],
    )
    top = np.quantile(heatmap.image[heatmap.image > 0], 0.995) ** 2
    image = Image(shares, of_shares(f"typical share of {fit.unit}", top, 4), log_shares(shares))
    heights, widths = np.bincount(of_rows), np.bincount(of_columns)
    x = Scale(f"samples, by {own.name}", (-0.5, len(columns) - 0.5), run_ticks(widths, own.numbers))
    y = Scale("taxa, by block", (len(rows) - 0.5, -0.5), run_ticks(heights, numbers))
    marks: list[Mark | Image] = [image, dividers(heights, widths)]
    return raw(Chart("table", shares.reset_index(), marks, x, y, (620, 500)), fit)


def enrichment(fit: BlockDescriptions, level: str | None = "block") -> Chart:
    """Each taxon block's abundance in each sample block or type, against its mean."""
    model, own, rows = fit.model, fit.level(level), fit.order(0)
    folds = model.blocks["enrichment"].to_numpy().reshape(model.sums.shape)
    members = np.eye(len(own.groups))[own.of_block]
    folds = (folds * model.exposure) @ members / np.maximum(model.exposure @ members, 1e-300)
    names = pd.Index(taxon_block_labels(fit), name="taxon block")[rows]
    folds = pd.DataFrame(folds[rows].astype(np.float32), names, own.grouping.labels)
    ticks = {-4.0: "1/16", -2: "1/4", 0: "1", 2: "4", 4: "16"}
    image = Image(
        folds,
        Shading("enrichment", DIVERGING, (-4, 4), ticks),
        np.log2(np.maximum(folds.to_numpy(), 1e-3)),
    )
    x, y = Scale.of_columns(short(each, 40) for each in folds), Scale.of_rows(names, "taxon blocks")
    size = (max(14 * folds.shape[1], 200) + 320, max(14 * len(rows), 220) + 50)
    return adjusted(Chart("enrichment", folds.reset_index(), [image], x, y, size), fit)


def merge_tree(fit: BlockDescriptions, axis: str = "samples") -> Chart:
    """The order in which the blocks of the `samples`, or of the `taxa`, would merge."""
    if axis not in ("samples", "taxa"):
        raise InputError(f"axis must be 'samples' or 'taxa', not {axis!r}")
    order, merges = fit.order(k := int(axis == "samples")), fit.model.merge_trees[k]
    heights = np.maximum.accumulate(np.log10(np.maximum(merges[:, 2], 1)))
    floor = heights.min(initial=np.inf) - 0.2 if len(merges) else 0.0
    places, reached, paths = np.argsort(order).astype(float), np.full(len(order), floor), []
    for (a, b), height in zip(merges[:, :2].astype(int), heights, strict=True):
        x, y = (reached[a], height, height, reached[b]), places[[a, a, b, b]]
        paths.append(np.column_stack([x, y]))
        places[a], reached[a] = (places[a] + places[b]) / 2, height
    labels = taxon_block_labels(fit)
    if axis == "samples":
        level = fit.level("block")
        labels = [short(level.groups[each].label, 40) for each in level.of_block]
    losses = Scale("log₁₀ of the loss", (floor, reached.max() + 0.1))
    rows, size = (
        Scale.of_rows(labels[block] for block in order),
        (520, max(14 * len(order), 140) + 70),
    )
    numbers = fit.model.merges.query("axis == @axis")
    return adjusted(
        Chart(
            f"merges_of_{axis}", numbers, [Lines(*strokes(paths), width=1.2)], losses, rows, size
        ),
        fit,
    )


def rank_flow(fit: BlockDescriptions) -> Chart:
    """Where the taxa go as each clade's main block gives way, rank by rank, to their own."""
    order, n_taxa = fit.order(0), len(fit.model.taxon_axis.labels)
    levels = {name: np.argsort(order)[blocks] for name, blocks in main_blocks(fit.model).items()}
    numbers, n_blocks = fit.model.taxon_axis.numbers[order], len(order)
    sizes = np.array([np.bincount(each, minlength=n_blocks) / n_taxa for each in levels.values()])
    tops = np.cumsum(sizes + _SPACE * (sizes > 0), axis=1) - sizes

    bands: list[list[NDArray]] = [[] for _ in order]
    for x, (before, after) in enumerate(pairwise(levels.values())):
        flows = (
            np.bincount(before * n_blocks + after, minlength=n_blocks**2).reshape(n_blocks, -1)
            / n_taxa
        )
        leaving = tops[x][:, None] + np.cumsum(flows, axis=1) - flows
        arriving = tops[x + 1] + np.cumsum(flows, axis=0) - flows
        for a, b in np.argwhere(flows > 0.002):
            bands[b].append(
                _band(
                    (x + _COLUMN, x + 1 - _COLUMN), (leaving[a, b], arriving[a, b]), flows[a, b], 8
                )
            )
    marks: list[Mark | Image] = []
    for block, colour in enumerate(numbered_colours(numbers)):
        boxes = [
            _band((x - _COLUMN, x + _COLUMN), (tops[x, block],) * 2, sizes[x, block], 2)
            for x in np.flatnonzero(sizes[:, block])
        ]
        marks += [
            Shapes(*strokes(bands[block]), colour=colour, opacity=0.35),
            Shapes(*strokes(boxes), colour=colour),
        ]
    roomy = columns, blocks = np.nonzero(sizes > 0.03)
    texts = list(map(str, numbers[blocks]))
    marks.append(Labels(columns + _COLUMN, (tops + sizes / 2)[roomy], texts=texts, side="right"))
    shares = pd.DataFrame(sizes.T, pd.Index(numbers, name="taxon_block"), list(levels))
    ranks = Scale("", (-0.2, len(levels) - 0.65), dict(enumerate(levels)))
    y = Scale(limits=(1.01 + _SPACE * n_blocks, 0), hidden=True)
    return adjusted(Chart("rank_flow", shares.reset_index(), marks, ranks, y, (680, 400)), fit)


def _band(x: tuple[float, float], tops: tuple[float, ...], height: float, steps: int) -> NDArray:
    """The outline of one that eases from its first top to its last."""
    ease = (1 - np.cos(np.linspace(0, np.pi, steps))) / 2
    edge = np.column_stack([np.linspace(*x, steps), tops[0] + ease * (tops[1] - tops[0])])
    return np.vstack([edge, (edge + (0, height))[::-1]]).round(4)

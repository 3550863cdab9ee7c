"""Figures of what was found."""

import numpy as np
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.analysis.clades import main_blocks
from dcolbm.analysis.colours import block_colours
from dcolbm.analysis.descriptions import BlockDescriptions, short
from dcolbm.report.canvas import GREY, adjusted, canvas, colour_key, dividers, literal, raw
from dcolbm.results.result import Result


def _described(model: Result | BlockDescriptions) -> BlockDescriptions:
    return model if isinstance(model, BlockDescriptions) else BlockDescriptions(model)


def _sample_labels(described: BlockDescriptions, order: list[int]) -> list[str]:
    numbers = described.model.sample_axis.numbers
    return [literal(f"{described.sample_name(block)}  {numbers[block]}") for block in order]


def table(model: Result | BlockDescriptions) -> Figure:
    """The table, reordered by blocks and binned."""
    described = _described(model)
    fitted, heatmap = described.model, described.model.heatmap
    figure, axes = canvas((5.6, 5.0), (0.6, 0.9, 0.55, 0.1))
    places = [
        np.argsort(described.order(axis))[blocks]
        for axis, blocks in enumerate((heatmap.taxon_blocks, heatmap.sample_blocks))
    ]
    image = heatmap.image[np.ix_(*(np.argsort(each, kind="stable") for each in places))] ** 2
    logs = np.log10(np.maximum(image, 1e-12))
    top = float(np.quantile(logs[image > 0], 0.995))
    shown = axes.imshow(
        logs, "Blues", vmin=top - 4, vmax=top, aspect="auto", interpolation="nearest"
    )
    rows, columns = (
        (np.bincount(places[k]), own.numbers[described.order(k)])
        for k, own in enumerate((fitted.taxon_axis, fitted.sample_axis))
    )
    dividers(axes, rows, columns)
    axes.set(xlabel="samples, by block", ylabel="taxa, by block")
    figure.colorbar(
        shown, figure.add_axes((0.86, 0.3, 0.025, 0.45)), label="log₁₀ relative abundance"
    ).ax.tick_params(labelsize=8)
    return raw(figure, fitted)


def sample_map(model: Result) -> Figure:
    """The samples by type, on the map's first two axes and on the next two."""
    figure, left = canvas((8.4, 3.8), (0.65, 4.9, 0.65, 0.1))
    right = figure.add_axes(left.get_position().translated(3.55 / 8.4, 0).bounds)
    latent, (of_block, numbers) = model.positions, model.levels["type"]
    types, rng = of_block[model.sample_axis.labels], np.random.default_rng(0)
    size = 5 if len(types) < 300 else 3
    for k, colour in zip(np.argsort(numbers), block_colours(len(numbers)), strict=True):
        shown = rng.permutation(np.flatnonzero(types == k))[: tuning.MAP_SAMPLES_SHOWN]
        for axes, points in (
            (left, latent.samples[shown, :2]),
            (right, latent.samples[shown, 2:4]),
        ):
            axes.plot(
                *points.T, "o", color=colour, ms=size, alpha=0.7, mew=0, label=f"type {numbers[k]}"
            )
            axes.annotate(str(numbers[k]), tuple(np.median(points, axis=0)), weight="bold")
    names = (
        f"axis {k} ({share:.0%} of the variance)" for k, share in enumerate(latent.explained, 1)
    )
    for axes in (left, right):
        axes.set(xlabel=next(names), ylabel=next(names), aspect="equal", adjustable="datalim")
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=8)
    columns = 1 + len(numbers) // 20
    right.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=7, frameon=False, ncols=columns)
    return adjusted(figure, model)


def enrichment(model: Result | BlockDescriptions) -> Figure:
    """Each taxon block's abundance in each sample block, against its mean."""
    described = _described(model)
    fitted, rows, columns = described.model, described.order(0), described.order(1)
    values = (
        fitted.blocks["enrichment"].to_numpy().reshape(fitted.sums.shape)[np.ix_(rows, columns)]
    )
    width, height = max(2.8, 0.135 * len(columns)) + 3.1, max(2.8, 0.135 * len(rows)) + 1.7
    figure, axes = canvas((width, height), (2.3, 0.8, 1.6, 0.1))
    shown = axes.imshow(np.log2(np.maximum(values, 1e-3)), "RdBu_r", vmin=-4, vmax=4, aspect="auto")
    names = [
        literal(
            "{}  {}".format(short(described.taxon_blocks[q]["name"]), fitted.taxon_axis.numbers[q])
        )
        for q in rows
    ]
    axes.set_yticks(range(len(rows)), names, fontsize=7)
    axes.set_xticks(
        range(len(columns)), _sample_labels(described, columns), fontsize=7, rotation=90
    )
    bar = figure.add_axes((1 - 0.68 / width, 0.45, 0.12 / width, 0.4))
    figure.colorbar(shown, bar, label="log₂ enrichment", ticks=[-4, -2, 0, 2, 4]).ax.tick_params(
        labelsize=8
    )
    return adjusted(figure, fitted)


def composition(model: Result | BlockDescriptions) -> Figure:
    """The mean composition of each sample block."""
    described = _described(model)
    order, names = described.order(1), described.clades[1]
    shares = described.composition[:, order]
    main = np.argsort(-(shares.mean(axis=1) + shares.max(axis=1) / 4))[:12]
    parts = np.vstack([shares[main], np.maximum(1 - shares[main].sum(axis=0), 0)])
    colours, ends = [*block_colours(len(main)), GREY], np.cumsum(parts, axis=0)
    figure, axes = canvas((7.2, max(2.5, 0.16 * len(order)) + 0.7), (1.8, 1.9, 0.55, 0.1))
    boxes = [
        [
            (x, y + dy)
            for x, dy in ((end - part, -0.42), (end, -0.42), (end, 0.42), (end - part, 0.42))
        ]
        for row_ends, row in zip(ends, parts, strict=True)
        for y, (end, part) in enumerate(zip(row_ends, row, strict=True))
    ]
    axes.add_collection(
        PolyCollection(
            boxes, facecolors=np.repeat(colours, len(order)), edgecolors="white", linewidths=0.4
        )
    )
    axes.set(xlim=(0, 1), ylim=(len(order) - 0.4, -0.6), xlabel="mean share of reads")
    axes.set_yticks(range(len(order)), _sample_labels(described, order), fontsize=7)
    labels = [*(short(name, 26) for name in names[main]), "the rest"]
    colour_key(axes, labels, colours, "left to right")
    return raw(figure, described.model)


def merge_tree(model: Result | BlockDescriptions, axis: str = "samples") -> Figure:
    """The order in which the blocks of the `samples`, or of the `taxa`, would merge."""
    described, k = _described(model), int(axis == "samples")
    order, merges = described.order(k), described.model.merge_trees[k]
    heights = np.maximum.accumulate(np.log10(np.maximum(merges[:, 2], 1)))
    floor = heights.min(initial=np.inf) - 0.2 if len(merges) else 0.0
    places, reached, lines = np.argsort(order).astype(float), np.full(len(order), floor), []
    for (a, b), height in zip(merges[:, :2].astype(int), heights, strict=True):
        lines.append(
            [
                (reached[a], places[a]),
                (height, places[a]),
                (height, places[b]),
                (reached[b], places[b]),
            ]
        )
        places[a], reached[a] = (places[a] + places[b]) / 2, height
    figure, axes = canvas((5.4, max(1.6, 0.14 * len(order)) + 0.7), (2.3, 0.1, 0.55, 0.1))
    axes.add_collection(LineCollection(lines, colors="#0072B2", linewidths=1))
    blocks = described.taxon_blocks
    labels = (
        _sample_labels(described, order)
        if k
        else [literal(f"{short(blocks[q]['name'])}  {blocks[q]['number']}") for q in order]
    )
    axes.set_yticks(range(len(order)), labels, fontsize=7)
    axes.set(
        xlim=(floor, reached.max() + 0.1),
        ylim=(len(order) - 0.5, -0.5),
        xlabel="log₁₀ log-likelihood lost",
    )
    return adjusted(figure, described.model)


def rank_flow(model: Result | BlockDescriptions) -> Figure:
    """Where the taxa go as each clade's main block gives way, rank by rank, to their own."""
    described = _described(model)
    fitted, place = described.model, np.argsort(described.order(0))
    levels = {name: place[blocks] for name, blocks in main_blocks(fitted).items()}
    n_blocks, n_taxa = len(place), len(fitted.taxon_axis.labels)
    colours, numbers = block_colours(n_blocks), fitted.taxon_axis.numbers[described.order(0)]
    figure, axes = canvas((7.2, 4.2), (0.2, 0.2, 0.45, 0.1))

    def tops(sizes: NDArray) -> NDArray:
        return np.cumsum(sizes + 0.004 * (sizes > 0)) - sizes

    columns, ease = list(levels.values()), (1 - np.cos(np.linspace(0, np.pi, 12))) / 2
    bands, shades = [], []
    for x, blocks in enumerate(columns):
        sizes = np.bincount(blocks, minlength=n_blocks) / n_taxa
        for block, top in enumerate(tops(sizes)):
            bands.append(
                [
                    (x - 0.08, top),
                    (x + 0.08, top),
                    (x + 0.08, top + sizes[block]),
                    (x - 0.08, top + sizes[block]),
                ]
            )
            shades.append(colours[block])
            if sizes[block] > 0.03:
                axes.text(
                    x + 0.1, top + sizes[block] / 2, str(numbers[block]), fontsize=7, va="center"
                )
        if x + 1 < len(columns):
            flows = (
                np.bincount(blocks * n_blocks + columns[x + 1], minlength=n_blocks**2).reshape(
                    n_blocks, -1
                )
                / n_taxa
            )
            leaving = tops(sizes)[:, None] + np.cumsum(flows, axis=1) - flows
            arriving = tops(flows.sum(axis=0)) + np.cumsum(flows, axis=0) - flows
            for a, b in np.argwhere(flows > 0.001):
                edge = np.column_stack(
                    [
                        np.linspace(x + 0.08, x + 0.92, 12),
                        leaving[a, b] + ease * (arriving[a, b] - leaving[a, b]),
                    ]
                )
                bands.append([*edge, *(edge + (0, flows[a, b]))[::-1]])
                shades.append(colours[b] + "55")
    axes.add_collection(PolyCollection(bands, facecolors=shades, linewidths=0))
    axes.set(xlim=(-0.2, len(columns) - 0.65), ylim=(1.01 + 0.004 * n_blocks, 0), yticks=[])
    axes.set_xticks(range(len(columns)), list(levels))
    axes.spines[["left", "bottom"]].set_visible(False)
    return adjusted(figure, fitted)

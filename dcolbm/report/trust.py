"""Figures of whether to trust a fit."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from dcolbm.report.canvas import adjusted, canvas, raw
from dcolbm.results.result import Result

_BLUE, _ORANGE, _GREEN = "#0072B2", "#D55E00", "#009E73"


def criterion(model: Result) -> Figure:
    """How far below the best each explored pair of block counts ended."""
    path, name = model.path, model.record.criterion
    explored = path[(path["level"] == "taxa") & ~path["stage"].isin(["null", "final"])]
    # A pilot's criterion compares only with the same pilot's. It is where most models are tried.
    explored = explored[explored["n_samples"] == explored["n_samples"].mode().min()]
    best = explored.groupby(["sample_blocks", "taxon_blocks"])[name].max().reset_index()
    figure, axes = canvas(margins=(0.6, 0.95, 0.55, 0.15))
    behind = np.log10(1 + best[name].max() - best[name])
    dots = axes.scatter(
        best["sample_blocks"], best["taxon_blocks"], c=behind, cmap="viridis", s=22, vmin=0
    )
    axes.scatter(
        model.sums.shape[1],
        model.sums.shape[0],
        s=120,
        facecolors="none",
        edgecolors=_ORANGE,
        linewidths=1.5,
    )
    axes.set(xlabel="sample blocks", ylabel="taxon blocks")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, integer=True))
    figure.colorbar(
        dots, figure.add_axes((0.81, 0.2, 0.03, 0.72)), label="log₁₀ distance from the best"
    ).ax.tick_params(labelsize=8)
    return adjusted(figure, model)


def convergence(model: Result) -> Figure:
    """The bound over the last run of EM."""
    history = np.array(model.record.elbo_history)
    figure, axes = canvas()
    gain = max(model.record.bicl - model.record.null_bicl, 1)
    behind = 100 * (history[-1] - history) / gain
    axes.plot(np.arange(1, len(history) + 1), behind, "o-", color=_BLUE, markersize=3)
    axes.set_ylim(np.array([-0.1, 1.1]) * max(behind.max(), 1))
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.set(xlabel="sweep", ylabel="% of the gain still to come")
    return adjusted(figure, model)


def certainty(model: Result) -> Figure:
    """The share of samples, and of taxa, whose block has at least each probability."""
    curves = {"samples": model.samples["probability"], "taxa": model.taxa["probability"]}
    return adjusted(_shares_above(curves, "probability of the assigned block"), model)


def stability(model: Result) -> Figure:
    """The share of samples, and of taxa, that stay put in at least each share of the refits."""
    curves = {
        "samples, in their block": model.samples["block_stability"],
        "taxa, in their block": model.taxa["block_stability"],
        "samples, in their type": model.samples["type_stability"],
    }
    return adjusted(_shares_above(curves, "share of the refits in which they stay"), model)


def _shares_above(curves: dict[str, pd.Series], measure: str) -> Figure:
    figure, axes = canvas()
    steps, styles = np.linspace(0, 0.999, 200), ((_BLUE, "-"), (_ORANGE, "--"), (_GREEN, ":"))
    for (name, scores), (colour, style) in zip(curves.items(), styles, strict=False):
        values = np.sort(scores.dropna())
        shares = 1 - np.searchsorted(values, steps) / (len(values) or np.nan)
        axes.plot(steps, shares, style, color=colour, label=name)
    axes.set(xlabel=measure, ylabel="share at or above it", ylim=(0, 1.03))
    axes.legend(frameon=False, fontsize=8, loc="lower left")
    return figure


def depths(model: Result) -> Figure:
    """The median depth of each sample block, and its middle 80%."""
    by_block = model.fitted_samples.groupby("block")["depth"]
    low, median, high = (np.log10(by_block.quantile(q).to_numpy(float)) for q in (0.1, 0.5, 0.9))
    figure, axes = canvas()
    axes.errorbar(
        np.sort(model.sample_axis.numbers),
        median,
        (median - low, high - median),
        fmt="o",
        color=_BLUE,
        markersize=3,
        linewidth=1,
    )
    axes.xaxis.set_major_locator(MaxNLocator(10, integer=True))
    axes.set(xlabel="sample block", ylabel="log₁₀ depth", ylim=(low.min() - 0.3, high.max() + 0.3))
    return raw(figure, model)


def variance(model: Result) -> Figure:
    """Each taxon's variance against its mean, beside what counting alone would give."""
    moments = model.heatmap.moments[:: 1 + len(model.heatmap.moments) // 5000].astype(float)
    mean, square = moments.T / len(model.sample_axis.labels)
    spread = square - mean**2
    shown = spread > 1e-6 * square
    figure, axes = canvas()
    axes.plot(
        np.log10(mean[shown]),
        np.log10(spread[shown]),
        ".",
        color=_BLUE,
        markersize=2,
        alpha=0.5,
        label="a taxon",
    )
    if model.record.provenance.counts:
        ends = np.log10([mean.min(), mean.max()])
        noise = np.log10((1 / model.fitted_samples["depth"]).mean())
        axes.plot(ends, ends + noise, "--", color=_ORANGE, label="counting noise alone")
    axes.set(xlabel="log₁₀ mean relative abundance", ylabel="log₁₀ variance")
    axes.legend(frameon=False, fontsize=8, loc="upper left")
    return raw(figure, model)

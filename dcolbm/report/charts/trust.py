"""Whether to trust a fit."""

import numpy as np
import pandas as pd

from dcolbm.analysis.colours import BLUE, GREEN, ORDERED, RED
from dcolbm.analysis.descriptions import BlockDescriptions
from dcolbm.report.chart import (
    Chart,
    Image,
    Lines,
    Mark,
    Points,
    Scale,
    Shading,
    strokes,
    whole_ticks,
)
from dcolbm.report.charts.common import adjusted, raw


def criterion(fit: BlockDescriptions) -> Chart:
    """How far below the best each explored pair of block counts ended."""
    path, name = fit.model.path, fit.model.record.criterion
    explored = path[(path["level"] == "taxa") & ~path["stage"].isin(["null", "final"])]
    # A pilot's criterion compares only with the same pilot's. It is where most models are tried.
    explored = explored[explored["n_samples"] == explored["n_samples"].mode().min()]
    best = explored.groupby(["sample_blocks", "taxon_blocks"])[name].max().reset_index()
    x, y, behind = best["sample_blocks"], best["taxon_blocks"], best[name].max() - best[name]
    shades = np.log10(1 + behind.to_numpy())
    shading = Shading(
        "log₁₀ distance from the best", ORDERED[::-1], (0, max(shades.max(initial=0), 1))
    )
    tips = [f"{q} x {r}: {gap:,.0f} below the best" for q, r, gap in zip(y, x, behind, strict=True)]
    taxon_blocks, sample_blocks = fit.model.sums.shape
    marks: list[Mark | Image] = [
        Points(x, y, values=shades, shading=shading, tips=tips),
        Points([sample_blocks], [taxon_blocks], size=16, hollow=True, colour=RED),
    ]
    scales = (
        Scale("sample blocks", ticks=whole_ticks(max([*x, sample_blocks]))),
        Scale("taxon blocks", ticks=whole_ticks(max([*y, taxon_blocks]))),
    )
    return adjusted(Chart("criterion", best, marks, *scales), fit)


def convergence(fit: BlockDescriptions) -> Chart:
    """The bound over the last run of EM."""
    record = fit.model.record
    history, gain = np.array(record.elbo_history), max(record.bicl - record.null_bicl, 1)
    sweeps, behind = np.arange(1, len(history) + 1), 100 * (history[-1] - history) / gain
    table, top = pd.DataFrame({"sweep": sweeps, "elbo": history}), max(behind.max(), 1)
    x = Scale("sweep", ticks=whole_ticks(len(history)))
    y = Scale("% of the gain still to come", (-0.1 * top, 1.1 * top))
    return adjusted(
        Chart("convergence", table, [Lines(sweeps, behind), Points(sweeps, behind)], x, y), fit
    )


def certainty(fit: BlockDescriptions) -> Chart:
    """The share of samples, and of taxa, whose block has at least each probability."""
    curves = {"samples": fit.model.samples["probability"], "taxa": fit.model.taxa["probability"]}
    return adjusted(_shares_above("certainty", curves, "probability of the assigned block"), fit)


def stability(fit: BlockDescriptions) -> Chart:
    """The share of samples, and of taxa, that stay put in at least each share of the refits."""
    curves = {
        "samples, in their block": fit.model.samples["block_stability"],
        "taxa, in their block": fit.model.taxa["block_stability"],
    }
    if fit.main_level == "type":
        curves["samples, in their type"] = fit.model.samples["type_stability"]
    return adjusted(
        _shares_above("stability", curves, "share of the refits in which they stay"), fit
    )


def _shares_above(name: str, curves: dict[str, pd.Series], measure: str) -> Chart:
    steps = np.linspace(0, 0.999, 112).round(3)
    table, marks = pd.DataFrame({measure: steps}), list[Mark | Image]()
    for (label, scores), colour in zip(curves.items(), (BLUE, RED, GREEN), strict=False):
        values = np.sort(scores.dropna())
        table[label] = 1 - np.searchsorted(values, steps) / (len(values) or np.nan)
        width, dashed = 1.5 + 1.5 * (colour == GREEN), colour == RED
        marks.append(
            Lines(steps, table[label], name=label, colour=colour, width=width, dashed=dashed)
        )
    return Chart(name, table, marks, Scale(measure), Scale("share at or above it", (0, 1.03)))


def depths(fit: BlockDescriptions, level: str | None = "block") -> Chart:
    """The median depth of each sample block or type, and its middle 80%."""
    name = fit.level(level).name
    by_group = fit.model.fitted_samples.groupby(name)["depth"]
    quantiles = {"low": 0.1, "median": 0.5, "high": 0.9}
    table = pd.DataFrame(
        {each: by_group.quantile(q) for each, q in quantiles.items()}
    ).reset_index()
    x, low, median, high = table.to_numpy(float).T
    tips = [f"{name} {k:.0f}: median {depth:,.0f}" for k, depth in zip(x, median, strict=True)]
    ranges = strokes([(k, a), (k, b)] for k, a, b in zip(x, low, high, strict=True))
    marks: list[Mark | Image] = [Lines(*ranges), Points(x, median, tips=tips)]
    groups = Scale("sample block" if name == "block" else name, ticks=whole_ticks(x.max()))
    return raw(Chart("depths", table, marks, groups, Scale("depth", log=True)), fit)


def variance(fit: BlockDescriptions) -> Chart:
    """Each taxon's variance against its mean, beside what counting alone would give."""
    model = fit.model
    taxa = slice(None, None, 1 + len(model.heatmap.moments) // 2000)
    mean, square = model.heatmap.moments[taxa].T.astype(float) / len(model.sample_axis.labels)
    table = model.fitted_taxa[taxa][["taxon_id"]].assign(mean=mean, variance=square - mean**2)
    table = table[table["variance"] > 1e-6 * square].astype({"mean": "f4", "variance": "f4"})
    x, y = (np.log10(table[name].to_numpy(float)).round(3) for name in ("mean", "variance"))
    marks: list[Mark | Image] = [
        Points(x, y, size=4, opacity=0.5, name="a taxon", tips=table["taxon_id"].tolist())
    ]
    if model.record.provenance.counts:
        ends = np.log10([mean.min(), mean.max()])
        noise = np.log10((1 / model.fitted_samples["depth"]).mean())
        marks.append(
            Lines(ends, ends + noise, colour=RED, dashed=True, name="counting noise alone")
        )
    scales = Scale(f"log₁₀ mean share of {fit.unit}"), Scale("log₁₀ variance")
    return raw(Chart("variance", table, marks, *scales), fit)

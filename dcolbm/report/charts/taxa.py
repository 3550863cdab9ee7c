"""Which taxa the samples and their groups are made of."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dcolbm import tuning
from dcolbm.analysis.colours import GREY, PALETTE, block_colours
from dcolbm.analysis.descriptions import BlockDescriptions, clade_names, short
from dcolbm.analysis.groupings import Grouping
from dcolbm.arrays import indicator
from dcolbm.errors import InputError
from dcolbm.io.lineages import RANKS
from dcolbm.report.chart import (
    Bars,
    Chart,
    Image,
    Lines,
    Mark,
    Points,
    Scale,
    dividers,
    log_shares,
    of_runs,
    of_shares,
    stacked,
    strokes,
)
from dcolbm.report.charts.common import By, column_of, grouping, raw
from dcolbm.results.heatmap import Specimens
from dcolbm.results.result import needed

THE_REST = "the rest"


def ranks(fit: BlockDescriptions) -> list[str]:
    """Those that tell the taxa apart, the finest first."""
    taxa = fit.model.fitted_taxa
    known = [rank for rank in RANKS[::-1] if rank in taxa and taxa[rank].nunique() > 1]
    known = [rank for rank in known if (taxa[rank] != "").mean() >= tuning.NAMED_AT_A_RANK]
    return sorted(known, key=lambda rank: rank == "species")


def composition(
    fit: BlockDescriptions, level: str | None = "block", by: By = None, rank: str | None = None
) -> Chart:
    """The mean composition of each sample block, of each type, or in each value of a column."""
    groups = grouping(fit, level, by)
    means = _group_means(fit, level, groups, by is None)
    labels = [short(label, 40) for label in groups.labels]
    shares = _by_clade(fit, means, pd.Index(labels, name=groups.title), rank)
    marks = stacked(shares, _colours(shares), f"its {fit.unit}, on average", flat=True)
    x, y = (
        Scale.of_shares(f"mean share of {fit.unit}"),
        Scale.of_rows(labels, "" if by is None else groups.title),
    )
    size = (600, max(20 * len(labels), 120) + 70)
    chart = raw(
        Chart("composition", shares.reset_index(allow_duplicates=True), marks, x, y, size), fit
    )
    return chart if by is None else _of_specimens(chart, fit)


def sample_bars(
    fit: BlockDescriptions, level: str | None = None, by: By = None, rank: str | None = None
) -> Chart:
    """The composition of each sample, in the order of their groups or of a column."""
    groups = grouping(fit, level, by)
    samples, cells = _in_order(fit, groups)
    ids = pd.Index(fit.model.fitted_samples["sample_id"].iloc[samples])
    shares = _by_clade(fit, cells, ids, rank)
    sizes = np.bincount(groups.codes[samples], minlength=len(groups.labels))
    marks = stacked(shares, _colours(shares), f"its {fit.unit}", width=1)
    borders = [[(x, 0), (x, 1)] for x in np.cumsum(sizes)[:-1] - 0.5]
    marks.append(Lines(*strokes(borders), colour="#000000", width=1))
    x = of_runs(f"samples, by {groups.title}", sizes, (short(each, 40) for each in groups.labels))
    table = shares.reset_index(allow_duplicates=True)
    table.insert(1, groups.title, np.repeat(groups.labels, sizes), allow_duplicates=True)
    chart = Chart(
        "sample_bars", table, marks, x, Scale.of_shares(f"share of {fit.unit}"), (600, 340)
    )
    return _of_specimens(raw(chart, fit), fit)


def markers(fit: BlockDescriptions, level: str | None = None, by: By = None) -> Chart:
    """The leading markers of the types or the blocks, in those groups or in a column's values."""
    model, own, groups = fit.model, fit.level(level), grouping(fit, level, by)
    each = max(tuning.TAXA_SHOWN // len(own.groups), 1)
    leading = [marker.Index for group in own.groups for _, marker in group.markers[:each]]
    if not len(taxa := pd.unique(np.array(leading, int))):
        raise InputError(f"no taxon marks a {own.name} of this model")
    means = _group_means(fit, level, groups, by is None)[:, taxa]
    if by is None:
        common, rows = model.reads.common, pd.Index(model.reads.common.taxa).get_indexer(taxa)
        strata = np.eye(len(own.groups))[own.of_block[common.blocks]]
        seen = (common.present[rows] @ strata / np.maximum(common.measured[rows] @ strata, 1)).T
    else:
        seen = _averaging(fit, groups) @ (_specimens(fit).shares[:, taxa] > 0).toarray()
    x, y = np.indices(means.shape).reshape(2, -1)
    names, labels = np.array(_taxon_labels(fit, taxa)), np.array(groups.labels)
    table = pd.DataFrame(
        {
            "group": labels[x].astype(object),
            "taxon_id": model.fitted_taxa["taxon_id"].to_numpy()[taxa[y]],
            "clade": fit.clades[1][fit.clades[0][taxa[y]]],
            "mean_share": means.ravel().astype(np.float32),
            "prevalence": seen.ravel().astype(np.float32),
        }
    )
    tips = [
        f"{name}\n{label}\nin {share:.0%} of its samples, with {mean:.2%} of the {fit.unit}"
        for name, label, share, mean in zip(names[y], labels[x], seen.flat, means.flat, strict=True)
    ]
    shading = of_shares(f"mean share of {fit.unit}", means.max())
    size, shades = 15 * np.sqrt(seen.ravel()), log_shares(means.ravel())
    dots = Points(x, y, size=size, values=shades, shading=shading, tips=tips)
    columns = Scale.of_columns(
        (short(label, 40) for label in labels), "" if by is None else groups.title
    )
    extent = (max(17 * len(labels), 160) + 330, max(17 * len(taxa), 220) + 50)
    chart = Chart("markers", table, [dots], columns, Scale.of_rows(names), extent)
    chart = raw(chart, fit).noting("area: prevalence, up to 100%")
    return chart if by is None else _of_specimens(chart, fit)


def heatmap(fit: BlockDescriptions, level: str | None = None, by: By | list[By] = None) -> Chart:
    """Each block's leading taxa in each sample, under strips for the groups and for columns."""
    model, groups = fit.model, fit.level(level).grouping
    samples, cells = _in_order(fit, groups)
    taxa = _leading_taxa(fit)
    leading = cells[:, taxa].toarray()
    shading = of_shares(f"share of {fit.unit}", np.quantile(leading, 0.999))
    visible = (log_shares(leading) > shading.limits[0]).sum(axis=0)
    taxa = taxa[visible >= min(tuning.SPECIMENS[1], visible.max())]
    ids = model.fitted_samples["sample_id"].to_numpy()[samples]
    blocks = model.taxon_axis.numbers[model.taxon_axis.labels[taxa]]
    names = [f"{name} ({k})" for name, k in zip(_taxon_labels(fit, taxa), blocks, strict=True)]
    shares = pd.DataFrame(cells[:, taxa].T.toarray(), names, ids)
    marks: list[Mark | Image] = [Image(shares, shading, log_shares(shares))]
    runs = np.bincount(pd.factorize(model.taxon_axis.labels[taxa])[0])
    sizes = np.bincount(groups.codes[samples], minlength=len(groups.labels))
    marks.append(dividers(runs, sizes))

    asked = [each for each in (by if isinstance(by, list) else [by]) if each is not None]
    strips = [groups]
    for each in asked:
        strips.append(Grouping.of(column_of(fit, each), len(PALETTE)).after(strips))
    ticks = Scale.of_rows(shares.index).ticks or {}
    table = shares.T.set_axis(model.fitted_taxa["taxon_id"].iloc[taxa], axis=1)
    table = table.rename_axis("sample_id").reset_index(allow_duplicates=True)
    for k, strip in enumerate(strips):
        place, codes = -1.2 * (k + 1), strip.codes[samples]
        ticks[place] = short(strip.title, 28)
        table.insert(k + 1, strip.title, np.array([*strip.labels, ""], object)[codes], True)
        for code in np.unique(codes[codes >= 0]):
            x, label = np.flatnonzero(codes == code), strip.labels[code]
            name = f"{short(strip.title, 16)}: {short(label, 24)}" if k else None
            tips, colour = list(ids[x] + f"\n{strip.title}: {label}"), strip.colours[code]
            marks.append(
                Bars(
                    x,
                    np.ones(len(x)),
                    starts=place - 0.5,
                    width=1,
                    colour=colour,
                    name=name,
                    tips=tips,
                )
            )
    columns = of_runs("samples", sizes, (short(each, 40) for each in groups.labels))
    rows = Scale("taxa, by block", (len(taxa) - 0.5, -1.2 * len(strips) - 0.6), ticks)
    size = (860, 13 * (len(taxa) + len(strips)) + 70)
    return _of_specimens(raw(Chart("heatmap", table, marks, columns, rows, size), fit), fit)


def _specimens(fit: BlockDescriptions) -> Specimens:
    return needed(fit.model.specimens, "samples to draw taxon by taxon")


def _of_specimens(chart: Chart, fit: BlockDescriptions) -> Chart:
    n_kept, n_fitted = len(_specimens(fit).samples), len(fit.model.sample_axis.labels)
    return chart.noting(f"{n_kept} of {n_fitted:,} samples" * (n_kept < n_fitted))


def _in_order(fit: BlockDescriptions, groups: Grouping) -> tuple[NDArray, csr_array]:
    """The specimens that have a group, by group, by block and along the map; and their shares."""
    kept, latent = _specimens(fit), fit.model.latent
    along = latent.samples[kept.samples, 0] if latent else kept.samples
    codes = groups.codes[kept.samples]
    order = np.lexsort((along, fit.level("block").codes[kept.samples], codes))
    order = order[codes[order] >= 0]
    return kept.samples[order], kept.shares[order]


def _averaging(fit: BlockDescriptions, groups: Grouping) -> NDArray:
    """(groups, specimens). Each stands for its share of its block."""
    axis, samples = fit.model.sample_axis, _specimens(fit).samples
    blocks = axis.labels[samples]
    members = groups.codes[samples] == np.arange(len(groups.labels))[:, None]
    weights = members * (axis.sizes[blocks] / np.bincount(blocks)[blocks])
    return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-30)


def _group_means(
    fit: BlockDescriptions, level: str | None, groups: Grouping, of_level: bool
) -> NDArray:
    """Each taxon's mean share, (groups, taxa). Those of a level are of all the samples."""
    if not of_level:
        return _averaging(fit, groups) @ _specimens(fit).shares
    members = indicator(fit.level(level).of_block, len(groups.labels))
    return members.astype(np.float32) @ fit.model.heatmap.shares.T / groups.sizes[:, None]


def _by_clade(
    fit: BlockDescriptions, shares: NDArray | csr_array, index: pd.Index, rank: str | None
) -> pd.DataFrame:
    """From shares by taxon, to those of the clades that are large overall or in some block.

    They are the same clades in every chart, and so have the same colours.
    """
    model = fit.model
    if rank is not None and rank not in model.fitted_taxa.columns.intersection(RANKS):
        known = ", ".join(ranks(fit)) or "none: give the fit a taxonomy"
        raise InputError(f"the taxa have no rank {rank!r}. They have {known}")
    codes, names = fit.clades if rank is None else clade_names(model.fitted_taxa, rank)
    members, sizes = indicator(codes, len(names)).astype(np.float32), model.sample_axis.sizes
    sums = members @ model.heatmap.shares
    scores = sums.sum(axis=1) / sizes.sum() + (sums / sizes).max(axis=1) / 4
    main = np.argsort(-scores, kind="stable")[: len(PALETTE)]
    parts = csr_array(shares @ members[main].T).toarray()
    table = pd.DataFrame(parts, index, [short(name) for name in names[main]])
    if len(main) < len(names):
        rest = np.maximum(shares.sum(axis=1) - parts.sum(axis=1), 0)
        table.insert(len(main), THE_REST, rest, allow_duplicates=True)
    return table.astype(np.float32)


def _colours(shares: pd.DataFrame) -> list[str]:
    return [*block_colours(len(PALETTE)), GREY][: shares.shape[1]]


def _leading_taxa(fit: BlockDescriptions) -> NDArray:
    """By block. The second taxon of one must be four times as abundant as the first of another."""
    labels, masses = fit.model.taxon_axis.labels, fit.model.heatmap.moments[:, 0]
    places = pd.Series(-masses).groupby(labels).rank(method="first").to_numpy()
    taxa = np.argsort(-masses / places**2, kind="stable")[: tuning.TAXA_SHOWN]
    return taxa[np.argsort(np.argsort(fit.order(0))[labels[taxa]], kind="stable")]


def _taxon_labels(fit: BlockDescriptions, taxa: NDArray) -> list[str]:
    """The clade and, unless that says as much, the id."""
    ids, names = (
        fit.model.fitted_taxa["taxon_id"].to_numpy()[taxa],
        fit.clades[1][fit.clades[0][taxa]],
    )
    species = fit.model.fitted_taxa.get("species", pd.Series("", range(len(fit.clades[0]))))
    return [_taxon_label(*each) for each in zip(ids, names, species.to_numpy()[taxa], strict=True)]


def _taxon_label(id_: str, clade: str, species: str) -> str:
    if clade.removeprefix("other ") not in id_:
        return f"{short(clade, 26)} {short(id_, 14 if len(id_) <= 14 else 8)}"
    return short(species if species.startswith(clade) else clade if ";" in id_ else id_, 40)

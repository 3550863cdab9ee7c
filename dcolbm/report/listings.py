"""The page's tables. The reader can sort each, and search those of samples and of taxa."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from dcolbm import tuning
from dcolbm.analysis.clades import departures
from dcolbm.analysis.descriptions import BlockDescriptions, clade_names, short
from dcolbm.arrays import lookup
from dcolbm.results.comparison import ComparisonResult
from dcolbm.results.network import NetworkResult


@dataclass(frozen=True, eq=False)
class PageTable:
    rows: pd.DataFrame
    n_in_all: int  # of which the rest would make the page too large
    file: str = ""  # that has them all
    names: dict[str, dict[int, str]] = field(default_factory=dict)  # for the numbers in a column

    @classmethod
    def of(cls, rows: pd.DataFrame, file: str = "", most: int | None = None) -> "PageTable":
        """With the headings as words, and without the columns that are empty."""
        shown = rows[:most]
        filled = [name for name, own in shown.items() if (own.dropna().astype(object) != "").any()]
        return cls(
            shown[filled].rename(columns=lambda name: name.replace("_", " ")), len(rows), file
        )


def samples(fit: BlockDescriptions, placed: pd.DataFrame | None = None) -> PageTable:
    """The fit's, or those that were `placed` in it."""
    model, levels = fit.model, list(dict.fromkeys((fit.main_level, "block")))
    table = model.samples if placed is None else placed
    columns = ["sample_id", *levels]
    if len(table) <= tuning.SAMPLES_IN_FULL:
        columns += ["depth"] * (fit.unit == "reads")
        columns += [f"{fit.main_level}_stability"] * (placed is None and model.sums.shape[1] > 1)
    if placed is not None:
        table = table.sort_values("fits", kind="stable")
        table = table.assign(**{level: table[level].where(table["fits"]) for level in levels})
        table = table.assign(fits=table["fits"].map({True: "yes", False: "no"}))
        table[unknown := f"% of {fit.unit} in unknown taxa"] = 100 * table["unknown_share"]
        columns += ["fits", unknown]
    if not table["sample_id"].is_unique:
        columns.append("table" if "table" in table else "batch")
    most = _fitting(table[["sample_id"]], tuning.LISTED_CHARACTERS[1])
    listing = PageTable.of(table[[*columns, "reason"]], "samples.tsv", most)
    for level in map(fit.level, levels):
        listing.names[level.name] = {int(group.number): group.label for group in level.groups}
    return listing


def taxa(fit: BlockDescriptions) -> PageTable:
    """The most abundant first. If not all fit, every block still has its leading ones."""
    model, (codes, clades) = fit.model, fit.clades
    rows = model.fitted_taxa.assign(clade=clades[codes])
    rows["clade"] = rows["clade"].mask(rows["clade"] == rows["taxon_id"], "")
    if model.record.network:
        rows[measure := "neighbours"] = rows["prevalence"]
    else:
        shares = model.heatmap.moments[:, 0] / len(model.sample_axis.labels)
        rows[measure := f"mean % of {fit.unit}"] = (100 * shares.astype(float)).round(6)
    rows = rows.sort_values(measure, ascending=False, kind="stable")
    rows = pd.concat([rows, model.taxa[~model.taxon_axis.fitted]], ignore_index=True)
    rows = rows.filter(
        ["taxon_id", "clade", "block", measure, "block_stability", "table", "reason", "lineage"]
    )
    rows = rows.drop(columns=["block_stability"] * (len(model.sums) == 1))
    most = _fitting(rows.filter(["taxon_id", "lineage"]), tuning.LISTED_CHARACTERS[0])
    later = rows.groupby("block", dropna=False).cumcount().to_numpy() >= tuning.TAXA_SHOWN
    kept = rows.iloc[np.sort(np.argsort(later, kind="stable")[:most])]
    kept = kept.rename(columns={"taxon_id": "node"} if model.record.network else {})
    return replace(PageTable.of(kept, "taxa.tsv"), n_in_all=len(rows))


def associations(fit: BlockDescriptions) -> PageTable:
    """A column that says the same as another is named beside that one."""
    found, telling = fit.model.associations, fit.level("block").telling
    alike = {each.column.name: ", ".join(each.alike) for each in telling}
    found = found[~found["column"].isin([name for each in telling for name in each.alike])]
    rows = {
        "column": found["column"].replace("(depth)", "sequencing depth"),
        "strength, from 0 for chance to 1": found["strength"],
        "measure": found["measure"],
        "says the same as": found["column"].map(alike).fillna(""),
    }
    return PageTable.of(pd.DataFrame(rows))


def strays(fit: BlockDescriptions) -> PageTable:
    """The taxa that leave their relatives."""
    found = departures(fit.model).assign(purity=lambda rows: 100 * rows["purity"])
    found = found[["taxon_id", "block", "relatives_block", "purity", "n_relatives", "lineage"]]
    found = found.rename(columns={"purity": "% of relatives in it", "n_relatives": "relatives"})
    return PageTable.of(found, "departures.tsv", tuning.ROWS_LISTED)


def effects(comparison: ComparisonResult, column: str) -> PageTable:
    rows = comparison.effects.query("column == @column").sort_values("p_value", kind="stable")
    columns = "level group taxa value versus measure effect low high q_value"
    rows = rows[columns.split()].assign(level=rows["level"].str.replace("_", " "))
    return PageTable.of(rows, "effects.tsv", tuning.ROWS_LISTED)


def correlated_taxa(network: NetworkResult) -> PageTable:
    nodes = network.nodes.sort_values("degree", ascending=False, kind="stable")
    codes, clades = clade_names(nodes)
    columns = ["taxon_id", "clade", "module", "degree", "prevalence", "taxon_block", "lineage"]
    return PageTable.of(nodes.assign(clade=clades[codes]).filter(columns))


def edges(network: NetworkResult) -> PageTable:
    nodes, rows = network.nodes, network.edges[: tuning.ROWS_LISTED]
    codes, clades = clade_names(nodes)
    ends = {}
    for heading, end in (("taxon", "source"), ("and", "target")):
        own = lookup(clades[codes], pd.Index(nodes["taxon_id"]).get_indexer(rows[end]))
        ends[heading] = [
            short(id_, 60) if clade == id_ else clade if ";" in id_ else f"{clade} {short(id_)}"
            for clade, id_ in zip(own, rows[end], strict=True)
        ]
    listed = PageTable.of(pd.DataFrame(ends, rows.index).join(rows[["correlation", "q_value"]]))
    return replace(listed, n_in_all=len(network.edges), file="edges.tsv")


def _fitting(texts: pd.DataFrame, characters: int) -> int:
    """How many of the first rows have no more."""
    first = texts[: characters // 10].fillna("")
    lengths = sum(np.fromiter(map(len, column.tolist()), int) for _, column in first.items())
    return int(np.searchsorted(np.cumsum(lengths), characters, "right"))

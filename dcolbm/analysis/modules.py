"""What the modules of a network are, and how they go with a fit's taxon blocks."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.analysis.descriptions import clade_names, short
from dcolbm.analysis.sentences import counted
from dcolbm.errors import InputError, examples
from dcolbm.io.matching import match_taxa
from dcolbm.model.agreement import adjusted_rand
from dcolbm.results.network import NetworkResult
from dcolbm.results.result import Result


def module_table(nodes: pd.DataFrame, ends: NDArray, correlations: NDArray) -> pd.DataFrame:
    """A row for each module. The edges have these `ends` (2, edges) among the nodes."""
    modules, (codes, names) = nodes["module"].fillna(0).to_numpy(int), clade_names(nodes)
    count, (first, second), positive = modules.max() + 1, modules[ends], correlations > 0

    def edges(chosen: NDArray, inside: bool) -> NDArray:
        own = chosen & ((first == second) == inside)
        return np.bincount(np.append(first[own], second[own]), minlength=count)[1:] // (1 + inside)

    def leading(module: int) -> str:
        totals = nodes["total"][modules == module].groupby(codes[modules == module]).sum()
        return ", ".join(short(names[code], 40) for code in totals.nlargest(3).index)

    return pd.DataFrame(
        {
            "module": np.arange(1, count),
            "n_taxa": np.bincount(modules)[1:],
            "positive_inside": edges(positive, True),
            "negative_inside": edges(~positive, True),
            "positive_outside": edges(positive, False),
            "negative_outside": edges(~positive, False),
            "leading_taxa": [leading(module) for module in range(1, count)],
        }
    )


def taxon_blocks(model: Result, ids: NDArray, rank: str | None) -> pd.Series:
    """The fit's block of each of these taxa, or clades."""
    if model.record.in_collection:
        raise InputError("a collection's taxa have a block in each table: give the fit of one")
    if (theirs := model.record.provenance.settings.rank) != rank:
        raise InputError(
            f"--rank is {theirs or 'unset'} in the fit, and {rank or 'unset'} here: make them agree"
        )
    fitted = model.fitted_taxa
    if ((rows := match_taxa(ids, fitted["taxon_id"])) < 0).all():
        raise InputError(
            f"none of the network's taxa ({examples(ids)}) is in the fit "
            f"({examples(fitted['taxon_id'])}): it must be of the same table"
        )
    return fitted["block"].reindex(rows).reset_index(drop=True)


def agreement(nodes: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The taxa that each module shares with each taxon block, and the adjusted Rand index."""
    both = nodes[["module", "taxon_block"]].dropna().astype(int)
    table = both.groupby(["module", "taxon_block"]).size().rename("n_taxa").reset_index()
    for name, column in (("share_of_module", "module"), ("share_of_block", "taxon_block")):
        table[name] = (table["n_taxa"] / table.groupby(column)["n_taxa"].transform("sum")).round(3)
    table = table.sort_values(["module", "n_taxa"], ascending=[True, False], ignore_index=True)
    index = round(adjusted_rand(*both.to_numpy().T), 4) if len(both) > 1 else None
    return table, {"n_taxa_compared": len(both), "ari_with_taxon_blocks": index}


def findings(network: NetworkResult) -> list[tuple[str, list[str]]]:
    """In words, for the terminal, the notebook and the report."""
    facts, options = network.summary, network.options
    taxa = f"{facts['n_taxa_correlated']:,} taxa"
    if (eligible := facts["n_taxa_eligible"]) > facts["n_taxa_correlated"]:
        taxa = f"The {facts['n_taxa_correlated']:,} most prevalent of {eligible:,} taxa"
    within = f", within each {options.adjust_for}" * bool(options.adjust_for)
    lost = [
        f"Left out: {counted(n, 'sample')} {why}" for why, n in facts["samples_left_out"].items()
    ]
    said = [(f"{taxa} were correlated over {facts['n_samples']:,} samples{within}", lost)]
    rate = f"a false discovery rate of {100 * options.fdr:g}%"
    if not facts["n_edges"]:
        return [*said, (f"No pair is an edge at {rate}", []), *_of_agreement(network)]
    edges, negative = counted(facts["n_edges"], "edge"), facts["n_negative_edges"]
    caution = "An edge may come from a shared habitat, and is no proof of an interaction"
    said.append((f"{edges} at {rate}, {negative:,} of them negative", [caution]))
    return said + _of_modules(network.modules) + _of_agreement(network)


def _of_modules(modules: pd.DataFrame) -> list[tuple[str, list[str]]]:
    largest = [
        f"Module {row.module}: {counted(row.n_taxa, 'taxon', 'taxa')}, led by {row.leading_taxa}"
        for row in modules[: tuning.EFFECTS_SHOWN].itertuples()
    ]
    said = f"{modules['n_taxa'].sum():,} taxa are in {counted(len(modules), 'module')}"
    return [(said, largest) if largest else ("They form no module", [])]


def _of_agreement(network: NetworkResult) -> list[tuple[str, list[str]]]:
    if network.agreement is None:
        return []
    if (index := network.facts["ari_with_taxon_blocks"]) is None:
        return [("There are no modules to compare with the fit's taxon blocks", [])]
    main = network.agreement.drop_duplicates("module")[: tuning.EFFECTS_SHOWN]
    shares = [
        f"Module {row.module}: {row.share_of_module:.0%} in taxon block {row.taxon_block}"
        for row in main.itertuples()
    ]
    how = f"an adjusted Rand index of {index:.2f}, where 0 is chance and 1 a perfect match"
    return [(f"The modules agree with the fit's taxon blocks at {how}", shares)]

"""The nodes of a network that are fitted, and why the rest are not."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.arrays import lookup, renumbered
from dcolbm.data import filters
from dcolbm.data.dataset import Dataset
from dcolbm.data.graph import Graph
from dcolbm.data.holdout import Hidden, hide
from dcolbm.data.selection import FilterStep, Listing, Selection
from dcolbm.data.squares import Square
from dcolbm.data.totals import table_totals
from dcolbm.errors import InputError
from dcolbm.model.laws import Law
from dcolbm.options import FilterOptions, listed_names
from dcolbm.parallel.executor import Executor

_NO_EDGES = "no edges"


@dataclass(frozen=True)
class Nodes:
    """A network to fit. Both listings have its nodes in the order of the table's rows."""

    graph: Graph
    taxa: Listing
    samples: Listing
    sample_rows: NDArray  # the dataset's sample for each listed one
    hidden: Hidden | None


def nodes_of(square: Square, dataset: Dataset, law: Law, options: FilterOptions) -> Nodes:
    """With margins, a node with no edge says nothing of its block, and is left out."""
    facts = _facts(square.graph)
    reasons, hidden = _filtered(square, dataset, facts, options), None
    kept = reasons == ""
    graph = square.graph.among(np.flatnonzero(kept))
    if options.hold_out and graph.degrees.any():
        hidden = _drawn(graph, options)
        graph = graph.without(hidden.taxa, hidden.samples)
    graph = graph if law.needs_counts else graph.binary()
    fitted = graph.degrees > 0 if law.margins else np.full(graph.n_nodes, graph.degrees.any())
    if fitted.sum() < tuning.FEWEST_NETWORK_NODES:
        raise InputError(f"{square.name} has only {fitted.sum()} nodes with edges left to fit")
    places, order = renumbered(fitted), np.argsort(square.taxa)
    nodes = lookup(places, renumbered(kept))
    facts = facts.assign(reason=np.where(kept & (nodes < 0), _NO_EDGES, reasons))

    def listed(ids: pd.DataFrame, own: pd.DataFrame) -> Listing:
        return _in_order(Listing(ids, own, nodes, ~kept), order)

    lineages = pd.DataFrame({"lineage": dataset.lineages, **dataset.ranks}).iloc[square.taxa]
    taxa = listed(dataset.taxa[square.taxa].to_frame(), lineages.reset_index(drop=True).join(facts))
    samples = listed(
        dataset.samples.iloc[square.samples],
        facts[["total", "reason"]].rename(columns={"total": "depth"}),
    )
    graph, hidden = (
        graph.among(np.flatnonzero(fitted)),
        hidden and hidden.renumbered(places, places),
    )
    return Nodes(graph, taxa, samples, square.samples[order], hidden)


def _facts(graph: Graph) -> pd.DataFrame:
    """Each node's weight of edges, and its number of neighbours."""
    edges = graph.layers[0]
    return pd.DataFrame(
        {"total": graph.degrees, "prevalence": (edges.maximum(edges.T) > 0).sum(axis=1)}
    )


def _filtered(
    square: Square, dataset: Dataset, facts: pd.DataFrame, options: FilterOptions
) -> NDArray:
    """For each node, the first filter that leaves it out, or ""."""
    metadata, out = dataset.described_samples, {}
    for conditions, word in ((options.keep_samples, "keep"), (options.drop_samples, "drop")):
        for condition in conditions:
            met = filters.meets(metadata, condition)
            unwanted = (met != (word == "keep")) | (filters.undescribed(metadata, condition) & ~met)
            out[f"{word}-samples {condition}"] = unwanted[square.samples]
    for name in listed_names(options.exclude_taxa):
        out[f"exclude-taxa {name}"] = filters.within(dataset, name)[square.taxa]
    least = options.min_prevalence
    out[f"min-depth {options.min_depth}"] = facts["total"] < options.min_depth
    out[f"min-prevalence {least:g}"] = facts["prevalence"] < (
        least * len(facts) if least < 1 else least
    )
    return np.select(list(out.values()), list(out), "").astype(object)


def node_selection(parts: list[Nodes], dataset: Dataset, executor: Executor) -> Selection:
    """As priors and provenance take one: with the first network's nodes, and every filter's step.

    A node counts as a taxon.
    """
    facts = pd.concat([part.taxa.facts for part in parts]).query("reason != ''")
    steps = [
        FilterStep(
            filter=str(reason),
            taxa_removed=len(own),
            samples_removed=0,
            reads_removed=float(own.sum()),
        )
        for reason, own in facts.groupby("reason")["total"]
    ]
    first, totals = parts[0], table_totals(dataset.table, executor)
    samples = _in_order(first.samples, np.argsort(first.sample_rows))
    return Selection(
        dataset.table, totals, first.taxa, samples, steps, filters.coverage(dataset, totals), None
    )


def _in_order(listing: Listing, order: NDArray) -> Listing:
    ids, facts = (each.iloc[order].reset_index(drop=True) for each in (listing.ids, listing.facts))
    return Listing(ids, facts, listing.nodes[order], listing.filtered[order])


def _drawn(graph: Graph, options: FilterOptions) -> Hidden:
    """Cells to hide. An undirected pair is drawn once."""
    first = np.arange(graph.n_views * graph.n_nodes) < graph.n_nodes
    table, everyone = graph.table().with_samples(first), np.ones(graph.n_nodes, bool)
    hidden = hide(table, graph.layers[0].nnz, options.hold_out, options.seed, everyone)[1]
    once = graph.directed | (hidden.taxa < hidden.samples)
    return replace(
        hidden, taxa=hidden.taxa[once], samples=hidden.samples[once], values=hidden.values[once]
    )


def joined(parts: list[Nodes], names: list[str]) -> tuple[Listing, Listing, Hidden | None]:
    """The taxa, the samples and the hidden cells of a collection's networks, end to end."""
    firsts = np.cumsum([0, *(part.graph.n_nodes for part in parts)])

    def shifted(nodes: list[NDArray]) -> NDArray:
        return np.hstack(
            [np.where(own < 0, -1, first + own) for own, first in zip(nodes, firsts, strict=False)]
        )

    def stacked(listings: list[Listing]) -> Listing:
        ids = [each.ids.assign(table=name) for each, name in zip(listings, names, strict=True)]
        facts = pd.concat([each.facts for each in listings], ignore_index=True)
        return Listing(
            pd.concat(ids, ignore_index=True),
            facts,
            shifted([each.nodes for each in listings]),
            np.hstack([each.filtered for each in listings]),
        )

    hidden = None
    if own := [part.hidden for part in parts if part.hidden]:
        cells = shifted([each.taxa for each in own]), shifted([each.samples for each in own])
        hidden = Hidden(*cells, np.hstack([each.values for each in own]), own[0].rates)
    return stacked([p.taxa for p in parts]), stacked([p.samples for p in parts]), hidden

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
from dcolbm.data.holdout import Hidden, Rates, hide, hiding_rates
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


def nodes_of(
    squares: list[Square], dataset: Dataset, law: Law, options: FilterOptions
) -> list[Nodes]:
    """Any cells are hidden at the same rates in each, as they are scored together."""
    n_cells = sum(square.graph.n_nodes**2 for square in squares)
    n_nonzero = sum(square.graph.layers[0].nnz for square in squares)
    rates = hiding_rates(options.hold_out or 0, n_cells, n_nonzero)
    return [_nodes(square, dataset, law, options, rates) for square in squares]


def _nodes(
    square: Square, dataset: Dataset, law: Law, options: FilterOptions, rates: Rates
) -> Nodes:
    """With margins, a node with no edge says nothing of its block, and is left out."""
    facts = _facts(square.graph)
    reasons, hidden = _filtered(square, dataset, facts, options), None
    kept = reasons == ""
    graph = square.graph.among(np.flatnonzero(kept))
    if options.hold_out and graph.degrees.any():
        hidden = _drawn(graph, rates, options.seed)
        graph = graph.without(hidden.taxa, hidden.samples)
    graph = graph if law.needs_counts else graph.binary()
    fitted = graph.degrees > 0 if law.margins else np.full(graph.n_nodes, graph.degrees.any())
    if fitted.sum() < tuning.FEWEST_NETWORK_NODES:
        raise InputError(f"{square.name} has only {fitted.sum()} nodes with edges left to fit")
    places, order = renumbered(fitted), np.argsort(square.taxa)
    nodes = lookup(places, renumbered(kept))
    facts = facts.assign(reason=np.where(kept & (nodes < 0), _NO_EDGES, reasons))

    def listed(ids: pd.DataFrame, own: pd.DataFrame) -> Listing:
        return Listing(ids, own, nodes, ~kept)[order]

    lineages = pd.DataFrame({"lineage": dataset.lineages, **dataset.ranks}).iloc[square.taxa]
    taxa = listed(dataset.taxa[square.taxa].to_frame(), lineages.reset_index(drop=True).join(facts))
    samples = listed(
        dataset.samples.iloc[square.samples],
        facts[["total", "reason"]].rename(columns={"total": "depth"}),
    )
    graph = graph.among(np.flatnonzero(fitted))
    hidden = hidden and hidden.renumbered(places, places)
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
    conditions = filters.unwanted_samples(dataset.described_samples, options)
    out = [(reason, unwanted[square.samples]) for reason, unwanted in conditions]
    for name in listed_names(options.exclude_taxa):
        out.append((f"exclude-taxa {name}", filters.within(dataset, name)[square.taxa]))
    out.append((f"min-depth {options.min_depth}", facts["total"].to_numpy() < options.min_depth))
    rare = filters.too_rare(facts["prevalence"].to_numpy(), options.min_prevalence, len(facts))
    out.append((f"min-prevalence {options.min_prevalence:g}", rare))
    reasons, unwanted = zip(*out, strict=True)
    return np.select(unwanted, reasons, "").astype(object)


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
    samples = first.samples[np.argsort(first.sample_rows)]
    return Selection(
        dataset.table, totals, first.taxa, samples, steps, filters.coverage(dataset, totals), None
    )


def _drawn(graph: Graph, rates: Rates, seed: int) -> Hidden:
    """Cells to hide. An undirected pair is drawn once."""
    first = np.arange(graph.n_views * graph.n_nodes) < graph.n_nodes
    table, everyone = graph.table().with_samples(first), np.ones(graph.n_nodes, bool)
    hidden = hide(table, rates, seed, everyone)[1]
    once = graph.directed | (hidden.taxa < hidden.samples)
    return replace(
        hidden, taxa=hidden.taxa[once], samples=hidden.samples[once], values=hidden.values[once]
    )


def joined(parts: list[Nodes], names: list[str]) -> tuple[Listing, Listing]:
    """The taxa and the samples of some networks, end to end."""
    firsts = np.cumsum([0, *(part.graph.n_nodes for part in parts[:-1])])

    def stacked(listings: list[Listing]) -> Listing:
        ids = [each.ids.assign(table=name) for each, name in zip(listings, names, strict=True)]
        nodes = [
            np.where(each.fitted, first + each.nodes, -1)
            for each, first in zip(listings, firsts, strict=True)
        ]
        return Listing(
            pd.concat(ids, ignore_index=True),
            pd.concat([each.facts for each in listings], ignore_index=True),
            np.hstack(nodes),
            np.hstack([each.filtered for each in listings]),
        )

    return stacked([part.taxa for part in parts]), stacked([part.samples for part in parts])


def hidden_cells(parts: list[Nodes], group: tuple[int, ...]) -> Hidden | None:
    """Of all the networks, by the nodes of this group's, end to end. Other nodes are -1."""
    places, first = [np.full(part.graph.n_nodes, -1) for part in parts], 0
    for k in group:
        places[k] = first + np.arange(len(places[k]))
        first += len(places[k])
    own = [
        part.hidden.renumbered(new, new)
        for part, new in zip(parts, places, strict=True)
        if part.hidden
    ]
    if not own:
        return None
    cells = [(each.taxa, each.samples, each.values) for each in own]
    taxa, samples, values = map(np.hstack, zip(*cells, strict=True))
    return Hidden(taxa, samples, values, own[0].rates)

"""From a square table to a network: its nodes, whether it is directed, and what is left out."""

import logging
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dcolbm import tuning
from dcolbm.arrays import lookup, renumbered, with_values
from dcolbm.data.dataset import Dataset
from dcolbm.data.graph import Graph, without_diagonal
from dcolbm.data.holdout import Hidden, hide
from dcolbm.data.selection import Listing, Selection
from dcolbm.data.shard import widened
from dcolbm.errors import InputError, examples
from dcolbm.io.matching import match_taxa
from dcolbm.model.laws import Law
from dcolbm.options import FilterOptions

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Square:
    """The nodes that the filters leave, in the order of their ids, and their cells as given."""

    name: str
    listed: tuple[NDArray, NDArray]  # every node's position among the taxa, and among the samples
    kept: NDArray  # of those
    cells: csr_array  # (taxa, samples), without the diagonal
    missing: csr_array

    @classmethod
    def of(
        cls, name: str, dataset: Dataset, selection: Selection, taxa: NDArray, samples: NDArray
    ) -> "Square":
        """Of these of the dataset's taxa and samples, which must be the same nodes."""
        taxa = taxa[np.argsort(dataset.taxa[taxa])]
        columns = pd.Index(dataset.samples["sample_id"].iloc[samples])
        samples = samples[_columns_of(name, dataset.taxa[taxa], columns)]
        kept = ~(selection.taxa.filtered[taxa] | selection.samples.filtered[samples])
        own = np.zeros(dataset.table.n_samples, bool)
        own[samples] = True
        shard = dataset.table.with_samples(own).as_one_shard()
        rows = renumbered(own)[samples[kept]]
        cells, missing = (
            without_diagonal(
                widened(each, shard.taxa, len(dataset.taxa))[rows][:, taxa[kept]].T.astype(float)
            )
            for each in shard.load_masked()
        )
        return cls(name, (taxa, samples), kept, cells, missing)

    @property
    def is_symmetric(self) -> bool:
        """Where both of a pair's cells are known."""
        differing = self.cells != self.cells.T
        return differing.nnz == (differing * (self.missing + self.missing.T)).count_nonzero()

    def shows_directions(self) -> bool:
        """An undirected network is often saved with each edge once."""
        if self.is_symmetric:
            return False
        if mutual := (self.cells * self.cells.T).nnz:
            return bool(mutual)
        _log.warning(
            "No edge of %s is given in both directions, so it is taken as undirected. If each "
            "goes from its row to its column, give --directed",
            self.name,
        )
        return False

    def graph(self, directed: bool) -> Graph:
        if directed:
            return Graph([self.cells], self.missing, True)
        cells, gaps = self.cells.maximum(self.cells.T), self.missing
        gaps = gaps.minimum(gaps.T) if self.is_symmetric else gaps.maximum(gaps.T)
        return Graph([cells], gaps - gaps * with_values(cells, np.sign(cells.data)), False)


def _columns_of(name: str, rows: pd.Index, columns: pd.Index) -> NDArray:
    """The position of each row's id among the columns'."""
    found = match_taxa(rows, columns) if columns.is_unique else np.full(len(rows), -1)
    if len(rows) != len(columns) or len(set(found) - {-1}) < len(rows):
        alone = [*rows[found < 0], *columns.delete(found[found >= 0])]
        raise InputError(
            f"--unipartite needs the same nodes as rows and as columns, and {name} has "
            f"{len(rows):,} rows and {len(columns):,} columns, with {examples(alone)} on one side "
            "only. A list of edges needs the headings source and target"
        )
    return found


@dataclass(frozen=True)
class Nodes:
    """A network to fit, and where its nodes are in the dataset."""

    graph: Graph
    taxa: Listing
    samples: Listing  # as the same nodes
    sample_rows: NDArray  # the dataset's sample for each listed one
    hidden: Hidden | None


def nodes_of(
    square: Square, selection: Selection, law: Law, directed: bool, options: FilterOptions
) -> Nodes:
    """With margins, a node with no edge says nothing of its block, and is left out."""
    graph, hidden = square.graph(directed), None
    if not graph.layers[0].nnz:
        raise InputError(f"{square.name} has no edge between two different nodes")
    if options.hold_out:
        hidden = _drawn(graph, options)
        graph = graph.without(hidden.taxa, hidden.samples)
    graph = graph if law.needs_counts else graph.binary()
    fitted = graph.degrees > 0 if law.margins else np.ones(graph.n_nodes, bool)
    if fitted.sum() < tuning.FEWEST_NETWORK_NODES:
        raise InputError(f"{square.name} has only {fitted.sum()} nodes to fit")
    places = renumbered(fitted)
    nodes = lookup(places, renumbered(square.kept))
    both = list(zip((selection.taxa, selection.samples), square.listed, strict=True))
    reasons = np.where(nodes < 0, "no edges", "").astype(object)
    for listing, rows in both:
        reasons = np.where(
            listing.filtered[rows], listing.facts["reason"].to_numpy()[rows], reasons
        )

    def listed(listing: Listing, rows: NDArray) -> Listing:
        order = np.argsort(rows)
        ids, facts = (
            each.iloc[rows[order]].reset_index(drop=True) for each in (listing.ids, listing.facts)
        )
        return Listing(ids, facts.assign(reason=reasons[order]), nodes[order], ~square.kept[order])

    graph = graph if fitted.all() else graph.among(np.flatnonzero(fitted))
    taxa, samples = (listed(*each) for each in both)
    return Nodes(
        graph,
        taxa,
        samples,
        np.sort(square.listed[1]),
        hidden and hidden.renumbered(places, places),
    )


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
            facts.drop(columns=["total", "prevalence"], errors="ignore"),  # sums over all tables
            shifted([each.nodes for each in listings]),
            np.hstack([each.filtered for each in listings]),
        )

    hidden = None
    if own := [part.hidden for part in parts if part.hidden]:
        cells = shifted([each.taxa for each in own]), shifted([each.samples for each in own])
        hidden = Hidden(*cells, np.hstack([each.values for each in own]), own[0].rates)
    return stacked([p.taxa for p in parts]), stacked([p.samples for p in parts]), hidden

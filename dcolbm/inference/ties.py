"""Networks as a table whose samples are its taxa again, and have the same memberships.

The views of a network have sample blocks of their own, so α is (Q, views * Q). Every cell is in the
table twice: the likelihood is half the table's, and the taxa's E step is a node's whole one.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csr_array

from dcolbm import tuning
from dcolbm.data.graph import Graph
from dcolbm.inference.features import Features
from dcolbm.inference.spectral import spectral_labels
from dcolbm.model import criteria
from dcolbm.model.laws import Law
from dcolbm.model.priors import Prior


@dataclass(frozen=True, eq=False)
class Ties:
    """The nodes of the graphs are end to end. Each view of each graph is a study."""

    graphs: list[Graph]

    @property
    def n_views(self) -> int:
        return self.graphs[0].n_views

    @cached_property
    def graph_of(self) -> NDArray:
        """Each node."""
        return np.repeat(np.arange(len(self.graphs)), [graph.n_nodes for graph in self.graphs])

    @cached_property
    def studies(self) -> NDArray:
        """Of the samples."""
        sizes = np.repeat(np.bincount(self.graph_of), self.n_views)
        return np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)

    @cached_property
    def nodes(self) -> NDArray:
        """Of the samples."""
        own = (np.flatnonzero(self.graph_of == k) for k in range(len(self.graphs)))
        return np.hstack([np.tile(each, self.n_views) for each in own])

    @property
    def n_dyads(self) -> float:
        return sum(graph.n_dyads for graph in self.graphs)

    def eta(self, tau: NDArray) -> NDArray:
        """The samples' memberships, from the nodes'."""
        if self.n_views == 1:
            return tau
        eta = np.zeros((len(self.nodes), self.n_views, tau.shape[1]), tau.dtype)
        eta[np.arange(len(eta)), self.studies % self.n_views] = tau[self.nodes]
        return eta.reshape(len(eta), -1)

    def penalty(self, prior: Prior, n_blocks: int, support: NDArray | None) -> float:
        first = self.graphs[0]
        return criteria.network_penalty(
            prior, n_blocks, self.n_dyads, first.directed, len(first.layers), support
        )

    def margins(self, law: Law) -> tuple[csr_array, NDArray]:
        """u and v: ones, or each node's degree in the view over the root of the view's total."""
        u = v = np.ones(len(self.nodes))
        if law.margins:
            views = [view for graph in self.graphs for view in graph.views()]
            u = np.hstack([_margins(cells.T, gaps.T) for cells, gaps in views])
            v = np.hstack([_margins(cells, gaps) for cells, gaps in views])
        by_study = csr_array((u, (self.nodes, self.studies)))
        by_study.eliminate_zeros()
        return by_study, v

    def spectral_labels(
        self, law: Law, n_blocks: int, rng: np.random.Generator, nodes: NDArray | None = None
    ) -> NDArray:
        """At most `n_blocks` labels, for all the nodes or for these, by their neighbours."""
        rows = self._neighbours if nodes is None else self._neighbours.part(nodes)
        if not len(rows.values):
            return np.zeros(rows.n_rows, int)
        graphs = self.graph_of if nodes is None else self.graph_of[nodes]
        return spectral_labels(rows, law.margins, n_blocks, rng, graphs)

    @cached_property
    def _neighbours(self) -> Features:
        rows = [
            sparse.hstack([cells for cells, _ in graph.views()], format="csr")
            for graph in self.graphs
        ]
        return Features.of(rows[0] if len(rows) == 1 else sparse.block_diag(rows, format="csr"))


def _margins(cells: csr_array, gaps: csr_array) -> NDArray:
    """Of the rows, each raised for the share of the columns that is missing in it."""
    columns = cells.sum(axis=0)
    total = max(columns.sum(), 1e-300)
    seen = np.maximum(1 - gaps @ columns / total, tuning.LEAST_SEEN_SHARE)
    return cells.sum(axis=1) / seen / np.sqrt(total)

"""A network among one set of nodes, and the table that stands for it in a fit."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csr_array

from dcolbm.arrays import indicator, with_values
from dcolbm.data.table import CountTable


@dataclass(frozen=True, eq=False)
class Graph:
    """Its matrices are (sources, targets) with no diagonal, and symmetric if it is not directed."""

    layers: list[csr_array]  # one for each kind of edge
    missing: csr_array  # ones, where it is not known whether there is an edge
    directed: bool

    @property
    def n_nodes(self) -> int:
        return self.missing.shape[0]

    @property
    def n_dyads(self) -> float:
        return self.n_nodes * (self.n_nodes - 1) / (1 if self.directed else 2)

    @property
    def n_views(self) -> int:
        return len(self.layers) * (1 + self.directed)

    @cached_property
    def degrees(self) -> NDArray:
        """With the weights, and in both directions."""
        return np.sum([cells.sum(axis=1) for cells, _ in self.views()], axis=0)

    def views(self) -> list[tuple[csr_array, csr_array]]:
        """Tables (samples, taxa) and their missing cells, which show each edge from both its ends.

        A node is a taxon, and a sample in each view: first as a target, then as a source.
        """
        ends = [(layer, self.missing) for layer in self.layers]
        return [(cells.T.tocsr(), gaps.T.tocsr()) for cells, gaps in ends if self.directed] + ends

    def table(self) -> CountTable:
        """The views, one below the other. A node's cell with itself is missing."""
        own = sparse.eye_array(self.n_nodes, format="csr")
        parts = [cells + (gaps + own) * np.nan for cells, gaps in self.views()]
        return CountTable.of(sparse.vstack(parts, format="csr"))

    def among(self, nodes: NDArray) -> "Graph":
        """These nodes, which are in order."""
        if len(nodes) == self.n_nodes:
            return self
        *layers, missing = (each[nodes][:, nodes] for each in (*self.layers, self.missing))
        return Graph(layers, missing, self.directed)

    def binary(self) -> "Graph":
        return replace(self, layers=[with_values(each, np.sign(each.data)) for each in self.layers])

    def summed(self, groups: NDArray) -> "Graph":
        """The network between these groups of nodes."""
        members = indicator(groups, groups.max() + 1)
        layers = [without_diagonal(members @ layer @ members.T) for layer in self.layers]
        return Graph(layers, csr_array(layers[0].shape), self.directed)

    def without(self, sources: NDArray, targets: NDArray) -> "Graph":
        """With these cells missing."""
        gaps = csr_array((np.ones(len(sources)), (sources, targets)), self.missing.shape)
        gaps = gaps if self.directed else gaps.maximum(gaps.T)
        layers = [layer - layer * gaps for layer in self.layers]
        return Graph(layers, self.missing + gaps, self.directed)


def without_diagonal(matrix: csr_array) -> csr_array:
    return (sparse.triu(matrix, 1) + sparse.tril(matrix, -1)).tocsr()

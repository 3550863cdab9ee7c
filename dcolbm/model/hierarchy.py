"""How the taxa are related: a tree on flat arrays, from a phylogeny or from a taxonomy."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.linalg import LinearOperator, eigsh

from dcolbm import tuning
from dcolbm.compiled import compiled


@dataclass(frozen=True, eq=False)
class Level:
    """A rank of a taxonomy, or a cut of a phylogeny."""

    name: str
    clades: NDArray  # of each taxon

    def of_taxa(self, taxa: NDArray) -> "Level":
        return Level(self.name, self.clades[taxa])


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """Every node comes after its parent. The taxa lie at a mean depth of 1."""

    parents: NDArray  # -1 for the root, which is node 0
    lengths: NDArray
    leaves: NDArray  # each taxon's node; the root for one that has no place

    @classmethod
    def of(cls, parents: NDArray, lengths: NDArray, leaves: NDArray) -> "Hierarchy":
        """From a tree as `pruned` gives it, at any scale."""
        depths = descend(parents, lengths)[leaves[leaves > 0]]
        lengths = lengths / depths.mean() if depths.any() else np.ones_like(lengths)
        return cls(parents, np.maximum(lengths, lengths.mean() * tuning.SHORTEST_BRANCH), leaves)

    def cuts(self) -> list[NDArray]:
        """Nested groupings of the taxa, coarsest first, each a few times the last.

        Groups are connected pieces of the tree with about equal numbers of members, so neither
        the tree's balance nor its branch lengths matter. Taxa with no place form one group.
        """
        placed = self.leaves > 0
        members, places = np.arange(placed.sum()), self.leaves[placed]
        cuts = []
        while len(places) >= tuning.CUT_GROWTH * tuning.FEWEST_CLADES:
            groups, places = _gather(self.parents, places, tuning.CUT_GROWTH - 1)
            members = groups[members]
            cuts.append(np.full(len(placed), len(places)))
            cuts[-1][placed] = members
        return cuts[::-1]

    def order(self) -> NDArray:
        """The taxa, with relatives side by side."""
        return np.argsort(self.leaves, kind="stable")

    def coordinates(self, n_axes: int) -> NDArray:
        """Principal coordinates (n_taxa, n_axes), taking path lengths as squared distances."""

        def centred_product(vector: NDArray) -> NDArray:
            on_nodes = np.bincount(self.leaves, vector - vector.mean(), len(self.parents))
            product = descend(self.parents, self.lengths * ascend(self.parents, on_nodes))
            return product[self.leaves] - product[self.leaves].mean()

        n_taxa = len(self.leaves)
        start = np.random.default_rng(0).normal(size=n_taxa)
        operator = LinearOperator((n_taxa, n_taxa), centred_product, dtype=float)
        values, vectors = eigsh(operator, min(n_axes, n_taxa - 1), v0=start)
        return (vectors * np.sqrt(np.maximum(values, 0)))[:, ::-1]


def pruned(parents: NDArray, lengths: NDArray, tips: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """The tree that spans `tips`, without unary nodes: parents, lengths, and the tips' nodes."""
    own = np.bincount(tips[tips >= 0], minlength=len(parents))
    used = ascend(parents, own.astype(float)) > 0
    kept = (own > 0) | (np.bincount(parents[1:][used[1:]], minlength=len(parents)) > 1)
    kept[0] = True
    above = _kept_ancestors(parents, kept)[kept]
    depths, position = descend(parents, lengths), np.cumsum(kept, dtype=np.int32) - 1
    new_parents = position[above]
    new_parents[0] = -1
    return new_parents, depths[kept] - depths[above], position[np.maximum(tips, 0)]


@compiled
def ascend(parents: NDArray, values: NDArray) -> NDArray:
    """The sum of `values` over each node's clade."""
    sums = values.copy()
    for node in range(len(parents) - 1, 0, -1):
        sums[parents[node]] += sums[node]
    return sums


@compiled
def descend(parents: NDArray, values: NDArray) -> NDArray:
    """The sum of `values` over the path from the root, which adds none, to each node."""
    sums = np.zeros_like(values)
    for node in range(1, len(parents)):
        sums[node] = sums[parents[node]] + values[node]
    return sums


@compiled
def _kept_ancestors(parents: NDArray, kept: NDArray) -> NDArray:
    above = np.zeros_like(parents)
    for node in range(1, len(parents)):
        above[node] = parents[node] if kept[parents[node]] else above[parents[node]]
    return above


@compiled
def _gather(parents: NDArray, places: NDArray, size: int) -> tuple[NDArray, NDArray]:
    """Gather items that lie at nodes into groups of `size` or a few more, from the tips up.

    Returns each item's group, and each group's node.
    """
    leader, members, tops = np.arange(len(places)), np.ones(len(places)), places.copy()
    waiting = np.full(len(parents), -1)  # the leader of the unfinished group at each node

    def arrive(item: int, node: int) -> None:
        if waiting[node] >= 0:
            leader[item] = waiting[node]
            members[waiting[node]] += members[item]
            item = waiting[node]
        tops[item] = node
        waiting[node] = item if members[item] < size else -1

    for item in range(len(places)):
        arrive(item, places[item])
    for node in range(len(parents) - 1, 0, -1):
        if waiting[node] >= 0:
            arrive(waiting[node], parents[node])
    leads = leader == np.arange(len(places))
    for item in range(len(places)):
        while not leads[leader[item]]:
            leader[item] = leader[leader[item]]
    return (np.cumsum(leads) - 1)[leader], tops[leads]


def from_relatives(tree: Hierarchy, memberships: NDArray) -> NDArray:
    """For each taxon, the mean of the rows that are not zero in the nearest clade that has any."""
    own = np.zeros((len(tree.parents), memberships.shape[1]))
    np.add.at(own, tree.leaves, memberships)
    sums = ascend(tree.parents, own)
    informed = sums.sum(axis=1) > 0
    nearest = np.where(informed, np.arange(len(sums)), _kept_ancestors(tree.parents, informed))
    sums = sums[nearest[tree.leaves]]
    return (sums / sums.sum(axis=1, keepdims=True)).astype(np.float32)

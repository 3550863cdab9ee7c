"""Types: the few unions of sample blocks that a biologist would name. See docs/method.md."""

from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product

import numpy as np
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.model.agreement import adjusted_rand
from dcolbm.model.merging import branches, cut_tree
from dcolbm.model.separation import Points, separation_of_unions, separations


def choose_types(points: Points, labels: NDArray, to_blocks: NDArray) -> NDArray:
    """For each block of `labels`, its type: two or more, if there are that many blocks.

    `to_blocks` has each point's distances to each block's members, summed with their weights.
    """
    blocks = _Blocks(points, labels, to_blocks.astype(float))
    if blocks.count <= 2:
        return np.arange(blocks.count)
    tree = blocks.tree(by_size=False)
    types = blocks.parted_at_gaps(tree, blocks.best_cut(tree, blocks.count))
    if has_gaps(separations(points, types[labels]), np.bincount(types, blocks.sizes)):
        return types
    # With no gap to follow, that tree only peels off the ends. Slices should be of like size.
    return blocks.best_cut(blocks.tree(by_size=True), tuning.MOST_SLICES)


def has_gaps(between: NDArray, sizes: NDArray) -> bool:
    """Whether types of these sizes, with these separations, are more than slices of a continuum."""
    apart = between.min(axis=1) >= tuning.GAP
    return bool(sizes[apart].sum() >= tuning.LEAST_SHARE_APART * sizes.sum())


def consensus(labels: NDArray, own: NDArray, votes: list[NDArray]) -> NDArray:
    """For each block, its type in the grouping that agrees best with all the others.

    `own` has a type for each block, and each of the refits' `votes` one for each sample.
    """
    candidates = [own]
    for vote in votes:
        counts = np.zeros((len(own), vote.max() + 1))
        np.add.at(counts, (labels, vote), 1)
        types = np.unique(counts.argmax(axis=1), return_inverse=True)[1]
        if types.any() and all(adjusted_rand(types, each) < 1 for each in candidates):
            candidates.append(types)
    voters = [own[labels], *votes]
    return max(candidates, key=lambda types: sum(adjusted_rand(types[labels], v) for v in voters))


@dataclass(frozen=True, eq=False)
class _Blocks:
    points: Points
    labels: NDArray
    to_blocks: NDArray

    @cached_property
    def count(self) -> int:
        return int(self.labels.max()) + 1

    @cached_property
    def sizes(self) -> NDArray:
        return np.bincount(self.labels, self.points.weights)

    def tree(self, by_size: bool) -> NDArray:
        """A merge tree by energy distance: twice the mean distance between, less each within.

        Unlike the likelihood, it doesn't grow with size, so a large type is not split early.
        """
        members = np.eye(self.count)[self.labels] * self.points.weights[:, None]
        sums, sizes = members.T @ self.to_blocks, self.sizes.copy()
        own_pairs = np.bincount(self.labels, self.points.weights**2)
        closed, merges = np.tri(self.count, dtype=bool), []
        for _ in range(self.count - 1):
            pairs = np.outer(sizes, sizes)
            within = sums.diagonal() / np.maximum(sizes**2 - own_pairs, 1)
            costs = 2 * sums / pairs - within - within[:, None]
            if by_size:
                costs *= pairs / (sizes + sizes[:, None])
            stays, joins = divmod(int(np.where(closed, np.inf, costs).argmin()), self.count)
            merges.append((stays, joins, costs[stays, joins]))
            for totals in (sums, sums.T, sizes, own_pairs):
                totals[stays] += totals[joins]
            closed[joins] = closed[:, joins] = True
        return np.array(merges)

    def best_cut(self, tree: NDArray, most: int) -> NDArray:
        cuts = (cut_tree(tree, count) for count in range(2, min(most, self.count) + 1))
        return max(cuts, key=self._silhouette)

    def _silhouette(self, types: NDArray) -> float:
        """Rousseeuw's: how much nearer a sample is to its own type than to the next, on average."""
        pooling, weights = np.eye(types.max() + 1)[types], self.points.weights
        sums, sizes, own = self.to_blocks @ pooling, self.sizes @ pooling, types[self.labels]
        at_own, others = (np.arange(len(own)), own), sizes[own] - weights
        within, means = sums[at_own] / np.maximum(others, 1), sums / sizes
        means[at_own] = np.inf
        between = means.min(axis=1)
        widths = (between - within) / np.maximum(np.maximum(within, between), 1e-300)
        return float(np.average(np.where(others > 0, widths, 0), weights=weights))

    def parted_at_gaps(self, tree: NDArray, types: NDArray) -> NDArray:
        """One distant type makes a silhouette lump the rest, so a type is parted again.

        That takes a wide gap, between two branches or between each pair of their blocks, or else
        a gap at every fork below.
        """
        forks = {frozenset(np.concatenate(sides)): sides for sides in branches(tree)}
        between = partial(separation_of_unions, self.points, self.labels)

        def parts(blocks: NDArray) -> list[NDArray]:
            if len(blocks) == 1:
                return [blocks]
            sides = forks[frozenset(blocks)]
            if (gap := between(*sides)) < tuning.GAP:
                return [blocks]
            found = [part for side in sides for part in parts(side)]
            wide = gap >= tuning.WIDE_GAP or all(
                between(*pair) >= tuning.WIDE_GAP for pair in product(*sides)
            )
            return found if wide or len(found) == len(blocks) else [blocks]

        parted = types.copy()
        for each in range(types.max() + 1):
            for part in parts(np.flatnonzero(types == each)):
                parted[part] = part[0]
        return np.unique(parted, return_inverse=True)[1]

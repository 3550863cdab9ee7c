"""What merging two blocks costs, from block totals alone."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from dcolbm.model.binned import BinnedLaw
from dcolbm.model.laws import Law

Sides = tuple[NDArray, NDArray]  # the blocks on either side of a fork


@cache
def pairs_of(n_blocks: int) -> tuple[NDArray, NDArray]:
    """Each pair once, as its first and its second block. The arrays are shared."""
    return np.triu_indices(n_blocks, 1)


def merge_losses(law: Law | BinnedLaw, sums: NDArray, exposure: NDArray) -> NDArray:
    """The log-likelihood lost (n_blocks, n_blocks) by pooling two rows of the block totals.

    The diagonal and all below it are infinite, so that each pair counts once.
    """
    alone = law.score(sums, exposure).sum(axis=1)
    first, second = pairs_of(len(sums))
    pooled = law.score(sums[first] + sums[second], exposure[first] + exposure[second])
    losses = np.full((len(sums), len(sums)), np.inf)
    losses[first, second] = alone[first] + alone[second] - pooled.sum(axis=1)
    return losses


def merge_tree(
    law: Law | BinnedLaw, sums: NDArray, exposure: NDArray, types: NDArray | None = None
) -> NDArray:
    """Merge the rows of the block totals down to one, the cheapest pair first, and `types` last.

    Returns (n_blocks - 1, 3): the block that stays, the block that joins it, and the loss.
    """
    sums, exposure = sums.copy(), exposure.copy()
    alive = list(range(len(sums)))
    merges = []
    while len(alive) > 1:
        losses = merge_losses(law, sums[alive], exposure[alive])
        if types is not None and len(alive) > types.max() + 1:
            losses[types[alive] != types[alive][:, None]] = np.inf
        first, second = np.unravel_index(losses.argmin(), losses.shape)
        stays, joins = alive[first], alive.pop(second)
        sums[stays] += sums[joins]
        exposure[stays] += exposure[joins]
        merges.append((stays, joins, losses[first, second]))
    return np.array(merges, float).reshape(-1, 3)


def node_merge_tree(law: Law, sums: NDArray, exposure: NDArray, directed: bool) -> NDArray:
    """The same for the blocks of a network, whose rows and columns merge together."""

    def pooled(groups: NDArray) -> list[NDArray]:
        pooling = groups[:, None] == np.unique(groups)
        return [pooling.T @ each @ pooling for each in (sums, exposure)]

    groups, merges = np.arange(len(sums)), []
    while len(alive := np.unique(groups)) > 1:
        before = pooled(groups)
        losses = merge_losses(law, *(np.hstack([each, each.T]) for each in before))
        stays, joins = alive[list(np.unravel_index(losses.argmin(), losses.shape))]
        groups[groups == joins] = stays
        loss = law.score(*before).sum() - law.score(*pooled(groups)).sum()
        merges.append((stays, joins, loss if directed else loss / 2))
    return np.array(merges, float).reshape(-1, 3)


def branches(merges: NDArray) -> list[Sides]:
    """For each merge of a tree, the blocks on its two sides."""
    members, sides = [np.array([block]) for block in range(len(merges) + 1)], []
    for stays, joins in merges[:, :2].astype(int):
        sides.append((members[stays], members[joins]))
        members[stays] = np.concatenate(sides[-1])
    return sides


def cut_tree(merges: NDArray, n_blocks: int) -> NDArray:
    """For each block of a merge tree, its group (from 0) when `n_blocks` groups are left."""
    groups = np.arange(len(merges) + 1)
    for stays, joins, _ in merges[: len(groups) - n_blocks]:
        groups[groups == joins] = stays
    return np.unique(groups, return_inverse=True)[1]

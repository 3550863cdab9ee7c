"""How the fitted taxa are related: from the phylogeny, or else from the taxonomy."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.data.dataset import Dataset
from dcolbm.data.selection import Selection
from dcolbm.io.lineages import RANKS
from dcolbm.io.tree import Tree
from dcolbm.model.hierarchy import Hierarchy, Level, pruned


@dataclass(frozen=True)
class Ancestry:
    source: str  # "phylogeny" or "taxonomy"
    tree: Tree  # over the fitted taxa, without names
    leaves: NDArray  # each fitted taxon's node, or 0
    hierarchy: Hierarchy
    levels: list[Level]


def ancestry_of(dataset: Dataset, selection: Selection, rank: str | None) -> Ancestry | None:
    """The phylogeny leads, unless the taxonomy places far more taxa."""
    leading = selection.leading_taxa()
    ranks = dataset.ranks.iloc[leading, : RANKS.index(rank) if rank else None]
    tips, named = dataset.tips[leading], (ranks != "").to_numpy().any(axis=1)
    enough_tips = max(named.sum() * tuning.PHYLOGENY_LEADS_FROM, 2)
    if dataset.tree is not None and (tips >= 0).sum() >= enough_tips:
        source, parents, lengths, levels = (
            "phylogeny",
            dataset.tree.parents,
            dataset.tree.lengths,
            None,
        )
    elif named.sum() > 1:
        source, (parents, lengths, tips, levels) = "taxonomy", _from_ranks(ranks)
    else:
        return None
    parents, lengths, leaves = pruned(parents, lengths, tips)
    hierarchy = Hierarchy.of(parents, lengths, leaves)
    levels = levels or [Level(f"cut {k + 1}", cut) for k, cut in enumerate(hierarchy.cuts())]
    tree = Tree(parents, lengths, np.full(len(parents), "", object))
    return Ancestry(source, tree, leaves, hierarchy, levels)


def _from_ranks(ranks: pd.DataFrame) -> tuple[NDArray, NDArray, NDArray, list[Level]]:
    """A branch of length 1 for each rank. An unassigned taxon hangs from its last named clade."""
    parents, lengths, levels = [np.array([-1])], [np.zeros(1)], []
    nodes, skipped, n_nodes = np.zeros(len(ranks), int), np.zeros(len(ranks)), 1
    for rank, column in ranks.items():
        named, names = (column != "").to_numpy(), pd.factorize(column)[0]
        keys = nodes[named] * len(ranks) + names[named]
        _, firsts, clades = np.unique(keys, return_index=True, return_inverse=True)
        parents.append(nodes[named][firsts])
        lengths.append(1 + skipped[named][firsts])
        nodes[named], n_nodes = n_nodes + clades, n_nodes + len(firsts)
        skipped = np.where(named, 0, skipped + 1)
        levels.append(Level(str(rank), nodes.copy()))
    order = np.lexsort([level.clades for level in reversed(levels)])
    order = order[nodes[order] > 0]
    tips = np.full(len(ranks), -1)
    tips[order] = n_nodes + np.arange(len(order))
    return (
        np.concatenate([*parents, nodes[order]]).astype(np.int32),
        np.concatenate([*lengths, 1 + skipped[order]]),
        tips,
        levels,
    )

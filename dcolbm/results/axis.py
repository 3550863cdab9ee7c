"""The taxa, or the samples, of a fitted model."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import entr, xlogy

from dcolbm.errors import InputError, examples


@dataclass(frozen=True, eq=False)
class Axis:
    """Every input id, and the memberships of the nodes that were fitted.

    Blocks are positions from 0 in the arrays, and `numbers` for people.
    """

    ids: pd.DataFrame  # the key of each input id
    facts: pd.DataFrame  # more columns for each, such as the `reason` for having no block
    nodes: NDArray  # each id's node, or -1; taxa that were collapsed share one
    memberships: csr_array  # (n_nodes, n_blocks)
    labels: NDArray  # each node's block
    numbers: NDArray
    proportions: NDArray  # the fit's mean memberships

    @property
    def sizes(self) -> NDArray:
        return np.bincount(self.labels, minlength=len(self.numbers))

    def rows_of(self, keys: pd.DataFrame) -> NDArray:
        """The position in `ids` of each row, by the columns of the key that it has."""
        id_column = self.ids.columns[0]
        if id_column not in keys:
            raise InputError(f"the cells need a column named {id_column}")
        names = [name for name in self.ids if name in keys]
        ours = pd.MultiIndex.from_frame(self.ids[names])
        unique = np.flatnonzero(~ours.duplicated(keep=False))
        found = ours[unique].get_indexer(pd.MultiIndex.from_frame(keys[names].astype(str)))
        if (found < 0).any():
            raise InputError(
                f"{id_column} {examples(keys[id_column][found < 0])} is not in the model, or is "
                "repeated and needs its batch"
            )
        return unique[found]

    def matching(self, ids: pd.DataFrame) -> NDArray:
        """For each of another fit's `ids`, the node here or -1: by its key, or else its id."""
        rows = pd.MultiIndex.from_frame(self.ids).get_indexer(pd.MultiIndex.from_frame(ids))
        ours, theirs = (frame.iloc[:, 0] for frame in (self.ids, ids))
        lone = ours[~ours.duplicated(keep=False)]
        by_id = np.append(lone.index, -1)[pd.Index(lone).get_indexer(theirs)]
        rows = np.where((rows < 0) & ~theirs.duplicated(keep=False), by_id, rows)
        return np.append(self.nodes, -1)[rows]

    def table(self) -> pd.DataFrame:
        """A row for each id, with its `block` and the `probability` of that."""
        probability = self.memberships[np.arange(len(self.labels)), self.labels].astype(float)
        fitted = pd.DataFrame(
            {
                "block": pd.array(self.numbers[self.labels], "Int64"),
                "probability": np.minimum(probability, 1).round(6),
            }
        )
        placed = fitted.reindex(self.nodes).reset_index(drop=True)
        return pd.concat([self.ids, placed, self.facts], axis=1)

    def regrouped(self, groups: NDArray) -> tuple["Axis", NDArray]:
        """Block k pooled into `groups[k]`, with the groups numbered from 1, largest first.

        Also returns the pooling as a matrix (n_blocks, n_groups).
        """
        position = largest_first(groups[self.labels])[groups]
        pooling = np.eye(position.max() + 1)[position]
        axis = replace(
            self,
            memberships=self.memberships @ csr_array(pooling.astype(np.float32)),
            labels=position[self.labels],
            numbers=np.arange(1, pooling.shape[1] + 1),
            proportions=self.proportions @ pooling,
        )
        return axis, pooling

    def entropy(self) -> float:
        return float(entr(self.memberships.data.astype(float)).sum())

    def log_prior(self) -> float:
        """Σ τ log π under the best constant proportions."""
        sizes = self.memberships.astype(float).sum(axis=0)
        return float(xlogy(sizes, sizes / sizes.sum()).sum())


def largest_first(labels: NDArray) -> NDArray:
    """Each block's place by size, from 0. Of equals, the one that appears first comes first."""
    _, firsts, sizes = np.unique(labels, return_index=True, return_counts=True)
    return np.argsort(np.lexsort((firsts, -sizes)))

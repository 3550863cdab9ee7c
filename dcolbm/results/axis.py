"""The taxa, or the samples, of a fitted model."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import entr, xlogy

from dcolbm.data.selection import Listing
from dcolbm.errors import InputError, examples
from dcolbm.io.matching import positions
from dcolbm.model.stability import Stability


@dataclass(frozen=True, eq=False)
class Axis(Listing):
    """Every input id, and the memberships of the nodes that were fitted.

    Blocks are positions from 0 in the arrays, and `numbers` for people.
    """

    memberships: csr_array  # (n_nodes, n_blocks)
    labels: NDArray  # each node's block
    numbers: NDArray
    proportions: NDArray  # the fit's mean memberships
    stability: Stability

    @property
    def sizes(self) -> NDArray:
        return np.bincount(self.labels, minlength=len(self.numbers))

    def rows_of(self, keys: pd.DataFrame) -> NDArray:
        """The position in `ids` of each row, by the columns of the key that it has."""
        id_column = self.ids.columns[0]
        if id_column not in keys:
            raise InputError(f"the cells need a column named {id_column}")
        names = [name for name in self.ids if name in keys]
        found = positions(keys[names].astype(str), self.ids[names])
        if (found < 0).any():
            raise InputError(
                f"{id_column} {examples(keys[id_column][found < 0])} is not in the model, or is "
                "repeated and needs its batch"
            )
        return found

    def table(self, **more: Any) -> pd.DataFrame:
        """A row for each id, with its `block`. `more` are further columns, by node."""
        probability = self.memberships[np.arange(len(self.labels)), self.labels].astype(float)
        fitted = pd.DataFrame(
            {
                "block": pd.array(self.numbers[self.labels], "Int64"),
                "probability": np.minimum(probability, 1).round(6),
            }
        )
        last = pd.DataFrame(more | {"block_stability": self.stability.stays.astype(float).round(3)})
        placed, last = (each.reindex(self.nodes).reset_index(drop=True) for each in (fitted, last))
        return pd.concat([self.ids, placed, self.facts, last], axis=1)

    def block_columns(self, values: NDArray, name: str) -> pd.DataFrame:
        """Values (rows, blocks), under the `name` and the blocks' numbers, and in their order."""
        order = np.argsort(self.numbers)
        return pd.DataFrame(values[:, order], columns=[f"{name}_{k}" for k in self.numbers[order]])

    def beside_ids(self, by_node: pd.DataFrame, names: pd.Series | None = None) -> pd.DataFrame:
        """In the input's order, after the ids or these `names`. Repeated ids get their key too."""
        rows = self.rows
        ids = self.ids.iloc[rows].reset_index(drop=True)
        names = ids.iloc[:, 0] if names is None else names
        rest = ids.iloc[:, 1:] if names.duplicated().any() else ids[[]]
        table = pd.concat([names, by_node, rest], axis=1)
        return table.iloc[np.argsort(rows)].reset_index(drop=True)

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
            stability=self.stability.regrouped(self.labels, position),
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

"""A rooted tree as flat arrays, which no depth can overflow."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Tree:
    """Nodes in preorder: the root is 0, and a clade is a run of nodes that starts at its root."""

    parents: NDArray  # -1 for the root
    lengths: NDArray  # of the branch above each node
    names: NDArray

    @property
    def tips(self) -> NDArray:
        return np.flatnonzero(np.bincount(self.parents[1:], minlength=len(self.parents)) == 0)

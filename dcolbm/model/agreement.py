"""How alike two labellings are."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array


def adjusted_rand(first: NDArray, second: NDArray) -> float:
    """1 for the same groups, and about 0 for unrelated ones. Labels count from 0."""
    table = coo_array((np.ones(len(first)), (first, second))).tocsr()

    def pairs(counts: NDArray) -> float:
        return float((counts * (counts - 1)).sum() / 2)

    rows, columns = pairs(table.sum(axis=1)), pairs(table.sum(axis=0))
    chance = rows * columns / max(pairs(np.array([len(first)], float)), 1)
    room = (rows + columns) / 2 - chance
    return (pairs(table.data) - chance) / room if room else 1.0

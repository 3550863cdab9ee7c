"""How many reads stand behind a sample."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array


def read_depths(table: csr_array, counts: bool, at_least: float = 0.0) -> NDArray:
    """The reads in each row of `table` (samples, taxa), none of which is empty.

    Proportions have lost their depth, but a smallest value that occurs twice is very likely one
    read. A lone smallest value only bounds the depth from below; `at_least` raises that bound.
    """
    totals = table.sum(axis=1)
    if counts:
        return totals
    starts = table.indptr[:-1]
    smallest = np.minimum.reduceat(table.data, starts)
    at_smallest = table.data == np.repeat(smallest, np.diff(table.indptr))
    tied = np.add.reduceat(at_smallest.astype(np.int32), starts) > 1
    return np.maximum(totals / smallest, np.where(tied, 0, at_least))

"""How many reads stand behind a sample."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False)
class Depths:
    """Of each sample.

    Proportions have lost their depth, but a smallest value that occurs twice is very likely one
    read. A lone smallest value only bounds the depth from below.
    """

    totals: NDArray  # the sum of its values
    reads: NDArray  # the same for counts, and an estimate for proportions
    lower_bound: NDArray  # whether `reads` is only that

    @classmethod
    def of(cls, cells: csr_array, counts: bool) -> Self:
        """Of the rows of `cells` (samples, taxa), which are `counts` or not."""
        totals = cells.sum(axis=1)
        reads, lower_bound = totals.copy(), np.zeros(len(totals), bool)
        if not counts and cells.nnz:
            lengths = np.diff(cells.indptr)
            rows = np.flatnonzero(lengths)
            smallest = np.minimum.reduceat(cells.data, cells.indptr[rows])
            at_smallest = cells.data == np.repeat(smallest, lengths[rows])
            reads[rows] /= smallest
            lower_bound[rows] = np.add.reduceat(at_smallest, cells.indptr[rows], dtype=int) == 1
        return cls(totals, reads, lower_bound)

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def __getitem__(self, samples: NDArray) -> "Depths":
        return Depths(self.totals[samples], self.reads[samples], self.lower_bound[samples])

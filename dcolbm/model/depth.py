"""How many reads stand behind a sample."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dcolbm import tuning


@dataclass(frozen=True, eq=False)
class Depths:
    """Of each sample.

    A sample whose values are mostly whole numbers holds counts. Proportions have lost their depth,
    but a smallest value that occurs twice is very likely one read. A lone smallest value only
    bounds the depth from below.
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
            n_smallest, n_whole = (
                np.add.reduceat(each, cells.indptr[rows], dtype=int)
                for each in (at_smallest, cells.data == np.rint(cells.data))
            )
            shares = (n_whole < tuning.FEWEST_WHOLE_VALUES) | (2 * n_whole <= lengths[rows])
            reads[rows[shares]] /= smallest[shares]
            lower_bound[rows] = shares & (n_smallest == 1)
        return cls(totals, reads, lower_bound)

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def sound(self) -> NDArray:
        """Which samples are not nearly empty, beside the sample of the others' median read."""

        def reaching(typical: float) -> NDArray:
            least = min(tuning.NEARLY_EMPTY_SHARE * typical, tuning.NEARLY_EMPTY_READS)
            return (self.reads >= least) | self.lower_bound

        sound = np.ones(len(self.reads), bool)
        while sound.mean() >= tuning.LEAST_SOUND_SHARE:
            reads = self.reads[sound]
            left = reaching(np.quantile(reads, 0.5, weights=reads, method="inverted_cdf"))
            if left.sum() == sound.sum():
                return sound
            sound = left
        return reaching(float(np.quantile(self.reads, 1 - tuning.LEAST_SOUND_SHARE)))

    def __getitem__(self, samples: NDArray) -> "Depths":
        return Depths(self.totals[samples], self.reads[samples], self.lower_bound[samples])

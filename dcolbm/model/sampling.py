"""Who gave each row of a comparison, and so what counts once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dcolbm.arrays import indicator, pair_codes


@dataclass(frozen=True, eq=False)
class Units:
    """Samples, subjects or studies: whatever counts once. Each lies in one stratum."""

    of_sample: NDArray  # without gaps
    weights: NDArray  # of the samples
    strata: NDArray  # of the units, without gaps
    times: NDArray  # how many units each stands for
    within: bool  # whether each is compared with itself alone

    @cached_property
    def in_stratum(self) -> csr_array:
        return csr_array((self.times, (self.strata, np.arange(len(self.strata)))))

    def sums(self, factors: NDArray | float, values: NDArray | None = None) -> NDArray:
        """Each unit's weighted sum of `factors`, as a column, or of those times `values`."""
        weights, samples = self.weights * factors, np.arange(len(self.weights))
        if values is None:
            return np.bincount(self.of_sample, weights)[:, None]
        return csr_array((weights, (self.of_sample, samples))) @ values


@dataclass(frozen=True, eq=False)
class Sampling:
    """Codes for each sample. A unit holds whole subjects, and a stratum whole units."""

    subjects: NDArray
    units: NDArray
    strata: NDArray
    times: NDArray  # how many units its unit stands for
    within: bool

    @property
    def held_still(self) -> NDArray:
        """The groups that samples are compared within."""
        return self.units if self.within else self.strata

    def telling(self, samples: NDArray, sides: NDArray) -> NDArray:
        """Those of the `samples` whose group has more than one of the `sides`."""
        by_group = pd.Series(sides[samples]).groupby(self.held_still[samples])
        return samples[(by_group.transform("min") < by_group.transform("max")).to_numpy()]

    def weighed(self, samples: NDArray, sides: NDArray) -> Units:
        """On each of the `sides` that it has, a unit weighs 1, and its subjects weigh alike."""
        _, firsts, units = np.unique(self.units[samples], return_index=True, return_inverse=True)
        cells = pair_codes(units, sides[samples])
        of_subject = pair_codes(cells, self.subjects[samples])
        weights = 1 / np.bincount(of_subject)[of_subject]
        weights /= np.bincount(cells, weights)[cells]
        strata = np.unique(self.strata[samples[firsts]], return_inverse=True)[1]
        return Units(units, weights, strata, self.times[samples[firsts]], self.within)

    def condensed(
        self, samples: NDArray, categories: NDArray
    ) -> tuple["Sampling", NDArray, Callable[[NDArray], NDArray]]:
        """Few rows that give the same effects: a sample like each, and how to get their outcomes.

        A unit needs only its mean in each category. Of the units that have one category alone,
        only the number, mean and variance matter, and two rows can stand for those.
        """
        units = self.weighed(samples, categories)
        cells = pair_codes(units.of_sample, categories[samples])
        to_cells = indicator(cells, cells.max() + 1) * units.weights
        like = samples[np.unique(cells, return_index=True)[1]]
        alone = ~pd.Series(self.units[like]).duplicated(keep=False).to_numpy()
        groups = pair_codes(self.strata[like[alone]], categories[like[alone]])
        _, firsts, sizes = np.unique(groups, return_index=True, return_counts=True)
        to_groups = indicator(groups, len(sizes)) * (1 / sizes[groups])

        def outcomes(values: NDArray) -> NDArray:
            by_cell = to_cells @ values[samples]
            means = to_groups @ by_cell[alone]
            spreads = np.sqrt(to_groups @ (by_cell[alone] - means[groups]) ** 2)
            return np.vstack([by_cell[~alone], means + spreads, means - spreads])

        mixed, rows = like[~alone], np.append(like[~alone], np.tile(like[alone][firsts], 2))
        own_units = np.append(self.units[mixed], self.units.max() + 1 + np.arange(2 * len(sizes)))
        times = np.append(np.ones(len(mixed)), np.tile(sizes / 2, 2))
        few = Sampling(np.arange(len(rows)), own_units, self.strata[rows], times, self.within)
        return few, rows, outcomes

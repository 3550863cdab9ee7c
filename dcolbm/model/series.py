"""Subjects followed over time, and the filters that part their slow changes from their fast."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.linalg import solveh_banded

from dcolbm import tuning
from dcolbm.compiled import compiled


@dataclass(frozen=True, eq=False)
class Series:
    """A row for each visit, in order of subject and then of time."""

    subjects: NDArray
    times: NDArray  # in usual steps
    shares: NDArray  # (visits, nodes)
    inputs: NDArray  # (visits, inputs)
    regimes: NDArray  # (visits, regimes), 0 or 1: kinds of community with gaps between them

    def __getitem__(self, rows: NDArray) -> "Series":
        return Series(*(getattr(self, each.name)[rows] for each in fields(self)))

    @cached_property
    def roots(self) -> NDArray:
        return np.sqrt(self.shares)

    @cached_property
    def followed(self) -> NDArray:
        """The visits that are not their subject's last."""
        return np.flatnonzero(np.diff(self.subjects) == 0)

    @cached_property
    def steps(self) -> NDArray:
        """The visits whose next is near enough to one step later for a network to span."""
        lengths, (least, most) = np.diff(self.times)[self.followed], tuning.NETWORK_STEP
        return self.followed[(least <= lengths) & (lengths < most)]

    @cached_property
    def progress(self) -> NDArray:
        """The share of its subject's visits that each completes. A first visit has 0."""
        of_subject = pd.Series(self.subjects).groupby(self.subjects)
        earlier = of_subject.cumcount().to_numpy()
        return (earlier > 0) * (earlier + 1) / of_subject.transform("size").to_numpy()

    def until(self, progress: float) -> "Series":
        return self[self.progress <= progress]

    def between(self, start: float, stop: float = 1.0) -> NDArray:
        """The visits that are followed by one in this part of its subject's progress."""
        reached = self.progress[self.followed + 1]
        return self.followed[(start < reached) & (reached <= stop)]

    def extended(self, shares: NDArray) -> "Series":
        """With one more visit of each subject, a step after its last and otherwise like it."""
        longer = self[np.sort(np.append(np.arange(len(self.times)), self.last))]
        longer.times[longer.last] += 1
        longer.shares[longer.last] = shares
        return longer

    @property
    def last(self) -> NDArray:
        return np.flatnonzero(np.diff(self.subjects, append=-1))

    def averaged(self, values: NDArray, half_life: float) -> NDArray:
        """Each subject's exponential moving average, up to and with each visit."""
        return _moving_average(values, self.subjects, self.times, float(half_life))

    def cohort_averaged(self, values: NDArray, half_life: float) -> NDArray:
        """The same over all subjects together, up to and with each visit's time."""
        order = np.argsort(self.times, kind="stable")
        times, as_one = self.times[order], np.zeros_like(self.subjects)
        averages = _moving_average(values[order], as_one, times, half_life)
        return averages[np.searchsorted(times, self.times, "right") - 1]

    def apart_from_cohort(self, values: NDArray) -> NDArray:
        """Less the mean of all visits at about the time of each, unless it is the only one."""
        order, (before, after) = np.argsort(self.times, kind="stable"), tuning.AT_ONCE
        firsts, stops = np.searchsorted(
            self.times[order], [self.times - before, self.times + after], "right"
        )
        sums = np.vstack([np.zeros(values.shape[1]), values[order]]).cumsum(axis=0)
        counts = (stops - firsts)[:, None]
        return values - (counts > 1) * (sums[stops] - sums[firsts]) / counts

    def detrended(self, values: NDArray) -> NDArray:
        """Less each subject's smoothing spline, twice over, so that slow curves leave no trace."""
        lengths = np.maximum(np.diff(self.times), tuning.SHORTEST_SPLINE_STEP)
        firsts = np.flatnonzero(self.subjects[2:] == self.subjects[:-2])
        before, after = lengths[firsts], lengths[firsts + 1]
        curvature = np.array([1 / before, -1 / before - 1 / after, 1 / after])
        curvature *= tuning.DRIFT_STEPS**2 * np.sqrt(2 / (before + after))
        bands = np.zeros((3, len(values)))
        bands[0] = 1
        for row, column in zip(*np.tril_indices(3), strict=True):
            bands[row - column, firsts + column] += curvature[row] * curvature[column]
        for _ in range(2):
            values = values - solveh_banded(bands, values, lower=True)
        return values


@compiled
def _moving_average(
    values: NDArray, subjects: NDArray, times: NDArray, half_life: float
) -> NDArray:
    averages, weight = values.copy(), 1.0
    for visit in range(1, len(values)):
        if subjects[visit] != subjects[visit - 1]:
            weight = 1.0
            continue
        weight = 1 + weight * 0.5 ** ((times[visit] - times[visit - 1]) / half_life)
        for k in range(values.shape[1]):
            earlier = averages[visit - 1, k]
            averages[visit, k] = earlier + (values[visit, k] - earlier) / weight
    return averages

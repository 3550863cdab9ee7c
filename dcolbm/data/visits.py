"""Samples as the visits of subjects: in order, with their repeats joined and their steps known."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.arrays import indicator, pair_codes
from dcolbm.data.times import Times, span, times_of
from dcolbm.data.variables import categories
from dcolbm.errors import InputError
from dcolbm.io.metadata import find_column, find_columns
from dcolbm.options import DynamicsOptions


@dataclass(frozen=True, eq=False)
class Visits:
    """A visit is a subject at a time. They are in order of subject, and then of time."""

    clock: Times
    of_sample: NDArray  # or -1 for a sample with no subject or no time
    subjects: NDArray  # codes
    names: NDArray  # of each visit's subject
    times: NDArray
    step: float  # the usual time from one visit to the next

    @classmethod
    def of(cls, metadata: pd.DataFrame, options: DynamicsOptions) -> "Visits":
        parts = [categories(metadata[name]) for name in find_columns(metadata, options.subject)]
        time = find_column(metadata, str(options.time))
        if time in (part.name for part in parts):
            raise InputError(f"{time} can't be both the --subject and the --time")
        has_subject = np.all([part.codes >= 0 for part in parts], axis=0)
        clock = times_of(metadata[time].where(has_subject, ""))
        known = np.flatnonzero(np.isfinite(clock.values))
        subjects = np.zeros(len(known), int)
        for part in parts:
            subjects = pair_codes(subjects, part.codes[known])
        of_sample = np.full(len(metadata), -1)
        of_sample[known] = pair_codes(subjects, pd.factorize(clock.values[known], sort=True)[0])
        firsts = np.unique(of_sample[known], return_index=True)[1]
        labels = zip(*(part.values[part.codes[known[firsts]]] for part in parts), strict=True)
        names = np.array([", ".join(each) for each in labels], object)
        visits = cls(clock, of_sample, subjects[firsts], names, clock.values[known[firsts]], 1.0)
        if not len(visits.followed):
            raise InputError(
                f"no subject ({', '.join(part.name for part in parts)}) has fitted samples at two "
                f"values of {time}, so nothing can be followed over time"
            )
        usual = _usual(visits.lengths)
        visits = replace(visits, step=options.step or usual)
        if not len(visits.paired):
            raise InputError(
                f"--step: no two visits are about {span(visits.step, clock.unit)} apart. The usual "
                f"time between them is {span(usual, clock.unit)}"
            )
        return visits

    @cached_property
    def followed(self) -> NDArray:
        """Those that are not their subject's last."""
        return np.flatnonzero(np.diff(self.subjects) == 0)

    @property
    def lengths(self) -> NDArray:
        """From each of those to the next."""
        return np.diff(self.times)[self.followed]

    @cached_property
    def n_steps(self) -> NDArray:
        """From each to its subject's next, to the nearest whole step. It is 0 for a last one."""
        n_steps = np.zeros(len(self.times))
        n_steps[self.followed] = np.floor(self.lengths / self.step + 0.5)
        return n_steps

    @cached_property
    def paired(self) -> NDArray:
        """Those whose next is neither too soon nor too late to tell of transitions."""
        return np.flatnonzero((self.n_steps >= 1) & (self.n_steps <= tuning.LONGEST_PAIR))

    @cached_property
    def sizes(self) -> NDArray:
        """How many samples each has."""
        return np.bincount(self.of_sample + 1)[1:]

    def means(self, by_sample: NDArray) -> NDArray:
        sums = indicator(self.of_sample + 1, len(self.times) + 1)[1:] @ by_sample
        return sums / self.sizes[:, None]

    def leaders(self, depths: NDArray) -> NDArray:
        """The deepest sample of each."""
        order = np.lexsort((depths, self.of_sample))
        return order[
            np.searchsorted(self.of_sample[order], np.arange(len(self.times)), "right") - 1
        ]


def _usual(lengths: NDArray) -> float:
    """The mean of the largest set of like lengths, to two digits unless most are the same."""
    ordered, ratio = np.sort(lengths), tuning.LIKE_STEPS_RATIO * (1 - 1e-9)
    firsts, stops = np.searchsorted(ordered, [ordered / ratio, ordered * ratio])
    best = (stops - firsts).argmax()
    like = ordered[firsts[best] : stops[best]]
    median = np.median(like)
    return float(
        f"{median:.9g}" if np.isclose(like, median).mean() > 0.75 else f"{like.mean():.2g}"
    )

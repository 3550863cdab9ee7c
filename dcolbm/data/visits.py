"""Samples as the visits of subjects: in order, with their repeats joined and their steps known."""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.arrays import indicator, pair_codes
from dcolbm.data.times import Times, span, times_of
from dcolbm.data.variables import Variable, categories
from dcolbm.errors import InputError
from dcolbm.io.metadata import find_column, find_columns
from dcolbm.options import DynamicsOptions


class Pairs(NamedTuple):
    """Visits of one subject, each with the next that is a step later, or several."""

    firsts: NDArray
    seconds: NDArray
    n_steps: NDArray  # to the nearest


@dataclass(frozen=True, eq=False)
class Visits:
    """A visit is a subject at a time. They are in order of subject, and then of time."""

    clock: Times
    columns: list[str]  # that name a subject
    of_sample: NDArray  # or -1 for a sample with no subject or no time
    subjects: NDArray  # codes
    names: NDArray  # of each visit's subject
    times: NDArray
    given_step: float | None

    @classmethod
    def of(
        cls, metadata: pd.DataFrame, options: DynamicsOptions, adjusted_for: str | None = None
    ) -> "Visits":
        """A column that the fit was adjusted for may be of studies, or only of sequencing runs."""
        parts = [categories(metadata[name]) for name in find_columns(metadata, options.subject)]
        time = find_column(metadata, str(options.time))
        if time in (part.name for part in parts):
            raise InputError(f"{time} can't be both the --subject and the --time")
        has_subject = np.all([part.codes >= 0 for part in parts], axis=0)
        clock = times_of(metadata[time].where(has_subject, ""))
        visits = cls._of(parts, clock, options.step)
        if adjusted_for:
            studies = categories(metadata[find_column(metadata, adjusted_for)])
            apart = cls._of([studies, *parts], clock, options.step)
            if len(apart.times) > (1 + tuning.NAMESAKES_SHARE) * len(visits.times):
                visits = apart
        visits._check()
        return visits

    @classmethod
    def _of(cls, parts: list[Variable], clock: Times, step: float | None) -> "Visits":
        known = np.flatnonzero(np.isfinite(clock.values))
        subjects = reduce(pair_codes, (part.codes[known] for part in parts), np.zeros_like(known))
        of_sample = np.full(len(clock.values), -1)
        of_sample[known] = pair_codes(subjects, pd.factorize(clock.values[known], sort=True)[0])
        firsts = np.unique(of_sample[known], return_index=True)[1]
        labels = zip(*(part.values[part.codes[known[firsts]]] for part in parts), strict=True)
        names = np.array([", ".join(each) for each in labels], object)
        columns, times = [part.name for part in parts], clock.values[known[firsts]]
        return cls(clock, columns, of_sample, subjects[firsts], names, times, step)

    def _check(self) -> None:
        if not len(self.followed):
            raise InputError(
                f"no subject ({', '.join(self.columns)}) has fitted samples at two values of "
                f"{self.clock.name}, so nothing can be followed over time"
            )
        if not len(self.pairs.firsts):
            given, usual = (span(each, self.clock.unit) for each in (self.step, self.usual_step))
            raise InputError(
                f"--step: no two visits are about {given} apart. The usual time between them is "
                f"{usual}"
            )

    @cached_property
    def followed(self) -> NDArray:
        """Those that are not their subject's last."""
        return np.flatnonzero(np.diff(self.subjects) == 0)

    @cached_property
    def usual_step(self) -> float:
        """The mean of the largest set of like lengths, to two digits unless most are the same."""
        lengths, ratio = np.sort(np.diff(self.times)[self.followed]), tuning.LIKE_STEPS_RATIO - 1e-9
        firsts, stops = np.searchsorted(lengths, [lengths / ratio, lengths * ratio])
        best = (stops - firsts).argmax()
        like = lengths[firsts[best] : stops[best]]
        even = np.isclose(like, np.median(like)).mean() > 0.75
        return float(f"{np.median(like):.9g}" if even else f"{like.mean():.2g}")

    @property
    def step(self) -> float:
        return self.given_step or self.usual_step

    @cached_property
    def spaced(self) -> NDArray:
        """Where they are dense, only the one that is nearest to a step after the last of these."""
        # Subjects are put far apart, so that each begins afresh.
        lengths = np.diff(self.times, prepend=self.times[0]) / self.step
        lengths[np.diff(self.subjects, prepend=-1) > 0] = tuning.LONGEST_PAIR
        times, kept = [*np.minimum(lengths, tuning.LONGEST_PAIR).cumsum().tolist(), np.inf], [0]
        for visit in range(1, len(self.times)):
            length, following = times[visit] - times[kept[-1]], times[visit + 1] - times[kept[-1]]
            if length > 0.5 - 1e-6 and 1 - length < following - 1 + 1e-6:
                kept.append(visit)
        return np.array(kept)

    @cached_property
    def pairs(self) -> Pairs:
        """But for those that are too far apart to tell of a single step."""
        firsts, seconds = self.spaced[:-1], self.spaced[1:]
        n_steps = np.floor((self.times[seconds] - self.times[firsts]) / self.step + 0.5 + 2e-6)
        kept = (self.subjects[firsts] == self.subjects[seconds]) & (n_steps <= tuning.LONGEST_PAIR)
        return Pairs(firsts[kept], seconds[kept], n_steps[kept].astype(int))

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

"""Samples as the visits of subjects: in order, with their repeats joined and their steps known."""

from dataclasses import dataclass, replace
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
    spanning: str | None = None  # a column, across which some subjects were taken to go on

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
            visits = visits._or_apart(cls._of([studies, *parts], clock, options.step))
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

    def _or_apart(self, apart: "Visits") -> "Visits":
        """`apart` by study, if ids that recur across studies mostly do so at the same times."""
        known = self.of_sample >= 0
        ours, theirs = (each.subjects[each.of_sample[known]] for each in (self, apart))
        recurring = pd.Series(theirs).groupby(ours).nunique().to_numpy() > 1
        if not recurring.any():
            return self
        clashes = len(apart.times) - len(self.times)
        if clashes > tuning.NAMESAKES_SHARE * recurring[self.subjects].sum():
            return apart
        return replace(self, spanning=apart.columns[0])

    def _check(self) -> None:
        if not len(self.followed):
            raise InputError(
                f"no subject ({', '.join(self.columns)}) has fitted samples at two values of "
                f"{self.clock.name}, so nothing can be followed over time"
            )
        if not len(self.pairs.firsts):
            given, usual = (
                span(each, self.clock.unit) for each in (self._meant_step, self._usual_step)
            )
            raise InputError(
                f"--step: no two visits are about {given} apart. The usual time between them is "
                f"{usual}"
            )

    @cached_property
    def followed(self) -> NDArray:
        """Those that are not their subject's last."""
        return np.flatnonzero(np.diff(self.subjects) == 0)

    @cached_property
    def _usual_step(self) -> float:
        """The median of the largest set of like lengths, of those that leave few pairs too long."""
        lengths, ratio = np.sort(np.diff(self.times)[self.followed]), tuning.LIKE_STEPS_RATIO - 1e-9
        firsts, stops = np.searchsorted(lengths, [lengths / ratio, lengths * ratio])
        long = np.quantile(lengths, tuning.PAIRS_KEPT, method="lower")
        best = np.argmax((stops - firsts) * (lengths * tuning.LONGEST_PAIR >= long))
        return float(np.median(lengths[firsts[best] : stops[best]]))

    @property
    def _meant_step(self) -> float:
        return self.given_step or self._usual_step

    @cached_property
    def spaced(self) -> NDArray:
        """Where they are dense, only the one that is nearest to a step after the last of these."""
        # Subjects are put far apart, so that each begins afresh.
        lengths = np.diff(self.times, prepend=self.times[0]) / self._meant_step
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
        lengths = (self.times[seconds] - self.times[firsts]) / self._meant_step
        n_steps = np.maximum(np.rint(lengths - 1e-6), 1)
        kept = (self.subjects[firsts] == self.subjects[seconds]) & (n_steps <= tuning.LONGEST_PAIR)
        return Pairs(firsts[kept], seconds[kept], n_steps[kept].astype(int))

    @cached_property
    def step(self) -> float:
        """The mean time of a step in those pairs, which is what their chances are for."""
        firsts, seconds, n_steps = self.pairs
        return float(f"{(self.times[seconds] - self.times[firsts]).sum() / n_steps.sum():.4g}")

    @property
    def forecast_from(self) -> NDArray:
        """All of them; but a step that was asked for holds for the network too."""
        return self.spaced if self.given_step else np.arange(len(self.times))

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

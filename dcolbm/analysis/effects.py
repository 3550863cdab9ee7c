"""By how much does each group, share or diversity differ with a column?"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.data.questions import Question
from dcolbm.model.contrasts import Estimates, Units, estimates, pooled, slopes
from dcolbm.results.comparison import THE_REST
from dcolbm.results.result import Result


@dataclass(frozen=True, eq=False)
class Outcomes:
    """What a column is compared with, at one level."""

    level: str
    groups: NDArray  # a name for each column of the next two
    plain: NDArray  # (samples, groups), with rows of NaN where it is not known
    scaled: NDArray  # as it is compared
    measure: str  # what a difference on that scale is
    yes_or_no: bool = False

    def known(self, samples: NDArray) -> NDArray:
        return samples[~np.isnan(self.plain[samples, 0])]


def outcomes(model: Result) -> Iterator[Outcomes]:
    """Of the fitted samples. A level with a single group has nothing to compare."""
    for level, (of_block, numbers) in model.levels.items():
        if len(numbers) > 1:
            order = np.argsort(numbers)
            inside = (of_block[model.sample_axis.labels][:, None] == order).astype(np.float32)
            yield Outcomes(level, numbers[order], inside, inside, "difference in proportion", True)
    if reads := model.abundances:
        if len(numbers := model.taxon_axis.numbers) > 1:
            shares = reads.shares[:, np.argsort(numbers)]
            half_a_read = max(0.5 / (reads.common_depth or np.inf), tuning.TRACE_SHARE)
            logs = np.log2(shares + half_a_read)
            yield Outcomes("taxon_block", np.sort(numbers), shares, logs, "log2 fold change")
        both = np.column_stack([reads.richness, reads.shannon])
        yield Outcomes("diversity", np.array(["richness", "shannon"]), both, both, "difference")


@dataclass(frozen=True, eq=False)
class _Contrast:
    value: str
    versus: str
    x: NDArray  # of all the samples
    samples: NDArray  # that take part


def _contrasts(question: Question) -> Iterator[_Contrast]:
    column, known, reference = question.column, question.known, question.reference
    if column.is_numbers:
        yield _Contrast("one unit more", "", column.values[column.codes], known)
        return
    for code, value in enumerate(column.values):
        has = (column.codes == code).astype(int)
        if reference is None:
            other = column.values[1 - code] if len(column.values) == 2 else THE_REST
            yield _Contrast(value, other, has, known)
        elif code != reference:
            both = known[np.isin(column.codes[known], (code, reference))]
            yield _Contrast(value, column.values[reference], has, both)


def effects(question: Question, found: Outcomes) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """For each value, a row for each group; and the same in each study, if it is pooled."""
    column = question.column
    for contrast in _contrasts(question):
        x, known = contrast.x, found.known(contrast.samples)
        samples = question.telling(known, column.codes if column.is_numbers else x)
        own = known if column.is_numbers else known[x[known] > 0]
        table = pd.DataFrame(
            {
                "column": column.name,
                "value": contrast.value,
                "versus": contrast.versus,
                "level": found.level,
                "group": found.groups.astype(str).astype(object),
                "n_samples": len(own),
                "n_units": len(np.unique(question.unit_codes[own])),
                "n_in_group": found.plain[own].sum(axis=0, dtype=float)
                if found.yes_or_no
                else np.nan,
                "measure": found.measure,
            }
        )
        if not len(samples):
            yield table, table[:0]
            continue
        units = question.units(samples, np.zeros(len(x), int) if column.is_numbers else x)
        x = x[samples].astype(float)
        by_stratum = slopes(units, x, found.scaled[samples], found.yes_or_no)
        mean, i_squared, tau = pooled(by_stratum)
        bounded, in_studies = found.yes_or_no and not column.is_numbers, table[:0]
        table = table.assign(**_columns(mean, bounded))
        if not column.is_numbers:
            weights = by_stratum.information[:, 0] / by_stratum.information.sum()
            for name, side in (("mean", x), ("mean_versus", 1 - x)):
                table[name] = weights @ _means(units, side, found.plain[samples])
        if question.studies and question.is_within_studies:
            studies, sizes = np.unique(question.strata[samples], return_counts=True)
            table = table.assign(n_studies=len(studies), i_squared=i_squared, tau=tau)
            named = pd.DataFrame({"study": question.studies.values[studies], "n_samples": sizes})
            in_studies = named.merge(
                table[["column", "value", "versus", "level", "group"]], "cross"
            )
            in_studies = in_studies.assign(**_columns(estimates(*by_stratum[:3]), bounded))
        yield table, in_studies


def _means(units: Units, side: NDArray, values: NDArray) -> NDArray:
    """Of one side, in each stratum."""
    return units.in_stratum @ units.sums(side, values) / (units.in_stratum @ units.sums(side))


def _columns(found: Estimates, bounded: bool) -> dict[str, NDArray]:
    """A difference of two proportions is `bounded`."""
    effect, half_width, p_value = (each.ravel() for each in found)
    limit = 1 if bounded else np.inf
    low, high = np.clip([effect - half_width, effect + half_width], -limit, limit)
    return {"effect": effect, "low": low, "high": high, "p_value": p_value}

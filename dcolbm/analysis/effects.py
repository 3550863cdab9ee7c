"""By how much does each group, share or diversity differ with a column?"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.data.questions import Question
from dcolbm.model.contrasts import Estimates, estimates, pooled, slopes
from dcolbm.model.sampling import Sampling, Units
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
class _Rows:
    """The samples of a comparison, or fewer rows that stand for them."""

    sampling: Sampling
    codes: NDArray  # of the column's values
    plain: NDArray
    scaled: NDArray
    known: NDArray  # the rows that take part


def effects(question: Question, found: Outcomes) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """For each value, a row for each group; and the same in each study, if it is pooled."""
    column, sampling, known = question.column, question.sampling, found.known(question.known)
    if not len(known):
        return
    if column.is_numbers:
        rows = _Rows(sampling, column.codes, found.plain, found.scaled, known)
        counts = _counts(question, found, known, "one unit more", "")
        yield _estimated(question, found, rows, column.values[column.codes], counts)
        return
    few, like, of_rows = sampling.condensed(known, column.codes)
    rows = _Rows(
        few, column.codes[like], of_rows(found.plain), of_rows(found.scaled), np.arange(len(like))
    )
    for code, value in enumerate(column.values):
        other = 1 - code if len(column.values) == 2 else question.reference
        if code == question.reference:
            continue
        sides = (
            rows
            if other is None
            else replace(rows, known=np.flatnonzero(np.isin(rows.codes, (code, other))))
        )
        versus = THE_REST if other is None else column.values[other]
        counts = _counts(question, found, known[column.codes[known] == code], value, versus)
        yield _estimated(question, found, sides, (rows.codes == code).astype(int), counts)


def _counts(
    question: Question, found: Outcomes, samples: NDArray, value: str, versus: str
) -> pd.DataFrame:
    """Of the `samples` that have this value."""
    inside = found.plain[samples].sum(axis=0, dtype=float)
    return pd.DataFrame(
        {
            "column": question.column.name,
            "value": value,
            "versus": versus,
            "level": found.level,
            "group": found.groups.astype(str).astype(object),
            "n_samples": len(samples),
            "n_units": len(np.unique(question.sampling.units[samples])),
            "n_in_group": inside if found.yes_or_no else np.nan,
            "measure": found.measure,
        }
    )


def _estimated(
    question: Question, found: Outcomes, rows: _Rows, x: NDArray, counts: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """`x` has each row's number, or 1 for the value and 0 for what it is compared with."""
    used, of_categories = rows.sampling.telling(rows.known, x), not question.column.is_numbers
    if not len(used):
        return counts, counts[:0]
    units = rows.sampling.weighed(used, x if of_categories else np.zeros(len(x), int))
    x, bounded = x[used].astype(float), found.yes_or_no and of_categories
    by_stratum = slopes(units, x, rows.scaled[used], found.yes_or_no)
    mean, more = pooled(by_stratum)
    table = counts.assign(**_columns(mean, bounded))
    if of_categories:
        weights = by_stratum.information[:, 0] / by_stratum.information.sum()
        for name, side in (("mean", x), ("mean_versus", 1 - x)):
            table[name] = weights @ _means(units, side, rows.plain[used])
    if not (question.studies and question.is_within_studies):
        return table, table[:0]
    studies = question.studies.values[np.unique(rows.sampling.strata[used])]
    named = pd.DataFrame({"study": studies, "n_units": units.in_stratum.sum(axis=1).astype(int)})
    in_studies = named.merge(counts[["column", "value", "versus", "level", "group"]], "cross")
    return (
        table.assign(n_studies=len(studies), **more),
        in_studies.assign(**_columns(estimates(*by_stratum[:3]), bounded)),
    )


def _means(units: Units, side: NDArray, values: NDArray) -> NDArray:
    """Of one side, in each stratum."""
    means = units.in_stratum @ units.sums(side, values) / (units.in_stratum @ units.sums(side))
    return means.round(12) + 0


def _columns(found: Estimates, bounded: bool) -> dict[str, NDArray]:
    """A difference of two proportions is `bounded`."""
    effect, half_width, p_value = (each.ravel() for each in found)
    limit = 1 if bounded else np.inf
    low, high = np.clip([effect - half_width, effect + half_width], -limit, limit)
    return {"effect": effect, "low": low, "high": high, "p_value": p_value}

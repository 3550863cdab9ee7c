"""What a comparison asks of the metadata, and what counts once in each answer."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.arrays import pair_codes
from dcolbm.data.studies import subject_codes
from dcolbm.data.variables import Variable, categories, variable
from dcolbm.errors import InputError, examples
from dcolbm.io.metadata import find_column, find_columns
from dcolbm.model.sampling import Sampling
from dcolbm.options import CompareOptions, listed_names


@dataclass(frozen=True, eq=False)
class Question:
    """One column, and who gave each sample."""

    column: Variable
    subjects: NDArray  # of the samples. One with none is its own, and no two studies share one.
    studies: Variable | None
    reference: int | None  # the category that the others are compared with, if not with the rest

    @cached_property
    def known(self) -> NDArray:
        """The samples that have a value, and a study if there are studies."""
        has_study = self.studies is None or self.studies.codes >= 0
        return np.flatnonzero((self.column.codes >= 0) & has_study)

    @cached_property
    def is_within_studies(self) -> bool:
        return self.studies is not None and self._varies_within(self.studies.codes)

    @property
    def is_between_studies(self) -> bool:
        return self.studies is not None and not self.is_within_studies

    @cached_property
    def is_within_subjects(self) -> bool:
        """No category may be left out by that, as the healthy are if only patients have flares.

        Numbers must vary more within subjects than between, which adults' ages don't.
        """
        if self.is_between_studies or not self._varies_within(self.subjects):
            return False
        if not self.column.is_numbers:
            codes, subjects = pd.Series(self.column.codes[self.known]), self.subjects[self.known]
            varies = codes.groupby(subjects).transform("nunique") > 1
            left_out = subjects[~codes.isin(codes[varies])]
            return len(np.unique(left_out)) < tuning.FEWEST_LEFT_OUT
        numbers = pd.Series(self.column.values[self.column.codes[self.known]])
        of_subject, of_stratum = (
            numbers.groupby(groups[self.known]).transform("mean")
            for groups in (self.subjects, self.strata)
        )
        return bool((numbers - of_subject).var() >= (of_subject - of_stratum).var())

    def _varies_within(self, groups: NDArray) -> bool:
        """Whether the column varies in as many groups as it is constant in.

        Those that have only the usual value are not counted: cohorts of healthy people alone
        don't turn three case-control studies into a comparison between studies.
        """
        by_group = pd.Series(self.column.codes[self.known]).groupby(groups[self.known])
        lowest, varies = by_group.min(), by_group.min() < by_group.max()
        lone = np.bincount(lowest[~varies], minlength=1)
        return bool(varies.sum() >= max(lone.sum() - lone.max(), 1))

    @property
    def compared(self) -> str:
        """In words."""
        if self.is_within_subjects:
            return "within subjects and studies" if self.studies else "within subjects"
        if self.studies:
            return "within studies" if self.is_within_studies else "between studies"
        repeated = len(np.unique(self.subjects[self.known])) < len(self.known)
        return "between subjects" if repeated else "between samples"

    @cached_property
    def strata(self) -> NDArray:
        if self.studies and self.is_within_studies:
            return self.studies.codes
        return np.zeros_like(self.subjects)

    @cached_property
    def sampling(self) -> Sampling:
        units = self.studies.codes if self.studies and self.is_between_studies else self.subjects
        once = np.ones(len(units))
        return Sampling(self.subjects, units, self.strata, once, self.is_within_subjects)


@dataclass(frozen=True, eq=False)
class Inquiry:
    """The options, as read from the metadata of the fitted samples. Each part raises its faults."""

    metadata: pd.DataFrame
    options: CompareOptions

    @cached_property
    def studies(self) -> Variable | None:
        if not self.options.study:
            return None
        studies = categories(self.metadata[find_column(self.metadata, self.options.study)])
        if len(studies.values) > max(len(self.metadata) / 2, 1) or not len(studies.values):
            raise InputError(f"--study: {studies.name} names no studies of several samples")
        return studies

    @cached_property
    def subjects(self) -> NDArray:
        """As a `Question` has them."""
        subjects = np.arange(len(self.metadata))
        if self.options.subject:
            given = subject_codes(self.metadata, self.options.subject)
            subjects = np.where(given < 0, len(given) + subjects, given)
        return pair_codes(subjects, self.studies.codes) if self.studies else subjects

    def questions(self) -> list[Question]:
        options = self.options
        by = find_columns(self.metadata, options.by)
        measured = dict.fromkeys(find_columns(self.metadata, options.categories), False)
        measured |= dict.fromkeys(find_columns(self.metadata, options.numbers), True)
        asked = [self._question(name, measured.get(name)) for name in by]
        unused = [
            value
            for value in options.reference
            if all(_reference(question.column, (value,)) is None for question in asked)
        ]
        if unused:
            raise InputError(f"--reference: no compared column has the category {examples(unused)}")
        return asked

    def _question(self, name: str, measured: bool | None) -> Question:
        for role in ("subject", "study"):
            if (given := getattr(self.options, role)) and find_column(self.metadata, given) == name:
                raise InputError(f"{name} can't be both compared and the --{role}")
        column = _checked(variable(self.metadata[name], measured))
        reference = _reference(column, self.options.reference)
        question = Question(column, self.subjects, self.studies, reference)
        if not len(question.known):
            raise InputError(f"no sample has both a value of {name} and a study")
        return question


def _checked(column: Variable) -> Variable:
    n_values, n_known = len(column.values), (column.codes >= 0).sum()
    if n_values < 2:
        has = f"only {examples(column.values)}" if n_values else "no usable value"
        raise InputError(f"{column.name} can't be compared: the fitted samples have {has}")
    if not column.is_numbers and n_values > min(n_known / 2, tuning.MOST_CATEGORIES):
        raise InputError(
            f"{column.name} has {n_values:,} categories in {n_known:,} samples, such as "
            f"{examples(column.values)}. A comparison takes at most {tuning.MOST_CATEGORIES:,}, "
            "with two samples each on average. If they are measurements, name it in --numbers. "
            "Give dates as numbers of days"
        )
    return column


def _reference(column: Variable, wanted: tuple[str, ...]) -> int | None:
    if column.is_numbers:
        return None
    wanted = (*wanted, *listed_names(wanted))
    for spell in (str, str.casefold):
        found = np.flatnonzero(np.isin(list(map(spell, column.values)), list(map(spell, wanted))))
        if len(found):
            return int(found[0])
    return None

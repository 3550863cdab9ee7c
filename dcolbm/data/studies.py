"""Which study each sample belongs to, and what can't be told apart from that."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.data.associations import associations, describing
from dcolbm.data.dataset import Dataset
from dcolbm.data.variables import categories
from dcolbm.errors import InputError, examples
from dcolbm.io.metadata import find_column, is_missing


def study_names(dataset: Dataset, column: str, needed: NDArray) -> pd.Series:
    """Each sample's value in a metadata column, or its batch. The `needed` ones must have one."""
    values = dataset.described_samples[find_column(dataset.described_samples, column)]
    if (missing := is_missing(values) & needed).any():
        raise InputError(
            f"{missing.sum()} samples have no {values.name}, such as "
            f"{examples(dataset.samples['sample_id'][missing])}. Fill it in, or leave them out"
        )
    return values.fillna("")


def study_codes(names: pd.Series) -> tuple[NDArray, list[str]]:
    codes, distinct = pd.factorize(names, sort=True)
    if len(distinct) > len(names) / 2:
        raise InputError(
            f"{names.name} has a value for nearly every sample, so it names no studies"
        )
    return codes.astype(np.int32), list(distinct)


def subject_codes(metadata: pd.DataFrame, column: str) -> NDArray:
    """For each sample. One with no value in the `column` has -1."""
    subjects = categories(metadata[find_column(metadata, column)])
    if len(subjects.values) + (subjects.codes < 0).sum() < 2 or not len(subjects.values):
        raise InputError(f"--subject: {subjects.name} does not tell two subjects apart")
    return subjects.codes


def is_one_subject(metadata: pd.DataFrame, column: str) -> bool:
    """Then a series can be followed, but resamples must be of its samples."""
    return len(categories(metadata[find_column(metadata, column)]).values) == 1


def confounded(metadata: pd.DataFrame, names: pd.Series) -> list[str]:
    """The columns whose differences go, in large part, with the study effect."""
    found = associations(
        pd.factorize(names)[0], describing(metadata.drop(columns=names.name, errors="ignore"))
    )
    return list(found["column"][found["explained"] >= tuning.CONFOUNDED_SHARE])

"""How strongly a grouping of samples follows each metadata column."""

import logging

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.data.variables import are_measurements
from dcolbm.errors import InputError
from dcolbm.io.metadata import as_numbers, is_missing
from dcolbm.model.agreement import adjusted_information, explained_variance

_log = logging.getLogger(__name__)


def describing(metadata: pd.DataFrame) -> pd.DataFrame:
    """The columns that could describe a group: not constant, and not another id. Missing is ""."""
    kept = {}
    for name, column in metadata.items():
        column = column.mask(is_missing(column), "")
        values = column[column != ""]
        if values.nunique() > 1 and (
            values.nunique() <= len(values) / 2 or numbers_of(values) is not None
        ):
            kept[name] = column
    return pd.DataFrame(kept, metadata.index, dtype=object)


def numbers_of(values: pd.Series) -> NDArray | None:
    """A column without missing values as numbers, unless it is one of categories."""
    codes, distinct = pd.factorize(values)
    if len(distinct) < tuning.FEWEST_NUMBERS:
        return None
    try:
        numbers = as_numbers(pd.Series(distinct, dtype=object, name=values.name))
    except InputError as error:  # No fit should stop for a column that it only reports on.
        _log.warning("Not taken as numbers: %s", error)
        return None
    measured = numbers.notna().all() and are_measurements(numbers.drop_duplicates())
    return numbers.to_numpy()[codes] if measured else None


def beyond_chance(found: pd.DataFrame, metadata: pd.DataFrame, least: float) -> pd.DataFrame:
    """The `associations` of at least this strength that the samples with a value can vouch for."""
    counts = np.array([np.count_nonzero(metadata[name] != "") for name in found["column"]], int)
    chance = np.minimum(tuning.CHANCE_CHI_SQUARE / np.maximum(counts, 1), 0.999)
    return found[found["strength"] >= np.maximum(least, chance)]


def associations(labels: NDArray, metadata: pd.DataFrame) -> pd.DataFrame:
    """For each column, strongest first: 0 for no more than chance, and 1 for a perfect match.

    `strength` is the adjusted mutual information of categories, or the adjusted R² of the ranks
    of numbers. `explained` is the share of the column that the labels determine.
    """
    rows = []
    for name, column in metadata.items():
        known = (column != "").to_numpy()
        if (numbers := numbers_of(column[known])) is not None:
            strength = explained = explained_variance(
                labels[known], pd.Series(numbers).rank().to_numpy()
            )
        else:
            strength, explained = adjusted_information(
                labels[known], pd.factorize(column[known])[0]
            )
        rows.append((name, "AMI" if numbers is None else "R²", strength, explained))
    table = pd.DataFrame(rows, columns=["column", "measure", "strength", "explained"])
    table[["strength", "explained"]] = np.maximum(
        table[["strength", "explained"]].astype(float), 0
    ).round(4)
    return table.sort_values("strength", ascending=False, kind="stable", ignore_index=True)

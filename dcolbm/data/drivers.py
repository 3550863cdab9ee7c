"""Known drivers, such as an antibiotic or a diet, as numbers at each visit."""

import numpy as np
import pandas as pd

from dcolbm import tuning
from dcolbm.data.variables import Variable, as_typed, variable
from dcolbm.data.visits import Visits
from dcolbm.errors import InputError, examples
from dcolbm.io.metadata import as_numbers, find_columns

_UNTREATED = r"no?|none|false|f|off|absent|-|0|control|placebo|untreated|baseline|before|pre"


def drivers(metadata: pd.DataFrame, columns: tuple[str, ...], visits: Visits) -> pd.DataFrame:
    """A column for each that holds numbers, and for each category but the untreated."""
    found: dict[str, pd.Series] = {}
    for name in find_columns(metadata, columns):
        by_sample = _terms(metadata[name], visits)
        by_visit = by_sample.groupby(visits.of_sample).mean().loc[0:]
        # An empty cell continues the subject's last value, or else its first.
        by_visit = by_visit.groupby(visits.subjects).ffill().groupby(visits.subjects).bfill()
        changes = by_visit.fillna(0).diff().to_numpy()[visits.followed + 1].any(axis=0)
        if not changes.any():
            raise InputError(
                f"--inputs: {name} never changes within a subject, so its effect can't be told "
                "from the subjects' differences. Give it in --by, or to `dcolbm compare`"
            )
        found |= dict(by_visit.loc[:, changes].fillna(0).items())
    return pd.DataFrame(found, np.arange(len(visits.times)), dtype=float)


def _terms(column: pd.Series, visits: Visits) -> pd.DataFrame:
    """NaN where it is not known. But in a column that is mostly empty, that stands for none."""
    typed = as_typed(column)
    numeric = as_numbers(pd.Series(typed.values, dtype=object, name=typed.name)).notna()
    driver = variable(column, measured=True if numeric.all() else None)
    unknown = driver.codes < 0
    blank_is_none = len(driver.values) < 2 or unknown[visits.of_sample >= 0].mean() > 0.5
    if driver.is_numbers:
        terms = pd.DataFrame({driver.name: np.append(driver.values, 0)[driver.codes]})
    else:
        terms = _indicators(driver, blank_is_none)
    return terms if blank_is_none else terms.mask(pd.Series(unknown), axis=0)


def _indicators(driver: Variable, blank_is_none: bool) -> pd.DataFrame:
    """Against none, or a value such as `no`, or else the commonest."""
    if len(driver.values) > tuning.MOST_GROUPS:
        raise InputError(
            f"--inputs: {driver.name} has {len(driver.values):,} categories, such as "
            f"{examples(driver.values)}, and the limit is {tuning.MOST_GROUPS}"
        )
    untreated = pd.Series(driver.values, dtype=object).str.fullmatch(_UNTREATED, case=False)
    if not (blank_is_none or untreated.any()):
        untreated[np.bincount(driver.codes + 1)[1:].argmax()] = True
    treated = np.flatnonzero(~untreated.to_numpy(bool))
    names = [f"{driver.name}={value}" for value in driver.values[treated]]
    return pd.DataFrame(driver.codes[:, None] == treated, columns=names, dtype=float)

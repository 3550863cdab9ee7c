"""Known drivers, such as an antibiotic or a diet, as numbers at each visit."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.data.variables import Variable, as_typed, variable
from dcolbm.data.visits import Visits
from dcolbm.errors import InputError, examples
from dcolbm.io.metadata import as_numbers, find_columns

_NONE = r"(no?|none|false|off|absent|untreated)([ _].*)?|f|-|0"


@dataclass(frozen=True, eq=False)
class Drivers:
    values: pd.DataFrame  # a row for each visit, and a column for each source
    read_as: dict[str, str]  # each metadata column, in words

    @classmethod
    def of(cls, metadata: pd.DataFrame, columns: tuple[str, ...], visits: Visits) -> "Drivers":
        values, read_as = pd.DataFrame(index=np.arange(len(visits.times))), {}
        for name in find_columns(metadata, columns):
            terms, read_as[name] = _terms(metadata[name], visits)
            terms = terms.groupby(visits.of_sample).mean().loc[0:]
            terms = (
                terms.groupby(visits.subjects).ffill().groupby(visits.subjects).bfill().fillna(0)
            )
            changes = terms.diff().to_numpy()[visits.followed + 1].any(axis=0)
            if not changes.any():
                raise InputError(
                    f"--inputs: {name} never changes within a subject, so its effect can't be told "
                    "from the subjects' differences. Give it in --by, or to `dcolbm compare`"
                )
            values = pd.concat([values, terms.loc[:, changes]], axis=1)
        return cls(values.astype(float), read_as)


def _terms(column: pd.Series, visits: Visits) -> tuple[pd.DataFrame, str]:
    """For each sample, and NaN where the last value is to continue; and that in words.

    An empty cell means none, unless the column has its own word for that, or holds measurements.
    """
    column = column.mask(column.astype(str).str.strip().isin(["-", "–", "—"]), "0")
    typed = as_typed(column)
    words = pd.Series(typed.values, dtype=object, name=typed.name)
    driver = variable(column, measured=True if as_numbers(words).notna().all() else None)
    empty = driver.codes < 0
    if driver.is_numbers:
        continues = 0 in driver.values or len(driver.values) >= tuning.FEWEST_NUMBERS
        terms, said = (
            pd.DataFrame({driver.name: np.append(driver.values, 0)[driver.codes]}),
            "numbers",
        )
    else:
        none = (
            pd.Series(driver.values, dtype=object).str.fullmatch(_NONE, case=False).to_numpy(bool)
        )
        continues = bool(none.any())
        if not (continues or empty[visits.of_sample >= 0].any()):
            none = np.arange(len(none)) == _usual_at_first(driver, visits)
        terms = _indicators(driver, np.flatnonzero(~none))
        said = f"categories, against {examples(driver.values[none]) or 'none'}"
    if empty[visits.of_sample >= 0].any():
        said += ", and an empty cell as " + ("the subject's last value" if continues else "none")
    return terms.mask(pd.Series(empty & continues), axis=0), said


def _usual_at_first(driver: Variable, visits: Visits) -> int:
    """The category that most subjects begin with."""
    firsts = np.flatnonzero(np.diff(visits.subjects, prepend=-1))
    return int(np.bincount(driver.codes[np.isin(visits.of_sample, firsts)]).argmax())


def _indicators(driver: Variable, treated: NDArray) -> pd.DataFrame:
    if len(treated) > tuning.MOST_GROUPS:
        raise InputError(
            f"--inputs: {driver.name} has {len(driver.values):,} categories, such as "
            f"{examples(driver.values)}, and the limit is {tuning.MOST_GROUPS}"
        )
    names = [f"{driver.name}={value}" for value in driver.values[treated]]
    return pd.DataFrame(driver.codes[:, None] == treated, columns=names, dtype=float)

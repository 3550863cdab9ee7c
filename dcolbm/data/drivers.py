"""Known drivers, such as an antibiotic or a diet, as numbers at each visit."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.arrays import lookup
from dcolbm.data.variables import Variable, as_typed, variable
from dcolbm.data.visits import Visits
from dcolbm.errors import InputError, examples
from dcolbm.io.metadata import as_numbers, find_columns

_NONE = r"no?|none|nil|not given|false|off|absent|untreated|-|0"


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
            continued = terms.groupby(visits.subjects).ffill()
            terms = continued.groupby(visits.subjects).bfill().fillna(0)
            changes = terms.diff().to_numpy()[visits.followed + 1].any(axis=0)
            if not changes.any():
                raise InputError(
                    f"--inputs: {name} never changes within a subject, so its effect can't be told "
                    "from the subjects' differences. Give it in --by, or to `dcolbm compare`"
                )
            values = pd.concat([values, terms.loc[:, changes]], axis=1)
        return cls(values.astype(float), read_as)


def _terms(column: pd.Series, visits: Visits) -> tuple[pd.DataFrame, str]:
    """For each sample, and NaN where the subject's last value is to continue; and that in words."""
    words = pd.Series(as_typed(column).values, dtype=object, name=column.name)
    if words.empty:
        raise InputError(f"--inputs: no fitted sample has a value of {column.name}")
    driver = variable(column, measured=True if as_numbers(words).notna().all() else None)
    empty = driver.codes < 0
    share = empty[visits.of_sample >= 0].mean()
    means_none = share > tuning.FEW_BLANKS or (share and len(driver.values) == 1)
    if not driver.is_numbers:
        none = pd.Series(driver.values).str.fullmatch(_NONE, case=False).to_numpy(bool)
        if not (none.any() or means_none):
            none = np.arange(len(none)) == _usual_at_first(driver, visits)
        terms = _indicators(driver, np.flatnonzero(~none))
        said = f"categories, against {examples(driver.values[none]) or 'none'}"
    elif means_none and np.count_nonzero(driver.values) > 1:
        raise InputError(
            f"--inputs: {driver.name} is empty in {share:.0%} of the samples, which could mean "
            "none or not measured. Write 0 for none, and otherwise the last value that was known"
        )
    else:
        terms, said = pd.DataFrame({driver.name: lookup(driver.values, driver.codes, 0)}), "numbers"
    if share:
        said += ", and an empty cell as " + ("none" if means_none else "the subject's last value")
    return terms if means_none else terms.mask(pd.Series(empty), axis=0), said


def _usual_at_first(driver: Variable, visits: Visits) -> int:
    """The category that most subjects begin with."""
    known = (visits.of_sample >= 0) & (driver.codes >= 0)
    in_order = pd.Series(driver.codes[known], visits.of_sample[known]).sort_index(kind="stable")
    firsts = in_order.groupby(visits.subjects[in_order.index]).first()
    return int(np.bincount(firsts, minlength=1).argmax())


def _indicators(driver: Variable, treated: NDArray) -> pd.DataFrame:
    if len(treated) > tuning.MOST_GROUPS:
        raise InputError(
            f"--inputs: {driver.name} has {len(driver.values):,} categories, such as "
            f"{examples(driver.values)}, and the limit is {tuning.MOST_GROUPS}"
        )
    names = [f"{driver.name}={value}" for value in driver.values[treated]]
    return pd.DataFrame(driver.codes[:, None] == treated, columns=names, dtype=float)

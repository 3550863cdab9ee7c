"""A metadata column as times: numbers, labels such as `D14`, or dates."""

import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm.arrays import lookup
from dcolbm.data.dates import as_dates
from dcolbm.data.variables import as_typed
from dcolbm.errors import InputError, examples
from dcolbm.io.keys import spaced
from dcolbm.io.metadata import as_numbers

_DAYS = {"minute": 1 / 1440, "hour": 1 / 24, "day": 1, "week": 7, "month": 30.4375, "year": 365.25}
_UNITS = {
    "minute": "min(ute)?s?",
    "hour": "h|hrs?|hours?|hpi",
    "day": "d|days?|dpi|dol|pnd",
    "week": "w|wks?|weeks?|wpi",
    "month": "m|mos?|mths?|months?",
    "year": "y|yrs?|years?",
}
_WORDS = r"[^\W\d_]+(?:[ _.-][^\W\d_]+)*"
_LABEL = (
    rf"^(?:(?P<before>{_WORDS})(?P<gap> - |[ _.:#]*))?(?P<sign>[-+]?)(?P<number>\d*[.,]?\d+)"
    rf"(?:st|nd|rd|th)?[ _-]*(?P<after>{_WORDS})?$"
)
_START = r"baseline|bl|birth|start"
_BACKWARDS = r"\b(?:before|pre|prior|minus|neg(?:ative)?)\b"
_DURATION = r"-?\d+ days? \+?\d+:\d\d.*"  # as pandas writes the difference of two dates


@dataclass(frozen=True, eq=False)
class Times:
    name: str
    values: NDArray  # NaN for none. Dates are days since 1970.
    unit: str  # such as `day`, or empty if it is not known
    read_as: str  # in words, with the first and the last
    are_dates: bool

    def shown(self, values: NDArray) -> NDArray:
        """For a table: dates as text, with the time of day if any has one."""
        if not self.are_dates:
            return values
        precision, in_a_day = ("s", 86_400) if np.nansum(self.values % 1) else ("D", 1)
        return (
            np.rint(values * in_a_day).astype(f"datetime64[{precision}]").astype(str).astype(object)
        )


class _Reading(NamedTuple):
    values: pd.Series
    unit: str
    how: str


def span(length: float, unit: str) -> str:
    """In words."""
    return f"{length:.6g} {unit or 'unit'}{'s' * (length != 1)}"


def times_of(column: pd.Series) -> Times:
    typed = as_typed(column.replace("NaT", ""))
    text = pd.Series(typed.values, dtype=object, name=typed.name)
    if text.empty:
        raise InputError(f"--time: no fitted sample has a value of {typed.name}")
    plain = text.str.normalize("NFKC").str.casefold().str.replace("[−–]", "-", regex=True)
    if dates := as_dates(plain, text):
        read = _Reading(dates[0], "day", dates[1])
    else:
        read = _as_numbers(plain) or _as_labels(plain, text)
    first, last = (text[end] for end in (read.values.idxmin(), read.values.idxmax()))
    values = lookup(read.values.to_numpy(float), typed.codes, absent=np.nan)
    return Times(typed.name, values, read.unit, f"{read.how}, from {first} to {last}", bool(dates))


def _as_numbers(plain: pd.Series) -> _Reading | None:
    if plain.str.fullmatch(_DURATION).all():
        numbers, unit = pd.to_timedelta(plain, errors="coerce") / pd.Timedelta(days=1), "day"
    else:
        units = [_unit(word) for word in spaced(str(plain.name)).split() if len(word) > 1]
        units.sort(key=lambda unit: (not unit, unit == "minute"))  # `min` may be the least.
        numbers, unit = as_numbers(plain), next(iter(units), "")
    return _Reading(numbers, unit, "numbers") if numbers.notna().all() else None


def _unit(word: str) -> str:
    return next((unit for unit, spellings in _UNITS.items() if re.fullmatch(spellings, word)), "")


def _as_labels(plain: pd.Series, text: pd.Series) -> _Reading:
    parts, is_start = plain.str.extract(_LABEL).fillna(""), plain.str.fullmatch(_START)
    numbers = as_numbers(parts["number"].rename(text.name))
    if (unread := numbers.isna() & ~is_start).any():
        raise InputError(
            f"in {text.name}, {examples(text[unread])} can't be read as times. Give numbers, dates "
            "or labels such as D14, and leave the cell empty for a sample that has none"
        )
    minuses = _minuses(parts[~is_start], numbers[~is_start], text[~is_start])
    numbers[minuses.index[minuses]] *= -1
    if is_start.any() and (numbers <= 0).any():
        raise InputError(
            f"in {text.name}, nothing shows whether {examples(text[is_start])} is before, at or "
            f"after {examples(text[numbers <= 0])}: give it a number"
        )
    numbers = numbers.fillna(0)
    units = _units(parts, numbers, text)
    if units[numbers != 0].nunique() > 1:
        return _Reading(numbers * units.map(_DAYS).fillna(0), "day", "labels in several units")
    unit = max(units[numbers != 0], default="")
    return _Reading(numbers, unit, f"labels of {unit}s" if unit else "numbered labels")


def _minuses(parts: pd.DataFrame, numbers: pd.Series, text: pd.Series) -> pd.Series:
    """In `Day-1, Day-2` the dash is a hyphen. In `D-1, D0`, and in `Day -1`, it is a minus."""
    dashed, is_zero = parts["sign"] == "-", numbers == 0
    joined = dashed & (parts["before"] != "") & (parts["gap"] == "")
    if joined.all() or ((joined & is_zero).any() and "+" not in set(parts["sign"])):
        minuses, unclear = dashed & ~joined, joined & False
    else:
        has_no_gap = parts["before"].isin(parts["before"][~dashed & (parts["gap"] == "")])
        runs_on = joined.mean() > 2 / 3 or numbers[joined].max() + 1 == numbers[~joined].min()
        minuses, unclear = dashed, joined & (~has_no_gap | (runs_on and not is_zero.any()))
    # R writes a minus as a dot. No mark may be dropped if another label differs by it alone.
    dropped = (dashed & ~minuses) | parts["gap"].str.contains("[-.]")
    unclear |= dropped & ~is_zero & numbers.isin(numbers[~dropped & ~minuses])
    if unclear.any():
        raise InputError(
            f"in {text.name}, the mark in {examples(text[unclear][:1])} could be a hyphen or a "
            f"minus, beside {examples(text[~unclear][:1])}. Spell all alike, or give plain numbers"
        )
    return minuses


def _units(parts: pd.DataFrame, numbers: pd.Series, text: pd.Series) -> pd.Series:
    """Each label's, or none. Any other words must be the same in all, as they may mean an order."""
    words = (parts["before"] + " " + parts["after"]).map(spaced).str.split()
    units = words.map(lambda own: max(map(_unit, own), default=""))
    others = words.map(lambda own: " ".join(word for word in own if not _unit(word)))
    # 15m and 30m may well be minutes, and beside hours they are.
    in_m, in_hours = parts["after"] == "m", (units == "hour").any()
    if not (numbers[in_m] % 5).any():
        units[in_m] = "minute" if in_hours else ""
    elif in_hours:
        units[in_m] = ""
    telling = (numbers != 0) | (others != "")
    mixed = units[numbers != 0].nunique() > 1 and (units[numbers != 0] == "").any()
    if mixed or others[telling].nunique() > 1 or others.str.contains(_BACKWARDS).any():
        raise InputError(
            f"{text.name} has labels whose order is not known, such as "
            f"{examples(text[~(units + others).duplicated()])}: give them as numbers in one unit"
        )
    return units

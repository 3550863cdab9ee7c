"""A metadata column as times: numbers, labels such as `D14`, or dates."""

import re
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm.arrays import lookup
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
    rf"^(?P<before>{_WORDS})?[ _.:#]*(?P<number>[-+]? ?\d+(?:[.,]\d+)?)[ _-]*(?P<after>{_WORDS})?$"
)
_START = r"baseline|bl|birth|start"
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_DATE_LIKE = rf"^\d+[-/. _]+\d+[-/. _]+\d|^\d{{4}}[-/]\d|\d/\d{{4}}|(?<![a-z])(?:{_MONTHS})"
_WEEKDAY = r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*"
_CLOCK = r"[ t_]+(?:at )?(\d{1,2}:\d\d.*)$"
_UNMISTAKABLE = (
    *("%Y %m %d", "%Y %b %d", "%d %b %Y", "%b %d %Y", "%d %b %y", "%b %d %y"),
    *("%Y %m", "%m %Y", "%b %Y", "%Y %b"),
)
_ORDERS = {
    "day first": ("%d %m %Y", "%d %m %y"),
    "month first": ("%m %d %Y", "%m %d %y"),
    "year first": ("%y %m %d",),
}
_EPOCH, _DAY = pd.Timestamp("1970-01-01"), pd.Timedelta(days=1)


@dataclass(frozen=True, eq=False)
class Times:
    name: str
    values: NDArray  # NaN for none. Dates are days since 1970.
    unit: str  # such as `day`, or empty if it is not known
    read_as: str  # in words
    are_dates: bool = False

    def shown(self, values: NDArray) -> NDArray:
        """For a table: dates as text, with the time of day if any has one."""
        if not self.are_dates:
            return values
        precision = "s" if np.nansum(self.values % 1) else "D"
        return (_EPOCH + pd.to_timedelta(values, "D")).round(precision).astype(str).to_numpy(object)


def span(length: float, unit: str) -> str:
    """In words."""
    return f"{length:.6g} {unit}{'s' * (length != 1)}" if unit else f"{length:.6g}"


def times_of(column: pd.Series) -> Times:
    typed = as_typed(column)
    text = pd.Series(typed.values, dtype=object, name=typed.name)
    if text.empty:
        raise InputError(f"--time: no fitted sample has a value of {typed.name}")
    plain = text.str.casefold().str.replace("[−–]", "-", regex=True)
    times = _as_dates(plain, text) or _as_numbers(plain) or _as_labels(plain, text)
    values = lookup(times.values, typed.codes, absent=np.nan)
    return Times(typed.name, values, times.unit, times.read_as, times.are_dates)


def _as_numbers(plain: pd.Series) -> Times | None:
    numbers = as_numbers(plain)
    if numbers.isna().any():
        return None
    return Times("", numbers.to_numpy(), _unit(spaced(str(plain.name)), 2), "numbers")


def _unit(words: str, shortest: int = 1) -> str:
    """The first that these words name."""
    named = (
        unit
        for word in words.split()
        for unit, spellings in _UNITS.items()
        if len(word) >= shortest and re.fullmatch(spellings, word)
    )
    return next(named, "")


def _as_labels(plain: pd.Series, text: pd.Series) -> Times:
    parts, is_start = plain.str.extract(_LABEL).fillna(""), plain.str.fullmatch(_START)
    if (unread := (parts["number"] == "") & ~is_start).any():
        raise InputError(
            f"in {text.name}, {examples(text[unread])} can't be read as times. Give numbers, dates "
            "or labels such as D14, and leave the cell empty for a sample that has none"
        )
    numbers = parts["number"].str.replace(" ", "").rename(text.name)
    # In `Day-1, Day-2` the dash is a hyphen. In `D-1, D0` it is a minus.
    hyphens = (parts["before"] != "") & numbers.str.startswith("-")
    if hyphens.groupby(parts["before"]).transform("all")[hyphens].all():
        numbers = numbers.mask(hyphens, numbers.str[1:])
    values = as_numbers(numbers)
    if is_start.any() and (values <= 0).any():
        raise InputError(
            f"in {text.name}, nothing shows whether {examples(text[is_start])} is before, at or "
            f"after {examples(text[values <= 0])}: give it a number"
        )
    words = (parts["before"] + " " + parts["after"]).map(spaced).mask(values.fillna(0) == 0, "")
    kinds, values = words.map(lambda each: _unit(each) or each), values.fillna(0)
    named = set(kinds) - {""}
    if len(named) <= 1:
        unit = "".join(named & _DAYS.keys())
        return Times(
            "", values.to_numpy(), unit, f"labels of {unit}s" if unit else "numbered labels"
        )
    unclear = named <= {"hour", "month"} and words.eq("m").any()  # minutes, or months?
    if named - _DAYS.keys() or unclear or (kinds[values != 0] == "").any():
        raise InputError(
            f"{text.name} mixes labels whose order is not known, such as "
            f"{examples(text[~kinds.duplicated()])}: give all of them one unit"
        )
    days = values * kinds.map(_DAYS).fillna(0)
    return Times("", days.to_numpy(), "day", "labels in several units, as days")


def _as_dates(plain: pd.Series, text: pd.Series) -> Times | None:
    """Nothing, unless some look like dates. Then all must be, in one order of day and month."""
    days = plain.str.replace(_CLOCK, "", regex=True)
    days = days.str.replace(r"^((?:19|20)\d\d)([01]\d)([0-3]\d)(\.0)?$", r"\1-\2-\3", regex=True)
    if not days.str.contains(_DATE_LIKE).any():
        return None
    words = days.str.replace(rf"{_WEEKDAY}|(?<=\d)(st|nd|rd|th)\b|\bof\b", "", regex=True)
    words = words.str.replace(f"({_MONTHS})[a-z]*", r" \1 ", regex=True).map(spaced)
    sure = _parsed(words, _UNMISTAKABLE)
    orders = [each for each in _ORDERS if each != "year first" or days.str.contains("-").any()]
    readings = {order: sure.fillna(_parsed(words, _ORDERS[order])) for order in orders}
    whole = {order: dates for order, dates in readings.items() if dates.notna().all()}
    if not whole:
        if plain.str.fullmatch(r"[\d.]+").all() and as_numbers(plain).notna().all():
            return None  # Such as seconds, a few of which look like 20210315.
        raise _unreadable(text, readings)
    for (one, first), (other, second) in combinations(whole.items(), 2):
        if (first != second).any():
            raise InputError(
                f"the dates in {text.name} are ambiguous: {examples(text[first != second][:1])} "
                f"could have the {one} or the {other}. Write them as 2021-03-04"
            )
    order, dates = next(iter(whole.items()))
    values = (dates - _EPOCH) / _DAY + _time_of_day(plain, text)
    read_as = "dates" if sure.notna().all() else f"dates with the {order}"
    return Times("", values.to_numpy(), "day", read_as, are_dates=True)


def _parsed(words: pd.Series, formats: tuple[str, ...]) -> pd.Series:
    """By the first of these that fits each. `%Y` takes four digits alone."""
    dates = pd.Series(pd.NaT, words.index, "datetime64[ns]")
    for form in formats:
        fits = words.str.contains(r"\b(?:19|20|21)\d\d\b") == ("%Y" in form)
        dates = dates.fillna(pd.to_datetime(words[fits], format=form, errors="coerce"))
    return dates


def _time_of_day(plain: pd.Series, text: pd.Series) -> pd.Series:
    """In days. One with a time zone is taken to UTC."""
    clocks = plain.str.extract(_CLOCK)[0].fillna("0:00").str.upper()
    moments = pd.to_datetime("1970-01-01 " + clocks, format="mixed", errors="coerce", utc=True)
    if moments.isna().any():
        raise InputError(
            f"in {text.name}, {examples(text[moments.isna()])} has no valid time of day"
        )
    return (moments.dt.tz_localize(None) - _EPOCH) / _DAY


def _unreadable(text: pd.Series, readings: dict[str, pd.Series]) -> InputError:
    read = pd.DataFrame(readings).notna()
    if (never := ~read.any(axis=1)).any():
        return InputError(
            f"{text.name} has dates, but {examples(text[never])} can't be read as one. "
            "Write them as 2021-03-04"
        )
    clashing = text[[read[order].idxmin() for order in read]].unique()
    return InputError(
        f"the dates in {text.name} are ambiguous: no one order of day and month fits "
        f"{examples(clashing)}. Write them as 2021-03-04"
    )

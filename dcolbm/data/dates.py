"""Dates in their usual spellings, as days since 1970. Those with two readings are refused."""

from itertools import combinations

import pandas as pd

from dcolbm.errors import InputError, examples
from dcolbm.io.keys import spaced

_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_ENDINGS = "r?uary|ch|il|e|y|ust|t|t?ember|ober"
_MONTH_NAME = rf"(?<![a-z])(?:{_MONTHS})(?:{_ENDINGS})?(?![a-z])"
_DATE_LIKE = rf"^\d+[-/. _]+\d+[-/. _]+\d|^\d{{4}}[-/]\d|\d/\d{{4}}|{_MONTH_NAME}"
_FILLERS = r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|\bof\b"
_CLOCK = r"[ t_]+(?:at )?(\d{1,2}(?::\d\d.*| ?[ap]m))$"
_ZONE_NAME = r" (?![ap]m$)[a-z]{2,5}$"
_YEAR, _MONTH, _DAY = r"((?:19|20)\d\d)", r"(0[1-9]|1[0-2])", r"([0-3]\d)"
# Digits alone, and how they are spelt out.
_COMPACT = {
    rf"{_YEAR}{_MONTH}{_DAY}": r"\1-\2-\3",
    rf"{_YEAR}{_MONTH}{_DAY}t?([0-2]\d)([0-5]\d)(?:[0-5]\d)?": r"\1-\2-\3 \4:\5",
    rf"([0-3]?\d){_DAY}{_YEAR}": r"\1-\2-\3",
    rf"{_YEAR}{_MONTH}": r"\1-\2",
    rf"([0-3]\d){_MONTH}{_DAY}|{_MONTH}{_DAY}([0-3]\d)": r"\1\4-\2\5-\3\6",
}
_UNMISTAKABLE = ("%Y %m %d", "%Y %b %d", "%d %b %Y", "%b %d %Y", "%b %d %y")
_WHOLE_MONTHS = ("%Y %m", "%m %Y", "%b %Y", "%Y %b")
_ORDERS = {
    "day first": ("%d %m %Y", "%d %m %y", "%d %b %y"),
    "month first": ("%m %d %Y", "%m %d %y"),
    "year first": ("%y %m %d", "%y %b %d"),
}
_EPOCH, _ONE_DAY = pd.Timestamp("1970-01-01"), pd.Timedelta(days=1)
_ADVICE = "Write them as 2021-03-04"


def as_dates(plain: pd.Series, text: pd.Series) -> tuple[pd.Series, str] | None:
    """The days, and how they were read, if any of the `text` looks like a date.

    `plain` is the text in lower case. All must be dates, in one order of day and month.
    """
    plain = _spelt_out(plain)
    days = plain.str.replace(_CLOCK, "", regex=True)
    if not days.str.contains(_DATE_LIKE).any():
        return None
    words = days.str.replace(_FILLERS, "", regex=True)
    words = words.str.replace(f"({_MONTHS})[a-z]*", r" \1 ", regex=True).map(spaced)
    months = _parsed(words, _WHOLE_MONTHS)
    sure = months if months.notna().all() else _parsed(words, _UNMISTAKABLE)
    readings = {order: sure.fillna(_parsed(words, forms)) for order, forms in _ORDERS.items()}
    order = _only_order(readings, text)
    values = (readings[order] - _EPOCH) / _ONE_DAY + _time_of_day(plain, text)
    return values, "dates" if sure.notna().all() else f"dates with the {order}"


def _spelt_out(plain: pd.Series) -> pd.Series:
    """Dates such as 20210314, if nearly all are. A few of any long numbers look like them."""
    digits = plain.str.removesuffix(".0")
    form = max(_COMPACT, key=lambda form: digits.str.fullmatch(form).sum())
    if digits.str.fullmatch(form).sum() <= 0.75 * digits.str.fullmatch(r"[\d.t]+").sum():
        return plain
    return digits.str.replace(f"^(?:{form})$", _COMPACT[form], regex=True)


def _parsed(words: pd.Series, forms: tuple[str, ...]) -> pd.Series:
    """By the first of these that fits each. `%Y` takes four digits alone."""
    dates = pd.Series(pd.NaT, words.index, "datetime64[ns]")
    for form in forms:
        fits = words.str.contains(r"\b(?:19|20|21)\d\d\b") == ("%Y" in form)
        dates = dates.fillna(pd.to_datetime(words[fits], format=form, errors="coerce"))
    return dates


def _only_order(readings: dict[str, pd.Series], text: pd.Series) -> str:
    spans = {
        order: each.max() - each.min() for order, each in readings.items() if each.notna().all()
    }
    if not spans:
        raise _unreadable(pd.DataFrame(readings).notna(), text)
    # Nearly any 14/03/21 could be of 2014, but the study would then have gone on for decades.
    if spans.get("year first", pd.Timedelta(0)) > 2 * min(spans.values()) + 365 * _ONE_DAY:
        del spans["year first"]
    for one, other in combinations(spans, 2):
        if (differ := readings[one] != readings[other]).any():
            raise InputError(
                f"the dates in {text.name} are ambiguous: {examples(text[differ][:1])} could have "
                f"the {one} or the {other}. {_ADVICE}"
            )
    return next(iter(spans))


def _unreadable(read: pd.DataFrame, text: pd.Series) -> InputError:
    if (never := ~read.any(axis=1)).any():
        return InputError(
            f"{text.name} has dates, but {examples(text[never])} can't be read as a whole one. "
            f"{_ADVICE}"
        )
    return InputError(
        f"the dates in {text.name} are ambiguous: no one order of day and month fits "
        f"{examples(text[read.idxmin()].unique())}. {_ADVICE}"
    )


def _time_of_day(plain: pd.Series, text: pd.Series) -> pd.Series:
    """In days. One with an offset is taken to UTC. A zone's name, such as CST, gives none."""
    clocks = plain.str.extract(_CLOCK)[0].fillna("0:00").str.replace(_ZONE_NAME, "", regex=True)
    moments = "1970-01-01 " + clocks.str.upper()
    moments = pd.to_datetime(moments, format="mixed", errors="coerce", utc=True)
    if (bad := moments.isna()).any():
        raise InputError(f"in {text.name}, {examples(text[bad])} has no valid time of day")
    return (moments.dt.tz_localize(None) - _EPOCH) / _ONE_DAY

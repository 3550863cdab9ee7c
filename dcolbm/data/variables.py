"""A metadata column as numbers or as categories."""

import logging
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.arrays import lookup, renumbered, tally
from dcolbm.errors import examples
from dcolbm.io.keys import spaced
from dcolbm.io.metadata import as_numbers, is_missing

_log = logging.getLogger(__name__)

_PERSON = "subj(ect)?|patient|participant|donor|person|individual|volunteer|infant|mouse|animal"
SUBJECT_HEADING = re.compile(rf"(host)?({_PERSON})(id|code|no|nr|number)?")
_PROCESSING = (
    r"\w*batch|(seq)?run|plate|lane|flow ?cell|kit|lot|pool|barcode|prep|extraction|sequencing"
)
_PLACES = (
    "well|lab|operator|site|center|centre|clinic|id|code|study|project|cohort|group|arm|type|"
    "cluster|block|family|household|cage|litter|pen|tank|farm|plot|chip|date"
)
_CODE_ENDING = re.compile(
    rf"\b({_PERSON}|{_PROCESSING}|{_PLACES})( ?(id|no|nr|num|number|name|label|\d+))?$"
)
_PROCESSING_WORD = re.compile(rf"\b({_PROCESSING})\b")
_MEASURE_WORD = re.compile(
    r"\b(age|(hour|day|week|month|year|count|score|dose|read|cycle)s?|time ?(point)?|visit|bmi|ph|"
    r"n|depth|weight|height|size|length|index|level|grade|stage|temp(erature)?|duration|yield|"
    r"conc(entration)?)\b"
)
# What people type for no value, beyond what any metadata may. A dash may be the opposite of a plus.
_NO_ANSWER = re.compile(
    r"unknown|unspecified|not[ _]available|n\.[ad]\.|[.?]|-{2,}|–|—|-9{3,}(\.0+)?"
)


def are_measurements(numbers: pd.Series) -> bool:
    """Whether a column's distinct numbers, under its name, are more than labels.

    Whole numbers are codes if the heading says so or, unless it names a measure, if they run on
    without a gap. To take a measure for categories only costs power; the reverse is wrong.
    """
    if len(numbers) < tuning.FEWEST_NUMBERS:
        return False
    if (numbers % 1).any():
        return True
    heading = spaced(str(numbers.name))
    # `age_group` is a group, but `age_at_study` an age.
    if _CODE_ENDING.search(re.split(r" (?:at|since|on|to|in|per|from|of) ", heading)[0]):
        return False
    run = np.ptp(numbers.to_numpy()) < len(numbers) <= tuning.LONGEST_RUN_OF_CODES
    return bool(_MEASURE_WORD.search(heading)) or not (run or _PROCESSING_WORD.search(heading))


@dataclass(frozen=True, eq=False)
class Variable:
    name: str
    codes: NDArray  # each sample's position among the `values`, or -1
    values: NDArray  # in order: numbers, or text

    @property
    def is_numbers(self) -> bool:
        return self.values.dtype != object


def as_typed(column: pd.Series) -> Variable:
    """Each distinct text, but for those that stand for no value."""
    text = column.astype(object).fillna("").str.strip()
    codes, values = pd.factorize(text.mask(is_missing(text)), sort=True)
    values = values.astype(str)
    folded = values.str.casefold()
    signs = len(values) == 2 or folded.str.contains(r"\+|^pos").any()
    blank = folded.str.fullmatch(_NO_ANSWER) | ((values == "-") & (not signs))
    if blank.any():
        _log.warning("In %s, %s count as no value", column.name, examples(values[blank]))
    codes = lookup(renumbered(~blank), codes)
    return Variable(str(column.name), codes, values[~blank].to_numpy(object))


def categories(column: pd.Series) -> Variable:
    return _categories(as_typed(column))


def variable(column: pd.Series, measured: bool | None = None) -> Variable:
    """As numbers if it is `measured`, which by default its values and its heading show."""
    typed = as_typed(column)
    if measured is False:
        return _categories(typed)
    numbers = as_numbers(pd.Series(typed.values, dtype=object, name=column.name))
    words = typed.values[numbers.isna()]
    if not measured:
        mostly = len(words) < tuning.NUMBERS_SHARE * len(numbers)
        if not (mostly and are_measurements(numbers.dropna().drop_duplicates())):
            return _categories(typed)
        if len(words):
            _log.warning(
                "In %s, %s are no numbers, and count as no value", typed.name, examples(words)
            )
    codes, values = pd.factorize(numbers, sort=True)
    return Variable(typed.name, lookup(codes, typed.codes), values.to_numpy(float))


def _categories(typed: Variable) -> Variable:
    """`Case` and `case` are one, as are `1` and `1.0`; but `AA`, `Aa` and `aa` are three."""
    if len(typed.values) < 2:
        return typed
    frame = pd.DataFrame({"text": typed.values}, dtype=object)
    frame["count"] = tally(typed.codes, len(frame))
    frame["key"] = frame["text"].str.normalize("NFC").str.casefold().str.split().str.join(" ")
    frame["key"] = frame["key"].str.replace(r"^(\d+)\.0$", r"\1", regex=True)
    frame["key"] = frame["key"].mask(frame["key"].str.fullmatch(r"([a-z])\1"), frame["text"])
    if frame["key"].is_unique:
        return typed
    usual = (
        frame.sort_values("count", ascending=False, kind="stable").groupby("key")["text"].first()
    )
    spelt = frame["key"].map(usual)
    others = examples(frame["text"][spelt != frame["text"]])
    _log.warning("In %s, %s count as other spellings of a commoner value", typed.name, others)
    codes, values = pd.factorize(spelt, sort=True)
    return Variable(typed.name, lookup(codes, typed.codes), values.to_numpy(object))

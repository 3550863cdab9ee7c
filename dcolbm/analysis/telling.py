"""Which metadata columns a grouping of the samples follows, and what each group has in them."""

import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.analysis.groupings import figure
from dcolbm.arrays import lookup, tally
from dcolbm.data.associations import associations, beyond_chance
from dcolbm.data.variables import Variable
from dcolbm.io.metadata import as_numbers
from dcolbm.model.agreement import adjusted_information
from dcolbm.results.result import Result

_ANSWER = re.compile(
    r"\W*|true|false|yes|no|[yntf01]|none|other|unknown|pos(itive)?|neg(ative)?", re.I
)
_CODE = re.compile(r"[\W\d_]+|.{1,2}|[IVX]+(\W?\w)?")  # It says nothing without its column's name.
_ONTOLOGY = re.compile(r"^[A-Z]{2,}:(?=[A-Za-z])")  # as in UBERON:skin


@dataclass(frozen=True, eq=False)
class Telling:
    column: Variable
    strength: float  # from 0 for chance to 1
    alike: list[str] = field(default_factory=list)  # other columns that say the same


def typical(column: Variable, members: NDArray) -> str:
    """What the samples at these positions have."""
    if not len(codes := (codes := column.codes[members])[codes >= 0]):
        return ""
    whose = _whose(len(codes), len(members))
    if column.is_numbers:
        quartiles = np.quantile(column.values[codes], (0.25, 0.5, 0.75))
        low, median, high = (figure(each, np.ptp(column.values)) for each in quartiles)
        few = f" in {whose}" * (len(codes) < len(members))
        return f"median {median} (middle half {low} to {high}){few}"
    commonest = pd.Series(np.bincount(codes) / len(codes)).nlargest(2)
    first, *second = (
        f"{column.values[k]} in {share:.0%}"
        for place, (k, share) in enumerate(commonest.items())
        if not place or share >= tuning.NOTABLE_MINORITY
    )
    return ", ".join([f"{first} of {whose}", *second])


def distinctive(column: Variable, members: NDArray) -> str:
    """Of categories, the one that these samples have most in excess of the rest, if any."""
    own, overall = (
        tally(codes, len(column.values)) for codes in (column.codes[members], column.codes)
    )
    if column.is_numbers or own.sum() in (0, overall.sum()):
        return typical(column, members)
    inside, outside = own / own.sum(), (overall - own) / (overall - own).sum()
    if (excess := inside - outside).max() < tuning.NOTABLE_EXCESS:
        return ""
    k, whose = excess.argmax(), _whose(own.sum(), len(members))
    return f"{column.values[k]} in {inside[k]:.0%} of {whose}, and {outside[k]:.0%} of the others"


def word_for(column: Variable, members: NDArray) -> tuple[str, bool] | None:
    """A value that most of these samples have, but not most of all; and whether few others do."""
    if column.is_numbers:
        return None
    own, overall = (
        tally(codes, len(column.values)) for codes in (column.codes[members], column.codes)
    )
    k, most = own.argmax(), tuning.NAMING_SHARE
    if own[k] < most * len(members) or overall[k] >= most * len(column.codes):
        return None
    if _ANSWER.fullmatch(text := column.values[k]):
        return None
    word = f"{column.name} {text}" if _CODE.fullmatch(text) else _ONTOLOGY.sub("", text)
    return word, bool(own[k] >= most * overall[k])


def _whose(n_known: int, size: int) -> str:
    return "its samples" if n_known == size else f"the {n_known:,} with a value"


def described_column(model: Result, name: str, rows: NDArray | slice = slice(None)) -> Variable:
    """One of the model's `descriptors`, for all the fitted samples or for these."""
    measured = model.associations.set_index("column")["measure"][name] != "AMI"
    # Only the whole of a column shows whether its commas are decimal.
    text = model.descriptors[name] if measured else model.descriptors[name].iloc[rows]
    codes, values = pd.factorize(text.mask(text == ""), sort=True)
    if not measured:
        return Variable(name, codes, values.to_numpy(object))
    places, numbers = pd.factorize(as_numbers(pd.Series(values, dtype=object)), sort=True)
    return Variable(name, lookup(places, codes[rows]), numbers.to_numpy(float))


def telling_columns(model: Result, labels: NDArray | None = None) -> list[Telling]:
    """For the sample blocks, or for these unions of them: the strongest first, each said once."""
    found = model.associations[model.associations["column"].isin(model.descriptors.columns)]
    found = found[: tuning.COLUMNS_WEIGHED]
    if labels is not None:
        found = associations(labels, model.descriptors[found["column"]])
    found = beyond_chance(found, model.descriptors, tuning.TELLING_ASSOCIATION)
    chosen: list[Telling] = []
    for name, strength in zip(found["column"], found["strength"], strict=True):
        column = described_column(model, name)
        if twin := next((each for each in chosen if _are_alike(each.column, column)), None):
            twin.alike.append(name)
        else:
            chosen.append(Telling(column, strength))
    return chosen


def _are_alike(first: Variable, second: Variable) -> bool:
    both = np.flatnonzero((first.codes >= 0) & (second.codes >= 0))
    if len(both) < 2 or first.is_numbers != second.is_numbers:
        return False
    both = both[:: 1 + len(both) // tuning.MAP_SAMPLES_SHOWN]
    a, b = (pd.factorize(each.codes[both], sort=True)[0] for each in (first, second))
    if not (a.any() and b.any()):
        return False
    agreement = np.corrcoef(a, b)[0, 1] ** 2 if first.is_numbers else adjusted_information(a, b)[0]
    return bool(agreement >= tuning.SAME_COLUMN)

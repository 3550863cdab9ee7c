"""Rows and columns that only add up the others, and must not be counted twice."""

import numpy as np

from dcolbm.io.headings import TOTAL_HEADING
from dcolbm.io.keys import key
from dcolbm.io.table import AXES, Axis, Table

TOTAL = "a total"

_ROUNDING = 1e-3
# Without its name, a total must add up this many others, in this many places: less may be chance.
_FEWEST_TERMS, _FEWEST_SUMS = 2, 3


def without_totals(table: Table, kept: set[str], unnamed: bool) -> Table:
    """A total may have to go by its name, or may be `unnamed`. Those named in `kept` stay."""
    totals = dict(zip(AXES, table.totals(), strict=True))
    found = {axis: np.zeros(len(totals[axis]), bool) for axis in AXES}
    for axis, other in (AXES, AXES[::-1]):
        own, ids = totals[axis], table.ids(axis)
        telling = (own > 0).sum() > _FEWEST_TERMS and (totals[other] > 0).sum() >= _FEWEST_SUMS
        for k in np.flatnonzero(np.isclose(2 * own, own.sum(), rtol=_ROUNDING)):
            named = TOTAL_HEADING.fullmatch(spelt := key(ids[k])) or spelt in ("sum", "sums", "all")
            if ids[k] not in kept and (named or (unnamed and telling)):
                found[axis][k] = adds_up(table, axis, int(k))
    return table.without(TOTAL, found["taxon"], found["sample"])


def adds_up(table: Table, axis: Axis, position: int) -> bool:
    """Whether one taxon or sample is, in every cell that it fills, the sum of the others."""
    line = table.lines(axis, [position])[0]
    line, with_it = line[known := ~np.isnan(line)], table.totals()[axis == "taxon"][known]
    exact = (line == np.round(line)).all() and (with_it == np.round(with_it)).all()
    return bool(line.any()) and np.allclose(2 * line, with_it, rtol=0 if exact else _ROUNDING)

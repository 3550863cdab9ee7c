"""Rows and columns that only add up others, and must not be counted twice."""

import re

import numpy as np
from numpy.typing import NDArray

from dcolbm.io.table import Table

_TOTAL = re.compile(
    r"(grand |row |column )?(totals?|sums?)([ _]?(reads|counts?))?:?", re.IGNORECASE
)
_PARENT = re.compile(r"(.+?)\s*[|;][^|;]+")


def without_totals(table: Table) -> Table:
    """Drop a spreadsheet's Total row or column, where it does equal the sum of the rest."""
    named = [
        np.array([bool(_TOTAL.fullmatch(id_)) for id_ in ids])
        for ids in (table.taxa, table.samples)
    ]
    if not any(mask.any() for mask in named):
        return table
    taxa, samples = (
        mask & np.isclose(2 * totals, totals.sum(), rtol=1e-3)
        for mask, totals in zip(named, table.totals(), strict=True)
    )
    if dropped := [*np.array(table.taxa, object)[taxa], *np.array(table.samples, object)[samples]]:
        table.source["totals_left_out"] = dropped
    return table.subset(~taxa, ~samples)


def one_level(table: Table) -> Table:
    """Of stacked ranks, as MetaPhlAn writes them, keep the species, or else the finest rank.

    A table is stacked if each lineage's parent is a row too, and holds at least its children.
    A summary by rank also has lineages that end early, but they hold other reads.
    """
    position = {id_: k for k, id_ in enumerate(table.taxa)}
    children, parents = [], []
    for k, id_ in enumerate(table.taxa):
        if ("|" in id_ or ";" in id_) and (match := _PARENT.fullmatch(id_)):
            if match[1] not in position and ";" in id_:
                return table
            if match[1] in position:
                children.append(k)
                parents.append(position[match[1]])
    if not children:
        return table
    totals = table.totals()[0]
    if (np.bincount(parents, totals[children], len(totals)) > 1.01 * totals + 0.01).any():
        return table

    kept: NDArray = np.array([bool(re.search(r"[|;]\s*s__[^|;]*$", id_)) for id_ in table.taxa])
    table.source["level"] = "species"
    if not kept.any():
        depths = np.array([len(re.findall(r"[|;]", id_)) + 1 for id_ in table.taxa])
        kept = depths == depths.max()
        table.source["level"] = f"rank {depths.max()}, the finest"
    return table.subset(kept, np.ones(len(table.samples), bool))

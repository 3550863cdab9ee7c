"""Finding a table's taxa among a taxonomy's ids or a tree's tips."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm.errors import InputError, examples

_SPELLINGS = (
    str,
    lambda id_: id_.replace(" ", "_"),  # Newick writes a space as an underscore.
    lambda id_: re.split(r"[|;]", id_)[-1].strip().replace(" ", "_"),  # a lineage's last name
)


def match_taxa(taxa: pd.Index, others: NDArray, what: str, strict: bool = True) -> NDArray:
    """Each taxon's position in `others`, or -1. Another spelling counts if it is one-to-one.

    If `strict`, no match at all is an error.
    """
    positions = np.full(len(taxa), -1)
    for spell in _SPELLINGS:
        lone, free = np.flatnonzero(positions < 0), np.ones(len(others), bool)
        if not len(lone):
            break
        free[positions[positions >= 0]] = False
        ours = pd.Series(lone, [spell(id_) for id_ in taxa[lone]])
        theirs = pd.Series(np.flatnonzero(free), [spell(id_) for id_ in others[free]])
        ours, theirs = (each[~each.index.duplicated(keep=False)] for each in (ours, theirs))
        found = theirs.index.get_indexer(ours.index)
        positions[ours.to_numpy()[found >= 0]] = theirs.to_numpy()[found[found >= 0]]
    if strict and (positions < 0).all():
        raise InputError(
            f"no taxon is in the {what}: the table has {examples(taxa)}, and the {what} has "
            f"{examples(others)}"
        )
    return positions

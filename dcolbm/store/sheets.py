"""A store's metadata: the rows in force of the sheets that it was given.

Sheets with the same columns are stacked, so that a thousand of them are read and joined as one.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm.io.metadata import batch_column, sample_ids


@dataclass(frozen=True, eq=False)
class Stack:
    frame: pd.DataFrame
    sheets: NDArray  # the sheet of each row
    files: NDArray  # the name of each sheet's file, or ""

    @classmethod
    def of(cls, frame: pd.DataFrame, file: str = "") -> Self:
        return cls(frame, np.zeros(len(frame), np.int32), np.array([file], object))

    def without(self, rows: NDArray) -> "Stack":
        sheets, kept = pd.factorize(self.sheets[~rows])
        frame = self.frame[~rows].reset_index(drop=True)
        return Stack(frame, sheets.astype(np.int32), self.files[kept])

    def __add__(self, later: "Stack") -> "Stack":
        return Stack(
            pd.concat([self.frame, later.frame], ignore_index=True),
            np.append(self.sheets, len(self.files) + later.sheets),
            np.append(self.files, later.files),
        )


def stacked(
    stacks: list[Stack], new: Stack, samples: pd.DataFrame, revising: bool = True
) -> list[Stack]:
    """With one more sheet. If it is `revising`, the sheets that it is a new version of go."""
    kept, last_overlaid = [], -1
    for old in stacks:
        again = _described_again(old.frame, new.frame, samples)
        in_both = old.frame.columns.isin(new.frame.columns)
        leaving = again & in_both.all()
        if revising and in_both.sum() > 1:
            leaving |= _revised(old, new, again, in_both.all())[old.sheets]
        if not leaving.all():
            kept.append(old.without(leaving))
        if in_both.sum() > 1 and (again & ~leaving).any():
            last_overlaid = len(kept) - 1
    for k in range(last_overlaid + 1, len(kept)):
        if kept[k].frame.columns.equals(new.frame.columns):
            return [*kept[:k], kept[k] + new, *kept[k + 1 :]]
    return [*kept, new]


def _revised(old: Stack, new: Stack, again: NDArray, has_all_columns: bool) -> NDArray:
    """The sheets that have the new one's file name and samples, or most of its samples anyway."""
    shared, sizes = np.bincount(old.sheets, again), np.bincount(old.sheets)
    same_file = (old.files == new.files[0]) & (old.files != "")
    return (same_file & (2 * shared >= np.minimum(sizes, len(new.frame)))) | (
        has_all_columns & (2 * shared > np.maximum(sizes, len(new.frame)))
    )


def _described_again(old: pd.DataFrame, new: pd.DataFrame, samples: pd.DataFrame) -> NDArray:
    """The rows of `old` whose sample has a row in `new`."""
    theirs, ours = sample_ids(old, samples), sample_ids(new, samples)
    if not ours.isin(samples["sample_id"]).any() and theirs.name in new:
        ours = new[theirs.name]  # Its samples are still to come.
    column = batch_column(old, samples) or batch_column(new, samples)
    if column in old and column in new:
        theirs, ours = (
            ids + "\0" + frame[column].str.casefold() for ids, frame in ((theirs, old), (ours, new))
        )
    return theirs.isin(ours).to_numpy()

"""The fitted samples in named groups: by type, by block or by a metadata column."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.analysis.colours import GREY, ORDERED, PALETTE, block_colours
from dcolbm.arrays import lookup, tally
from dcolbm.data.variables import Variable


@dataclass(frozen=True, eq=False)
class Grouping:
    title: str
    codes: NDArray  # each sample's group, or -1
    labels: list[str]
    colours: list[str]

    @classmethod
    def of(cls, column: Variable, most: int) -> "Grouping":
        """Numbers are cut into ranges of about equal size. Of many categories the smallest pool."""
        if column.is_numbers and len(column.values) > tuning.RANGES_SHOWN:
            groups, labels = _ranges(column)
            return cls(
                column.name, lookup(groups, column.codes), labels, list(ORDERED[: len(labels)])
            )
        texts = [
            figure(each, np.ptp(column.values)) if column.is_numbers else each
            for each in column.values
        ]
        sizes = tally(column.codes, len(texts))
        largest = np.argsort(-sizes, kind="stable")[: most if len(texts) <= most else most - 1]
        kept = sorted(largest[sizes[largest] > 0], key=lambda k: _natural(texts[k]))
        groups = np.full(len(texts), len(kept))
        groups[kept] = np.arange(len(kept))
        labels, colours = [texts[k] for k in kept], block_colours(len(kept))
        if n_others := np.count_nonzero(sizes) - len(kept):
            labels, colours = [*labels, f"{n_others:,} others"], [*colours, GREY]
        return cls(column.name, lookup(groups, column.codes), labels, colours)

    @property
    def sizes(self) -> NDArray:
        return tally(self.codes, len(self.labels))

    def after(self, others: list["Grouping"]) -> "Grouping":
        """In colours that go on from those of the `others`, as far as the palette goes."""
        used = sum(colour in PALETTE for each in others for colour in each.colours)
        shifted = dict(zip(PALETTE, np.roll(PALETTE, -used).tolist(), strict=True))
        return replace(self, colours=[shifted.get(colour, colour) for colour in self.colours])

    def crossed(self, other: "Grouping") -> pd.DataFrame:
        """The samples in each of these groups (rows) and each of the `other`'s."""
        counts = np.zeros((len(self.labels) + 1, len(other.labels) + 1), int)
        np.add.at(counts, (self.codes, other.codes), 1)
        return pd.DataFrame(counts[:-1, :-1], pd.Index(self.labels, name=self.title), other.labels)


def figure(value: float, spread: float) -> str:
    """As people write numbers: to three digits, or as many as tell apart values of this spread."""
    if not 1e-6 < abs(value) < 1e12:
        return f"{value:.3g}"
    decimals = 2 - int(np.floor(np.log10(min(abs(value), 2 * spread or np.inf))))
    text = f"{value:{',' * bool(abs(value) >= 10_000)}.{np.clip(decimals, 0, 12)}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def _ranges(column: Variable) -> tuple[NDArray, list[str]]:
    """Each value's range, and the ranges' names."""
    sizes = tally(column.codes, len(column.values))
    places = (np.cumsum(sizes) - sizes / 2) / sizes.sum()
    groups = pd.factorize((places * tuning.RANGES_SHOWN).astype(int))[0]
    ends = pd.Series(column.values).groupby(groups).agg(["min", "max"]).to_numpy()
    texts = ([figure(end, np.ptp(ends)) for end in each] for each in ends)
    return groups, [" to ".join(dict.fromkeys(each)) for each in texts]


def _natural(text: str) -> list[int | str]:
    """`day 2` comes before `day 10`."""
    parts = re.split(r"([0-9]{1,18})", text.casefold())
    return [int(part) if k % 2 else part for k, part in enumerate(parts)]

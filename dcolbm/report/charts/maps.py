"""The map of the samples, and the ways to colour it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.spatial.distance import pdist, squareform

from dcolbm import tuning
from dcolbm.analysis.colours import GREY, ORDERED, PALETTE, numbered_colours
from dcolbm.analysis.descriptions import BlockDescriptions, short
from dcolbm.analysis.groupings import Grouping
from dcolbm.analysis.telling import described_column
from dcolbm.arrays import lookup, thinned
from dcolbm.data.variables import Variable
from dcolbm.errors import InputError
from dcolbm.report.chart import SYMBOLS, Chart, Image, Labels, Mark, Points, Scale, Shading
from dcolbm.report.charts.common import By, adjusted, column_of
from dcolbm.results.map import axis_columns

NO_VALUE = "no value"


@dataclass(frozen=True, eq=False)
class Categories:
    """A colouring. Each of the samples shown is in one group."""

    title: str
    codes: NDArray
    labels: list[str]
    colours: list[str]
    numbers: list[str]  # to write on the groups, if they have any

    @classmethod
    def of(cls, grouping: Grouping, numbers: list[str]) -> "Categories":
        codes = np.where(grouping.codes < 0, len(grouping.labels), grouping.codes)
        labels, colours = [*grouping.labels, NO_VALUE], [*grouping.colours, "#e3e3e3"]
        return cls(grouping.title, codes, labels, colours, numbers)

    @property
    def symbols(self) -> list[str]:
        """Colour alone tells few groups apart, and five shapes make sixty pairs with it."""
        return [SYMBOLS[k % len(SYMBOLS)] for k in range(len(self.labels))]


@dataclass(frozen=True, eq=False)
class Amounts:
    """A colouring by numbers, with NaN for none."""

    title: str
    cells: NDArray
    log: bool = False

    @property
    def shades(self) -> NDArray:
        return np.log10(self.cells) if self.log else self.cells

    @property
    def shading(self) -> Shading:
        """A few extreme samples must not take all the colours."""
        known = self.shades[~np.isnan(self.shades)]
        low, high = np.quantile(known if len(known) else [0], (0.01, 0.99))
        low, high = (low, high) if low < high else (low, max(known.max(initial=low), low + 1e-9))
        ticks = (
            {at: f"{float(f'{10**at:.2g}'):,.0f}" for at in np.linspace(low, high, 4)}
            if self.log
            else None
        )
        return Shading(short(self.title, 40), ORDERED, (low, high), ticks)


@dataclass(frozen=True, eq=False)
class SampleMap:
    fit: BlockDescriptions

    @cached_property
    def rows(self) -> NDArray:
        """The fitted samples that are shown."""
        labels = self.fit.model.sample_axis.labels
        return thinned(labels, tuning.MAP_SAMPLES_SHOWN, tuning.LEAST_OF_A_BLOCK_SHOWN)

    @property
    def places(self) -> NDArray:
        return self.fit.model.positions.samples[self.rows]

    @cached_property
    def table(self) -> pd.DataFrame:
        samples = self.fit.model.fitted_samples.iloc[self.rows].reset_index(drop=True)
        columns = ["sample_id", *(["type"] if self.fit.model.typing else []), "block"]
        return samples[columns].join(axis_columns(self.places[:, : tuning.MAP_AXES_SHOWN]))

    @property
    def point_size(self) -> float:
        return float(np.clip(100 / np.sqrt(len(self.rows)), 4.5, 9))

    @property
    def axis_titles(self) -> list[str]:
        shares = self.fit.model.positions.explained
        return [f"axis {k} ({share:.0%} of the variance)" for k, share in enumerate(shares, 1)]

    @cached_property
    def axes(self) -> tuple[int, int]:
        """The first two, unless another pair tells the types apart much better."""
        if self.fit.main_level != "type":
            return 1, 2
        types, places = (
            self.fit.level("type").codes[self.rows],
            self.places[:, : tuning.MAP_AXES_SHOWN],
        )
        centres = pd.DataFrame(places).groupby(types).median().to_numpy()
        scores = {}
        for pair in map(list, combinations(range(places.shape[1]), 2)):
            nearest = np.sort(squareform(pdist(centres[:, pair])))[:, 1]
            spread = np.sqrt(places[:, pair].var(axis=0).sum()) or 1
            apart = np.minimum(nearest / spread / tuning.VISIBLY_APART, 1).mean()
            scores[pair[0] + 1, pair[1] + 1] = apart + tuning.FIRST_AXES_LEAD * (pair == [0, 1])
        return max(scores, key=lambda pair: scores[pair])

    def by_level(self, name: str | None) -> Categories:
        level = self.fit.level(name)
        shown = replace(level.grouping, codes=level.codes[self.rows])
        return Categories.of(shown, list(map(str, level.numbers)))

    def by_column(self, column: Variable) -> Categories | Amounts:
        """Its codes are those of the samples shown."""
        if column.is_numbers:
            return Amounts(column.name, lookup(column.values, column.codes, np.nan))
        return Categories.of(Grouping.of(column, len(PALETTE)), [])

    def colourings(self, compared: list[Variable]) -> Iterator[tuple[str, Categories | Amounts]]:
        """Each with its kind."""
        model, rows = self.fit.model, self.rows
        for level in dict.fromkeys((self.fit.main_level, "block")):
            yield "Groups", self.by_level(level)
        for column in compared:
            yield "Metadata", self.by_column(replace(column, codes=column.codes[rows]))
        others = set(model.descriptors) - {column.name for column in compared}
        names = [name for name in model.associations["column"] if name in others]
        for name in names[: tuning.COLOURINGS_SHOWN]:
            yield "Metadata", self.by_column(described_column(model, name, rows))
        if model.record.provenance.counts:
            yield (
                "Samples",
                Amounts(
                    "sequencing depth", model.fitted_samples["depth"].to_numpy()[rows], log=True
                ),
            )
        if len(blocks := self.fit.taxon_blocks) > 1:
            for k in np.argsort(model.taxon_axis.numbers):
                title = f"% of {self.fit.unit} in {blocks[k]['number']}: {blocks[k]['name']}"
                yield (
                    "Taxon blocks",
                    Amounts(title, (100 * model.reads.shares[rows, k].astype(float)).round(2)),
                )

    def chart(self, marks: list[Mark | Image], axes: tuple[int, int] | None = None) -> Chart:
        x, y = (Scale(self.axis_titles[k - 1]) for k in axes or self.axes)
        chart = Chart("map", self.table, marks, x, y, (480, 400), square=True)
        n_fitted = len(self.fit.model.sample_axis.labels)
        note = f"{len(self.rows):,} of {n_fitted:,} samples" * (len(self.rows) < n_fitted)
        return adjusted(chart, self.fit).noting(note)


def sample_map(
    fit: BlockDescriptions,
    level: str | None = None,
    by: By = None,
    axes: tuple[int, int] | None = None,
) -> Chart:
    """The samples on two of the map's axes, coloured by their groups or by a column."""
    shown = SampleMap(fit)
    axes = axes or shown.axes
    if len(axes) != 2 or not set(axes) <= set(range(1, len(shown.axis_titles) + 1)):
        raise InputError(f"axes must be two numbers from 1 to {len(shown.axis_titles)}")
    x, y = shown.places[:, np.array(axes) - 1].T
    colouring: Categories | Amounts = shown.by_level(level)
    if by is not None:
        column = column_of(fit, by)
        colouring = shown.by_column(replace(column, codes=column.codes[shown.rows]))
    size, marks = shown.point_size, list[Mark | Image]()
    if isinstance(colouring, Amounts):
        known, shades = ~np.isnan(colouring.cells), colouring.shades
        marks.append(Points(x[~known], y[~known], colour=GREY, size=size))
        marks.append(
            Points(x[known], y[known], size=size, values=shades[known], shading=colouring.shading)
        )
        return shown.chart(marks, axes)
    for k in np.unique(colouring.codes):
        own = colouring.codes == k
        name, colour, symbol = colouring.labels[k], colouring.colours[k], colouring.symbols[k]
        marks.append(
            Points(x[own], y[own], name=name, colour=colour, symbol=symbol, size=size, opacity=0.8)
        )
        if colouring.numbers:
            marks.append(
                Labels([np.median(x[own])], [np.median(y[own])], texts=[colouring.numbers[k]])
            )
    return shown.chart(marks, axes)


def new_samples(fit: BlockDescriptions, placed: pd.DataFrame, level: str | None = None) -> Chart:
    """What `assign` placed, among the fitted samples. Crosses fit no block."""
    shown, own = SampleMap(fit), fit.level(level)
    if "axis_1" not in placed:
        raise InputError("none of these samples has a place on the map")
    new = placed[placed["block"].notna()]
    kinds = np.where(new["fits"], pd.Index(own.numbers).get_indexer(new[own.name]), len(own.groups))
    rows = thinned(kinds, tuning.MAP_SAMPLES_SHOWN, tuning.MAP_SAMPLES_SHOWN // (kinds.max() + 1))
    new, kinds = new.iloc[rows], kinds[rows]
    axes = [f"axis_{k}" for k in shown.axes]
    labels = [*own.grouping.labels, "fits no block"]
    colours = [*numbered_colours(own.numbers), "#000000"]
    marks: list[Mark | Image] = [
        Points(
            *shown.places[:, np.array(shown.axes) - 1].T,
            name="fitted",
            colour="#d5d5d5",
            size=shown.point_size,
        )
    ]
    for k in np.unique(kinds):
        members, symbol = new[kinds == k], SYMBOLS[k % 4 if k < len(own.groups) else -1]
        tips = list(members["sample_id"] + "\n" + labels[k])
        x, y = members[axes].to_numpy().T
        marks.append(
            Points(x, y, name=labels[k], colour=colours[k], symbol=symbol, size=8, tips=tips)
        )
    table = new[["sample_id", own.name, "fits", *axes]]
    return replace(shown.chart(marks), name="new_samples", table=table)

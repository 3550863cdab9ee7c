"""A figure as marks and their numbers, before anything draws it. Sizes are in pixels."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from dcolbm.analysis.colours import BLUE

BLUES = ("#ffffff", "#c6dbef", "#6baed6", "#2171b5", "#08306b")
DIVERGING = ("#2166ac", "#92c5de", "#f7f7f7", "#f4a582", "#b2182b")
SYMBOLS = ("circle", "diamond", "square", "triangle-up", "x")
Ticks = dict[float, str]


@dataclass(frozen=True)
class Shading:
    """From numbers to colours."""

    title: str
    colours: tuple[str, ...]
    limits: tuple[float, float]
    ticks: Ticks | None = None


@dataclass(frozen=True, eq=False)
class Mark:
    x: Any
    y: Any
    _: KW_ONLY
    colour: str = BLUE
    name: str | None = None  # in the legend
    tips: Sequence[str] | None = None  # that the pointer shows
    opacity: float = 1


@dataclass(frozen=True, eq=False, kw_only=True)
class Points(Mark):
    size: float | NDArray = 7
    symbol: str = SYMBOLS[0]
    hollow: bool = False
    values: NDArray | None = None  # in place of one colour
    shading: Shading | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Lines(Mark):
    """NaN lifts the pen."""

    width: float = 1.5
    dashed: bool = False


@dataclass(frozen=True, eq=False)
class Shapes(Mark):
    """Filled outlines, with NaN between them."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Bars(Mark):
    """Each is as long as `y`, or as `x` if they lie flat."""

    starts: Any = 0
    width: float = 0.8
    flat: bool = False


@dataclass(frozen=True, eq=False, kw_only=True)
class Labels(Mark):
    texts: Sequence[str]
    side: str = "center"  # of its place that a text is on: or left, or right


@dataclass(frozen=True, eq=False)
class Image:
    """Cell (i, j) is centred on y = i and x = j."""

    values: pd.DataFrame  # whose labels the pointer shows
    shading: Shading
    shown: NDArray | None = None  # what is shaded, if not the values themselves


@dataclass(frozen=True)
class Scale:
    title: str = ""
    limits: tuple[float, float] | None = None
    ticks: Ticks | None = None
    upright: bool = False  # whether the ticks' labels are turned
    log: bool = False
    hidden: bool = False

    @classmethod
    def of_rows(cls, names: Iterable[str], title: str = "") -> Self:
        """From the top down."""
        ticks: Ticks = dict(enumerate(names))
        return cls(title, (len(ticks) - 0.5, -0.5), ticks)

    @classmethod
    def of_columns(cls, names: Iterable[str], title: str = "") -> Self:
        ticks: Ticks = dict(enumerate(names))
        return cls(title, (-0.5, len(ticks) - 0.5), ticks, max(map(len, ticks.values())) > 2)

    @classmethod
    def of_shares(cls, title: str) -> Self:
        return cls(title, (0, 1.0), {k / 4: f"{k / 4:.0%}" for k in range(5)})


@dataclass(frozen=True, eq=False)
class Chart:
    name: str  # of its files
    table: pd.DataFrame  # its numbers
    marks: list[Mark | Image]
    x: Scale = field(default_factory=Scale)
    y: Scale = field(default_factory=Scale)
    size: tuple[float, float] = (420, 300)
    square: bool = False  # whether a unit is as long on both axes
    notes: tuple[str, ...] = ()  # that stay with it when it is saved

    @property
    def height(self) -> float:
        """With room for upright labels. A legend takes more."""
        labels = (self.x.ticks or {}).values() if self.x.upright else ()
        return self.size[1] + 5.5 * max(map(len, labels), default=0)

    def noting(self, note: str | None) -> "Chart":
        return replace(self, notes=(*self.notes, note)) if note else self


def strokes(paths: Iterable[ArrayLike]) -> NDArray:
    """The x and the y of these paths (points, 2), with NaN after each."""
    gap = np.full((1, 2), np.nan)
    return np.vstack([gap[:0], *(part for path in paths for part in (path, gap))]).T


def stacked(
    shares: pd.DataFrame, colours: Sequence[str], of: str, flat: bool = False, width: float = 0.8
) -> list[Mark | Image]:
    """A bar for each row, with a part for each column. The shares are `of` something."""
    places, ends = np.arange(len(shares)), shares.to_numpy().cumsum(axis=1)
    marks: list[Mark | Image] = []
    for k, ((name, parts), colour) in enumerate(zip(shares.items(), colours, strict=True)):
        held = parts.to_numpy() > 0
        lengths = parts.to_numpy()[held]
        tips = [f"{row}\n{name}: {part:.1%} of {of}" for row, part in parts[held].items()]
        x, y = (lengths, places[held]) if flat else (places[held], lengths)
        style: dict[str, Any] = {"colour": colour, "name": name, "width": width, "flat": flat}
        marks.append(Bars(x, y, starts=ends[held, k] - lengths, tips=tips, **style))
    return marks


def run_ticks(sizes: NDArray, names: Iterable[Any]) -> Ticks:
    """For runs of rows or of columns: the names of those with room, at their middles."""
    middles, roomy = np.cumsum(sizes) - 0.5 - sizes / 2, sizes >= sizes.sum() / 40
    return {at: str(name) for at, name, shown in zip(middles, names, roomy, strict=True) if shown}


def of_runs(title: str, sizes: NDArray, names: Iterable[str]) -> Scale:
    """For columns in runs of these sizes. Only a few long runs have room for level labels."""
    upright = len(sizes) > 2 or sizes.min() < sizes.sum() / 4
    return Scale(title, (-0.5, sizes.sum() - 0.5), run_ticks(sizes, names), bool(upright))


def whole_ticks(top: float) -> Ticks:
    """Up to about ten round ones."""
    step = next(
        each for each in (1, 2, 5, 10, 20, 50, 100, max(int(top) // 8, 1)) if top <= 10 * each
    )
    return {k: str(k) for k in range(0, int(top) + 1, step)}


def dividers(rows: NDArray, columns: NDArray) -> Lines:
    """Between the runs, of these sizes, of an image's rows and columns."""
    ys, xs = np.cumsum(rows) - 0.5, np.cumsum(columns) - 0.5
    paths = [[(-0.5, y), (xs[-1], y)] for y in ys[:-1]] + [
        [(x, -0.5), (x, ys[-1])] for x in xs[:-1]
    ]
    return Lines(*strokes(paths), colour="#444444", width=0.4)


def of_shares(title: str, top: float, decades: int = 3) -> Shading:
    """For log₁₀ of shares, of which `top` is about the greatest."""
    high = float(np.log10(max(top, 1e-9)))
    ticks: Ticks = {k: f"{100 * 10.0**k:g}%" for k in range(int(high) - decades, int(high) + 1)}
    return Shading(title, BLUES, (high - decades, high), ticks)


def log_shares(shares: ArrayLike) -> NDArray:
    return np.log10(np.maximum(shares, 1e-12))

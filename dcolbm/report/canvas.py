"""What every figure shares. Figures are made without pyplot, so they need no display."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure


def canvas(
    size: tuple[float, float] = (4.4, 3.0),
    margins: tuple[float, float, float, float] = (0.75, 0.15, 0.55, 0.15),
) -> tuple[Figure, Axes]:
    """Sizes are in inches; margins are left, right, bottom and top. A layout engine is too slow."""
    figure, (width, height), (left, right, bottom, top) = Figure(size), size, margins
    axes = figure.add_axes(
        (left / width, bottom / height, 1 - (left + right) / width, 1 - (bottom + top) / height)
    )
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=8)
    return figure, axes


def literal(text: object) -> str:
    """Users' text, which Matplotlib must not take for a formula."""
    return str(text).replace("$", r"\$")

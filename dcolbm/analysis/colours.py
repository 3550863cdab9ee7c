"""Colours for blocks."""

from collections.abc import Iterable

# Okabe and Ito's, then Paul Tol's muted ones: both are safe for colour-blind readers.
_PALETTE = "0072B2 E69F00 009E73 CC79A7 56B4E9 D55E00 F0E442 332288 882255 999933 44AA99 AA4499"
PALETTE = [f"#{each}" for each in _PALETTE.split()]
BLUE, GREEN, RED, GREY = PALETTE[0], PALETTE[2], PALETTE[5], "#bbbbbb"
ORDERED = ("#fde725", "#5ec962", "#21918c", "#3b528b", "#440154")  # viridis, from light to dark


def block_colours(n_blocks: int) -> list[str]:
    """The palette repeats, so a picture of many blocks must number them too."""
    return numbered_colours(range(1, n_blocks + 1))


def numbered_colours(numbers: Iterable[int]) -> list[str]:
    """A group keeps its colour as long as its number."""
    return [PALETTE[(number - 1) % len(PALETTE)] for number in numbers]

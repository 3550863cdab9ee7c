"""Colours for blocks."""

# Okabe and Ito's, then Paul Tol's muted ones: both are safe for colour-blind readers.
_PALETTE = "0072B2 E69F00 009E73 CC79A7 56B4E9 D55E00 F0E442 332288 882255 999933 44AA99 AA4499"


def block_colours(n_blocks: int) -> list[str]:
    """The palette repeats, so a picture of many blocks must number them too."""
    palette = _PALETTE.split()
    return [f"#{palette[k % len(palette)]}" for k in range(n_blocks)]

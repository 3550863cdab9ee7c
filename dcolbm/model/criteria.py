"""BIC-L = bound − penalty, and ICL = BIC-L − entropy of the memberships."""

import math

import numpy as np
from numpy.typing import NDArray

from dcolbm.model.priors import Prior

Supports = tuple[NDArray | None, NDArray | None]  # for each axis: (tables, blocks), or all present


def penalty(
    priors: tuple[Prior, Prior],
    blocks: tuple[int, ...],
    n_cells: float,
    supports: Supports = (None, None),
    n_densities: int = 0,
) -> float:
    """Half of: each axis's part, and log `n_cells` for each α that some table uses and each δ."""
    axes = sum(priors[k].penalty(blocks[k], supports[k]) for k in (0, 1))
    rows, columns = supports
    pairs = math.prod(blocks)
    if rows is not None and columns is not None:
        pairs = int(np.count_nonzero(rows.T @ columns))
    return (axes + (pairs + n_densities) * math.log(n_cells)) / 2

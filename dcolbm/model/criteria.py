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


def network_penalty(
    prior: Prior,
    n_blocks: int,
    n_dyads: float,
    directed: bool,
    n_layers: int = 1,
    support: NDArray | None = None,
) -> float:
    """The same for one axis of nodes. Without directions, α is symmetric."""
    pairs = n_blocks**2 if support is None else int(np.count_nonzero(support.T @ support))
    means = n_layers * (pairs if directed else (pairs + n_blocks) / 2)
    return (prior.penalty(n_blocks, support) + means * math.log(n_dyads)) / 2

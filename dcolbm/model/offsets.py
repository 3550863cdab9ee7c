"""Taxa on the map: each is a sum of offsets along its ancestry, and one of its own."""

import numpy as np
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.model.brownian import log_evidence, smooth
from dcolbm.model.hierarchy import Hierarchy


def taxon_positions(
    centres: NDArray, n_seen: NDArray, tree: Hierarchy | None
) -> tuple[NDArray, float]:
    """The posterior means, and the share of their variance that ancestry explains.

    `centres` (taxa, axes) are the mean positions of each taxon's samples, which are in effect
    `n_seen`, on axes where the samples have a mean of 0 and a variance of 1.
    """
    chance = (1 / n_seen).astype(np.float32)[:, None]
    # A centre's variance is between + (1 − between) × chance. One sample can't tell those apart.
    telling = 1 - chance
    between = (telling * (centres**2 - chance)).sum(axis=0) / max((telling**2).sum(), 1e-9)
    within = np.maximum(1 - between, tuning.LEAST_AXIS_SHARE)
    between = np.maximum(between, tuning.LEAST_AXIS_SHARE)
    seen, noise = centres / np.sqrt(between), chance * (within / between)

    if tree is None:
        return centres / (1 + noise), 0.0

    def own_variance(share: float) -> NDArray:
        """A taxon that has no place in the tree inherits nothing."""
        return np.where(tree.leaves > 0, 1 - share, 1).astype(np.float32)[:, None]

    def motion(share: float) -> tuple[NDArray, NDArray, NDArray, NDArray, NDArray]:
        """To its clade, a taxon's own offset is only more noise."""
        curvature = 1 / (noise + own_variance(share))
        return tree.parents, share * tree.lengths, tree.leaves, curvature, curvature * seen

    share = max(tuning.TREE_SHARES, key=lambda each: log_evidence(*motion(each)))
    inherited = smooth(*motion(share))[tree.leaves]
    own = (seen - inherited) / (1 + noise / own_variance(share))
    return (inherited + own) * np.sqrt(between), float(share)

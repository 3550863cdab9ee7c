"""Brownian motion down a tree with a free root, given Gaussian evidence at the taxa.

Each branch adds an offset of its own variance, on each axis. A taxon's evidence is a `curvature`,
which is a precision, and a `pull`, which is that times the position that it points to.
"""

import numpy as np
from numpy.typing import NDArray

from dcolbm.compiled import compiled


@compiled
def upwards(
    parents: NDArray, variances: NDArray, leaves: NDArray, curvature: NDArray, pull: NDArray
) -> tuple[NDArray, NDArray]:
    """What the taxa below each node say of its position: a precision, and precision × mean."""
    precision = np.zeros((len(parents), curvature.shape[1]), np.float32)
    weighted = np.zeros_like(precision)
    for taxon in range(len(leaves)):
        for axis in range(curvature.shape[1]):
            precision[leaves[taxon], axis] += curvature[taxon, axis]
            weighted[leaves[taxon], axis] += pull[taxon, axis]
    for node in range(len(parents) - 1, 0, -1):
        for axis in range(curvature.shape[1]):
            passed = 1 / (1 + variances[node] * precision[node, axis])
            precision[parents[node], axis] += passed * precision[node, axis]
            weighted[parents[node], axis] += passed * weighted[node, axis]
    return precision, weighted


@compiled
def smooth(
    parents: NDArray, variances: NDArray, leaves: NDArray, curvature: NDArray, pull: NDArray
) -> NDArray:
    """The posterior mean of every node's position, given Gaussian evidence at the leaves."""
    precision, positions = upwards(parents, variances, leaves, curvature, pull)
    for axis in range(curvature.shape[1]):
        positions[0, axis] /= precision[0, axis]
    for node in range(1, len(parents)):
        for axis in range(curvature.shape[1]):
            moved = positions[parents[node], axis] + variances[node] * positions[node, axis]
            positions[node, axis] = moved / (1 + variances[node] * precision[node, axis])
    return positions


def log_evidence(
    parents: NDArray, variances: NDArray, leaves: NDArray, curvature: NDArray, pull: NDArray
) -> float:
    """The log-likelihood of what the taxa point to, with every offset integrated out."""
    precision, weighted = upwards(parents, variances, leaves, curvature, pull)
    spreads = variances[1:, None].astype(np.float32)
    widening = 1 + spreads * precision[1:]
    terms = (
        np.log(curvature) - pull**2 / curvature,
        spreads * weighted[1:] ** 2 / widening - np.log(widening),
        weighted[0] ** 2 / precision[0] - np.log(precision[0]),
    )
    return float(sum(each.sum(dtype=float) for each in terms) / 2)

"""The compiled E step, the same for taxa and for samples.

Whatever the law and the prior, a node's log-memberships are linear in a sparse row of features,
and the M step needs only the features summed by membership. So one fused pass does it all:

    memberships = softmax(features @ weights);    sums = features.T @ memberships
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.compiled import compiled
from dcolbm.inference import simd
from dcolbm.inference.features import Features
from dcolbm.inference.simd import LANES

_NEGLIGIBLE = np.float32(tuning.NEGLIGIBLE_NATS)
_NEVER = np.float32(-1e30)
_ZERO, _ONE = np.float32(0), np.float32(1)


def e_step(
    features: Features, weights: NDArray, keep: bool = False, offsets: NDArray | None = None
) -> tuple[NDArray, float, NDArray]:
    """Memberships from `features` (nodes, n_features) and `weights` (n_features, n_blocks).

    Returns their sums (n_features, n_blocks), their entropy, and the memberships themselves
    (nodes, n_blocks) if `keep`, else no rows. `offsets` (nodes, n_blocks) add to the logits.
    """
    n_features, n_blocks = weights.shape
    if offsets is not None and offsets.shape != (features.n_rows, n_blocks):
        raise ValueError("the offsets are not those of these nodes")  # The kernel checks no bounds.
    width = -(-n_blocks // LANES) * LANES
    padded = _aligned(n_features, width, np.float32)
    padded[:, :n_blocks] = weights
    sums = _aligned(n_features, width, np.float64)
    memberships = np.zeros((features.n_rows if keep else 0, n_blocks), np.float32)
    entropy = _fused_pass(
        features.indptr.view(np.uint64),
        features.indices.view(np.uint32),
        features.values,
        padded,
        np.zeros((0, n_blocks), np.float32) if offsets is None else offsets,
        sums,
        memberships,
    )
    return sums[:, :n_blocks], entropy, memberships


def _aligned(rows: int, width: int, dtype: type) -> NDArray:
    """Zeros that start on a cache line: a vector that straddles two costs double."""
    flat: NDArray = np.zeros(rows * width + LANES, dtype)
    skip = -flat.ctypes.data % 64 // flat.itemsize
    return flat[skip : skip + rows * width].reshape(rows, width)


@compiled
def _fused_pass(
    indptr: NDArray,
    indices: NDArray,
    values: NDArray,
    weights: NDArray,
    offsets: NDArray,
    sums: NDArray,
    memberships: NDArray,
) -> float:
    width, n_blocks, keep = weights.shape[1], memberships.shape[1], len(memberships) > 0
    padding = np.zeros(width, np.float32)
    padding[n_blocks:] = _NEVER
    row = np.empty(width, np.float32)
    zero, one = simd.splat(_ZERO), simd.splat(_ONE)
    entropy = 0.0
    for node in range(len(indptr) - 1):
        cells = range(indptr[node], indptr[node + 1])
        if len(offsets):
            for block in range(n_blocks):
                padding[block] = offsets[node, block]
        top = _NEVER
        for low in range(0, width, 2 * LANES):
            # Two vectors at a time, where there are two, halve the passes over the cells.
            high = min(low + LANES, width - LANES)
            first, second = simd.load(padding, low), simd.load(padding, high)
            for k in cells:
                value, at = simd.splat(values[k]), indices[k] * width
                first = simd.multiply_add(value, simd.load(weights, at + low), first)
                second = simd.multiply_add(value, simd.load(weights, at + high), second)
            simd.store(row, low, first)
            simd.store(row, high, second)
            top = max(top, simd.largest(first), simd.largest(second))

        rivals, best = 0, 0
        for lane in range(0, width, LANES):
            close = simd.at_least(simd.load(row, lane), top - _NEGLIGIBLE)
            if close:
                rivals += 2 if close & (close - 1) else 1
                best = lane + trailing_zeros(close)  # type: ignore[call-arg]
        if rivals == 1:  # Settled: one addition a cell, however many blocks there are.
            for k in cells:
                sums[indices[k], np.uint32(best)] += values[k]
            if keep:
                memberships[node, best] = 1
            continue

        mass, moment = zero, zero
        for lane in range(0, width, LANES):
            logits = simd.multiply_add(one, simd.load(row, lane), simd.splat(-top))
            odds = simd.exp_above(logits, -_NEGLIGIBLE)
            simd.store(row, lane, odds)
            mass = simd.multiply_add(one, odds, mass)
            moment = simd.multiply_add(logits, odds, moment)
        scale = _ONE / simd.total(mass)
        entropy -= np.log(scale) + scale * simd.total(moment)
        for low in range(0, width, 2 * LANES):
            high = min(low + LANES, width - LANES)
            first = simd.multiply_add(simd.splat(scale), simd.load(row, low), zero)
            second = simd.multiply_add(simd.splat(scale), simd.load(row, high), zero)
            for k in cells:
                value, at = values[k], indices[k] * width
                simd.accumulate(sums, at + low, value, first)
                if high > low:
                    simd.accumulate(sums, at + high, value, second)
        if keep:
            for block in range(n_blocks):
                memberships[node, block] = scale * row[block]
    return entropy


def centred(weights: NDArray) -> NDArray:
    """Weights in float32. A shift of a row changes no membership, and this one saves digits."""
    return (weights - weights.max(axis=1, keepdims=True)).astype(np.float32)


def add_rows(total: NDArray, rows: NDArray, part: NDArray, ceiling: float) -> None:
    """total[rows] += part, rounded to the precision that a float has at `ceiling`."""
    _add_rows(total, rows.astype(np.int32, copy=False), part, ceiling)


@compiled
def _add_rows(total: NDArray, rows: NDArray, part: NDArray, ceiling: float) -> None:
    for k in range(len(rows)):
        for block in range(total.shape[1]):
            total[rows[k], block] += (part[k, block] + ceiling) - ceiling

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
from dcolbm.inference.features import Features, aligned_sums, unpadded
from dcolbm.inference.simd import LANES

_NEGLIGIBLE = np.float32(tuning.NEGLIGIBLE_NATS)
_NEVER = np.float32(-1e30)
_LARGE = 1e250  # and still far from overflow
_NO_OFFSETS = np.zeros((0, 0), np.float32)
_ZERO, _ONE = np.float32(0), np.float32(1)


def e_step(
    features: Features, weights: NDArray, keep: bool = False, offsets: NDArray | None = None
) -> tuple[NDArray, float, NDArray]:
    """Memberships from `features` (nodes, n_features) and `weights` (n_features, n_blocks).

    Returns their sums (n_features, n_blocks), their entropy, and the memberships themselves
    (nodes, n_blocks) if `keep`, else no rows. `offsets` (nodes, n_blocks) add to the logits.
    """
    if offsets is None:
        offsets = _NO_OFFSETS
    elif offsets.shape != (features.n_rows, weights.shape[1]):  # The kernel checks no bounds.
        raise ValueError("the offsets are not those of these nodes")
    weights = np.ascontiguousarray(weights, np.float32)
    return _fused_pass(*features.arrays(), weights, offsets, keep)


@compiled
def centred(weights: NDArray) -> NDArray:
    """Weights in float32. A shift of a row changes no membership, and this one saves digits."""
    result = np.empty(weights.shape, np.float32)
    for row in range(len(weights)):
        top = -np.inf
        for block in range(weights.shape[1]):
            top = max(top, weights[row, block])
        for block in range(weights.shape[1]):
            result[row, block] = weights[row, block] - top
    return result


@compiled
def _padded(weights: NDArray) -> NDArray:
    """In rows of whole vectors, on cache lines."""
    (n_rows, n_blocks), width = weights.shape, -(-weights.shape[1] // LANES) * LANES
    flat = np.empty(n_rows * width + LANES, np.float32)
    skip = -np.int64(flat.ctypes.data) % 64 // 4
    padded = flat[skip : skip + n_rows * width].reshape(n_rows, width)
    for row in range(n_rows):
        for lane in range(0, width, LANES):
            lanes = simd.load_first(weights, row * n_blocks + lane, n_blocks - lane)
            simd.store(padded, row * width + lane, lanes)
    return padded


@compiled
def _fused_pass(
    indptr: NDArray,
    indices: NDArray,
    values: NDArray,
    weights: NDArray,
    offsets: NDArray,
    keep: bool,
) -> tuple[NDArray, float, NDArray]:
    n_nodes, n_blocks = len(indptr) - 1, weights.shape[1]
    weights, sums = _padded(weights), aligned_sums(len(weights), n_blocks)
    memberships, width = np.empty((n_nodes * keep, n_blocks), np.float32), weights.shape[1]
    padding, row = np.zeros(width, np.float32), np.empty(width, np.float32)
    padding[n_blocks:] = _NEVER
    zero, one = simd.splat(_ZERO), simd.splat(_ONE)
    # A node's entropy is log(mass) less its mean logit. The masses are multiplied, to save logs.
    log_masses, masses, mean_logits = 0.0, 1.0, np.zeros(LANES)
    for node in range(n_nodes):
        cells, start = range(indptr[node], indptr[node + 1]), node * n_blocks
        if len(offsets):
            for block in range(n_blocks):
                padding[block] = offsets[node, block]
        tops = simd.splat(_NEVER)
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
            tops = simd.maximum(tops, simd.maximum(first, second))
        top = simd.largest(tops)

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
                for lane in range(0, width, LANES):
                    simd.store_first(memberships, start + lane, n_blocks - lane, zero)
                memberships[node, best] = 1
            continue

        mass, moment = zero, zero
        for lane in range(0, width, LANES):
            logits = simd.multiply_add(one, simd.load(row, lane), simd.splat(-top))
            odds = simd.exp_above(logits, -_NEGLIGIBLE)
            simd.store(row, lane, odds)
            mass = simd.multiply_add(one, odds, mass)
            moment = simd.multiply_add(logits, odds, moment)
        total = simd.total(mass)
        scale = _ONE / total
        simd.accumulate(mean_logits, 0, scale, moment)
        masses *= total
        if masses > _LARGE:
            log_masses, masses = log_masses + np.log(masses), 1.0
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
                simd.store_first(memberships, start + low, n_blocks - low, first)
                simd.store_first(memberships, start + high, n_blocks - high, second)
    entropy = log_masses + np.log(masses)
    for mean in mean_logits:
        entropy -= mean
    return unpadded(sums, n_blocks), entropy, memberships


def membership_sums(features: Features, memberships: NDArray) -> NDArray:
    """The sums that `e_step` gives, for given memberships. Those in float64 lose no digits."""
    sums = features.summed_by(memberships)
    if memberships.dtype != np.float32:
        sums += features.summed_by(memberships - memberships.astype(np.float32))
    return sums


def membership_entropy(memberships: NDArray) -> float:
    logs = np.maximum(memberships, np.finfo(memberships.dtype).tiny)
    return -float(np.vdot(memberships, np.log(logs, out=logs)))


def add_rows(total: NDArray, rows: NDArray, part: NDArray, ceiling: float) -> None:
    """total[rows] += part, rounded to the precision that a float has at `ceiling`."""
    _add_rows(total, rows.astype(np.int32, copy=False), part, ceiling)


@compiled
def _add_rows(total: NDArray, rows: NDArray, part: NDArray, ceiling: float) -> None:
    for k in range(len(rows)):
        for block in range(total.shape[1]):
            total[rows[k], block] += (part[k, block] + ceiling) - ceiling

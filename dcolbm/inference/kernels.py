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
from dcolbm.inference.classes import ONE_CLASS, Classes
from dcolbm.inference.features import Features, aligned_sums, unpadded
from dcolbm.inference.simd import LANES

_NEGLIGIBLE = np.float32(tuning.NEGLIGIBLE_NATS)
_NEVER = np.float32(-1e30)
_BATCH = 32  # nodes, whose masses multiply without overflow
_NO_OFFSETS = np.zeros((0, 0), np.float32)
_ZERO, _ONE = np.float32(0), np.float32(1)


def e_step(
    features: Features,
    weights: NDArray,
    keep: bool = False,
    offsets: NDArray | None = None,
    classes: Classes = ONE_CLASS,
) -> tuple[NDArray, float, NDArray]:
    """Memberships from `features` (nodes, n_features) and `weights` (n_features, n_blocks).

    Returns their sums (n_features, n_blocks), their entropy, and the memberships themselves
    (nodes, n_blocks) if `keep`, else no rows. `offsets` (nodes, n_blocks) add to the logits.
    The weights and the sums have those columns for each of the nodes' `classes`.
    """
    weights = np.ascontiguousarray(weights, np.float32).reshape(len(weights) * classes.count, -1)
    if offsets is None:
        offsets = _NO_OFFSETS
    elif offsets.shape != (features.n_rows, weights.shape[1]):  # The kernel checks no bounds.
        raise ValueError("the offsets are not those of these nodes")
    sums, entropy, kept = _fused_pass(*classes.dealt(features).arrays(), weights, offsets, keep)
    return sums.reshape(len(sums) // classes.count, -1), entropy, kept


def centred(weights: NDArray, classes: Classes = ONE_CLASS) -> NDArray:
    """Weights in float32. A shift of a row changes no membership, and this one saves digits."""
    return _centred(weights.reshape(len(weights) * classes.count, -1)).reshape(weights.shape)


@compiled
def _centred(weights: NDArray) -> NDArray:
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
    padding, rows = np.zeros(width, np.float32), _padded(np.zeros((_BATCH, n_blocks), np.float32))
    padding[n_blocks:] = _NEVER
    tops, totals = np.empty(_BATCH, np.float32), np.empty(_BATCH, np.float32)
    settled = np.empty(_BATCH, np.int64)  # each node's only block, or -1
    zero, one = simd.splat(_ZERO), simd.splat(_ONE)
    # A node's entropy is log(mass) less its mean logit. The masses are multiplied, to save logs.
    log_masses, masses, mean_logits = 0.0, 1.0, np.zeros(LANES)
    # Each step waits on the one before, so it is taken for a batch of nodes, which can overlap.
    for first_node in range(0, n_nodes, _BATCH):
        n_slots = min(_BATCH, n_nodes - first_node)
        for slot in range(n_slots):  # The logits.
            node, row, top = first_node + slot, slot * width, simd.splat(_NEVER)
            if len(offsets):
                for block in range(n_blocks):
                    padding[block] = offsets[node, block]
            for low in range(0, width, 2 * LANES):
                # Two vectors at a time, where there are two, halve the passes over the cells.
                high = min(low + LANES, width - LANES)
                first, second = simd.load(padding, low), simd.load(padding, high)
                for k in range(indptr[node], indptr[node + 1]):
                    value, at = simd.splat(values[k]), indices[k] * width
                    first = simd.multiply_add(value, simd.load(weights, at + low), first)
                    second = simd.multiply_add(value, simd.load(weights, at + high), second)
                simd.store(rows, row + low, first)
                simd.store(rows, row + high, second)
                top = simd.maximum(top, simd.maximum(first, second))
            tops[slot] = simd.largest(top)

        for slot in range(n_slots):  # The odds.
            row, rivals, best = slot * width, 0, 0
            for lane in range(0, width, LANES):
                close = simd.at_least(simd.load(rows, row + lane), tops[slot] - _NEGLIGIBLE)
                if close:
                    rivals += 2 if close & (close - 1) else 1
                    best = lane + trailing_zeros(close)  # type: ignore[call-arg]
            settled[slot] = best if rivals == 1 else -1
            if rivals == 1:
                continue
            mass, moment, shift = zero, zero, simd.splat(-tops[slot])
            for lane in range(0, width, LANES):
                logits = simd.multiply_add(one, simd.load(rows, row + lane), shift)
                odds = simd.exp_above(logits, -_NEGLIGIBLE)
                simd.store(rows, row + lane, odds)
                mass = simd.multiply_add(one, odds, mass)
                moment = simd.multiply_add(logits, odds, moment)
            totals[slot] = simd.total(mass)
            simd.accumulate(mean_logits, 0, _ONE / totals[slot], moment)
            masses *= totals[slot]
        log_masses, masses = log_masses + np.log(masses), 1.0

        for slot in range(n_slots):  # The memberships, and their sums.
            node, row = first_node + slot, slot * width
            cells, start = range(indptr[node], indptr[node + 1]), node * n_blocks
            if settled[slot] >= 0:  # One addition a cell, however many blocks there are.
                for k in cells:
                    sums[indices[k], np.uint32(settled[slot])] += values[k]
                if keep:
                    for lane in range(0, width, LANES):
                        simd.store_first(memberships, start + lane, n_blocks - lane, zero)
                    memberships[node, settled[slot]] = 1
                continue
            scale = simd.splat(_ONE / totals[slot])
            for low in range(0, width, 2 * LANES):
                high = min(low + LANES, width - LANES)
                first = simd.multiply_add(scale, simd.load(rows, row + low), zero)
                second = simd.multiply_add(scale, simd.load(rows, row + high), zero)
                for k in cells:
                    value, at = values[k], indices[k] * width
                    simd.accumulate(sums, at + low, value, first)
                    if high > low:
                        simd.accumulate(sums, at + high, value, second)
                if keep:
                    simd.store_first(memberships, start + low, n_blocks - low, first)
                    simd.store_first(memberships, start + high, n_blocks - high, second)
    entropy = log_masses
    for mean in mean_logits:
        entropy -= mean
    return unpadded(sums, n_blocks), entropy, memberships


def membership_sums(
    features: Features, memberships: NDArray, classes: Classes = ONE_CLASS
) -> NDArray:
    """The sums that `e_step` gives, for given memberships. Those in float64 lose no digits."""
    n_features, features = features.n_columns, classes.dealt(features)
    sums = features.summed_by(memberships)
    if memberships.dtype != np.float32:
        sums += features.summed_by(memberships - memberships.astype(np.float32))
    return sums.reshape(n_features, -1)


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

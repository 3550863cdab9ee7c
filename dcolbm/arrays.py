"""Idioms on arrays of positions, in which -1 stands for none."""

import hashlib
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

_arrays: WeakValueDictionary[bytes, NDArray] = WeakValueDictionary()


def ends(n: int, each: int) -> list[int]:
    """The first and the last few of `n` positions, in order."""
    return sorted({*range(min(n, each)), *range(max(n - each, 0), n)})


def lookup(values: Any, positions: NDArray, absent: Any = -1) -> NDArray:
    """`values[positions]`, with `absent` where a position is -1."""
    return np.append(values, np.array(absent, np.asarray(values).dtype))[positions]


def renumbered(kept: NDArray) -> NDArray:
    """Each item's position among those that are `kept`, or -1."""
    return np.where(kept, np.cumsum(kept) - 1, -1)


def indicator(groups: NDArray, n_groups: int) -> csr_array:
    """(n_groups, n_items), so that `indicator @ rows` sums the rows of each group."""
    items = np.arange(len(groups))
    return csr_array((np.ones(len(groups)), (groups, items)), (n_groups, len(groups)))


def tally(codes: NDArray, n_values: int) -> NDArray:
    """How often each value is among the `codes`, in which -1 is none."""
    return np.bincount(codes + 1, minlength=n_values + 1)[1:]


def thinned(labels: NDArray, count: int, least: int) -> NDArray:
    """The positions of about so many, at random, with the `least` of every label that has them."""
    if len(labels) <= count:
        return np.arange(len(labels))
    sizes, order = np.bincount(labels), np.random.default_rng(0).permutation(len(labels))
    order = order[np.argsort(labels[order], kind="stable")]
    places = np.arange(len(order)) - (np.cumsum(sizes) - sizes)[labels[order]]
    return np.sort(order[places < np.maximum(count * sizes / len(labels), least)[labels[order]]])


def interned(array: NDArray) -> NDArray:
    """One object for equal arrays. The thousand shards of a vast table list the same taxa."""
    return _arrays.setdefault(array.dtype.str.encode() + hashlib.sha1(array.data).digest(), array)


def distinct(positions: NDArray) -> NDArray:
    """As `np.unique`, whose hashing is fifty times slower on arrays that are nearly sorted."""
    ordered = np.sort(positions, kind="stable")
    return interned(ordered[np.diff(ordered, prepend=-1) > 0])


def holds_counts(values: NDArray) -> bool:
    """Whether every value that is not missing is a whole number."""
    return not (np.abs(values - np.rint(values)) > 0).any()


def balanced_runs(costs: NDArray, n_runs: int) -> NDArray:
    """The bounds of at most `n_runs` consecutive runs of about equal cost, none empty."""
    reached = np.cumsum(costs) - costs / 2
    inner = np.searchsorted(reached, costs.sum() * np.arange(1, n_runs) / n_runs)
    return np.unique([0, *inner, len(costs)])


def with_values(matrix: csr_array, values: NDArray) -> csr_array:
    """The same stored cells, with other values."""
    return csr_array((values, matrix.indices, matrix.indptr), matrix.shape)


def pair_codes(first: NDArray, second: NDArray) -> NDArray:
    """A code for each distinct pair, in order and without gaps. The second may be -1."""
    return np.unique(first * (second.max(initial=0) + 2) + second, return_inverse=True)[1]

"""Sparse rows as the kernels take them. A SciPy array costs more to build than a small E step."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dcolbm.arrays import renumbered
from dcolbm.compiled import compiled
from dcolbm.inference import simd
from dcolbm.inference.simd import LANES

_Arrays = tuple[NDArray, NDArray, NDArray]
_ZERO = np.float32(0)


class Features(NamedTuple):
    """A row for each node, as CSR."""

    indptr: NDArray  # int64, as there can be more than 2³¹ values
    indices: NDArray  # int32
    values: NDArray  # float32
    n_columns: int

    @classmethod
    def of(cls, matrix: csr_array) -> "Features":
        return cls(
            matrix.indptr.astype(np.int64, copy=False),
            matrix.indices.astype(np.int32, copy=False),
            matrix.data.astype(np.float32, copy=False),
            matrix.shape[1],
        )

    @classmethod
    def one_hot(cls, columns: NDArray, n_columns: int) -> "Features":
        """A row for each of `columns`, with a one there."""
        ones = np.ones(len(columns), np.float32)
        return cls(np.arange(len(columns) + 1), columns.astype(np.int32), ones, int(n_columns))

    @classmethod
    def of_dense(cls, dense: NDArray) -> "Features":
        empty = np.zeros(0, np.int32), np.zeros(0, np.float32)
        return cls(np.zeros(len(dense) + 1, np.int64), *empty, 0).after(dense)

    @property
    def n_rows(self) -> int:
        return len(self.indptr) - 1

    @property
    def nbytes(self) -> int:
        return self.indptr.nbytes + self.indices.nbytes + self.values.nbytes

    def matrix(self) -> csr_array:
        """It shares the values, and must not be changed."""
        narrow = self.indptr[-1] <= np.iinfo(np.int32).max
        indptr = self.indptr.astype(np.int32) if narrow else self.indptr
        return csr_array((self.values, self.indices, indptr), (self.n_rows, self.n_columns))

    def with_values(self, values: NDArray) -> "Features":
        return Features(self.indptr, self.indices, _singles(values), self.n_columns)

    def part(self, rows: NDArray, n_columns: int | None = None) -> "Features":
        """These rows, with all their columns or the first so many."""
        n_columns = n_columns or self.n_columns
        arrays: _Arrays = _part(*self.arrays(), rows.astype(np.int64, copy=False), n_columns)
        return Features(*arrays, n_columns)

    def from_column(self, first: int) -> "Features":
        return Features.of(self.matrix()[:, first:])

    def without_empty_columns(self) -> "Features":
        present = np.bincount(self.indices) > 0
        indices = renumbered(present).astype(np.int32)[self.indices]
        return Features(self.indptr, indices, self.values, int(present.sum()))

    def beside(self, right: "Features") -> "Features":
        """These columns, and then those."""
        arrays: _Arrays = _beside(*self.arrays(), *right.arrays(), self.n_columns)
        return Features(*arrays, self.n_columns + right.n_columns)

    def after(self, dense: NDArray) -> "Features":
        """The columns of `dense`, without its zeros, and then these."""
        arrays: _Arrays = _after(*self.arrays(), np.ascontiguousarray(dense, float))
        return Features(*arrays, dense.shape[1] + self.n_columns)

    def dealt(self, lower: NDArray, shares: NDArray, n_classes: int) -> "Features":
        """With each column as one for each class, and each row shared between two of those."""
        arrays: _Arrays = _dealt(*self.arrays(), lower, shares, n_classes)
        return Features(*arrays, self.n_columns * n_classes)

    def row_sums(self) -> NDArray:
        return self.times(np.ones((self.n_columns, 1)))[:, 0].astype(float)

    def column_sums(self) -> NDArray:
        return np.bincount(self.indices, self.values, self.n_columns)

    def times(self, dense: NDArray, first: int = 0) -> NDArray:
        """The columns from `first` on, as many as `dense` has rows, times `dense`, in float32."""
        return _times(*self.arrays(), _singles(dense), first)

    def summed_by(self, dense: NDArray) -> NDArray:
        """The transpose, times `dense` in float32. The sums are in float64."""
        return _summed_by(*self.arrays(), _singles(dense), self.n_columns)

    def sampled_product(self, left: NDArray, right: NDArray) -> NDArray:
        """`left @ right.T` in float32, at the stored cells alone."""
        return _sampled_product(*self.arrays()[:2], _singles(left), _singles(right))

    def arrays(self) -> _Arrays:
        """With unsigned positions, which Numba need not check for counting from the end."""
        return self.indptr.view(np.uint64), self.indices.view(np.uint32), self.values


def _singles(array: NDArray) -> NDArray:
    return np.ascontiguousarray(array, np.float32)


@compiled
def _part(
    indptr: NDArray, indices: NDArray, values: NDArray, rows: NDArray, n_columns: int
) -> _Arrays:
    most = np.int64(0)
    for row in rows:
        most += np.int64(indptr[row + 1] - indptr[row])
    new_indptr, n = np.zeros(len(rows) + 1, np.int64), 0
    new_indices, new_values = np.empty(most, np.int32), np.empty(most, np.float32)
    for node, row in enumerate(rows):
        for k in range(indptr[row], indptr[row + 1]):
            new_indices[n], new_values[n] = indices[k], values[k]
            n += indices[k] < n_columns
        new_indptr[node + 1] = n
    return new_indptr, new_indices[:n], new_values[:n]


@compiled
def _beside(
    indptr: NDArray,
    indices: NDArray,
    values: NDArray,
    more_indptr: NDArray,
    more_indices: NDArray,
    more_values: NDArray,
    shift: int,
) -> _Arrays:
    new_values = np.empty(len(values) + len(more_values), np.float32)
    new_indptr, new_indices = np.zeros(len(indptr), np.int64), np.empty(len(new_values), np.int32)
    n = 0
    for node in range(len(indptr) - 1):
        for k in range(indptr[node], indptr[node + 1]):
            new_indices[n], new_values[n] = indices[k], values[k]
            n += 1
        for k in range(more_indptr[node], more_indptr[node + 1]):
            new_indices[n], new_values[n] = shift + more_indices[k], more_values[k]
            n += 1
        new_indptr[node + 1] = n
    return new_indptr, new_indices, new_values


@compiled
def _after(indptr: NDArray, indices: NDArray, values: NDArray, dense: NDArray) -> _Arrays:
    new_values = np.empty(dense.size + len(values), np.float32)
    new_indptr, new_indices = np.zeros(len(indptr), np.int64), np.empty(len(new_values), np.int32)
    n = np.uint64(0)
    for node in range(len(dense)):
        for column in range(dense.shape[1]):
            new_indices[n], new_values[n] = column, dense[node, column]
            n += np.uint64(dense[node, column] != 0)
        for k in range(indptr[node], indptr[node + 1]):
            new_indices[n], new_values[n] = dense.shape[1] + indices[k], values[k]
            n += np.uint64(1)
        new_indptr[node + 1] = n
    return new_indptr, new_indices[:n], new_values[:n]


@compiled
def _dealt(
    indptr: NDArray,
    indices: NDArray,
    values: NDArray,
    lower: NDArray,
    shares: NDArray,
    n_classes: int,
) -> _Arrays:
    new_indices = np.empty((len(values), 2), np.int32)
    new_values = np.empty((len(values), 2), np.float32)
    for node in range(len(indptr) - 1):
        for k in range(indptr[node], indptr[node + 1]):
            new_indices[k, 0] = indices[k] * n_classes + lower[node]
            new_indices[k, 1] = new_indices[k, 0] + 1
            new_values[k, 0] = values[k] * (1 - shares[node])
            new_values[k, 1] = values[k] * shares[node]
    return 2 * indptr.astype(np.int64), new_indices.ravel(), new_values.ravel()


@compiled
def _times(
    indptr: NDArray, indices: NDArray, values: NDArray, dense: NDArray, first: int
) -> NDArray:
    n_rows, n_blocks = len(indptr) - 1, dense.shape[1]
    product = np.empty((n_rows, n_blocks), np.float32)
    for node in range(n_rows):
        start = indptr[node]
        while start < indptr[node + 1] and indices[start] < first:
            start += np.uint64(1)
        for lane in range(0, n_blocks, LANES):
            total, count = simd.splat(_ZERO), n_blocks - lane
            for k in range(start, indptr[node + 1]):
                row = indices[k] - first
                if row >= 0 and row < len(dense):
                    lanes = simd.load_first(dense, row * n_blocks + lane, count)
                    total = simd.multiply_add(simd.splat(values[k]), lanes, total)
            simd.store_first(product, node * n_blocks + lane, count, total)
    return product


@compiled
def _summed_by(
    indptr: NDArray, indices: NDArray, values: NDArray, dense: NDArray, n_columns: int
) -> NDArray:
    n_blocks = dense.shape[1]
    sums = aligned_sums(n_columns, n_blocks)
    for node in range(len(dense)):
        for lane in range(0, n_blocks, LANES):
            lanes = simd.load_first(dense, node * n_blocks + lane, n_blocks - lane)
            if simd.any_nonzero(lanes):
                for k in range(indptr[node], indptr[node + 1]):
                    simd.accumulate(sums, indices[k] * sums.shape[1] + lane, values[k], lanes)
    return unpadded(sums, n_blocks)


@compiled
def _sampled_product(indptr: NDArray, indices: NDArray, left: NDArray, right: NDArray) -> NDArray:
    products, width = np.empty(len(indices), np.float32), left.shape[1]
    for node in range(len(left)):
        for k in range(indptr[node], indptr[node + 1]):
            total = simd.splat(_ZERO)
            for lane in range(0, width, LANES):
                ours = simd.load_first(left, node * width + lane, width - lane)
                theirs = simd.load_first(right, indices[k] * width + lane, width - lane)
                total = simd.multiply_add(ours, theirs, total)
            products[k] = simd.total(total)
    return products


@compiled
def aligned_sums(n_rows: int, n_blocks: int) -> NDArray:
    """Zeros in rows of whole vectors, on cache lines: a vector that straddles two costs double."""
    width = -(-n_blocks // LANES) * LANES
    flat = np.zeros(n_rows * width + LANES)
    skip = -np.int64(flat.ctypes.data) % 64 // 8
    return flat[skip : skip + n_rows * width].reshape(n_rows, width)


@compiled
def unpadded(sums: NDArray, n_blocks: int) -> NDArray:
    """The first columns of `aligned_sums`, moved together in its own memory."""
    (n_rows, width), flat = sums.shape, sums.reshape(sums.size)
    for row in range(1, n_rows if n_blocks < width else 0):
        for lane in range(0, n_blocks, LANES):
            simd.move(flat, row * width + lane, row * n_blocks + lane)
    return flat[: n_rows * n_blocks].reshape(n_rows, n_blocks)

"""Sparse rows as the kernels take them. A SciPy array costs more to build than a small E step."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dcolbm.compiled import compiled

_Arrays = tuple[NDArray, NDArray, NDArray]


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
    def of_dense(cls, dense: NDArray) -> "Features":
        arrays: _Arrays = _without_zeros(np.ascontiguousarray(dense))
        return cls(*arrays, dense.shape[1])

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

    def rows(self, rows: NDArray) -> "Features":
        arrays: _Arrays = _rows(*self[:3], rows.astype(np.int64, copy=False))
        return Features(*arrays, self.n_columns)

    def beside(self, right: "Features") -> "Features":
        """These columns, and then those."""
        joined: _Arrays = _beside(*self[:3], *right[:3], self.n_columns)
        return Features(*joined, self.n_columns + right.n_columns)

    def times(self, dense: NDArray, first: int = 0) -> NDArray:
        """The columns from `first` on, as many as `dense` has rows, times `dense`."""
        return _times(*self[:3], np.ascontiguousarray(dense), first)

    def summed_by(self, memberships: NDArray) -> NDArray:
        """The transpose, times `memberships` (n_rows, n_blocks)."""
        return _summed_by(*self[:3], np.ascontiguousarray(memberships), self.n_columns)

    def sampled_product(self, left: NDArray, right: NDArray) -> NDArray:
        """`left @ right.T`, at the stored cells alone."""
        return _sampled_product(self.indptr, self.indices, left, np.ascontiguousarray(right))


@compiled
def _without_zeros(dense: NDArray) -> _Arrays:
    values, indices = np.empty(dense.size, np.float32), np.empty(dense.size, np.int32)
    indptr, n = np.zeros(len(dense) + 1, np.int64), 0
    for node in range(len(dense)):
        for column in range(dense.shape[1]):
            values[n], indices[n] = dense[node, column], column
            n += dense[node, column] != 0
        indptr[node + 1] = n
    return indptr, indices[:n], values[:n]


@compiled
def _rows(indptr: NDArray, indices: NDArray, values: NDArray, rows: NDArray) -> _Arrays:
    new_indptr = np.zeros(len(rows) + 1, np.int64)
    for k, row in enumerate(rows):
        new_indptr[k + 1] = new_indptr[k] + indptr[row + 1] - indptr[row]
    new_indices, new_values = np.empty(new_indptr[-1], np.int32), np.empty(new_indptr[-1], "f4")
    for k, row in enumerate(rows):
        for offset in range(indptr[row + 1] - indptr[row]):
            new_indices[new_indptr[k] + offset] = indices[indptr[row] + offset]
            new_values[new_indptr[k] + offset] = values[indptr[row] + offset]
    return new_indptr, new_indices, new_values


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
    new_indices, n = np.empty(len(new_values), np.int32), 0
    for node in range(len(indptr) - 1):
        for k in range(indptr[node], indptr[node + 1]):
            new_values[n], new_indices[n] = values[k], indices[k]
            n += 1
        for k in range(more_indptr[node], more_indptr[node + 1]):
            new_values[n], new_indices[n] = more_values[k], shift + more_indices[k]
            n += 1
    return indptr + more_indptr, new_indices, new_values


@compiled
def _times(
    indptr: NDArray, indices: NDArray, values: NDArray, dense: NDArray, first: int
) -> NDArray:
    product = np.zeros((len(indptr) - 1, dense.shape[1]), dense.dtype)
    for node in range(len(product)):
        for k in range(indptr[node], indptr[node + 1]):
            row = indices[k] - first
            if row >= 0 and row < len(dense):
                for column in range(dense.shape[1]):
                    product[node, column] += values[k] * dense[row, column]
    return product


@compiled
def _summed_by(
    indptr: NDArray, indices: NDArray, values: NDArray, memberships: NDArray, n_columns: int
) -> NDArray:
    sums = np.zeros((n_columns, memberships.shape[1]), memberships.dtype)
    for node in range(len(memberships)):
        for k in range(indptr[node], indptr[node + 1]):
            for block in range(memberships.shape[1]):
                sums[indices[k], block] += values[k] * memberships[node, block]
    return sums


@compiled
def _sampled_product(indptr: NDArray, indices: NDArray, left: NDArray, right: NDArray) -> NDArray:
    products = np.zeros(len(indices))
    for row in range(len(left)):
        for block in range(left.shape[1]):
            if left[row, block]:
                for k in range(indptr[row], indptr[row + 1]):
                    products[k] += left[row, block] * right[indices[k], block]
    return products

"""From a sample's reads to its place on the map: one linear map of its normalised row."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dcolbm.arrays import with_values


def profiles(x: csr_array, taxon_scales: NDArray) -> csr_array:
    """The rows of `x` (samples, taxa), none empty, with the taxa scaled, and then of length 1."""
    values = x.data * taxon_scales.take(x.indices)
    lengths = np.sqrt(np.add.reduceat(values**2, x.indptr[:-1]))
    return with_values(x, values / np.repeat(lengths, np.diff(x.indptr)))


def filled(rows: csr_array, missing: csr_array, usual: NDArray) -> csr_array:
    """With each taxon's `usual` value in its missing cells."""
    return rows + with_values(missing, usual.take(missing.indices)) if missing.nnz else rows


@dataclass(frozen=True, eq=False)
class Encoder:
    """All in float32, with a row for each taxon."""

    taxon_scales: NDArray
    usual: NDArray  # the mean profile, which also stands in for a missing cell
    loadings: NDArray  # (taxa, axes)

    def of_taxa(self, taxa: NDArray) -> "Encoder":
        return Encoder(self.taxon_scales[taxa], self.usual[taxa], self.loadings[taxa])

    def positions(self, x: csr_array, missing: csr_array) -> NDArray:
        """Of samples whose abundances have these roots, before any study's translation."""
        return filled(profiles(x, self.taxon_scales), missing, self.usual) @ self.loadings

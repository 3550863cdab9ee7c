"""The margins u and v, which give cell (i, j) of study g the exposure u_ig v_j.

Both are sums over the cells that are not missing.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dcolbm import tuning
from dcolbm.inference.features import Features

Bounds = tuple[NDArray, NDArray]  # the least and the most of each stored u


def sample_margins(x: csr_array, missing_share: NDArray) -> NDArray:
    """v: each sample's Σ x, raised for the share of its study's u that is missing in it."""
    totals = np.add.reduceat(x.data, x.indptr[:-1], dtype=float)
    return totals / np.maximum(1 - missing_share, tuning.LEAST_SEEN_SHARE)


@dataclass(frozen=True, eq=False)
class TaxonMargins:
    """u, with a column for each exposure feature of the samples.

    The first columns are the studies. Then each pair of taxon and study that has a missing cell
    has a column with −u_ig, through which such a cell gives its exposure back.
    """

    features: Features  # (n_taxa, n_exposures)
    n_studies: int
    missing_pairs: NDArray  # as taxon * n_studies + study, in order
    _origins: NDArray  # for each value in a pair's column, its place among the studies' values

    @classmethod
    def of(cls, by_study: csr_array, missing_pairs: NDArray) -> Self:
        """From u (n_taxa, n_studies), with sorted indices. A pair that has no u needs no −u."""
        (n_taxa, n_studies), cells = by_study.shape, by_study.tocoo()
        keys = cells.row.astype(np.int64) * n_studies + cells.col
        _, origins, pairs = np.intersect1d(keys, missing_pairs, True, return_indices=True)
        given_back = (-cells.data[origins], (cells.row[origins], pairs))
        negated = Features.of(csr_array(given_back, (n_taxa, len(missing_pairs))))
        return cls(Features.of(by_study).beside(negated), n_studies, missing_pairs, origins)

    @cached_property
    def own(self) -> NDArray:
        """Which of the stored values lie in the studies' columns."""
        return self.features.indices < self.n_studies

    @property
    def studies(self) -> NDArray:
        """The study of each column."""
        return np.append(np.arange(self.n_studies), self.missing_pairs % self.n_studies)

    def by_study(self) -> csr_array:
        return self.features.matrix()[:, : self.n_studies]

    def missing_shares(self) -> NDArray:
        """Each missing pair's u, as a share of its study's."""
        sums = self.features.column_sums()
        return -sums[self.n_studies :] / sums[self.missing_pairs % self.n_studies]

    def estimated(
        self, totals: csr_array, tau: NDArray, means: NDArray, prior_exposure: float = 0
    ) -> Self:
        """The best u for these memberships: u_ig = Σ_j x_ij / Σ_jqr τ_iq η_jr v_j α_qr.

        `totals` are the numerators, and `means` (n_exposures, Q) the sums over j and r.
        """
        expected, own = self.features.sampled_product(tau, means), self.own
        seen = expected[own] - np.bincount(self._origins, expected[~own], totals.nnz)
        return self._with(totals.data / np.maximum(seen + prior_exposure, 1e-12))

    def within(self, bounds: Bounds) -> Self:
        return self._with(np.clip(self.features.values[self.own], *bounds))

    def _with(self, by_study: NDArray) -> Self:
        values = np.empty_like(self.features.values)
        values[self.own], values[~self.own] = by_study, -by_study[self._origins]
        return replace(self, features=self.features.with_values(values))

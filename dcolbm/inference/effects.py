"""What scales the cells of a study, whatever their blocks, and its part of the M step."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import xlogy

from dcolbm import tuning
from dcolbm.inference.classes import ONE_CLASS, Classes
from dcolbm.inference.kernels import membership_sums
from dcolbm.inference.margins import Bounds, TaxonMargins
from dcolbm.model.laws import Law


class BlockPairs(NamedTuple):
    sums: NDArray
    exposure: NDArray
    alpha: NDArray
    log_likelihood: float  # less the constants


@dataclass(frozen=True, eq=False)
class Effects:
    """Margins u that stay as they were measured."""

    margins: TaxonMargins
    totals: csr_array  # Σ x, (n_taxa, n_studies)

    @classmethod
    def with_absences(cls, totals: csr_array, law: Law) -> csr_array:
        """`totals`, with a stored zero for each taxon that needs a u in a study that lacks it."""
        return totals

    @classmethod
    def measured(cls, margins: TaxonMargins, totals: csr_array, n_cells: NDArray) -> Self:
        """As they are before any EM, in studies with these numbers of cells."""
        return cls(margins, totals)

    @property
    def usual_levels(self) -> NDArray:
        return _usual_levels(self.totals)

    @cached_property
    def constant(self) -> float:
        """Σ x log u."""
        margins = self.margins.features.values[self.margins.own]
        return float(xlogy(self.totals.data, margins.astype(float)).sum())

    def taxon_exposure(self, tau: NDArray) -> NDArray:
        """The margins summed by the taxa's memberships, (n_exposures, Q)."""
        return membership_sums(self.margins.features, tau, self.classes)

    @property
    def classes(self) -> Classes:
        """Of the taxa."""
        return ONE_CLASS

    @property
    def n_densities(self) -> int:
        return 0

    @property
    def log_densities(self) -> NDArray:
        return np.zeros(self.totals.shape[1])

    @cached_property
    def densities(self) -> NDArray:
        """Of the exposures."""
        return np.exp(self.log_densities)[self.margins.studies]

    def gains(self, law: Law, alpha: NDArray) -> NDArray:
        """What a unit of x gains in each block pair."""
        return law.coefficients(alpha)[0]

    def cell_weights(self, alpha: NDArray) -> NDArray | None:
        """In each pair of classes and blocks, if the cells do not all weigh the same."""
        return None

    def costs(self, law: Law, alpha: NDArray, totals: NDArray) -> NDArray:
        """What a unit of each exposure costs in each column of `alpha`, (n_exposures, columns).

        `totals` (n_exposures, rows) are the other axis's exposures in the rows of `alpha`.
        """
        return totals @ law.coefficients(alpha)[1]

    def taxon_costs(self, law: Law, alpha: NDArray, samples: NDArray) -> NDArray:
        """The same in each taxon block, from the samples' exposures."""
        return self.costs(law, alpha.T, samples)

    def maximise(self, law: Law, sums: NDArray, taxa: NDArray, samples: NDArray) -> BlockPairs:
        """From the block pairs' `sums`, and each axis's exposures."""
        exposure = taxa.T @ samples
        alpha = law.mean(sums, exposure)
        gain, cost = law.coefficients(alpha)
        return BlockPairs(
            sums, exposure, alpha, float(np.vdot(sums, gain) - np.vdot(exposure, cost))
        )

    def refitted(
        self, law: Law, alpha: NDArray, tau: NDArray, taxa: NDArray, samples: NDArray
    ) -> "Effects":
        """Better effects for these memberships of the whole table, or these if they are fixed."""
        return self


@dataclass(frozen=True, eq=False)
class StudyEffects(Effects):
    """Each taxon has a level of its own in each study, within a factor of its usual level.

    A lab shifts a taxon by a bounded factor. Free levels would explain any difference between
    studies, and so put a study of quite another community in the others' blocks.
    """

    bounds: Bounds  # for each of the stored totals
    prior_exposure: float = 0.0  # of the samples that shrinkage pretends, whose x is in `totals`

    @classmethod
    def with_absences(cls, totals: csr_array, law: Law) -> csr_array:
        """An absence counts where even the lowest level would cost the study a nat."""
        usual = _usual_levels(totals)
        commonest = np.argsort(-usual, kind="stable")
        least = tuning.MOST_STUDY_EFFECT * law.dispersion / np.maximum(totals.sum(axis=0), 1e-300)
        counts, cells = np.searchsorted(-usual[commonest], -least), totals.tocoo()
        taxa = np.concatenate([cells.row, *(commonest[:count] for count in counts)])
        studies = np.append(cells.col, np.repeat(np.arange(len(counts)), counts))
        return csr_array((np.pad(cells.data, (0, counts.sum())), (taxa, studies)), totals.shape)

    @classmethod
    def measured(cls, margins: TaxonMargins, totals: csr_array, n_cells: NDArray) -> Self:
        usual = np.repeat(_usual_levels(totals), np.diff(totals.indptr))
        bounds = usual / tuning.MOST_STUDY_EFFECT, usual * tuning.MOST_STUDY_EFFECT
        return cls(margins.within(bounds), totals, bounds)

    def refitted(
        self, law: Law, alpha: NDArray, tau: NDArray, taxa: NDArray, samples: NDArray
    ) -> Effects:
        margins = self.margins.estimated(self.totals, tau, samples @ alpha.T, self.prior_exposure)
        return replace(self, margins=margins.within(self.bounds))


def _usual_levels(totals: csr_array) -> NDArray:
    """Each taxon's u in all the studies together."""
    return totals.sum(axis=1) / totals.sum()


@dataclass(frozen=True, eq=False)
class Densities(Effects):
    """Each table has a factor δ on its odds (Bernoulli) or its means (Poisson): θ + log δ."""

    shifts: NDArray  # log δ, with a mean of 0

    @classmethod
    def measured(cls, margins: TaxonMargins, totals: csr_array, n_cells: NDArray) -> Self:
        shifts = np.log(totals.sum(axis=0) / n_cells)
        return cls(margins, totals, shifts - shifts.mean())

    @cached_property
    def constant(self) -> float:
        return float(self.totals.sum(axis=0) @ self.shifts)

    @property
    def n_densities(self) -> int:
        return len(self.shifts) - 1

    @property
    def log_densities(self) -> NDArray:
        return self.shifts

    def costs(self, law: Law, alpha: NDArray, totals: NDArray) -> NDArray:
        costs = law.natural(law.shifted(alpha, self.shifts[:, None, None]))[1]
        return np.einsum("ea,eab->eb", totals, costs[self.margins.studies])

    def maximise(self, law: Law, sums: NDArray, taxa: NDArray, samples: NDArray) -> BlockPairs:
        cells = self._cells(taxa, samples)
        alpha = observed = law.mean(sums, cells.sum(axis=0))
        for _ in range(tuning.DENSITY_ALPHA_STEPS):
            fitted = (cells * law.shifted(alpha, self.shifts[:, None, None])).sum(axis=0)
            step = law.natural(observed)[0] - law.natural(law.mean(fitted, cells.sum(axis=0)))[0]
            alpha = law.shifted(alpha, step)
            if np.abs(step).max() < tuning.DENSITY_TOLERANCE:
                break
        means = law.shifted(alpha, self.shifts[:, None, None])
        value = (sums * law.natural(alpha)[0]).sum() - (cells * law.natural(means)[1]).sum()
        return BlockPairs(sums, (cells * means).sum(axis=0) / alpha, alpha, float(value))

    def refitted(
        self, law: Law, alpha: NDArray, tau: NDArray, taxa: NDArray, samples: NDArray
    ) -> Effects:
        cells, shifts = self._cells(taxa, samples), self.shifts
        sizes = cells.sum(axis=(1, 2))
        observed = law.natural(law.mean(self.totals.sum(axis=0), sizes))[0]
        for _ in range(tuning.DENSITY_STEPS):
            fitted = (cells * law.shifted(alpha, shifts[:, None, None])).sum(axis=(1, 2))
            shifts = shifts + observed - law.natural(law.mean(fitted, sizes))[0]
        return replace(self, shifts=shifts - shifts.mean())

    def _cells(self, taxa: NDArray, samples: NDArray) -> NDArray:
        """How many cells each table has in each block pair."""
        cells = np.zeros((len(self.shifts), taxa.shape[1], samples.shape[1]))
        np.add.at(cells, self.margins.studies, taxa[:, :, None] * samples[:, None, :])
        return np.maximum(cells, 0)

"""Whether samples differ in more than the noise of single taxa.

Noise of any shape can buy blocks from a likelihood, given enough samples. But the noise in one half
of the taxa says nothing of the other half, whereas a real grouping shows in both.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import betainc, entr, xlogy

from dcolbm import tuning
from dcolbm.arrays import indicator
from dcolbm.inference.features import Features
from dcolbm.inference.spectral import principal_axes
from dcolbm.model.calibration import Calibration
from dcolbm.model.depth import Depths
from dcolbm.model.laws.hellinger import Hellinger


@dataclass(frozen=True)
class Samples:
    """Some samples of a table, each of which stands for `weights` of the table's."""

    cells: csr_array  # (samples, taxa)
    depths: Depths
    studies: NDArray
    weights: NDArray

    def __getitem__(self, rows: NDArray) -> "Samples":
        return Samples(self.cells[rows], self.depths[rows], self.studies[rows], self.weights[rows])

    def sightings(self, groups: NDArray, n_groups: int) -> NDArray:
        """How often each group would show each taxon at a low depth, (n_groups, taxa)."""
        lengths, reads = np.diff(self.cells.indptr), self.depths.reads
        scale = np.minimum(_low_depth(self.depths), reads) / self.depths.totals
        seen = self.cells.copy()
        seen.data = -np.expm1(-seen.data * np.repeat(scale, lengths))
        return (indicator(groups, n_groups) @ seen).toarray()


def has_own_taxa(sightings: NDArray, sizes: NDArray) -> bool:
    """Whether the smaller of two groups holds far more taxa apart than any choice of samples would.

    `sightings` is (2, taxa). This shows a group that is too small to lead an axis.
    """
    own, other = sightings[np.argsort(sizes, kind="stable")]
    share, both = own.sum() / sightings.sum(), own + other
    own, other, both = (each[own > share * both] for each in (own, other, both))
    evidence = xlogy(own, own / (share * both)) + xlogy(other, other / ((1 - share) * both))
    # Some taxon is lucky, and any taxon can be seen once.
    allowance = np.log(sightings.shape[1] / share)
    choice = sizes.sum() * entr(sizes / sizes.sum()).sum()
    return bool(np.maximum(evidence - allowance, 0).sum() > tuning.OWN_TAXA_MARGIN * choice)


def taxa_covary(samples: Samples, tau: NDArray | None = None) -> bool:
    """Whether, within studies, the leading axes of two halves of the taxa are correlated.

    Memberships `tau` that were learnt from other contrasts pool each half's taxa, for more power.
    """
    rng, log_p = np.random.default_rng(0), 0.0
    shared = np.flatnonzero(np.bincount(samples.cells.indices) > 1)
    for _ in range(tuning.HALVINGS):
        halves = [np.sort(half) for half in np.array_split(rng.permutation(shared), 2)]
        log_p += np.log(_p_value(samples, halves, tau, rng)) / tuning.HALVINGS
        if log_p < np.log(tuning.FALSE_STRUCTURE_RATE):
            return True
    return False


def _p_value(
    samples: Samples, halves: list[NDArray], tau: NDArray | None, rng: np.random.Generator
) -> float:
    """Of the two axes that agree best, allowing for the choice, and least for the leading ones."""
    parts = [samples.cells[:, half] for half in halves]
    seen = np.logical_and(*(np.diff(part.indptr) > 0 for part in parts))
    distinct, studies = np.unique(samples.studies[seen], return_inverse=True)
    if (freedom := seen.sum() - len(distinct) - 1) < 1:
        return 1.0
    n_axes = int(np.clip(freedom // tuning.SAMPLES_PER_AXIS, 1, tuning.MOST_HALF_AXES))
    depths, weights = samples.depths[seen], samples.weights[seen]
    features = [_standardised(part[seen], depths) for part in parts]
    if tau is not None:
        features = [_pooled(x, tau[half]) for x, half in zip(features, halves, strict=True)]
        n_axes = min(n_axes, tau.shape[1] - 1)
    first, second = (_axes(x, studies, weights, n_axes, rng) for x in features)

    products = (weights * first.T) @ second
    # The first variance is that of shuffles. The second allows for samples that are noisy in both.
    variance = np.maximum(weights @ weights, (weights * first.T) ** 2 @ second**2)
    squared_correlation = np.minimum(products**2 / variance / len(weights), 1)
    p_values = betainc(freedom / 2, 0.5, 1 - squared_correlation)  # Student's t
    shares = 1 / np.arange(1, n_axes + 1)
    shares /= shares.sum()
    return float(np.clip((p_values / np.outer(shares, shares)).min(), 1e-300, 1))


def _standardised(cells: csr_array, whole: Depths) -> Features:
    """The x of one half as a table of its own, in which all taxa count alike."""
    totals = cells.sum(axis=1)
    depths = Depths(totals, whole.reads * totals / whole.totals, whole.lower_bound)
    calibration = Calibration.unweighted(Hellinger(), _low_depth(depths), cells.shape[1])
    x = Features.of(calibration.transformed(cells, depths))
    return x.with_values(x.values / np.sqrt(np.bincount(x.indices, x.values**2))[x.indices])


def _pooled(x: Features, tau: NDArray) -> Features:
    """Summed by taxon block, on a scale where noise is alike in all."""
    sums = x.times(tau)
    return Features.of(csr_array(sums / np.sqrt(sums.sum(axis=0) + 1e-30)))


def _axes(
    x: Features, studies: NDArray, weights: NDArray, n_axes: int, rng: np.random.Generator
) -> NDArray:
    """Each has a mean of 0 in each study, and a variance of 1."""
    axes = principal_axes(x, x.row_sums(), studies, n_axes, rng)
    members = indicator(studies, studies.max() + 1) * weights
    axes -= (members @ axes / members.sum(axis=1)[:, None])[studies]
    return axes / np.sqrt(np.average(axes**2, axis=0, weights=weights) + 1e-30)


def _low_depth(depths: Depths) -> float:
    """One that nearly every sample can be thinned to. Otherwise depth would show in both halves."""
    return float(np.quantile(depths.reads, tuning.LOW_DEPTH_QUANTILE))

"""Whether samples differ in more than the noise of single taxa.

Noise of any shape can buy blocks from a likelihood, given enough samples. But the noise in one half
of the taxa says nothing of the other half, whereas a real grouping shows in both.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack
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

    def __add__(self, more: "Samples") -> "Samples":
        cells, depths = vstack([self.cells, more.cells]), Depths.joined([self.depths, more.depths])
        studies, weights = (
            np.append(self.studies, more.studies),
            np.append(self.weights, more.weights),
        )
        return Samples(cells, depths, studies, weights)

    @property
    def composition(self) -> NDArray:
        """Each taxon's mean share of the reads."""
        return (self.weights / self.depths.totals) @ self.cells / self.weights.sum()

    @property
    def low_depth(self) -> float:
        return _low_depth(self.depths)

    def sightings(self, groups: NDArray, depth: float) -> NDArray:
        """How often each group would show each taxon at this depth, (groups, taxa)."""
        lengths, reads = np.diff(self.cells.indptr), self.depths.reads
        scale = np.minimum(depth, reads) / self.depths.totals
        seen = self.cells.copy()
        seen.data = -np.expm1(-seen.data * np.repeat(scale, lengths))
        return (indicator(groups, groups.max() + 1) @ seen).toarray()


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


def taxa_covary(samples: Samples, level: float) -> bool:
    """Whether, within studies, the leading axes of two halves of the taxa are correlated."""
    rng, log_p = np.random.default_rng(0), 0.0
    for halves in _halvings(samples, rng):
        log_p += np.log(np.clip(halves.p_of_axes(rng), 1e-300, 1)) / tuning.HALVINGS
        if log_p < np.log(level):
            return True
    return False


def taxon_blocks_covary(samples: Samples, tau: NDArray, level: float) -> bool:
    """Whether a block's shares of two halves of the taxa rise and fall together, within studies.

    This has more power, but `tau` must owe nothing to how these samples differ.
    """
    products = np.zeros(len(samples.weights))
    for halves in _halvings(samples, np.random.default_rng(0)):
        products[halves.seen] += halves.products_in_blocks(tau)
    freedom = int(np.count_nonzero(products)) - len(np.unique(samples.studies)) - 1
    if products.sum() <= 0 or freedom < 1:
        return False
    squared_correlation = products.sum() ** 2 / (products @ products) / np.count_nonzero(products)
    return bool(_two_sided_p(squared_correlation, freedom) / 2 < level)


@dataclass(frozen=True)
class _Halves:
    """Two halves of the taxa, in the samples that have reads in both."""

    taxa: list[NDArray]
    seen: NDArray  # which samples those are
    features: list[Features]
    studies: NDArray  # from 0
    weights: NDArray

    def p_of_axes(self, rng: np.random.Generator) -> float:
        """Of the two axes that agree best, allowing for the choice, and least for the leading."""
        freedom = len(self.studies) - int(self.studies.max()) - 2
        count = int(np.clip(freedom // tuning.SAMPLES_PER_AXIS, 1, tuning.MOST_HALF_AXES))
        first, second = (
            self._scores(principal_axes(x, x.row_sums(), self.studies, count, rng), 1e-15)
            for x in self.features
        )
        weighted = self.weights * first.T
        # The first variance is that of shuffles. The second allows for samples noisy in both.
        variances = np.maximum(self.weights @ self.weights, weighted**2 @ second**2)
        p_values = _two_sided_p((weighted @ second) ** 2 / variances / len(first), freedom)
        shares = 1 / np.arange(1, count + 1)
        shares /= shares.sum()
        return float((p_values / np.outer(shares, shares)).min())

    def products_in_blocks(self, tau: NDArray) -> NDArray:
        """For each sample, of its two scores in each taxon block, summed."""
        first, second = (
            self._scores(x.times(tau[half]) / x.row_sums()[:, None], tuning.TRACE_SHARE)
            for x, half in zip(self.features, self.taxa, strict=True)
        )
        return self.weights * (first * second).sum(axis=1)

    def _scores(self, values: NDArray, least_spread: float) -> NDArray:
        """Columns with a mean of 0 in each study, and a variance of 1."""
        members = indicator(self.studies, self.studies.max() + 1) * self.weights
        values = values - (members @ values / members.sum(axis=1)[:, None])[self.studies]
        spread = np.sqrt(np.average(values**2, axis=0, weights=self.weights))
        return values / np.maximum(spread, least_spread)


def _halvings(samples: Samples, rng: np.random.Generator) -> Iterator[_Halves]:
    """At random, but for any that leave too few samples to compare."""
    shared = np.flatnonzero(np.bincount(samples.cells.indices) > 1)
    for _ in range(tuning.HALVINGS):
        taxa = [np.sort(half) for half in np.array_split(rng.permutation(shared), 2)]
        parts = [samples.cells[:, half] for half in taxa]
        seen = np.logical_and(*(np.diff(part.indptr) > 0 for part in parts))
        distinct, studies = np.unique(samples.studies[seen], return_inverse=True)
        if len(studies) > len(distinct) + 1:
            features = [_standardised(part[seen], samples.depths[seen]) for part in parts]
            yield _Halves(taxa, seen, features, studies, samples.weights[seen])


def _two_sided_p(squared_correlations: NDArray, freedom: float) -> NDArray:
    return betainc(freedom / 2, 0.5, 1 - np.minimum(squared_correlations, 1))  # Student's t


def _standardised(cells: csr_array, whole: Depths) -> Features:
    """The x of one half as a table of its own, in which all taxa count alike."""
    totals = cells.sum(axis=1)
    depths = Depths(totals, whole.reads * totals / whole.totals, whole.lower_bound)
    calibration = Calibration.unweighted(Hellinger(), _low_depth(depths), cells.shape[1])
    x = Features.of(calibration.transformed(cells, depths))
    return x.with_values(x.values / np.sqrt(np.bincount(x.indices, x.values**2))[x.indices])


def _low_depth(depths: Depths) -> float:
    """One that nearly every sample can be thinned to. Otherwise depth would show in both halves."""
    return float(np.quantile(depths.reads, tuning.LOW_DEPTH_QUANTILE))

"""Margins in classes, through which the negative binomial enters the sweep and the M step."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import gammaln

from dcolbm.compiled import compiled
from dcolbm.inference.chunks import FeatureChunk
from dcolbm.inference.classes import MarginClasses
from dcolbm.inference.effects import BlockPairs, Effects
from dcolbm.inference.margins import TaxonMargins
from dcolbm.model.binned import BinnedLaw, BinnedTotals
from dcolbm.model.laws import Law, NegativeBinomial
from dcolbm.parallel.executor import Executor


@dataclass(frozen=True, eq=False)
class Binned(Effects):
    """A cell of a taxon in class a and a sample in class b is in the class of exposure a + b."""

    law: BinnedLaw
    levels: NDArray  # u, of which each taxon has one
    taxon_classes: MarginClasses

    @classmethod
    def of(
        cls,
        margins: TaxonMargins,
        totals: csr_array,
        sample_margins: NDArray,
        law: NegativeBinomial,
    ) -> Self:
        levels, ratio = margins.by_study().sum(axis=1).astype(float), law.class_ratio
        taxa, samples = MarginClasses.of(levels, ratio), MarginClasses.of(sample_margins, ratio)
        steps = np.arange(taxa.count + samples.count - 1)
        exposures = levels.min() * sample_margins.min() * ratio**steps
        return cls(margins, totals, BinnedLaw(law.shape, exposures), levels, taxa)

    @property
    def classes(self) -> MarginClasses:
        return self.taxon_classes

    @cached_property
    def constant(self) -> float:
        return 0.0  # `saturated` has it all.

    def with_shape(self, shape: float) -> Self:
        return replace(self, law=replace(self.law, shape=shape))

    def gains(self, law: Law, alpha: NDArray) -> NDArray:
        return _unfolded(self.law.gains(alpha), self.classes.count)

    def cell_weights(self, alpha: NDArray) -> NDArray:
        return _unfolded(self.law.weights(alpha), self.classes.count)

    def mean_weights(self, alpha: NDArray) -> NDArray:
        """From a cell's exposure to its mean, at its weight."""
        return _unfolded(self.law.weights(alpha) * alpha[..., None], self.classes.count)

    def costs(self, law: Law, alpha: NDArray, totals: NDArray) -> NDArray:
        table = _unfolded(self.law.costs(alpha), self.classes.count)
        costs = np.empty((len(totals), table.shape[1]))
        for rows, band in self._bands(len(alpha)):
            costs[rows] = totals[rows, band] @ table[band]
        return costs

    def taxon_costs(self, law: Law, alpha: NDArray, samples: NDArray) -> NDArray:
        table = _unfolded(self.law.costs(alpha), self.classes.count)
        costs = np.zeros((len(samples), len(table)))
        for rows, band in self._bands(len(alpha)):
            costs[rows, band] = samples[rows] @ table[band].T
        return costs

    def maximise(self, law: Law, sums: NDArray, taxa: NDArray, samples: NDArray) -> BlockPairs:
        totals = self.block_totals(sums, taxa, samples)
        return BlockPairs(*totals.weighted(), totals.alpha, totals.score())

    def block_totals(self, sums: NDArray, taxa: NDArray, samples: NDArray) -> BinnedTotals:
        """From the same as `maximise`."""
        counts = self.classes.count, len(self.law.exposures) + 1 - self.classes.count
        exposure = np.zeros(sums.shape)
        for rows, band in self._bands(len(sums) // counts[0]):
            exposure[band] += taxa[rows, band].T @ samples[rows]
        return BinnedTotals(self.law, _folded(sums, *counts), _folded(exposure, *counts))

    def _bands(self, n_blocks: int) -> Iterator[tuple[NDArray | slice, slice]]:
        """Exposures, and the only columns of the taxa's sums that they can have.

        Those of missing cells can be as many as the taxa, but each is in its taxon's two classes.
        """
        yield slice(self.margins.n_studies), slice(None)
        for lower, rows in self._missing_by_class:
            yield rows, slice(lower * n_blocks, (lower + 2) * n_blocks)

    @cached_property
    def _missing_by_class(self) -> list[tuple[int, NDArray]]:
        n_studies = self.margins.n_studies
        lower = self.classes.lower[self.margins.missing_pairs // n_studies]
        return [(each, n_studies + np.flatnonzero(lower == each)) for each in np.unique(lower)]

    def saturated(self, chunks: list[FeatureChunk], executor: Executor) -> float:
        """The log-likelihood if each cell's mean were its count, less that by its classes.

        With it, a fit's log-likelihood is exact but for the weights in its deviance.
        """
        tasks = (
            (chunk, self.classes[chunk.taxa], self.levels[chunk.taxa], self.law) for chunk in chunks
        )
        return sum(executor.map(_saturated, tasks))


def _unfolded(values: NDArray, n_first: int) -> NDArray:
    """From (Q, R, classes of exposure) to a row and a column for each class and block."""
    rows, n_columns = values.transpose(0, 2, 1).reshape(len(values), -1), values.shape[1]
    width = rows.shape[1] - (n_first - 1) * n_columns
    return np.concatenate([rows[:, first * n_columns :][:, :width] for first in range(n_first)])


def _folded(totals: NDArray, n_first: int, n_second: int) -> NDArray:
    """The way back, for totals."""
    by_first = totals.reshape(n_first, len(totals) // n_first, n_second, -1)
    folded = np.zeros((by_first.shape[1], n_first + n_second - 1, by_first.shape[3]))
    for first, own in enumerate(by_first):
        folded[:, first : first + n_second] += own
    return np.ascontiguousarray(folded.transpose(0, 2, 1))


def _saturated(chunk: FeatureChunk, taxa: MarginClasses, levels: NDArray, law: BinnedLaw) -> float:
    x, samples, k = chunk.x(), chunk.layout.classes, law.shape
    assert isinstance(samples, MarginClasses)
    y, cells = np.unique(x.values, return_counts=True)
    y = y.astype(float)
    exact = gammaln(y + k) - gammaln(y + 1) - gammaln(k) - y * np.log1p(k / y) - k * np.log1p(y / k)
    of_taxa = levels, taxa.lower, taxa.shares
    of_samples = chunk.layout.margins, samples.lower, samples.shares
    return cells @ exact - _saturated_by_class(*x.arrays(), of_taxa, of_samples, law.exposures, k)


@compiled
def _saturated_by_class(
    indptr: NDArray,
    indices: NDArray,
    counts: NDArray,
    taxa: tuple[NDArray, ...],
    samples: tuple[NDArray, ...],
    exposures: NDArray,
    shape: float,
) -> float:
    """Each axis has its margins, its lower classes and its shares. A zero adds nothing."""
    total, log_exposures = 0.0, np.log(exposures)
    for sample in range(len(indptr) - 1):
        v, first, b = samples[0][sample], samples[1][sample], samples[2][sample]
        for k in range(indptr[sample], indptr[sample + 1]):
            y, taxon = np.float64(counts[k]), indices[k]
            lower, a = first + taxa[1][taxon], taxa[2][taxon]
            scale = v * taxa[0][taxon] * shape  # A class's odds are its exposure times y / scale.
            total += y * math.log(y / scale)
            for step, share in enumerate(((1 - a) * (1 - b), a + b - 2 * a * b, a * b)):
                exposure = exposures[lower + step]
                spread = (y + scale / exposure) * math.log(1 + exposure * y / scale)
                total += share * (y * log_exposures[lower + step] - spread)
    return total

"""Margins in classes, through which the negative binomial enters the sweep and the M step."""

import math
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dcolbm import tuning
from dcolbm.compiled import compiled
from dcolbm.inference.chunks import FeatureChunk
from dcolbm.inference.classes import MarginClasses
from dcolbm.inference.effects import BlockPairs, Effects
from dcolbm.inference.margins import TaxonMargins
from dcolbm.model.binned import BinnedLaw, BinnedTotals
from dcolbm.model.laws import Law
from dcolbm.parallel.executor import Executor


@dataclass(frozen=True, eq=False)
class Binned(Effects):
    """A cell of a taxon in class a and a sample in class b is in the class of exposure a + b."""

    law: BinnedLaw
    levels: NDArray  # u, of which each taxon has one

    @classmethod
    def of(
        cls, margins: TaxonMargins, totals: csr_array, sample_margins: NDArray, shape: float
    ) -> Self:
        levels, samples = margins.by_study().sum(axis=1).astype(float), sample_margins
        count = MarginClasses.of(levels).count + MarginClasses.of(samples).count - 1
        exposures = levels.min() * samples.min() * tuning.CLASS_RATIO ** np.arange(count)
        return cls(margins, totals, BinnedLaw(shape, exposures), levels)

    @cached_property
    def classes(self) -> MarginClasses:
        return MarginClasses.of(self.levels)

    @cached_property
    def constant(self) -> float:
        return 0.0  # `saturated` has it all.

    def with_shape(self, shape: float) -> Self:
        return replace(self, law=replace(self.law, shape=shape))

    def gains(self, law: Law, alpha: NDArray) -> NDArray:
        return _by_classes(self.law.coefficients(alpha)[0], self.classes.count)

    def cell_weights(self, alpha: NDArray) -> NDArray:
        return _by_classes(self.law.weights(alpha), self.classes.count)

    def costs(self, law: Law, alpha: NDArray, totals: NDArray) -> NDArray:
        return totals @ _by_classes(self.law.coefficients(alpha)[1], totals.shape[1] // len(alpha))

    def maximise(self, law: Law, sums: NDArray, taxa: NDArray, samples: NDArray) -> BlockPairs:
        totals = self.block_totals(sums, taxa, samples)
        return BlockPairs(*totals.weighted(), totals.alpha, totals.score())

    def block_totals(self, sums: NDArray, taxa: NDArray, samples: NDArray) -> BinnedTotals:
        """From the same as `maximise`."""
        counts = self.classes.count, len(self.law.exposures) + 1 - self.classes.count
        return BinnedTotals(self.law, _folded(sums, *counts), _folded(taxa.T @ samples, *counts))

    def saturated(self, chunks: list[FeatureChunk], executor: Executor) -> float:
        """The log-likelihood if each cell's mean were its count, less that by its classes.

        With it, a fit's log-likelihood is exact but for the weights in its deviance.
        """
        tasks = (
            (chunk, self.classes[chunk.taxa], self.levels[chunk.taxa], self.law) for chunk in chunks
        )
        return sum(executor.map(_saturated, tasks))


def _by_classes(values: NDArray, n_first: int) -> NDArray:
    """From (Q, R, classes of exposure) to a row and a column for each class and block."""
    pairs = values[:, :, _sums_of_classes(n_first, values.shape[2] + 1 - n_first)]
    return pairs.transpose(2, 0, 3, 1).reshape(n_first * len(values), -1)


@cache
def _sums_of_classes(n_first: int, n_second: int) -> NDArray:
    return np.add.outer(np.arange(n_first), np.arange(n_second))


@compiled
def _folded(totals: NDArray, n_first: int, n_second: int) -> NDArray:
    """The way back, for totals."""
    n_rows, n_columns = totals.shape[0] // n_first, totals.shape[1] // n_second
    folded = np.zeros((n_rows, n_columns, n_first + n_second - 1))
    for first in range(n_first):
        for q in range(n_rows):
            for second in range(n_second):
                for r in range(n_columns):
                    folded[q, r, first + second] += totals[
                        first * n_rows + q, second * n_columns + r
                    ]
    return folded


def _saturated(chunk: FeatureChunk, taxa: MarginClasses, levels: NDArray, law: BinnedLaw) -> float:
    x, samples = chunk.x(), chunk.layout.classes
    assert isinstance(samples, MarginClasses)
    of_taxa, of_samples = (
        (levels, taxa.lower, taxa.shares),
        (chunk.layout.margins, samples.lower, samples.shares),
    )
    return _saturated_cells(*x.arrays(), of_taxa, of_samples, law.exposures, law.shape)


@compiled
def _saturated_cells(
    indptr: NDArray,
    indices: NDArray,
    counts: NDArray,
    taxa: tuple[NDArray, ...],
    samples: tuple[NDArray, ...],
    exposures: NDArray,
    shape: float,
) -> float:
    """Each axis has its margins, its lower classes and its shares. A zero adds nothing."""

    def at_class(y: float, exposure: float, of_class: float) -> float:
        odds = y / exposure * of_class / shape
        return -y * math.log1p(1 / odds) - exposure * shape / of_class * math.log1p(odds)

    total = -len(counts) * math.lgamma(shape)
    for sample in range(len(indptr) - 1):
        v, first, b = samples[0][sample], samples[1][sample], samples[2][sample]
        for k in range(indptr[sample], indptr[sample + 1]):
            y, taxon = np.float64(counts[k]), indices[k]
            exposure, lower, a = v * taxa[0][taxon], first + taxa[1][taxon], taxa[2][taxon]
            total += math.lgamma(y + shape) - math.lgamma(y + 1) + at_class(y, exposure, exposure)
            for step, share in enumerate(((1 - a) * (1 - b), a + b - 2 * a * b, a * b)):
                total -= share * at_class(y, exposure, exposures[lower + step])
    return total

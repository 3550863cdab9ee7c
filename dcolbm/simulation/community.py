"""The planted truth, and counts drawn from it. docs/method.md gives the model."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.sparse import csr_array

from dcolbm import tuning
from dcolbm.arrays import indicator
from dcolbm.errors import InputError
from dcolbm.options import SimulateOptions, flag
from dcolbm.simulation.clades import Clades
from dcolbm.simulation.course import Course


class _Design(NamedTuple):
    """The options whose defaults a preset gives."""

    taxa: int
    samples: int
    taxon_blocks: int
    sample_blocks: int
    richness: float
    noise: float = 1.2
    abundance_sd: float = 2.0
    subjects: int = 0


_PRESETS = {
    "small": _Design(600, 800, 6, 5, 80),
    "compendium": _Design(4_680, 168_464, 12, 10, 55.2),
    # A network shows only in shares that are measured well.
    "series": _Design(1200, 1200, 8, 4, 300, noise=0.5, abundance_sd=1.0, subjects=30),
}
_MEDIAN_DEPTH = 37_000


@dataclass(frozen=True)
class Community:
    options: SimulateOptions
    richness: float
    noise: float
    clades: Clades
    taxon_blocks: NDArray
    sample_blocks: NDArray
    studies: NDArray
    abundances: NDArray
    alpha: NDArray
    course: Course | None = None

    @classmethod
    def plant(cls, options: SimulateOptions) -> "Community":
        given = options.changed()
        timed = given.keys() & {"subjects", "stay", "edges", "volatility", "missed"}
        preset = _PRESETS[options.preset or ("series" if timed else "small")]
        design = preset._replace(**{name: given[name] for name in preset._fields if name in given})
        if timed and not design.subjects:
            raise InputError(f"{flag(min(timed))} is for series: give --subjects")
        n_taxa, n_samples, n_taxon_blocks, n_sample_blocks = design[:4]
        richness = options.richness or min(preset.richness, n_taxa / 4)
        if n_taxon_blocks > n_taxa or max(n_sample_blocks, options.studies) > n_samples:
            raise InputError("there must be a taxon or a sample for every block and study")
        if richness > n_taxa / 2:
            raise InputError("--richness can be at most half the number of taxa")

        rng = np.random.default_rng([options.seed, 0])
        clades = Clades.grow(n_taxa, rng)
        # Blocks are runs of relatives, so that they follow clades, less the taxa that stray.
        taxon_blocks = _unequal_runs(n_taxa, n_taxon_blocks, rng)
        if clades.families.max() >= 4 * n_taxon_blocks:
            families = _unequal_runs(clades.families.max() + 1, n_taxon_blocks, rng)
            taxon_blocks = rng.permutation(families)[clades.families]
        strays = np.flatnonzero(rng.random(n_taxa) > options.fidelity)
        taxon_blocks[strays] = rng.permutation(taxon_blocks[strays])
        community = cls(
            options,
            richness,
            design.noise,
            clades,
            taxon_blocks,
            rng.permutation(_unequal_runs(n_samples, n_sample_blocks, rng)),
            _unequal_runs(n_samples, options.studies, rng),
            rng.lognormal(0, design.abundance_sd, n_taxa),
            rng.lognormal(0, options.effect, (n_taxon_blocks, n_sample_blocks)),
        )
        return community._over_time(design.subjects, rng) if design.subjects else community

    def _over_time(self, n_subjects: int, rng: np.random.Generator) -> "Community":
        """A taxon block leads each sample block, so that no daily shock takes it for another."""
        course = Course.plant(self.options, n_subjects, len(self.studies), self.alpha.shape)
        alpha, blocks = np.sqrt(self.alpha), np.arange(self.alpha.shape[1])
        alpha[blocks % len(alpha), blocks] = np.exp(2 * self.options.effect)
        studies = _unequal_runs(n_subjects, self.options.studies, rng)[course.subjects]
        return replace(
            self, sample_blocks=course.sample_blocks, studies=studies, alpha=alpha, course=course
        )

    def counts(self) -> Iterator[csr_array]:
        """The table as runs of consecutive samples, each (samples, taxa)."""
        rng = np.random.default_rng([self.options.seed, 1])
        n_taxa, step = (
            len(self.abundances),
            max(1, int(tuning.SHARD_NONZERO / (self.richness + tuning.SAMPLE_COST))),
        )
        colonists = None
        for study in range(self.options.studies):
            samples = np.flatnonzero(self.studies == study)
            if colonists is None or self.options.study_effect:
                effects = rng.lognormal(0, self.options.study_effect, n_taxa)
                odds = (self.abundances * effects)[:, None] * self.alpha[self.taxon_blocks]
                shares = odds / odds.sum(axis=0)
                colonists, reached = colonists or self._colonists(shares), shares.T.cumsum(axis=1)
            for run in np.array_split(samples, -(-len(samples) // step)):
                yield self._draw(run, colonists, reached, rng)

    def _colonists(self, shares: NDArray) -> float:
        """How many draws a sample needs, on average, to hold `richness` distinct taxa."""
        weights = np.bincount(self.sample_blocks, minlength=shares.shape[1]) / len(
            self.sample_blocks
        )

        def excess(log_draws: float) -> float:
            return -np.expm1(-np.exp(log_draws) * shares).sum(axis=0) @ weights - self.richness

        most = np.log(50 * self.richness)
        if excess(most) < 0:
            raise InputError("too few taxa are common for this --richness: lower --abundance-sd")
        return float(np.exp(brentq(excess, -1, most, xtol=1e-3)))

    def _draw(
        self, samples: NDArray, colonists: float, reached: NDArray, rng: np.random.Generator
    ) -> csr_array:
        blocks = self.sample_blocks[samples]
        odds = self._odds(samples, reached)
        most = odds.max(axis=1)
        rows = np.repeat(np.arange(len(blocks)), np.maximum(rng.poisson(colonists * most), 1))
        taxa, row_blocks = np.empty(len(rows), np.int64), blocks[rows]
        for block, cumulative in enumerate(reached):
            here = np.flatnonzero(row_blocks == block)
            draws = np.searchsorted(cumulative[:-1], np.sort(rng.random(len(here))))
            taxa[here] = rng.permutation(draws)
        if self.course:
            kept = rng.random(len(rows)) * most[rows] < odds[rows, self.taxon_blocks[taxa]]
            kept |= np.diff(rows, prepend=-1) > 0
            rows, taxa = rows[kept], taxa[kept]
        table = csr_array((np.ones(len(rows)), (rows, taxa)), (len(blocks), reached.shape[1]))
        table.data *= rng.lognormal(0, self.noise, table.nnz)
        depths = rng.lognormal(np.log(_MEDIAN_DEPTH), self.options.depth_sd, len(blocks))
        scale = np.repeat(depths / table.sum(axis=1), np.diff(table.indptr))
        table.data = rng.poisson(table.data * scale)
        table.eliminate_zeros()
        return table

    def _odds(self, samples: NDArray, reached: NDArray) -> NDArray:
        """How many times its usual share of colonists each taxon block has in each sample."""
        if not self.course:
            return np.ones((len(samples), 1))
        usual = np.diff(reached, prepend=0) @ indicator(self.taxon_blocks, len(self.alpha)).T
        odds = np.exp(self.course.levels[samples])
        return odds / (odds * usual[self.sample_blocks[samples]]).sum(axis=1, keepdims=True)


def _unequal_runs(n_items: int, n_runs: int, rng: np.random.Generator) -> NDArray:
    """Labels in runs whose lengths differ about fourfold, and are never zero."""
    shares = rng.permutation(np.geomspace(1, 4, n_runs))
    lengths = 1 + rng.multinomial(n_items - n_runs, shares / shares.sum())
    return np.repeat(np.arange(n_runs), lengths)

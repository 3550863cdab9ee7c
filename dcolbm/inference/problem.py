"""A table under a law and priors, ready to be swept."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dcolbm import tuning
from dcolbm.arrays import with_values
from dcolbm.data.graph import Graph
from dcolbm.data.table import CountTable
from dcolbm.data.totals import table_totals
from dcolbm.inference.binning import Binned
from dcolbm.inference.chunks import FeatureChunk, Layout
from dcolbm.inference.classes import ONE_CLASS, MarginClasses
from dcolbm.inference.effects import Effects
from dcolbm.inference.features import Features
from dcolbm.inference.margins import TaxonMargins
from dcolbm.inference.measure import Measures, measure, missing_pairs
from dcolbm.inference.ties import Ties
from dcolbm.model import criteria
from dcolbm.model.calibration import Calibration
from dcolbm.model.laws import Law, NegativeBinomial, Poisson
from dcolbm.model.priors import Prior
from dcolbm.parallel.executor import SERIAL, Executor

TAXA, SAMPLES = 0, 1


@dataclass(frozen=True, eq=False)
class Problem:
    """What EM needs to know of a table."""

    table: CountTable
    layout: Layout
    chunks: list[FeatureChunk]
    priors: tuple[Prior, Prior]
    effects: Effects  # as measured; a fit has its own
    sample_margins: NDArray  # v
    constant: float  # Σ (h(x) + x log v), which no parameter changes
    n_cells: float  # zeros included
    sample_prior: Prior  # of all the layout's samples, of which the table may hold only a part
    ties: Ties | None = None  # if the table stands for networks

    @classmethod
    def of(
        cls,
        table: CountTable,
        calibration: Calibration,
        executor: Executor = SERIAL,
        *,
        priors: tuple[Prior, Prior] | None = None,
        studies: NDArray | None = None,
        effects: type[Effects] = Effects,
        study_taxa: NDArray | None = None,
        margins: csr_array | None = None,
        sample_margins: NDArray | None = None,
    ) -> "Problem":
        """The problem of a table with no empty sample. It takes one pass, as a rule.

        Each taxon has a margin in each of the samples' `studies`, unless the `margins` are given.
        The `sample_margins` may be given beside them.
        `effects` says what EM goes on estimating. The tables of a collection share no taxa, and
        have `study_taxa` each.
        """
        law = calibration.law
        priors = priors or (Prior(table.n_taxa), Prior(table.n_samples))
        studies = np.zeros(table.n_samples, np.int32) if studies is None else studies
        classes = ONE_CLASS
        if isinstance(law, NegativeBinomial):
            if sample_margins is None:  # Its own are found later, from the Poisson law's.
                poisson = replace(calibration, law=Poisson(law.margins))
                plain = cls.of(table, poisson, executor, studies=studies, margins=margins)
                margins, sample_margins = plain.effects.margins.by_study(), plain.sample_margins
            classes = MarginClasses.of(sample_margins, law.class_ratio)
        pairs = missing_pairs(table, studies, executor)
        shares, design = np.zeros(len(pairs)), priors[SAMPLES].design()
        # With missing cells, u and v each depend on the other.
        mutual = len(pairs) and law.margins and sample_margins is None
        for _ in range(tuning.MISSING_CELL_PASSES if mutual else 1):
            layout = Layout(calibration, studies, design, pairs, shares, sample_margins, classes)
            chunks = layout.chunks(table)
            measured = measure(chunks, layout, executor)
            totals = effects.with_absences(measured.totals, law)
            if margins is not None:
                totals = with_values(margins, totals[margins.nonzero()])
            measured = replace(measured, totals=totals)
            taxon_margins = _taxon_margins(law, measured, pairs, margins)
            shares = taxon_margins.missing_shares()
        cells = np.bincount(studies) * (table.n_taxa if study_taxa is None else study_taxa)
        v = measured.sample_margins if sample_margins is None else sample_margins
        fixed: Effects
        if isinstance(law, NegativeBinomial):
            fixed = binned = Binned.of(taxon_margins, measured.totals, v, law)
            constant = binned.saturated(chunks, executor)
        else:
            fixed = effects.measured(taxon_margins, measured.totals, cells)
            constant = measured.constant
        n_cells = float(cells.sum())
        return cls(table, layout, chunks, priors, fixed, v, constant, n_cells, priors[SAMPLES])

    @classmethod
    def of_graphs(cls, graphs: list[Graph], law: Law, prior: Prior | None = None) -> "Problem":
        """The problem of one network, or of several with shared blocks. It is its own pilot."""
        ties = Ties(graphs)
        table = CountTable.apart([graph.table() for graph in graphs])
        margins, sample_margins = ties.margins(law)
        problem = cls.of(
            table,
            Calibration.unweighted(law, 0.0, table.n_taxa),
            priors=(prior or Prior(table.n_taxa), Prior(table.n_samples)),
            studies=ties.studies,
            margins=margins,
            sample_margins=sample_margins,
        )
        return replace(problem.in_one_chunk(), n_cells=ties.n_dyads, ties=ties)

    @property
    def calibration(self) -> Calibration:
        return self.layout.calibration

    @cached_property
    def law(self) -> Law:
        return self.calibration.law

    @cached_property
    def shape(self) -> tuple[int, int]:
        return self.table.shape

    @cached_property
    def taxon_design(self) -> Features:
        return Features.of(self.priors[TAXA].design())

    def taxon_terms(self, effects: Effects) -> Features:
        """The features of the taxa that no sweep changes: their margins and their prior's terms."""
        if effects.margins is self.effects.margins:
            return self._taxon_terms
        return effects.margins.features.beside(self.taxon_design)

    @cached_property
    def _taxon_terms(self) -> Features:
        return self.effects.margins.features.beside(self.taxon_design)

    @cached_property
    def largest_sum(self) -> float:
        """About the most that a feature can add up to."""
        return float(max(self.effects.totals.sum(), self.sample_margins.sum(), self.shape[SAMPLES]))

    def heaviest(self, count: int) -> NDArray:
        """The taxa with the greatest Σ x, in order of position."""
        return np.sort(np.argpartition(self.effects.totals.sum(axis=1), -count)[-count:])

    def penalty(self, blocks: tuple[int, int], supports: criteria.Supports = (None, None)) -> float:
        """What BIC-L takes from the bound of a model with these block counts."""
        if self.ties:
            return self.ties.penalty(self.priors[TAXA], blocks[TAXA], supports[TAXA])
        return criteria.penalty(
            self.priors, blocks, self.n_cells, supports, self.effects.n_densities
        )

    @property
    def step_cost(self) -> float:
        """About what one step of EM costs, in non-zeros of a plain table."""
        times = tuning.NETWORK_STEP_COST if self.ties else self.layout.classes.count
        return times * self.table.step_cost

    @property
    def is_small(self) -> bool:
        """Whether the pilot is the whole table."""
        return self.table.pilot.table.n_samples == self.table.n_samples

    @property
    def pilot(self) -> "Problem":
        """The table's pilot, in one chunk. Its taxa and margins stay the whole table's."""
        return self if self.is_small and len(self.chunks) == 1 else self._pilot

    @cached_property
    def _pilot(self) -> "Problem":
        return self.part(self.table.pilot.table, self.table.pilot.samples)

    def part(self, table: CountTable, samples: NDArray) -> "Problem":
        """These `samples`, which `table` holds, in one chunk, with the whole table's margins."""
        return replace(
            self,
            table=table,
            chunks=[self.layout.chunk(table.shards, samples)],
            priors=(self.priors[TAXA], self.sample_prior.subset(samples)),
        )

    def in_one_chunk(self) -> "Problem":
        """A problem in memory as its own pilot, which a restart can work on."""
        return self.part(self.table.as_own_pilot(), np.arange(self.shape[SAMPLES]))

    def resampled(self, times: NDArray, executor: Executor = SERIAL) -> tuple["Problem", NDArray]:
        """A problem of its own with each sample so many `times`, and which taxa it still has."""
        samples = np.repeat(np.arange(self.shape[SAMPLES]), times)
        return self.alone(self.table.with_samples(times).afresh(), samples, executor)

    def pilot_alone(self) -> tuple["Problem", NDArray]:
        """The pilot as a problem of its own, in one chunk, and which taxa it has."""
        if self.is_small:
            return self.pilot, np.arange(self.shape[TAXA])
        alone, taxa = self.alone(self.table.pilot.table, self.table.pilot.samples)
        return alone.in_one_chunk(), taxa

    def alone(
        self, table: CountTable, samples: NDArray, executor: Executor = SERIAL
    ) -> tuple["Problem", NDArray]:
        """These `samples`, which `table` holds, as a problem of their own, and its taxa."""
        present = table_totals(table, executor).prevalence > 0
        taxa, given = np.flatnonzero(present), self.layout.margins
        problem = Problem.of(
            table.with_taxa(present),
            self.calibration.of_taxa(taxa),
            executor,
            priors=(self.priors[TAXA].subset(taxa), self.sample_prior.subset(samples)),
            studies=self.layout.studies[samples],
            effects=type(self.effects),
            margins=None if given is None else self.effects.margins.by_study()[taxa],
            sample_margins=None if given is None else given[samples],
        )
        return problem, taxa


def _taxon_margins(
    law: Law, measured: Measures, missing: NDArray, given: csr_array | None
) -> TaxonMargins:
    """The `given` ones, or ones, or those that are best for a single block pair with α = 1."""
    if given is not None:
        return TaxonMargins.of(given, missing)
    pairs = measured.totals.copy()
    pairs.data[:] = 1
    ones = TaxonMargins.of(pairs, missing)
    if not law.margins:
        return ones
    tau = np.ones((measured.totals.shape[0], 1), np.float32)
    return ones.estimated(measured.totals, tau, measured.exposures[:, None])

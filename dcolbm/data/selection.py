"""The part of a dataset that is fitted, and why the rest is not."""

import logging
from dataclasses import dataclass
from typing import TypedDict

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.arrays import lookup, renumbered
from dcolbm.data import filters
from dcolbm.data.dataset import Dataset
from dcolbm.data.holdout import Hidden, hide, hiding_rates
from dcolbm.data.ordering import standard_order
from dcolbm.data.table import CountTable
from dcolbm.data.totals import Totals, table_totals
from dcolbm.errors import InputError
from dcolbm.io.lineages import RANKS
from dcolbm.options import FilterOptions, SieveOptions, listed_names
from dcolbm.parallel.executor import Executor

_log = logging.getLogger(__name__)


class FilterStep(TypedDict):
    filter: str
    taxa_removed: int
    samples_removed: int
    reads_removed: float


@dataclass(frozen=True, eq=False)
class Listing:
    """Every input id of one axis, fitted or not."""

    ids: pd.DataFrame  # the key of each
    facts: pd.DataFrame  # more columns for each, such as the `reason` for having no block
    nodes: NDArray  # its position in the fitted table, or -1; taxa that were collapsed share one
    filtered: NDArray  # whether a filter that the user asked for left it out

    @property
    def fitted(self) -> NDArray:
        return self.nodes >= 0

    @property
    def rows(self) -> NDArray:
        """For each node, the position of its first id."""
        return _rows_of(self.nodes)

    def __getitem__(self, rows: NDArray) -> "Listing":
        ids, facts = (each.iloc[rows].reset_index(drop=True) for each in (self.ids, self.facts))
        return Listing(ids, facts, self.nodes[rows], self.filtered[rows])


def _rows_of(nodes: NDArray) -> NDArray:
    distinct, firsts = np.unique(nodes, return_index=True)
    return firsts[distinct >= 0]


@dataclass(frozen=True)
class Selection:
    table: CountTable  # with no empty taxon or sample
    totals: Totals  # of that table
    taxa: Listing
    samples: Listing
    steps: list[FilterStep]
    matches: dict[str, filters.Coverage]
    hidden: Hidden | None  # by the table's taxa and samples, or -1

    def leading_taxa(self) -> NDArray:
        """For each of the table's taxa, the dataset's. Of a collapsed one, its most abundant."""
        order = np.lexsort((-self.taxa.facts["total"], self.taxa.nodes))
        nodes, firsts = np.unique(self.taxa.nodes[order], return_index=True)
        return order[firsts[nodes >= 0]]

    def node_ids(self) -> NDArray:
        """The id of each of the table's taxa. That of a collapsed one is its lineage."""
        ids = self.taxa.facts.get("collapsed_into", self.taxa.ids["taxon_id"])
        return ids.to_numpy()[self.leading_taxa()]


def select(dataset: Dataset, options: SieveOptions, executor: Executor) -> Selection:
    """Apply the filters, each to what the ones before it left."""
    sieve = _Sieve(dataset.table, executor)
    whole, taxon_facts = sieve.totals, {"lineage": dataset.lineages, **dataset.ranks}
    sieve.drop_empty("no reads")
    for reason, unwanted in filters.unwanted_samples(dataset.described_samples, options):
        if reason != filters.UNDESCRIBED or unwanted[sieve.samples.left].any():
            sieve.drop(reason, samples=unwanted[sieve.samples.left])
    for name in listed_names(options.exclude_taxa):
        sieve.drop(f"exclude-taxa {name}", taxa=filters.within(dataset, name)[sieve.taxa.left])
    if least_depth := options.min_depth:
        if not dataset.counts:
            raise InputError("--min-depth needs read counts, and the table holds proportions")
        sieve.drop(f"min-depth {least_depth}", samples=sieve.totals.by_sample < least_depth)
    if options.rank:
        taxon_facts["collapsed_into"] = filters.collapsed(dataset, RANKS.index(options.rank))
        sieve.collapse(f"rank {options.rank}", taxon_facts["collapsed_into"])
    if least := options.min_prevalence:
        rare = filters.too_rare(sieve.totals.prevalence, least, sieve.table.n_samples)
        sieve.drop(f"min-prevalence {least:g}", taxa=rare)
    sieve.drop_empty("no reads after the filters")
    sieve.standardise(dataset)
    hidden = _held_out(dataset, sieve, options) if isinstance(options, FilterOptions) else None

    taxon_facts |= {"total": whole.by_taxon, "prevalence": whole.prevalence}
    matches = filters.coverage(dataset, whole)
    taxa = sieve.taxa.listing(dataset.taxa.to_frame(index=False), taxon_facts)
    samples = sieve.samples.listing(dataset.samples, {"depth": whole.by_sample})
    return Selection(sieve.table, sieve.totals, taxa, samples, sieve.steps, matches, hidden)


def _held_out(dataset: Dataset, sieve: "_Sieve", options: FilterOptions) -> Hidden | None:
    if options.hold_out_in and not options.hold_out:
        raise InputError("--hold-out-in needs --hold-out")
    if not options.hold_out:
        return None
    eligible = np.ones(sieve.table.n_samples, bool)
    if options.hold_out_in:
        eligible = filters.meets(dataset.described_samples, options.hold_out_in)[sieve.samples.rows]
        if not eligible.any():
            raise InputError(f"no fitted sample has {options.hold_out_in}, for --hold-out-in")
    n_nonzero = sieve.totals.prevalence.sum() * eligible.mean()
    rates = hiding_rates(options.hold_out, sieve.table.n_taxa * eligible.sum(), n_nonzero)
    table, hidden = hide(sieve.table, rates, options.seed, eligible)
    sieve.take(table)
    taxa, samples = renumbered(sieve.totals.prevalence > 0), renumbered(sieve.totals.by_sample > 0)
    sieve.drop_empty("no reads outside the held-out cells")
    return hidden.renumbered(taxa, samples)


class _Ids:
    """What has become of one axis's ids so far."""

    def __init__(self, count: int) -> None:
        self.nodes = np.arange(count)
        self._reasons, self._filtered = np.full(count, "", object), np.zeros(count, bool)

    @property
    def left(self) -> NDArray:
        return self.nodes >= 0

    @property
    def rows(self) -> NDArray:
        return _rows_of(self.nodes)

    def drop(self, nodes: NDArray, reason: str, asked: bool) -> None:
        leaving = lookup(nodes, self.nodes, absent=False)
        self._reasons[leaving], self._filtered[leaving] = reason, asked
        self.nodes = lookup(renumbered(~nodes), self.nodes)

    def listing(self, ids: pd.DataFrame, facts: dict[str, NDArray]) -> Listing:
        described = pd.DataFrame(facts | {"reason": self._reasons})
        return Listing(ids, described, self.nodes, self._filtered)


class _Sieve:
    """A table that shrinks, and remembers why."""

    def __init__(self, table: CountTable, executor: Executor) -> None:
        self._executor, self.taxa, self.samples = executor, *map(_Ids, table.shape)
        self.steps: list[FilterStep] = []
        self.take(table.in_memory() if table.n_nonzero <= tuning.IN_MEMORY_NONZERO else table)

    def take(self, table: CountTable) -> None:
        self.table, self.totals = table, table_totals(table, self._executor)

    def drop(
        self,
        reason: str,
        taxa: NDArray | None = None,
        samples: NDArray | None = None,
        asked: bool = True,
    ) -> None:
        """Leave out the table's taxa and samples that are true in these masks."""
        taxa = np.zeros(self.table.n_taxa, bool) if taxa is None else taxa
        samples = np.zeros(self.table.n_samples, bool) if samples is None else samples
        if taxa.all() or samples.all():
            raise InputError(f"nothing is left to fit after the filter: {reason}")
        reads = self.totals.by_taxon[taxa].sum() + self.totals.by_sample[samples].sum()
        self._record(reason, int(taxa.sum()), int(samples.sum()), float(reads))
        self.taxa.drop(taxa, reason, asked)
        self.samples.drop(samples, reason, asked)
        table = self.table.with_samples(~samples).with_taxa(~taxa)
        if reads:
            self.take(table)
        else:
            self.table, self.totals = table, self.totals.subset(~taxa, ~samples)

    def drop_empty(self, reason: str) -> None:
        taxa, samples = self.totals.prevalence == 0, self.totals.by_sample == 0
        if taxa.any() or samples.any():
            self.drop(reason, taxa, samples, asked=False)

    def collapse(self, reason: str, names: NDArray) -> None:
        left = self.taxa.left
        self.taxa.nodes[left] = groups = pd.factorize(names[left])[0]
        self._record(reason, self.table.n_taxa - int(groups.max()) - 1, 0, 0.0)
        self.take(self.table.grouped(groups))

    def standardise(self, dataset: Dataset) -> None:
        """Put a table that fits in memory in an order of its own, so that its file's is moot."""
        if self.table.n_nonzero > tuning.IN_MEMORY_NONZERO:
            return
        ids = (
            dataset.taxa.to_numpy(object)[self.taxa.rows],
            dataset.samples["sample_id"].to_numpy(object)[self.samples.rows],
        )
        orders = standard_order(self.table.matrix(), self.totals.depths.sound(), ids)
        for axis, order in zip((self.taxa, self.samples), orders, strict=True):
            axis.nodes = lookup(np.argsort(order), axis.nodes)
        self.take(self.table.rearranged(*orders))

    def _record(self, reason: str, taxa: int, samples: int, reads: float) -> None:
        self.steps.append(
            FilterStep(
                filter=reason, taxa_removed=taxa, samples_removed=samples, reads_removed=reads
            )
        )
        _log.info("%s: %d fewer taxa and %d fewer samples", reason, taxa, samples)

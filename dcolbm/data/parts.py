"""The tables of a collection as parts of one dataset, and their ids in each group's model."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.arrays import lookup, renumbered
from dcolbm.data.dataset import Dataset
from dcolbm.data.holdout import Hidden
from dcolbm.data.selection import Listing, Selection
from dcolbm.data.studies import study_names
from dcolbm.data.table import CountTable
from dcolbm.data.totals import table_totals
from dcolbm.errors import InputError
from dcolbm.model.depth import Depths
from dcolbm.parallel.executor import SERIAL, Executor


@dataclass(frozen=True)
class Part:
    name: str
    table: CountTable  # with no empty taxon
    taxa: NDArray  # which of the selection's taxa it has reads of
    listed_taxa: NDArray  # the positions of the dataset's taxa that its result lists
    listed_samples: NDArray  # and of its samples


@dataclass(frozen=True)
class Joined:
    """The parts of one group, end to end, as its model numbers their taxa and samples."""

    taxa: Listing
    samples: Listing
    metadata: pd.DataFrame  # for each listed sample
    rows: NDArray  # the dataset's sample for each fitted one
    depths: Depths  # of the fitted samples
    hidden: Hidden | None


@dataclass(frozen=True)
class Parts:
    dataset: Dataset
    selection: Selection
    names: NDArray  # the table of each of the dataset's samples
    each: list[Part]

    def joined(self, group: tuple[int, ...]) -> Joined:
        selection, parts = self.selection, [self.each[k] for k in group]
        firsts = np.cumsum([0, *(part.table.n_taxa for part in parts)])
        # For each part, the group's node for each of the selection's taxa, or -1.
        taxon_nodes = [
            np.where(part.taxa, first + renumbered(part.taxa), -1)
            for part, first in zip(parts, firsts, strict=False)
        ]
        listed = [part.listed_taxa for part in parts]
        nodes = [
            lookup(own, selection.taxa.nodes[rows])
            for own, rows in zip(taxon_nodes, listed, strict=True)
        ]
        names = np.repeat(np.array([part.name for part in parts], object), list(map(len, listed)))
        facts = selection.taxa.facts.drop(columns=["total", "prevalence"])  # sums over all tables
        taxa = _listed(
            replace(selection.taxa, facts=facts), np.concatenate(listed), names, np.hstack(nodes)
        )

        rows = np.concatenate([part.listed_samples for part in parts])
        selected = selection.samples.nodes[rows]
        part_of = np.repeat(np.arange(len(parts)), [len(part.listed_samples) for part in parts])
        order = np.lexsort((selected, part_of))
        order, sample_nodes = order[selected[order] >= 0], np.full(len(rows), -1)
        sample_nodes[order], selected = np.arange(len(order)), selected[order]
        samples = _listed(selection.samples, rows, self.names[rows], sample_nodes)
        return Joined(
            taxa,
            samples,
            self.dataset.metadata.iloc[rows].assign(table=self.names[rows]),
            rows[order],
            selection.totals.depths[selected],
            selection.hidden and self._hidden(selection.hidden, parts, taxon_nodes, selected),
        )

    def _hidden(
        self, hidden: Hidden, parts: list[Part], taxon_nodes: list[NDArray], selected: NDArray
    ) -> Hidden:
        sample_nodes = np.full(self.selection.table.n_samples, -1)
        sample_nodes[selected] = np.arange(len(selected))
        samples, taxa = lookup(sample_nodes, hidden.samples), np.full(len(hidden.taxa), -1)
        part_of = np.repeat(np.arange(len(parts)), [part.table.n_samples for part in parts])
        for k, nodes in enumerate(taxon_nodes):
            own = lookup(part_of, samples) == k
            taxa[own] = lookup(nodes, hidden.taxa[own])
        return replace(hidden, taxa=taxa, samples=samples)


def split(dataset: Dataset, selection: Selection, by: str | None, executor: Executor) -> Parts:
    """A part for each value of the metadata column `by`, or else for each batch."""
    fitted, parts = selection.samples.fitted, []
    names = study_names(dataset, by, fitted) if by else dataset.samples["batch"]
    codes, distinct = pd.factorize(names)
    if len(present_codes := pd.unique(codes[fitted])) < 2:
        raise InputError(
            "a collection needs two tables or more: name several, or split one with --by"
        )
    small = selection.table.n_nonzero <= tuning.IN_MEMORY_NONZERO
    batch_taxa = dict(zip((each.name for each in dataset.batches), dataset.batch_taxa, strict=True))
    for code in present_codes:
        table = selection.table.with_samples(codes[selection.samples.rows] == code)
        table = table.in_memory() if small else table
        present = table_totals(table, SERIAL if small else executor).prevalence > 0
        # A table lists its file's taxa or, if it is part of a file, those that it has reads of.
        with_reads = np.flatnonzero(lookup(present, selection.taxa.nodes, absent=False))
        taxa = with_reads if by else batch_taxa[distinct[code]]
        samples = np.flatnonzero(codes == code)
        parts.append(Part(distinct[code], table.with_taxa(present), present, taxa, samples))
    # What is in no fitted table is still listed, with its reason, along with the first.
    first, listed = parts[0], np.concatenate([part.listed_taxa for part in parts])
    other_taxa = np.setdiff1d(np.arange(len(dataset.taxa)), listed)
    other_samples = np.flatnonzero(~np.isin(codes, present_codes))
    parts[0] = replace(
        first,
        listed_taxa=np.append(first.listed_taxa, other_taxa),
        listed_samples=np.union1d(first.listed_samples, other_samples),
    )
    return Parts(dataset, selection, names.to_numpy(object), parts)


def _listed(listing: Listing, rows: NDArray, tables: NDArray, nodes: NDArray) -> Listing:
    own = listing[rows]
    reasons = own.facts["reason"].mask((nodes < 0) & own.fitted, "no reads")
    return Listing(
        own.ids.assign(table=tables), own.facts.assign(reason=reasons), nodes, own.filtered
    )

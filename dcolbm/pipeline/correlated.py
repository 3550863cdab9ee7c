"""The taxa that a co-occurrence network correlates, and the samples that it does so over."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.arrays import lookup, pair_codes
from dcolbm.data.dataset import Dataset
from dcolbm.data.selection import Selection
from dcolbm.data.shard import Shard
from dcolbm.data.studies import study_codes, study_names
from dcolbm.data.table import CountTable
from dcolbm.errors import InputError
from dcolbm.inference.gram import sample_sizes
from dcolbm.io.lineages import RANKS
from dcolbm.options import NetworkOptions
from dcolbm.parallel.executor import Executor


def refuse_pseudocounts(selection: Selection) -> None:
    """They would pass for reads, and every rare taxon would covary with every other."""
    if selection.totals.prevalence.min() < selection.table.n_samples:
        return
    values = selection.table.pilot.table.matrix().data
    least, share = values.min(), (values == values.min()).mean()
    if least <= 1 and share >= tuning.PSEUDOCOUNT_SHARE:
        raise InputError(
            f"the table has no zero, and {share:.0%} of its cells are {least:g}, which looks like "
            "a pseudocount: give the counts without it"
        )


def _missing_cells(table: CountTable, executor: Executor) -> NDArray:
    """Of each taxon."""
    shards = [shard for shard in table.shards if shard.source.n_missing]
    counts, parts = np.zeros(table.n_taxa), executor.map(_missing_in, zip(shards))
    for shard, own in zip(shards, parts, strict=True):
        counts[shard.taxa] += own
    return counts


def _missing_in(shard: Shard) -> NDArray:
    return shard.load_masked()[1].sum(axis=0)


def listed_taxa(
    selection: Selection, options: NetworkOptions, executor: Executor
) -> tuple[pd.DataFrame, int]:
    """Each taxon or clade, with its `node` in the table, and how many are eligible."""
    listing, totals = selection.taxa, selection.totals
    taxa = listing.ids.join(listing.facts).assign(node=listing.nodes)
    if options.rank:
        finer = RANKS[RANKS.index(options.rank) + 1 :]
        taxa = taxa.iloc[np.argsort(listing.nodes < 0, kind="stable")].drop_duplicates(
            "collapsed_into"
        )
        names = taxa.pop("collapsed_into")
        taxa = taxa.assign(taxon_id=names, lineage=names).drop(columns=list(finer), errors="ignore")
    reasons, n_eligible = _reasons(selection, options.max_taxa, executor)
    nodes = taxa["node"].to_numpy()
    taxa = taxa.assign(
        total=lookup(totals.by_taxon, nodes, np.nan),
        prevalence=pd.Series(totals.prevalence, dtype="Int64").reindex(nodes).array,
        reason=np.where(nodes < 0, taxa["reason"], reasons[nodes]),
    )
    return taxa.reset_index(drop=True), n_eligible


def _reasons(selection: Selection, most: int, executor: Executor) -> tuple[NDArray, int]:
    """Why each of the table's taxa is left out, or "", and how many would do but for the `most`."""
    table, totals, sightings = selection.table, selection.totals, tuning.FEWEST_SIGHTINGS
    reasons, missing = np.full(table.n_taxa, "", object), _missing_cells(table, executor)
    reasons[totals.prevalence < sightings] = f"in fewer than {sightings} samples"
    reasons[missing > tuning.MOST_MISSING_SHARE * table.n_samples] = "too many missing cells"
    order = np.lexsort((-totals.by_taxon, -totals.prevalence))
    eligible = order[reasons[order] == ""]
    if len(eligible) < (least := tuning.FEWEST_CORRELATED[0]):
        raise InputError(
            f"a network needs {least} taxa that are in {sightings} samples or more, with few "
            f"missing cells, and there are {len(eligible)}"
        )
    reasons[eligible[most:]] = f"max-taxa {most}"
    return reasons, len(eligible)


@dataclass(frozen=True)
class Samples:
    """Those that can be correlated over, in strata of one study and about one size."""

    table: CountTable
    scales: NDArray  # from each one's values to reads
    strata: NDArray
    studies: NDArray  # of the strata
    left_out: dict[str, int]

    @classmethod
    def of(
        cls,
        table: CountTable,
        dataset: Dataset,
        selection: Selection,
        options: NetworkOptions,
        executor: Executor,
    ) -> "Samples":
        depths, studies = selection.totals.depths, np.zeros(table.n_samples, int)
        if options.adjust_for:
            names = study_names(dataset, options.adjust_for, selection.samples.fitted)
            studies = study_codes(names.iloc[selection.samples.rows])[0]
        scales = depths.reads / depths.totals
        sizes, richness = sample_sizes(table, scales, executor)
        alone = (sizes > 0) & (np.bincount(studies, sizes > 0)[studies] == 1) & studies.any()
        reasons = {
            "with a missing cell": np.isnan(sizes),
            "with no reads of these taxa": sizes == 0,
            f"with no other of the same {options.adjust_for}": alone,
        }
        left_out = {why: int(each.sum()) for why, each in reasons.items() if each.any()}
        if (kept := (sizes > 0) & ~alone).sum() < (least := tuning.FEWEST_CORRELATED[1]):
            lost = "".join(f"; {count} {why} can't be used" for why, count in left_out.items())
            raise InputError(f"a network needs {least} samples, and there are {kept.sum()}{lost}")
        studies = np.unique(studies[kept], return_inverse=True)[1]
        strata = pair_codes(studies, _bins(sizes[kept], richness[kept], studies))
        of_strata = studies[np.unique(strata, return_index=True)[1]]
        return cls(table.with_samples(kept), scales[kept], strata, of_strata, left_out)


def _bins(sizes: NDArray, richness: NDArray, studies: NDArray) -> NDArray:
    """Within each study, of equal width in the log depth that the sizes show, from the deepest.

    A size grows by the richness for each unit of log depth. More samples need narrower bins.
    """
    order, bins = np.lexsort((-sizes, studies)), np.empty(len(sizes), int)
    steps = np.diff(-sizes[order], prepend=0) / richness[np.lexsort((-richness, studies))]
    below, counts = np.cumsum(steps), np.bincount(studies)
    below -= np.repeat(below[np.cumsum(counts) - counts], counts)
    widths = np.clip(tuning.STRATUM_WIDTH / np.sqrt(counts), *tuning.STRATUM_WIDTHS)
    bins[order] = below / np.repeat(widths, counts)
    return bins

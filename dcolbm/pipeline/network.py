"""From a table or a store to the network of its taxa's correlations."""

import logging
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.analysis.modules import agreement, module_table, taxon_blocks
from dcolbm.arrays import lookup, pair_codes
from dcolbm.data.dataset import Dataset
from dcolbm.data.selection import Selection, select
from dcolbm.data.shard import Shard
from dcolbm.data.studies import study_codes, study_names
from dcolbm.data.table import CountTable
from dcolbm.errors import InputError
from dcolbm.inference.gram import moments, sample_sizes
from dcolbm.io.lineages import RANKS
from dcolbm.model.contrasts import q_values
from dcolbm.model.cooccurrence import p_values, pair_scores
from dcolbm.model.sparcc import sparcc
from dcolbm.options import NetworkOptions
from dcolbm.parallel.choosing import computing
from dcolbm.parallel.executor import Executor
from dcolbm.pipeline.provenance import provenance
from dcolbm.pipeline.workspace import Workspace
from dcolbm.results.axis import largest_first
from dcolbm.results.network import NetworkResult
from dcolbm.results.result import Result
from dcolbm.search.modules import modules, surely_linked
from dcolbm.store.opening import Data, open_dataset, several

_log = logging.getLogger(__name__)


def network_of(
    data: Data, options: NetworkOptions, work: Workspace, model: Result | None
) -> NetworkResult:
    with (
        open_dataset(several(data), options, work.scratch) as dataset,
        computing(options, dataset.table.step_cost, dataset.probe) as executor,
    ):
        selection = select(dataset, options, executor)
        _refuse_pseudocounts(selection)
        taxa, n_eligible = _listed_taxa(
            selection, _missing_cells(selection.table, executor), options
        )
        nodes = taxa[taxa["reason"] == ""]
        ids = nodes["taxon_id"].to_numpy()
        blocks = {"taxon_block": taxon_blocks(model, ids, options.rank).array} if model else {}
        # The sums are in the table's own order of taxa, so that the file's has no say.
        order = np.argsort(nodes["node"].to_numpy())
        table = selection.table.with_taxa(np.isin(np.arange(selection.table.n_taxa), nodes["node"]))
        _log.info("Correlating %s taxa", f"{len(ids):,}")
        samples = _Samples.of(table, dataset, selection, options, executor)
        found = moments(samples.table, samples.scales, samples.strata, executor)
        by_study = found.pooled(samples.studies)
        correlations = sparcc(by_study.covariance())
        ends, edges = _edges(correlations, pair_scores(found, by_study), options)
        _log.info("Finding modules among %s edges", f"{len(edges):,}")
        linked = surely_linked(ends, edges["p_value"].to_numpy(), len(ids), options.fdr)
        labels = modules(ends, edges["correlation"].to_numpy(), linked, options.seed, executor)
        inputs = provenance(several(data), dataset, selection, options)

    places, ends = np.argsort(order), order[ends]
    numbers = pd.array(np.full(len(ids), None), "Int64")
    numbers[labels >= 0] = 1 + largest_first(labels[labels >= 0])[labels[labels >= 0]]
    nodes = nodes.assign(
        module=numbers[places],
        degree=pd.array(np.bincount(ends.ravel(), minlength=len(ids)), "Int64"),
        **blocks,
    )
    own = nodes[["module", "degree", *blocks]]
    shared, compared = agreement(nodes) if model else (None, {})
    return NetworkResult(
        pd.DataFrame(
            correlations[np.ix_(places, places)].round(4), pd.Index(ids, name="taxon_id"), ids
        ),
        pd.DataFrame({"source": ids[ends.min(axis=0)], "target": ids[ends.max(axis=0)]}).join(
            edges
        ),
        taxa[["taxon_id"]].join([own, taxa.drop(columns=["taxon_id", "node"])]),
        module_table(nodes, ends, edges["correlation"].to_numpy()),
        shared,
        {
            "n_taxa_eligible": n_eligible,
            "n_samples": len(samples.strata),
            "samples_left_out": samples.left_out,
        }
        | compared,
        options,
        inputs,
    )


def _refuse_pseudocounts(selection: Selection) -> None:
    """They would pass for reads, and every rare taxon would covary with every other."""
    if selection.totals.prevalence.min() == selection.table.n_samples:
        values = selection.table.pilot.table.matrix().data
        if (least := values.min()) <= 1 and (
            share := (values == least).mean()
        ) >= tuning.PSEUDOCOUNT_SHARE:
            raise InputError(
                f"the table has no zero, and {share:.0%} of its cells are {least:g}, which looks "
                "like a pseudocount: give the counts without it"
            )


def _missing_cells(table: CountTable, executor: Executor) -> NDArray:
    """Of each taxon."""
    counts, shards = (
        np.zeros(table.n_taxa),
        [shard for shard in table.shards if shard.source.n_missing],
    )
    for shard, own in zip(
        shards, executor.map(_missing_in, [(each,) for each in shards]), strict=True
    ):
        counts[shard.taxa] += own
    return counts


def _missing_in(shard: Shard) -> NDArray:
    return shard.load_masked()[1].sum(axis=0)


def _listed_taxa(
    selection: Selection, missing: NDArray, options: NetworkOptions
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
    prevalence, reasons = totals.prevalence, np.full(len(totals.prevalence), "", object)
    reasons[prevalence < tuning.FEWEST_SIGHTINGS] = (
        f"in fewer than {tuning.FEWEST_SIGHTINGS} samples"
    )
    reasons[missing > tuning.MOST_MISSING_SHARE * selection.table.n_samples] = (
        "too many missing cells"
    )
    order = np.lexsort((-totals.by_taxon, -prevalence))
    eligible = reasons == ""
    reasons[order[eligible[order]][options.max_taxa :]] = f"max-taxa {options.max_taxa}"
    if (count := int((reasons == "").sum())) < (least := tuning.FEWEST_CORRELATED[0]):
        raise InputError(
            f"a network needs {least} taxa that are in {tuning.FEWEST_SIGHTINGS} samples or more, "
            f"and there are {count}"
        )
    nodes = taxa["node"].to_numpy()
    taxa = taxa.assign(
        total=lookup(totals.by_taxon, nodes, np.nan),
        prevalence=pd.Series(prevalence, dtype="Int64").reindex(nodes).array,
        reason=np.where(nodes < 0, taxa["reason"], reasons[nodes]),
    )
    return taxa.reset_index(drop=True), int(eligible.sum())


@dataclass(frozen=True)
class _Samples:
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
    ) -> "_Samples":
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


def _edges(
    correlations: NDArray, scores: NDArray, options: NetworkOptions
) -> tuple[NDArray, pd.DataFrame]:
    """Their ends (2, edges) and their columns, the strongest first.

    A pair that is too weak, or whose test and correlation differ in sign, counts as no discovery.
    """
    ends = np.array(np.triu_indices(len(scores), 1))
    correlation, scores = correlations[*ends].round(4), scores[*ends]
    eligible = (np.abs(correlation) >= options.min_correlation) & (correlation * scores > 0)
    p = np.where(eligible, p_values(scores), 1)
    edges = pd.DataFrame({"correlation": correlation, "p_value": p, "q_value": q_values(p)})
    edges = edges[edges["q_value"] <= options.fdr].sort_values(
        "correlation", key=lambda r: -r.abs(), kind="stable"
    )
    return ends[:, edges.index], edges.reset_index(drop=True)

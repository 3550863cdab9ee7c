"""Following a stored result over time, by its taxon blocks or by the clades of its table."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.analysis.clades import clade_levels
from dcolbm.analysis.dynamics import dynamics
from dcolbm.analysis.influences import Nodes
from dcolbm.arrays import lookup
from dcolbm.errors import InputError, examples
from dcolbm.io.lineages import RANKS
from dcolbm.options import DynamicsOptions
from dcolbm.pipeline.assign import fitted_rows, open_for, taxon_nodes
from dcolbm.pipeline.comparing import merged_metadata
from dcolbm.results.dynamics import OTHER_TAXA, DynamicsResult
from dcolbm.results.result import Result
from dcolbm.store.backend import is_url


def follow(model: Result, options: DynamicsOptions) -> DynamicsResult:
    if options.table and not options.rank:
        raise InputError("--table is read only for the clades of a --rank")
    metadata = merged_metadata(model, options.metadata)
    return dynamics(model, metadata, options, _clades(model, options) if options.rank else None)


def _clades(model: Result, options: DynamicsOptions) -> Nodes:
    """The most abundant, and then all the other fitted taxa as one."""
    _ = model.reads  # A model of version 1 has none, and says so.
    levels = {rank: (codes, names) for rank, codes, names in clade_levels(model) if rank in RANKS}
    if options.rank not in levels or (levels[options.rank][0] < 0).all():
        raise InputError(
            f"--rank: the fitted taxa have no {options.rank}. That takes lineages that reach it, "
            "and a fit that did not sum them above it"
        )
    codes, lineages = levels[options.rank]
    totals = np.bincount(codes + 1, model.heatmap.moments[:, 0], len(lineages) + 1)[1:]
    kept = np.argsort(-totals, kind="stable")[: min(tuning.CLADE_NODES, np.count_nonzero(totals))]
    groups = pd.Index(kept).get_indexer(codes) % (len(kept) + 1)
    taxa = [*lineages[kept], "all other taxa"][: groups.max() + 1]
    ids = _short_names(lineages[kept]) + [OTHER_TAXA] * (len(taxa) - len(kept))
    return Nodes(str(options.rank), ids, taxa, _shares(model, groups, options.table))


def _short_names(lineages: NDArray) -> list[str]:
    """Each one's last name; with the one above, or else with all, where that is not its own."""
    ranks = pd.Series(lineages).str.replace(";+", ";", regex=True).str.split(";")
    names = ranks.str[-1]
    for above in (ranks.str[-2].fillna(""), pd.Series(lineages)):
        names = names.mask(names.duplicated(keep=False), ranks.str[-1] + " (" + above + ")")
    return list(names)


def _shares(model: Result, groups: NDArray, table: tuple[str, ...]) -> NDArray:
    """Of each fitted sample's reads, in these groups of the fitted taxa."""
    provenance = model.record.provenance
    if not table and not all(is_url(each) or Path(each).exists() for each in provenance.data):
        raise InputError(
            f"--rank reads the fitted table again, and {examples(provenance.data)} is not here: "
            "name it in --table"
        )
    reading = replace(provenance.settings, taxonomy=None, tree=None, metadata=None)
    with open_for(model, table or provenance.data, reading) as dataset:
        samples = lookup(model.sample_axis.nodes, fitted_rows(model, dataset))
        of_taxon = lookup(groups, taxon_nodes(model, dataset)[0], absent=groups.max() + 1)
        by_group = np.vstack(
            [each.toarray() for each in dataset.table.summed(of_taxon, groups.max() + 2)]
        )
    sums = np.zeros((len(model.sample_axis.labels), groups.max() + 1))
    sums[samples[samples >= 0]] = by_group[samples >= 0, :-1]
    if (lacking := ~sums.any(axis=1)).any():
        raise InputError(
            f"the table is not the one that was fitted: it lacks {lacking.sum():,} samples, such "
            f"as {examples(model.fitted_samples['sample_id'][lacking])}. Name that one in --table"
        )
    return sums / sums.sum(axis=1, keepdims=True)

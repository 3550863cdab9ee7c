"""From a table or a store to the network of its taxa's correlations."""

import logging
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.arrays import IntegerArray

from dcolbm.analysis.modules import agreement, module_table, taxon_blocks
from dcolbm.data.selection import select
from dcolbm.inference.gram import moments
from dcolbm.model.contrasts import q_values
from dcolbm.model.cooccurrence import p_values, pair_scores
from dcolbm.model.sparcc import sparcc
from dcolbm.options import NetworkOptions
from dcolbm.parallel.choosing import computing
from dcolbm.parallel.executor import Executor
from dcolbm.pipeline.correlated import Samples, listed_taxa, refuse_pseudocounts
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
        refuse_pseudocounts(selection)
        taxa, n_eligible = listed_taxa(selection, options, executor)
        nodes = taxa[taxa["reason"] == ""]
        ids = nodes["taxon_id"].to_numpy()
        blocks = {"taxon_block": taxon_blocks(model, ids, options.rank).array} if model else {}
        table = selection.table.with_taxa(np.isin(np.arange(selection.table.n_taxa), nodes["node"]))
        samples = Samples.of(table, dataset, selection, options, executor)
        # The work is in the table's own order of taxa, so that the file's has no say.
        found = _correlated(samples, options, executor).listed(np.argsort(nodes["node"].to_numpy()))
        inputs = provenance(several(data), dataset, selection, options)

    degrees = pd.array(np.bincount(found.ends.ravel(), minlength=len(ids)), "Int64")
    own = pd.DataFrame({"module": found.modules, "degree": degrees, **blocks}, nodes.index)
    sources, targets = ids[np.sort(found.ends, axis=0)]
    shared, compared = agreement(own) if model else (None, {})
    counts = {"n_taxa_eligible": n_eligible, "n_samples": len(samples.strata)}
    return NetworkResult(
        correlations=pd.DataFrame(found.correlations, pd.Index(ids, name="taxon_id"), ids),
        edges=pd.DataFrame({"source": sources, "target": targets}).join(found.edges),
        taxa=taxa[["taxon_id"]].join([own, taxa.drop(columns=["taxon_id", "node"])]),
        modules=module_table(nodes.join(own), found.ends, found.edges["correlation"].to_numpy()),
        agreement=shared,
        facts=counts | {"samples_left_out": samples.left_out} | compared,
        options=options,
        provenance=inputs,
    )


@dataclass(frozen=True)
class _Correlated:
    correlations: NDArray
    ends: NDArray  # (2, edges)
    edges: pd.DataFrame  # their other columns
    modules: IntegerArray  # from 1, the largest first

    def listed(self, rows: NDArray) -> "_Correlated":
        """With each taxon moved to its row."""
        order = np.argsort(rows)
        square = self.correlations[np.ix_(order, order)]
        return _Correlated(square, rows[self.ends], self.edges, self.modules[order])


def _correlated(samples: Samples, options: NetworkOptions, executor: Executor) -> _Correlated:
    n_taxa = samples.table.n_taxa
    _log.info("Correlating %s taxa", f"{n_taxa:,}")
    by_size = moments(samples.table, samples.scales, samples.strata, executor)
    by_study = by_size.pooled(samples.studies)
    correlations = sparcc(by_study.covariance()).round(4)
    ends, edges = _edges(correlations, pair_scores(by_size, by_study), options)

    _log.info("Finding modules among %s edges", f"{len(edges):,}")
    linked = surely_linked(ends, edges["p_value"].to_numpy(), n_taxa, options.fdr)
    labels = modules(ends, edges["correlation"].to_numpy(), linked, options.seed, executor)
    numbers, placed = pd.array([None] * n_taxa, "Int64"), labels[labels >= 0]
    numbers[labels >= 0] = 1 + largest_first(placed)[placed]
    return _Correlated(correlations, ends, edges, numbers)


def _edges(
    correlations: NDArray, scores: NDArray, options: NetworkOptions
) -> tuple[NDArray, pd.DataFrame]:
    """Their ends (2, edges) and their columns, the strongest first.

    A pair that is too weak, or whose test and correlation differ in sign, counts as no discovery.
    """
    ends = np.array(np.triu_indices(len(scores), 1))
    correlation, scores = correlations[*ends], scores[*ends]
    eligible = (np.abs(correlation) >= options.min_correlation) & (correlation * scores > 0)
    p = np.where(eligible, p_values(scores), 1)
    edges = pd.DataFrame({"correlation": correlation, "p_value": p, "q_value": q_values(p)})
    edges = edges[edges["q_value"] <= options.fdr].sort_values(
        "correlation", key=lambda r: -r.abs(), kind="stable"
    )
    return ends[:, edges.index], edges.reset_index(drop=True)

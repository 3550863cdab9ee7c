"""Placing new samples in a fitted model's blocks, without a refit."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csr_array
from scipy.special import softmax

from dcolbm.api import filters
from dcolbm.api.inputs import Data, as_store
from dcolbm.api.job import check_counts
from dcolbm.api.studies import study_names
from dcolbm.api.workspace import workspace
from dcolbm.engine.executor import Executor
from dcolbm.engine.survey import survey
from dcolbm.errors import InputError, examples
from dcolbm.io.lineages import RANKS
from dcolbm.io.orientation import Known
from dcolbm.model.depth import read_depths
from dcolbm.model.misfit import misfit
from dcolbm.options import InputOptions
from dcolbm.results.files import save_assignment
from dcolbm.results.folder import check_free
from dcolbm.results.model import Model
from dcolbm.results.stored import load_model
from dcolbm.store.store import Store
from dcolbm.store.view import View

_PRIOR_SAMPLES = 10  # A new study's effects are shrunk as if by so many samples without any.
_STEPS = 20
_MOST_UNKNOWN = 0.5


def assign(
    model: Model | str | Path,
    data: Data,
    out: str | Path | None = None,
    *,
    overwrite: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """Each new sample's `block` and `probability`, and whether it `fits` any block at all.

    `unknown_share` is the share of its reads in taxa that the model has no block for.
    """
    model = model if isinstance(model, Model) else load_model(model)
    if "table" in model.taxon_axis.ids:
        raise InputError("new samples can't be placed in a collection, whose tables share no taxa")
    if out is not None:
        check_free(out, overwrite)
    known = Known(set(model.taxa["taxon_id"]))
    with (
        workspace(None, None) as folder,
        as_store([data], InputOptions.of(options), folder, known) as store,
    ):
        check_counts(store, type(model.law))
        table = _assigned(model, store)
    if out is not None:
        save_assignment(table, Path(out), overwrite)
    return table


def _assigned(model: Model, store: Store) -> pd.DataFrame:
    nodes, ignored = _nodes(model, store)
    if (nodes < 0).all():
        raise InputError(
            f"none of its taxa ({examples(store.taxa)}) is in the model "
            f"({examples(model.taxa['taxon_id'])})"
        )
    view = View(store.view.grouped(nodes).shards, len(model.taxon_axis.labels))
    depth, relevant, usable = (
        survey(each, Executor()).sample_totals
        for each in (store.view, store.view.with_taxa(~ignored), view)
    )
    placed = usable > 0
    unknown = 1 - usable / np.where(relevant > 0, relevant, np.nan)
    table = store.samples.assign(block=pd.NA, probability=np.nan, fits=False)
    table = table.astype({"block": "Int64"})
    if placed.any():
        eta, misfits = _place(
            model, view.with_samples(placed), _studies(model, store, placed)[placed]
        )
        table.loc[placed, "block"] = model.sample_axis.numbers[eta.argmax(axis=1)]
        table.loc[placed, "probability"] = eta.max(axis=1).round(6)
        limit = model.summary["misfit_limit"] or np.inf
        table.loc[placed, "fits"] = (misfits <= limit) & (unknown[placed] <= _MOST_UNKNOWN)
    reason = np.where(placed, "", np.where(depth > 0, "no reads in known taxa", "no reads"))
    return table.assign(
        unknown_share=np.maximum(unknown, 0).round(6), depth=depth, reason=reason.astype(object)
    )


def _nodes(model: Model, store: Store) -> tuple[NDArray, NDArray]:
    """Each taxon's node in the model or -1, and whether the fit's filters leave it out."""
    options = model.summary["options"]
    rows = pd.Index(model.taxa["taxon_id"]).get_indexer(store.taxa)
    nodes = np.append(model.taxon_axis.nodes, -1)[rows]
    reasons = np.append(model.taxa["reason"].to_numpy(object), "")[rows]
    ignored = np.array(
        [reason.startswith(("exclude-taxa", "min-prevalence")) for reason in reasons]
    )
    if store.ranks.shape[1]:
        for name in filters.names(options.get("exclude_taxa", ())):
            ignored |= (rows < 0) & filters.within(store, name)
    if (rank := options.get("rank")) and rank in store.ranks:
        clades = filters.collapsed(store, RANKS.index(rank))
        by_lineage = pd.Index(model.fitted_taxa["taxon_id"]).get_indexer(clades)
        nodes = np.where((nodes < 0) & ~ignored, by_lineage, nodes)
    return nodes, ignored


def _studies(model: Model, store: Store, placed: NDArray) -> pd.Series:
    """By the column that the fit adjusted for or, without that, the batch."""
    column = model.summary.get("adjusted_for")
    if column and column in store.metadata:
        return study_names(store, column, placed)
    fitted = model.sample_axis.nodes >= 0
    if column:  # A sample that was fitted keeps its study.
        names = np.array(model.summary["studies"], object)[model.scales.studies]
        known = model.sample_axis.ids[fitted].assign(study=names)
        return store.samples.merge(known, how="left")["study"].fillna(store.samples["batch"])
    return store.samples["batch"]


@dataclass(frozen=True)
class _Samples:
    """All that placing needs of the new samples."""

    sums: NDArray  # Σ x in each taxon block
    missing: csr_array
    totals: csr_array  # Σ x, (studies, taxa)


def _measure(model: Model, view: View, studies: NDArray) -> _Samples:
    law, sums, missing = model.law, [], []
    totals = csr_array((studies.max() + 1, view.n_taxa))
    for shard, own in zip(view.shards, view.per_shard(studies), strict=True):
        table, absent = shard.load_masked()
        depths = read_depths(table, shard.counts, law.reference_depth)
        taxa, shape = shard.taxa[table.indices], (table.shape[0], view.n_taxa)
        values = law.values(table, table.sum(axis=1), depths) * model.scales.weights[taxa]
        x = csr_array((values.astype(float), taxa, table.indptr), shape)
        sums.append((x @ model.taxon_axis.memberships).toarray())
        missing.append(csr_array((absent.data, shard.taxa[absent.indices], absent.indptr), shape))
        totals += (
            csr_array((np.ones(len(own)), (own, np.arange(len(own)))), (totals.shape[0], len(own)))
            @ x
        )
    return _Samples(np.vstack(sums), sparse.vstack(missing, format="csr"), totals)


def _place(model: Model, view: View, names: pd.Series) -> tuple[NDArray, NDArray]:
    """Memberships and misfits. A study that the fit never saw gets taxon effects of its own."""
    law, scales, tau = model.law, model.scales, model.taxon_axis.memberships.astype(float)
    studies, distinct = pd.factorize(names)
    new = _measure(model, view, studies)
    gain, cost = law.coefficients(model.alpha)
    masses = np.bincount(scales.studies, scales.sample_margins)
    usual, prior = (
        scales.margins @ (masses / masses.sum()),
        _PRIOR_SAMPLES * scales.sample_margins.mean(),
    )
    fitted = model.summary.get("studies", [])
    eta, exposure = np.zeros((len(studies), gain.shape[1])), np.zeros_like(new.sums)
    for study, name in enumerate(distinct):
        rows = np.flatnonzero(studies == study)
        sums, missing, margins = new.sums[rows], new.missing[rows], usual
        if name in fitted:
            margins = scales.margins[:, [fitted.index(name)]].toarray()[:, 0]
            # Any taxon that the study had not shown takes its usual level.
            margins = np.where(
                (margins == 0) & (new.totals[[study]].toarray()[0] > 0), usual, margins
            )
        for _ in range(_STEPS if fitted and name not in fitted else 1):
            v = (
                sums.sum(axis=1) / np.maximum(1 - missing @ margins, 0.01)
                if law.margins
                else np.ones(len(rows))
            )
            exposure[rows] = v[:, None] * (
                margins @ tau - (missing @ (tau * margins[:, None])).toarray()
            )
            logits = sums @ gain - exposure[rows] @ cost + np.log(model.sample_axis.proportions)
            eta[rows] = softmax(logits, axis=1)
            expected = tau @ (model.alpha @ (v @ eta[rows]))
            margins = (new.totals[[study]].toarray()[0] + prior * usual) / (expected + prior)
    return eta, misfit(law, new.sums, exposure, model.alpha, eta.argmax(axis=1))

"""Placing new samples in a fitted model's blocks, without a refit."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm.api import filters
from dcolbm.api.inputs import Data, as_store
from dcolbm.api.job import check_counts
from dcolbm.api.placing import memberships
from dcolbm.api.studies import study_names
from dcolbm.api.workspace import workspace
from dcolbm.engine.executor import Executor
from dcolbm.engine.survey import survey
from dcolbm.errors import InputError, examples
from dcolbm.io.grid import key
from dcolbm.io.lineages import RANKS
from dcolbm.io.orientation import Known
from dcolbm.options import InputOptions
from dcolbm.results.files import save_assignment
from dcolbm.results.folder import check_free
from dcolbm.results.model import Model
from dcolbm.results.stored import load_model
from dcolbm.store.store import Store
from dcolbm.store.view import View

_log = logging.getLogger(__name__)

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
    if out is not None:
        check_free(out, overwrite)
    with opened_for(model, data, options) as store:
        check_counts(store, type(model.law))
        table = _assigned(model, store)
    if out is not None:
        save_assignment(table, Path(out), overwrite)
    return table


@contextmanager
def opened_for(model: Model, data: Data, options: dict[str, Any]) -> Iterator[Store]:
    """`data` as a store. The model's taxa show a table's orientation."""
    if "table" in model.taxon_axis.ids:
        raise InputError("a collection's tables share no taxa, so its blocks fit no other table")
    known = Known(set(model.taxa["taxon_id"]))
    with (
        workspace(None, None) as folder,
        as_store([data], InputOptions.of(options), folder, known) as store,
    ):
        yield store


def _assigned(model: Model, store: Store) -> pd.DataFrame:
    if model.summary["misfit_limit"] is None:
        _log.warning("For a cut model, `fits` goes by the unknown taxa alone")
    if {"sample_covariates", "sample_distances"} & model.summary["options"].keys():
        _log.warning("The samples are placed by their reads alone, without the fit's covariates")
    nodes, ignored = nodes_of(model, store)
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
        eta, misfits = memberships(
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


def nodes_of(model: Model, store: Store) -> tuple[NDArray, NDArray]:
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
    if column and key(column) in map(key, store.described_samples):
        return study_names(store, column, placed)
    fitted = model.sample_axis.nodes >= 0
    if column:  # A sample that was fitted keeps its study.
        names = np.array(model.summary["studies"], object)[model.scales.studies]
        known = model.sample_axis.ids[fitted].assign(study=names)
        studies = store.samples.merge(known, how="left")["study"]
        if studies[placed].isna().any():
            _log.warning(
                "No metadata gives the samples' %s, so they are taken as one new study", column
            )
        return studies.fillna(store.samples["batch"])
    return store.samples["batch"]

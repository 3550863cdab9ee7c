"""Fitting several tables as a collection."""

import logging
import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm.api import holdout
from dcolbm.api.assemble import Inputs, model_of, provenance
from dcolbm.api.compute import computing
from dcolbm.api.inputs import Data, as_store
from dcolbm.api.job import goal_of, law_of
from dcolbm.api.selection import Selection, select
from dcolbm.api.studies import study_names
from dcolbm.api.workspace import workspace
from dcolbm.engine.executor import Executor
from dcolbm.engine.survey import survey
from dcolbm.errors import InputError
from dcolbm.joint.groups import Fitter, Group
from dcolbm.joint.partition import dissimilarities, partition
from dcolbm.joint.tables import FREE_AXES, Member, Variant
from dcolbm.model.laws import Law
from dcolbm.options import CollectionOptions
from dcolbm.results.collection import Collection
from dcolbm.results.folder import check_free
from dcolbm.results.model import Model
from dcolbm.search.calibrate import measure_noise
from dcolbm.store.store import Store
from dcolbm.store.view import View

_log = logging.getLogger(__name__)

_IN_MEMORY = 2_000_000  # non-zeros


@dataclass(frozen=True)
class _Table:
    name: str
    taxa: NDArray  # which of the selection's taxa it has reads of
    samples: NDArray  # which of the store's samples are its own
    view: View


def collection(
    *data: Data, out: str | Path | None = None, overwrite: bool = False, **options: Any
) -> Collection:
    """Fit table files, or the batches of a store, with shared block parameters.

    The options are those of `dcolbm collection`, with underscores.
    """
    settings, started = CollectionOptions.of(options), time.perf_counter()
    variants = _variants(settings, law_of(settings))
    if out is not None:
        check_free(out, overwrite)
    with (
        workspace(out, settings.scratch) as folder,
        as_store(list(data), settings, folder) as store,
        computing(settings, store) as executor,
    ):
        law = law_of(settings, store)
        selection = select(store, settings, executor, folder)
        names = store.samples["batch"]
        if settings.by:
            names = study_names(store, settings.by, selection.sample_nodes >= 0)
        tables = _tables(selection, names, executor)
        law, members = _calibrated(
            tables, law.for_depths(selection.totals.depths), settings, executor
        )
        goal = goal_of(settings, selection, law)
        fitter = Fitter(members, law, goal, settings.seed, settings.restarts, executor)

        everything = tuple(range(len(tables)))
        groupings = {
            v: partition(fitter, v) if settings.partition else [everything] for v in variants
        }
        joint = max(variants, key=lambda variant: fitter.score(everything, variant))
        if settings.model == "auto":
            groupings[Variant("separate")] = [(k,) for k in everything]
        scores = {
            v: sum(fitter.score(group, v) for group in groups) for v, groups in groupings.items()
        }
        best = max(scores, key=lambda variant: scores[variant])

        shared = provenance(data, store, selection, settings) | {
            "model": best.model,
            "density": best.density,
        }
        models = [
            _model(store, selection, settings, fitter, tables, group, best, shared)
            for group in groupings[best]
        ]
        summary = {
            "law": law.name,
            **asdict(law),
            "criterion": goal.criterion,
            **{
                name: sum(model.summary[name] for model in models)
                for name in ("elbo", "bicl", "icl")
            },
            "converged": all(model.summary["converged"] for model in models),
            "groups": [[tables[k].name for k in group] for group in groupings[best]],
            "group_blocks": [list(model.sums.shape) for model in models],
            "group_bicl": [model.summary["bicl"] for model in models],
            "compared": {str(variant): score for variant, score in scores.items()},
            "tables": [table.name for table in tables],
            **shared,
            "timings": {"total": round(time.perf_counter() - started, 3)},
            "dissimilarities": dissimilarities(fitter.fit(everything, joint).solution)
            .round(8)
            .tolist(),
        }
        if selection.hidden:
            parts = [_hidden_in(selection, [tables[k] for k in group]) for group in groupings[best]]
            summary["held_out"] = holdout.score(list(zip(models, parts, strict=True)))
    result = Collection(models, summary)
    if out is not None:
        result.save(out, overwrite, settings.report)
    return result


def _variants(options: CollectionOptions, law: Law) -> list[Variant]:
    if options.density and law.margins:
        raise InputError("--density is for laws without margins: margins hold the density already")
    models = list(FREE_AXES) if options.model == "auto" else [options.model]
    both = options.density is None and options.model == "auto" and not law.margins
    return [
        Variant(model, density)
        for density in ((False, True) if both else (bool(options.density),))
        for model in models
    ]


def _tables(selection: Selection, names: pd.Series, executor: Executor) -> list[_Table]:
    fitted, tables = selection.sample_nodes >= 0, []
    codes, distinct = pd.factorize(names)
    for code in pd.unique(codes[fitted]):
        view = selection.view.with_samples(codes[fitted] == code)
        if selection.view.n_cells < _IN_MEMORY:
            view = view.in_memory(masks=True)
        present = (
            survey(view, Executor() if view.shards[0].held is not None else executor).prevalence > 0
        )
        tables.append(_Table(distinct[code], present, codes == code, view.with_taxa(present)))
    if len(tables) < 2:
        raise InputError(
            "a collection needs two tables or more: name several, or split one with --by"
        )
    # Samples of no fitted table are still listed, with their reason, under the first.
    orphans = ~np.isin(codes, codes[fitted])
    tables[0] = replace(tables[0], samples=tables[0].samples | orphans)
    return tables


def _calibrated(
    tables: list[_Table], law: Law, options: CollectionOptions, executor: Executor
) -> tuple[Law, list[Member]]:
    """One φ for every fit that is compared: the typical table's. Noisier ones weigh less."""
    if not law.quasi:
        return law, [Member(table.view, np.ones(table.view.n_taxa, np.float32)) for table in tables]
    measured = list(
        executor.map(measure_noise, [(table.view, law, Executor()) for table in tables])
    )
    own = np.array([dispersion for dispersion, _ in measured])
    sizes = [table.view.n_samples for table in tables]
    typical = float(np.quantile(own, 0.5, weights=sizes, method="inverted_cdf"))
    members = [
        Member(table.view, (np.minimum(typical * weights / dispersion, 1)).astype(np.float32))
        for table, (dispersion, weights) in zip(tables, measured, strict=True)
    ]
    return replace(law, dispersion=options.dispersion or typical), members


def _nodes(selection: Selection, tables: list[_Table]) -> tuple[list[NDArray], NDArray]:
    """A group's node, or -1, for the selection's taxa in each table and the store's samples."""
    firsts = np.cumsum([0, *(table.view.n_taxa for table in tables)])
    taxa = [
        np.where(t.taxa, first + np.cumsum(t.taxa) - 1, -1)
        for t, first in zip(tables, firsts, strict=False)
    ]
    fitted = np.concatenate(
        [np.flatnonzero(t.samples & (selection.sample_nodes >= 0)) for t in tables]
    )
    samples = np.full(len(selection.sample_nodes), -1)
    samples[fitted] = np.arange(len(fitted))
    return taxa, samples


def _model(
    store: Store,
    selection: Selection,
    options: CollectionOptions,
    fitter: Fitter,
    everything: list[_Table],
    group: Group,
    variant: Variant,
    shared: dict[str, Any],
) -> Model:
    tables = [everything[k] for k in group]
    taxon_nodes, sample_nodes = _nodes(selection, tables)
    by_batch = {
        batch.name: taxa for batch, taxa in zip(store.batches, store.batch_taxa, strict=True)
    }
    nodes = [np.append(each, -1)[selection.taxon_nodes] for each in taxon_nodes]
    # A table lists its file's taxa or, if it is part of a file, those that it has reads of.
    listed = [
        np.flatnonzero(own >= 0) if options.by else by_batch[table.name]
        for table, own in zip(tables, nodes, strict=True)
    ]
    members = [np.flatnonzero(table.samples) for table in tables]

    def inputs(
        ids: pd.DataFrame, facts: pd.DataFrame, rows: list[NDArray], placed: NDArray
    ) -> Inputs:
        names = np.repeat(np.array([table.name for table in tables], object), list(map(len, rows)))
        ids, facts = (
            frame.iloc[np.concatenate(rows)].reset_index(drop=True) for frame in (ids, facts)
        )
        facts["reason"] = facts["reason"].mask((placed < 0) & (facts["reason"] == ""), "no reads")
        return Inputs(ids.assign(table=names), facts, placed)

    placed = np.concatenate([own[rows] for own, rows in zip(nodes, listed, strict=True)])
    pooled = ["total", "prevalence"]  # These are sums over all the tables.
    taxa = inputs(
        store.taxa.to_frame(index=False), selection.taxon_facts.drop(columns=pooled), listed, placed
    )
    samples = inputs(
        store.samples, selection.sample_facts, members, sample_nodes[np.concatenate(members)]
    )
    metadata = store.metadata.iloc[np.concatenate(members)].assign(
        table=samples.ids["table"].to_numpy()
    )
    found = fitter.fit(group, variant)
    goal = fitter.goal.within(*found.solution.problem.shape)
    summary = shared | {"studies": [table.name for table in tables]}
    return model_of(found, goal, taxa, samples, metadata, summary)


def _hidden_in(selection: Selection, tables: list[_Table]) -> holdout.Hidden:
    """The held-out cells that lie in these tables, by the group's nodes."""
    assert selection.hidden is not None
    hidden, (taxon_nodes, sample_nodes) = selection.hidden, _nodes(selection, tables)
    in_store = np.append(np.flatnonzero(selection.sample_nodes >= 0), -1)[hidden.samples]
    taxa = np.full(len(in_store), -1)
    for table, nodes in zip(tables, taxon_nodes, strict=True):
        own = table.samples[in_store] & (in_store >= 0)
        taxa[own] = np.append(nodes, -1)[hidden.taxa[own]]
    return replace(hidden, taxa=taxa, samples=np.append(sample_nodes, -1)[in_store])

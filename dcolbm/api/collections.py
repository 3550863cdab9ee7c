"""Fitting several tables as a collection."""

import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

from dcolbm.api import scoring
from dcolbm.api.assemble import provenance
from dcolbm.api.compute import computing
from dcolbm.api.inputs import Data, as_store
from dcolbm.api.job import goal_of, law_of
from dcolbm.api.parts import group_model, hidden_in, split
from dcolbm.api.selection import select
from dcolbm.api.studies import study_names
from dcolbm.api.workspace import workspace
from dcolbm.errors import InputError
from dcolbm.joint.groups import Fitter
from dcolbm.joint.partition import dissimilarities, partition
from dcolbm.joint.tables import FREE_AXES, Variant, calibrated_members
from dcolbm.model.laws import Law
from dcolbm.options import CollectionOptions
from dcolbm.results.collection import Collection
from dcolbm.results.folder import check_free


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
        tables = split(store, selection, names, settings.by is None, executor)
        law, members = calibrated_members(
            [table.view for table in tables],
            law.for_depths(selection.totals.depths),
            settings.dispersion,
            executor,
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
            group_model(store, selection, names, fitter, tables, group, best, shared)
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
            parts = [hidden_in(selection, [tables[k] for k in group]) for group in groupings[best]]
            summary["held_out"] = scoring.score(list(zip(models, parts, strict=True)))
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

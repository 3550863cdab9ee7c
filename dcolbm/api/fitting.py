"""The main job: from a table or a store to a model."""

import time
import zlib
from dataclasses import fields, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from dcolbm import __version__
from dcolbm.api.compute import computing, memory_limit
from dcolbm.api.inputs import Data, as_store
from dcolbm.api.job import Job, law_of, plan_of, prepare_job
from dcolbm.api.workspace import checkpoints, workspace
from dcolbm.options import FitOptions, SearchOptions
from dcolbm.results.folder import check_free
from dcolbm.results.model import Model
from dcolbm.results.succession import succeeding
from dcolbm.search.search import search


def fit(
    data: Data,
    out: str | Path | None = None,
    *,
    overwrite: bool = False,
    earlier: Model | None = None,
    notes: dict[str, Any] | None = None,
    **options: Any,
) -> Model:
    """Co-cluster a table file, a store or an object in memory. Any result goes to `out` too.

    The options are those of `dcolbm fit`, with underscores: `law="bernoulli"`, `sample_blocks=8`,
    `workers=4`. `scheduler` also takes a `distributed.Client`.

    The search starts from an `earlier` model, if one is given, and its blocks keep their numbers.
    `notes` go into the summary.
    """
    settings = FitOptions.of(options)
    law_of(settings), memory_limit(settings)  # Refuse bad options before a long read.
    if out is not None:
        check_free(out, overwrite)
    clock = {"start": time.perf_counter()}
    with workspace(out, settings.scratch) as folder, as_store([data], settings, folder) as store:
        clock["read"] = time.perf_counter()
        with computing(settings, store) as executor:
            job = prepare_job(store, settings, executor, folder, earlier)
            plan = plan_of(job, settings)
            if out is not None:
                plan = replace(plan, checkpoints=checkpoints(folder, *_identity(job, settings)))
            clock["prepare"] = time.perf_counter()
            found = search(job.problem, job.goal, plan)
            clock["search"] = time.perf_counter()
            model = job.model(data, found, plan, settings)
        model = succeeding(model, earlier) if earlier else model
        model.summary.update(notes or {})
        model.summary["timings"] = {b: round(clock[b] - clock[a], 3) for a, b in pairwise(clock)}
        if out is not None:
            model.save(out, overwrite, settings.report)
    return model


def _identity(job: Job, options: FitOptions) -> tuple[object, ...]:
    """All that a search depends on. Where it runs is no part of that."""
    problem, related = job.problem, job.related
    arrays = [
        problem.effects.margins.data,
        problem.taxon_design.data,
        problem.layout.design.data,
        problem.layout.studies,
    ]
    arrays += [array for shard in problem.view.shards for array in (shard.rows, shard.columns)]
    if job.warm:
        arrays += [job.warm.tau, job.warm.eta]
    if related:
        arrays += [related.hierarchy.parents, related.hierarchy.lengths, related.leaves]
    return (
        __version__,
        problem.law,
        job.goal,
        [getattr(options, each.name) for each in fields(SearchOptions)],
        options.phylo_prior,
        options.restarts,
        [shard.stored.group.checksums for shard in problem.view.shards],
        [zlib.crc32(np.ascontiguousarray(array).data) for array in arrays],
    )

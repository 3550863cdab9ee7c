"""The main job: from a table or a store to a model."""

import logging
import time
import zlib
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from dcolbm import __version__
from dcolbm.api import holdout
from dcolbm.api.ancestry import Ancestry, ancestry
from dcolbm.api.assemble import Job, assemble
from dcolbm.api.compute import computing, memory_limit
from dcolbm.api.covariates import priors
from dcolbm.api.inputs import Data, as_store
from dcolbm.api.selection import Selection, select
from dcolbm.api.workspace import checkpoints, workspace
from dcolbm.engine.executor import Executor
from dcolbm.engine.problem import TAXA, Problem
from dcolbm.engine.stochastic import Stochastic
from dcolbm.errors import InputError, examples
from dcolbm.model.laws import LAWS, Law
from dcolbm.model.priors import Prior
from dcolbm.options import FitOptions, ModelOptions, SearchOptions
from dcolbm.results.folder import check_free
from dcolbm.results.model import Model
from dcolbm.search.calibrate import calibrated
from dcolbm.search.climb import Goal
from dcolbm.search.search import Plan, search
from dcolbm.store.store import Store

_log = logging.getLogger(__name__)

_STOCHASTIC_FROM = 50_000_000  # non-zeros


def fit(
    data: Data, out: str | Path | None = None, *, overwrite: bool = False, **options: Any
) -> Model:
    """Co-cluster a table file or a store, and write the result to `out` if that is given.

    The options are those of `dcolbm fit`, with underscores: `law="bernoulli"`, `sample_blocks=8`,
    `workers=4`. `scheduler` also takes a `distributed.Client`.
    """
    settings = FitOptions.of(options)
    law_of(settings), memory_limit(settings)  # Refuse bad options before a long read.
    if out is not None:
        check_free(out, overwrite)
    clock = {"start": time.perf_counter()}
    with workspace(out, settings.scratch) as folder, as_store(data, settings, folder) as store:
        clock["read"] = time.perf_counter()
        with computing(settings, store) as executor:
            job = prepare_job(store, settings, executor, folder)
            plan = plan_of(job, settings)
            if out is not None:
                plan = replace(plan, checkpoints=checkpoints(folder, *_identity(job, settings)))
            clock["prepare"] = time.perf_counter()
            found = search(job.problem, job.goal, plan)
            clock["search"] = time.perf_counter()
        model = assemble(job, found, plan, settings, clock)
        if job.selection.hidden:
            scores = holdout.score(model, job.selection.hidden, job.selection.totals)
            model.summary["held_out"] = scores
            _log.info("Held-out deviance %.5g, AUC %.4f", scores["deviance"], scores["auc"])
        if out is not None:
            model.save(out, overwrite)
    return model


def prepare_job(store: Store, options: FitOptions, executor: Executor, folder: Path) -> Job:
    """Everything that a search needs, from the store and the options."""
    law = law_of(options, store)
    selection = select(store, options, executor, folder)
    related = ancestry(store, selection, options.rank)
    chosen = priors(store, selection, related, options)
    law = law.for_depths(selection.totals.depths)
    goal = goal_of(options, selection, law)
    problem = calibrated(selection.view, law, executor, options.dispersion, chosen)
    return Job(store, selection, related, problem, goal)


def law_of(options: ModelOptions, store: Store | None = None) -> Law:
    kind = LAWS[options.law]
    if options.dispersion is not None and not kind.quasi:
        raise InputError(f"--dispersion is for the hellinger law, not {kind.name}")
    if not options.margins and kind.quasi:
        raise InputError("--no-margins is for the poisson law: hellinger always has margins")
    others = [batch.name for batch in store.batches if not batch.counts] if store else []
    if kind.needs_counts and others:
        raise InputError(
            f"the {kind.name} law needs read counts, and {examples(others)} holds proportions or "
            "other values that are not whole numbers. Use --law hellinger or bernoulli"
        )
    return kind() if options.margins else kind(margins=False)


def goal_of(options: ModelOptions, selection: Selection, law: Law) -> Goal:
    least, most = [], []
    for name, fixed, n_nodes in (
        ("taxon", options.taxon_blocks, selection.view.n_taxa),
        ("sample", options.sample_blocks, selection.view.n_samples),
    ):
        if fixed and fixed > n_nodes:
            raise InputError(f"--{name}-blocks is {fixed}, but only {n_nodes} can be fitted")
        least.append(fixed or 1)
        most.append(fixed or min(options.max_blocks, n_nodes))
    toll = law.toll(selection.view.n_samples)
    return Goal(options.criterion, (least[0], least[1]), (most[0], most[1]), toll)


def plan_of(job: Job, options: FitOptions) -> Plan:
    related, problem = job.related, job.problem
    if related is None and (options.init == "tree" or options.phylo_prior):
        flag = "--phylo-prior" if options.phylo_prior else "--init tree"
        raise InputError(f"{flag} needs --tree, or lineages in the table or in --taxonomy")
    plain = type(problem.priors[TAXA]) is Prior
    if options.phylo_prior and not plain:
        raise InputError("give --phylo-prior or covariates of the taxa, not both")
    return Plan(
        options.seed,
        options.restarts,
        spectral=options.init != "tree",
        levels=related.levels if related and options.init != "spectral" else None,
        tree_prior=related.hierarchy
        if related and plain and options.phylo_prior is not False
        else None,
        stochastic=_stochastic(problem, related, options.method),
    )


def _stochastic(problem: Problem, related: Ancestry | None, method: str) -> Stochastic | None:
    if method == "exact" or (method == "auto" and problem.view.n_cells < _STOCHASTIC_FROM):
        return None
    return Stochastic(related.hierarchy.order() if related else np.arange(problem.shape[TAXA]))


def _identity(job: Job, options: FitOptions) -> tuple[object, ...]:
    """All that a search depends on. Where it runs is no part of that."""
    problem, related = job.problem, job.related
    arrays = [problem.taxon_terms.data, problem.layout.design.data, problem.layout.studies]
    arrays += [array for shard in problem.view.shards for array in (shard.rows, shard.columns)]
    if related:
        arrays += [related.hierarchy.parents, related.hierarchy.lengths, related.leaves]
    return (
        __version__,
        problem.law,
        job.goal,
        [getattr(options, each.name) for each in fields(SearchOptions)],
        options.phylo_prior,
        [shard.stored.group.checksums for shard in problem.view.shards],
        [zlib.crc32(np.ascontiguousarray(array).data) for array in arrays],
    )

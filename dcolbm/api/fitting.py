"""The main job: from a table or a store to a model."""

import logging
import time
from pathlib import Path
from typing import Any

from dcolbm.api.assemble import assemble
from dcolbm.api.compute import computing, memory_limit
from dcolbm.api.inputs import Data, as_store
from dcolbm.api.selection import Selection, select
from dcolbm.errors import InputError, examples
from dcolbm.model.laws import LAWS, Law
from dcolbm.options import FitOptions, ModelOptions
from dcolbm.results.folder import check_free
from dcolbm.results.model import Model
from dcolbm.search.calibrate import calibrated
from dcolbm.search.climb import Goal
from dcolbm.search.search import search
from dcolbm.store.store import Store

_log = logging.getLogger(__name__)


def fit(
    data: Data, out: str | Path | None = None, *, overwrite: bool = False, **options: Any
) -> Model:
    """Co-cluster a table file or a store, and write the result to `out` if that is given.

    The options are those of `dcolbm fit`, with underscores: `law="bernoulli"`, `sample_blocks=8`,
    `workers=4`. `scheduler` also takes a `distributed.Client`.
    """
    settings = FitOptions.of(options)
    law = _law(settings)
    memory_limit(settings)
    scratch = settings.scratch
    if out is not None:
        check_free(out, overwrite)
        if scratch is None and settings.scheduler is not None:
            # Other machines are likelier to see the result's folder than this one's /tmp.
            scratch = next(path for path in Path(out).resolve().parents if path.exists())

    clock = {"start": time.perf_counter()}
    with as_store(data, settings, scratch) as store:
        clock["read"] = time.perf_counter()
        _check_counts(store, law)
        with computing(settings, store.view.n_cells) as executor:
            selection = select(store, settings, executor)
            goal = _goal(settings, selection)
            law = law.for_depths(selection.totals.depths)
            problem = calibrated(selection.view, law, executor, settings.dispersion)
            clock["prepare"] = time.perf_counter()
            found = search(problem, goal, settings.seed, settings.restarts)
            clock["search"] = time.perf_counter()
        model = assemble(store, selection, problem, goal, found, settings, clock)
    if out is not None:
        model.save(out, overwrite)
    return model


def _law(options: ModelOptions) -> Law:
    kind = LAWS[options.law]
    if options.dispersion is not None and not kind.quasi:
        raise InputError(f"--dispersion is for the hellinger law, not {kind.name}")
    if not options.margins and kind.quasi:
        raise InputError("--no-margins is for the poisson law: hellinger always has margins")
    return kind() if options.margins else kind(margins=False)


def _check_counts(store: Store, law: Law) -> None:
    others = [batch.name for batch in store.batches if not batch.counts]
    if law.needs_counts and others:
        raise InputError(
            f"the {law.name} law needs read counts, and {examples(others)} holds proportions or "
            "other values that are not whole numbers. Use --law hellinger or bernoulli"
        )


def _goal(options: ModelOptions, selection: Selection) -> Goal:
    least, most = [], []
    for name, fixed, n_nodes in (
        ("taxon", options.taxon_blocks, selection.view.n_taxa),
        ("sample", options.sample_blocks, selection.view.n_samples),
    ):
        if fixed and fixed > n_nodes:
            raise InputError(f"--{name}-blocks is {fixed}, but only {n_nodes} can be fitted")
        least.append(fixed or 1)
        most.append(fixed or min(options.max_blocks, n_nodes))
    return Goal(options.criterion, (least[0], least[1]), (most[0], most[1]))

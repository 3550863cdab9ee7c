"""Putting what the search found together with the input's ids, as a model."""

import logging
import platform
from dataclasses import asdict
from importlib.metadata import version
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from dcolbm import __version__
from dcolbm.api.selection import Selection
from dcolbm.engine.problem import SAMPLES, TAXA, Problem
from dcolbm.options import FitOptions
from dcolbm.results.axis import Axis
from dcolbm.results.model import Model
from dcolbm.search.climb import Goal
from dcolbm.search.search import Search
from dcolbm.store.store import Store

_log = logging.getLogger(__name__)
_LIBRARIES = ("numpy", "scipy", "numba", "zarr", "dask")


def assemble(
    store: Store,
    selection: Selection,
    problem: Problem,
    goal: Goal,
    found: Search,
    options: FitOptions,
    clock: dict[str, float],
) -> Model:
    solution, fit = found.solution, found.solution.fit
    inputs = (
        (store.taxa.to_frame(index=False), selection.taxon_facts, selection.taxon_nodes),
        (store.samples, selection.sample_facts, selection.sample_nodes),
    )
    taxa, samples = (
        Axis(*inputs[k], solution.memberships[k], solution.labels[k], np.arange(fit.blocks[k]))
        for k in (TAXA, SAMPLES)
    )
    at_limit = [
        name
        for name, k in (("taxon", TAXA), ("sample", SAMPLES))
        if goal.least[k] < goal.most[k] == fit.blocks[k] < problem.shape[k]
    ]
    summary = {
        "law": problem.law.name,
        "taxon_blocks": fit.blocks[TAXA],
        "sample_blocks": fit.blocks[SAMPLES],
        "elbo": fit.elbo,
        "bicl": fit.bicl,
        "icl": fit.icl,
        "criterion": goal.criterion,
        "null_bicl": found.null.bicl,
        "log_likelihood": problem.constant + float(problem.law.score(fit.sums, fit.exposure).sum()),
        "converged": fit.converged,
        "at_limit": bool(at_limit),
        **asdict(problem.law),
        "n_taxa": len(taxa.nodes),
        "n_samples": len(samples.nodes),
        "n_taxa_fitted": problem.shape[TAXA],
        "n_samples_fitted": problem.shape[SAMPLES],
        **selection.summary,
        "seed": options.seed,
        "warnings": _warnings(found, at_limit, options),
        "options": {name: _plain(value) for name, value in options.changed().items()},
        "inputs": [{"batch": batch.name, **batch.source} for batch in store.batches],
        "versions": {"dcolbm": __version__, "python": platform.python_version()}
        | {name: version(name) for name in _LIBRARIES},
        "timings": {b: round(clock[b] - clock[a], 3) for a, b in pairwise(clock)},
        "elbo_history": fit.history,
    }
    for warning in summary["warnings"]:
        _log.warning(warning)
    margins, path = problem.margins.toarray()[:, 0], pd.DataFrame(found.path)
    model = Model(
        problem.law, taxa, samples, fit.sums, fit.exposure, margins, problem.weights, summary, path
    )
    return model.regrouped(taxa.numbers, samples.numbers)


def _warnings(found: Search, at_limit: list[str], options: FitOptions) -> list[str]:
    fit = found.solution.fit
    warnings = [
        f"The search stopped at the limit of {options.max_blocks} {name} blocks, and the table may "
        "support more: raise --max-blocks, or read a coarser result with `dcolbm cut`"
        for name in at_limit
    ]
    for name, asked, kept in zip(
        ("taxon", "sample"), fit.blocks, found.solution.supported, strict=True
    ):
        if kept < asked:
            warnings.append(
                f"The table supports only {kept} of the {asked} {name} blocks asked for. The rest "
                "are halves of these, and may differ by chance alone"
            )
    if not fit.converged:
        warnings.append("EM did not converge: try another --seed, or fewer blocks")
    return warnings


def _plain(value: Any) -> Any:
    return (
        value
        if isinstance(value, int | float)
        else list(value)
        if isinstance(value, tuple)
        else str(value)
    )

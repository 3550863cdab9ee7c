"""Putting what the search found together with the input's ids, as a model."""

import logging
import platform
from dataclasses import asdict, dataclass
from importlib.metadata import version
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from dcolbm import __version__
from dcolbm.api.ancestry import Ancestry
from dcolbm.api.selection import Selection
from dcolbm.engine.em import Fit
from dcolbm.engine.problem import SAMPLES, TAXA, Problem
from dcolbm.model.priors.covariates import CovariatePrior
from dcolbm.options import ModelOptions
from dcolbm.results.axis import Axis, largest_first
from dcolbm.results.model import Effects, Model
from dcolbm.search.climb import Goal
from dcolbm.search.finish import Solution
from dcolbm.search.search import Plan, Search
from dcolbm.store.store import Store

_log = logging.getLogger(__name__)
_LIBRARIES = ("numpy", "scipy", "numba", "zarr", "dask")


@dataclass(frozen=True)
class Job:
    """What is to be searched, and where it came from."""

    store: Store
    selection: Selection
    related: Ancestry | None
    problem: Problem
    goal: Goal


def assemble(
    job: Job, found: Search, plan: Plan, options: ModelOptions, clock: dict[str, float]
) -> Model:
    store, selection, goal, solution = job.store, job.selection, job.goal, found.solution
    problem, fit = solution.problem, solution.fit
    inputs = (
        (store.taxa.to_frame(index=False), selection.taxon_facts, selection.taxon_nodes),
        (store.samples, selection.sample_facts, selection.sample_nodes),
    )
    taxa, samples = (
        Axis(
            *inputs[k],
            solution.memberships[k],
            solution.labels[k],
            np.arange(fit.blocks[k]),
            shares,
        )
        for k, shares in enumerate(_shares(problem, fit))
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
        "taxon_block_toll": goal.toll,
        "ancestry": job.related and job.related.source,
        "init": found.start,
        "method": "stochastic" if plan.stochastic else "exact",
        "phylo_strength": getattr(problem.priors[TAXA], "strength", 0.0)
        if plan.tree_prior
        else None,
        "restart_agreement": found.agreement,
        "seed": plan.seed,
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
    layout = problem.layout
    effects = Effects(
        layout.weights,
        problem.margins[:, : layout.n_studies],
        problem.sample_margins,
        layout.studies,
    )
    rows = {"path": found.path, "levels": found.levels, "coefficients": _coefficients(solution)}
    tables = {name: pd.DataFrame(each) for name, each in rows.items() if each}
    tree = (job.related.tree, job.related.leaves) if job.related else None
    model = Model(
        problem.law, taxa, samples, fit.sums, fit.exposure, effects, summary, tables, tree
    )
    return model.regrouped(taxa.numbers, samples.numbers)


def _shares(problem: Problem, fit: Fit) -> list[np.ndarray]:
    """Mean memberships. A prior's first term is 1 for every node."""
    return [
        tally.prior[0] / n for tally, n in zip((fit.taxa, fit.samples), problem.shape, strict=True)
    ]


def _coefficients(solution: Solution) -> list[dict[str, Any]]:
    """The log-odds of each block against block 1, for a unit of each covariate."""
    rows = []
    for k, axis in enumerate(("taxa", "samples")):
        if isinstance(prior := solution.problem.priors[k], CovariatePrior):
            order = np.argsort(largest_first(solution.labels[k]))
            values = (prior.basis @ solution.fit.proportions[k].coefficients)[:, order]
            rows += [
                {
                    "axis": axis,
                    "term": name,
                    "block": block,
                    "reference_block": 1,
                    "coefficient": value,
                }
                for name, row in zip(prior.names, values - values[:, :1], strict=True)
                for block, value in enumerate(row, 1)
            ]
    return rows


def _warnings(found: Search, at_limit: list[str], options: ModelOptions) -> list[str]:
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

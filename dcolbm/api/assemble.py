"""Putting what a search found together with the input's ids, as a model."""

import logging
import platform
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm import __version__
from dcolbm.api.portrait import portrait
from dcolbm.api.selection import Selection
from dcolbm.engine.problem import SAMPLES, TAXA
from dcolbm.io.source import checksum
from dcolbm.model.priors.covariates import CovariatePrior
from dcolbm.options import FilterOptions
from dcolbm.results.associations import describing
from dcolbm.results.axis import Axis, largest_first
from dcolbm.results.model import Model, Scales
from dcolbm.search.climb import Goal
from dcolbm.search.finish import Solution
from dcolbm.search.search import Search
from dcolbm.store.store import Store

_log = logging.getLogger(__name__)
_LIBRARIES = ("numpy", "scipy", "numba", "zarr", "dask")


@dataclass(frozen=True)
class Inputs:
    """The ids of one axis, as `Axis` has them."""

    ids: pd.DataFrame
    facts: pd.DataFrame
    nodes: NDArray


def provenance(
    data: Sequence[Any], store: Store, selection: Selection, options: FilterOptions
) -> dict[str, Any]:
    """What a reader needs to run it again."""
    return {
        **selection.summary,
        "data": [_plain(getattr(each, "location", each)) for each in data],
        "counts": all(batch.counts for batch in store.batches),
        "seed": options.seed,
        "options": {name: _plain(value) for name, value in options.changed().items()},
        "inputs": [{"batch": batch.name, **batch.source} for batch in store.batches],
        "other_inputs": [
            {"file": path.name, "format": name.replace("_", " "), "sha256": checksum(path)}
            for name, path in options.files().items()
        ],
        "versions": _versions(),
    }


@cache
def _versions() -> dict[str, str]:
    own = {"dcolbm": __version__, "python": platform.python_version()}
    return own | {name: version(name) for name in _LIBRARIES}


def _plain(value: Any) -> Any:
    if isinstance(value, int | float | tuple):
        return list(value) if isinstance(value, tuple) else value
    return str(value) if isinstance(value, str | Path) else f"<{type(value).__name__}>"


def model_of(
    found: Search,
    goal: Goal,
    taxa: Inputs,
    samples: Inputs,
    metadata: pd.DataFrame,
    more: dict[str, Any],
) -> Model:
    """`metadata` has a row for each of `samples`, and `more` goes into the summary."""
    solution, problem, fit = found.solution, found.solution.problem, found.solution.fit
    axes = [
        Axis(
            given.ids,
            given.facts,
            given.nodes,
            solution.memberships[k],
            solution.labels[k],
            np.arange(fit.blocks[k]),
            problem.priors[k].sizes(tally.prior) / problem.shape[k],
        )
        for k, (given, tally) in enumerate(((taxa, fit.taxa), (samples, fit.samples)))
    ]
    limited = [goal.least[k] < goal.most[k] == fit.blocks[k] < problem.shape[k] for k in (0, 1)]
    summary = {
        "law": problem.law.name,
        "taxon_blocks": fit.blocks[TAXA],
        "sample_blocks": fit.blocks[SAMPLES],
        "elbo": fit.elbo,
        "bicl": fit.bicl,
        "icl": fit.icl,
        "criterion": goal.criterion,
        "null_bicl": found.null.bicl,
        "log_likelihood": fit.log_likelihood,
        "converged": fit.converged,
        "at_limit": any(limited),
        **asdict(problem.law),
        "taxon_block_toll": goal.toll,
        "n_taxa": len(taxa.nodes),
        "n_samples": len(samples.nodes),
        "n_taxa_fitted": problem.shape[TAXA],
        "n_samples_fitted": problem.shape[SAMPLES],
        "n_cells": problem.n_cells,
        "misfit_limit": solution.misfit_limit,
        "init": found.start,
        "restart_agreement": found.agreement,
        **more,
        "warnings": _warnings(solution, limited) + more.get("warnings", []),
        "elbo_history": fit.history,
    }
    for warning in summary["warnings"]:
        _log.warning(warning)
    layout, effects = problem.layout, fit.effects
    scales = Scales(
        layout.weights,
        effects.margins[:, : layout.n_studies],
        problem.sample_margins,
        layout.studies,
        effects.log_densities,
    )
    rows = {"path": found.path, "levels": found.levels, "coefficients": _coefficients(solution)}
    tables = {name: pd.DataFrame(each) for name, each in rows.items() if each}
    described = describing(metadata[samples.nodes >= 0].reset_index(drop=True))
    model = Model(
        problem.law,
        axes[TAXA],
        axes[SAMPLES],
        fit.sums,
        fit.exposure,
        scales,
        summary,
        tables,
        described,
        portrait(solution),
    )
    return model.regrouped(axes[TAXA].numbers, axes[SAMPLES].numbers)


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


def _warnings(solution: Solution, limited: list[bool]) -> list[str]:
    warnings = []
    for k, name in enumerate(("taxon", "sample")):
        blocks, supported = solution.fit.blocks[k], solution.supported[k]
        if limited[k]:
            warnings.append(
                f"The search stopped at the limit of {blocks} {name} blocks, and the table may "
                "support more: raise --max-blocks, or read a coarser result with `dcolbm cut`"
            )
        if supported < blocks:
            warnings.append(
                f"The table supports only {supported} of the {blocks} {name} blocks asked for. "
                "The rest are halves of these, and may differ by chance alone"
            )
    if not solution.fit.converged:
        warnings.append("EM did not converge: try another --seed, or fewer blocks")
    return warnings

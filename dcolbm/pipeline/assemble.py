"""Putting what a search found together with the input's ids, as a result."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from dcolbm.data.covariates import SampleCoding
from dcolbm.data.holdout import Hidden
from dcolbm.data.selection import Listing
from dcolbm.inference.binning import Binned
from dcolbm.inference.problem import SAMPLES, TAXA
from dcolbm.inference.shape import binned_totals
from dcolbm.model.depth import Depths
from dcolbm.model.priors.covariates import CovariatePrior
from dcolbm.model.stability import Stability
from dcolbm.parallel.executor import Executor
from dcolbm.pipeline.heatmap import adjacency_summary, heatmap_summary
from dcolbm.results.axis import Axis, largest_first
from dcolbm.results.covariates import SampleCovariates
from dcolbm.results.record import FitRecord, Provenance
from dcolbm.results.result import Result, Scales
from dcolbm.results.types import Types
from dcolbm.search.appraisal import Appraisal
from dcolbm.search.finish import Solution
from dcolbm.search.search import Search


def result_of(
    found: Search,
    appraisal: Appraisal,
    listings: tuple[Listing, Listing],
    metadata: pd.DataFrame,
    depths: Depths,
    hidden: Hidden | None,
    provenance: Provenance,
    executor: Executor,
    coding: SampleCoding | None = None,
) -> Result:
    """`metadata` has a row for each listed sample, and `depths` for each fitted one."""
    solution, problem, fit = found.solution, found.solution.problem, found.solution.fit
    taxa, samples = (
        _axis(listings[axis], solution, axis, appraisal.of_blocks[axis]) for axis in (TAXA, SAMPLES)
    )
    scales = Scales(
        fit.effects.margins.by_study(),
        problem.sample_margins,
        problem.calibration.sample_weights(depths),
        problem.layout.studies,
        fit.effects.log_densities,
    )
    covariates = None
    if coding and isinstance(prior := problem.priors[SAMPLES], CovariatePrior):
        coefficients = prior.basis @ fit.proportions[SAMPLES].coefficients
        covariates = SampleCovariates(coding, coefficients, samples.numbers)
    numbers = np.arange(len(appraisal.separations))
    heatmap, specimens = heatmap_summary(solution, hidden, executor)
    types = Types(appraisal.types, numbers, appraisal.separations, appraisal.of_types)
    result = Result(
        calibration=problem.calibration,
        taxon_axis=taxa,
        sample_axis=samples,
        sums=fit.sums,
        exposure=fit.exposure,
        scales=scales,
        record=replace(
            _record(found, provenance), structure=appraisal.structure, resamples=appraisal.resamples
        ),
        tables=_tables(found),
        metadata=_as_text(metadata, samples),
        heatmap=heatmap,
        specimens=specimens,
        covariates=covariates,
        binned=binned_totals(fit) if isinstance(fit.effects, Binned) else None,
        typing=types.largest_first(samples.labels),
    )
    return result.regrouped(taxa.numbers, samples.numbers)


def network_result(
    found: Search,
    stability: Stability,
    listings: tuple[Listing, Listing],
    metadata: pd.DataFrame,
    provenance: Provenance,
) -> Result:
    """Its taxa are the nodes as sources, and its samples the same as targets: the first view."""
    solution, problem, fit = found.solution, found.solution.problem, found.solution.fit
    ties, n_blocks, labels = problem.ties, fit.blocks[TAXA], solution.labels[TAXA]
    assert ties
    taxa, samples = (_axis(each, solution, TAXA, stability) for each in listings)
    scales = Scales(
        fit.effects.margins.by_study()[:, :: ties.n_views],
        problem.sample_margins[ties.studies % ties.n_views == 0],
        np.ones(len(labels), np.float32),
        ties.graph_of,
        np.zeros(len(ties.graphs)),
    )
    edges = sparse.block_diag([graph.layers[0] for graph in ties.graphs], format="csr")
    result = Result(
        calibration=problem.calibration,
        taxon_axis=taxa,
        sample_axis=samples,
        sums=fit.sums[:, :n_blocks],
        exposure=fit.exposure[:, :n_blocks],
        scales=scales,
        record=_record(found, provenance),
        tables=_tables(found),
        metadata=_as_text(metadata, samples),
        heatmap=adjacency_summary(edges, labels),
    )
    return result.regrouped(taxa.numbers, samples.numbers).recording(
        network="directed" if ties.graphs[0].directed else "undirected",
        resamples=provenance.settings.resamples,
    )


def _axis(listing: Listing, solution: Solution, axis: int, stability: Stability) -> Axis:
    problem, fit = solution.problem, solution.fit
    stats = (fit.taxa, fit.samples)[axis]
    return Axis(
        **vars(listing),
        memberships=solution.memberships[axis],
        labels=solution.labels[axis],
        numbers=np.arange(fit.blocks[axis]),
        proportions=problem.priors[axis].sizes(stats.prior) / problem.shape[axis],
        stability=stability,
    )


def _tables(found: Search) -> dict[str, pd.DataFrame]:
    rows = {
        "path": found.path,
        "levels": found.levels,
        "coefficients": _coefficients(found.solution),
    }
    return {name: pd.DataFrame(each) for name, each in rows.items() if each}


def _as_text(metadata: pd.DataFrame, samples: Axis) -> pd.DataFrame:
    return metadata.iloc[samples.rows].reset_index(drop=True).astype(object).fillna("")


def _record(found: Search, provenance: Provenance) -> FitRecord:
    solution, fit, goal = found.solution, found.solution.fit, found.solution.goal
    limited = [
        goal.least[axis] < goal.most[axis] == fit.blocks[axis] < solution.problem.shape[axis]
        for axis in (TAXA, SAMPLES)
    ]
    return FitRecord(
        elbo=fit.elbo,
        bicl=fit.bicl,
        icl=fit.icl,
        criterion=goal.criterion,
        null_bicl=found.null.bicl,
        log_likelihood=fit.log_likelihood,
        converged=fit.converged,
        at_limit=any(limited),
        taxon_block_toll=goal.extra_block_penalty,
        n_cells=solution.problem.n_cells,
        misfit_limit=solution.misfit_limit,
        init=found.start,
        restart_agreement=found.agreement,
        elbo_history=fit.history,
        provenance=provenance,
        count_warnings=_count_warnings(solution, limited),
    )


def _coefficients(solution: Solution) -> list[dict[str, Any]]:
    """The log-odds of each block against block 1, for a unit of each covariate."""
    rows = []
    for k, axis in enumerate(("taxa", "samples")):
        if isinstance(prior := solution.problem.priors[k], CovariatePrior):
            order = np.argsort(largest_first(solution.labels[k]))
            coefficients = solution.fit.proportions[k].coefficients
            values = (prior.basis @ coefficients)[:, order]
            errors = prior.standard_errors(
                coefficients[:, order], solution.memberships[k][:, order]
            )
            rows += [
                {"axis": axis, "term": name, "block": block + 1, "reference_block": 1}
                | {"coefficient": values[term, block] - values[term, 0]}
                | {"standard_error": errors[term, block]}
                for term, name in enumerate(prior.names)
                for block in range(len(order))
            ]
    return rows


def _count_warnings(solution: Solution, limited: list[bool]) -> list[str]:
    warnings = []
    for k, name in enumerate(("node",) if solution.problem.ties else ("taxon", "sample")):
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
    return warnings

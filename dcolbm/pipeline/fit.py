"""The main job: from a table or a store to a result."""

import logging
import time
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.analysis.held_out import held_out_scores
from dcolbm.analysis.match_labels import match_labels
from dcolbm.arrays import lookup
from dcolbm.data.ancestry import Ancestry
from dcolbm.data.dataset import Dataset
from dcolbm.data.drivers import Drivers
from dcolbm.data.questions import Inquiry
from dcolbm.data.selection import Selection
from dcolbm.data.studies import confounded, study_codes
from dcolbm.data.visits import Visits
from dcolbm.inference.calibrate import calibrate
from dcolbm.inference.divergence import divergences
from dcolbm.inference.effects import Effects, StudyEffects
from dcolbm.inference.problem import SAMPLES, TAXA, Problem
from dcolbm.inference.stochastic import Stochastic
from dcolbm.model.laws import Law
from dcolbm.model.misfit import misfit_limit
from dcolbm.model.priors.phylogenetic import TreePrior
from dcolbm.options import FitOptions
from dcolbm.parallel.choosing import computing
from dcolbm.parallel.executor import Executor
from dcolbm.pipeline.assemble import result_of
from dcolbm.pipeline.design import Design, design
from dcolbm.pipeline.findings import with_findings
from dcolbm.pipeline.provenance import provenance
from dcolbm.pipeline.settings import law_of
from dcolbm.pipeline.warm import WarmStart, earlier_samples, warm_start
from dcolbm.pipeline.workspace import Workspace
from dcolbm.results.result import Result
from dcolbm.search.appraisal import Appraisal, Resampling, appraise
from dcolbm.search.config import Goal, SearchConfig
from dcolbm.search.search import Search, search
from dcolbm.store.opening import Data, open_dataset, several

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Prepared:
    """A problem, and what a result must say of how it came from the dataset."""

    problem: Problem
    design: Design
    sound: NDArray | None  # those that shape the blocks, if not all do
    warm: WarmStart | None
    earlier_blocks: NDArray | None  # of the fitted samples in an update, or -1


def fit_data(
    data: Data, options: FitOptions, work: Workspace, earlier: Result | None, cold: bool
) -> Result:
    clock = {"start": time.perf_counter()}
    with open_dataset(several(data), options, work.scratch) as dataset:
        clock["read"] = time.perf_counter()
        with computing(options, dataset.table.step_cost, dataset.probe) as executor:
            prepared = prepare(dataset, options, executor, earlier, cold)
            if earlier is None:
                _check_columns(dataset, prepared.design.selection, options)
            config = table_config(prepared, options)
            config = replace(config, checkpoints=work.checkpoints(prepared.problem, config))
            clock["prepare"] = time.perf_counter()
            found = search(prepared.problem, config, executor)
            clock["search"] = time.perf_counter()
            config.say("Finding types" + " and their stability" * bool(options.resamples))
            resampling = Resampling(options.resamples, prepared.design.subjects)
            appraisal = appraise(found.solution, resampling, executor, prepared.sound)
            clock["types_and_stability"] = time.perf_counter()
            result = _result(data, dataset, options, prepared, found, appraisal, executor)
            clock["assemble"] = time.perf_counter()
            config.say("Finding markers, shares and the map")
            result = _with_findings(result, prepared.design, found, executor)
            clock["markers_shares_and_map"] = time.perf_counter()
    for warning in result.record.warnings:
        _log.warning(warning)
    timings = {step: round(clock[step] - clock[before], 3) for before, step in pairwise(clock)}
    result = result.recording(
        method="stochastic" if config.stochastic else "exact", timings=timings
    )
    return match_labels(result, earlier) if earlier else result


def prepare(
    dataset: Dataset,
    options: FitOptions,
    executor: Executor,
    earlier: Result | None = None,
    cold: bool = False,
) -> Prepared:
    """Filter the table, calibrate the law, and give both the priors."""
    law, chosen = law_of(options), design(dataset, options, executor)
    selection, codes = chosen.selection, chosen.study_codes
    sound, depth = _sound(selection, law), law.reference_depth(selection.totals.depths)
    calibration = calibrate(selection.table, law, depth, options.dispersion, codes, sound)
    warm = earlier_blocks = None
    if earlier and not cold:
        before = earlier_samples(earlier, selection)
        warm = warm_start(earlier, before, selection, chosen.ancestry, options, calibration)
        earlier_blocks = lookup(earlier.sample_axis.labels, before)
    problem = Problem.of(
        selection.table,
        warm.calibration if warm else calibration,
        executor,
        priors=chosen.priors,
        studies=codes,
        effects=StudyEffects if codes is not None and codes.any() else Effects,
    )
    return Prepared(problem, chosen, sound, warm, earlier_blocks)


def _check_columns(dataset: Dataset, selection: Selection, options: FitOptions) -> None:
    """A column that can't be compared or followed is found before the search, not after it."""
    metadata = dataset.described_samples.iloc[selection.samples.rows]
    if following := options.dynamics():
        Drivers.of(metadata, following.inputs, Visits.of(metadata, following, options.adjust_for))
    inquiry = Inquiry(metadata, options.comparison())
    inquiry.questions()
    if options.study:
        _ = inquiry.subjects


def _sound(selection: Selection, law: Law) -> NDArray | None:
    """The samples that are not nearly empty, if the others are worth setting aside."""
    sound, on_disk = selection.totals.depths.sound(), not selection.table.is_held
    return sound if law.quasi and (~sound).mean() > on_disk * tuning.FEW_NEARLY_EMPTY else None


def search_config(goal: Goal, ancestry: Ancestry | None, options: FitOptions) -> SearchConfig:
    return SearchConfig(
        goal,
        options.seed,
        options.restarts,
        spectral=options.init != "tree",
        levels=ancestry.levels if ancestry and options.init != "spectral" else None,
        tree_prior=ancestry.hierarchy if ancestry and options.phylo_prior else None,
    )


def table_config(prepared: Prepared, options: FitOptions) -> SearchConfig:
    problem, ancestry, warm = prepared.problem, prepared.design.ancestry, prepared.warm
    stochastic, vast = None, problem.table.n_nonzero >= tuning.STOCHASTIC_FROM_NONZERO
    if options.method == "stochastic" or (options.method == "auto" and vast):
        order = ancestry.hierarchy.order() if ancestry else np.arange(problem.shape[TAXA])
        stochastic = Stochastic(order)
    return replace(
        search_config(prepared.design.goal, ancestry, options),
        start=(warm.tau, warm.eta) if warm else None,
        earlier_blocks=prepared.earlier_blocks,
        stochastic=stochastic,
        sound=prepared.sound,
    )


def with_ancestry(
    result: Result, found: Search, ancestry: Ancestry | None, options: FitOptions
) -> Result:
    if ancestry is None:
        return result
    prior = found.solution.problem.priors[TAXA]
    strength = prior.strength if isinstance(prior, TreePrior) else 0.0
    return replace(result, ancestry=(ancestry.tree, ancestry.leaves)).recording(
        ancestry=ancestry.source, phylo_strength=strength if options.phylo_prior else None
    )


def _result(
    data: Data,
    dataset: Dataset,
    options: FitOptions,
    prepared: Prepared,
    found: Search,
    appraisal: Appraisal,
    executor: Executor,
) -> Result:
    chosen = prepared.design
    selection, ancestry, studies = chosen.selection, chosen.ancestry, chosen.studies
    result = result_of(
        found,
        appraisal,
        (selection.taxa, selection.samples),
        dataset.described_samples,
        selection.totals.depths,
        selection.hidden,
        provenance(several(data), dataset, selection, options),
        executor,
        chosen.coding,
    )
    warm = prepared.warm
    result = with_ancestry(result, found, ancestry, options).recording(
        calibrated_on=warm.calibrated_on if warm else prepared.problem.shape[SAMPLES],
        n_nearly_empty=0 if prepared.sound is None else int((~prepared.sound).sum()),
    )
    if studies is not None:
        result = result.recording(
            adjusted_for=studies.name,
            most_study_effect=tuning.MOST_STUDY_EFFECT,
            divergence_limit=_divergence_limit(result, found, prepared.sound),
            studies=study_codes(studies)[1],
            confounded=confounded(dataset.metadata.iloc[selection.samples.rows], studies),
        )
    return result


def _with_findings(result: Result, chosen: Design, found: Search, executor: Executor) -> Result:
    hidden, depths = chosen.selection.hidden, chosen.selection.totals.depths
    tree = chosen.ancestry.hierarchy if chosen.ancestry else None
    result = with_findings(result, found.solution.problem, depths, hidden, executor, tree)
    if hidden:
        result = result.recording(held_out=held_out_scores([(result, hidden, depths)]))
    return result


def _divergence_limit(result: Result, found: Search, sound: NDArray | None) -> float:
    problem, fit = found.solution.problem, found.solution.fit
    fitted = divergences(problem.pilot, fit.tau, fit.alpha, result.scales.usual_margins())
    return misfit_limit(fitted if sound is None else fitted[sound[problem.table.pilot.samples]])

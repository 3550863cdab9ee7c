"""The main job: from a table or a store to a result."""

import logging
import time
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.analysis.held_out import held_out_scores
from dcolbm.analysis.match_labels import match_labels
from dcolbm.arrays import lookup
from dcolbm.data.ancestry import Ancestry, ancestry_of
from dcolbm.data.covariates import SampleCoding, sample_prior, taxon_prior
from dcolbm.data.dataset import Dataset
from dcolbm.data.selection import Selection, select
from dcolbm.data.studies import confounded, study_codes, study_names, subject_codes
from dcolbm.errors import InputError
from dcolbm.inference.calibrate import calibrate
from dcolbm.inference.divergence import divergences
from dcolbm.inference.effects import Effects, StudyEffects
from dcolbm.inference.problem import SAMPLES, TAXA, Problem
from dcolbm.inference.stochastic import Stochastic
from dcolbm.model.laws import Law
from dcolbm.model.misfit import misfit_limit
from dcolbm.model.priors import Prior
from dcolbm.model.priors.phylogenetic import TreePrior
from dcolbm.options import FitOptions
from dcolbm.parallel.choosing import computing
from dcolbm.parallel.executor import Executor
from dcolbm.pipeline.assemble import result_of
from dcolbm.pipeline.provenance import provenance
from dcolbm.pipeline.settings import check_counts, goal_of, law_of
from dcolbm.pipeline.warm import WarmStart, earlier_samples, warm_start
from dcolbm.pipeline.workspace import Workspace
from dcolbm.results.result import Result
from dcolbm.search.appraisal import Appraisal, Resampling, appraise
from dcolbm.search.config import SearchConfig
from dcolbm.search.search import Search, search
from dcolbm.store.opening import Data, open_dataset

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Prepared:
    """A problem, and what a result must say of how it came from the dataset."""

    problem: Problem
    selection: Selection
    ancestry: Ancestry | None
    coding: SampleCoding
    studies: pd.Series | None  # of the fitted samples, if they are adjusted for
    subjects: NDArray | None  # of the fitted samples
    sound: NDArray | None  # those that shape the blocks, if not all do
    warm: WarmStart | None
    earlier_blocks: NDArray | None  # of the fitted samples in an update, or -1


def fit_data(data: Data, options: FitOptions, work: Workspace, earlier: Result | None) -> Result:
    clock = {"start": time.perf_counter()}
    with open_dataset([data], options, work.scratch) as dataset:
        clock["read"] = time.perf_counter()
        with computing(options, dataset.table.step_cost, dataset.probe) as executor:
            prepared = prepare(dataset, options, executor, earlier)
            config = search_config(prepared, options)
            config = replace(config, checkpoints=work.checkpoints(prepared.problem, config))
            clock["prepare"] = time.perf_counter()
            found = search(prepared.problem, config, executor)
            clock["search"] = time.perf_counter()
            config.say("Finding types" + " and their stability" * bool(options.resamples))
            resampling = Resampling(options.resamples, prepared.subjects)
            appraisal = appraise(found.solution, resampling, executor, prepared.sound)
            clock["types_and_stability"] = time.perf_counter()
            result = _result(data, dataset, options, prepared, found, appraisal, executor)
    for warning in result.record.warnings:
        _log.warning(warning)
    timings = {step: round(clock[step] - clock[before], 3) for before, step in pairwise(clock)}
    result = result.recording(
        method="stochastic" if config.stochastic else "exact", timings=timings
    )
    return match_labels(result, earlier) if earlier else result


def prepare(
    dataset: Dataset, options: FitOptions, executor: Executor, earlier: Result | None = None
) -> Prepared:
    """Filter the table, calibrate the law, and give both the priors."""
    law = law_of(options)
    check_counts(dataset, law)
    if options.adjust_for and not law.margins:
        raise InputError("--adjust-for needs a law with margins: hellinger, or poisson")
    selection = select(dataset, options, executor)
    ancestry, fitted = ancestry_of(dataset, selection, options.rank), selection.samples.fitted
    of_taxa = taxon_prior(dataset, selection, ancestry, options)
    of_samples, coding = sample_prior(dataset, selection, options)
    studies = codes = None
    if options.adjust_for:
        studies = study_names(dataset, options.adjust_for, fitted).iloc[selection.samples.rows]
        codes = study_codes(studies)[0]
    subjects, sound = subject_codes(dataset, options.subject), _sound(selection, law)
    warm = earlier_blocks = None
    if earlier:
        before = earlier_samples(earlier, selection)
        warm = warm_start(earlier, before, selection, ancestry, options)
        earlier_blocks = lookup(earlier.sample_axis.labels, before)
    if warm:
        calibration = warm.calibration
    else:
        depth = law.reference_depth(selection.totals.depths)
        calibration = calibrate(selection.table, law, depth, options.dispersion, codes, sound)
    problem = Problem.of(
        selection.table,
        calibration,
        executor,
        priors=(of_taxa, of_samples),
        studies=codes,
        effects=StudyEffects if codes is not None and codes.any() else Effects,
    )
    subjects = None if subjects is None else subjects[selection.samples.rows]
    return Prepared(
        problem, selection, ancestry, coding, studies, subjects, sound, warm, earlier_blocks
    )


def _sound(selection: Selection, law: Law) -> NDArray | None:
    """The samples that are not nearly empty, if the others are worth setting aside."""
    sound, on_disk = selection.totals.depths.sound(), not selection.table.is_held
    return sound if law.quasi and (~sound).mean() > on_disk * tuning.FEW_NEARLY_EMPTY else None


def search_config(prepared: Prepared, options: FitOptions) -> SearchConfig:
    problem, ancestry, warm = prepared.problem, prepared.ancestry, prepared.warm
    if ancestry is None and (options.init == "tree" or options.phylo_prior):
        flag = "--phylo-prior" if options.phylo_prior else "--init tree"
        raise InputError(f"{flag} needs --tree, or lineages in the table or in --taxonomy")
    if options.phylo_prior and type(problem.priors[TAXA]) is not Prior:
        raise InputError("give --phylo-prior or covariates of the taxa, not both")
    stochastic, vast = None, problem.table.n_nonzero >= tuning.STOCHASTIC_FROM_NONZERO
    if options.method == "stochastic" or (options.method == "auto" and vast):
        order = ancestry.hierarchy.order() if ancestry else np.arange(problem.shape[TAXA])
        stochastic = Stochastic(order)
    return SearchConfig(
        goal_of(options, problem.shape),
        options.seed,
        options.restarts,
        spectral=options.init != "tree",
        levels=ancestry.levels if ancestry and options.init != "spectral" else None,
        start=(warm.tau, warm.eta) if warm else None,
        earlier_blocks=prepared.earlier_blocks,
        tree_prior=ancestry.hierarchy if ancestry and options.phylo_prior else None,
        stochastic=stochastic,
        sound=prepared.sound,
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
    selection, ancestry, studies = prepared.selection, prepared.ancestry, prepared.studies
    result = result_of(
        found,
        appraisal,
        (selection.taxa, selection.samples),
        dataset.described_samples,
        selection.totals.depths,
        provenance([data], dataset, selection, options),
        executor,
        prepared.coding,
    )
    prior, warm = found.solution.problem.priors[TAXA], prepared.warm
    strength = prior.strength if isinstance(prior, TreePrior) else 0.0
    result = result.recording(
        calibrated_on=warm.calibrated_on if warm else prepared.problem.shape[SAMPLES],
        n_nearly_empty=0 if prepared.sound is None else int((~prepared.sound).sum()),
        phylo_strength=strength if options.phylo_prior else None,
    )
    if ancestry:
        result = replace(result, ancestry=(ancestry.tree, ancestry.leaves))
        result = result.recording(ancestry=ancestry.source)
    if studies is not None:
        result = result.recording(
            adjusted_for=studies.name,
            most_study_effect=tuning.MOST_STUDY_EFFECT,
            divergence_limit=_divergence_limit(result, found, prepared.sound),
            studies=study_codes(studies)[1],
            confounded=confounded(dataset.metadata.iloc[selection.samples.rows], studies),
        )
    if selection.hidden:
        scores = held_out_scores([(result, selection.hidden, selection.totals.depths)])
        result = result.recording(held_out=scores)
    return result


def _divergence_limit(result: Result, found: Search, sound: NDArray | None) -> float:
    problem, fit = found.solution.problem, found.solution.fit
    fitted = divergences(problem.pilot, fit.tau, fit.alpha, result.scales.usual_margins())
    return misfit_limit(fitted if sound is None else fitted[sound[problem.table.pilot.samples]])

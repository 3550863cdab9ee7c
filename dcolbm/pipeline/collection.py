"""Fitting several tables as a collection."""

import logging
import time
from collections.abc import Sequence

from dcolbm.analysis.held_out import held_out_scores
from dcolbm.data.parts import split
from dcolbm.data.selection import select
from dcolbm.data.studies import subject_codes
from dcolbm.errors import InputError
from dcolbm.model.laws import Law
from dcolbm.options import CollectionOptions
from dcolbm.parallel.choosing import computing
from dcolbm.pipeline.assemble import result_of
from dcolbm.pipeline.findings import with_findings
from dcolbm.pipeline.provenance import provenance
from dcolbm.pipeline.settings import check_counts, goal_of, law_of
from dcolbm.pipeline.workspace import Workspace
from dcolbm.results.collection import CollectionResult
from dcolbm.results.record import CollectionRecord
from dcolbm.results.result import Result
from dcolbm.search.appraisal import Resampling, appraise
from dcolbm.search.collections.groups import Group, GroupFitter
from dcolbm.search.collections.joint import FREE_AXES, Variant, calibrated_members
from dcolbm.search.collections.partition import dissimilarities, partition
from dcolbm.search.config import SearchConfig
from dcolbm.store.opening import Data, open_dataset

_log = logging.getLogger(__name__)


def fit_collection(
    data: Sequence[Data], options: CollectionOptions, work: Workspace
) -> CollectionResult[Result]:
    started, law = time.perf_counter(), law_of(options)
    variants = _variants(options, law)
    with (
        open_dataset(data, options, work.scratch) as dataset,
        computing(options, dataset.table.step_cost, dataset.probe) as executor,
    ):
        check_counts(dataset, law)
        selection = select(dataset, options, executor)
        parts = split(dataset, selection, options.by, executor)
        subjects = None
        if options.subject:
            subjects = subject_codes(dataset.described_samples, options.subject)
        tables = [part.table for part in parts.each]
        depth = law.reference_depth(selection.totals.depths)
        members = calibrated_members(tables, law, depth, options.dispersion, executor)
        config = SearchConfig(
            goal_of(options, selection.table.shape), options.seed, options.restarts
        )
        fitter, everything = GroupFitter(members, config, executor), tuple(range(len(tables)))

        groupings = _groupings(fitter, variants, options)
        scores = {
            variant: sum(fitter.score(group, variant) for group in groups)
            for variant, groups in groupings.items()
        }
        best = max(scores, key=lambda variant: scores[variant])
        best_joint = max(variants, key=lambda variant: fitter.score(everything, variant))
        distances = dissimilarities(fitter.fit(everything, best_joint).solution)

        models, hidden, inputs = [], [], provenance(data, dataset, selection, options)
        for group in groupings[best]:
            own, names = parts.joined(group), [parts.each[k].name for k in group]
            found, listings = fitter.fit(group, best), (own.taxa, own.samples)
            of_samples = None if subjects is None else subjects[own.rows]
            resampling = Resampling(options.resamples, of_samples, len(group) > 1)
            sound = own.depths.sound() if law.quasi else None
            appraisal = appraise(found.solution, resampling, executor, sound)
            model = result_of(
                found, appraisal, listings, own.metadata, own.depths, own.hidden, inputs, executor
            )
            model = model.recording(model=best.model, density=best.density, studies=names)
            model = with_findings(model, found.solution.problem, own.depths, own.hidden, executor)
            models.append(model)
            if own.hidden:
                hidden.append((model, own.hidden, own.depths))
            for warning in model.record.warnings:
                _log.warning(warning)
    record = CollectionRecord(
        compared={str(variant): score for variant, score in scores.items()},
        tables=[part.name for part in parts.each],
        dissimilarities=distances.round(8).tolist(),
        held_out=held_out_scores(hidden) if hidden else None,
        timings={"total": round(time.perf_counter() - started, 3)},
    )
    return CollectionResult(models, record)


def _variants(options: CollectionOptions, law: Law) -> list[Variant]:
    if options.density and law.margins:
        raise InputError("--density is for laws without margins: margins hold the density already")
    models = list(FREE_AXES) if options.model == "auto" else [options.model]
    both = options.density is None and options.model == "auto" and not law.margins
    densities = (False, True) if both else (bool(options.density),)
    return [Variant(model, density) for density in densities for model in models]


def _groupings(
    fitter: GroupFitter, variants: list[Variant], options: CollectionOptions
) -> dict[Variant, list[Group]]:
    """The groups of tables under each model that is compared."""
    everything = tuple(range(len(fitter.members)))
    groupings = {
        variant: partition(fitter, variant) if options.partition else [everything]
        for variant in variants
    }
    if options.model == "auto":
        groupings[Variant("separate")] = [(k,) for k in everything]
    return groupings

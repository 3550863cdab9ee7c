"""Fitting several tables as a collection."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from dcolbm.analysis.held_out import held_out_scores
from dcolbm.data.dataset import Dataset
from dcolbm.data.holdout import Hidden
from dcolbm.data.parts import Parts, split
from dcolbm.data.selection import Selection, select
from dcolbm.data.studies import subject_codes
from dcolbm.errors import InputError
from dcolbm.model.depth import Depths
from dcolbm.model.laws import Law, NegativeBinomial
from dcolbm.options import CollectionOptions
from dcolbm.parallel.choosing import computing
from dcolbm.parallel.executor import Executor
from dcolbm.pipeline.assemble import result_of
from dcolbm.pipeline.findings import with_findings
from dcolbm.pipeline.provenance import provenance
from dcolbm.pipeline.settings import check_counts, goal_of, law_of
from dcolbm.pipeline.unipartite import Networks
from dcolbm.pipeline.workspace import Workspace
from dcolbm.results.collection import CollectionResult
from dcolbm.results.record import CollectionRecord, Provenance
from dcolbm.results.result import Result
from dcolbm.search.appraisal import Resampling, appraise
from dcolbm.search.collections.groups import Group, GroupFitter
from dcolbm.search.collections.joint import FREE_AXES, Member, Variant, calibrated_members
from dcolbm.search.collections.partition import dissimilarities, partition
from dcolbm.search.config import Goal, SearchConfig
from dcolbm.search.search import Search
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
        parts = (Networks if options.unipartite else _Tables).of(dataset, options, executor)
        config = SearchConfig(parts.goal, options.seed, options.restarts)
        fitter = GroupFitter(parts.members, config, executor)
        everything = tuple(range(len(parts.names)))

        groupings = _groupings(fitter, variants, options)
        scores = {
            variant: sum(fitter.score(group, variant) for group in groups)
            for variant, groups in groupings.items()
        }
        best = max(scores, key=lambda variant: scores[variant])
        best_joint = max(variants, key=lambda variant: fitter.score(everything, variant))
        distances = dissimilarities(fitter.fit(everything, best_joint).solution)

        models, hidden, inputs = [], [], provenance(data, dataset, parts.selection, options)
        for group in groupings[best]:
            names = [parts.names[k] for k in group]
            facts = {"model": best.model, "density": best.density, "studies": names}
            model, cells, depths = parts.result(
                group, fitter.fit(group, best), inputs, facts, executor
            )
            models.append(model)
            if cells:
                hidden.append((model, cells, depths))
            for warning in model.record.warnings:
                _log.warning(warning)
    record = CollectionRecord(
        compared={str(variant): score for variant, score in scores.items()},
        tables=parts.names,
        dissimilarities=distances.round(8).tolist(),
        held_out=held_out_scores(hidden) if hidden else None,
        timings={"total": round(time.perf_counter() - started, 3)},
    )
    return CollectionResult(models, record)


@dataclass(frozen=True)
class _Tables:
    """A dataset's parts, as the members of a collection."""

    selection: Selection
    parts: Parts
    subjects: NDArray | None  # of the dataset's samples
    names: list[str]
    members: list[Member]
    goal: Goal

    @classmethod
    def of(cls, dataset: Dataset, options: CollectionOptions, executor: Executor) -> "_Tables":
        check_counts(dataset, law := law_of(options))
        selection = select(dataset, options, executor)
        parts = split(dataset, selection, options.by, executor)
        subjects = None
        if options.subject:
            subjects = subject_codes(dataset.described_samples, options.subject)
        tables = [part.table for part in parts.each]
        depth = law.reference_depth(selection.totals.depths)
        members = calibrated_members(tables, law, depth, options.dispersion, executor)
        names, goal = [part.name for part in parts.each], goal_of(options, selection.table.shape)
        return cls(selection, parts, subjects, names, members, goal)

    def result(
        self,
        group: Group,
        found: Search,
        inputs: Provenance,
        facts: dict[str, Any],
        executor: Executor,
    ) -> tuple[Result, Hidden | None, Depths]:
        own, problem = self.parts.joined(group), found.solution.problem
        subjects = None if self.subjects is None else self.subjects[own.rows]
        resampling = Resampling(inputs.settings.resamples, subjects, len(group) > 1)
        sound = own.depths.sound() if problem.law.quasi else None
        appraisal = appraise(found.solution, resampling, executor, sound)
        listings = own.taxa, own.samples
        model = result_of(
            found, appraisal, listings, own.metadata, own.depths, own.hidden, inputs, executor
        )
        model = with_findings(model.recording(**facts), problem, own.depths, own.hidden, executor)
        return model, own.hidden, own.depths


def _variants(options: CollectionOptions, law: Law) -> list[Variant]:
    if isinstance(law, NegativeBinomial):
        raise InputError("the negative-binomial law is for one table: use hellinger or poisson")
    if options.unipartite:
        if options.model in ("rho", "pirho"):
            raise InputError("networks have one set of blocks, so their --model is iid, pi or auto")
        return [Variant(each) for each in ("iid", "pi") if options.model in (each, "auto")]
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

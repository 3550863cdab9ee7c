"""From a store and options to a problem and a plan, and from what was found back to a model."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dcolbm.api import scoring
from dcolbm.api.ancestry import Ancestry, ancestry
from dcolbm.api.assemble import Inputs, model_of, provenance
from dcolbm.api.covariates import priors
from dcolbm.api.selection import Selection, select
from dcolbm.api.studies import confounded, study_codes, study_names
from dcolbm.api.warm import WarmStart, warm_start
from dcolbm.engine.executor import Executor
from dcolbm.engine.problem import TAXA, Problem
from dcolbm.engine.stochastic import Stochastic
from dcolbm.errors import InputError, examples
from dcolbm.model.laws import LAWS, Law
from dcolbm.model.priors import Prior
from dcolbm.options import FitOptions, ModelOptions
from dcolbm.results.model import Model
from dcolbm.search.calibrate import calibrated
from dcolbm.search.climb import Goal
from dcolbm.search.search import Plan, Search
from dcolbm.store.store import Store

_STOCHASTIC_FROM = 50_000_000  # non-zeros


@dataclass(frozen=True)
class Job:
    store: Store
    selection: Selection
    related: Ancestry | None
    studies: pd.Series | None  # of the fitted samples, if they are adjusted for
    problem: Problem
    goal: Goal
    warm: WarmStart | None

    def model(self, data: Any, found: Search, plan: Plan, options: FitOptions) -> Model:
        store, selection, related = self.store, self.selection, self.related
        strength = getattr(found.solution.problem.priors[TAXA], "strength", 0.0)
        more: dict[str, Any] = {
            "calibrated_on": self.warm.calibrated_on if self.warm else self.problem.shape[1],
            "method": "stochastic" if plan.stochastic else "exact",
            "ancestry": related.source if related else None,
            "phylo_strength": strength if plan.tree_prior else None,
            **provenance([data], store, selection, options),
        }
        if self.studies is not None:
            lost = confounded(store.metadata[selection.sample_nodes >= 0], self.studies)
            more |= {
                "adjusted_for": self.studies.name,
                "studies": study_codes(self.studies)[1],
                "confounded": lost,
            }
            if lost:
                more["warnings"] = [
                    f"{examples(lost, 20)}: confounded with {self.studies.name}. Differences in "
                    "these went with the study effect, real ones too"
                ]
        taxa = Inputs(
            store.taxa.to_frame(index=False), selection.taxon_facts, selection.taxon_nodes
        )
        samples = Inputs(store.samples, selection.sample_facts, selection.sample_nodes)
        model = model_of(found, self.goal, taxa, samples, store.described_samples, more)
        if selection.hidden:
            model.summary["held_out"] = scoring.score([(model, selection.hidden)])
        return replace(model, ancestry=(related.tree, related.leaves) if related else None)


def prepare_job(
    store: Store,
    options: FitOptions,
    executor: Executor,
    folder: Path,
    earlier: Model | None = None,
) -> Job:
    law = law_of(options, store)
    if options.adjust_for and not law.margins:
        raise InputError("--adjust-for needs a law with margins: hellinger, or poisson")
    selection = select(store, options, executor, folder)
    related, fitted = ancestry(store, selection, options.rank), selection.sample_nodes >= 0
    chosen = priors(store, selection, related, options)
    studies = study_names(store, options.adjust_for, fitted)[fitted] if options.adjust_for else None
    codes = None if studies is None else study_codes(studies)[0]
    warm = warm_start(earlier, store, selection, related, options) if earlier else None
    law = warm.law if warm else law.for_depths(selection.totals.depths)
    dispersion, weights = (law.dispersion, warm.weights) if warm else (options.dispersion, None)
    goal = goal_of(options, selection, law)
    problem = calibrated(selection.view, law, executor, dispersion, chosen, codes, weights)
    return Job(store, selection, related, studies, problem, goal, warm)


def law_of(options: ModelOptions, store: Store | None = None) -> Law:
    kind = LAWS[options.law]
    if options.dispersion is not None and not kind.quasi:
        raise InputError(f"--dispersion is for the hellinger law, not {kind.name}")
    if not options.margins and kind.quasi:
        raise InputError("--no-margins is for the poisson law: hellinger always has margins")
    if store:
        check_counts(store, kind)
    return kind() if options.margins else kind(margins=False)


def check_counts(store: Store, kind: type[Law]) -> None:
    others = [batch.name for batch in store.batches if not batch.counts]
    if kind.needs_counts and others:
        raise InputError(
            f"the {kind.name} law needs read counts, and {examples(others)} holds proportions or "
            "other values that are not whole numbers. Use --law hellinger or bernoulli"
        )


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
    if options.phylo_prior and type(problem.priors[TAXA]) is not Prior:
        raise InputError("give --phylo-prior or covariates of the taxa, not both")
    return Plan(
        options.seed,
        options.restarts,
        spectral=options.init != "tree",
        levels=related.levels if related and options.init != "spectral" else None,
        tree_prior=related.hierarchy if related and options.phylo_prior else None,
        start=(job.warm.tau, job.warm.eta) if job.warm else None,
        stochastic=_stochastic(problem, related, options.method),
    )


def _stochastic(problem: Problem, related: Ancestry | None, method: str) -> Stochastic | None:
    if method == "exact" or (method == "auto" and problem.view.n_cells < _STOCHASTIC_FROM):
        return None
    return Stochastic(related.hierarchy.order() if related else np.arange(problem.shape[TAXA]))

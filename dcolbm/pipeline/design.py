"""From a dataset and options to what is to be fitted."""

from dataclasses import dataclass

import pandas as pd
from numpy.typing import NDArray

from dcolbm.data.ancestry import Ancestry, ancestry_of
from dcolbm.data.covariates import SampleCoding, sample_prior, taxon_prior
from dcolbm.data.dataset import Dataset
from dcolbm.data.selection import Selection, select
from dcolbm.data.studies import is_one_subject, study_codes, study_names, subject_codes
from dcolbm.errors import InputError
from dcolbm.model.laws import NegativeBinomial
from dcolbm.model.priors import Prior
from dcolbm.options import FitOptions
from dcolbm.parallel.executor import SERIAL, Executor
from dcolbm.pipeline.settings import check_counts, goal_of, law_of
from dcolbm.search.config import Goal


@dataclass(frozen=True)
class Design:
    """What the options make of a dataset, before anything is measured or fitted."""

    selection: Selection
    ancestry: Ancestry | None
    priors: tuple[Prior, Prior]  # of the taxa and of the samples
    coding: SampleCoding
    studies: pd.Series | None  # of the fitted samples, if they are adjusted for
    study_codes: NDArray | None
    subjects: NDArray | None  # of the fitted samples
    goal: Goal


def design(dataset: Dataset, options: FitOptions, executor: Executor = SERIAL) -> Design:
    """Raises whatever keeps these options from being fitted to this dataset."""
    law = law_of(options)
    check_counts(dataset, law)
    if options.adjust_for and (not law.margins or isinstance(law, NegativeBinomial)):
        raise InputError("--adjust-for needs the hellinger law, or the poisson law with margins")
    selection = select(dataset, options, executor)
    ancestry, rows = ancestry_of(dataset, selection, options.rank), selection.samples.rows
    of_taxa = taxon_prior(dataset, selection, ancestry, options)
    of_samples, coding = sample_prior(dataset, selection, options)
    check_tree_options(ancestry, of_taxa, options)
    studies = codes = None
    if options.adjust_for:
        studies = study_names(dataset, options.adjust_for, selection.samples.fitted).iloc[rows]
        codes = study_codes(studies)[0]
    subjects = None
    if options.subject and not (
        options.time and is_one_subject(dataset.described_samples, options.subject)
    ):
        subjects = subject_codes(dataset.described_samples, options.subject)[rows]
    goal = goal_of(options, selection.table.shape)
    return Design(
        selection, ancestry, (of_taxa, of_samples), coding, studies, codes, subjects, goal
    )


def check_tree_options(ancestry: Ancestry | None, of_taxa: Prior, options: FitOptions) -> None:
    if ancestry is None and (options.init == "tree" or options.phylo_prior):
        flag = "--phylo-prior" if options.phylo_prior else "--init tree"
        raise InputError(f"{flag} needs --tree, or lineages in the table or in --taxonomy")
    if options.phylo_prior and type(of_taxa) is not Prior:
        raise InputError("give --phylo-prior or covariates of the taxa, not both")

"""Placing new samples in a fitted model's blocks, without a refit."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from dcolbm import tuning
from dcolbm.analysis.similarity import type_similarities
from dcolbm.arrays import lookup
from dcolbm.data import filters
from dcolbm.data.dataset import Dataset
from dcolbm.data.studies import study_names
from dcolbm.data.table import CountTable
from dcolbm.data.terms import Distances
from dcolbm.data.totals import table_totals
from dcolbm.errors import InputError, examples
from dcolbm.inference.placing import FittedBlocks, Placed
from dcolbm.io.lineages import RANKS
from dcolbm.io.matching import match_samples, match_taxa, positions
from dcolbm.io.metadata import has_column
from dcolbm.io.orientation import Known
from dcolbm.options import AssignOptions, ComputeOptions, InputOptions, listed_names
from dcolbm.parallel.choosing import computing
from dcolbm.pipeline.mapping import new_positions
from dcolbm.pipeline.settings import check_counts
from dcolbm.results.map import axis_columns
from dcolbm.results.result import Result
from dcolbm.store.opening import Data, open_dataset, several

_log = logging.getLogger(__name__)


@contextmanager
def open_for(model: Result, data: Data, options: InputOptions) -> Iterator[Dataset]:
    """The model's taxa show a table's orientation."""
    if model.record.network:
        raise InputError("this model is of a network, whose blocks apply to no table of samples")
    if model.record.in_collection:
        raise InputError("a collection's tables share no taxa, so its blocks fit no other table")
    with open_dataset(several(data), options, known=Known(set(model.taxa["taxon_id"]))) as dataset:
        yield dataset


def assign_data(model: Result, data: Data, options: AssignOptions) -> pd.DataFrame:
    """A row for each sample."""
    with open_for(model, data, options) as dataset:
        check_counts(dataset, model.law)
        return _assigned(model, dataset, *taxon_nodes(model, dataset), options)


def fitted_rows(model: Result, dataset: Dataset) -> NDArray:
    """Each sample's row in the model's `samples`, or -1.

    Another study may use the same ids, so a sample is the fit's only if it has the same depth too.
    """
    rows = match_samples(dataset.samples, model.sample_axis.ids)
    depths = lookup(model.samples["depth"].to_numpy(), rows), table_totals(dataset.table).by_sample
    if (namesakes := (rows >= 0) & ~np.isclose(*depths, rtol=1e-9)).any():
        _log.warning(
            "%d samples (%s) have the ids of the fit's but other reads, and are taken as new",
            namesakes.sum(),
            examples(dataset.samples["sample_id"][namesakes]),
        )
        rows[namesakes] = -1
    return rows


def fitted_or_placed(
    model: Result, dataset: Dataset, nodes: NDArray, filtered: NDArray
) -> pd.DataFrame:
    """Each sample's `block`, `probability` and `type`, and its `node` in the model or -1.

    `nodes` and `filtered` are as `taxon_nodes` gives them.
    """
    rows, columns = fitted_rows(model, dataset), ["block", "probability", "type"]
    samples = model.samples[columns].reindex(rows).reset_index(drop=True)
    readable = dataset.counts or not model.law.needs_counts
    if (rows < 0).any() and readable and (nodes >= 0).any():
        placed = _assigned(model, dataset, nodes, filtered, AssignOptions())
        samples[rows < 0] = placed[columns][rows < 0]
    return dataset.samples.join(samples).assign(node=lookup(model.sample_axis.nodes, rows))


def _assigned(
    model: Result, dataset: Dataset, nodes: NDArray, filtered: NDArray, options: AssignOptions
) -> pd.DataFrame:
    if (nodes < 0).all():
        raise InputError(
            f"none of its taxa ({examples(dataset.taxa)}) is in the model "
            f"({examples(model.taxa['taxon_id'])})"
        )
    table = dataset.table.grouped(nodes, len(model.taxon_axis.labels))
    depth, relevant, usable = (
        table_totals(each).by_sample
        for each in (dataset.table, dataset.table.with_taxa(~filtered), table)
    )
    placed = usable > 0
    unknown = 1 - usable / np.where(relevant > 0, relevant, np.nan)
    samples = dataset.samples.assign(block=pd.NA, probability=np.nan, fits=False)
    samples, more = samples.astype({"block": "Int64"}), []
    if placed.any():
        table, studies = table.with_samples(placed), _studies(model, dataset, placed)
        proportions = _proportions(model, dataset, placed, options)
        eta, misfits, far, _ = found = place(model, table, studies, proportions)
        if (limit := model.record.misfit_limit) is None:
            _log.warning("For a cut model, `fits` goes by the unknown taxa alone")
        known, blocks = unknown[placed] <= tuning.MOST_UNKNOWN_SHARE, eta.argmax(axis=1)
        samples.loc[placed, "block"] = model.sample_axis.numbers[blocks]
        samples.loc[placed, "probability"] = eta.max(axis=1).round(6)
        near = far <= (model.record.divergence_limit or np.inf)
        samples.loc[placed, "fits"] = known & near & (misfits <= (limit or np.inf))
        if model.typing:
            more.append(type_similarities(model, table, relevant[placed]))
        if model.latent:
            more.append(axis_columns(new_positions(model, table, studies, found)))
    reason = np.where(placed, "", np.where(depth > 0, "no reads in known taxa", "no reads"))
    types = pd.Series(model.block_types, model.sample_axis.numbers).reindex(samples["block"]).array
    samples = samples.assign(
        unknown_share=np.maximum(unknown, 0).round(6),
        depth=depth,
        reason=reason.astype(object),
        type=types,
    )
    return samples.join(
        [each.astype(float).round(5).set_axis(np.flatnonzero(placed)) for each in more]
    )


def place(
    model: Result,
    table: CountTable,
    studies: pd.Series | None = None,
    proportions: NDArray | None = None,
) -> Placed:
    """The samples of a table over the model's taxa, with no empty sample.

    The samples' `studies` are for an adjusted model, and their `proportions` for one with
    covariates. A study that the fit never saw gets margins of its own.
    """
    tau, most_effect = model.taxon_axis.memberships.toarray(), model.record.most_study_effect
    scales, usual = model.scales, model.scales.usual_margins()
    blocks = FittedBlocks(model.calibration, model.alpha, tau, usual, most_effect or np.inf)
    codes, names = (np.zeros(table.n_samples), [None]) if studies is None else pd.factorize(studies)
    columns = positions(names, model.record.studies or [])
    eta, misfits, far = np.zeros((len(codes), model.alpha.shape[1])), *np.zeros((2, len(codes)))
    of_studies = []
    with computing(ComputeOptions(workers=0), table.step_cost):
        for code, column in enumerate(columns):
            own, margins, shrinkage = codes == code, usual, None
            part = table.with_samples(own)
            if column >= 0:  # Any taxon that the study had not shown takes its usual level.
                margins = scales.margins[:, [column]].toarray()[:, 0]
                margins = np.where(
                    (margins == 0) & (table_totals(part).by_taxon > 0), usual, margins
                )
            elif studies is not None:
                shrinkage = tuning.NEW_STUDY_PRIOR_SAMPLES * scales.sample_margins.mean()
            rho = model.sample_axis.proportions if proportions is None else proportions[own]
            eta[own], misfits[own], far[own], found = blocks.place(part, rho, margins, shrinkage)
            of_studies.append(found)
    return Placed(eta, misfits, far, sparse.hstack(of_studies, format="csr"))


def taxon_nodes(model: Result, dataset: Dataset) -> tuple[NDArray, NDArray]:
    """Each taxon's node in the model or -1, and whether the fit's filters leave it out."""
    settings, axis = model.record.provenance.settings, model.taxon_axis
    rows = match_taxa(dataset.taxa, axis.ids["taxon_id"])
    nodes, filtered = lookup(axis.nodes, rows), lookup(axis.filtered, rows, absent=False)
    if dataset.ranks.shape[1]:
        for name in listed_names(settings.exclude_taxa):
            filtered |= (rows < 0) & filters.within(dataset, name)
    if settings.rank and settings.rank in dataset.ranks:
        clades = filters.collapsed(dataset, RANKS.index(settings.rank))
        by_lineage = positions(clades, model.fitted_taxa["taxon_id"])
        nodes = np.where((nodes < 0) & ~filtered, by_lineage, nodes)
    return nodes, filtered


def _studies(model: Result, dataset: Dataset, placed: NDArray) -> pd.Series | None:
    """Of the placed samples: by the column that the fit adjusted for or, without it, the batch."""
    if (column := model.record.adjusted_for) is None:
        return None
    if has_column(dataset.described_samples, column):
        return study_names(dataset, column, placed)[placed]
    # A sample that was fitted keeps its study.
    samples, axis = dataset.samples[placed], model.sample_axis
    nodes = lookup(axis.nodes, positions(samples, axis.ids))
    if (nodes < 0).any():
        _log.warning(
            "No metadata gives the samples' %s, so they are taken as one new study", column
        )
    fitted = np.array(model.record.studies, object)[model.scales.studies[nodes]]
    return samples["batch"].where(nodes < 0, fitted)


def _proportions(
    model: Result, dataset: Dataset, placed: NDArray, options: AssignOptions
) -> NDArray | None:
    """Of the placed samples, from their covariates. One that lacks any gets the fit's mean."""
    settings, covariates = model.record.provenance.settings, model.covariates
    if options.sample_distances and not (covariates and covariates.coding.distances):
        raise InputError("--sample-distances: the model keeps no coordinates from such distances")
    if covariates is None:
        if settings.sample_covariates or settings.sample_distances:
            _log.warning(
                "This model was stored without its covariates, so the samples are placed by their "
                "reads alone. A refit stores them"
            )
        return None
    ids = pd.Index(dataset.samples["sample_id"][placed])
    distances = Distances(options.sample_distances) if options.sample_distances else None
    terms = pd.DataFrame(covariates.coding.terms(dataset.described_samples[placed], ids, distances))
    complete = terms.notna().all(axis=1).to_numpy()
    if not complete.all():
        _log.warning(
            "%d samples (%s) are placed by their reads alone: --metadata or --sample-distances "
            "gives them no value that the fit knows for %s",
            (~complete).sum(),
            examples(ids[~complete]),
            examples(terms.columns[terms.isna().any()]),
        )
    proportions = np.tile(model.sample_axis.proportions, (len(ids), 1))
    proportions[complete] = covariates.proportions(terms.to_numpy()[complete])
    return proportions

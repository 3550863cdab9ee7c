"""From metadata columns and distances to a prior on one axis."""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse.linalg import eigsh

from dcolbm.api.ancestry import Ancestry
from dcolbm.api.filters import names
from dcolbm.api.selection import Selection
from dcolbm.errors import InputError, examples
from dcolbm.io.distances import read_distances
from dcolbm.io.matching import match_taxa
from dcolbm.io.metadata import as_numbers, find_column, is_missing, read_metadata
from dcolbm.model.priors import Prior
from dcolbm.model.priors.covariates import CovariatePrior
from dcolbm.options import PriorOptions
from dcolbm.store.store import Store

_MOST_TERMS = 100
_Terms = dict[str, NDArray]


def priors(
    store: Store, selection: Selection, related: Ancestry | None, options: PriorOptions
) -> tuple[Prior, Prior]:
    taxa, samples = selection.leading_taxa(), selection.sample_nodes >= 0
    taxon_ids, sample_ids = store.taxa[taxa], pd.Index(store.samples["sample_id"][samples])
    of_taxa: _Terms = {}
    of_samples: _Terms = {}
    for name in names(options.taxon_covariates):
        if name.casefold() != "tree":
            of_taxa |= _terms(_taxon_traits(store, options).iloc[taxa], name, taxon_ids)
        elif related is None:
            raise InputError("--taxon-covariates tree needs --tree or a taxonomy")
        else:
            of_taxa |= _axes("tree", related.hierarchy.coordinates(options.coordinates))
    for name in names(options.sample_covariates):
        of_samples |= _terms(store.described_samples[samples], name, sample_ids)
    if options.taxon_distances:
        of_taxa |= _principal(options.taxon_distances, taxon_ids, options.coordinates)
    if options.sample_distances:
        of_samples |= _principal(options.sample_distances, sample_ids, options.coordinates)
    return _prior(of_taxa, len(taxon_ids)), _prior(of_samples, len(sample_ids))


def _taxon_traits(store: Store, options: PriorOptions) -> pd.DataFrame:
    """The ranks, and the columns of --taxon-metadata, for each of the store's taxa."""
    if options.taxon_metadata is None:
        if not store.ranks.shape[1]:
            raise InputError("--taxon-covariates needs --taxon-metadata or a taxonomy")
        return store.ranks
    given = read_metadata(options.taxon_metadata)
    rows = match_taxa(store.taxa, given.iloc[:, 0].to_numpy(), "taxon metadata")
    traits = given.iloc[:, 1:].reindex(rows).reset_index(drop=True)
    return pd.concat([store.ranks.drop(columns=traits.columns, errors="ignore"), traits], axis=1)


def _terms(frame: pd.DataFrame, name: str, ids: pd.Index) -> _Terms:
    """A column of numbers as it is, or an indicator for each category but the commonest."""
    name = find_column(frame, name)
    column = frame[name]
    if (missing := is_missing(column)).any():
        raise InputError(
            f"the covariate {name!r} is incomplete: {missing.sum()} have no value, such as "
            f"{examples(ids[missing])}. Fill them in, or leave them out"
        )
    if column.nunique() == 1:
        raise InputError(f"the covariate {name!r} is constant: it is always {column.iloc[0]!r}")
    numbers, commas = as_numbers(column), column[column.str.contains(",")]
    if len(commas) and commas.str.fullmatch(r"[1-9]\d{0,2}(,\d{3})+").all():
        raise InputError(
            f"in the covariate {name!r}, {commas.iloc[0]!r} could be a decimal "
            "or have a thousands separator"
        )
    if numbers.notna().all():
        return {name: numbers.to_numpy()}
    if numbers.nunique() > 5 and numbers.notna().mean() > 0.5:
        raise InputError(
            f"the covariate {name!r} mixes numbers with {examples(column[numbers.isna()].unique())}"
        )
    sizes = column.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    if len(sizes) > _MOST_TERMS:
        raise InputError(
            f"the covariate {name!r} has {len(sizes)} categories; the limit is {_MOST_TERMS}"
        )
    reference = sizes.index[0]
    return {
        f"{name}: {each} vs {reference}": (column == each).to_numpy(float)
        for each in sizes.index[1:]
    }


def _principal(path: str | Path, ids: pd.Index, n_axes: int) -> _Terms:
    """Classical scaling of a user's distances."""
    frame = read_distances(path)
    if len(absent := ids.difference(frame.index)):
        raise InputError(f"{path} is incomplete: it has no distances for {examples(absent)}")
    gram = frame.loc[ids, ids].to_numpy() ** 2 / -2
    gram -= gram.mean(axis=0)
    gram -= gram.mean(axis=1, keepdims=True)
    if len(ids) < 3 or not gram.any():
        raise InputError(f"{path}: the distances are constant, or too few")
    start = np.random.default_rng(0).normal(size=len(ids))
    values, vectors = eigsh(gram, min(n_axes, len(ids) - 2), which="LA", v0=start)
    return _axes("distance", (vectors * np.sqrt(np.maximum(values, 0)))[:, ::-1])


def _axes(name: str, coordinates: NDArray) -> _Terms:
    """The axes that carry any spread, each with an SD of 1."""
    spread = coordinates.std(axis=0)
    real = np.flatnonzero(spread > 1e-5 * spread.max())
    return {f"{name} axis {k + 1}": coordinates[:, k] / spread[k] for k in real}


def _prior(terms: _Terms, n_nodes: int) -> Prior:
    if not terms:
        return Prior(n_nodes)
    if len(terms) >= min(_MOST_TERMS + 1, n_nodes - 1):
        raise InputError(
            f"the covariates make {len(terms)} terms, too many for {n_nodes} to be fitted"
        )
    covariates = np.column_stack(list(terms.values()))
    centred = covariates - covariates.mean(axis=0)
    centred /= np.maximum(np.linalg.norm(centred, axis=0), 1e-300)
    if (novel := np.abs(np.diag(np.linalg.qr(centred, mode="r")))).min() < 1e-6:
        at = int((novel < 1e-6).argmax())
        raise InputError(
            f"the covariate {list(terms)[at]!r} is collinear with those before it "
            f"({examples(list(terms)[:at], 6)}), or constant: leave one out"
        )
    return CovariatePrior.of(covariates, list(terms))

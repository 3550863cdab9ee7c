"""Measuring what a law needs of a table: its margins, and the constant of its likelihood."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csr_array
from scipy.special import xlogy

from dcolbm.engine import kernels
from dcolbm.engine.effects import Effects, TaxonEffects
from dcolbm.engine.executor import Executor
from dcolbm.engine.pieces import Layout, Piece
from dcolbm.engine.problem import Problem
from dcolbm.model.laws import Law
from dcolbm.model.priors import Prior
from dcolbm.store.batches import SAMPLE_COST, SHARD_CELLS, balanced_runs
from dcolbm.store.view import Shard, View

_MASKED_PASSES = 3  # With missing cells, u and v each depend on the other.


def lay_out(
    view: View,
    law: Law,
    executor: Executor,
    sample_prior: Prior | None = None,
    studies: NDArray | None = None,
) -> Layout:
    """The layout of a table, with every taxon at full weight."""
    studies = np.zeros(view.n_samples, np.int32) if studies is None else studies
    parts = zip(view.shards, view.per_shard(studies), strict=True)
    tasks = [
        (shard, part, int(studies.max()) + 1) for shard, part in parts if shard.stored.n_missing
    ]
    masked = np.unique(np.concatenate([np.zeros(0, int), *executor.map(_masked_pairs, tasks)]))
    design = (sample_prior or Prior(view.n_samples)).design()
    return Layout(
        law, np.ones(view.n_taxa, np.float32), studies, design, masked, np.zeros(len(masked))
    )


def _masked_pairs(shard: Shard, studies: NDArray, n_studies: int) -> NDArray:
    rows, columns = shard.load_masked()[1].tocoo().coords
    return np.unique(shard.taxa[columns].astype(int) * n_studies + studies[rows])


def prepare(
    view: View,
    layout: Layout,
    executor: Executor,
    priors: tuple[Prior, Prior] | None = None,
    adjusted: bool = False,
) -> Problem:
    """The problem of a table with no empty taxon or sample. It takes one pass, as a rule.

    If `adjusted`, EM goes on estimating each taxon's margin in each study.
    """
    law, n_studies = layout.law, layout.n_studies
    pairs = np.divmod(layout.masked, n_studies)
    for _ in range(_MASKED_PASSES if len(layout.masked) and law.margins else 1):
        pieces, measured = _pieces(view, layout), layout
        totals, exposed, sample_margins, constant = _measure(pieces, layout, executor)
        margins = totals.copy()
        # u_ig = Σ_j x_ij / Σ_j v_j, over the cells that are not missing.
        keys = margins.row.astype(int) * n_studies + margins.col
        seen = exposed[margins.col] - _lookup(layout.masked, exposed[n_studies:], keys)
        margins.data = (totals.data / seen if law.margins else np.ones(len(keys))).astype(
            np.float32
        )
        own = _lookup(keys, margins.data, layout.masked)
        layout = replace(layout, masked_margins=own / margins.sum(axis=0)[pairs[1]])
    shape = (view.n_taxa, len(layout.masked))
    taken_back = csr_array((-own, (pairs[0], np.arange(shape[1]))), shape)
    taken_back.eliminate_zeros()
    margins = kernels.beside(margins.tocsr(), taken_back.astype(np.float32))
    effects = (TaxonEffects if adjusted else Effects)(margins, totals.tocsr(), layout.masked)
    priors = priors or (Prior(view.n_taxa), Prior(view.n_samples))
    n_cells = float(view.n_taxa) * view.n_samples
    return Problem(
        view, measured, pieces, priors, effects, sample_margins, constant, n_cells, executor
    )


def _pieces(view: View, layout: Layout) -> list[Piece]:
    sizes = np.array([len(shard.rows) for shard in view.shards])
    costs = np.array([shard.n_cells for shard in view.shards]) + SAMPLE_COST * sizes
    # A piece pays for each of its taxa in every sweep, so a wide table has larger ones.
    size = np.clip(2 * view.n_taxa, SHARD_CELLS, 4 * SHARD_CELLS)
    firsts = np.append(0, np.cumsum(sizes))
    return [
        layout.piece(View(view.shards[a:b], view.n_taxa), np.arange(firsts[a], firsts[b]))
        for a, b in pairwise(balanced_runs(costs, int(np.ceil(costs.sum() / size))))
    ]


def _lookup(keys: NDArray, values: NDArray, wanted: NDArray) -> NDArray:
    """The values of the wanted keys among sorted ones, or 0."""
    at = np.searchsorted(keys, wanted)
    return np.append(values, 0.0)[at] * (np.append(keys, -1)[at] == wanted)


def _measure(
    pieces: list[Piece], layout: Layout, executor: Executor
) -> tuple[sparse.coo_array, NDArray, NDArray, float]:
    """Σ x by taxon and study, Σ of each exposure feature, v, and Σ (h(x) + x log v)."""
    n_taxa = len(layout.weights)
    totals = csr_array((layout.n_studies, n_taxa))
    sums, margins, constant = np.zeros(layout.n_features), [], 0.0
    results = executor.map(_measure_piece, [(piece,) for piece in pieces])
    for piece, (part, others, piece_margins, piece_constant) in zip(pieces, results, strict=True):
        columns = piece.columns[len(piece.taxa) :]
        cells = (columns[part.row] - n_taxa, piece.taxa[part.col])
        totals += csr_array((part.data, cells), totals.shape)
        sums[columns] += others
        margins.append(piece_margins)
        constant += piece_constant
    exposed = sums[n_taxa : -layout.design.shape[1]]
    return totals.T.tocsr().tocoo(), exposed, np.concatenate(margins), constant


def _measure_piece(piece: Piece) -> tuple[sparse.coo_array, NDArray, NDArray, float]:
    features, layout, samples = piece.features(), piece.layout, np.arange(piece.n_samples)
    values, others = (
        part.astype(float) for part in (piece.values(), features[:, len(piece.taxa) :])
    )
    margins = others[:, : layout.n_studies].sum(axis=1)
    totals = csr_array((np.ones(len(samples)), (layout.studies, samples))) @ values
    constant = layout.law.log_base(values.data) + xlogy(values.sum(axis=1), margins).sum()
    return totals.tocoo(), others.sum(axis=0), margins, float(constant)

"""The E step of the samples: a map over the pieces of a table, and a sum."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csr_array
from scipy.special import entr

from dcolbm.engine import kernels
from dcolbm.engine.pieces import Piece
from dcolbm.engine.problem import Problem
from dcolbm.store.batches import balanced_runs

# Smaller memberships are not worth keeping in a result.
_LEAST_KEPT = 1e-5


@dataclass(frozen=True)
class Tally:
    """The features of one axis's nodes, summed by block: all that is needed of the memberships."""

    values: NDArray  # Σ x, (n_taxa, R) for the samples and (R, Q) for the taxa
    exposure: NDArray  # Σ of the margins, (n_exposures, n_blocks)
    prior: NDArray  # Σ of the prior's terms, (n_terms, n_blocks)
    entropy: float

    @classmethod
    def of(cls, sums: NDArray, sizes: tuple[int, ...], entropy: float) -> "Tally":
        """From the sums of all features, and the `sizes` of the first two kinds."""
        end = sum(sizes)
        return cls(sums[: sizes[0]], sums[sizes[0] : end], sums[end:], entropy)


def sweep(problem: Problem, weights: NDArray) -> Tally:
    """Tally the samples' memberships under `weights` (n_features, R), which they follow from."""
    # Rounded to one grid, the pieces' sums add up exactly: in any order, so on any workers.
    ceiling = 2.0 ** np.ceil(np.log2(8 * max(problem.mass, problem.shape[1])))
    runs = _runs(tuple(problem.pieces), problem.executor.slots())
    tasks = [(pieces, columns, weights.take(columns, 0), ceiling) for pieces, columns in runs]
    sums, entropy = np.zeros(weights.shape), 0.0
    for (_, columns), part in zip(runs, problem.executor.map(_sweep_run, tasks), strict=True):
        kernels.add_rows(sums, columns, part[0], 0.0)
        entropy += part[1]
    return Tally.of(sums, problem.margins.shape, entropy)


@lru_cache(maxsize=8)
def _runs(pieces: tuple[Piece, ...], n_runs: int) -> list[tuple[tuple[Piece, ...], NDArray]]:
    """The pieces of each task, and the features that they hold between them."""
    bounds = balanced_runs(np.ones(len(pieces)), n_runs)
    runs = [pieces[a:b] for a, b in pairwise(bounds)]
    return [(run, np.unique(np.concatenate([piece.columns for piece in run]))) for run in runs]


def _sweep_run(
    pieces: tuple[Piece, ...], columns: NDArray, weights: NDArray, ceiling: float
) -> tuple[NDArray, float]:
    sums, entropy = np.zeros(weights.shape), 0.0
    position = np.empty(columns[-1] + 1, np.int32)
    position[columns] = np.arange(len(columns))
    for piece in pieces:
        rows = position[piece.columns]
        part, part_entropy, _ = kernels.e_step(piece.features(), weights.take(rows, 0))
        kernels.add_rows(sums, rows, part, ceiling)
        entropy += (part_entropy + ceiling) - ceiling
    return sums, entropy


def place(problem: Problem, weights: NDArray) -> csr_array:
    """The samples' memberships (n_samples, R) under `weights`, without the negligible ones."""
    tasks = [(piece, weights.take(piece.columns, 0)) for piece in problem.pieces]
    return sparse.vstack(list(problem.executor.map(_place_piece, tasks)), format="csr")


def _place_piece(piece: Piece, weights: NDArray) -> csr_array:
    return trimmed(kernels.e_step(piece.features(), weights, keep=True)[2])


def trimmed(memberships: NDArray) -> csr_array:
    """Memberships without the negligible ones."""
    return csr_array(memberships * (memberships >= _LEAST_KEPT))


def tally(problem: Problem, eta: NDArray) -> Tally:
    """The tally of given memberships `eta` (n_samples, R)."""
    parts = np.split(eta, np.cumsum([piece.n_samples for piece in problem.pieces])[:-1])
    tasks = list(zip(problem.pieces, parts, strict=True))
    sums = np.zeros((problem.n_features, eta.shape[1]))
    for piece, part in zip(problem.pieces, problem.executor.map(_tally_piece, tasks), strict=True):
        kernels.add_rows(sums, piece.columns, part, 0.0)
    return Tally.of(sums, problem.margins.shape, float(entr(eta).sum(dtype=float)))


def _tally_piece(piece: Piece, eta: NDArray) -> NDArray:
    return piece.features().T @ eta


def profiles(
    problem: Problem, weights: NDArray, tau: NDArray, taxon_exposure: NDArray
) -> tuple[NDArray, NDArray, NDArray]:
    """Each sample's Σ x and exposure in each taxon block, and its memberships under `weights`."""
    by_block = np.vstack([tau, taxon_exposure]).astype(np.float32)
    tasks = [
        (piece, weights[piece.columns], by_block[piece.columns[piece.columns < len(by_block)]])
        for piece in problem.pieces
    ]
    parts = zip(*problem.executor.map(_profile_piece, tasks), strict=True)
    sums, exposure, eta = map(np.vstack, parts)
    return sums.astype(float), np.maximum(exposure, 0, dtype=float), eta


def _profile_piece(piece: Piece, weights: NDArray, by_block: NDArray) -> tuple[NDArray, ...]:
    features, n_taxa = piece.features(), len(piece.taxa)
    values = np.zeros((features.shape[1], by_block.shape[1]), np.float32)
    values[:n_taxa] = by_block[:n_taxa]
    exposure = features[:, n_taxa : len(by_block)] @ by_block[n_taxa:]
    return features @ values, exposure, kernels.e_step(features, weights, keep=True)[2]

"""The E step of the samples: a map over the pieces of a table, and a sum."""

import operator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csr_array
from scipy.special import entr

from dcolbm.engine import kernels
from dcolbm.engine.pieces import Piece
from dcolbm.engine.problem import Problem
from dcolbm.store.view import distinct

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

    def times(self, factor: float) -> "Tally":
        return Tally(*(factor * part for part in self._parts()))

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*map(operator.add, self._parts(), other._parts()))

    def _parts(self) -> tuple[Any, ...]:
        return self.values, self.exposure, self.prior, self.entropy


@dataclass(frozen=True)
class Draw:
    """Some pieces, and in each every so-manyth sample."""

    pieces: frozenset[int]
    first_row: int
    row_stride: int
    weight: float  # one over a sample's chance of being drawn


@dataclass(frozen=True)
class _Run:
    """The pieces that one task sweeps, by their numbers."""

    pieces: dict[int, Piece]
    columns: NDArray  # the features that they hold between them


_Sums = tuple[NDArray, NDArray, float]  # features, their sums by block, and the entropy


def sweep(problem: Problem, weights: NDArray, draw: Draw | None = None) -> Tally:
    """Tally the samples' memberships under `weights` (n_features, R), which they follow from.

    With a `draw`, this is an unbiased estimate from those samples.
    """
    executor = problem.executor
    # Rounded to one grid, the pieces' sums add up exactly: in any order, so on any workers.
    ceiling = 2.0 ** np.ceil(np.log2(8 * problem.ceiling))
    tasks = [
        (kept, weights if len(columns) == len(weights) else weights.take(columns, 0), draw, ceiling)
        for kept, columns in _runs(problem, executor.slots())
    ]
    _, sums, entropy = _added(executor.reduce(_sweep_run, tasks, _added), len(weights))
    tallied = Tally.of(sums, problem.effects.margins.shape, entropy)
    return tallied.times(draw.weight) if draw else tallied


def _runs(problem: Problem, n_runs: int) -> list[tuple[Any, NDArray]]:
    """A run for each slot, left with the executor so that no sweep sends it again."""
    if n_runs not in problem.runs:
        runs = []
        for first in range(min(n_runs, len(problem.pieces))):
            pieces = dict(list(enumerate(problem.pieces))[first::n_runs])
            held = np.zeros(problem.layout.n_features, bool)
            for piece in pieces.values():
                held[piece.columns] = True
            runs.append(_Run(pieces, np.flatnonzero(held).astype(np.int32)))
        problem.runs.clear()
        problem.runs[n_runs] = [(problem.executor.keep(run), run.columns) for run in runs]
    return problem.runs[n_runs]


def _sweep_run(run: _Run, weights: NDArray, draw: Draw | None, ceiling: float) -> _Sums:
    sums, entropy = np.zeros(weights.shape), 0.0
    position = np.empty(run.columns[-1] + 1, np.int32)
    position[run.columns] = np.arange(len(run.columns))
    for number, piece in run.pieces.items():
        if draw and number not in draw.pieces:
            continue
        rows, features = position[piece.columns], piece.features()
        if draw and draw.row_stride > 1:
            features = features[np.arange(draw.first_row, piece.n_samples, draw.row_stride)]
        part, part_entropy, _ = kernels.e_step(features, weights.take(rows, 0))
        kernels.add_rows(sums, rows, part, ceiling)
        entropy += (part_entropy + ceiling) - ceiling
    return run.columns, sums, entropy


def _added(parts: list[_Sums], n_features: int = 0) -> _Sums:
    """Several runs' sums as one: over all `n_features`, or else over those that they hold."""
    if len(parts) == 1 and len(parts[0][0]) == n_features:
        return parts[0]
    held = np.arange(n_features) if n_features else distinct(np.concatenate([p[0] for p in parts]))
    total = np.zeros((len(held), parts[0][1].shape[1]))
    for columns, sums, _ in parts:
        kernels.add_rows(
            total, columns if n_features else np.searchsorted(held, columns), sums, 0.0
        )
    return held, total, sum(part[2] for part in parts)


def place(problem: Problem, weights: NDArray) -> csr_array:
    """The samples' memberships (n_samples, R) under `weights`, without the negligible ones."""
    tasks = ((piece, weights.take(piece.columns, 0)) for piece in problem.pieces)
    return sparse.vstack(list(problem.executor.map(_place_piece, tasks)), format="csr")


def _place_piece(piece: Piece, weights: NDArray) -> csr_array:
    return trimmed(kernels.e_step(piece.features(), weights, keep=True)[2])


def trimmed(memberships: NDArray) -> csr_array:
    """Memberships without the negligible ones."""
    nothing = csr_array((len(memberships), 0), dtype=np.float32)
    return kernels.join(memberships * (memberships >= _LEAST_KEPT), nothing, nothing)


def tally(problem: Problem, eta: NDArray) -> Tally:
    """The tally of given memberships `eta` (n_samples, R)."""
    parts = np.split(eta, np.cumsum([piece.n_samples for piece in problem.pieces])[:-1])
    tasks = list(zip(problem.pieces, parts, strict=True))
    sums = np.zeros((problem.layout.n_features, eta.shape[1]))
    for piece, part in zip(problem.pieces, problem.executor.map(_tally_piece, tasks), strict=True):
        kernels.add_rows(sums, piece.columns, part, 0.0)
    return Tally.of(sums, problem.effects.margins.shape, float(entr(eta).sum(dtype=float)))


def _tally_piece(piece: Piece, eta: NDArray) -> NDArray:
    return piece.features().T @ eta


def profiles(
    problem: Problem, weights: NDArray, tau: NDArray, taxon_exposure: NDArray
) -> tuple[NDArray, NDArray, NDArray]:
    """Each sample's Σ x and exposure in each taxon block, and its memberships under `weights`."""
    by_block = np.vstack([tau, taxon_exposure]).astype(np.float32)
    tasks = (
        (piece, weights[piece.columns], by_block[piece.columns[piece.columns < len(by_block)]])
        for piece in problem.pieces
    )
    parts = zip(*problem.executor.map(_profile_piece, tasks), strict=True)
    sums, exposure, eta = map(np.vstack, parts)
    return sums.astype(float), np.maximum(exposure, 0, dtype=float), eta


def _profile_piece(piece: Piece, weights: NDArray, by_block: NDArray) -> tuple[NDArray, ...]:
    features, n_taxa = piece.features(), len(piece.taxa)
    values = np.zeros((features.shape[1], by_block.shape[1]), np.float32)
    values[:n_taxa] = by_block[:n_taxa]
    exposure = features[:, n_taxa : len(by_block)] @ by_block[n_taxa:]
    return features @ values, exposure, kernels.e_step(features, weights, keep=True)[2]

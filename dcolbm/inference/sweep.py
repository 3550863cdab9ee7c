"""The E step of the samples: a map over the chunks of a table, and a sum."""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csr_array

from dcolbm import tuning
from dcolbm.arrays import distinct
from dcolbm.inference import kernels
from dcolbm.inference.chunks import FeatureChunk
from dcolbm.inference.classes import Classes
from dcolbm.inference.features import Features
from dcolbm.inference.kernels import membership_entropy, membership_sums
from dcolbm.inference.params import Fit, Params, SufficientStats
from dcolbm.inference.problem import SAMPLES, Problem
from dcolbm.parallel.executor import SERIAL, Executor


@dataclass(frozen=True)
class Draw:
    """Some chunks, and in each every so-manyth sample."""

    chunks: frozenset[int]
    first_row: int
    row_stride: int
    weight: float  # one over a sample's chance of being drawn


@dataclass(frozen=True)
class _Run:
    """The chunks that one task sweeps, by their numbers."""

    chunks: dict[int, FeatureChunk]
    columns: NDArray  # the features that they hold between them


_Sums = tuple[NDArray, NDArray, float]  # features, their sums by block, and the entropy


def sample_weights(problem: Problem, params: Params) -> NDArray:
    """What each feature of a sample adds to its log-memberships, (n_features, R)."""
    law, classes = problem.law, problem.layout.classes
    n_taxa, effects = len(params.tau), params.effects
    gain = kernels.centred(effects.gains(law, params.alpha), classes)
    weights = np.empty((problem.layout.n_features, gain.shape[1]), np.float32)
    effects.classes.times(params.tau, gain, out=weights[:n_taxa])
    costs = effects.costs(law, params.alpha, params.taxon_exposure)
    log_prior = classes.repeated(params.proportions[SAMPLES].coefficients)
    weights[n_taxa:] = kernels.centred(np.concatenate([-costs, log_prior]), classes)
    return weights


def sweep(
    problem: Problem, weights: NDArray, executor: Executor = SERIAL, draw: Draw | None = None
) -> SufficientStats:
    """The statistics of the memberships that follow from `weights`.

    With a `draw`, they are an unbiased estimate from those samples.
    """
    if _in_one_call(problem) and not draw:
        return _stats(problem, *_e_step(problem.chunks[0], weights)[:2])
    # Rounded to one grid, the chunks' sums add up exactly: in any order, so on any workers.
    ceiling = 2.0 ** np.ceil(np.log2(8 * problem.largest_sum))
    tasks = [
        (kept, _rows_of(weights, columns), draw, ceiling)
        for kept, columns in _runs(problem, executor)
    ]
    _, sums, entropy = _added(executor.reduce(_sweep_run, tasks, _added), len(weights))
    stats = _stats(problem, sums, entropy)
    return stats.times(draw.weight) if draw else stats


def _in_one_call(problem: Problem) -> bool:
    """Whether one chunk holds every feature. It is then quicker here than as a task."""
    return len(problem.chunks) == 1 and len(problem.chunks[0].columns) == problem.layout.n_features


def _stats(problem: Problem, sums: NDArray, entropy: float) -> SufficientStats:
    layout = problem.layout
    return SufficientStats.of(sums, layout.n_taxa, layout.n_exposures, entropy, layout.classes)


def _e_step(
    chunk: FeatureChunk, weights: NDArray, keep: bool = False, samples: NDArray | None = None
) -> tuple[NDArray, float, NDArray]:
    features, classes = chunk.features(), chunk.layout.classes
    if samples is not None:
        features, classes = features.part(samples), classes[samples]
    return kernels.e_step(features, weights, keep, classes=classes)


def _rows_of(weights: NDArray, columns: NDArray) -> NDArray:
    return weights if len(columns) == len(weights) else weights.take(columns, 0)


# For each problem, while it lives: an executor, its number of slots, and the runs left with it.
_kept: WeakKeyDictionary[Problem, tuple[Executor, int, list[tuple[Any, NDArray]]]]
_kept = WeakKeyDictionary()


def _runs(problem: Problem, executor: Executor) -> list[tuple[Any, NDArray]]:
    """A run for each slot, left with the executor so that no sweep sends it again."""
    n_runs = executor.slots()
    if problem not in _kept or _kept[problem][:2] != (executor, n_runs):
        runs = []
        for first in range(min(n_runs, len(problem.chunks))):
            chunks = dict(list(enumerate(problem.chunks))[first::n_runs])
            held = np.zeros(problem.layout.n_features, bool)
            for chunk in chunks.values():
                held[chunk.columns] = True
            runs.append(_Run(chunks, np.flatnonzero(held).astype(np.int32)))
        _kept[problem] = executor, n_runs, [(executor.keep(run), run.columns) for run in runs]
    return _kept[problem][2]


def _sweep_run(run: _Run, weights: NDArray, draw: Draw | None, ceiling: float) -> _Sums:
    sums, entropy = np.zeros(weights.shape), 0.0
    position = np.empty(run.columns[-1] + 1, np.int32)
    position[run.columns] = np.arange(len(run.columns))
    for number, chunk in run.chunks.items():
        if draw and number not in draw.chunks:
            continue
        rows, samples = position[chunk.columns], None
        if draw and draw.row_stride > 1:
            samples = np.arange(draw.first_row, chunk.n_samples, draw.row_stride)
        part, part_entropy, _ = _e_step(chunk, _rows_of(weights, rows), samples=samples)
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
        rows = columns if n_features else np.searchsorted(held, columns)
        kernels.add_rows(total, rows, sums, 0.0)
    return held, total, sum(part[2] for part in parts)


def sample_memberships(
    problem: Problem, weights: NDArray, executor: Executor = SERIAL
) -> csr_array:
    """The memberships (n_samples, R) that follow from `weights`, without the negligible ones."""
    tasks = ((chunk, _rows_of(weights, chunk.columns)) for chunk in problem.chunks)
    return sparse.vstack(list(executor.map(_chunk_memberships, tasks)), format="csr")


def fitted_memberships(problem: Problem, fit: Fit, executor: Executor = SERIAL) -> csr_array:
    """Of a fit's samples. In a network, they are its nodes'."""
    if problem.ties:
        return trimmed(fit.tau)
    return sample_memberships(problem, sample_weights(problem, fit), executor)


def _chunk_memberships(chunk: FeatureChunk, weights: NDArray) -> csr_array:
    return trimmed(_e_step(chunk, weights, keep=True)[2])


def trimmed(memberships: NDArray) -> csr_array:
    """Memberships without the negligible ones."""
    kept = memberships >= tuning.LEAST_MEMBERSHIP
    blocks = np.broadcast_to(np.arange(kept.shape[1], dtype=np.int32), kept.shape)[kept]
    indptr = np.append(0, np.cumsum(kept.sum(axis=1)))
    return Features(indptr, blocks, memberships[kept], kept.shape[1]).matrix()


def sample_stats(
    problem: Problem,
    eta: NDArray | csr_array,
    executor: Executor = SERIAL,
    entropy: float | None = None,
) -> SufficientStats:
    """The statistics of given memberships `eta` (n_samples, R), whose `entropy` may be known."""
    if entropy is None:
        entropy = membership_entropy(eta.data[:, None] if isinstance(eta, csr_array) else eta)
    if _in_one_call(problem):
        return _stats(problem, _chunk_sums(problem.chunks[0], eta), entropy)
    bounds = np.cumsum([0, *(chunk.n_samples for chunk in problem.chunks)])
    parts = (eta[first:stop] for first, stop in pairwise(bounds))
    sums = np.zeros((problem.layout.n_features, problem.layout.classes.count * eta.shape[1]))
    results = executor.map(_chunk_sums, zip(problem.chunks, parts, strict=True))
    for chunk, part in zip(problem.chunks, results, strict=True):
        kernels.add_rows(sums, chunk.columns, part, 0.0)
    return _stats(problem, sums, entropy)


def _chunk_sums(chunk: FeatureChunk, eta: NDArray | csr_array) -> NDArray:
    dense = eta.toarray() if isinstance(eta, csr_array) else eta
    return membership_sums(chunk.features(), dense, chunk.layout.classes)


def sample_profiles(
    problem: Problem,
    params: Params,
    executor: Executor = SERIAL,
    exposure_weights: NDArray | None = None,
) -> tuple[NDArray, NDArray, NDArray]:
    """Each sample's Σ x and exposure in each taxon block, and its memberships.

    Densities count as factors on the exposure, which is near enough to rank moves by. Where
    cells have weights, their exposure may be given others.
    """
    weights, effects = sample_weights(problem, params), params.effects
    exposure = effects.densities[:, None] * params.taxon_exposure
    cell_weights = [
        None if each is None else each.T for each in _cell_weights(params, exposure_weights)
    ]
    tasks = (
        (
            chunk,
            _rows_of(weights, chunk.columns),
            (effects.classes[chunk.taxa], _rows_of(params.tau, chunk.taxa)),
            _rows_of(
                exposure,
                chunk.columns[len(chunk.taxa) :][: chunk.layout.n_exposures] - len(params.tau),
            ),
            cell_weights,
        )
        for chunk in problem.chunks
    )
    sums, exposure, eta = map(np.concatenate, zip(*executor.map(_profiles, tasks), strict=True))
    return sums, np.maximum(exposure, 0), eta


def _profiles(
    chunk: FeatureChunk,
    weights: NDArray,
    taxa: tuple[Classes, NDArray],
    exposure: NDArray,
    cell_weights: list[NDArray | None],
) -> tuple[NDArray, ...]:
    features, classes, (taxon_classes, tau) = chunk.features(), chunk.layout.classes, taxa
    totals = taxon_classes.by_block(features, tau), features.times(exposure, len(tau))
    eta = kernels.e_step(features, weights, keep=True, classes=classes)[2]
    weighted = partial(classes.weighted, eta, n_blocks=tau.shape[1])
    return *map(weighted, cell_weights, totals), eta


def _cell_weights(params: Params, of_exposure: NDArray | None) -> list[NDArray | None]:
    """Of Σ x, and of the exposure."""
    weights = params.effects.cell_weights(params.alpha)
    return [weights, weights if of_exposure is None else of_exposure]


def taxon_profiles(
    fit: Fit, taxa: NDArray | None = None, exposure_weights: NDArray | None = None
) -> tuple[NDArray, NDArray, NDArray]:
    """The same for all the taxa, or for these, in each sample block. It needs no sweep."""
    effects = fit.effects
    sums, margins, tau, classes = fit.samples.x, effects.margins.features, fit.tau, effects.classes
    if taxa is not None:
        sums, margins, tau, classes = sums[taxa], margins.part(taxa), tau[taxa], classes[taxa]
    exposure = margins.times(effects.densities[:, None] * fit.samples.exposure)
    weighted = partial(classes.weighted, tau, n_blocks=fit.alpha.shape[SAMPLES])
    of_sums, of_exposure = _cell_weights(fit, exposure_weights)
    return weighted(of_sums, sums.astype(np.float32)), weighted(of_exposure, exposure), tau

"""From a table and a law to a problem: the law's settings depend on the table alone."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from dcolbm.engine.executor import Executor
from dcolbm.engine.pieces import Piece
from dcolbm.engine.prepare import lay_out, prepare
from dcolbm.engine.problem import SAMPLES, Problem, pilot_samples
from dcolbm.model.laws import Law
from dcolbm.model.noise import noise
from dcolbm.model.priors import Prior
from dcolbm.search.spectral import spectral_labels
from dcolbm.store.view import View

_GROUPS, _LEAST_GROUP_SIZE, _GROUPINGS = 8, 8, 3


def calibrated(
    view: View,
    law: Law,
    executor: Executor,
    dispersion: float | None = None,
    priors: tuple[Prior, Prior] | None = None,
    studies: NDArray | None = None,
    weights: NDArray | None = None,
) -> Problem:
    """The problem of fitting `view`, with an effect of each taxon in each of the `studies`.

    A quasi-likelihood's φ and weights are measured, unless they are given.
    """
    if law.quasi and (weights is None or dispersion is None):
        estimate, weights = measure_noise(view, law, executor)
        dispersion = dispersion or estimate
    law = replace(law, dispersion=dispersion or 1.0)
    layout = lay_out(view, law, executor, priors[SAMPLES] if priors else None, studies)
    if weights is not None:
        layout = replace(layout, weights=weights)
    return prepare(view, layout, executor, priors, adjusted=layout.n_studies > 1)


def measure_noise(view: View, law: Law, executor: Executor) -> tuple[float, NDArray]:
    """φ, and the weights of the taxa, from the pilot."""
    pilot = view.with_samples(pilot_samples(view))
    layout = lay_out(pilot, replace(law, dispersion=1.0), executor)
    piece, weights = layout.piece(pilot, np.arange(pilot.n_samples)), layout.weights.copy()
    dispersion, weights[piece.taxa] = executor.call(_noise, piece)
    return dispersion, weights


def _noise(piece: Piece) -> tuple[float, NDArray]:
    values, rng = piece.values(), np.random.default_rng(0)
    present = np.bincount(values.indices, minlength=values.shape[1]) > 0
    values, weights = values[:, present], np.ones(len(present))
    n_groups = int(np.clip(piece.n_samples // _LEAST_GROUP_SIZE, 1, _GROUPS))
    groupings = [spectral_labels(values, True, n_groups, rng) for _ in range(_GROUPINGS)]
    dispersion, weights[present] = noise(values, groupings)
    return dispersion, weights

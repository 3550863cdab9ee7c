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
) -> Problem:
    """The problem of fitting `view`. A quasi-likelihood's φ is `dispersion`, or estimated."""
    layout = lay_out(view, law, executor, priors[SAMPLES] if priors else None)
    if law.quasi:
        kept, weights = pilot_samples(view), layout.weights.copy()
        piece = layout.piece(view.with_samples(kept), np.flatnonzero(kept))
        estimate, weights[piece.taxa] = executor.call(_noise, piece)
        layout = replace(
            layout, law=replace(law, dispersion=dispersion or estimate), weights=weights
        )
    return prepare(view, layout, executor, priors)


def _noise(piece: Piece) -> tuple[float, NDArray]:
    values, rng = piece.values(), np.random.default_rng(0)
    n_groups = int(np.clip(piece.n_samples // _LEAST_GROUP_SIZE, 1, _GROUPS))
    return noise(values, [spectral_labels(values, True, n_groups, rng) for _ in range(_GROUPINGS)])

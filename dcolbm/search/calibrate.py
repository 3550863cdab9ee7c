"""From a table and a law to a problem: the law's settings depend on the table alone."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from dcolbm.engine.executor import Executor
from dcolbm.engine.pieces import Piece
from dcolbm.engine.problem import Problem, pilot_samples, prepare
from dcolbm.model.laws import Law
from dcolbm.model.noise import noise
from dcolbm.search.spectral import spectral_labels
from dcolbm.store.view import View

_GROUPS, _LEAST_GROUP_SIZE, _GROUPINGS = 8, 8, 3


def calibrated(
    view: View, law: Law, executor: Executor, dispersion: float | None = None
) -> Problem:
    """The problem of fitting `view`. A quasi-likelihood's φ is `dispersion`, or estimated."""
    weights = np.ones(view.n_taxa, np.float32)
    if law.quasi:
        piece = Piece.of(view.with_samples(pilot_samples(view)).shards, law, weights)
        estimate, weights[piece.taxa] = executor.call(_noise, piece)
        law = replace(law, dispersion=dispersion or estimate)
    return prepare(view, law, weights, executor)


def _noise(piece: Piece) -> tuple[float, NDArray]:
    values, rng = piece.values(), np.random.default_rng(0)
    n_groups = int(np.clip(piece.n_samples // _LEAST_GROUP_SIZE, 1, _GROUPS))
    return noise(values, [spectral_labels(values, True, n_groups, rng) for _ in range(_GROUPINGS)])

"""The map's axes: the leading principal axes of the samples' profiles, without their studies."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dcolbm import tuning
from dcolbm.inference.features import Features
from dcolbm.inference.spectral import leading_scores
from dcolbm.model.encoder import Encoder, filled, profiles
from dcolbm.model.translations import Translations


def learn_encoder(
    x: csr_array, missing: csr_array, translations: Translations, tied: csr_array | None
) -> tuple[Encoder, NDArray]:
    """From the roots (samples, taxa) of a subsample. Also each axis's share of the variance.

    `tied` (groups, taxa) gives the taxa of each group one loading.
    """
    totals = (1 / x.sum(axis=1, dtype=float)) @ x
    # As in correspondence analysis, but damped so that rare taxa can't lead an axis.
    scales = (1 / np.sqrt(totals + totals[totals > 0].mean())).astype(np.float32)
    rows = profiles(x, scales)
    usual = rows.sum(axis=0) / np.maximum(x.shape[0] - missing.sum(axis=0), 1)
    rows = filled(rows, missing, usual)
    if tied is not None:
        rows = rows @ tied.T
    loadings, explained = _principal_axes(rows, translations)
    if tied is not None:
        loadings = tied.T.astype(np.float32) @ loadings
    return Encoder(scales, usual.astype(np.float32), loadings), explained


def _principal_axes(rows: csr_array, translations: Translations) -> tuple[NDArray, NDArray]:
    """Always as many axes: those that a small table does not have are zeros."""
    features, rng = Features.of(rows).without_empty_columns(), np.random.default_rng(0)

    def by_taxon(scores: NDArray) -> NDArray:
        return features.summed_by(translations.removed_transposed(scores))

    def gram_times(basis: NDArray) -> NDArray:
        return translations.removed(features.times(by_taxon(basis)))

    scores = leading_scores(gram_times, rows.shape[0], tuning.MAP_AXES, tuning.MAP_POWER_STEPS, rng)
    # An axis has no sign of its own. Its longer tail is put on the right.
    scores *= np.where((scores**3).sum(axis=0) < 0, -1, 1)
    loadings, squares = by_taxon(scores), (scores**2).sum(axis=0)
    real = np.flatnonzero(squares > 1e-6 * rows.shape[0])
    explained = np.zeros(tuning.MAP_AXES)
    padded = np.zeros((rows.shape[1], tuning.MAP_AXES), np.float32)
    present = np.flatnonzero(np.bincount(rows.indices))
    padded[np.ix_(present, real)] = loadings[:, real] / np.linalg.norm(loadings[:, real], axis=0)
    sums = features.column_sums()
    variance = (rows.data.astype(float) ** 2).sum() - sums @ sums / rows.shape[0]
    explained[real] = np.minimum(squares[real] / variance, 1)
    return padded, explained

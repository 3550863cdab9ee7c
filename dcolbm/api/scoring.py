"""Scoring a fit on the cells that were hidden from it."""

import logging
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dcolbm.api.holdout import Hidden
from dcolbm.errors import InputError
from dcolbm.model.laws.base import LEAST_MEAN
from dcolbm.results.model import Model

_log = logging.getLogger(__name__)


def score(parts: list[tuple[Model, Hidden]]) -> dict[str, Any]:
    """The deviance of an average cell, and the AUC for presence, from each model's own cells."""
    x, means, null_means = map(
        np.concatenate, zip(*(_predicted(*part) for part in parts), strict=True)
    )
    present, law, hidden = x > 0, parts[0][0].law, parts[0][1]
    if present.all() or not present.any():
        raise InputError("--hold-out hid too few zeros or non-zeros to score: raise it")

    def deviance(means: NDArray) -> float:
        # Where non-zeros are hidden more often than zeros, what is left looks too sparse.
        corrected = np.maximum(means * (1 - hidden.rates[0]) / (1 - hidden.rates[1]), LEAST_MEAN)
        weights = 1 / np.array(hidden.rates)[present.astype(int)]
        return float(np.average(law.deviance(x, corrected), weights=weights))

    scores = {
        "n_zeros": int((~present).sum()),
        "n_nonzero": int(present.sum()),
        "n_nonzero_unscored": int((hidden.values > 0).sum() - present.sum()),
        "deviance": deviance(means),
        "null_deviance": deviance(null_means),
        "auc": auc(means, present),
    }
    _log.info("Held-out deviance %.5g, AUC %.4f", scores["deviance"], scores["auc"])
    return scores


def _predicted(model: Model, hidden: Hidden) -> tuple[NDArray, NDArray, NDArray]:
    """x, its mean, and its mean under one block pair, where the taxon and sample were fitted."""
    assert hidden.totals is not None and hidden.depths is not None
    scored = (hidden.taxa >= 0) & (hidden.samples >= 0)
    present, x = scored & (hidden.values > 0), np.zeros(len(scored))
    column = csr_array(hidden.values[present, None])
    x[present] = model.law.values(column, hidden.totals[present], hidden.depths[present])
    cells = hidden.taxa[scored], hidden.samples[scored]
    x = x[scored] * model.scales.weights[cells[0]]
    return x, model.node_means(*cells), model.cut(1, 1).node_means(*cells)


def auc(scores: NDArray, present: NDArray) -> float:
    """The chance that a present cell scores above an absent one, ties counting half."""
    absent = np.sort(scores[~present])
    below = sum(np.searchsorted(absent, scores[present], side) for side in ("left", "right"))
    return float(np.mean(below) / 2 / len(absent))

"""How well does a fit predict the cells that were hidden from it?"""

import logging

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dcolbm.data.holdout import Hidden
from dcolbm.errors import InputError
from dcolbm.model.depth import Depths
from dcolbm.model.laws.base import LEAST_MEAN
from dcolbm.results.record import HeldOut
from dcolbm.results.result import Result

_log = logging.getLogger(__name__)
_TOO_FEW = "--hold-out hid too few zeros or non-zeros to score: raise it"


def held_out_scores(parts: list[tuple[Result, Hidden, Depths]]) -> HeldOut:
    """The deviance of an average cell, and the AUC for presence.

    Each model has the hidden cells by its own nodes, and the depths of its fitted samples.
    """
    if not all(((cells.taxa >= 0) & (cells.samples >= 0)).any() for _, cells, _ in parts):
        raise InputError(_TOO_FEW)
    predicted = zip(*(_predicted(*part) for part in parts), strict=True)
    x, means, null_means, *of_map = map(np.concatenate, predicted)
    present, law, hidden = x > 0, parts[0][0].law, parts[0][1]
    if present.all() or not present.any():
        raise InputError(_TOO_FEW)

    def deviance(means: NDArray) -> float:
        # Where non-zeros are hidden more often than zeros, what is left looks too sparse.
        corrected = np.maximum(means * (1 - hidden.rates[0]) / (1 - hidden.rates[1]), LEAST_MEAN)
        weights = 1 / np.array(hidden.rates)[present.astype(int)]
        return float(np.average(law.deviance(x, corrected), weights=weights))

    scores = HeldOut(
        n_zeros=int((~present).sum()),
        n_nonzero=int(present.sum()),
        n_nonzero_unscored=int((hidden.values > 0).sum() - present.sum()),
        deviance=deviance(means),
        null_deviance=deviance(null_means),
        auc=auc(means, present),
    )
    said = "Held-out deviance {deviance:.5g} and AUC {auc:.4f}"
    if of_map:
        scores["map_deviance"], scores["map_auc"] = deviance(*of_map), auc(of_map[0], present)
        said += "; of the map, {map_deviance:.5g} and {map_auc:.4f}"
    _log.info(said.format_map(scores))
    return scores


def _predicted(model: Result, hidden: Hidden, depths: Depths) -> tuple[NDArray, ...]:
    """x, and its mean under the blocks, under one block pair and under any map.

    They are of the cells whose taxon and sample were fitted, and without the fit's own weights,
    which a poor fit could shrink.
    """
    scored = (hidden.taxa >= 0) & (hidden.samples >= 0)
    taxa, samples = hidden.taxa[scored], hidden.samples[scored]
    shape = (len(taxa), len(model.taxon_axis.labels))
    one_in_each_row = csr_array((hidden.values[scored], (np.arange(len(taxa)), taxa)), shape)
    one_in_each_row.eliminate_zeros()
    x = model.calibration.transformed(one_in_each_row, depths[samples]).astype(float).sum(axis=1)
    means, null_means = (each.node_means(taxa, samples) for each in (model, model.cut(1, 1)))
    weights = model.cell_weights(taxa, samples)
    if not model.latent:
        return tuple(each / weights for each in (x, means, null_means))
    scales = model.scales
    in_study = scales.margins[taxa, scales.studies[samples]] / scales.usual_margins()[taxa]
    # The map's totals lack the hidden cells.
    map_means = model.positions.means(taxa, samples) * in_study / (1 - hidden.rates[0])
    return tuple(each / weights for each in (x, means, null_means, map_means))


def auc(scores: NDArray, present: NDArray) -> float:
    """The chance that a present cell scores above an absent one, ties counting half."""
    absent = np.sort(scores[~present])
    below = sum(np.searchsorted(absent, scores[present], side) for side in ("left", "right"))
    return float(np.mean(below) / 2 / len(absent))

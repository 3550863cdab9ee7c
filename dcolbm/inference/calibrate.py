"""Measuring a calibration. It depends on the table alone, and on no seed."""

from dataclasses import replace

import numpy as np

from dcolbm import tuning
from dcolbm.data.table import CountTable
from dcolbm.data.totals import table_totals
from dcolbm.inference.chunks import calibrated_cells
from dcolbm.inference.features import Features
from dcolbm.inference.spectral import spectral_labels
from dcolbm.model.calibration import Calibration
from dcolbm.model.laws import Law
from dcolbm.model.noise import noise


def calibrate(
    table: CountTable,
    law: Law,
    reference_depth: float | None = None,
    dispersion: float | None = None,
) -> Calibration:
    """A quasi-likelihood's φ and weights come from the pilot. What is given is not measured."""
    if reference_depth is None:
        reference_depth = law.reference_depth(table_totals(table).depths.reads)
    plain = Calibration.unweighted(replace(law, dispersion=1.0), reference_depth, table.n_taxa)
    if not law.quasi:
        return plain
    x, _ = calibrated_cells(table.pilot.table.shards, np.arange(table.n_taxa), plain)
    present = np.bincount(x.indices, minlength=table.n_taxa) > 0
    x, weights, rng = x[:, present], plain.taxon_weights.copy(), np.random.default_rng(0)
    n_groups = int(np.clip(x.shape[0] // tuning.NOISE_GROUP_SIZE, 1, tuning.NOISE_GROUPS))
    groupings = [
        spectral_labels(Features.of(x), True, n_groups, rng) for _ in range(tuning.NOISE_GROUPINGS)
    ]
    estimate, weights[present] = noise(x, groupings)
    return Calibration(replace(law, dispersion=dispersion or estimate), reference_depth, weights)

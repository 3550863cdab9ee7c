"""Measuring a calibration. It depends on the table alone, and on no seed."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from dcolbm import tuning
from dcolbm.data.graph import Graph
from dcolbm.data.table import CountTable
from dcolbm.inference.chunks import calibrated_cells
from dcolbm.inference.features import Features
from dcolbm.inference.spectral import spectral_labels
from dcolbm.model.calibration import Calibration
from dcolbm.model.laws import Law
from dcolbm.model.noise import mean_dispersion, noise


def calibrate(
    table: CountTable,
    law: Law,
    reference_depth: float,
    dispersion: float | None = None,
    studies: NDArray | None = None,
    sound: NDArray | None = None,
) -> Calibration:
    """A quasi-likelihood's weights and φ, unless that is given, come from the pilot.

    Differences between the samples' `studies` are no noise, and only the `sound` samples count.
    """
    plain = Calibration.unweighted(replace(law, dispersion=1.0), reference_depth, table.n_taxa)
    if not law.quasi:
        return plain
    studies = np.zeros(table.n_samples, np.int32) if studies is None else studies
    if sound is not None and not sound.all():
        table, studies = table.with_samples(sound).afresh(), studies[sound]
    x, missing = calibrated_cells(table.pilot.table.shards, np.arange(table.n_taxa), plain)
    present = np.bincount(x.indices, minlength=table.n_taxa) > 0
    x, weights = x[:, present], plain.taxon_weights.copy()
    groupings = _groupings(Features.of(x), studies[table.pilot.samples])
    estimate, weights[present] = noise(x, missing[:, present], groupings)
    return Calibration(replace(law, dispersion=dispersion or estimate), reference_depth, weights)


def weight_dispersion(graph: Graph) -> float:
    """The variance of a network's weights over their mean, around groups of similar nodes."""
    edges = graph.layers[0]
    rows, columns = (np.flatnonzero(edges.sum(axis=axis)) for axis in (1, 0))
    gaps = graph.missing + sparse.eye_array(graph.n_nodes, format="csr")
    x, missing = (each[rows][:, columns] for each in (edges, gaps))
    return mean_dispersion(x, missing, _groupings(Features.of(x), np.zeros(len(rows), int)))


def _groupings(x: Features, studies: NDArray) -> list[NDArray]:
    """Several groupings of similar samples, in none of which a group spans two studies."""
    distinct, studies = np.unique(studies, return_inverse=True)
    study_size, rng = x.n_rows / len(distinct), np.random.default_rng(0)
    fewest = np.clip(study_size // tuning.LEAST_NOISE_GROUP_SIZE, 1, tuning.NOISE_GROUPS[0])
    n_groups = int(np.clip(study_size // tuning.NOISE_GROUP_SIZE, fewest, tuning.NOISE_GROUPS[1]))
    return [
        studies * n_groups + spectral_labels(x, True, n_groups, rng, studies)
        for _ in range(tuning.NOISE_GROUPINGS)
    ]

"""Refitting from an earlier model."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.arrays import lookup
from dcolbm.data.ancestry import Ancestry
from dcolbm.data.selection import Selection
from dcolbm.errors import InputError
from dcolbm.io.matching import match_samples, match_taxa
from dcolbm.model.calibration import Calibration
from dcolbm.model.hierarchy import from_relatives
from dcolbm.options import FitOptions
from dcolbm.results.result import Result

# If one of these changes, the earlier model describes other data or another model.
_BINDING = (
    "law",
    "margins",
    "dispersion",
    "rank",
    "adjust_for",
    "taxon_blocks",
    "sample_blocks",
    "max_blocks",
)


@dataclass(frozen=True)
class WarmStart:
    calibration: Calibration  # the earlier one, so that the criteria compare
    calibrated_on: int  # samples
    tau: NDArray
    eta: NDArray  # zeros for the new samples


def earlier_samples(earlier: Result, selection: Selection) -> NDArray:
    """For each sample to be fitted, its node in the earlier model, or -1."""
    rows = match_samples(selection.samples.ids, earlier.sample_axis.ids)
    return lookup(earlier.sample_axis.nodes, rows[selection.samples.rows])


def warm_start(
    earlier: Result,
    samples: NDArray,
    selection: Selection,
    ancestry: Ancestry | None,
    options: FitOptions,
    measured: Calibration,
) -> WarmStart | None:
    """None where the earlier model is no guide, and the search must start cold.

    `samples` are as `earlier_samples` gives them. `measured` is the calibration of the data now.
    """
    before, calibrated_on = earlier.record.provenance.settings, earlier.record.calibrated_on
    if calibrated_on is None:
        raise InputError("a group of a collection can't be the start of a fit")
    if any(getattr(before, name) != getattr(options, name) for name in _BINDING):
        return None
    taxa = match_taxa(selection.node_ids(), earlier.fitted_taxa["taxon_id"])
    old_taxa, old_samples = taxa >= 0, samples >= 0
    outgrown = len(samples) > tuning.MOST_GROWTH * calibrated_on
    if (
        outgrown
        or _has_drifted(earlier.calibration, measured)
        or min(old_taxa.sum(), old_samples.sum()) < 2
    ):
        return None

    tau = earlier.taxon_axis.memberships[taxa].toarray() * old_taxa[:, None]
    guesses = from_relatives(ancestry.hierarchy, tau) if ancestry else tau[old_taxa].mean(axis=0)
    tau = np.where(old_taxa[:, None], tau, guesses)
    eta = earlier.sample_axis.memberships[samples].toarray() * old_samples[:, None]
    tau /= tau.sum(axis=1, keepdims=True)
    return WarmStart(earlier.calibration.of_taxa(taxa), calibrated_on, tau, eta)


def _has_drifted(before: Calibration, now: Calibration) -> bool:
    depths = before.reference_depth, now.reference_depth
    dispersions = before.law.dispersion, now.law.dispersion
    return any(max(pair) > tuning.MOST_DRIFT * min(pair) for pair in (depths, dispersions))

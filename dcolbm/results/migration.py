"""Bringing what earlier releases stored up to the present format, as it is read."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dcolbm.model.calibration import Calibration
from dcolbm.model.depth import Depths
from dcolbm.model.laws import LAWS
from dcolbm.model.stability import Stability

Arrays = dict[str, dict[str, NDArray]]  # by group, and then by name

# All that dcolbm itself put in a summary of version 1. Any other key was a caller's note.
_KEYS_OF_VERSION_1 = """
    law taxon_blocks sample_blocks elbo bicl icl criterion null_bicl log_likelihood converged
    at_limit margins dispersion reference_depth taxon_block_toll n_taxa n_samples n_taxa_fitted
    n_samples_fitted n_cells misfit_limit init restart_agreement calibrated_on method ancestry
    phylo_strength filters matches n_missing data counts seed options inputs other_inputs versions
    adjusted_for studies confounded warnings elbo_history held_out highest_numbers changes cut_from
    timings
"""
_FILTERS_OF_VERSION_1 = ("keep-", "drop-", "exclude-taxa", "min-depth", "min-prevalence")


def from_version_1(attributes: dict[str, Any], groups: Arrays) -> None:
    """Add the notes apart, who was filtered out, the samples' weights and an unknown stability."""
    summary, own = attributes["summary"], _KEYS_OF_VERSION_1.split()
    if "table" in groups["taxa/ids"]:
        own += ["model", "density"]
    attributes["notes"] = {name: summary.pop(name) for name in list(summary) if name not in own}
    for axis in ("taxa", "samples"):
        reasons = groups[f"{axis}/facts"]["reason"]
        filtered = [reason.startswith(_FILTERS_OF_VERSION_1) for reason in reasons]
        groups[axis]["filtered"] = np.array(filtered)
        sizes = (len(groups[axis][name]) for name in ("labels", "numbers"))
        groups[f"{axis}/stability"] = vars(Stability.unknown(*sizes))

    # Version 1 has the samples' totals from before the filters, and no depth for proportions.
    law = attributes["law"]
    totals = groups["samples/facts"]["depth"][groups["samples"]["nodes"] >= 0]
    depths = Depths(totals, totals, lower_bound=np.full(len(totals), not summary["counts"]))
    calibration = Calibration(
        LAWS[law["name"]](law["margins"], law["dispersion"]),
        law["reference_depth"],
        groups["scales"]["weights"],
    )
    groups["scales"]["sample_weights"] = calibration.sample_weights(depths)

"""Refitting from an earlier model."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm.api.ancestry import Ancestry
from dcolbm.api.selection import Selection
from dcolbm.errors import InputError
from dcolbm.model.hierarchy import from_relatives
from dcolbm.model.laws import Law
from dcolbm.options import FitOptions
from dcolbm.results.model import Model
from dcolbm.store.store import Store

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
_MOST_GROWTH = 2  # in samples, since φ was measured


@dataclass(frozen=True)
class WarmStart:
    law: Law  # with the earlier φ and reference depth, so that the criteria compare
    weights: NDArray
    tau: NDArray
    eta: NDArray  # zeros for the new samples
    calibrated_on: int  # samples


def warm_start(
    earlier: Model,
    store: Store,
    selection: Selection,
    related: Ancestry | None,
    options: FitOptions,
) -> WarmStart | None:
    """None where the earlier model is no guide, and the search must start cold."""
    if "calibrated_on" not in earlier.summary:
        raise InputError("a group of a collection can't be the start of a fit")
    before, now = earlier.summary["options"], options.changed()
    calibrated_on = earlier.summary["calibrated_on"]
    if any(before.get(name) != now.get(name) for name in _BINDING):
        return None
    facts = selection.taxon_facts
    ids = facts["collapsed_into"] if options.rank else store.taxa.to_series()
    taxa = pd.Index(earlier.fitted_taxa["taxon_id"]).get_indexer(
        ids.to_numpy()[selection.leading_taxa()]
    )
    samples = earlier.sample_axis.matching(store.samples)[selection.sample_nodes >= 0]
    if (
        len(samples) > _MOST_GROWTH * calibrated_on
        or min((taxa >= 0).sum(), (samples >= 0).sum()) < 2
    ):
        return None

    tau = earlier.taxon_axis.memberships[taxa].toarray() * (taxa >= 0)[:, None]
    guesses = from_relatives(related.hierarchy, tau) if related else tau[taxa >= 0].mean(axis=0)
    tau = np.where((taxa >= 0)[:, None], tau, guesses)
    eta = earlier.sample_axis.memberships[samples].toarray() * (samples >= 0)[:, None]
    weights = np.append(earlier.scales.weights, np.float32(1))[taxa]
    return WarmStart(earlier.law, weights, tau / tau.sum(axis=1, keepdims=True), eta, calibrated_on)

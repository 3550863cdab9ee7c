"""Which taxa are typical of each type and each block, by being raised or depleted there?

The groups were found in the same reads, so there are effect sizes here and no p-values.
"""

from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.compiled import compiled
from dcolbm.results.result import Result

_found: WeakKeyDictionary[Result, pd.DataFrame] = WeakKeyDictionary()  # The report asks again.


def markers(model: Result) -> pd.DataFrame:
    """A row for each group and marker, the strongest first. The index is the taxon's node."""
    if model not in _found:
        _found[model] = _markers(model)
    return _found[model]


def _markers(model: Result) -> pd.DataFrame:
    common = model.reads.common
    weights, rank_sums = _ranks(
        common.bounds, common.shares, common.strata, common.present, common.absent
    )
    frames = [
        _of_level(model, level, of_block, numbers, weights, rank_sums)
        for level, (of_block, numbers) in model.levels.items()
    ]
    return pd.concat(frames)


def _of_level(
    model: Result,
    level: str,
    of_block: NDArray,
    numbers: NDArray,
    weights: NDArray,
    rank_sums: NDArray,
) -> pd.DataFrame:
    common, blocks_in = model.reads.common, np.eye(len(numbers))[of_block]
    strata_in = blocks_in[common.blocks]

    def sides(totals: NDArray, members: NDArray) -> NDArray:
        """Inside and outside each group, (2, taxa, groups)."""
        return np.stack([totals @ members, totals @ (1 - members)])

    sizes = sides(common.measured, strata_in)
    counted = np.maximum(sizes, 1)
    prevalence = sides(common.present, strata_in) / counted
    mean = sides(model.heatmap.shares[common.taxa], blocks_in) / counted
    # Cliff's delta, from Mann and Whitney's U, and its standard error if the sides were alike.
    pairs = counted.prod(axis=0)
    delta = np.clip((2 * rank_sums @ strata_in - sizes[0] ** 2) / pairs - 1, -1, 1)
    n, zeros = sizes.sum(axis=0), common.absent.sum(axis=1, keepdims=True, dtype=float)
    chance = np.sqrt((n + 1 - (zeros**3 - zeros) / np.maximum(n * (n - 1), 1)) / (3 * pairs))

    up = delta > 0
    marks = (
        (np.abs(delta) >= np.maximum(tuning.MARKER_EFFECT, tuning.MARKER_Z * chance))
        & (np.where(up, *prevalence) >= tuning.MARKER_PREVALENCE)
        & ((mean[0] > mean[1]) == up)
        & (sizes.min(axis=0) >= tuning.FEWEST_MARKED)
    )
    taxa, groups = np.nonzero(marks)
    found = pd.DataFrame(
        {
            "taxon": taxa,
            "position": groups,
            "group": numbers[groups],
            "down": ~up[marks],
            "weakness": -np.abs(delta[marks]).round(3),
            "rarity": -mean.max(axis=0)[marks],
        }
    ).sort_values(["group", "down", "weakness", "rarity"], kind="stable")
    found = found.groupby(["group", "down"]).head(tuning.MOST_MARKERS)
    at = taxa, groups = found["taxon"].to_numpy(), found["position"].to_numpy()

    inside = strata_in.T[groups] > 0
    cells = (common.bounds, common.shares, common.strata, weights, common.absent)
    described = model.fitted_taxa.iloc[common.taxa[taxa]].reset_index(drop=True)
    table = pd.DataFrame(
        {
            "level": level,
            "group": numbers[groups],
            "taxon_id": described["taxon_id"],
            "direction": np.where(up[at], "up", "down").astype(object),
            "prevalence_in": prevalence[0][at].round(4),
            "prevalence_out": prevalence[1][at].round(4),
            "median_share_in": _medians(*cells, taxa, inside),
            "median_share_out": _medians(*cells, taxa, ~inside),
            "mean_share_in": mean[0][at].astype(np.float32),
            "mean_share_out": mean[1][at].astype(np.float32),
            "cliffs_delta": delta[at].round(3),
            "taxon_block": described["block"],
        }
    )
    return table.join(described.filter(["table", "lineage"])).set_axis(common.taxa[taxa])


@compiled
def _ranks(
    bounds: NDArray, shares: NDArray, strata: NDArray, present: NDArray, zeros: NDArray
) -> tuple[NDArray, NDArray]:
    """How many samples each kept share stands for, and the sum of each stratum's mid-ranks."""
    weights, sums = np.zeros(present.shape), np.zeros(present.shape)
    for taxon in range(len(present)):
        first, end = bounds[taxon], bounds[taxon + 1]
        for k in range(first, end):
            weights[taxon, strata[k]] += 1
        below = 0.0
        for stratum in range(present.shape[1]):
            kept = weights[taxon, stratum]
            weights[taxon, stratum] = present[taxon, stratum] / max(kept, 1)
            # Where a subsample kept none of a taxon's few shares, they rank as zeros.
            sums[taxon, stratum] = zeros[taxon, stratum] + present[taxon, stratum] * (kept == 0)
            below += sums[taxon, stratum]
        for stratum in range(present.shape[1]):
            sums[taxon, stratum] *= below / 2
        while first < end:
            last, tied = first, 0.0
            while last < end and shares[last] == shares[first]:
                tied, last = tied + weights[taxon, strata[last]], last + 1
            for k in range(first, last):
                sums[taxon, strata[k]] += weights[taxon, strata[k]] * (below + tied / 2)
            first, below = last, below + tied
    return weights, sums


@compiled
def _medians(
    bounds: NDArray,
    shares: NDArray,
    strata: NDArray,
    weights: NDArray,
    zeros: NDArray,
    taxa: NDArray,
    members: NDArray,
) -> NDArray:
    """Of each of `taxa`, in the strata of its row of `members`. It counts down from the top."""
    medians = np.zeros(len(taxa), np.float32)
    for row, taxon in enumerate(taxa):
        half = 0.0
        for stratum in range(members.shape[1]):
            half += members[row, stratum] * zeros[taxon, stratum] / 2
        for k in range(bounds[taxon], bounds[taxon + 1]):
            half += members[row, strata[k]] * weights[taxon, strata[k]] / 2
        above, upper = 0.0, np.float32(0)
        for k in range(bounds[taxon + 1] - 1, bounds[taxon] - 1, -1):
            if members[row, strata[k]]:
                above += weights[taxon, strata[k]]
                if above >= half and not upper:
                    upper = shares[k]
                if above > half:
                    medians[row] = shares[k] / 2
                    break
        medians[row] += upper / 2
    return medians

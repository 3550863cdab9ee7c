"""Where the taxon blocks follow ancestry, and where they depart from it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.io.lineages import RANKS
from dcolbm.model.hierarchy import Hierarchy
from dcolbm.results.result import Result


def clade_levels(model: Result) -> Iterator[tuple[str, NDArray, NDArray]]:
    """Each level's name, each taxon's clade (-1 for none) and the clades' names; coarsest first."""
    nodes, path = model.fitted_taxa, np.zeros(len(model.fitted_taxa), int)
    names = np.array([""], object)
    for rank in (rank for rank in RANKS if rank in nodes):
        codes, own = pd.factorize(nodes[rank])
        path, keys = pd.factorize(path * len(own) + codes)
        above, own = names[keys // len(own)], np.asarray(own, object)[keys % len(own)]
        names = own if rank == RANKS[0] else above + ";" + own
        yield rank, np.where(own[path] == "", -1, path), names
    if model.ancestry and model.record.ancestry == "phylogeny":
        tree, leaves = model.ancestry
        for k, cut in enumerate(Hierarchy.of(tree.parents, tree.lengths, leaves).cuts()):
            firsts = nodes["taxon_id"].to_numpy()[np.unique(cut, return_index=True)[1]]
            yield f"cut {k + 1}", np.where(leaves > 0, cut, -1), "around " + firsts


def _counts(clades: NDArray, n_clades: int, labels: NDArray, counted: NDArray) -> NDArray:
    counted, width = counted & (clades >= 0), labels.max() + 1
    cells = clades[counted] * width + labels[counted]
    return np.bincount(cells, minlength=n_clades * width).reshape(n_clades, width)


def clades(model: Result) -> pd.DataFrame:
    """Each clade of two taxa or more: its main block, and the share of its taxa in that."""
    axis, frames = model.taxon_axis, []
    for level, members, names in clade_levels(model):
        counts = _counts(members, len(names), axis.labels, members >= 0)
        sizes = counts.sum(axis=1)
        columns = {
            "level": level,
            "clade": names,
            "n_taxa": sizes,
            "main_block": axis.numbers[counts.argmax(axis=1)],
        }
        purity = (counts.max(axis=1) / np.maximum(sizes, 1)).round(4)
        frames.append(pd.DataFrame(columns | {"purity": purity})[sizes > 1])
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()


def departures(model: Result) -> pd.DataFrame:
    """The taxa that are surely not in the block that most of their nearest relatives are in."""
    axis, nodes = model.taxon_axis, model.fitted_taxa
    sure = nodes["probability"].to_numpy() >= tuning.SURE_PROBABILITY
    found = pd.DataFrame(
        {"level": "", "clade": "", "n_relatives": 0, "relatives_block": 0, "purity": 0.0},
        nodes.index,
    )
    # A finer clade with enough relatives overrules.
    for level, members, names in clade_levels(model):
        counts = _counts(members, len(names), axis.labels, sure)
        relatives = counts.sum(axis=1)[members] - 1
        rows = np.flatnonzero(sure & (members >= 0) & (relatives >= tuning.LEAST_RELATIVES))
        clade = members[rows]
        found.loc[rows, "level"], found.loc[rows, "clade"] = level, names[clade]
        found.loc[rows, "n_relatives"] = relatives[rows]
        found.loc[rows, "relatives_block"] = axis.numbers[counts.argmax(axis=1)[clade]]
        found.loc[rows, "purity"] = (counts.max(axis=1)[clade] / relatives[rows]).round(4)
    table = pd.concat(
        [
            nodes.filter(["taxon_id", "table", "block", "probability", "prevalence"]),
            found,
            nodes["lineage"],
        ],
        axis=1,
    )
    left = (found["purity"] >= tuning.LEAST_PURITY) & (found["relatives_block"] != nodes["block"])
    return table[left].sort_values("purity", ascending=False, kind="stable").reset_index(drop=True)


def main_blocks(model: Result) -> dict[str, NDArray]:
    """For each rank, or else each cut of the tree: the main block of each taxon's clade."""
    labels = model.taxon_axis.labels
    found: dict[str, NDArray] = {}
    above = np.full(len(labels), np.bincount(labels).argmax())
    for level, members, names in clade_levels(model):
        if level not in RANKS and RANKS[1] in found:
            break
        mains = _counts(members, len(names), labels, members >= 0).argmax(axis=1)
        found[level] = above = np.where(members >= 0, mains[members], above)
    return found | {"taxon": labels}

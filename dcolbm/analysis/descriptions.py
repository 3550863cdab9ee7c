"""What each block is, in a biologist's terms."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.analysis.markers import markers
from dcolbm.data.associations import numbers_of
from dcolbm.io.lineages import RANKS
from dcolbm.results.axis import Axis
from dcolbm.results.result import Result


@dataclass(frozen=True)
class BlockDescriptions:
    model: Result

    @cached_property
    def clades(self) -> tuple[NDArray, NDArray]:
        return clade_names(self.model.fitted_taxa)

    @cached_property
    def composition(self) -> NDArray:
        """Each clade's mean share of the reads in each sample block."""
        codes, names = self.clades
        sums = [np.bincount(codes, column, len(names)) for column in self.model.heatmap.shares.T]
        return np.column_stack(sums) / self.model.sample_axis.sizes

    def order(self, axis: int) -> list[int]:
        """The blocks as the leaves of their merge tree, so that similar ones are neighbours."""
        tree = self.model.merge_trees[axis]
        leaves = [[block] for block in range(len(tree) + 1)]
        for stays, joins, _ in tree:
            leaves[int(stays)] += leaves[int(joins)]
        return leaves[0]

    @cached_property
    def taxon_blocks(self) -> list[dict[str, Any]]:
        model, (codes, names) = self.model, self.clades
        axis, ids = model.taxon_axis, model.fitted_taxa["taxon_id"].to_numpy()
        shares = model.heatmap.moments[:, 0] / len(model.sample_axis.labels)
        enrichment = model.blocks["enrichment"].to_numpy().reshape(model.sums.shape)
        blocks = []
        for block, number in enumerate(axis.numbers):
            members = np.flatnonzero(axis.labels == block)
            within = np.bincount(codes[members], shares[members], len(names)) / max(
                shares[members].sum(), 1e-30
            )
            main = [k for k in _top(within, 3) if within[k] >= within.max() / 4]
            blocks.append(
                {
                    "number": number,
                    "name": ", ".join(short(names[k]) for k in main),
                    "size": len(members),
                    "stability": _stability(axis, block),
                    "share": shares[members].sum(),
                    "leaders": [
                        (ids[k], names[codes[k]], shares[k])
                        for k in members[_top(shares[members], 4)]
                    ],
                    "enriched": [
                        model.sample_axis.numbers[r]
                        for r in _top(enrichment[block], 5)
                        if enrichment[block, r] > tuning.NOTABLE_FOLD
                    ],
                }
            )
        return blocks

    @cached_property
    def sample_blocks(self) -> list[dict[str, Any]]:
        model, names = self.model, self.clades[1]
        axis, depths = model.sample_axis, model.fitted_samples["depth"].to_numpy()
        blocks = []
        telling = {name: self._values(name) for name in self.telling}
        for block, (number, size) in enumerate(zip(axis.numbers, axis.sizes, strict=True)):
            own, members = self.composition[:, block], axis.labels == block
            blocks.append(
                {
                    "number": number,
                    "type": model.block_types[block],
                    "size": size,
                    "stability": _stability(axis, block),
                    "depth": np.median(depths[members]),
                    "composition": [(names[k], own[k]) for k in _top(own, 4) if own[k] >= 0.01],
                    "metadata": [
                        (name, text)
                        for name, values in telling.items()
                        if (text := _typical(values[members]))
                    ],
                }
            )
        return blocks

    @cached_property
    def leading_markers(self) -> dict[tuple[str, int], list[tuple[str, Any]]]:
        """By level and group: the leading raised marker of each of a few clades, with its name."""
        if not self.model.abundances:
            return {}
        codes, names = self.clades
        raised = markers(self.model).query("direction == 'up'")
        raised = raised.assign(clade=names[codes[raised.index]])
        return {
            group: [(row.clade, row) for row in own[: tuning.MARKERS_SHOWN].itertuples()]
            for group, own in raised.drop_duplicates(["level", "group", "clade"]).groupby(
                ["level", "group"]
            )
        }

    @cached_property
    def telling(self) -> list[str]:
        """The metadata columns that the sample blocks follow most."""
        found = self.model.associations
        return list(
            found["column"][
                (found["strength"] >= tuning.TELLING_ASSOCIATION)
                & found["column"].isin(self.model.descriptors.columns)
            ][:3]
        )

    def _values(self, name: str) -> pd.Series:
        """A metadata column's numbers, if it has those, or else its text. Missing is NaN."""
        known = (column := self.model.descriptors[name])[column != ""]
        numbers = numbers_of(known) if self._numeric[name] else None
        return (known if numbers is None else pd.Series(numbers, known.index)).reindex(column.index)

    @cached_property
    def _numeric(self) -> dict[str, bool]:
        return dict(
            zip(
                self.model.associations["column"],
                self.model.associations["measure"] != "AMI",
                strict=True,
            )
        )

    def sample_name(self, block: int) -> str:
        """Its main value in the most telling column where it has one, or else its first marker."""
        facts = self.sample_blocks[block]
        for column in (name for name in self.telling if not self._numeric[name]):
            values = self.model.descriptors[column][self.model.sample_axis.labels == block]
            shares = values[values != ""].value_counts() / len(values)
            if len(shares) and shares.iloc[0] >= 0.5:
                return short(shares.index[0], 24)
        leading = self.leading_markers.get(("block", facts["number"]))
        return short((leading or facts["composition"] or [("",)])[0][0], 24)


def clade_names(taxa: pd.DataFrame) -> tuple[NDArray, NDArray]:
    """Each taxon's clade, and the clades' names: the genus, a rank above it, or else the id."""
    names = taxa["taxon_id"].to_numpy(object)
    above, finer = np.full(len(names), "", object), np.zeros(len(names), bool)
    for rank in reversed([rank for rank in RANKS[:6] if rank in taxa]):
        own = taxa[rank].to_numpy(object)
        named = (own != "") & (own != "uncultured")
        # A clade is the `other` part only beside relatives that are named more finely.
        divided = pd.Series(own).isin(own[finer]).to_numpy()
        above = np.where(named & ~finer, np.where(divided, "other " + own, own), above)
        finer |= named
    names = np.where(finer, above, names)
    codes, distinct = pd.factorize(names)
    return codes, np.asarray(distinct, object)


def short(text: str, most: int = 32) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def _stability(axis: Axis, block: int) -> float:
    """A lone block can't fail to come back, so its stability says nothing."""
    return axis.stability.jaccards[block] if len(axis.numbers) > 1 else np.nan


def _top(values: NDArray, count: int) -> NDArray:
    best = (
        np.argpartition(-values, count)[:count] if len(values) > count else np.arange(len(values))
    )
    return best[np.lexsort((best, -values[best]))]


def _typical(values: pd.Series) -> str:
    known = values.dropna()
    if not len(known):
        return ""
    if known.dtype == float:
        return f"median {known.median():.3g}"
    shares = known.value_counts(normalize=True)
    return ", ".join(
        f"{value} {share:.0%}"
        for k, (value, share) in enumerate(shares[:2].items())
        if not k or share >= 0.15
    )

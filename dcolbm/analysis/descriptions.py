"""What each block is, in a biologist's terms."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.analysis.colours import numbered_colours
from dcolbm.analysis.groupings import Grouping
from dcolbm.analysis.markers import markers
from dcolbm.analysis.telling import Telling, distinctive, telling_columns, typical, word_for
from dcolbm.data.variables import Variable
from dcolbm.errors import InputError
from dcolbm.io.lineages import RANKS
from dcolbm.results.axis import Axis
from dcolbm.results.result import Result
from dcolbm.results.types import Types


@dataclass(frozen=True, kw_only=True)
class SampleGroup:
    """A type, or a sample block."""

    level: str
    number: int
    name: str  # the user's, or one from the metadata and the taxa
    size: int
    stability: float
    depth: float  # the median
    composition: list[tuple[str, float]]  # its main clades, with their mean shares
    markers: list[tuple[str, Any]]
    metadata: list[tuple[str, str]]  # what it has in each telling column

    @property
    def title(self) -> str:
        return f"{self.level.capitalize()} {self.number}"

    @property
    def label(self) -> str:
        return f"{self.title}: {self.name}" if self.name else self.title


@dataclass(frozen=True, eq=False)
class Level:
    """The types or the sample blocks, in the order in which they are shown."""

    name: str
    groups: list[SampleGroup]
    of_block: NDArray  # each sample block's group
    codes: NDArray  # and each fitted sample's
    telling: list[Telling]

    @property
    def numbers(self) -> NDArray:
        return np.array([group.number for group in self.groups])

    def distinctive(self, group: int, columns: list[Variable]) -> list[tuple[str, str]]:
        """The columns in which the group at this position stands out, and how."""
        members = np.flatnonzero(self.codes == group)
        return [(each.name, text) for each in columns if (text := distinctive(each, members))]

    @cached_property
    def grouping(self) -> Grouping:
        labels = [group.label for group in self.groups]
        return Grouping(self.name, self.codes, labels, numbered_colours(self.numbers))


@dataclass(frozen=True)
class BlockDescriptions:
    model: Result
    _levels: dict[str, Level] = field(default_factory=dict)

    @property
    def unit(self) -> str:
        """What a sample's shares are of."""
        return "reads" if self.model.record.provenance.counts else "abundance"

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
        axis = model.taxon_axis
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
                    "name": model.names.get("taxon_block", {}).get(str(number))
                    or ", ".join(short(names[k]) for k in main),
                    "size": len(members),
                    "stability": _stability(axis, block),
                    "share": shares[members].sum(),
                    "enriched": [
                        model.sample_axis.numbers[r]
                        for r in _top(enrichment[block], 5)
                        if enrichment[block, r] > tuning.NOTABLE_FOLD
                    ],
                }
            )
        return blocks

    @cached_property
    def leading_markers(self) -> dict[tuple[str, int], list[tuple[str, Any]]]:
        """By level and group: the leading raised marker of each of a few clades, with its name.

        Of those that mark a group about as well as any, the most abundant lead.
        """
        if not self.model.abundances:
            return {}
        codes, names = self.clades
        raised = markers(self.model).query("direction == 'up'")
        best = raised.groupby(["level", "group"])["cliffs_delta"].transform("max")
        weaker = (raised["cliffs_delta"] < tuning.AS_GOOD_A_MARKER * best).to_numpy()
        raised = raised.iloc[np.lexsort((-raised["mean_share_in"] * ~weaker, weaker))]
        raised = raised.assign(clade=names[codes[raised.index]])
        return {
            group: [(row.clade, row) for row in own[: tuning.MARKERS_SHOWN].itertuples()]
            for group, own in raised.drop_duplicates(["level", "group", "clade"]).groupby(
                ["level", "group"]
            )
        }

    @property
    def main_level(self) -> str:
        """The types, unless there is only one."""
        return "type" if self.model.typing and len(self.model.types) > 1 else "block"

    @property
    def shown_levels(self) -> list[str]:
        """The main one, and the blocks if they are finer."""
        finer = len(self.level(None).groups) < self.model.sums.shape[1]
        return [self.main_level, *["block"] * finer]

    @property
    def marked_levels(self) -> list[str]:
        """Those of them at which some group has a marker."""
        marked = {level for level, _ in self.leading_markers}
        return [level for level in self.shown_levels if level in marked]

    def level(self, name: str | None) -> Level:
        """By default the main one."""
        if (name := name or self.main_level) not in self.model.levels:
            known = " or ".join(map(repr, self.model.levels))
            raise InputError(f"for this model, level must be {known}, not {name!r}")
        if name not in self._levels:
            self._levels[name] = self._level(name)
        return self._levels[name]

    def _level(self, level: str) -> Level:
        model, (of_block, numbers) = self.model, self.model.levels[level]
        order = np.argsort(numbers) if level == "type" else self._blocks_by_type
        of_block, numbers = np.argsort(order)[of_block], numbers[order]
        codes = of_block[model.sample_axis.labels]
        telling = telling_columns(model, codes if level == "type" else None)
        columns = [each.column for each in telling[: tuning.COLUMNS_SHOWN]]
        sums = self.composition @ (np.eye(len(order))[of_block] * model.sample_axis.sizes[:, None])
        depths, given = model.fitted_samples["depth"].to_numpy(), model.names.get(level, {})
        stability = model.typing if level == "type" and model.typing else model.sample_axis
        groups: dict[int, SampleGroup] = {}
        for k in np.argsort(numbers):  # The first numbers have the first choice of a name.
            members = np.flatnonzero(codes == k)
            leading = self.leading_markers.get((level, numbers[k]), [])
            shares = sums[:, k] / len(members)
            main = [(self.clades[1][c], shares[c]) for c in _top(shares, 4) if shares[c] >= 0.01]
            word = next(filter(None, (word_for(column, members) for column in columns)), None)
            own_name = _name(
                word, [name for name, _ in leading + main], {each.name for each in groups.values()}
            )
            groups[k] = SampleGroup(
                level=level,
                number=numbers[k],
                name=given.get(str(numbers[k]), own_name if len(numbers) > 1 else ""),
                size=len(members),
                stability=_stability(stability, order[k]),
                depth=np.median(depths[members]),
                composition=main,
                markers=leading,
                metadata=[
                    (each.name, text) for each in columns if (text := typical(each, members))
                ],
            )
        return Level(level, [groups[k] for k in range(len(groups))], of_block, codes, telling)

    @property
    def _blocks_by_type(self) -> NDArray:
        order = np.array(self.order(1))
        types = self.model.block_types.to_numpy(int, na_value=0)
        return order[np.argsort(types[order], kind="stable")]


def _name(word: tuple[str, bool] | None, taxa: list[str], taken: set[str]) -> str:
    """The word if it is the group's own. Else the first taxon too, and another if that is taken."""
    if word and word[1]:
        return short(word[0])
    first, *others = [short(taxon, 40) for taxon in dict.fromkeys(taxa)] or [""]
    name = ", ".join(filter(None, [word and short(word[0]), first]))
    return next(
        (each for each in (name, *(f"{name}, {other}" for other in others)) if each not in taken),
        name,
    )


def clade_names(taxa: pd.DataFrame, finest: str = "genus") -> tuple[NDArray, NDArray]:
    """Each taxon's clade, and the clades' names: at this rank, one above it, or else the id."""
    names = taxa["taxon_id"].to_numpy(object)
    above, finer = np.full(len(names), "", object), np.zeros(len(names), bool)
    for rank in reversed([rank for rank in RANKS[: RANKS.index(finest) + 1] if rank in taxa]):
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


def _stability(axis: Axis | Types, block: int) -> float:
    """A lone block can't fail to come back, so its stability says nothing."""
    return axis.stability.jaccards[block] if len(axis.numbers) > 1 else np.nan


def _top(values: NDArray, count: int) -> NDArray:
    best = (
        np.argpartition(-values, count)[:count] if len(values) > count else np.arange(len(values))
    )
    return best[np.lexsort((best, -values[best]))]

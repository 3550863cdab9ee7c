"""What was found of a result's course over time."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.errors import InputError
from dcolbm.io.names import Names
from dcolbm.model.forecaster import Forecaster
from dcolbm.model.series import Series
from dcolbm.results.result import needed
from dcolbm.results.tables import Tables

EVERYONE = "(all)"  # the group of all pairs
OTHER_TAXA = "(other)"  # the node of those in no listed clade


def of_everyone(table: pd.DataFrame, level: str) -> pd.DataFrame:
    """The rows of the transitions, or of the dwell times, that are of all pairs at this level."""
    return table[(table["level"] == level) & (table["group"] == EVERYONE)]


@dataclass(frozen=True, eq=False)
class Course:
    """What a forecast needs."""

    series: Series
    forecaster: Forecaster
    headings: list[str]  # of the nodes' shares
    rows: NDArray  # of the series' visits in the timeline
    visits: pd.Series  # of the samples, by id

    def visit_of(self, sample: str) -> int:
        found = self.visits[(self.visits.index == sample) & (self.visits >= 0)].unique()
        if len(found) > 1:
            raise InputError(
                f"{sample!r} is the id of samples in several batches: start at another"
            )
        if not len(found):
            raise InputError(f"{sample!r} is not the id of a sample that was followed")
        return int(found[0])

    def after(self, visit: int, n_steps: int) -> NDArray:
        """The shares (steps, nodes), from what was known at the time."""
        known = self.series[self.series.times <= self.series.times[visit]]
        own = known.subjects[known.last] == self.series.subjects[visit]
        return self.forecaster.ahead(known, n_steps)[own][0]

    def after_state(self, shares: NDArray, n_steps: int) -> NDArray:
        """The same, for a subject whose shares and inputs were the mean ones until then."""
        size, series = tuning.USUAL_VISITS, self.series
        parts = (series.shares, series.inputs, series.regimes)
        past = (np.tile(each.mean(axis=0), (size, 1)) for each in parts)
        usual = Series(np.zeros(size, int), np.arange(size, dtype=float), *past)
        return self.forecaster.ahead(usual.extended(shares), n_steps)[0]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DynamicsResult(Tables):
    """A model of version 1 has no shares, and so only the first three tables."""

    timeline: pd.DataFrame
    transitions: pd.DataFrame
    dwell_times: pd.DataFrame
    nodes: pd.DataFrame = field(default_factory=pd.DataFrame)
    edges: pd.DataFrame = field(default_factory=pd.DataFrame)
    front: pd.DataFrame = field(default_factory=pd.DataFrame)
    forecasts: pd.DataFrame = field(default_factory=pd.DataFrame)
    responses: pd.DataFrame = field(default_factory=pd.DataFrame)
    summary: dict[str, Any]
    course: Course | None = None
    names: Names = field(default_factory=dict)  # the model's

    def label(self, level: str, number: int) -> str:
        name = self.names.get(level, {}).get(str(number))
        return f"{level} {number}" + f": {name}" * bool(name)

    @property
    def known_course(self) -> Course:
        return needed(self.course, "shares")

    @property
    def main_level(self) -> str:
        """The types, unless there is only one."""
        return "type" if self.timeline["type"].nunique() > 1 else "block"

    def graph(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The nodes and then the inputs that have an edge, each with an `id`; and the edges."""
        nodes = self.nodes[["node", "taxa", "share", "memory"]].rename(columns={"node": "id"})
        inputs = self.edges["source"][self.edges["kind"] == "input"].unique()
        kinds = [self.summary["dynamics"]["nodes"]] * len(nodes) + ["input"] * len(inputs)
        nodes = nodes.set_index("id").reindex([*nodes["id"], *inputs]).reset_index()
        edges = self.edges[["source", "target", "weight", "stability"]]
        effects = np.where(edges["weight"] > 0, "raises", "lowers").astype(object)
        return nodes.assign(kind=kinds), edges.assign(interaction=effects)

    def __repr__(self) -> str:
        return f"<dcolbm.Dynamics: {len(self.timeline):,} visits, {len(self.edges):,} edges>"

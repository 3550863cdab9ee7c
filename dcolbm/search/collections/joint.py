"""Several tables as one problem: their taxa and samples side by side, with no cell between them."""

from dataclasses import dataclass, replace

import numpy as np

from dcolbm.data.graph import Graph
from dcolbm.data.table import CountTable
from dcolbm.data.totals import table_totals
from dcolbm.inference.calibrate import calibrate
from dcolbm.inference.effects import Densities, Effects
from dcolbm.inference.problem import Problem
from dcolbm.model.calibration import Calibration
from dcolbm.model.laws import Law
from dcolbm.model.priors import Prior
from dcolbm.model.priors.studies import StudyPrior
from dcolbm.parallel.executor import SERIAL, Executor

# Whether each table has its own proportions of taxon blocks, and of sample blocks.
FREE_AXES = {
    "iid": (False, False),
    "pi": (True, False),
    "rho": (False, True),
    "pirho": (True, True),
}


@dataclass(frozen=True)
class Variant:
    model: str
    density: bool = False

    def __str__(self) -> str:
        return self.model + " with densities" * self.density


@dataclass(frozen=True, eq=False)
class Member:
    """A table of a collection, with no empty taxon or sample. All have one law and depth."""

    table: CountTable
    calibration: Calibration
    graph: Graph | None = None  # if the table stands for a network

    @classmethod
    def of_graph(cls, graph: Graph, law: Law) -> "Member":
        return cls(graph.table(), Calibration.unweighted(law, 0.0, graph.n_nodes), graph)

    def problem(self, executor: Executor) -> Problem:
        if self.graph:
            return Problem.of_graphs([self.graph], self.calibration.law)
        return Problem.of(self.table, self.calibration, executor)


def joint_problem(members: list[Member], variant: Variant, executor: Executor = SERIAL) -> Problem:
    sizes, several = np.array([member.table.shape for member in members]), len(members) > 1
    studies = [np.repeat(np.arange(len(members), dtype=np.int32), column) for column in sizes.T]
    taxa, samples = (
        StudyPrior(len(own), own, len(members)) if free and several else Prior(len(own))
        for own, free in zip(studies, FREE_AXES[variant.model], strict=True)
    )
    if graphs := [member.graph for member in members if member.graph]:
        return Problem.of_graphs(graphs, members[0].calibration.law, taxa)
    weights = np.concatenate([member.calibration.taxon_weights for member in members])
    return Problem.of(
        CountTable.apart([member.table for member in members]),
        replace(members[0].calibration, taxon_weights=weights),
        executor,
        priors=(taxa, samples),
        studies=studies[1],
        effects=Densities if variant.density and several else Effects,
        study_taxa=sizes[:, 0],
    )


def _calibrated(table: CountTable, law: Law, depth: float) -> Calibration:
    sound = table_totals(table).depths.sound() if law.quasi else None
    return calibrate(table, law, depth, sound=sound)


def calibrated_members(
    tables: list[CountTable], law: Law, depth: float, dispersion: float | None, executor: Executor
) -> list[Member]:
    """One φ for every fit that is compared: the typical table's. Noisier ones weigh less."""
    alone = list(executor.map(_calibrated, [(table, law, depth) for table in tables]))
    own_phis, sizes = [each.law.dispersion for each in alone], [table.n_samples for table in tables]
    typical = np.quantile(own_phis, 0.5, weights=sizes, method="inverted_cdf")
    law = replace(law, dispersion=dispersion or float(typical))
    weights = (
        np.minimum(typical * each.taxon_weights / each.law.dispersion, 1).astype(np.float32)
        for each in alone
    )
    return [
        Member(table, Calibration(law, depth, own))
        for table, own in zip(tables, weights, strict=True)
    ]

"""Several tables as one problem: their taxa and samples side by side, with no cell between them."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from dcolbm.engine.effects import Densities
from dcolbm.engine.executor import Executor
from dcolbm.engine.prepare import lay_out, prepare
from dcolbm.engine.problem import Problem
from dcolbm.model.laws import Law
from dcolbm.model.priors import Prior
from dcolbm.model.priors.studies import StudyPrior
from dcolbm.search.calibrate import measure_noise
from dcolbm.store.view import View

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
    """A table of a collection, with no empty taxon or sample."""

    view: View
    weights: NDArray


def joint_problem(members: list[Member], law: Law, variant: Variant, executor: Executor) -> Problem:
    sizes = np.array([(member.view.n_taxa, member.view.n_samples) for member in members])
    studies = [np.repeat(np.arange(len(members), dtype=np.int32), column) for column in sizes.T]
    taxa, samples = (
        StudyPrior(len(own), own, len(members)) if free and len(members) > 1 else Prior(len(own))
        for own, free in zip(studies, FREE_AXES[variant.model], strict=True)
    )
    shards = []
    for member, first in zip(members, np.cumsum(sizes[:, 0]) - sizes[:, 0], strict=True):
        shards += member.view.grouped(first + np.arange(member.view.n_taxa)).shards
    view = View(shards, taxa.n_nodes)
    layout = lay_out(view, law, executor, samples, studies[1])
    layout = replace(layout, weights=np.concatenate([member.weights for member in members]))
    problem = prepare(view, layout, executor, (taxa, samples))
    effects = problem.effects
    if variant.density and len(members) > 1:
        shifts = np.log(effects.totals.sum(axis=0) / sizes.prod(axis=1))
        effects = Densities(effects.margins, effects.totals, effects.masked, shifts - shifts.mean())
    return replace(problem, effects=effects, n_cells=float(sizes.prod(axis=1).sum()))


def calibrated_members(
    views: list[View], law: Law, dispersion: float | None, executor: Executor
) -> tuple[Law, list[Member]]:
    """One φ for every fit that is compared: the typical table's. Noisier ones weigh less."""
    if not law.quasi:
        return law, [Member(view, np.ones(view.n_taxa, np.float32)) for view in views]
    measured = list(executor.map(measure_noise, [(view, law, Executor()) for view in views]))
    sizes = [view.n_samples for view in views]
    typical = np.quantile([own for own, _ in measured], 0.5, weights=sizes, method="inverted_cdf")
    members = [
        Member(view, np.minimum(typical * weights / own, 1).astype(np.float32))
        for view, (own, weights) in zip(views, measured, strict=True)
    ]
    return replace(law, dispersion=dispersion or float(typical)), members

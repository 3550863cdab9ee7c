"""New samples under fitted parameters: the fit's own E step, with the blocks held still."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dcolbm import tuning
from dcolbm.data.table import CountTable
from dcolbm.inference.binning import Binned
from dcolbm.inference.divergence import divergences
from dcolbm.inference.effects import Effects, StudyEffects
from dcolbm.inference.params import Params
from dcolbm.inference.problem import Problem
from dcolbm.inference.shape import sample_excess
from dcolbm.inference.sweep import sample_profiles, sample_weights, sweep
from dcolbm.model.calibration import Calibration
from dcolbm.model.misfit import misfit
from dcolbm.model.priors import Prior, Proportions
from dcolbm.model.priors.known import KnownPrior


class Placed(NamedTuple):
    memberships: NDArray
    misfits: NDArray  # over the taxon blocks, after any study effect
    divergences: NDArray  # over the taxa, before it
    margins: csr_array  # (taxa, studies), of the taxa that each study has


@dataclass(frozen=True, eq=False)
class FittedBlocks:
    calibration: Calibration
    alpha: NDArray
    tau: NDArray  # float32
    usual_margins: NDArray
    most_study_effect: float  # the factor by which a new study can shift a taxon

    def place(
        self, table: CountTable, proportions: NDArray, margins: NDArray, shrinkage: float | None
    ) -> Placed:
        """One study's samples, none of which is empty.

        `proportions` of the blocks are one row for all, or a row for each sample. The taxa have
        these `margins` or, with a `shrinkage`, margins of their own that are drawn towards these
        as if by so much exposure.
        """
        prior, rho = KnownPrior.of(proportions, table.n_samples)
        problem_with = partial(
            Problem.of,
            table,
            self.calibration,
            priors=(Prior(table.n_taxa), prior),
            margins=csr_array(margins[:, None]),
        )
        problem = problem_with()
        if isinstance(problem.effects, Binned) and problem.law.margins:
            # First as if there were no blocks, so that a noisy depth has no say in them.
            for alpha in (np.ones_like(self.alpha), self.alpha):
                for _ in range(tuning.NEW_MARGIN_STEPS):
                    params = replace(self._params(problem.effects, rho), alpha=alpha)
                    factors = sample_excess(problem, params)[0]
                    problem = problem_with(sample_margins=problem.sample_margins * factors)
        params = self._params(problem.effects, rho)
        if shrinkage is not None:
            totals = problem.effects.totals + shrinkage * csr_array(margins[:, None])
            usual = problem.effects.margins.by_study().data
            bounds = usual / self.most_study_effect, usual * self.most_study_effect
            effects = StudyEffects(problem.effects.margins, totals, bounds, shrinkage)
            params = self._with_own_margins(problem, replace(params, effects=effects))
        sums, exposure, eta = sample_profiles(problem, params)
        misfits = misfit(problem.law, sums, exposure, self.alpha, eta.argmax(axis=1))
        far = divergences(problem, self.tau, self.alpha, self.usual_margins)
        own = params.effects.margins.by_study().multiply(problem.effects.totals > 0).tocsr()
        return Placed(eta / eta.sum(axis=1, keepdims=True, dtype=float), misfits, far, own)

    def _with_own_margins(self, problem: Problem, params: Params) -> Params:
        for _ in range(tuning.NEW_STUDY_STEPS):
            samples = sweep(problem, sample_weights(problem, params))
            effects = params.effects.refitted(
                problem.law, self.alpha, self.tau, params.taxon_exposure, samples.exposure
            )
            params = replace(
                params, effects=effects, taxon_exposure=effects.taxon_exposure(self.tau)
            )
        return params

    def _params(self, effects: Effects, rho: Proportions) -> Params:
        _, pi = KnownPrior.of(self.tau.mean(axis=0), len(self.tau))
        return Params(self.alpha, self.tau, (pi, rho), effects, effects.taxon_exposure(self.tau))

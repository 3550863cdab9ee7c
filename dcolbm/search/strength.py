"""Putting the phylogenetic prior on a fit, at the strength that the evidence favours."""

from dataclasses import replace

import numpy as np

from dcolbm.engine.em import Fit, from_memberships, update_taxa
from dcolbm.engine.problem import SAMPLES, TAXA, Problem
from dcolbm.model.hierarchy import Hierarchy
from dcolbm.model.priors.phylogenetic import TreePrior

_FIRST, _LEAST, _MOST = 4.0, 0.05, 100.0
_ROUNDS, _STEPS = 8, 3


def with_tree_prior(problem: Problem, fit: Fit, hierarchy: Hierarchy) -> tuple[Problem, Fit]:
    """The problem and the fit under the prior or, if it does not raise BIC-L, as they are.

    The samples are held still, so this takes no sweep.
    """

    def under(prior: TreePrior) -> Problem:
        return replace(problem, priors=(prior, problem.priors[SAMPLES]))

    prior = TreePrior(problem.shape[TAXA], hierarchy, _FIRST)
    tuned = from_memberships(under(prior), fit.tau, fit.samples, fit.effects)
    for _ in range(_ROUNDS):
        tuned = update_taxa(under(prior), tuned, fit.samples, tolerance=0.1, steps=_STEPS)
        fitted, strength = prior.retuned(tuned.tau, tuned.proportions[TAXA])
        if strength < _LEAST or abs(np.log(min(strength, _MOST) / prior.strength)) < 0.1:
            break
        prior = replace(prior, strength=min(strength, _MOST))
    tuned = replace(tuned, penalty=under(fitted).penalty(tuned.blocks))
    return (under(fitted), tuned) if tuned.bicl > fit.bicl else (problem, fit)

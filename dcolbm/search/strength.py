"""Putting the phylogenetic prior on a fit, at the strength that the evidence favours."""

from dataclasses import replace

import numpy as np

from dcolbm import tuning
from dcolbm.inference.em import from_stats, update_taxa
from dcolbm.inference.params import Fit
from dcolbm.inference.problem import SAMPLES, TAXA, Problem
from dcolbm.model.hierarchy import Hierarchy
from dcolbm.model.priors.phylogenetic import TreePrior


def with_tree_prior(problem: Problem, fit: Fit, hierarchy: Hierarchy) -> tuple[Problem, Fit]:
    """The problem and the fit under the prior or, if it does not raise BIC-L, as they are.

    The samples are held still, so this takes no sweep.
    """

    def under(prior: TreePrior) -> Problem:
        return replace(problem, priors=(prior, problem.priors[SAMPLES]))

    prior = TreePrior(problem.shape[TAXA], hierarchy, tuning.FIRST_STRENGTH)
    tuned = from_stats(under(prior), fit.tau, fit.samples, fit.effects)
    for _ in range(tuning.STRENGTH_ROUNDS):
        tuned = update_taxa(
            under(prior), tuned, fit.samples, tuning.STRENGTH_GAIN, tuning.STRENGTH_STEPS
        )
        fitted, strength = prior.retuned(tuned.tau, tuned.proportions[TAXA])
        strength = min(strength, tuning.MOST_STRENGTH)
        if strength < tuning.LEAST_STRENGTH:
            break
        if abs(np.log(strength / prior.strength)) < tuning.STRENGTH_TOLERANCE:
            break
        prior = replace(prior, strength=strength)
    tuned = replace(tuned, penalty=under(fitted).penalty(tuned.blocks))
    return (under(fitted), tuned) if tuned.bicl > fit.bicl else (problem, fit)

"""Which tables share a structure: cut groups, and merge them, while BIC-L rises."""

from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import cut_tree, linkage
from scipy.spatial.distance import squareform

from dcolbm import tuning
from dcolbm.inference.problem import SAMPLES, TAXA
from dcolbm.search.collections.groups import Group, GroupFitter
from dcolbm.search.collections.joint import Variant
from dcolbm.search.finish import Solution


def table_estimates(solution: Solution) -> tuple[NDArray, NDArray, NDArray]:
    """Each table's own π, ρ and α, from the joint memberships."""
    fit, layout, law = solution.fit, solution.problem.layout, solution.problem.law
    ties = solution.problem.ties
    n_views = ties.n_views if ties else 1
    of_taxa = ties.graph_of if ties else fit.effects.totals.indices  # A taxon is in one table.
    of_samples = of_taxa if ties else layout.studies
    pi, rho, alpha = [], [], []
    for table in range(layout.n_studies // n_views):
        taxa, exposures = of_taxa == table, fit.effects.margins.studies // n_views == table
        pi.append(solution.memberships[TAXA][taxa].mean(axis=0))
        rho.append(
            np.tile(solution.memberships[SAMPLES][of_samples == table].mean(axis=0), n_views)
        )
        exposure = fit.taxa.exposure[exposures].T @ fit.samples.exposure[exposures]
        own = law.mean(fit.tau[taxa].T @ fit.samples.x[taxa], exposure)
        own = law.shifted(own, -fit.effects.log_densities[table])
        alpha.append(np.where(np.outer(pi[-1], rho[-1]) > 1e-9, own, 0))
    return np.array(pi), np.array(rho), np.array(alpha)


def dissimilarities(solution: Solution) -> NDArray:
    """D(m, m′) = Σ_qr max(π_q) max(ρ_r) (α_qr − α′_qr)², between the tables of a joint fit."""
    pi, rho, alpha = table_estimates(solution)
    rows = [
        np.einsum(
            "mq,mr,mqr->m", np.maximum(pi, pi[m]), np.maximum(rho, rho[m]), (alpha - alpha[m]) ** 2
        )
        for m in range(len(pi))
    ]
    return np.array(rows)


def partition(fitter: GroupFitter, variant: Variant) -> list[Group]:
    """Groups of tables, the largest first."""
    everything = tuple(range(len(fitter.members)))
    distances = np.sqrt(dissimilarities(fitter.fit(everything, variant).solution))
    groups = [everything]
    while True:
        before = sorted(groups)
        groups = [part for group in groups for part in _descend(fitter, variant, group)]
        groups = _ascend(fitter, variant, groups, distances)
        if sorted(groups) == before:
            return sorted(groups, key=lambda group: (-len(group), group))


def _descend(fitter: GroupFitter, variant: Variant, group: Group) -> list[Group]:
    if len(group) == 1:
        return [group]
    solution = fitter.fit(group, variant).solution
    tree = linkage(np.sqrt(squareform(dissimilarities(solution), checks=False)), "ward")
    # Where tables lack blocks, the joint fit may hold several structures side by side. A half
    # that still mixes two of them can then be worse than the whole.
    supports = [prior.support for prior in solution.fit.proportions if prior.support is not None]
    most_parts = 2 if all(map(np.all, supports)) else min(tuning.MOST_PARTS, len(group))
    for n_parts in range(2, most_parts + 1):
        sides = cut_tree(tree, n_parts)[:, 0]
        parts = [tuple(np.array(group)[sides == side].tolist()) for side in np.unique(sides)]
        if sum(fitter.score(part, variant) for part in parts) > fitter.score(group, variant):
            return [each for part in parts for each in _descend(fitter, variant, part)]
    return [group]


def _ascend(
    fitter: GroupFitter, variant: Variant, groups: list[Group], distances: NDArray
) -> list[Group]:
    pairs = sorted(combinations(groups, 2), key=lambda pair: distances[np.ix_(*pair)].mean())
    for pair in pairs[: tuning.GROUP_MERGES_TRIED]:
        merged = tuple(sorted(pair[0] + pair[1]))
        if fitter.score(merged, variant) > sum(fitter.score(group, variant) for group in pair):
            rest = [group for group in groups if group not in pair]
            return _ascend(fitter, variant, [*rest, merged], distances)
    return groups

"""From a solution to its types, its verdict and its stability."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.inference.problem import SAMPLES, TAXA
from dcolbm.model.separation import separations
from dcolbm.model.stability import Stability
from dcolbm.model.types import consensus, has_gaps
from dcolbm.parallel.executor import Executor
from dcolbm.search.finish import Solution
from dcolbm.search.mixture import Mixture
from dcolbm.search.refits import BothAxes, EachAxis, OfNodes, Refit, Refitter
from dcolbm.search.review import Review
from dcolbm.search.space import Space
from dcolbm.search.stability import sample_stability, taxon_stability


@dataclass(frozen=True)
class Resampling:
    count: int
    subjects: NDArray | None = None  # of the samples. One with none, or -1, is its own.
    in_collection: bool = False


@dataclass(frozen=True)
class Appraisal:
    structure: str  # none, gradient or types
    types: NDArray  # of the sample blocks
    separations: NDArray  # between the types
    resamples: int
    of_blocks: tuple[Stability, Stability]  # of the taxa, and of the samples
    of_types: Stability


def appraise(
    solution: Solution, resampling: Resampling, executor: Executor, sound: NDArray | None = None
) -> Appraisal:
    """Only the `sound` samples have a say, but all get a stability."""
    problem, blocks = solution.problem, solution.fit.blocks
    review = Review.of(problem, solution.labels[SAMPLES], executor, sound)
    if not problem.is_small:
        review = review.part(review.thinned(tuning.REFIT_NODES))
    # Refits search the cells, unless classes of the margins make that too slow.
    slow = problem.step_cost > max(problem.table.step_cost, tuning.REFIT_STEP_COST)
    whole = problem.is_small and not resampling.in_collection and not slow
    refits = _refits(solution, review, resampling, whole, executor)

    if solution.structured:
        types, refit_types, between = _types(Space(review, solution.fit), refits)
    else:
        types, between = np.zeros(blocks[SAMPLES], int), np.ones((1, 1))
        refit_types = [np.zeros(refit.labels.max() + 1, int) for refit in refits]
    gaps = has_gaps(between, np.bincount(types[review.labels], review.weights))
    structure = "none" if not types.any() else "types" if gaps else "gradient"

    of_taxa, of_samples = (Stability.unknown(problem.shape[k], blocks[k]) for k in (TAXA, SAMPLES))
    of_types = Stability.unknown(problem.shape[SAMPLES], len(between))
    if refits:
        of_taxa = taxon_stability(solution, refits, saw_all=whole)
        of_samples, of_types = sample_stability(
            solution, review, refits, types, refit_types, executor
        )
    return Appraisal(structure, types, between, len(refits), (of_taxa, of_samples), of_types)


def node_stability(solution: Solution, count: int, executor: Executor) -> Stability:
    """Of the blocks of a network, from so many refits."""
    problem, fit, n_nodes = solution.problem, solution.fit, solution.problem.shape[TAXA]
    assert problem.ties
    if not count:
        return Stability.unknown(n_nodes, fit.blocks[TAXA])
    graph, *others = problem.ties.graphs
    whole = not others and problem.table.n_nonzero <= tuning.REFIT_EDGES
    network = (graph, problem.law, solution.goal.criterion) if whole else None
    refitter = OfNodes(np.arange(n_nodes), fit.blocks, network, Mixture.of_taxa(problem, fit))
    return taxon_stability(solution, _run(refitter, count, executor), saw_all=whole)


def _types(space: Space, refits: list[Refit]) -> tuple[NDArray, list[NDArray], NDArray]:
    """Of the fit's blocks and of each refit's, and the separations between the fit's types."""
    of_refits = [space.types(refit.labels, refit.kept) for refit in refits]
    votes = [own[refit.labels[space.rows]] for refit, own in zip(refits, of_refits, strict=True)]
    types = consensus(space.labels, space.types(space.review.labels), votes)
    return types, of_refits, separations(space.points, types[space.labels])


def _refits(
    solution: Solution, review: Review, resampling: Resampling, whole: bool, executor: Executor
) -> list[Refit]:
    if not resampling.count:
        return []
    subjects = -1 - review.rows
    if (given := resampling.subjects) is not None:
        subjects = np.where(given[review.rows] < 0, subjects, given[review.rows])
    subjects = np.unique(subjects, return_inverse=True)[1]
    problem, fit = solution.problem, solution.fit
    refitter: Refitter
    if whole:
        refitter = BothAxes(
            subjects, fit.blocks, review.problem, review.rows, solution.goal.criterion
        )
    else:
        taxa = problem.heaviest(min(problem.shape[TAXA], tuning.REFIT_NODES))
        mixtures = Mixture.of_samples(review.problem, fit), Mixture.of_taxa(problem, fit, taxa)
        refitter = EachAxis(subjects, fit.blocks, *mixtures, taxa)
    return _run(refitter, resampling.count, executor)


def _run(refitter: Refitter, count: int, executor: Executor) -> list[Refit]:
    kept = executor.keep(refitter)
    return list(executor.map(Refitter.refit, [(kept, k) for k in range(count)]))

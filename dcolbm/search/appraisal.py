"""From a solution to its types, its verdict and its stability."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.inference.problem import SAMPLES, TAXA
from dcolbm.inference.profiles import root_shares
from dcolbm.model.separation import Points, separations
from dcolbm.model.stability import Stability
from dcolbm.model.types import choose_types, consensus, has_gaps
from dcolbm.parallel.executor import Executor
from dcolbm.search.finish import Solution
from dcolbm.search.mixture import Mixture
from dcolbm.search.refits import BothAxes, EachAxis, Refit, Refitter
from dcolbm.search.review import Review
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
    space = _Space.of(solution, review)
    refits = _refits(solution, review, resampling, executor)

    types, refit_types = space.types(review.labels), [space.types(r.labels, r.kept) for r in refits]
    votes = [own[refit.labels[space.rows]] for refit, own in zip(refits, refit_types, strict=True)]
    types = consensus(review.labels[space.rows], types, votes)
    between = separations(space.points, types[review.labels[space.rows]])
    if not solution.structured:
        types, between = np.zeros_like(types), np.ones((1, 1))
        refit_types = [np.zeros_like(each) for each in refit_types]
    gaps = has_gaps(between, np.bincount(types[review.labels], review.weights))
    structure = "none" if not types.any() else "types" if gaps else "gradient"

    of_taxa, of_samples = (Stability.unknown(problem.shape[k], blocks[k]) for k in (TAXA, SAMPLES))
    of_types = Stability.unknown(problem.shape[SAMPLES], len(between))
    if refits:
        of_taxa = taxon_stability(solution, refits, saw_all=_whole(solution, resampling))
        of_samples, of_types = sample_stability(
            solution, review, refits, types, refit_types, executor
        )
    return Appraisal(structure, types, between, len(refits), (of_taxa, of_samples), of_types)


def _whole(solution: Solution, resampling: Resampling) -> bool:
    """Whether a refit is a search of the table's own cells."""
    return solution.problem.is_small and not resampling.in_collection


def _refits(
    solution: Solution, review: Review, resampling: Resampling, executor: Executor
) -> list[Refit]:
    if not resampling.count:
        return []
    subjects = -1 - review.rows
    if (given := resampling.subjects) is not None:
        subjects = np.where(given[review.rows] < 0, subjects, given[review.rows])
    subjects, problem, fit = (
        np.unique(subjects, return_inverse=True)[1],
        solution.problem,
        solution.fit,
    )
    refitter: Refitter
    if _whole(solution, resampling):
        refitter = BothAxes(
            subjects, fit.blocks, review.problem, review.rows, solution.goal.criterion
        )
    else:
        taxa = problem.heaviest(min(problem.shape[TAXA], tuning.REFIT_NODES))
        mixtures = Mixture.of_samples(review.problem, fit), Mixture.of_taxa(problem, fit, taxa)
        refitter = EachAxis(subjects, fit.blocks, *mixtures, taxa)
    kept = executor.keep(refitter)
    return list(executor.map(Refitter.refit, [(kept, k) for k in range(resampling.count)]))


@dataclass(frozen=True, eq=False)
class _Space:
    """Some of the reviewed samples, in the space where types are chosen."""

    rows: NDArray
    points: Points

    @classmethod
    def of(cls, solution: Solution, review: Review) -> "_Space":
        rows = review.thinned(tuning.TYPE_SAMPLES)
        part = review.part(rows)
        return cls(rows, Points(root_shares(part.problem, solution.fit), part.weights))

    @cached_property
    def _distances(self) -> NDArray:
        return self.points.distances()

    def types(self, labels: NDArray, kept: NDArray | None = None) -> NDArray:
        """For each block, from the `kept` samples. A block with none of those is a type apart."""
        used = np.arange(len(self.rows)) if kept is None else np.flatnonzero(kept[self.rows])
        seen, own = np.unique(labels[self.rows[used]], return_inverse=True)
        types = len(seen) + np.arange(labels.max() + 1)
        if len(seen):
            members = np.zeros((len(self.rows), len(seen)), np.float32)
            members[used, own] = self.points.weights[used]
            types[seen] = choose_types(self.points[used], own, (self._distances @ members)[used])
        return np.unique(types, return_inverse=True)[1]

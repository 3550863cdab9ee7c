"""How much of a fit comes back in its refits."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from dcolbm.inference import kernels
from dcolbm.inference.chunks import FeatureChunk
from dcolbm.inference.classes import Classes
from dcolbm.inference.em import from_memberships
from dcolbm.inference.problem import SAMPLES, TAXA
from dcolbm.inference.sweep import sample_weights
from dcolbm.model.agreement import matching
from dcolbm.model.stability import Stability
from dcolbm.parallel.executor import Executor
from dcolbm.search.finish import Solution
from dcolbm.search.mixture import Mixture
from dcolbm.search.refits import Refit
from dcolbm.search.review import Review


def taxon_stability(solution: Solution, refits: list[Refit], saw_all: bool) -> Stability:
    """A taxon that a refit did not see in full is placed in its blocks by the fit's sample blocks.

    No resample has then shaken that taxon, so it stays by its probability of doing so.
    """
    mixture, own = Mixture.of_taxa(solution.problem, solution.fit), solution.labels[TAXA]
    stays, jaccards = np.zeros(len(own)), []
    for refit in refits:
        chances = softmax(mixture.placed_like(mixture[refit.taxa], refit.taxon_labels), axis=1)
        if saw_all:
            chances[refit.taxa] = np.eye(chances.shape[1])[refit.taxon_labels]
        partners, jaccard = matching(own, chances.argmax(axis=1))
        stays += chances.sum(axis=1, where=partners == own[:, None])
        jaccards.append(jaccard)
    return Stability(stays / len(refits), np.mean(jaccards, axis=0))


@dataclass(frozen=True)
class _Level:
    """Blocks or types, and what each refit's blocks are in those terms."""

    of_block: NDArray  # the group of each of the fit's blocks
    partners: list[NDArray]  # by refit: for each of its blocks, the fit's group, or -1
    jaccards: NDArray

    @classmethod
    def of(
        cls, review: Review, of_block: NDArray, refits: list[Refit], groups: list[NDArray]
    ) -> Self:
        found = [
            matching(of_block[review.labels], own[refit.labels], review.weights)
            for refit, own in zip(refits, groups, strict=True)
        ]
        partners = [each[0][own] for each, own in zip(found, groups, strict=True)]
        return cls(of_block, partners, np.mean([each[1] for each in found], axis=0))

    def stays(self, blocks: NDArray, in_refits: list[NDArray]) -> NDArray:
        """The share of the refits in which samples of these blocks stay in their group."""
        pairs = zip(self.partners, in_refits, strict=True)
        stayed = np.array([each[labels] == self.of_block[blocks] for each, labels in pairs])
        return stayed.sum(axis=0, dtype=np.float32) / len(stayed)


def sample_stability(
    solution: Solution,
    review: Review,
    refits: list[Refit],
    types: NDArray,
    refit_types: list[NDArray],
    executor: Executor,
) -> tuple[Stability, Stability]:
    """Of the blocks and of the types, which are given for each block of the fit and of a refit."""
    levels = [
        _Level.of(
            review, np.arange(len(types)), refits, [np.arange(len(each)) for each in refit_types]
        ),
        _Level.of(review, types, refits, refit_types),
    ]
    stays = np.zeros((len(levels), solution.problem.shape[SAMPLES]), np.float32)
    if len(review.rows) < stays.shape[1]:
        stays = _stays_by_taxon_blocks(solution, review, refits, levels, executor)
    in_refits = [refit.labels for refit in refits]
    stays[:, review.rows] = [level.stays(review.labels, in_refits) for level in levels]
    return Stability(stays[0], levels[0].jaccards), Stability(stays[1], levels[1].jaccards)


def _stays_by_taxon_blocks(
    solution: Solution,
    review: Review,
    refits: list[Refit],
    levels: list[_Level],
    executor: Executor,
) -> NDArray:
    """One pass places each sample in every refit's blocks, by its sums in the taxon blocks."""
    problem, fit, n_taxa = solution.problem, solution.fit, solution.problem.shape[TAXA]
    weights = []
    for refit in refits:
        eta = np.eye(refit.labels.max() + 1)[refit.labels] * review.weights[:, None]
        carried = from_memberships(review.problem, fit.tau, eta, fit.effects)
        gain = kernels.centred(
            fit.effects.gains(problem.law, carried.alpha), problem.layout.classes
        )
        weights.append((gain, sample_weights(problem, carried)[n_taxa:].copy()))
    ends = np.cumsum([chunk.n_samples for chunk in problem.chunks])
    tasks = (
        (
            chunk,
            fit.effects.classes[chunk.taxa],
            fit.tau[chunk.taxa],
            [(gain, rest[chunk.columns[len(chunk.taxa) :] - n_taxa]) for gain, rest in weights],
            blocks,
            levels,
        )
        for chunk, blocks in zip(
            problem.chunks, np.split(solution.labels[SAMPLES], ends[:-1]), strict=True
        )
    )
    return np.hstack(list(executor.map(_chunk_stays, tasks)))


def _chunk_stays(
    chunk: FeatureChunk,
    taxon_classes: Classes,
    tau: NDArray,
    weights: list[tuple[NDArray, NDArray]],
    blocks: NDArray,
    levels: list[_Level],
) -> NDArray:
    features = chunk.features()
    sums, rest = taxon_classes.by_block(features, tau), features.from_column(len(tau))
    logits = (sums @ gain + rest.times(others) for gain, others in weights)
    in_refits = [chunk.layout.classes.mixed(each).argmax(axis=1) for each in logits]
    return np.array([level.stays(blocks, in_refits) for level in levels])

"""Fresh fits to resamples, side by side. None starts from the blocks that it is to judge."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dcolbm import tuning
from dcolbm.data.graph import Graph
from dcolbm.inference.em import Stop, em, from_memberships, single_block
from dcolbm.inference.features import Features
from dcolbm.inference.params import Fit
from dcolbm.inference.problem import SAMPLES, TAXA, Problem
from dcolbm.inference.spectral import spectral_labels
from dcolbm.inference.sweep import sample_memberships, sample_weights
from dcolbm.model.laws import Law
from dcolbm.search.climb import Climb
from dcolbm.search.config import Goal
from dcolbm.search.mixture import Mixture
from dcolbm.search.moves import moves_on
from dcolbm.search.starts import on_all_taxa, spectral_start


@dataclass(frozen=True)
class Refit:
    kept: NDArray  # whether each sample was in the resample
    labels: NDArray  # the block of each sample. One that was left out is placed afterwards.
    taxa: NDArray  # those that it fitted
    taxon_labels: NDArray  # and their blocks


@dataclass(frozen=True, eq=False)
class Refitter(ABC):
    subjects: NDArray  # of the samples to draw from, from 0
    blocks: tuple[int, int]  # the fit's, which a refit has at most

    def refit(self, number: int) -> Refit:
        """The draws take no seed, so fits under different seeds are judged by the same refits."""
        rng = np.random.default_rng(number)
        return self._refit(_resample(self.subjects, rng), rng)

    @abstractmethod
    def _refit(self, kept: NDArray, rng: np.random.Generator) -> Refit: ...


@dataclass(frozen=True, eq=False)
class BothAxes(Refitter):
    """A short search from nothing."""

    problem: Problem  # of those samples, in one chunk
    rows: NDArray  # their positions in the whole table
    criterion: str

    def _refit(self, kept: NDArray, rng: np.random.Generator) -> Refit:
        problem = self.problem
        alone, taxa = problem.alone(problem.table.with_samples(kept), self.rows[kept])
        alone = alone.in_one_chunk()
        fit = _short_search(alone, self.criterion, self.blocks, rng)
        eta = np.zeros((len(kept), fit.blocks[SAMPLES]), np.float32)
        eta[kept] = sample_memberships(alone, sample_weights(alone, fit)).toarray()
        on_all = from_memberships(problem, on_all_taxa(problem, fit.tau, taxa), eta)
        eta[~kept] = sample_memberships(problem, sample_weights(problem, on_all))[~kept].toarray()
        return Refit(kept, _likeliest(eta), taxa, _likeliest(fit.tau))


@dataclass(frozen=True, eq=False)
class EachAxis(Refitter):
    """Each axis from nothing, by its sums in the fit's blocks of the other.

    A subsample could not find all the blocks of a large table, and the tables of a collection are
    linked by nothing but their blocks.
    """

    of_samples: Mixture
    of_taxa: Mixture
    taxa: NDArray  # those that it holds

    def _refit(self, kept: NDArray, rng: np.random.Generator) -> Refit:
        resample = self.of_samples[kept]
        labels = _afresh(resample, self.blocks[SAMPLES], rng)
        labels = _likeliest(self.of_samples.placed_like(resample, labels))
        drawn = _resample(np.arange(len(self.taxa)), rng)
        taxon_labels = _afresh(self.of_taxa[drawn], self.blocks[TAXA], rng)
        return Refit(kept, labels, self.taxa[drawn], taxon_labels)


@dataclass(frozen=True, eq=False)
class OfNodes(Refitter):
    """The network among most of the nodes, by a short search from nothing.

    A large network, or a collection, is refitted by each node's edges to the fit's blocks.
    """

    network: tuple[Graph, Law, str] | None  # with the criterion
    mixture: Mixture

    def _refit(self, kept: NDArray, rng: np.random.Generator) -> Refit:
        nodes = np.flatnonzero(kept)
        if self.network is None:
            nodes = np.sort(rng.permutation(nodes)[: tuning.REFIT_NODES])
            labels = _afresh(self.mixture[nodes], self.blocks[TAXA], rng)
        else:
            graph, law, criterion = self.network
            among, labels = graph.among(nodes), np.zeros(len(nodes), int)
            if among.degrees.any():
                alone = Problem.of_graphs([among], law)
                labels = _likeliest(_short_search(alone, criterion, self.blocks, rng).tau)
        return Refit(kept, labels, nodes, labels)


def _short_search(
    alone: Problem, criterion: str, blocks: tuple[int, int], rng: np.random.Generator
) -> Fit:
    """From too many sample blocks, as merges work better than splits, then by greedy moves."""
    goal = Goal(criterion, most=blocks).on(alone)
    moves, null = moves_on(alone, rng, goal.extra_block_penalty), single_block(alone).elbo
    surplus = min(int(tuning.REFIT_SURPLUS * blocks[SAMPLES]), alone.shape[SAMPLES])
    fit = spectral_start(moves, Goal(most=(goal.most[TAXA], surplus)), surplus)
    stop = Stop(null, tuning.REFIT_TOLERANCE, tuning.CLIMB_SWEEPS)
    while (extra := fit.blocks[SAMPLES] - goal.most[SAMPLES]) > 0:
        fit = moves.merge(em(alone, fit, stop), SAMPLES, (extra + 1) // 2, extra)
    return Climb(goal, fit, null, 0, rng, tolerance=tuning.REFIT_TOLERANCE).run(alone)


def _afresh(mixture: Mixture, n_blocks: int, rng: np.random.Generator) -> NDArray:
    """Labels, from too many blocks, of which the closest are merged in turn."""
    surplus = min(int(tuning.MIXTURE_SURPLUS * n_blocks), len(mixture.sums))
    labels = spectral_labels(
        Features.of(csr_array(mixture.levels)), mixture.law.margins, surplus, rng
    )
    while (extra := (labels := mixture.settled(labels)).max() + 1 - n_blocks) > 0:
        labels = mixture.merged(labels, n_blocks + extra // 2)
    return labels


def _resample(subjects: NDArray, rng: np.random.Generator) -> NDArray:
    """Most of the subjects, each whole and once: a repeated sample would pass for a block."""
    order = rng.permutation(subjects.max() + 1)
    places, last = order[subjects], int(tuning.RESAMPLE_SHARE * len(order)) - 1
    # At least half of the samples, as one subject may have nearly all.
    return places <= max(last, np.quantile(places, 0.5, method="lower"))


def _likeliest(scores: NDArray) -> NDArray:
    """Each row's best column, numbered without gaps."""
    return np.unique(scores.argmax(axis=1), return_inverse=True)[1]

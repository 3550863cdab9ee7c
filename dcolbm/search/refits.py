"""Fresh fits to resamples, side by side. None of them starts from the fit's sample blocks."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.inference.em import Stop, em, from_memberships, single_block
from dcolbm.inference.features import Features
from dcolbm.inference.params import Fit
from dcolbm.inference.problem import SAMPLES, TAXA, Problem
from dcolbm.inference.spectral import spectral_labels
from dcolbm.inference.sweep import sample_memberships, sample_weights
from dcolbm.search.climb import Climb
from dcolbm.search.config import Goal
from dcolbm.search.moves import Moves
from dcolbm.search.starts import on_all_taxa, spectral_start


@dataclass(frozen=True)
class Refit:
    kept: NDArray  # whether each sample was in the resample
    labels: NDArray  # the block of each sample. One that was left out is placed afterwards.
    taxa: NDArray  # those that the resample has
    taxon_labels: NDArray  # and their blocks


@dataclass(frozen=True, eq=False)
class Refitter:
    problem: Problem  # the samples to draw from, in one chunk
    rows: NDArray  # their positions in the whole table
    subjects: NDArray  # theirs, from 0
    blocks: tuple[int, int]  # the fit's, which a refit has at most
    criterion: str
    links: NDArray | None  # the fit's τ, where only that links the tables of a collection

    def refit(self, number: int) -> Refit:
        """The draws take no seed, so fits under different seeds are judged by the same refits."""
        rng = np.random.default_rng(number)
        kept, problem = self._resample(rng), self.problem
        alone, taxa = problem.alone(problem.table.with_samples(kept), self.rows[kept])
        alone = alone.in_one_chunk()
        fit = self._fitted(alone, taxa, rng)
        eta = np.zeros((len(kept), fit.blocks[SAMPLES]), np.float32)
        eta[kept] = sample_memberships(alone, sample_weights(alone, fit)).toarray()
        on_all = from_memberships(problem, on_all_taxa(problem, fit.tau, taxa), eta)
        eta[~kept] = sample_memberships(problem, sample_weights(problem, on_all))[~kept].toarray()
        labels, taxon_labels = (
            np.unique(each.argmax(axis=1), return_inverse=True)[1] for each in (eta, fit.tau)
        )
        return Refit(kept, labels, taxa, taxon_labels)

    def _resample(self, rng: np.random.Generator) -> NDArray:
        """Most of the subjects, each whole and once: a repeated sample would pass for a block."""
        order = rng.permutation(self.subjects.max() + 1)
        places, last = order[self.subjects], int(tuning.RESAMPLE_SHARE * len(order)) - 1
        # At least half of the samples, as one subject may have nearly all.
        kept = places <= max(last, np.quantile(places, 0.5, method="lower"))
        if self.links is not None:  # A collection keeps all its tables.
            studies = self.problem.layout.studies[self.rows]
            kept |= ~np.isin(studies, studies[kept])
        return kept

    def _fitted(self, alone: Problem, taxa: NDArray, rng: np.random.Generator) -> Fit:
        """From too many sample blocks, as merges work better than splits, then by greedy moves."""
        goal = Goal(self.criterion, most=self.blocks).on(alone)
        moves, null = Moves(alone, rng, goal.extra_block_penalty), single_block(alone).elbo
        surplus = min(int(tuning.REFIT_SURPLUS * self.blocks[SAMPLES]), alone.shape[SAMPLES])
        if self.links is None:
            fit = spectral_start(moves, Goal(most=(goal.most[TAXA], surplus)), surplus)
        else:
            tau, x = self.links[taxa], alone.chunks[0].x()
            by_block = Features.one_hot(np.zeros(x.n_rows), 1).after(
                x.times(tau[alone.chunks[0].taxa])
            )
            labels = spectral_labels(by_block, alone.law.margins, surplus, rng)
            fit = from_memberships(alone, tau, np.eye(labels.max() + 1)[labels])
        stop = Stop(null, tuning.REFIT_TOLERANCE, tuning.CLIMB_SWEEPS)
        while (extra := fit.blocks[SAMPLES] - goal.most[SAMPLES]) > 0:
            fit = moves.merge(em(alone, fit, stop), SAMPLES, (extra + 1) // 2, extra)
        return Climb(goal, fit, null, 0, rng, tolerance=tuning.REFIT_TOLERANCE).run(alone)

"""Planted time series: a Markov chain of the sample blocks, and a network of the taxon blocks."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, logit

from dcolbm.errors import InputError
from dcolbm.model.activity import acting_on_changes
from dcolbm.options import SimulateOptions

_MEMORIES, _WEIGHTS = (0.2, 0.6), (0.2, 0.8)
_WARM_UP_DAYS = 20


@dataclass(frozen=True)
class Course:
    chances: NDArray  # of moving from each sample block to each in a day
    weights: NDArray  # of each taxon block on each
    subjects: NDArray  # the rest are of the samples
    days: NDArray
    sample_blocks: NDArray
    levels: NDArray  # the log factor on each taxon block's reads

    @classmethod
    def plant(
        cls, options: SimulateOptions, n_subjects: int, n_samples: int, shape: tuple[int, ...]
    ) -> "Course":
        """`shape` is the numbers of taxon blocks and of sample blocks."""
        rng = np.random.default_rng([options.seed, 2])
        if not options.studies <= n_subjects <= n_samples / 2:
            raise InputError(
                f"--subjects must be from --studies to half of --samples, here {n_samples:,}"
            )
        chances, weights = (
            _chances(shape[1], options.stay, rng),
            _weights(shape[0], options.edges, rng),
        )
        subjects = np.arange(n_samples) * n_subjects // n_samples
        waits = pd.Series(rng.geometric(1 - options.missed, n_samples)).groupby(subjects).cumsum()
        days = (waits - waits.groupby(subjects).transform("min")).to_numpy()

        network, reached = acting_on_changes(weights), chances.cumsum(axis=1)[:, :-1]
        blocks, changes = rng.integers(shape[1], size=n_subjects), np.zeros((n_subjects, shape[0]))
        sample_blocks, levels = np.empty(n_samples, int), np.empty((n_samples, shape[0]))
        on_day = pd.Series(days).groupby(days).indices
        for day in range(-_WARM_UP_DAYS, days.max() + 1):
            blocks = (rng.random((n_subjects, 1)) > reached[blocks]).sum(axis=1)
            changes = logit(network.forecast(expit(changes))[0])
            changes += rng.normal(0, options.volatility, changes.shape)
            seen = on_day.get(day, [])
            sample_blocks[seen], levels[seen] = blocks[subjects[seen]], changes[subjects[seen]]
        levels += rng.normal(0, options.volatility / 2, changes.shape)[subjects]
        return cls(chances, weights, subjects, days, sample_blocks, levels)

    def truth(self) -> dict[str, dict[str, NDArray]]:
        """Columns, by the names of their files."""
        before, after = np.indices(self.chances.shape).reshape(2, -1)
        sources, targets = np.nonzero(self.weights - np.diag(self.weights.diagonal()))
        weights = self.weights[sources, targets]
        return {
            "transitions": {
                "from": before + 1,
                "to": after + 1,
                "probability": self.chances.ravel(),
            },
            "edges": {"source": sources + 1, "target": targets + 1, "weight": weights},
        }


def _chances(n_blocks: int, stay: float, rng: np.random.Generator) -> NDArray:
    if n_blocks == 1:
        return np.ones((1, 1))
    stays = stay + min(stay, 1 - stay) * rng.uniform(-0.5, 0.5, n_blocks)
    moves = rng.gamma(2, size=(n_blocks, n_blocks)) * (1 - np.eye(n_blocks))
    return np.diag(stays) + moves * ((1 - stays) / moves.sum(axis=1))[:, None]


def _weights(n_blocks: int, n_edges: int | None, rng: np.random.Generator) -> NDArray:
    pairs = np.argwhere(~np.eye(n_blocks, dtype=bool))
    if (n_edges or 0) > len(pairs):
        raise InputError(f"--edges: {n_blocks} taxon blocks can have at most {len(pairs)}")
    sources, targets = rng.permutation(pairs)[: n_blocks if n_edges is None else n_edges].T
    weights = np.diag(rng.uniform(*_MEMORIES, n_blocks))
    weights[sources, targets] = rng.choice([-1, 1], len(sources)) * rng.uniform(
        *_WEIGHTS, len(sources)
    )
    return weights

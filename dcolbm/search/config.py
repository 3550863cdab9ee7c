"""What a search is for, and how it goes about it. Its constants are in `tuning.py`."""

import logging
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from dcolbm.inference.params import Fit
from dcolbm.inference.problem import TAXA, Problem
from dcolbm.inference.stochastic import Stochastic
from dcolbm.model.hierarchy import Hierarchy, Level
from dcolbm.options import ModelOptions
from dcolbm.parallel.checkpoints import Checkpoints

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Goal:
    """What is maximised, over which block counts."""

    criterion: str = ModelOptions.criterion
    least: tuple[int, int] = (1, 1)
    most: tuple[int, int] = (ModelOptions.max_blocks, ModelOptions.max_blocks)
    extra_block_penalty: float = 0.0  # on each taxon block: see the law's

    def score(self, fit: Fit) -> float:
        """The criterion less the extra penalty, or -inf outside the allowed block counts."""
        if all(a <= n <= b for a, n, b in zip(self.least, fit.blocks, self.most, strict=True)):
            return getattr(fit, self.criterion) - self.extra_block_penalty * fit.blocks[TAXA]
        return -np.inf

    def on(self, problem: Problem) -> "Goal":
        """This goal for a table, a pilot, a level of the tree or a group of a collection."""
        n_taxa, n_samples = problem.shape
        least, most = ((min(q, n_taxa), min(r, n_samples)) for q, r in (self.least, self.most))
        penalty = problem.law.extra_block_penalty(n_samples)
        return replace(self, least=least, most=most, extra_block_penalty=penalty)


@dataclass(frozen=True)
class SearchConfig:
    """All effort is set by the table and the seed, never by the clock or the workers."""

    goal: Goal = field(default_factory=Goal)
    seed: int = 0
    restarts: int | None = None  # by default, as many as it takes for them to agree
    spectral: bool = True
    levels: list[Level] | None = None  # for a tree start
    start: tuple[NDArray, NDArray] | None = None  # τ and η, in place of any restart
    earlier_blocks: NDArray | None = None  # of the samples in an update, or -1
    tree_prior: Hierarchy | None = None
    stochastic: Stochastic | None = None
    sound: NDArray | None = None  # the samples that shape the blocks, if not all do
    checkpoints: Checkpoints = field(default_factory=Checkpoints)
    effort: float = 1.0  # on the window of a restart
    quiet: bool = False  # for one search among many

    @property
    def kind(self) -> str:
        """Of the restarts. With both, one tree start runs beside them."""
        return "spectral" if self.spectral else "tree"

    def on_sound(self, taxa: NDArray) -> "SearchConfig":
        """For the sound samples as a table of their own, which has these `taxa`."""
        return replace(
            self,
            levels=self.levels and [level.of_taxa(taxa) for level in self.levels],
            start=self.start and (self.start[0][taxa], self.start[1][self.sound]),
            earlier_blocks=None if self.earlier_blocks is None else self.earlier_blocks[self.sound],
            stochastic=self.stochastic and self.stochastic.of_taxa(taxa),
            sound=None,
        )

    def say(self, message: str, *values: object, **extra: object) -> None:
        _log.log(logging.DEBUG if self.quiet else logging.INFO, message, *values, extra=extra)

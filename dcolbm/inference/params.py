"""What EM carries from step to step."""

import operator
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from dcolbm.inference.classes import Classes
from dcolbm.inference.effects import Effects
from dcolbm.model.priors import Proportions


@dataclass(frozen=True)
class SufficientStats:
    """The features of one axis's nodes, summed by block: all that is needed of the memberships.

    Where the nodes have classes, all but the prior's terms are summed by class and block.
    """

    x: NDArray  # (n_taxa, R) for the samples, and (R, Q) for the taxa
    exposure: NDArray  # Σ of the margins, (n_exposures, n_blocks)
    prior: NDArray  # Σ of the prior's terms, (n_terms, n_blocks)
    entropy: float

    @classmethod
    def of(
        cls, sums: NDArray, n_x: int, n_exposures: int, entropy: float, classes: Classes
    ) -> "SufficientStats":
        """From the sums of all features, and how many there are of the first two kinds."""
        end = n_x + n_exposures
        return cls(sums[:n_x], sums[n_x:end], classes.pooled(sums[end:]), entropy)

    def times(self, factor: float) -> "SufficientStats":
        return SufficientStats(*(factor * part for part in self._parts()))

    def regrouped(self, pooling: NDArray) -> "SufficientStats":
        """With the blocks pooled as this matrix (blocks, groups) says, but the same entropy."""
        x, exposure, prior = (
            (part.reshape(-1, len(pooling)) @ pooling).reshape(len(part), -1)
            for part in (self.x, self.exposure, self.prior)
        )
        return SufficientStats(x, exposure, prior, self.entropy)

    def __add__(self, other: "SufficientStats") -> "SufficientStats":
        return SufficientStats(*map(operator.add, self._parts(), other._parts()))

    def _parts(self) -> tuple[Any, ...]:
        return self.x, self.exposure, self.prior, self.entropy


@dataclass(frozen=True, eq=False)
class Params:
    """All that an E step of the samples needs."""

    alpha: NDArray  # (Q, R)
    tau: NDArray  # the taxa's memberships, (n_taxa, Q)
    proportions: tuple[Proportions, Proportions]
    effects: Effects
    taxon_exposure: NDArray  # the effects' margins summed by τ, (n_exposures, Q)

    @property
    def blocks(self) -> tuple[int, int]:
        return len(self.alpha), self.proportions[1].coefficients.shape[1]


@dataclass(frozen=True, eq=False)
class Fit(Params):
    """Parameters, the statistics that they are best for, and the bound that they reach.

    The samples' memberships appear only as statistics: a sweep recomputes them from the rest.
    """

    taxa: SufficientStats
    samples: SufficientStats
    sums: NDArray  # Σ x in each block pair, (Q, R)
    exposure: NDArray  # of each block pair, (Q, R)
    log_likelihood: float  # of the cells
    elbo: float
    penalty: float
    history: list[float] = field(default_factory=list)  # of the bound, in the last run of EM
    converged: bool = False

    @property
    def bicl(self) -> float:
        return self.elbo - self.penalty

    @property
    def icl(self) -> float:
        return self.bicl - self.taxa.entropy - self.samples.entropy

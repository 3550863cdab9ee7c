"""The same proportions for every node, and what the engine asks of any prior."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array


def log_shares(sizes: NDArray) -> NDArray:
    """Of each row's total. A block with no member keeps a finite one."""
    return np.log(np.maximum(sizes / sizes.sum(axis=1, keepdims=True), 1e-30))


@dataclass(frozen=True, eq=False)
class Proportions:
    """A fitted prior. Up to a constant, log π_i = design_i @ coefficients + offsets_i."""

    coefficients: NDArray  # (n_terms, n_blocks)
    log_likelihood: float  # Σ_iq τ_iq log π_iq, less what a prior on the parameters takes
    offsets: NDArray | None = None  # (n_nodes, n_blocks); for the taxa alone
    state: NDArray | None = None  # whatever else the next M step starts from
    support: NDArray | None = None  # the blocks in each table, where some may be absent


@dataclass(frozen=True, eq=False)
class Prior:
    n_nodes: int

    def design(self) -> csr_array:
        """The terms (n_nodes, n_terms) that the log-proportions are linear in, in float32."""
        return csr_array(np.ones((self.n_nodes, 1), np.float32))

    def subset(self, nodes: NDArray) -> "Prior":
        """The prior of these nodes alone."""
        return Prior(len(nodes))

    def fit(
        self, sums: NDArray, memberships: NDArray | None = None, start: Proportions | None = None
    ) -> Proportions:
        """The M step, from `sums` = design.T @ memberships. It ends no lower than `start`."""
        logs = log_shares(sums)
        return Proportions(logs, float(np.vdot(sums, logs)))

    def sizes(self, sums: NDArray) -> NDArray:
        """The blocks' expected sizes, from design.T @ memberships."""
        return sums[0]

    def penalty(self, n_blocks: int, support: NDArray | None = None) -> float:
        """This axis's part of twice BIC-L's penalty."""
        return (n_blocks - 1) * math.log(self.n_nodes)

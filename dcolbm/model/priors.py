"""Priors on the memberships of one axis."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array


@dataclass(frozen=True)
class Proportions:
    """A fitted prior: node i's log-proportions are design_i @ coefficients, up to a constant."""

    coefficients: NDArray  # (n_terms, n_blocks)
    log_likelihood: float  # Σ_iq τ_iq log π_iq


@dataclass(frozen=True)
class Prior:
    """The same proportions for each of `n_nodes` taxa or samples."""

    n_nodes: int

    def design(self) -> csr_array:
        """The terms (n_nodes, n_terms) that the log-proportions are linear in."""
        return csr_array(np.ones((self.n_nodes, 1), np.float32))

    def subset(self, nodes: NDArray) -> "Prior":
        """The prior of these nodes alone."""
        return Prior(len(nodes))

    def fit(self, sums: NDArray) -> Proportions:
        """The M step, from `sums` = design.T @ memberships."""
        log_shares = np.log(np.maximum(sums / sums.sum(), 1e-30))
        return Proportions(log_shares, float((sums * log_shares).sum()))

    def penalty(self, n_blocks: int) -> float:
        """This axis's part of BIC-L's penalty."""
        return (n_blocks - 1) * float(np.log(self.n_nodes))

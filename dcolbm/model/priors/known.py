"""Proportions that are given, as they are for new samples under a fitted model."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dcolbm.model.priors.constant import Prior, Proportions, log_shares


@dataclass(frozen=True, eq=False)
class KnownPrior(Prior):
    """Each node's terms are its own log-proportions. It serves an E step, and is never fitted."""

    log_proportions: NDArray  # (n_nodes, n_blocks)

    @staticmethod
    def of(proportions: NDArray, n_nodes: int) -> tuple[Prior, Proportions]:
        """From one row of proportions for all the nodes, or a row for each."""
        logs = log_shares(np.atleast_2d(proportions))
        if len(logs) == 1:
            return Prior(n_nodes), Proportions(logs, 0.0)
        return KnownPrior(n_nodes, logs), Proportions(np.eye(logs.shape[1]), 0.0)

    def design(self) -> csr_array:
        return csr_array(self.log_proportions.astype(np.float32))

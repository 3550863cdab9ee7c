"""Proportions of its own for each table of a collection, in which a block may be absent."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import gammaln

from dcolbm import tuning
from dcolbm.model.priors.constant import Prior, Proportions

ABSENT = -1e4  # the log-proportion of a block that a table lacks


@dataclass(frozen=True, eq=False)
class StudyPrior(Prior):
    studies: NDArray  # of the nodes
    n_studies: int

    def design(self) -> csr_array:
        nodes = np.arange(self.n_nodes + 1, dtype=np.int32)
        parts = (np.ones(self.n_nodes, np.float32), self.studies.astype(np.int32), nodes)
        return csr_array(parts, (self.n_nodes, self.n_studies))

    def subset(self, nodes: NDArray) -> "StudyPrior":
        return StudyPrior(len(nodes), self.studies[nodes], self.n_studies)

    def sizes(self, sums: NDArray) -> NDArray:
        return sums.sum(axis=0)

    def fit(
        self, sums: NDArray, memberships: NDArray | None = None, start: Proportions | None = None
    ) -> Proportions:
        sums = np.where(sums.any(axis=1, keepdims=True), sums, 1e-3)  # A pilot may lack a table.
        support = sums > tuning.LEAST_BLOCK_SIZE
        log_shares = np.log(np.maximum(sums / sums.sum(axis=1, keepdims=True), 1e-300))
        value = float((sums * log_shares).sum())
        return Proportions(np.where(support, log_shares, ABSENT), value, support=support)

    def penalty(self, n_blocks: int, support: NDArray | None = None) -> float:
        present = np.full(self.n_studies, n_blocks) if support is None else support.sum(axis=1)
        log_sizes = np.log(np.maximum(np.bincount(self.studies, minlength=self.n_studies), 1))
        choices = gammaln(n_blocks + 1) - gammaln(present + 1) - gammaln(n_blocks - present + 1)
        return float((present - 1) @ log_sizes + 2 * (np.log(n_blocks) + choices).sum())

"""Proportions from a softmax regression on covariates: π_i = softmax(v_i Γ)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import softmax

from dcolbm import tuning
from dcolbm.model.priors.constant import Prior, Proportions


@dataclass(frozen=True, eq=False)
class CovariatePrior(Prior):
    terms: NDArray  # (n_nodes, n_terms): ones, then the covariates made orthonormal
    basis: NDArray  # terms = [1, covariates] @ basis
    names: tuple[str, ...]

    @classmethod
    def of(cls, covariates: NDArray, names: list[str]) -> "CovariatePrior":
        raw = np.column_stack([np.ones(len(covariates)), covariates])
        triangle = np.linalg.qr(raw / np.sqrt(len(raw)), mode="r")
        basis = np.linalg.inv(triangle * np.sign(np.diag(triangle))[:, None])
        return cls(len(raw), (raw @ basis).astype(np.float32), basis, ("intercept", *names))

    def design(self) -> csr_array:
        return csr_array(self.terms)

    def subset(self, nodes: NDArray) -> "CovariatePrior":
        return CovariatePrior(len(nodes), self.terms[nodes], self.basis, self.names)

    def penalty(self, n_blocks: int, support: NDArray | None = None) -> float:
        return len(self.names) * super().penalty(n_blocks)

    def fit(
        self, sums: NDArray, memberships: NDArray | None = None, start: Proportions | None = None
    ) -> Proportions:
        sums = self._of_all_nodes(sums)
        if start is None:
            initial = np.zeros_like(sums)
            initial[0] = np.log(np.maximum(sums[0], 1e-9))
        else:
            initial = start.coefficients
        scale = 1 / np.sqrt(sums[0] + 1)  # The curvature in a block is about its size.

        def loss(scaled: NDArray) -> tuple[float, NDArray]:
            value, gradient = self.objective(sums, scaled.reshape(sums.shape) * scale)
            return -value, -(gradient * scale).ravel()

        steps = {"maxiter": tuning.REGRESSION_STEPS if start else tuning.COLD_REGRESSION_STEPS}
        best = minimize(loss, (initial / scale).ravel(), jac=True, method="L-BFGS-B", options=steps)
        return Proportions(best.x.reshape(sums.shape) * scale, -best.fun)

    def _of_all_nodes(self, sums: NDArray) -> NDArray:
        """Memberships may be weighted, or some may be missing. The regression then has no optimum.

        So they are brought to one for each node, and what is missing goes by the blocks' sizes.
        """
        rows, times = self._distinct
        sums = sums * min(self.n_nodes / sums[0].sum(), 1)
        return sums + np.outer(times @ rows - sums.sum(axis=1), sums[0] / sums[0].sum())

    def objective(self, sums: NDArray, coefficients: NDArray) -> tuple[float, NDArray]:
        """Σ τ log π with the ridge, and its gradient Σ_i (τ_i − π_i) v_i."""
        rows, times = self._distinct
        logits = rows @ coefficients
        top = logits.max(axis=1, keepdims=True)
        odds = np.exp(logits - top)
        mass = odds.sum(axis=1, keepdims=True)
        slopes = coefficients - coefficients.mean(axis=1, keepdims=True)
        slopes[0] = 0
        ridge = 1 / tuning.COEFFICIENT_SD**2
        fitted = (sums * coefficients).sum() - times @ (top + np.log(mass))[:, 0]
        gradient = sums - (rows.T * times) @ (odds / mass)
        return float(fitted - ridge * (slopes**2).sum() / 2), gradient - ridge * slopes

    def standard_errors(self, coefficients: NDArray, memberships: csr_array) -> NDArray:
        """Of each block's log-odds against the first, (terms, blocks), in the covariates' units.

        By Louis's formula: the information if the blocks were seen, less what their doubt costs.
        The ridge counts, and the law's means are taken as known.
        """
        (n_terms, n_blocks), (rows, times) = coefficients.shape, self._distinct
        unsure = np.flatnonzero(np.diff(memberships.indptr) > 1)
        seen = _information(rows * np.sqrt(times)[:, None], softmax(rows @ coefficients, axis=1))
        lost = _information(self.terms[unsure].astype(float), memberships[unsure].toarray())
        centring = (np.eye(n_blocks) - 1 / n_blocks)[1:, 1:]
        ridge = np.kron(np.diag(np.arange(n_terms) > 0), centring) / tuning.COEFFICIENT_SD**2
        to_units = np.kron(self.basis, np.eye(n_blocks - 1))
        variances = (to_units @ np.linalg.pinv(seen - lost + ridge) * to_units).sum(axis=1)
        errors = np.sqrt(np.where(variances > 0, variances, np.nan)).reshape(n_terms, n_blocks - 1)
        return np.column_stack([np.zeros(n_terms), errors])

    @cached_property
    def _distinct(self) -> tuple[NDArray, NDArray]:
        rows, times = np.unique(self.terms, axis=0, return_counts=True)
        return rows.astype(float), times


def _information(terms: NDArray, shares: NDArray) -> NDArray:
    """Σ v vᵀ ⊗ (diag p − p pᵀ) over the nodes, without the first block."""
    n_terms, n_free = terms.shape[1], shares.shape[1] - 1
    total = np.zeros((n_terms, n_free, n_terms, n_free))
    step, free = max(tuning.INFORMATION_CELLS // max(n_terms * n_free, 1), 1), np.arange(n_free)
    for first in range(0, len(terms), step):
        v, p = terms[first : first + step], shares[first : first + step, 1:]
        products = v[:, :, None] * p[:, None, :]
        total -= np.tensordot(products, products, (0, 0))
        total[:, free, :, free] += np.tensordot(products, v, (0, 0)).transpose(1, 0, 2)
    return total.reshape(n_terms * n_free, n_terms * n_free)

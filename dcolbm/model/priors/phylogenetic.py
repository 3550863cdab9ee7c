"""The logistic-normal prior: π_i = softmax(P_i), where P is Brownian motion down the tree.

Each branch adds an offset N(0, σ² length) for each block, and the root is free. P is set to its
posterior mode, and integrated out by Laplace's method to choose σ² and to price the prior. Every
step is a pass up the tree and one down, so Σ is never formed.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.compiled import compiled
from dcolbm.model.brownian import smooth, upwards
from dcolbm.model.hierarchy import Hierarchy
from dcolbm.model.priors.constant import Prior, Proportions


@dataclass(frozen=True, eq=False)
class TreePrior(Prior):
    hierarchy: Hierarchy
    strength: float  # σ², for a tree whose taxa lie at a mean depth of 1
    complexity: float = 0.0  # log det (I + σ² Σ H), from `retuned`

    def penalty(self, n_blocks: int, support: NDArray | None = None) -> float:
        return super().penalty(n_blocks) + np.log(self.n_nodes) + self.complexity

    def fit(
        self, sums: NDArray, memberships: NDArray | None = None, start: Proportions | None = None
    ) -> Proportions:
        assert memberships is not None
        tree, variances = self.hierarchy, self.strength * self.hierarchy.lengths
        if start is not None and start.state is not None:
            positions, steps = start.state, 1
        else:
            shares = np.log(np.maximum(sums / sums.sum(), 1e-12), dtype=np.float32)
            positions, steps = np.repeat(shares, len(variances), axis=0), tuning.COLD_NEWTON_STEPS
        best, pi = self._evaluate(positions, memberships)
        for _ in range(steps):
            # Newton's step, with a curvature that stays safe where π is far below τ.
            curvature = (pi + memberships) / 2 + np.float32(1e-9)
            pull = curvature * positions[tree.leaves] + (memberships - pi)
            step = smooth(tree.parents, variances, tree.leaves, curvature, pull)
            for _ in range(tuning.NEWTON_HALVINGS):
                value, shares = self._evaluate(step, memberships)
                if value >= best:
                    best, pi, positions = value, shares, step
                    break
                step = (step + positions) / 2
        return Proportions(np.zeros_like(sums), best, positions[tree.leaves], positions)

    def retuned(self, memberships: NDArray, fitted: Proportions) -> tuple["TreePrior", float]:
        """This prior with its complexity at a fit, and a better σ² by MacKay's fixed point."""
        assert fitted.state is not None
        tree, pi = self.hierarchy, self._evaluate(fitted.state, memberships)[1]
        # A taxon whose counts say nothing has τ = π, and tells its relatives nothing either.
        doubt, prior_doubt = (1 - np.einsum("iq,iq->i", each, each) for each in (memberships, pi))
        informed = np.clip(1 - doubt / np.maximum(prior_doubt, 1e-6), 0, 1)
        curvature = informed[:, None] * pi * (1 - pi) + np.float32(1e-12)
        log_det, freedom = _spread(
            tree.parents, self.strength * tree.lengths, tree.leaves, curvature
        )
        roughness = _roughness(tree.parents, tree.lengths, fitted.state)
        return replace(self, complexity=log_det), roughness / max(freedom, 1e-9)

    def _evaluate(self, positions: NDArray, memberships: NDArray) -> tuple[float, NDArray]:
        """The log-posterior of these positions, and π."""
        tree = self.hierarchy
        logits = positions[tree.leaves]
        logits -= logits.max(axis=1, keepdims=True)
        pi = np.exp(logits)
        mass = pi.sum(axis=1)
        fitted = (np.einsum("iq,iq->i", memberships, logits) - np.log(mass)).sum(dtype=float)
        pi /= mass[:, None]
        return fitted - _roughness(tree.parents, tree.lengths, positions) / self.strength / 2, pi


@compiled
def _roughness(parents: NDArray, lengths: NDArray, positions: NDArray) -> float:
    total = 0.0
    for node in range(1, len(parents)):
        squares = 0.0
        for block in range(positions.shape[1]):
            squares += (positions[node, block] - positions[parents[node], block]) ** 2
        total += squares / lengths[node]
    return total


@compiled
def _spread(
    parents: NDArray, variances: NDArray, leaves: NDArray, curvature: NDArray
) -> tuple[float, float]:
    """Laplace's log-determinant, and the effective number of offsets."""
    spread = upwards(parents, variances, leaves, curvature, curvature)[0]
    log_det = freedom = 0.0
    for block in range(curvature.shape[1]):
        spread[0, block] = 1 / spread[0, block]
    for node in range(1, len(parents)):  # Each precision gives way to the posterior variance.
        for block in range(curvature.shape[1]):
            precision, above = spread[node, block], spread[parents[node], block]
            passed = 1 / (1 + variances[node] * precision)
            log_det -= np.log(passed)
            freedom += (1 - passed) * (1 - passed * precision * above)
            spread[node, block] = passed * (passed * above + variances[node])
    return log_det, freedom

"""A fuzzy cognitive map, and how one is learnt from series. docs/method.md has the reasons."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, logit

from dcolbm import tuning
from dcolbm.errors import InputError
from dcolbm.model.lasso import lasso_path, penalty_grid
from dcolbm.model.stepwise import stepwise


@dataclass(frozen=True, eq=False)
class CognitiveMap:
    """A fuzzy cognitive map: C_i(t + 1) = σ(steepness_i Σ_j weights[j, i] C_j(t) + bias_i).

    Attributes
    ----------
    weights : numpy.ndarray
        `weights[j, i]` is the effect of node j on node i.
    steepness, bias : numpy.ndarray
        Of each node. A bias is zero unless the series call for one.
    front : pandas.DataFrame
        For each L1 `penalty`: the `density`, and the mean squared `error` of the logits. The
        weights are refined from each node's best point, so the map itself may lie below it.
    """

    weights: NDArray
    steepness: NDArray
    bias: NDArray
    front: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)

    def forecast(self, state: ArrayLike, steps: int = 1) -> NDArray:
        """The states that follow this one, (steps, nodes)."""
        states = [np.asarray(state, float)]
        if states[0].shape[-1:] != self.bias.shape:
            raise InputError(f"a state must have a value for each of the {len(self.bias)} nodes")
        for _ in range(steps):
            states.append(expit(self.steepness * (states[-1] @ self.weights) + self.bias))
        return np.array(states[1:])


def learn(before: NDArray, after: NDArray, steepness: float | None = None) -> CognitiveMap:
    """From states (steps, nodes), and those that followed them."""
    logits, clipped = logit(after), (after == after.min()) | (after == after.max())
    limit = tuning.CLIPPED_LOGIT if clipped.sum() > 2 else np.inf
    slopes, front = _by_lasso(before, np.clip(logits, -limit, limit))
    leeway = after * (1 - after) * ~clipped
    predictors = np.column_stack([before, np.ones(len(before))])
    noisy = unsettled = np.flatnonzero(leeway.any(axis=0))

    def refine(nodes: NDArray, n_passes: int) -> NDArray:
        """In place. Returns those of the nodes that fit exactly."""
        if not (len(nodes) and slopes[:-1].any()):
            return nodes
        own = logits[:, nodes], leeway[:, nodes], slopes[:, nodes]
        slopes[:, nodes], exact = _refined(predictors, *own, _Prior.like(slopes[:-1]), n_passes)
        return nodes[exact]

    for turn in range(tuning.REWEIGHTINGS):
        parents = slopes != 0
        noisy = np.setdiff1d(noisy, refine(unsettled, 0))
        unsettled = noisy[((slopes != 0) != parents).any(axis=0)[noisy] | (turn == 0)]
    refine(noisy, tuning.GIBBS_PASSES)
    slopes, bias = slopes[:-1], slopes[-1]
    # The series show only the product of a steepness and a weight.
    least = np.maximum(np.abs(slopes).max(axis=0), 1)
    steepnesses = least if steepness is None else np.full(len(bias), steepness)
    return CognitiveMap(slopes / steepnesses, steepnesses, bias, front)


def _by_lasso(before: NDArray, logits: NDArray) -> tuple[NDArray, pd.DataFrame]:
    """Each node's slopes and then its bias, at the best BIC on its path; and the front."""
    (n_steps, n_nodes), x, y = before.shape, before - before.mean(0), logits - logits.mean(0)
    gram, crosses, totals = x.T @ x, y.T @ x, (y**2).sum(axis=0)
    most = int(min(n_nodes, tuning.PARENTS_PER_STEP * n_steps, tuning.MOST_PARENTS))
    penalties = penalty_grid(np.sqrt(totals.max()), tuning.COLLINEAR)
    slopes, front_sizes, front_errors = np.zeros((n_nodes, n_nodes)), 0, 0.0
    for node, (cross, total) in enumerate(zip(crosses, totals, strict=True)):
        path = lasso_path(gram, cross, most, tuning.COLLINEAR * np.sqrt(total))
        errors = np.maximum(total - path.weights @ cross, tuning.COLLINEAR**2 * (total or 1))
        sizes, places = np.count_nonzero(path.weights, axis=1), path.places(penalties)
        bic = n_steps * np.log(errors) + np.log(n_steps) * sizes
        slopes[:, node] = path.weights[bic.argmin()]
        front_sizes, front_errors = front_sizes + sizes[places], front_errors + errors[places]
    front = pd.DataFrame(
        {"penalty": penalties, "density": front_sizes / slopes.size, "error": front_errors / y.size}
    )
    bias = logits.mean(axis=0) - before.mean(axis=0) @ slopes
    return np.vstack([slopes, bias]), front.drop_duplicates("density", ignore_index=True)


class _Prior(NamedTuple):
    variance: float  # of an edge's slope
    log_odds: float  # of there being an edge

    @classmethod
    def like(cls, slopes: NDArray) -> "_Prior":
        edges = slopes[slopes != 0]
        return cls(np.mean(edges**2), logit(min(len(edges) / slopes.size, 0.5)))


def _refined(
    predictors: NDArray,
    logits: NDArray,
    leeway: NDArray,
    slopes: NDArray,
    prior: _Prior,
    n_passes: int,
) -> tuple[NDArray, NDArray]:
    """Slopes by weighted least squares, as parents come and go; and which nodes fit exactly.

    Near 0 or 1, the least noise or rounding swamps a logit, so those steps count for less.
    """
    forecasts = predictors @ slopes
    gradients = np.minimum(expit(forecasts) * expit(-forecasts), leeway)
    scales = gradients / np.sqrt(1 + gradients**2 * (slopes[:-1] ** 2).sum(axis=0))
    residuals, sizes = scales * (logits - forecasts), np.count_nonzero(slopes, axis=0)
    noises = np.linalg.norm(residuals, axis=0) / np.sqrt(np.maximum(len(logits) - sizes, 1))
    rounding = tuning.COLLINEAR * scales.max(axis=0, initial=np.finfo(float).eps)
    exact = noises < rounding
    centred = predictors - predictors.mean(axis=0)
    pulls = np.abs((scales * residuals).T @ centred) / (centred.std(axis=0) + tuning.COLLINEAR)
    pulls[slopes.T != 0] = pulls[:, -1] = np.inf
    scales /= np.maximum(noises, rounding)

    refined, by_predictor = np.zeros_like(slopes), np.ascontiguousarray(predictors.T)
    draws = np.random.default_rng(0).logistic(size=(n_passes, len(slopes)))
    for node, pull in enumerate(pulls):
        tried = np.argsort(-pull)[: sizes[node] + (1 if exact[node] else tuning.PARENTS_TRIED)]
        weighed = np.vstack([by_predictor[tried], logits[:, node]]) * scales[:, node]
        start = slopes[tried, node] != 0
        refined[tried, node] = stepwise(weighed @ weighed.T, start, *prior, draws)
    return refined, exact

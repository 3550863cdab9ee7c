"""Which nodes foretell which, one target at a time. docs/method.md has the reasons."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from dcolbm import tuning
from dcolbm.arrays import indicator
from dcolbm.model.lasso import LassoPath, lasso_path


class Network(NamedTuple):
    """Each is (predictors, nodes). The predictors are the nodes, and then each input twice."""

    weights: NDArray  # of the edges
    corrections: NDArray  # what a forecast adds to the baseline's log shares
    proposed: NDArray  # 1 where the lasso has an edge, borne out or not


@dataclass(frozen=True, eq=False)
class Regressions:
    """Of every node on the same predictors, among which is its own last value."""

    gram: NDArray
    cross: NDArray  # (predictors, nodes)
    noise: NDArray  # each node's SD, given its own last value
    n_steps: int

    @classmethod
    def of(cls, predictors: NDArray, outcomes: NDArray) -> "Regressions":
        gram, cross = predictors.T @ predictors, predictors.T @ outcomes
        gram += np.diag(tuning.COLLINEAR * np.diag(gram) + tuning.COLLINEAR**2)
        left = (outcomes**2).sum(axis=0) - np.diag(cross) ** 2 / np.diag(gram)[: cross.shape[1]]
        noise = np.sqrt(np.maximum(left / max(len(outcomes), 1), tuning.COLLINEAR**2))
        return cls(gram, cross, noise, len(outcomes))

    def fitted(self, node: int, parents: NDArray) -> tuple[NDArray, NDArray]:
        """The slopes and the z-scores of every predictor: of the parents and the node, or zero."""
        taken, (slopes, scores) = np.append(parents, node), np.zeros((2, len(self.gram)))
        inverse = np.linalg.inv(self.gram[taken][:, taken])
        slopes[taken] = inverse @ self.cross[taken, node]
        scores[taken] = slopes[taken] / (self.noise[node] * np.sqrt(inverse.diagonal()))
        return slopes, scores

    def path(self, node: int, given: NDArray, offered: NDArray, least: float) -> LassoPath:
        """Beyond the predictors that are `given`. Its penalties are partial correlations."""
        through = np.linalg.solve(self.gram[given][:, given], self.gram[given]) * offered
        gram = (self.gram - self.gram[given].T @ through) * offered * offered[:, None]
        cross = (self.cross[:, node] - self.cross[given, node] @ through) * offered
        most = min(offered.sum() - 1, self.n_steps // tuning.STEPS_PER_PARENT)
        return lasso_path(gram, cross / (self.noise[node] * np.sqrt(self.n_steps)), most, least)


def scores_needed(predictors: NDArray, errors: NDArray, moments: NDArray) -> NDArray:
    """The z-score that bears out each edge, (predictors, nodes), in steps at these `moments`.

    An input's edges face no trial by forecasts, so they allow for their number. And one that all
    subjects get at once is no more than one event, as far as they share their other shocks too.
    """
    n_nodes = errors.shape[1]
    needed = np.full((predictors.shape[1], n_nodes), tuning.EDGE_SCORE)
    if not (inputs := predictors[:, n_nodes:]).size:
        return needed
    at_once = indicator(moments, moments.max() + 1)

    def together(values: NDArray) -> NDArray:
        """The products of each column between simultaneous steps, over its squares."""
        squares = np.maximum((values**2).sum(axis=0), tuning.COLLINEAR**2)
        return np.maximum(((at_once @ values) ** 2).sum(axis=0) / squares - 1, 0)

    shared = together(errors - inputs @ np.linalg.lstsq(inputs, errors)[0])
    shared /= max(together(np.ones(len(errors))), 1)
    design_effects = 1 + np.outer(together(inputs), shared)
    bonferroni = -ndtri((1 - tuning.CONFIDENCE) / 2 / design_effects.size)
    needed[n_nodes:] = max(bonferroni, tuning.EDGE_SCORE) * np.sqrt(design_effects)
    return needed


@dataclass(frozen=True, eq=False)
class Evidence:
    """Edges are proposed in hindsight, and must be borne out by what a forecast knows."""

    in_hindsight: Regressions
    as_known: Regressions  # of the baseline's errors
    steadiness: NDArray
    needed: NDArray  # the z-score that bears out each edge

    @property
    def least_penalty(self) -> float:
        """Below it, chance alone brings in edges."""
        return tuning.EDGE_SCORE / np.sqrt(max(self.in_hindsight.n_steps, 1))

    @cached_property
    def _settled(self) -> tuple[Regressions, NDArray]:
        """Without the common change that edges bring about; and the slopes of the last round.

        As one node rises, all other shares fall. So the strongest edges are taken first, and what
        they do to the common change is given back to every node before weaker ones are sought.
        """
        first = current = self.in_hindsight
        slopes, others = np.zeros_like(first.cross), ~np.eye(len(first.gram), dtype=bool)
        penalties = np.geomspace(tuning.STRONG_EDGE, self.least_penalty, tuning.CLOSURE_ROUNDS)
        for penalty in penalties:
            for node in range(slopes.shape[1]):
                path = current.path(node, np.array([node]), others[node], penalty)
                slopes[:, node] = current.fitted(node, np.flatnonzero(path.weights[-1]))[0]
            unexplained = (first.cross - first.gram @ slopes) @ self.steadiness
            current = replace(first, cross=first.cross - unexplained[:, None])
        return current, slopes

    def networks(self, penalties: NDArray) -> list[Network]:
        """One for each penalty, in falling order. The inputs' edges don't depend on it."""
        by_node = [list(self._parents(node, penalties)) for node in range(len(self.steadiness))]
        return [Network(*each) for each in np.transpose(by_node, (1, 2, 3, 0))]

    def _parents(self, node: int, penalties: NDArray) -> Iterator[tuple[NDArray, ...]]:
        """A node's columns of the network, at each penalty."""
        regressions, slopes = self._settled
        is_node = np.arange(len(slopes)) < slopes.shape[1]
        inputs = np.flatnonzero((slopes[:, node] != 0) & ~is_node)
        is_node[node] = False
        path = regressions.path(node, np.append(inputs, node), is_node, penalties[-1])
        places, repeats = np.unique(path.places(penalties), return_counts=True)
        for place, count in zip(places, repeats, strict=True):
            proposed = path.weights[place] != 0
            parents = np.append(inputs, np.flatnonzero(proposed))
            yield from [(*self._borne_out(node, parents), proposed)] * count

    def _borne_out(self, node: int, parents: NDArray) -> tuple[NDArray, NDArray]:
        while len(parents):
            weights, own_scores = self._settled[0].fitted(node, parents)
            corrections, scores = self.as_known.fitted(node, parents)
            agreement = (scores * np.sign(weights) / self.needed[:, node])[parents]
            agreement = np.minimum(agreement, np.abs(own_scores[parents]) / tuning.EDGE_SCORE)
            if agreement.min() >= 1:
                # The baseline has the node's own past, and so whatever that tells of its parents.
                own = self.as_known.cross[node, node] / self.as_known.gram[node, node]
                weights[node], corrections[node] = 0, corrections[node] - own
                return weights, corrections
            parents = parents[agreement > max(agreement.min(), tuning.HOPELESS_SHARE)]
        return np.zeros(len(self.as_known.gram)), np.zeros(len(self.as_known.gram))

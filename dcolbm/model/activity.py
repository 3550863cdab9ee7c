"""From shares, which sum to one, to each node's rises and falls of its own."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from dcolbm import tuning
from dcolbm.model.cognitive_map import CognitiveMap
from dcolbm.model.series import Series

_STEEPNESS = 4  # Of the cognitive map. With it a small change passes through σ at its own size.


@dataclass(frozen=True, eq=False)
class Activity:
    """Changes in log share, against the common change that the steadiest nodes show best."""

    floor: float  # a share that is as good as none
    profiles: NDArray  # (regimes, nodes): what a jump between regimes does to the log shares
    steadiness: NDArray  # of each node, summing to one

    @classmethod
    def fit(cls, series: Series, floor: float) -> "Activity":
        changes, jumps = map(series.detrended, (np.log(series.shares + floor), series.regimes))
        profiles = np.linalg.solve(jumps.T @ jumps + np.eye(jumps.shape[1]), jumps.T @ changes)
        steadiness = (_present(series.shares, floor) ** 2).mean(axis=0)
        steadiness /= _variances_if_independent(changes - jumps @ profiles)
        return cls(floor, profiles, steadiness / steadiness.sum())

    def in_hindsight(self, series: Series) -> tuple[NDArray, NDArray]:
        """The predictors and the outcomes of each step, about the subject's slow course."""
        changes = self._own(series.detrended(self._logs(series)), series.shares)
        inputs, steps = series.detrended(series.inputs), series.steps
        predictors = np.hstack([_activation(changes[steps]), inputs[steps], inputs[steps + 1]])
        return predictors, changes[steps + 1]

    def as_known(self, series: Series) -> NDArray:
        """The same predictors as a forecast has them: about the subject's recent past."""
        logs, steps = self._logs(series), series.steps
        changes = self._own(logs - series.averaged(logs, tuning.RECENT_HALF_LIFE), series.shares)
        activations = series.apart_from_cohort(_activation(changes))[steps]
        usual = series.averaged(series.inputs, tuning.RECENT_HALF_LIFE)[steps]
        inputs = (series.inputs[visits] - usual for visits in (steps, steps + 1))
        return np.hstack([activations, *inputs])

    def errors(self, series: Series, expected: NDArray) -> NDArray:
        """Of the shares that were expected to follow each visit, at each step."""
        steps, logs = series.steps, self._logs(replace(series, shares=expected))
        errors = self._own(self._logs(series)[steps + 1] - logs[steps], series.shares[steps + 1])
        return errors - errors.mean(axis=0)

    def _logs(self, series: Series) -> NDArray:
        return np.log(series.shares + self.floor) - series.regimes @ self.profiles

    def _own(self, changes: NDArray, shares: NDArray) -> NDArray:
        """Less the common change, which a node feels only as far as it is present."""
        present = _present(shares, self.floor)
        weight = np.maximum(present**2 @ self.steadiness, tuning.COLLINEAR)
        return changes - present * ((changes * present) @ self.steadiness / weight)[:, None]


def _variances_if_independent(changes: NDArray) -> NDArray:
    """Those of the nodes' own changes that would give their log ratios the variances they have."""
    size, centred = changes.shape[1], (changes - changes.mean(axis=1, keepdims=True)).var(axis=0)
    own = (centred - centred.sum() / (size * (size - 1))) / (1 - 2 / size)
    return np.maximum(own, max(tuning.LEAST_VARIANCE * np.median(centred), tuning.COLLINEAR))


def acting_on_changes(weights: NDArray) -> CognitiveMap:
    """The map whose nodes are σ of the changes. One at its usual level is ½, and moves nothing."""
    return CognitiveMap(
        weights, np.full(len(weights), _STEEPNESS), -_STEEPNESS / 2 * weights.sum(0)
    )


def _present(shares: NDArray, floor: float) -> NDArray:
    return shares / (shares + floor)


def _activation(changes: NDArray) -> NDArray:
    return _STEEPNESS * (expit(changes) - 0.5)

"""Forecasts of shares: a baseline, which a network may correct."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.model.activity import Activity
from dcolbm.model.baseline import Baseline
from dcolbm.model.influence import Network
from dcolbm.model.series import Series


@dataclass(frozen=True, eq=False)
class Forecaster:
    baseline: Baseline
    activity: Activity | None = None  # with a network
    network: Network | None = None

    def __call__(self, series: Series) -> NDArray:
        """The roots of the shares at the visit after each that has one."""
        roots = self.baseline(series)
        if self.activity and self.network:
            changes = self.activity.as_known(series) @ self.network.corrections
            roots[series.steps] = corrected(roots[series.steps], changes)
        return roots

    def ahead(self, series: Series, n_steps: int) -> NDArray:
        """The shares after each subject's last visit, (subjects, steps, nodes)."""
        forecasts = []
        for _ in range(n_steps):
            awaited = series.extended(series.shares[series.last])
            shares = self(awaited)[awaited.last - 1] ** 2
            forecasts.append(shares / shares.sum(axis=1, keepdims=True))
            series = series.extended(forecasts[-1])
        return np.stack(forecasts, axis=1)


def corrected(roots: NDArray, changes: NDArray) -> NDArray:
    """With these changes in the log shares, and the same total."""
    changed = roots * np.exp(np.clip(changes, -tuning.MOST_CORRECTION, tuning.MOST_CORRECTION) / 2)
    return changed * (np.linalg.norm(roots, axis=1) / np.linalg.norm(changed, axis=1))[:, None]

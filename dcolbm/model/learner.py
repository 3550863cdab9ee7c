"""Learning a forecaster, whose network is chosen by forecasting later visits from earlier ones."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.arrays import pair_codes
from dcolbm.model.activity import Activity
from dcolbm.model.baseline import Baseline, best_half_life
from dcolbm.model.forecaster import Forecaster, corrected
from dcolbm.model.influence import Evidence, Network, Regressions, scores_needed
from dcolbm.model.lasso import penalty_grid
from dcolbm.model.series import Series


class _Fold(NamedTuple):
    """Networks that were learnt from earlier visits, and later steps to try them on."""

    networks: list[Network]
    predictors: NDArray
    expected: NDArray  # the baseline's roots
    reached: NDArray

    def errors(self, penalty: int) -> NDArray:
        changes = self.predictors @ self.networks[penalty].corrections
        return (corrected(self.expected, changes) - self.reached) ** 2


@dataclass(frozen=True, eq=False)
class Learner:
    """All that is learnt from some series."""

    series: Series
    floor: float  # a share that is as good as none

    @property
    def can_find_edges(self) -> bool:
        n_nodes, n_steps = self.series.shares.shape[1], len(self.series.steps)
        return n_nodes >= tuning.FEWEST_NODES and n_steps >= tuning.FEWEST_STEPS

    @cached_property
    def baseline(self) -> Baseline:
        return Baseline.fit(self.series)

    @cached_property
    def activity(self) -> Activity:
        return Activity.fit(self.series, self.floor)

    @cached_property
    def _observations(self) -> tuple[NDArray, NDArray, NDArray, NDArray]:
        """Each step's predictors and outcomes: in hindsight, and as a forecast knows them."""
        series, activity = self.series, self.activity
        errors = activity.errors(series, self.baseline(series) ** 2)
        return *activity.in_hindsight(series), activity.as_known(series), errors

    @cached_property
    def _needed(self) -> NDArray:
        moments = np.unique(np.rint(self.series.times[self.series.steps]), return_inverse=True)[1]
        return scores_needed(*self._observations[2:], moments)

    @cached_property
    def evidence(self) -> Evidence:
        return self._evidence_of(slice(None))

    def _evidence_of(self, steps: NDArray | slice) -> Evidence:
        x, y, known, errors = (each[steps] for each in self._observations)
        regressions = Regressions.of(x, y), Regressions.of(known, errors)
        return Evidence(*regressions, self.activity.steadiness, self._needed)

    @cached_property
    def penalties(self) -> NDArray:
        """From one that admits no edge between nodes, to one far down among chance's."""
        least = tuning.DENSEST_SCORE / np.sqrt(len(self.series.steps))
        return np.append(
            tuning.NO_EDGE_PENALTY, penalty_grid(tuning.STRONG_EDGE, least / tuning.STRONG_EDGE)
        )

    @cached_property
    def losses(self) -> NDArray:
        """Of forecasts from earlier visits, (penalties, steps). With no edges their mean is 1."""
        bounds = np.linspace(tuning.FIRST_FOLD, 1, tuning.FOLDS + 1)
        folds = [fold for part in pairwise(bounds) if (fold := self._fold(*part))]
        if not folds:
            return np.zeros((len(self.penalties), 0))

        def errors(penalty: int) -> NDArray:
            return np.vstack([fold.errors(penalty) for fold in folds])

        # Each node counts alike, however few its reads.
        weights = 1 / np.maximum(errors(0).mean(axis=0), tuning.LEAST_ERROR * self.floor)
        losses = np.array([errors(penalty) @ weights for penalty in range(len(self.penalties))])
        return losses / (losses[0].mean() or 1)

    def _fold(self, start: float, stop: float) -> _Fold | None:
        earlier, series = replace(self, series=self.series.until(start)), self.series
        later = np.isin(series.steps, series.between(start, stop))
        # No edge foresees a jump between regimes, whose error would drown what edges gain.
        later &= ~np.diff(series.regimes, axis=0)[series.steps].any(axis=1)
        if not (earlier.can_find_edges and later.any()):
            return None
        return _Fold(
            earlier.evidence.networks(self.penalties),
            earlier.activity.as_known(series)[later],
            earlier.baseline(series)[series.steps[later]],
            series.roots[series.steps[later] + 1],
        )

    @cached_property
    def chosen(self) -> int:
        """The network that forecasts best, if it clearly beats none."""
        least = max(self.evidence.least_penalty, tuning.WEAKEST_EDGE)
        losses = self.losses[self.penalties >= least]
        if losses.shape[1] < tuning.FEWEST_STEPS:
            return 0
        gains, errors = _mean_and_error(losses[0] - losses)
        best = int(gains.argmax())
        return best if gains[best] > tuning.FORECAST_SCORE * errors[best] else 0

    @cached_property
    def networks(self) -> list[Network]:
        return self.evidence.networks(self.penalties)

    @cached_property
    def forecaster(self) -> Forecaster:
        if not (self.can_find_edges and self.networks[self.chosen].weights.any()):
            return Forecaster(self.baseline)
        return Forecaster(self.baseline, self.activity, self.networks[self.chosen])

    def front(self) -> pd.DataFrame:
        """Density against error, for each penalty."""
        size = self.series.shares.shape[1]
        n_edges = np.array([np.count_nonzero(each.weights[:size]) for each in self.networks])
        n_proposed = np.array([np.count_nonzero(each.proposed) for each in self.networks])
        excess, error = _mean_and_error(self.losses - self.losses[0])
        return pd.DataFrame(
            {
                "penalty": self.penalties,
                "density": n_proposed / (size * (size - 1)),
                "n_proposed": n_proposed,
                "n_edges": n_edges,
                "error": 1 + excess,
                "standard_error": error,
                "chosen": np.arange(len(n_edges)) == self.chosen,
            }
        )

    def resampled(self, rng: np.random.Generator) -> Network:
        """At the chosen penalty, on subjects drawn with replacement; if few, on their stretches."""
        units = self.series.subjects[self.series.steps]
        few = len(np.unique(units)) < tuning.FEW_UNITS
        units = pair_codes(units, np.arange(len(units)) // tuning.STRETCH_STEPS * few)
        times = rng.multinomial(units.max() + 1, np.full(units.max() + 1, 1 / (units.max() + 1)))
        evidence = self._evidence_of(np.repeat(np.arange(len(units)), times[units]))
        return evidence.networks(self.penalties[[self.chosen]])[0]

    def backtest(self) -> dict[str, NDArray]:
        """Each node's mean squared error late in the series, by what was learnt before that."""
        series, earlier = self.series, replace(self, series=self.series.until(tuning.SEEN_SHARE))
        forecasts = {
            "network": earlier.forecaster(series),
            "without_edges": earlier.baseline(series),
            "persistence": series.roots,
            "moving_average": series.averaged(series.roots, best_half_life(earlier.series)),
        }
        visits = series.between(tuning.SEEN_SHARE)
        return {
            name: ((roots[visits] - series.roots[visits + 1]) ** 2).mean(axis=0)
            for name, roots in forecasts.items()
        }


def _mean_and_error(values: NDArray) -> tuple[NDArray, NDArray]:
    """Of each row, or NaN if it is too short to have both."""
    frame = pd.DataFrame(values.T)
    return frame.mean().to_numpy(), frame.sem().to_numpy()

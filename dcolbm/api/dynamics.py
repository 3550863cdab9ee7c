"""Following a result over time, and the learner of cognitive maps on its own."""

from collections.abc import Iterable, Mapping
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from dcolbm.errors import InputError, examples
from dcolbm.export.files import save_dynamics
from dcolbm.export.folder import check_free
from dcolbm.keywords import takes
from dcolbm.model.cognitive_map import CognitiveMap, learn
from dcolbm.options import DynamicsOptions
from dcolbm.pipeline.dynamics import follow
from dcolbm.report.notebook import dynamics_html
from dcolbm.results.dynamics import DynamicsResult
from dcolbm.results.result import Result
from dcolbm.results.stored import opened


class Dynamics(DynamicsResult):
    """How subjects move between types and blocks, and which groups of taxa drive which.

    Attributes
    ----------
    timeline : pandas.DataFrame
        A row for each visit: a subject at a time.
    transitions, dwell_times : pandas.DataFrame
        The chance of each move in a step, and the mean length of a stay, with intervals.
    nodes, edges, front : pandas.DataFrame
        The network, each edge's `weight` and `stability`, and the networks that it was chosen from.
    forecasts, responses : pandas.DataFrame
        What is expected of each subject next, and of doubling each node.
    summary : dict
        The `forecast_error`; and under `dynamics`, what was done with the times.
    """

    def _repr_html_(self) -> str:
        return dynamics_html(self)

    def forecast(
        self, start: str | Mapping[str, float] | pd.Series, steps: int = 5
    ) -> pd.DataFrame:
        """The shares that are expected to follow a sample, or any state.

        Parameters
        ----------
        start : str, or a mapping
            A sample's id. Or shares, by node or by heading, of a subject who was average until
            then. The nodes that are not named divide the rest as usual.
        steps : int, default 5

        Returns
        -------
        pandas.DataFrame
            A row for each step, and a column for each node.

        Examples
        --------
        >>> truth = dcolbm.simulate("table.tsv", samples=200, subjects=10, seed=1)
        >>> model = dcolbm.fit("table.tsv", metadata=truth / "metadata.tsv")
        >>> found = dcolbm.dynamics(model, subject="subject", time="day")
        >>> found.forecast({"taxon_block_1": 0.9}, steps=2).sum(axis=1).round(6).tolist()
        [1.0, 1.0]
        """
        course, steps = self.known_course, DynamicsOptions(horizon=steps).horizon
        if isinstance(start, Mapping | pd.Series):
            shares = course.after_state(self._state(dict(start.items())), steps)
        else:
            shares = course.after(course.visit_of(str(start)), steps)
        return pd.DataFrame(shares, pd.RangeIndex(1, steps + 1, name="step"), course.headings)

    def _state(self, given: dict[Any, float]) -> NDArray:
        ids, headings = list(self.nodes["node"]), self.known_course.headings
        places = {name: k % len(ids) for k, name in enumerate(ids + headings)}
        if unknown := [name for name in given if str(name) not in places]:
            raise InputError(f"no node is named {examples(unknown)}: there are {examples(ids, 10)}")
        named = [places[str(name)] for name in given]
        values = pd.to_numeric(pd.Series(given, dtype=object), errors="coerce").to_numpy(float)
        rest = self.known_course.series.shares.mean(axis=0)
        rest[named] = 0
        if not ((values >= 0).all() and values.sum() < 1.001 and (rest.any() or values.any())):
            raise InputError("shares must be from 0 to 1, and sum to no more than 1")
        state = rest / (rest.sum() or 1) * max(1 - values.sum(), 0)
        state[named] = values
        return state / state.sum()


@takes(DynamicsOptions)
def dynamics(
    model: Result | str | Path,
    out: str | Path | None = None,
    *,
    overwrite: bool = False,
    **options: Any,
) -> Dynamics:
    """Follow subjects over time: transitions, a network of the taxon blocks, and forecasts.

    `subject` and `time` are by default those of the fit. An edge is a prediction, not a cause.

    Parameters
    ----------
    model : Model | str | Path
        A model, or the folder of a result.
    out : str | Path, optional
        A folder for the tables, the network and the report.
    overwrite : bool, default False
        Replace an earlier result in `out`.
    {options}

    Returns
    -------
    Dynamics

    Examples
    --------
    >>> truth = dcolbm.simulate("table.tsv", samples=200, subjects=10, seed=1)
    >>> model = dcolbm.fit("table.tsv", metadata=truth / "metadata.tsv")
    >>> dcolbm.dynamics(model, subject="subject", time="day").summary["dynamics"]["step"]
    1.0
    """
    model = opened(model)
    asked = model.record.provenance.settings.following(DynamicsOptions.of(options))
    if out is not None:
        check_free(out, overwrite, for_model=False)
    found = Dynamics(**vars(follow(model, asked)))
    if out is not None:
        save_dynamics(model, found, asked, Path(out), overwrite)
    return found


def fit_cognitive_map(series: Iterable[ArrayLike], steepness: float | None = None) -> CognitiveMap:
    """Learn a sparse fuzzy cognitive map, C_i(t + 1) = σ(λ_i Σ_j w_ji C_j(t)), node by node.

    Parameters
    ----------
    series : list of arrays
        Each is (times, nodes), at even steps, with values between 0 and 1.
    steepness : float, optional
        λ. The series show only its products with the weights, so by default each node has the
        least λ of 1 or more that keeps its weights between -1 and 1.

    Returns
    -------
    CognitiveMap
        Its `weights[j, i]` is the effect of node j on node i.

    Examples
    --------
    >>> import numpy as np
    >>> weights, starts = np.array([[0, 0.8], [-0.5, 0]]), np.random.default_rng(0).random((9, 2))
    >>> series = [[start, 1 / (1 + np.exp(-start @ weights))] for start in starts]
    >>> dcolbm.fit_cognitive_map(series).weights.round(3).tolist()
    [[0.0, 0.8], [-0.5, 0.0]]
    """
    if steepness is not None and not (isinstance(steepness, Real) and 0 < steepness < np.inf):
        raise InputError(f"steepness must be a number above 0, not {steepness!r}")
    arrays = _checked(series)
    before, after = (np.vstack([each[part] for each in arrays]) for part in (np.s_[:-1], np.s_[1:]))
    if len(before) < 2:
        raise InputError("the series must have two steps or more between them")
    return learn(before, after, steepness)


def _by_name(series: list[Any]) -> list[Any]:
    """DataFrames with their columns in the order of the first's."""
    if not all(isinstance(each, pd.DataFrame) for each in series):
        return series
    if any(set(each) != set(series[0]) for each in series):
        raise ValueError("their columns differ")
    return [each[series[0].columns] for each in series]


def _checked(series: Iterable[ArrayLike]) -> list[NDArray]:
    form = "series must be a list of arrays (times, nodes), each with the same nodes"
    try:
        arrays = [np.asarray(each, float) for each in _by_name(list(series))]
    except (TypeError, ValueError) as error:
        raise InputError(form) from error
    if len({each.shape[1:] for each in arrays}) != 1 or arrays[0].ndim != 2:
        raise InputError(form)
    for k, each in enumerate(arrays):
        if not (each.size and ((each >= 0) & (each <= 1)).all()):
            raise InputError(f"series {k} must have values, all between 0 and 1 and none missing")
    # Far enough out, σ rounds to 0 or 1.
    return [np.clip(each, np.finfo(float).tiny, 1 - np.finfo(float).eps) for each in arrays]

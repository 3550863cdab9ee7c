"""The chances of moving between states, with intervals from leaving out one subject at a time."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtri, stdtrit

from dcolbm import tuning


def transitions(subjects: NDArray, before: NDArray, after: NDArray, n_states: int) -> pd.DataFrame:
    """A row for each state that some step begins in, and each state, as positions."""
    lone = len(np.unique(subjects)) == 1
    frames = []
    for state in np.unique(before):
        here = before == state
        codes = np.unique(subjects[here], return_inverse=True)[1]
        cells = np.bincount(codes * n_states + after[here], minlength=(codes.max() + 1) * n_states)
        counts = cells.reshape(-1, n_states)
        chances = counts.sum(axis=0) / counts.sum()
        # A study of one subject has only its steps to count.
        low, high = _wilson(chances, counts.sum() if lone else _effective_steps(counts, chances))
        columns = {"from": state, "to": np.arange(n_states), "count": counts.sum(axis=0)}
        columns |= {"probability": chances, "low": low, "high": high}
        frames.append(pd.DataFrame(columns | {"n_steps": counts.sum(), "n_subjects": len(counts)}))
    return pd.concat(frames, ignore_index=True)


def _effective_steps(counts: NDArray, chances: NDArray) -> NDArray | float:
    """How many independent steps would be as telling as these, (subjects, states).

    The variance is the jackknife's, and the allowance for few subjects is Korn and Graubard's.
    """
    if (n_subjects := len(counts)) == 1:
        return np.nan
    rest = counts.sum(axis=0) - counts
    variances = (n_subjects - 1) * (rest / rest.sum(axis=1, keepdims=True)).var(axis=0)
    binomial = chances * (1 - chances) / counts.sum()
    # A move that was never seen, or always, is taken to be as clustered as the others are.
    inflation = np.full(len(chances), variances.sum() / binomial.sum() if binomial.any() else 1)
    np.divide(variances, binomial, out=inflation, where=binomial > 0)
    tail = (1 + tuning.CONFIDENCE) / 2
    return counts.sum() / np.maximum(
        inflation * (stdtrit(n_subjects - 1, tail) / ndtri(tail)) ** 2, 1
    )


def _wilson(chances: NDArray, n_steps: NDArray | float) -> tuple[NDArray, NDArray]:
    pull = ndtri((1 + tuning.CONFIDENCE) / 2) ** 2 / n_steps
    half = np.sqrt(pull * chances * (1 - chances) + pull**2 / 4)
    low, high = ((chances + pull / 2 + side) / (1 + pull) for side in (-half, half))
    return np.clip(low, 0, chances), np.clip(high, chances, 1)

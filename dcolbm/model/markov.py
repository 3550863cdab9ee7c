"""The chances of moving between states in one step, from visits that may be several steps apart."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtri, stdtrit

from dcolbm import tuning

_TAIL = (1 + tuning.CONFIDENCE) / 2


class Moves(NamedTuple):
    """Pairs of consecutive visits."""

    subjects: NDArray
    n_steps: NDArray
    before: NDArray
    after: NDArray


def transitions(moves: Moves, n_states: int) -> pd.DataFrame:
    """A row for each state that some pair begins in, and each state, as positions."""
    parts = np.unique(moves.subjects, return_inverse=True)[1] % tuning.JACKKNIFE_PARTS
    by_part = np.zeros((parts.max() + 1, moves.n_steps.max(), n_states, n_states))
    np.add.at(by_part, (parts, moves.n_steps - 1, moves.before, moves.after), 1)
    whole = by_part.sum(axis=0)
    counts = whole.sum(axis=0)
    # EM begins at about the root of the pairs' chances. At those themselves it can stall.
    stays = (moves.n_steps.mean() - 1) * counts.sum(axis=1) + 1
    chances = _most_likely(whole, counts + np.diag(stays))
    without = np.array([_most_likely(whole - each, chances) for each in by_part])
    frames = []
    for state in np.unique(moves.before):
        n_pairs, own = counts[state].sum(), chances[state]
        # A study of one subject has only its pairs to count.
        if len(by_part) > 1:
            n_parts = len(np.unique(parts[moves.before == state]))
            n_pairs = _effective_pairs(n_pairs, own, without[:, state], n_parts)
        low, high = _wilson(own, n_pairs)
        columns = {"from": state, "to": np.arange(n_states), "count": counts[state].astype(int)}
        columns |= {"probability": own, "low": low, "high": high}
        columns["n_pairs"] = int(counts[state].sum())
        columns["n_subjects"] = len(np.unique(moves.subjects[moves.before == state]))
        frames.append(pd.DataFrame(columns))
    return pd.concat(frames, ignore_index=True)


def _most_likely(counts: NDArray, start: NDArray) -> NDArray:
    """By EM, from counts (steps apart, from, to), for which the states in between are missing."""
    chances = start / start.sum(axis=1, keepdims=True)
    for _ in range(tuning.MARKOV_ITERATIONS):
        powers = [np.eye(len(chances))]
        for _ in counts:
            powers.append(powers[-1] @ chances)
        pull, gradient = np.zeros((2, *chances.shape))
        for k in reversed(range(len(counts))):
            pull = pull @ chances.T + counts[k] / np.maximum(powers[k + 1], 1e-100)
            gradient += powers[k].T @ pull
        expected, earlier = chances * gradient, chances
        totals = expected.sum(axis=1, keepdims=True)
        chances = np.divide(expected, totals, out=earlier.copy(), where=totals > 0)
        if np.abs(chances - earlier).max() < tuning.MARKOV_TOLERANCE:
            break
    return chances


def _effective_pairs(
    n_pairs: float, chances: NDArray, without: NDArray, n_parts: int
) -> NDArray | float:
    """How many independent pairs would be as telling, given the chances `without` each part.

    The variance is the jackknife's, and the allowance for few subjects is Korn and Graubard's.
    """
    if n_parts == 1:
        return np.nan
    variances = (1 - 1 / n_parts) * ((without - chances) ** 2).sum(axis=0)
    binomial = chances * (1 - chances) / n_pairs
    seen = binomial > tuning.MARKOV_TOLERANCE / n_pairs
    # A move that was never seen, or always, is taken to be as clustered as the others are.
    inflation = np.full(len(chances), variances.sum() / binomial.sum() if seen.any() else 1.0)
    np.divide(variances, binomial, out=inflation, where=seen)
    return n_pairs / np.maximum(inflation * (stdtrit(n_parts - 1, _TAIL) / ndtri(_TAIL)) ** 2, 1)


def _wilson(chances: NDArray, n_pairs: NDArray | float) -> tuple[NDArray, NDArray]:
    pull = ndtri(_TAIL) ** 2 / n_pairs
    half = np.sqrt(pull * chances * (1 - chances) + pull**2 / 4)
    low, high = ((chances + pull / 2 + side) / (1 + pull) for side in (-half, half))
    return np.clip(low, 0, chances), np.clip(high, chances, 1)

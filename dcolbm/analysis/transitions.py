"""How do subjects move between types, and between blocks?"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.arrays import lookup
from dcolbm.data.variables import Variable, categories
from dcolbm.data.visits import Visits
from dcolbm.errors import InputError, examples
from dcolbm.io.metadata import find_column
from dcolbm.model import markov
from dcolbm.results.dynamics import EVERYONE, of_everyone
from dcolbm.results.result import Result


def grouping(metadata: pd.DataFrame, column: str) -> Variable:
    groups = categories(metadata[find_column(metadata, column)])
    if not 0 < len(groups.values) <= tuning.MOST_GROUPS:
        raise InputError(
            f"--by takes 1 to {tuning.MOST_GROUPS} categories, and {groups.name} has "
            f"{len(groups.values):,}: {examples(groups.values)}"
        )
    if EVERYONE in groups.values:
        raise InputError(
            f"--by: {EVERYONE} stands for all groups, so no category can have that name"
        )
    return groups


def timeline(model: Result, visits: Visits, groups: Variable | None) -> pd.DataFrame:
    """A row for each visit, with the type, the block and the group of its deepest sample."""
    samples = model.fitted_samples
    leaders = visits.leaders(samples["depth"].to_numpy())
    _check_repeats(samples["type"], visits)
    table = pd.DataFrame({"subject": visits.names, "time": visits.clock.shown(visits.times)})
    table = table.join(samples.loc[leaders, ["sample_id", "type", "block"]].reset_index(drop=True))
    table["n_samples"] = visits.sizes
    table["steps_to_next"] = pd.Series(visits.pairs.n_steps, visits.pairs.firsts, "Int64")
    if groups:
        table["group"] = lookup(groups.values, groups.codes[leaders], absent=None)
    return table


def _check_repeats(types: pd.Series, visits: Visits) -> None:
    """To pool a person's stool with their saliva would make nonsense of both."""
    mixed = (types.groupby(visits.of_sample).nunique().loc[0:] > 1).sum()
    repeated = (visits.sizes > 1).sum()
    if min(mixed / max(repeated, 1), repeated / len(visits.times)) > tuning.MIXED_SITES_SHARE:
        raise InputError(
            f"at {mixed:,} of {len(visits.times):,} visits, a subject has samples of different "
            "types. If those are different body sites, or people in different studies, name that "
            "column too, as in `dcolbm dynamics --subject person,site`"
        )


def transitions(model: Result, visits: Visits, timeline: pd.DataFrame) -> pd.DataFrame:
    """For each level, among all pairs and then among those that begin in each group."""
    pairs, groups = visits.pairs, {EVERYONE: np.arange(len(visits.pairs.firsts))}
    if "group" in timeline:
        groups |= timeline.iloc[pairs.firsts].groupby("group").indices
    frames = []
    for level, (_, numbers) in model.levels.items():
        numbers = np.sort(numbers)
        states = np.searchsorted(numbers, timeline[level].to_numpy(int))
        for group, own in groups.items():
            firsts, seconds, n_steps = (each[own] for each in pairs)
            moves = markov.Moves(visits.subjects[firsts], n_steps, states[firsts], states[seconds])
            found = markov.transitions(moves, len(numbers))
            found[["from", "to"]] = numbers[found[["from", "to"]]]
            frames.append(pd.DataFrame({"level": level, "group": group, **found}))
    return pd.concat(frames, ignore_index=True)


def dwell_times(transitions: pd.DataFrame, step: float) -> pd.DataFrame:
    """The mean length of a stay. It is not known, nor bounded above, if none was seen to end."""
    stays = transitions[transitions["from"] == transitions["to"]].reset_index(drop=True)
    leaving = 1 - stays[["probability", "low", "high"]].rename(
        columns={"probability": "dwell_time"}
    )
    return pd.concat(
        [
            stays[["level", "group"]].assign(state=stays["from"]),
            step / leaving.where(leaving > tuning.MARKOV_TOLERANCE),
            stays[["n_pairs", "n_subjects"]].assign(n_left=stays["n_pairs"] - stays["count"]),
        ],
        axis=1,
    )


def type_chances(transitions: pd.DataFrame, types: NDArray, n_steps: int) -> pd.DataFrame:
    """A row for each of these types and each later step, and a column for each type."""
    matrix = of_everyone(transitions, "type").pivot(
        index="from", columns="to", values="probability"
    )
    numbers = matrix.columns
    matrix = matrix.reindex(numbers).to_numpy()
    matrix = np.where(np.isnan(matrix), np.eye(len(matrix)), matrix)  # It was never seen to move.
    powers = [np.linalg.matrix_power(matrix, step + 1) for step in range(n_steps)]
    chances = np.stack(powers, axis=1)[numbers.get_indexer(types)]
    return pd.DataFrame(chances.reshape(-1, len(numbers)), columns=[f"type_{k}" for k in numbers])

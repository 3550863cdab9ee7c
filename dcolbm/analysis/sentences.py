"""Findings in words, for the terminal, the notebook and the report."""

from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from dcolbm import tuning
from dcolbm.results.comparison import THE_REST, ComparisonResult
from dcolbm.results.result import Result

_LEVELS = {"type": "type", "block": "sample block", "taxon_block": "taxon block"}
_VERDICTS = {
    "none": "The samples are of one type",
    "gradient": "The samples form a gradient, cut into {} types",
    "types": "The samples form {} types",
}


def verdict(model: Result) -> str:
    """Nothing, for a model that has none of its own."""
    structure = None if model.record.cut_from else model.record.structure
    return _VERDICTS[structure].format(len(model.types)) if structure else ""


def sentences(found: ComparisonResult) -> list[tuple[str, list[str]]]:
    """A sentence for each column and for the recurrence, each with its details."""
    said = [_of_column(test, found.effects) for test in found.tests.itertuples()]
    return said + ([_of_recurrence(found.recurrence)] if len(found.recurrence) else [])


def _of_column(test: Any, effects: pd.DataFrame) -> tuple[str, list[str]]:
    how = f"{test.compared}: {test.n_samples:,} samples"
    if test.n_units < test.n_samples:
        units = "studies" if test.compared == "between studies" else "subjects"
        how += f" of {test.n_units:,} {units}"
    cautions = [f"Confounded with {test.confounded_with}"] * bool(test.confounded_with)
    cautions += [f"Note: {test.note}"] * bool(test.note)
    if pd.isna(test.p_value):
        return f"{test.column} can't be tested ({how})", cautions
    chances = f"p = {test.p_value:.2g}"
    chances += f", q = {test.q_value:.2g}" * (test.q_value > test.p_value)
    own = effects[effects["column"] == test.column]
    details = [_of_levels(test), *_of_types(own)]
    if test.q_value > 1 - tuning.CONFIDENCE:
        return f"No difference with {test.column} is evident ({chances}; {how})", details + cautions
    details += _of_sure_effects(own) + cautions
    return f"The communities differ with {test.column} ({chances}; {how})", details


def _of_levels(test: Any) -> str:
    levels = {
        name: getattr(test, f"p_{name}") for name in ("types", "blocks", "shares", "diversity")
    }
    return "By level: " + ", ".join(f"{name} p = {p:.2g}" for name, p in levels.items() if p > 0)


def _of_types(effects: pd.DataFrame) -> list[str]:
    """Where each of the first types is least and most common, whether or not that is sure."""
    rows = effects[(effects["level"] == "type") & effects["mean"].notna()]
    references = rows.assign(value=rows["versus"], mean=rows["mean_versus"])
    rows = pd.concat([rows, references[references["value"] != THE_REST]], ignore_index=True)
    ends = (own.sort_values("mean").iloc[[0, -1]] for _, own in rows.groupby("group", sort=False))
    return [
        "Type {}: from {:.0%} of {} to {:.0%} of {}".format(
            each["group"].iloc[0], *each[["mean", "value"]].to_numpy().ravel()
        )
        for each in islice(ends, tuning.EFFECTS_SHOWN)
    ]


def _of_sure_effects(effects: pd.DataFrame) -> list[str]:
    sure = effects[effects["q_value"] <= 1 - tuning.CONFIDENCE]
    # Of two categories, the second's rows only mirror the first's.
    sure = sure[~(sure["versus"].isin(sure["value"]) & (sure["value"] > sure["versus"]))]
    sure = sure.assign(fine=sure["level"] != "type").sort_values(["fine", "p_value"], kind="stable")
    shown = [_of_effect(row) for row in sure[: tuning.EFFECTS_SHOWN].itertuples()]
    if len(sure) > len(shown):
        shown.append(f"effects.tsv has {len(sure) - len(shown):,} more that are sure")
    return shown or ["No single effect is sure on its own: see effects.tsv"]


def _of_effect(row: Any) -> str:
    name = f"{_LEVELS.get(row.level, '')} {row.group}".strip().capitalize()
    values = np.array([row.effect, row.low, row.high])
    if row.level == "taxon_block" and row.versus:
        size = "{:.3g} times the typical share ({:.3g} to {:.3g})".format(*2**values)
    elif row.level == "taxon_block":
        size = "{:+.3g} in the log2 of its share ({:+.3g} to {:+.3g})".format(*values)
    elif row.level == "diversity":
        size = "{:+.3g} ({:+.3g} to {:+.3g})".format(*values)
    else:
        size = "{:+.3g} percentage points ({:+.3g} to {:+.3g})".format(*100 * values)
    name += f" ({row.taxa})" if row.level == "taxon_block" else ""
    where = f"in {row.value} against {row.versus}" if row.versus else "for each unit"
    return f"{name}, {where}: {size}"


def _of_recurrence(types: pd.DataFrame) -> tuple[str, list[str]]:
    details = [
        f"Type {row.type} {'recurs' if row.recurs else 'does not recur'}: in {row.n_studies} of "
        f"the studies, and recognised from the others in {row.n_studies_recognised}; "
        f"{row.main_study_share:.0%} of its samples are from {row.main_study}"
        for row in types.itertuples()
    ]
    return f"Types that recur across studies: {types['recurs'].sum()} of {len(types)}", details

"""Findings in words, for the terminal, the notebook and the report."""

from typing import Any

import pandas as pd

from dcolbm import tuning
from dcolbm.results.comparison import ComparisonResult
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
    details = [f"Confounded with {test.confounded_with}"] * bool(test.confounded_with)
    details += [f"Note: {test.note}"] * bool(test.note)
    if pd.isna(test.p_value):
        return f"{test.column} can't be tested ({how})", details
    chances = f"p = {test.p_value:.2g}" + f", q = {test.q_value:.2g}" * (
        test.q_value > test.p_value
    )
    if test.q_value > 1 - tuning.CONFIDENCE:
        return f"No difference with {test.column} is evident ({chances}; {how})", details
    sure = effects[
        (effects["column"] == test.column) & (effects["q_value"] <= 1 - tuning.CONFIDENCE)
    ]
    # Of two categories, the second's rows only mirror the first's.
    sure = sure[~(sure["versus"].isin(sure["value"]) & (sure["value"] > sure["versus"]))]
    sure = sure.assign(fine=sure["level"] != "type").sort_values(["fine", "p_value"], kind="stable")
    shown = [_of_effect(row) for row in sure[: tuning.EFFECTS_SHOWN].itertuples()]
    if len(sure) > len(shown):
        shown.append(f"{len(sure) - len(shown):,} more effects have q ≤ 0.05: see effects.tsv")
    shown = shown or ["No single effect is sure on its own: see effects.tsv"]
    return f"The communities differ with {test.column} ({chances}; {how})", shown + details


def _of_effect(row: Any) -> str:
    name = f"{_LEVELS.get(row.level, '')} {row.group}".strip().capitalize()
    scale, unit = {"taxon_block": (1, " in log2"), "diversity": (1, "")}.get(
        row.level, (100, " points")
    )
    effect, low, high = (f"{scale * each:+.3g}" for each in (row.effect, row.low, row.high))
    size = f"{effect}{unit} ({low} to {high})"
    if not row.versus:
        return f"{name}: {size} for each unit"
    form = ".3g" if row.level == "diversity" else ".1%"
    sides = f"{row.mean:{form}} in {row.value}, {row.mean_versus:{form}} in {row.versus}"
    return f"{name}: {sides}; {size}"


def _of_recurrence(types: pd.DataFrame) -> tuple[str, list[str]]:
    details = [
        f"Type {row.type} {'recurs' if row.recurs else 'does not recur'}: in {row.n_studies} of "
        f"the studies, and recognised from the others in {row.n_studies_recognised}; "
        f"{row.main_study_share:.0%} of its samples are from {row.main_study}"
        for row in types.itertuples()
    ]
    return f"Types that recur across studies: {types['recurs'].sum()} of {len(types)}", details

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


def counted(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def in_words(columns: str) -> str:
    return columns.replace("(depth)", "sequencing depth")


def verdict(model: Result) -> str:
    """Nothing, for a model that has none of its own."""
    structure = None if model.record.cut_from else model.record.structure
    return _VERDICTS[structure].format(len(model.types)) if structure else ""


def sentences(found: ComparisonResult) -> list[tuple[str, list[str]]]:
    """A sentence for each column and for the recurrence, each with its details."""
    said = [_of_column(test, found.effects) for test in found.tests.itertuples()]
    if len(types := found.recurrence):
        recurring = f"Types that recur across studies: {types['recurs'].sum()} of {len(types)}"
        said.append((recurring, [] if said else list(map(_of_recurrence, types.itertuples()))))
    return said


def _of_column(test: Any, effects: pd.DataFrame) -> tuple[str, list[str]]:
    how = (
        f"{test.compared}: " * (test.compared != "between samples") + f"{test.n_samples:,} samples"
    )
    if 1 < test.n_units < test.n_samples:
        units = "studies" if test.compared == "between studies" else "subjects"
        how += f" of {test.n_units:,} {units}"
    cautions = [f"Confounded with {in_words(test.confounded_with)}"] * bool(test.confounded_with)
    cautions += [f"Note: {test.note}"] * bool(test.note)
    if pd.isna(test.p_value):
        return f"{test.column} can't be tested ({how})", cautions
    chances = chance("p", test.p_value)
    chances += f", {chance('q', test.q_value)}" * (test.q_value > test.p_value)
    own, details = effects[effects["column"] == test.column], _of_levels(test)
    if test.compared.startswith("between"):  # Otherwise each value's mean is of other groups.
        details += _of_types(own)
    cautions = _of_disagreement(own) + cautions
    if test.q_value > 1 - tuning.CONFIDENCE:
        return f"No difference with {test.column} is evident ({chances}; {how})", details + cautions
    details += _of_significant_effects(own) + cautions
    return f"The communities differ with {test.column} ({chances}; {how})", details


def chance(name: str, value: float) -> str:
    """The least ones are far beyond what the permutations can vouch for."""
    return f"{name} < 1e-10" if value < 1e-10 else f"{name} = {value:.2g}"


def _of_levels(test: Any) -> list[str]:
    levels = {
        each: getattr(test, f"p_{each}") for each in ("types", "blocks", "shares", "diversity")
    }
    known = [f"{name} {chance('p', p)}" for name, p in levels.items() if p > 0]
    return ["By level: " + ", ".join(known)] * bool(known)


def _of_types(effects: pd.DataFrame) -> list[str]:
    """Where each of the first types is least and most common, significantly or not."""
    rows = effects[(effects["level"] == "type") & effects["mean"].notna()]
    references = rows.assign(value=rows["versus"], mean=rows["mean_versus"])
    rows = pd.concat([rows, references[references["value"] != THE_REST]], ignore_index=True)
    rows = rows.drop_duplicates(["group", "value"])
    ends = (own.sort_values("mean").iloc[[0, -1]] for _, own in rows.groupby("group", sort=False))
    return [
        "Type {}: from {:.0%} of the samples of {} to {:.0%} of those of {}".format(
            each["group"].iloc[0], *each[["mean", "value"]].to_numpy().ravel()
        )
        for each in islice(ends, tuning.EFFECTS_SHOWN)
    ]


def _of_disagreement(effects: pd.DataFrame) -> list[str]:
    rows = effects[(effects["level"] == "type") & (effects["i_squared"] >= tuning.HIGH_I_SQUARED)]
    types = ", ".join(rows["group"].unique())
    return [f"The studies disagree on type {types}: see study_effects.tsv"] * bool(types)


def _of_significant_effects(effects: pd.DataFrame) -> list[str]:
    # Of two categories, or of two types, the second's rows only mirror the first's.
    types = effects["group"][effects["level"] == "type"].unique()
    mirrors = effects["versus"].isin(effects["value"]) & (effects["value"] > effects["versus"])
    if len(types) == 2:
        mirrors |= (effects["level"] == "type") & (effects["group"] == types[1])
    found = effects[
        ~mirrors & (effects[["q_value", "common_q_value"]].min(axis=1) <= 1 - tuning.CONFIDENCE)
    ]
    found = found.assign(fine=found["level"] != "type").sort_values(
        ["fine", "p_value"], kind="stable"
    )
    shown = [_of_effect(row) for row in found[: tuning.EFFECTS_SHOWN].itertuples()]
    if len(found) > len(shown):
        shown.append(f"effects.tsv has {len(found) - len(shown):,} more that are significant")
    return shown or ["No single effect is significant on its own: see effects.tsv"]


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
    where = (
        f"in {row.value} against {row.versus}" if row.versus else f"for each unit of {row.column}"
    )
    if row.q_value > 1 - tuning.CONFIDENCE:
        size += "; significant in these studies, which are too few or too unlike to say more"
    return f"{name}, {where}: {size}"


def _of_recurrence(row: Any) -> str:
    found = "fewer than two studies have more than a trace of it"
    if row.n_studies > 1:
        found = (
            f"{row.n_studies} studies have it, and in {row.n_studies_recognised} it is recognised "
            "from the others"
        )
    if row.main_study_share > 0:
        found += f"; {row.main_study_share:.0%} of its samples are from {row.main_study}"
    return f"Type {row.type} {'recurs' if row.recurs else 'does not recur'}: {found}"

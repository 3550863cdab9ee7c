"""How do the types, the blocks and the shares of reads differ with the metadata?"""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.analysis.descriptions import BlockDescriptions
from dcolbm.analysis.effects import Outcomes, effects, outcomes
from dcolbm.analysis.recurrence import recurrence
from dcolbm.data.associations import associations, beyond_chance, describing
from dcolbm.data.questions import Inquiry, Question
from dcolbm.data.variables import SUBJECT_HEADING
from dcolbm.errors import InputError, examples
from dcolbm.io.keys import key
from dcolbm.io.spreadsheet import rounded
from dcolbm.model import permutation
from dcolbm.model.contrasts import q_values
from dcolbm.options import CompareOptions, listed_names
from dcolbm.results.comparison import ComparisonResult
from dcolbm.results.result import Result

_log = logging.getLogger(__name__)

_P_COLUMNS = {
    "type": "p_types",
    "block": "p_blocks",
    "taxon_block": "p_shares",
    "diversity": "p_diversity",
}
_TESTS = ["column", "p_value", "q_value", *_P_COLUMNS.values()]
_EFFECTS = """
    column value versus level group n_samples n_units n_in_group mean mean_versus measure effect low
    high p_value q_value n_studies i_squared tau common_p_value common_q_value
"""
_STUDY_EFFECTS = "column value versus level group study n_units effect low high p_value"


def own_comparison(model: Result) -> ComparisonResult:
    """The one that the fit was asked for, if any. No update is lost for a column's sake."""
    try:
        return comparison(model, model.metadata, model.record.provenance.settings.comparison())
    except InputError as error:
        _log.warning("No comparison was made: %s", error)
        return ComparisonResult()


def comparison(model: Result, metadata: pd.DataFrame, options: CompareOptions) -> ComparisonResult:
    """`metadata` has a row for each fitted sample."""
    inquiry, tables = Inquiry(metadata, options), {}
    if asked := inquiry.questions():
        _warn_of_repeats(metadata, options)
        tables = _answers(model, asked, metadata, options)
    studies = inquiry.studies if model.abundances else None
    # One study has no others to learn from, and one taxon block gives nothing to learn.
    if studies and min(len(studies.values), len(model.taxon_axis.numbers)) > 1:
        tables |= recurrence(model, studies, inquiry.subjects)
    return ComparisonResult(**{name: rounded(table) for name, table in tables.items()})


def _answers(
    model: Result, asked: list[Question], metadata: pd.DataFrame, options: CompareOptions
) -> dict[str, pd.DataFrame]:
    others = _other_columns(model, metadata, options)
    tests = pd.DataFrame([_design(model, question, others) for question in asked])
    tests = tests.reindex(columns=[*_TESTS, *tests.columns[1:]])
    found: list[list[tuple[pd.DataFrame, pd.DataFrame]]] = [[] for _ in asked]
    for level in outcomes(model):
        tests[_P_COLUMNS[level.level]] = [_p_value(question, level) for question in asked]
        for question, own in zip(asked, found, strict=True):
            own += effects(question, level)
    pairs = [pair for own in found for pair in own]
    table = _effects_table(model, [pooled for pooled, _ in pairs])
    in_studies = _stacked([each for _, each in pairs], _STUDY_EFFECTS.split())

    # A level's test finds what is spread over its groups, and the best effect what is in one.
    best = tests["column"].map(table.groupby("column")["q_value"].min())
    best = np.minimum(best * tuning.BEST_EFFECT_PENALTY, 1)
    evidence = tests[list(_P_COLUMNS.values())].assign(best=best)
    tests["p_value"] = evidence.apply(q_values, axis=1, result_type="expand").min(axis=1)
    tests["q_value"] = q_values(tests["p_value"])
    tables = {"tests": tests, "effects": table}
    return tables | ({"study_effects": in_studies} if len(in_studies) else {})


def _effects_table(model: Result, frames: list[pd.DataFrame]) -> pd.DataFrame:
    table = _stacked(frames, _EFFECTS.split())
    for kind in ("", "common_"):
        table[f"{kind}q_value"] = table.groupby("column")[f"{kind}p_value"].transform(q_values)
    names = {str(each["number"]): each["name"] for each in BlockDescriptions(model).taxon_blocks}
    table["taxa"] = table["group"].astype(object).map(names).where(table["level"] == "taxon_block")
    return table.astype({"n_in_group": "Int64", "n_studies": "Int64"})


def _stacked(frames: list[pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    frames = [frame for frame in frames if len(frame)] or [pd.DataFrame()]
    return pd.concat(frames, ignore_index=True).reindex(columns=columns)


def _p_value(question: Question, found: Outcomes) -> float:
    column = question.column
    samples = question.sampling.telling(found.known(question.known), column.codes)
    if len(np.unique(question.sampling.units[samples])) < 2:
        return np.nan
    units = question.sampling.weighed(samples, column.codes * (not column.is_numbers))
    units = replace(units, weights=units.weights / units.sums(1.0)[units.of_sample, 0])
    codes = np.unique(column.codes[samples], return_inverse=True)[1]
    x = np.ones(len(samples))
    if column.is_numbers:  # By their ranks, so that no outlier decides.
        codes, x = np.zeros_like(codes), pd.Series(codes).rank().to_numpy()
    return permutation.p_value(
        units, codes, x, found.scaled[samples], found.yes_or_no, question.is_between_studies
    )


def _design(model: Result, question: Question, others: pd.DataFrame) -> dict[str, Any]:
    """What was compared, and what a reader must know of it."""
    column, settings = question.column, model.record.provenance.settings
    used = question.sampling.telling(question.known, column.codes)
    notes = []
    if key(column.name) in map(key, listed_names(settings.sample_covariates)):
        notes.append("it helped to form the blocks, so their p-values and the types' are too small")
    if column.name == model.record.adjusted_for:
        notes.append("the types and blocks were adjusted for it")
    if unused := len(question.known) - len(used):
        groups = "subjects" if question.is_within_subjects else "studies"
        notes.append(f"{unused:,} samples were not used, as it does not vary in their {groups}")
        lost = np.setdiff1d(column.codes[question.known], column.codes[used])
        if len(lost) and not column.is_numbers:
            notes.append(f"that leaves out {examples(column.values[lost], 10)} altogether")
    if (n_units := len(np.unique(question.sampling.units[used]))) < tuning.FEW_UNITS:
        notes.append("with so few to count, only a large and steady difference can show")
    if not model.abundances:
        notes.append("this model is too old to have shares: fit the table again to compare those")
    return {
        "column": column.name,
        "kind": "numbers" if column.is_numbers else "categories",
        "compared": question.compared,
        "n_samples": len(used),
        "n_missing": len(column.codes) - len(question.known),
        "n_units": n_units,
        "confounded_with": ", ".join(_confounders(question, used, others)),
        "note": "; ".join(notes),
    }


def _other_columns(model: Result, metadata: pd.DataFrame, options: CompareOptions) -> pd.DataFrame:
    """Those that could confound a comparison, the depth among them."""
    roles = [key(name) for name in (options.subject, options.study) if name]
    kept = [name for name in metadata if key(name) not in roles]
    return describing(metadata[kept].assign(**model.depth_column))


def _confounders(question: Question, samples: NDArray, others: pd.DataFrame) -> list[str]:
    """The columns that go with this one, where each unit counts once for each of its values."""
    if not len(samples):
        return []
    codes = question.column.codes[samples]
    if question.column.is_numbers:
        codes = (pd.Series(codes).rank(pct=True) * tuning.CONFOUNDING_BINS - 1e-9).to_numpy(int)
    keys = pd.DataFrame({"unit": question.sampling.units[samples], "code": codes})
    drawn = keys.sample(frac=1, random_state=0).drop_duplicates().index[: tuning.SHUFFLED_SAMPLES]
    others = others.iloc[samples[drawn]].drop(columns=question.column.name, errors="ignore")
    # What is constant in each study or subject can't confound a comparison within them.
    varying = others.groupby(question.sampling.held_still[samples[drawn]]).nunique().max() > 1
    found = associations(codes[drawn], others.loc[:, varying])
    return list(beyond_chance(found, others, tuning.CONFOUNDING_ASSOCIATION)["column"])


def _warn_of_repeats(metadata: pd.DataFrame, options: CompareOptions) -> None:
    of_people = [name for name in metadata if SUBJECT_HEADING.fullmatch(key(name))]
    for name in [] if options.subject else describing(metadata[of_people]):
        if name not in options.by:
            _log.warning(
                "Samples share a value of %s, and are taken as independent. If they are one "
                "person's, the p-values are too small: give --subject %s",
                name,
                name,
            )

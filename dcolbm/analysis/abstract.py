"""What a fit found and how far to trust it, in sentences that follow from its numbers."""

import numpy as np
import pandas as pd

from dcolbm import tuning
from dcolbm.analysis.descriptions import BlockDescriptions, Level
from dcolbm.analysis.sentences import chance, counted, in_words
from dcolbm.results.result import Result

_TECHNICAL = ("batch", "study", "project", "dataset")
_NOUNS = {"type": "type", "block": "sample block"}


def headline(model: Result) -> tuple[str, str]:
    """How many types there are, and any remark on that."""
    record, asked = model.record, model.record.provenance.settings
    samples, n_blocks = (
        f"The {counted(len(model.sample_axis.labels), 'sample')}",
        model.sums.shape[1],
    )
    if len(model.sample_axis.labels) == 1:
        return "There is only one sample.", ""
    if model.typing and len(types := model.types) > 1:
        apart = types["type"][types["separation"] >= tuning.GAP]
        if (types["stability"] < tuning.STABLE_JACCARD).all() and record.structure != "gradient":
            return f"{samples} were divided into {len(types)} types, none of which is stable.", ""
        if record.structure == "gradient":
            few = f"Only {_named('type', apart)} {'stands' if len(apart) == 1 else 'stand'} apart."
            return f"{samples} form a gradient, cut here into {len(types)} types.", few if len(
                apart
            ) else "No gap parts them."
        gaps = "gaps between them all" if len(apart) == len(types) else "gaps between some of them"
        gaps = "a gap between them" if len(types) == 2 else gaps
        return f"{samples} fall into {len(types)} types, with {gaps}.", ""
    one_was_asked = 1 in (asked.taxon_blocks, asked.sample_blocks, asked.max_blocks)
    if record.structure != "none" or record.cut_from or one_was_asked:
        return f"{samples} are in {counted(n_blocks, 'sample block')}.", ""
    why = "No grouping of the samples stands out from the noise."
    if n_blocks > 1:
        why = (
            f"Their {n_blocks} blocks differ by no more than noise, or technical replicates, would."
        )
    return f"{samples} are of one type{' within each table' * record.is_joint}.", why


def stability(fit: BlockDescriptions, level: Level) -> str:
    """Whether the groups came back in the refits."""
    model, noun = fit.model, _NOUNS[level.name]
    scores = pd.Series([group.stability for group in level.groups], level.numbers).sort_index()
    if len(scores) == 1:
        return ""
    if scores.isna().all():
        return "Stability was not measured."
    if scores.isna().any():
        return f"Stability was not measured for {_named(noun, scores.index[scores.isna()])}."
    shaky, refits = scores[scores < tuning.STABLE_JACCARD], counted(model.record.resamples, "refit")
    if len(shaky) in (0, len(scores)):
        which = "Every" if shaky.empty else "No"
        said = f"{which} {noun} came back reliably in {refits} (stability {_span(scores)} of 1)"
    else:
        said = (
            f"{len(scores) - len(shaky)} of the {len(scores)} {noun}s came back reliably in "
            f"{refits}. Don't rely on {_named(noun, shaky.index)} (stability {_span(shaky)} of 1)"
        )
    stays = model.fitted_samples[f"{level.name}_stability"]
    if stays.notna().all():
        said += f". {_staying(stays, 'samples', level.name)} of the refits"
    if len(shaky) and level.name == "type" and model.record.structure == "gradient":
        said += ". The borders of slices are a convenience, and do move"
    return said + "."


def taxon_stability(model: Result) -> str:
    stays, nodes = model.fitted_taxa["block_stability"], "nodes" if model.record.network else "taxa"
    if len(model.sums) == 1 or stays.isna().any():
        return ""
    return f"{_staying(stays, nodes, 'block')} of {counted(model.record.resamples, 'refit')}."


def followed(fit: BlockDescriptions, level: Level) -> str:
    """The metadata that the groups go with most."""
    groups = "blocks" if fit.model.record.network else f"{_NOUNS[level.name]}s"
    if len(level.groups) == 1 or not fit.model.descriptors.shape[1]:
        return ""
    if not level.telling:
        return f"The {groups} follow none of the metadata."
    first = level.telling[0]
    how = ("weakly", "in part", "closely")[np.digitize(first.strength, tuning.CLOSE_ASSOCIATIONS)]
    said = f"The {groups} follow {first.column.name} {how} (association {first.strength:.2f} of 1)."
    if (n_known := np.count_nonzero(first.column.codes >= 0)) < tuning.NAMING_SHARE * len(
        level.codes
    ):
        said += f" Only {n_known:,} samples have a value of it."
    if first.alike:
        said += (
            f" {_listed(first.alike)} {'says' if len(first.alike) == 1 else 'say'} much the same."
        )
    return said


def compared(tests: pd.DataFrame) -> list[str]:
    """For each column, what its verdict leaves unsaid: the types' own test, and any confounding."""
    said = []
    for test in tests.itertuples():
        own = (
            f"{test.column} is confounded with {in_words(test.confounded_with)}."
            if test.confounded_with
            else ""
        )
        if test.q_value <= (level := 1 - tuning.CONFIDENCE) and pd.notna(test.p_types):
            verdict = "So do the types" if test.p_types <= level else "The types alone don't"
            own = f"{verdict} ({chance('p', test.p_types)}). {own}"
        said.append(own)
    return said


def differences(tests: pd.DataFrame) -> str:
    """One sentence for all the compared columns."""
    if len(found := tests["column"][tests["q_value"] <= 1 - tuning.CONFIDENCE]):
        return f"The communities differ with {_listed(list(found))}."
    if len(tested := tests["column"][tests["p_value"].notna()]):
        return f"No difference with {_listed(list(tested))} is evident."
    return f"{_listed(list(tests['column']))} can't be tested."


def starts(model: Result) -> str:
    """Whether the search's other starts found the same."""
    if not (others := model.record.restart_agreement) or model.sums.shape[1] == 1:
        return ""
    n_same = sum(each >= tuning.STARTS_AGREE for each in others)
    said, index = (
        counted(len(others), "other start"),
        f"adjusted Rand index {_span(pd.Series(others))}",
    )
    if n_same == len(others):
        return f"The search's {said} found much the same sample blocks ({index})."
    some = f"Only {n_same}" if n_same else "None"
    return (
        f"{some} of the search's {said} found much the same sample blocks ({index}), so the "
        "borders of the blocks are one choice among several."
    )


def cautions(fit: BlockDescriptions) -> list[str]:
    """The fit's warnings, and any technical cause that the sample blocks follow."""
    model, record = fit.model, fit.model.record
    said = [f"{warning}." for warning in record.warnings]
    if record.network:
        return said
    follows = model.associations.set_index("column")["strength"]
    worrying = follows[follows >= tuning.WORRYING_ASSOCIATION]
    depths = [group.depth for group in fit.level("block").groups]
    if "(depth)" in worrying and max(depths) > tuning.WORRYING_DEPTH_RATIO * min(depths):
        said.append(
            f"The sample blocks differ in sequencing depth: their medians are {min(depths):,.0f} "
            f"to {max(depths):,.0f}. Check that they differ in more than that."
        )
    for column, strength in worrying.items():
        if (
            column.lower() in _TECHNICAL
            and not record.in_collection
            and column != record.adjusted_for
        ):
            said.append(
                f"The sample blocks follow {column} ({strength:.2f} of 1). To see what remains "
                f"without it, fit with --adjust-for {column}."
            )
    return said


def _span(values: pd.Series) -> str:
    return " to ".join(dict.fromkeys(f"{each:.2f}" for each in (values.min(), values.max())))


def _staying(stays: pd.Series, members: str, group: str) -> str:
    share = (stays >= tuning.SURE_PROBABILITY).mean()
    how_many = "All" if share == 1 else f"{min(share, 0.99):.0%} of"
    return f"{how_many} the {members} keep their {group} in at least {tuning.SURE_PROBABILITY:.0%}"


def _named(noun: str, numbers: pd.Series | pd.Index) -> str:
    return f"{noun}{'s' * (len(numbers) > 1)} {_listed(list(map(str, numbers)), 8)}"


def _listed(words: list[str], most: int = 3) -> str:
    words = words if len(words) <= most else [*words[: most - 1], f"{len(words) - most + 1} more"]
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))

"""Sample metadata: read as text, and joined by id, never by position."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from dcolbm.errors import InputError, examples
from dcolbm.io.grid import Grid
from dcolbm.io.headings import CONTROL, ROW_NAMES, SAMPLE_HEADING
from dcolbm.io.keys import key
from dcolbm.io.matching import positions
from dcolbm.options import listed_names

# The usual spellings, and INSDC's terms, which may go on with a reason.
NO_VALUE = re.compile(
    r"|nan?|#?n/a|null|missing(:.*)?|not[ _](applicable|collected|provided)|restricted[ _]access",
    re.IGNORECASE,
)

# What other programs do to ids, and the spelling that is the same before and after.
_DAMAGE: dict[str, Callable[[str], str]] = {
    "a spreadsheet dropped leading or trailing zeros": lambda id_: (
        repr(float(id_)) if re.fullmatch(r"\d+(\.\d+)?([eE]\+?\d+)?", id_) else id_
    ),
    "R put an X before ids that begin with a digit, or dots for their punctuation": lambda id_: (
        re.sub(r"^X(?=\d)", "", re.sub(r"[^\w.]", ".", id_))
    ),
    "the letter case differs": str.casefold,
}


def metadata_in(grid: Grid) -> pd.DataFrame:
    """Every column as text, the ids among them."""
    frame = named_columns(grid.frame())
    for name in frame.columns.difference(list(filter(None, id_candidates(frame)))):
        frame[name] = with_plain_spaces(frame[name])
    return frame


def with_plain_spaces(column: pd.Series) -> pd.Series:
    """A no-break space, as pasted from a page, would make a category of its own."""
    return column.str.replace("\xa0", " ") if "\xa0" in "".join(column) else column


def named_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Without its blank columns, and with a name of its own for each of the rest."""
    frame = frame.loc[:, [bool(name) or any(column) for name, column in frame.items()]]
    names = pd.Index([name or f"column {k + 1}" for k, name in enumerate(frame.columns)])
    if names.has_duplicates:
        raise InputError(f"has more than one column named {examples(names[names.duplicated()])}")
    return frame.set_axis(names, axis=1)


def id_candidates(frame: pd.DataFrame) -> dict[str | None, pd.Series]:
    """The columns that may hold the samples' ids, the likeliest first."""
    if ROW_NAMES in frame:
        return {ROW_NAMES: frame[ROW_NAMES]}
    by_key = {key(name): name for name in frame.columns}
    named = [
        name
        for spelt, name in by_key.items()
        if spelt in ("id", "name")
        or (SAMPLE_HEADING.fullmatch(spelt) and not spelt.startswith(("group", "subject")))
    ]
    candidates: dict[str | None, pd.Series] = {
        name: frame[name] for name in [*named, frame.columns[0]]
    }
    if {"project", "srr"} <= by_key.keys():  # The Human Microbiome Compendium's key.
        candidates = {None: frame[by_key["project"]] + "_" + frame[by_key["srr"]], **candidates}
    return candidates


def sample_ids(frame: pd.DataFrame, samples: pd.DataFrame) -> pd.Series:
    """The column that holds most of the `samples`' ids. One made of two has no name."""
    ours, candidates = samples["sample_id"], id_candidates(frame)
    if not any(ours.isin(ids).any() for ids in candidates.values()):
        candidates |= {
            name: column
            for name, column in frame.items()
            if column.is_unique and not column.str.isdigit().all()
        }
    return max(candidates.values(), key=lambda ids: ours.isin(ids).sum())


def batch_column(frame: pd.DataFrame, samples: pd.DataFrame) -> str | None:
    """The column that most often names one of the `samples`' batches, if any does."""
    names = {name.casefold() for name in samples["batch"].unique()}

    def n_named(column: pd.Series) -> int:
        times = column.value_counts()
        return int(times[times.index.str.casefold().isin(names)].sum())

    found = {name: n_named(column) for name, column in frame.items()}
    return max(found, key=found.__getitem__) if any(found.values()) else None


def join_metadata(frame: pd.DataFrame, samples: pd.DataFrame, strict: bool = True) -> pd.DataFrame:
    """The row of `frame` for each of `samples` (`sample_id`, `batch`), or NaN where it has none.

    Doubtful ids are errors if `strict`, and otherwise get no row.
    """
    ours, theirs = samples["sample_id"], sample_ids(frame, samples)
    kept = ~frame.duplicated() & (theirs != "")
    frame, theirs = frame[kept], theirs[kept]
    if strict:
        _check_spelling(ours, theirs)

    # A control keeps its name from run to run, so one row can describe it in every batch.
    recurring = {id_ for id_ in ours[ours.duplicated()].unique() if not CONTROL.search(id_)}
    shared = (set(theirs[theirs.duplicated()]) | recurring) & set(ours) & set(theirs)
    our_batch, their_batch = pd.Series("", ours.index), pd.Series("", theirs.index)
    if shared:
        our_batch = samples["batch"].str.casefold().where(ours.isin(shared), "")
        if column := batch_column(frame, samples):
            their_batch = frame[column].str.casefold().where(theirs.isin(shared), "")
        if strict and not their_batch.isin(set(our_batch) - {""}).any():
            raise InputError(
                f"the ids {examples(sorted(shared))} are repeated, and no column of the metadata "
                f"names the batch ({examples(samples['batch'].unique())}) to tell them apart"
            )
    wanted = pd.DataFrame({"id": ours, "batch": our_batch})
    keys = pd.DataFrame({"id": theirs, "batch": their_batch})
    twice = keys[keys.duplicated()].drop_duplicates()
    if strict and len(twice) and (unclear := positions(wanted, twice) >= 0).any():
        raise InputError(f"the metadata has differing rows for {examples(ours[unclear])}")
    rows = frame.reset_index(drop=True).reindex(positions(wanted, keys)).reset_index(drop=True)
    # An untitled first column that is not the ids holds row numbers.
    return rows.drop(columns=[theirs.name, "column 1"], errors="ignore")


def _check_spelling(ours: pd.Series, theirs: pd.Series) -> None:
    """Refuse ids that only a repair would match: it could pair the wrong samples."""
    lone, unused = ours[~ours.isin(theirs)], theirs[~theirs.isin(ours)]
    for cause, plain in _DAMAGE.items():
        spelt = {plain(id_): id_ for id_ in unused} if len(lone) else {}
        if pairs := [(id_, spelt[plain(id_)]) for id_ in lone if plain(id_) in spelt]:
            raise InputError(
                f"the table has {examples(a for a, _ in pairs)} where the metadata has "
                f"{examples(b for _, b in pairs)}. Likely cause: {cause}. Mend the ids in one file"
            )
    if len(lone) == len(ours):
        raise InputError(
            f"no sample is in the metadata: the table has {examples(ours)}, and the metadata has "
            f"{examples(theirs)}"
        )


def has_column(frame: pd.DataFrame, name: str) -> bool:
    return key(name) in map(key, frame)


def find_column(frame: pd.DataFrame, name: str) -> str:
    """A column by its name, in any letter case."""
    matches = [name] if name in frame else [each for each in frame if key(each) == key(name)]
    if len(matches) != 1:
        raise InputError(
            f"the metadata has no column {name!r}: it has {examples(frame, 20)}"
            if frame.shape[1] > 1
            else f"the metadata has no column {name!r}: give --metadata with one"
        )
    return matches[0]


def find_columns(frame: pd.DataFrame, given: tuple[str, ...]) -> list[str]:
    """From an option that lists them. A heading may have a comma in it."""
    return list(dict.fromkeys(find_column(frame, name) for name in listed_names(given, frame)))


def as_numbers(column: pd.Series) -> pd.Series:
    """Finite numbers, with a decimal point or comma or with thousands, and NaN for the rest.

    It is an error if nothing in the column shows whether `12,502` is twelve or twelve thousand.
    """
    text = column.fillna("").str.replace(r"(?<=\d)[ '’\xa0\u202f](?=\d{3})", "", regex=True)
    whole = pd.to_numeric(text[text.str.fullmatch(r"[-+]?[0-9]+")]).abs()
    among_hundreds = 100 <= whole.max() < 1000 if len(whole) else False
    for mark, other in (",.", ".,"):
        marked = text[text.str.fullmatch(rf"[-+]?\d*[{mark}][\d,.]+")]
        grouped = rf"[-+]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+([{other}]\d+)?"
        if marked.empty or not marked.str.fullmatch(grouped).all():
            continue
        if marked.str.contains(r"[,.].*[,.]").any() or (mark == "," and among_hundreds):
            text = text.str.replace(mark, "")
        elif mark == "," or among_hundreds:  # Three decimals are common, but not beside hundreds.
            raise InputError(
                f"in the column {column.name!r}, {marked.iloc[0]!r} could be a decimal or have a "
                "thousands separator: save it without thousands separators, or with four decimals"
            )
    text = text.str.replace(",", ".")
    numbers = pd.to_numeric(text, errors="coerce").astype(float)
    return numbers.where(np.isfinite(numbers))


def is_missing(column: pd.Series) -> np.ndarray:
    codes, distinct = pd.factorize(column.fillna(""))
    return np.array([bool(NO_VALUE.fullmatch(text)) for text in distinct], bool)[codes]

"""What speaks against a column or row of numbers being counts: its heading, place and values."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Set
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dcolbm.arrays import ends
from dcolbm.io.headings import CONTROL, SAMPLE_ID, looks_like_taxon, names_taxa, pattern_of
from dcolbm.io.keys import spaced
from dcolbm.io.margins import Margins
from dcolbm.io.orientation import SAMPLES_IN_ROWS
from dcolbm.io.table import Axis, Table

DOUBTFUL, STRAY = 2, 3  # sums of weights
END_LINES = 1000  # lines at each end that are looked at

_SUMMARY_WORD = re.compile(r"(sub)?totals?|mean|avg|average|median")
_MEASURE_WORD: dict[Axis, re.Pattern[str]] = {
    "sample": re.compile(
        r"sum|sd|max|reads|counts?|percent|perc|pct|ratio|score|length|len|size|coverage|conf|boot|id"
        r"|quality|pvalue|padj|completeness|contamination"
    ),
    "taxon": re.compile(
        r"sum|reads|counts?|percent|pct|ratio|score|size|id|no|age|ph|bmi|days?|weeks?|years?|time"
        r"|temp|temperature|weight|depth|conc|mg|kg"
    ),
}
_WORDS = re.compile(r"[^\W\d][\w .()/%-]*")
_HAS_DIGIT, _CAPITALISED = re.compile(r"\d").search, re.compile(r"\[?[A-Z][a-z]").match


class Finding(NamedTuple):
    text: str
    weight: int
    decisive: bool = False  # Real taxa and samples have odd names and values too, but not this.


def is_stray(findings: list[Finding]) -> bool:
    return sum(each.weight for each in findings) >= STRAY and any(f.decisive for f in findings)


class Lines:
    """The taxa or the samples of a table, as columns or rows with headings."""

    def __init__(self, table: Table, axis: Axis, counted: Set[str], known: Set[str]) -> None:
        self._table, self._axis, self._ids = table, axis, table.ids(axis)
        self._counted, self._known, self._ends = counted, known, ends(len(self._ids), END_LINES)
        self._patterns = Counter(pattern_of(self._ids[k]) for k in self._ends)

    def suspects(self) -> dict[int, list[Finding]]:
        """The lines with enough against them to doubt: those from either end up to the first
        that is plainly counts, and subtotals anywhere."""
        found: dict[int, list[Finding]] = {}

        def is_suspect(k: int) -> bool:
            findings = [] if self._is_plain(self._ids[k]) else list(self._findings(k))
            if sum(each.weight for each in findings) >= DOUBTFUL:
                found[k] = findings
            return k in found

        for inwards in (self._ends, self._ends[::-1]):
            for k in inwards:
                if not (is_suspect(k) or k in self._odd or self._ids[k] in self._table.apart):
                    break
        for k in self._ends:
            if self._has_word(self._ids[k], _SUMMARY_WORD):
                is_suspect(k)
        return dict(sorted(found.items())) if len(found) < len(self._ids) else {}

    def _is_plain(self, name: str) -> bool:
        """Whether its name alone shows that it holds counts."""
        in_series = self._patterns[pattern_of(name)] > max(1, len(self._ends) / 3)
        if in_series or name in self._counted or name in self._known:
            return True
        if self._axis == "sample":
            return bool(CONTROL.search(name) or SAMPLE_ID.fullmatch(name))
        return names_taxa(name)

    def _findings(self, k: int) -> Iterator[Finding]:
        name, values = self._ids[k], self._values
        if values.zeros[k]:  # It adds no read, whatever it is.
            return
        if k in self._odd:
            yield Finding("its heading is unlike its neighbours'", 1)
        if k in (self._outside_ids or ()) and self._could_be_measured(k):
            yield Finding("its values could be measurements", 1)
        if k in self._odd and any(self._patterns[f"{name}{mark}0"] > 1 for mark in ("", *"_-. ")):
            yield Finding("others are numbered after it, as if it were their sum", 1)
        # A statistic of each taxon is hardly ever zero, and `Max` is a name too.
        could_be_statistic = self._axis == "taxon" or values.filled[k] > 0.9
        if self._has_word(name, _SUMMARY_WORD):
            yield Finding("its heading is that of a summary", DOUBTFUL)
        elif could_be_statistic and self._has_word(name, _MEASURE_WORD[self._axis]):
            yield Finding("its heading is that of a measure", 1 + bool(values.dense[k]))
        if name in self._table.apart and (k in self._odd or not _HAS_DIGIT(name)):
            yield Finding("it stands apart from the counts", DOUBTFUL, self._axis == "taxon")
        if values.empty[k]:
            yield Finding("it is empty", STRAY, decisive=True)
        if values.other_kind[k]:
            yield Finding("its numbers are of another kind", DOUBTFUL, values.among_counts)
        for text, lines in values.unlike_counts.items():
            if lines[k]:
                yield Finding(text, DOUBTFUL)

    def _could_be_measured(self, k: int) -> bool:
        """People put a covariate in a column, under a word, far more often than in a row."""
        values, is_column = self._values, self._table.source["orientation"] == SAMPLES_IN_ROWS
        if not _WORDS.fullmatch(name := self._ids[k]):
            return False
        if is_column and not name[-1].isdigit():
            return bool(values.filled[k] > 1 / 2 or values.binary[k])
        return bool(values.dense[k] or values.even[k])

    def _has_word(self, name: str, telling: re.Pattern[str]) -> bool:
        """A word that many headings have, as in `gut_reads`, tells nothing."""
        words = _words(name) if len(name) < 40 and not name[-1].isdigit() else []
        found = list(filter(telling.fullmatch, words))
        return any(3 * self._words[word] <= max(len(self._ends), 3) for word in found)

    @cached_property
    def _words(self) -> Counter[str]:
        return Counter(word for k in self._ends for word in set(_words(self._ids[k][:100])))

    @cached_property
    def _outside_ids(self) -> set[int] | None:
        """None unless the taxa are a run of lineages, sequences or ids such as `ASV12`."""
        return self._outside(looks_like_taxon, 1 / 4) if self._axis == "taxon" else None

    @cached_property
    def _odd(self) -> set[int]:
        """The lines outside a run of headings of one kind."""
        if self._outside_ids is not None:
            return self._outside_ids
        runs = (self._outside(is_alike, 1 / 2) for is_alike in (_HAS_DIGIT, _CAPITALISED))
        return next((outside for outside in runs if outside is not None), set())

    def _outside(self, is_alike: Callable[[str], object], least: float) -> set[int] | None:
        """None unless such headings are this share at least, and stand in one run."""
        names = [self._ids[k] for k in self._ends]
        alike = [at for at, name in enumerate(names) if is_alike(name)]
        if len(alike) <= max(1, least * len(names)):
            return None
        first, stop = alike[0], alike[-1] + 1
        if not all(is_alike(name) or self._is_plain(name) for name in names[first:stop]):
            return None
        return {*self._ends[:first], *self._ends[stop:]}

    @cached_property
    def _values(self) -> Margins:
        usual = np.ones(len(self._ids), bool)
        usual[list(self._odd)] = False
        return Margins(self._table, self._axis, usual)


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z]+", spaced(name))

"""Which axis of a table holds the taxa. The evidence is in the names, never in the shape."""

import re
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass

from dcolbm.io.lineages import LINEAGE_COLUMNS, RANK_COLUMNS, is_lineage

TAXA_IN_ROWS, SAMPLES_IN_ROWS = "taxa-by-samples", "samples-by-taxa"
NO_EVIDENCE = "none: by convention, rows are taxa. If they are samples, give --orientation"

# The headings of a column of ids, as `grid.key` spells them.
TAXON_HEADING = re.compile(
    r"(z?otu|asv|esv|feature|taxon|taxa|tax|clade|species|genus|observation|amplicon)s?(id|name)?"
    r"|taxonomy|lineage"
)
SAMPLE_HEADING = re.compile(
    r"(sample|run|library|specimen|subject)s?(id|name|accession)?|group|srr"
)

_TAXON_ID = re.compile(r"[ACGTUN]{30,}|[0-9a-f]{32}|(z?otu|[ae]?sv|denovo)[ _.-]?\d+(;.*)?", re.I)
_SAMPLE_ID = re.compile(r"(PRJ\w+_)?([SED]R[RSX]\d{5,}|SAM[NED]\w*\d+)|sample[ _.-]?\d+", re.I)


@dataclass(frozen=True)
class Known:
    """Ids that the other files, or the store, give."""

    taxa: Set[str] = frozenset()
    samples: Set[str] = frozenset()

    def __or__(self, other: "Known") -> "Known":
        return Known(self.taxa | other.taxa, self.samples | other.samples)


def names_ids(key: str) -> bool:
    """Whether a heading is that of ids, and not of a lineage or a part of one."""
    heading = TAXON_HEADING.fullmatch(key) or SAMPLE_HEADING.fullmatch(key)
    return bool(heading) and key not in (*RANK_COLUMNS, *LINEAGE_COLUMNS, "taxid", "group")


def looks_like_taxon(id_: str) -> bool:
    return is_lineage(id_) or bool(_TAXON_ID.fullmatch(id_))


def decide(
    rows: Sequence[str], columns: Sequence[str], corner: str, known: Known
) -> tuple[str, str]:
    """The orientation, by the strongest evidence that tells the axes apart, and that evidence."""
    tests: list[tuple[Callable[[str], object], bool, float, str]] = [
        (known.taxa.__contains__, True, 0.0, "are taxa of the other files or the store"),
        (known.samples.__contains__, False, 0.0, "are samples of the other files or the store"),
        (looks_like_taxon, True, 0.3, "look like taxa"),
        (_SAMPLE_ID.fullmatch, False, 0.3, "look like samples"),
    ]
    for test, of_taxa, least, finding in tests:
        in_rows, in_columns = (
            sum(map(bool, map(test, ids[:5000]))) / max(len(ids[:5000]), 1)
            for ids in (rows, columns)
        )
        # Ids that match on both axes, as 1, 2, 3 do, show nothing.
        if max(in_rows, in_columns) > least and 10 * min(in_rows, in_columns) < max(
            in_rows, in_columns
        ):
            axis = "row" if in_rows > in_columns else "column"
            orientation = TAXA_IN_ROWS if (axis == "row") == of_taxa else SAMPLES_IN_ROWS
            return orientation, f"the {axis} ids {finding}"
    if TAXON_HEADING.fullmatch(corner):
        return TAXA_IN_ROWS, "the first column's heading names taxa"
    if SAMPLE_HEADING.fullmatch(corner):
        return SAMPLES_IN_ROWS, "the first column's heading names samples"
    return TAXA_IN_ROWS, NO_EVIDENCE

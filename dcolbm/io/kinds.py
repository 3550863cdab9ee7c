"""Whether a file that nobody has named the kind of is a table, or describes one."""

import re
import zipfile
from pathlib import Path

from dcolbm.io.formats import biom_json, hierarchical, long
from dcolbm.io.grid import Grid, is_number, key, read_grid
from dcolbm.io.lineages import LINEAGE_COLUMNS, RANK_COLUMNS, is_lineage, mostly_lineages
from dcolbm.io.metadata import NO_VALUE
from dcolbm.io.orientation import SAMPLE_HEADING, TAXON_HEADING, Known, looks_like_taxon
from dcolbm.io.source import file_name, reading

ANNOTATIONS = ("taxonomy", "tree", "metadata")

_IN_ARTIFACTS = {"/data/taxonomy.tsv": "taxonomy", "/data/tree.nwk": "tree"}
_NEWICK = re.compile(rb"(\xef\xbb\xbf)?\s*(\[[^\]]*\]\s*)*\([^\t\n]*[,(\n]")
_OF_A_TAXONOMY = re.compile(r"confidence|consensus|size|boot\w*|score|x?")  # its numbers
_SHEET_NAME = re.compile(r"meta|mapping|(sample|run)s?.?(sheet|info|data)", re.I)
_COVARIATE = re.compile(
    r"age\w{0,6}|bmi|ph|sex|weight\w{0,3}|height\w{0,3}|temp(erature)?|lat(itude)?|lon(gitude)?"
    r"|altitude|elevation|salinity|dose|(subject|patient|participant)(id)?|day|week|timepoint|visit"
)
_MOST_BARE_COLUMNS = 30  # of a sheet that is all numbers


def kind_of(path: Path, known: Known) -> str:
    """One of `ANNOTATIONS`, or else "table"."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            members = archive.namelist()
        for ending, kind in _IN_ARTIFACTS.items():
            if any(name.endswith(ending) and name.count("/") == 2 for name in members):
                return kind
    with reading(path, ".biom") as source:
        if _NEWICK.match(source.head):
            return "tree"
        containers = hierarchical.recognises, biom_json.recognises, long.recognises_parquet
        if any(recognises(source) for recognises in containers):
            return "table"
        grid = read_grid(source)
    if _is_taxonomy(grid):
        return "taxonomy"
    return "metadata" if _is_metadata(grid, file_name(path), known) else "table"


def _is_taxonomy(grid: Grid) -> bool:
    """It has lineages, and no numbers but those that a classifier adds."""
    if len(grid.header) > 20:
        return False
    keys, others = list(map(key, grid.header)), range(1, len(grid.header))
    ranked = any(
        mostly_lineages(grid.column(k)) or keys[k] in (*RANK_COLUMNS, *LINEAGE_COLUMNS)
        for k in others
    )
    if not ranked or SAMPLE_HEADING.fullmatch(keys[0]):
        return False
    headless = is_lineage(grid.header[1]) and len(keys) <= 3
    numeric = (k for k in others if any(map(is_number, grid.column(k))))
    return headless or all(_OF_A_TAXONOMY.fullmatch(keys[k]) for k in numeric)


def _is_metadata(grid: Grid, name: str, known: Known) -> bool:
    """Its rows are samples, and its columns are not taxa."""
    names, corner, ids = grid.header[1:], key(grid.header[0]), grid.column(0)
    if not names or TAXON_HEADING.fullmatch(corner) or long.recognises(grid):
        return False
    if any(
        2 * sum(x in known.taxa or looks_like_taxon(x) for x in axis) > len(axis)
        for axis in (names[:1000], ids)
    ):
        return False
    named, few = bool(_SHEET_NAME.search(name)), len(names) <= _MOST_BARE_COLUMNS
    of_samples = named or SAMPLE_HEADING.fullmatch(corner) or not known.samples.isdisjoint(ids)
    n_text = sum(_is_text(grid.column(k + 1)) for k in range(min(len(names), 1000)))
    covariates = any(_COVARIATE.fullmatch(key(each)) for each in names[:1000])
    if few and (named or (covariates and not any(map(is_lineage, ids)))):
        return True
    return bool(of_samples or corner in ("id", "")) and 4 * n_text >= len(names)


def _is_text(cells: list[str]) -> bool:
    values = [cell for cell in cells if cell.casefold() not in NO_VALUE]
    return 2 * sum(map(is_number, values)) < len(values)

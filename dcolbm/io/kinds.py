"""Whether a file that nobody has named the kind of is a table, or describes one."""

import re
import zipfile
from contextlib import suppress
from pathlib import Path

from dcolbm.errors import InputError, examples
from dcolbm.io.formats import biom_json, hierarchical, long
from dcolbm.io.grid import Grid, is_number, key, read_grid
from dcolbm.io.lineages import LINEAGE_COLUMNS, RANK_COLUMNS, is_lineage, mostly_lineages
from dcolbm.io.metadata import NO_VALUE
from dcolbm.io.orientation import SAMPLE_HEADING, TAXON_HEADING, Known, looks_like_taxon
from dcolbm.io.source import file_name, reading

KINDS = ("table", "taxonomy", "tree", "metadata")

_IN_ARTIFACTS = {"/data/taxonomy.tsv": "taxonomy", "/data/tree.nwk": "tree"}
_NEWICK = re.compile(rb"(\xef\xbb\xbf)?\s*(\[[^\]]*\]\s*)*\([^\t\n]*[,(\n]")
_OF_A_TAXONOMY = re.compile(r"\w*(confidence|boot(strap)?s?)|consensus|size|score|x?")  # numbers
_SHEET_NAME = re.compile(r"meta.?data|mapping|sample.?(sheet|info|data)", re.I)
_COVARIATE = re.compile(
    r"age(years|months|days)?|bmi|ph|sex|weight(kg)?|height(cm)?|temp(erature)?|lat(itude)?|dose"
    r"|lon(gitude)?|altitude|elevation|salinity|(subject|patient)(id)?|day|week|timepoint|visit"
)
_MOST_BARE_COLUMNS = 30  # of a sheet that is all numbers
_SPARSE = 0.1  # The share of zeros from which numbers are more like counts than measurements.


def kind_of(path: Path, known: Known) -> str:
    """One of `KINDS`. Where it could be either of two, that is an error."""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        for ending, kind in _IN_ARTIFACTS.items():
            if any(name.endswith(ending) and name.count("/") == 2 for name in archive.namelist()):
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
    if len(grid.header) > _MOST_BARE_COLUMNS:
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
    keys = list(map(key, grid.header[:1000]))
    at = next((k for k, name in enumerate(keys) if re.fullmatch(r"sample(id|name)", name)), 0)
    others = [k for k in range(len(keys)) if k != at]
    names, corner, ids = [grid.header[k] for k in others], keys[at], grid.column(at)
    if not names or long.recognises(grid) or _are_taxa(names, known) or _are_taxa(ids, known):
        return False
    are_stored = 2 * sum(id_ in known.samples for id_ in ids) > len(ids)
    of_samples = are_stored or bool(SAMPLE_HEADING.fullmatch(corner))
    if TAXON_HEADING.fullmatch(corner) and not are_stored:
        return False
    columns = list(map(grid.column, others))
    cells = [cell for column in columns for cell in column if is_number(cell)]
    sparse = sum(not cell.strip("0.,") for cell in cells) > _SPARSE * len(cells)
    n_telling = sum(
        _is_text(column) or bool(_COVARIATE.fullmatch(key(name)))
        for name, column in zip(names, columns, strict=True)
    )
    if of_samples or (corner in ("", "id", "name") and not _has_lineages(columns)):
        if (4 if of_samples or not sparse else 1) * n_telling >= len(names):
            return True
        if len(names) <= _MOST_BARE_COLUMNS and _SHEET_NAME.search(name) and not sparse:
            return True
    if not of_samples or len(names) > _MOST_BARE_COLUMNS:
        return False
    if are_stored and known.taxa:
        return True
    if not sparse and not known.taxa and len({re.sub(r"\d+$", "", each) for each in names}) > 1:
        raise InputError(
            f"its columns ({examples(names)}) could be taxa or metadata: put it in the inbox's "
            "folder table/ or metadata/"
        )
    return False


def _are_taxa(ids: list[str], known: Known) -> bool:
    return 2 * sum(id_ in known.taxa or looks_like_taxon(id_) for id_ in ids) > len(ids)


def _has_lineages(columns: list[list[str]]) -> bool:
    return any(map(mostly_lineages, columns))


def _is_text(cells: list[str]) -> bool:
    values = [cell for cell in cells if cell.casefold() not in NO_VALUE]
    return 2 * sum(map(is_number, values)) < len(values)

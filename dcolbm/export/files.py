"""The files of a result."""

import json
import logging
from pathlib import Path
from typing import Any

import pandas as pd

from dcolbm.analysis.clades import clades, departures
from dcolbm.analysis.markers import markers
from dcolbm.export.folder import publishing
from dcolbm.export.other_tools import sample_metadata
from dcolbm.export.tree_files import write_tree_files
from dcolbm.io.spreadsheet import write_tsv
from dcolbm.results.collection import CollectionResult
from dcolbm.results.comparison import ComparisonResult
from dcolbm.results.result import Result
from dcolbm.results.stored import write_model
from dcolbm.version import __version__

_log = logging.getLogger(__name__)


def save_model(
    model: Result, comparison: ComparisonResult, out: Path, overwrite: bool, report: bool
) -> None:
    with publishing(out, overwrite) as folder:
        _note(write_result(model, folder, comparison.tables))
        if report:
            _write_report(model, folder, comparison)


def save_collection(collection: CollectionResult, out: Path, overwrite: bool, report: bool) -> None:
    tables = {
        name: getattr(collection, name) for name in ("samples", "taxa", "blocks", "proportions")
    }
    if all(model.typing for model in collection.models):
        tables["types"] = collection.types
    tables["dissimilarities"] = collection.dissimilarities.reset_index(allow_duplicates=True)
    tables["groups"] = pd.DataFrame(
        [(name, k) for k, names in enumerate(collection.groups, 1) for name in names],
        columns=["table", "group"],
    )
    with publishing(out, overwrite) as folder:
        for k, model in enumerate(collection.models, 1):
            (folder / f"group_{k}").mkdir()
            write_result(model, folder / f"group_{k}", {})
        _note(write_tables(tables, collection.summary, folder))
        if report:
            _write_report(collection, folder)


def save_assignment(samples: pd.DataFrame, out: Path, overwrite: bool) -> None:
    summary = {
        "n_samples": len(samples),
        "n_assigned": int(samples["block"].notna().sum()),
        "n_fitting_no_block": int((samples["block"].notna() & ~samples["fits"]).sum()),
    }
    tables, placed = {"samples": samples}, samples[samples["block"].notna()]
    if axes := list(samples.filter(like="axis_")):
        tables["map"] = placed[
            ["sample_id", *axes] + ["batch"] * (not placed["sample_id"].is_unique)
        ]
    with publishing(out, overwrite, for_model=False) as folder:
        _note(write_tables(tables, summary, folder))


def save_comparison(
    comparison: ComparisonResult, options: dict[str, Any], out: Path, overwrite: bool
) -> None:
    with publishing(out, overwrite, for_model=False) as folder:
        _note(write_tables(comparison.tables, {"options": options, "dcolbm": __version__}, folder))


def write_result(model: Result, folder: Path, more: dict[str, pd.DataFrame]) -> int:
    """Returns how many cells were kept from being formulas."""
    tables = {
        name: getattr(model, name)
        for name in ("samples", "taxa", "blocks", "merges", "associations")
    }
    if model.typing:
        tables["types"] = model.types
    if model.abundances:
        tables |= {"markers": markers(model), "shares": model.shares}
    if model.latent:
        tables |= {"map": model.map, "taxon_map": model.taxon_map}
    if len(by_clade := clades(model)):
        tables |= {"clades": by_clade, "departures": departures(model)}
    write_tree_files(model, folder)
    write_model(model, folder / "model.zarr")
    for_others = sample_metadata(model.samples, bool(model.typing))
    escaped = write_tsv(for_others, folder / "sample_metadata.tsv", keep_words=True)
    return escaped + write_tables(tables | model.tables | more, model.summary, folder)


def write_tables(tables: dict[str, pd.DataFrame], summary: dict[str, Any], folder: Path) -> int:
    (folder / "summary.json").write_text(json.dumps(summary, indent=2) + "\n")
    return sum(write_tsv(table, folder / f"{name}.tsv") for name, table in tables.items())


def _write_report(
    result: Result | CollectionResult, folder: Path, comparison: ComparisonResult | None = None
) -> None:
    from dcolbm.report.page import page  # Matplotlib is slow to import.

    (folder / "report.html").write_text(page(result, comparison), encoding="utf-8")


def _note(escaped: int) -> None:
    if escaped:
        _log.warning(
            "%d cells begin like a spreadsheet formula. In the TSV files they have a leading ', "
            "which dcolbm takes off when it reads them",
            escaped,
        )

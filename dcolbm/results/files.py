"""The files of a result."""

import json
import logging
from pathlib import Path

from dcolbm.io.spreadsheet import write_tsv
from dcolbm.results.clades import clades, departures
from dcolbm.results.folder import publishing
from dcolbm.results.model import Model
from dcolbm.results.stored import write_model
from dcolbm.results.tree_files import write_tree_files

_log = logging.getLogger(__name__)


def save(model: Model, out: Path, overwrite: bool) -> None:
    with publishing(out, overwrite) as folder:
        tables = {name: getattr(model, name) for name in ("samples", "taxa", "blocks", "merges")}
        if len(by_clade := clades(model)):
            tables |= {"clades": by_clade, "departures": departures(model)}
        tables |= model.tables
        escaped = sum(write_tsv(table, folder / f"{name}.tsv") for name, table in tables.items())
        write_tree_files(model, folder)
        write_model(model, folder / "model.zarr")
        (folder / "summary.json").write_text(json.dumps(model.summary, indent=2) + "\n")
    if escaped:
        _log.warning(
            "%d cells begin like a spreadsheet formula. In the TSV files they have a leading ', "
            "which dcolbm takes off when it reads them",
            escaped,
        )

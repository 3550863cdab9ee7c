"""The files of a result."""

import json
import logging
from pathlib import Path

from dcolbm.io.spreadsheet import write_tsv
from dcolbm.results.folder import publishing
from dcolbm.results.model import Model
from dcolbm.results.stored import write_model

_log = logging.getLogger(__name__)
_TABLES = ("samples", "taxa", "blocks", "merges", "path")


def save(model: Model, out: Path, overwrite: bool) -> None:
    with publishing(out, overwrite) as folder:
        escaped = sum(write_tsv(getattr(model, name), folder / f"{name}.tsv") for name in _TABLES)
        write_model(model, folder / "model.zarr")
        (folder / "summary.json").write_text(json.dumps(model.summary, indent=2) + "\n")
    if escaped:
        _log.warning(
            "%d cells begin like a spreadsheet formula. In the TSV files they have a leading ', "
            "which dcolbm takes off when it reads them",
            escaped,
        )

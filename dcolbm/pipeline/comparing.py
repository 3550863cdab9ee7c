"""Comparing a stored result, with any metadata that has come since."""

import logging
from pathlib import Path

import pandas as pd

from dcolbm.analysis.compare import comparison
from dcolbm.data.annotations import Annotations
from dcolbm.errors import InputError, examples
from dcolbm.io.metadata import join_metadata
from dcolbm.options import CompareOptions, InputOptions
from dcolbm.results.comparison import ComparisonResult
from dcolbm.results.result import Result

_log = logging.getLogger(__name__)


def compare_result(model: Result, options: CompareOptions) -> ComparisonResult:
    if not (options.by or options.study):
        raise InputError("name columns to compare in --by, or a --study to see which types recur")
    if not options.by:
        _ = model.types, model.reads  # A model of version 1 has neither, and says so.
    found = comparison(model, model.metadata, options)
    if not found.tables:
        raise InputError("to tell which types recur takes two studies, and two taxon blocks")
    return found


def merged_metadata(
    model: Result, given: str | Path | pd.Series | pd.DataFrame | None
) -> pd.DataFrame:
    """Of the fitted samples. A file's values go before the model's, where it has a row."""
    metadata, axis = model.metadata.copy(), model.sample_axis
    stored = {name.casefold(): name for name in metadata}
    for frame in Annotations.named_by(InputOptions(metadata=given)).metadata:
        joined = join_metadata(frame, axis.ids).iloc[axis.rows].reset_index(drop=True)
        for name, column in joined.items():
            own = name if name in metadata else stored.get(name.casefold(), name)
            metadata[own] = column.where(column.notna(), metadata.get(own, ""))
    if changed := [name for name, old in model.metadata.items() if not old.equals(metadata[name])]:
        _log.warning("--metadata changes the values that the fit had for %s", examples(changed, 20))
    return metadata

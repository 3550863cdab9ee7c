"""Comparing a stored result, with any metadata that has come since."""

import pandas as pd

from dcolbm.analysis.compare import comparison
from dcolbm.data.annotations import Annotations
from dcolbm.errors import InputError
from dcolbm.io.metadata import find_column, has_column, join_metadata
from dcolbm.options import CompareOptions, InputOptions
from dcolbm.results.comparison import ComparisonResult
from dcolbm.results.result import Result


def compare_result(model: Result, options: CompareOptions) -> ComparisonResult:
    if not (options.by or options.study):
        raise InputError("name columns to compare in --by, or a --study to see which types recur")
    if not options.by:
        _ = model.types, model.reads  # A model of version 1 has neither, and says so.
    return comparison(model, _metadata(model, options), options)


def _metadata(model: Result, options: CompareOptions) -> pd.DataFrame:
    """Of the fitted samples. A file's values go before the model's, where it has a row."""
    metadata, axis = model.metadata.copy(), model.sample_axis
    for frame in Annotations.named_by(InputOptions(metadata=options.metadata)).metadata:
        joined = join_metadata(frame, axis.ids).iloc[axis.rows].reset_index(drop=True)
        for name, column in joined.items():
            own = find_column(metadata, name) if has_column(model.metadata, name) else name
            metadata[own] = column.where(column.notna(), metadata.get(own, ""))
    return metadata

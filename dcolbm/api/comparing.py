"""Asking how a result differs with the metadata."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from dcolbm.export.files import save_comparison
from dcolbm.export.folder import check_free
from dcolbm.keywords import takes
from dcolbm.options import CompareOptions
from dcolbm.pipeline.comparing import compare_result, merged_metadata
from dcolbm.report.notebook import comparison_html
from dcolbm.results.comparison import ComparisonResult
from dcolbm.results.result import Result
from dcolbm.results.stored import opened


class Comparison(ComparisonResult):
    """How a model's types, blocks and shares of reads differ with the metadata.

    Attributes
    ----------
    tests : pandas.DataFrame
        A row for each column: its `p_value`, how it was compared, and what it is confounded with.
    effects : pandas.DataFrame
        A row for each group and value: counts, and the `effect` with its interval and `q_value`.
    study_effects : pandas.DataFrame
        The same in each study, where effects were pooled.
    recurrence, types_by_study : pandas.DataFrame
        With a study column: whether each type recurs, and its count and profile in each study.
    """

    def _repr_html_(self) -> str:
        return comparison_html(self)


@takes(CompareOptions)
def compare(
    model: Result | str | Path,
    out: str | Path | None = None,
    *,
    overwrite: bool = False,
    **options: Any,
) -> Comparison:
    """Test how types, blocks and shares of reads differ with columns, and say which types recur.

    `subject` and `study` are by default those of the fit.

    Parameters
    ----------
    model : Model | str | Path
        A model, or the folder of a result.
    out : str | Path, optional
        A folder for the tables and a report.
    overwrite : bool, default False
        Replace an earlier result in `out`.
    {options}

    Returns
    -------
    Comparison

    Examples
    --------
    >>> truth = dcolbm.simulate("table.tsv", samples=200, studies=2, study_effect=1, seed=1)
    >>> model = dcolbm.fit("table.tsv", metadata=truth / "metadata.tsv")
    >>> bool(dcolbm.compare(model, by="study").tests["p_value"][0] < 0.001)
    True
    """
    model = opened(model)
    asked = model.record.provenance.settings.completing(CompareOptions.of(options))
    if out is not None:
        check_free(out, overwrite, for_model=False)
    described = replace(model, metadata=merged_metadata(model, asked.metadata))
    found = Comparison(**compare_result(described, asked).tables)
    if out is not None:
        save_comparison(described, found, asked, Path(out), overwrite)
    return found

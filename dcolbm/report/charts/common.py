"""What the charts of a fit share."""

from dcolbm import tuning
from dcolbm.analysis.descriptions import BlockDescriptions, short
from dcolbm.analysis.groupings import Grouping
from dcolbm.data.variables import Variable, variable
from dcolbm.errors import InputError
from dcolbm.io.metadata import find_column
from dcolbm.report.chart import Chart

By = str | Variable | None  # a metadata column


def column_of(fit: BlockDescriptions, by: str | Variable) -> Variable:
    metadata = fit.model.metadata
    if isinstance(by, Variable):
        return by
    if not len((column := variable(metadata[find_column(metadata, by)])).values):
        raise InputError(f"no fitted sample has a value of {column.name}")
    return column


def grouping(fit: BlockDescriptions, level: str | None, by: By) -> Grouping:
    """By the column, if there is one."""
    groups = fit.level(level).grouping
    return groups if by is None else Grouping.of(column_of(fit, by), tuning.CATEGORIES_SHOWN)


def taxon_block_labels(fit: BlockDescriptions) -> list[str]:
    return [f"{short(block['name'])} ({block['number']})" for block in fit.taxon_blocks]


def raw(chart: Chart, fit: BlockDescriptions) -> Chart:
    """A chart of the table as it was given. It says so if the model is adjusted."""
    return chart.noting(
        (column := fit.model.record.adjusted_for) and f"raw: not adjusted for {column}"
    )


def adjusted(chart: Chart, fit: BlockDescriptions) -> Chart:
    """A chart of the model. It says so if that is adjusted."""
    return chart.noting((column := fit.model.record.adjusted_for) and f"adjusted for {column}")

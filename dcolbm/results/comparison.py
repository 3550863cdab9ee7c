"""The answer to a comparison."""

from dataclasses import dataclass, field

import pandas as pd

from dcolbm.results.tables import Tables

THE_REST = "the rest"  # what a category is compared with, if not with one other


@dataclass(frozen=True, eq=False, repr=False)
class ComparisonResult(Tables):
    """A table that was not asked for is empty."""

    tests: pd.DataFrame = field(default_factory=pd.DataFrame)
    effects: pd.DataFrame = field(default_factory=pd.DataFrame)
    study_effects: pd.DataFrame = field(default_factory=pd.DataFrame)
    recurrence: pd.DataFrame = field(default_factory=pd.DataFrame)
    types_by_study: pd.DataFrame = field(default_factory=pd.DataFrame)

    def __repr__(self) -> str:
        return f"<dcolbm.Comparison: {', '.join(self.tables)}>"

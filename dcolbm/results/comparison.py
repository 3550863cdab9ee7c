"""The answer to a comparison."""

from dataclasses import dataclass, field, fields

import pandas as pd

THE_REST = "the rest"  # what a category is compared with, if not with one other


@dataclass(frozen=True, eq=False, repr=False)
class ComparisonResult:
    """A table that was not asked for is empty."""

    tests: pd.DataFrame = field(default_factory=pd.DataFrame)
    effects: pd.DataFrame = field(default_factory=pd.DataFrame)
    study_effects: pd.DataFrame = field(default_factory=pd.DataFrame)
    recurrence: pd.DataFrame = field(default_factory=pd.DataFrame)
    types_by_study: pd.DataFrame = field(default_factory=pd.DataFrame)

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Those that were asked for, by the names of their files."""
        every = {each.name: getattr(self, each.name) for each in fields(self)}
        return {name: table for name, table in every.items() if table.shape[1]}

    def __repr__(self) -> str:
        return f"<dcolbm.Comparison: {', '.join(self.tables)}>"

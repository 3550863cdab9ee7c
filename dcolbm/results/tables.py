"""An answer that is a set of tables."""

import pandas as pd


class Tables:
    """Its attributes that are DataFrames. One that it does not have is empty."""

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Those that it has, by the names of their files."""
        return {
            name: table
            for name, table in vars(self).items()
            if isinstance(table, pd.DataFrame) and table.shape[1]
        }

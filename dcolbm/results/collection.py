"""A fitted collection: a model for each group of tables."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from dcolbm.results.model import Model


@dataclass(frozen=True, eq=False, repr=False)
class Collection:
    """`models[k]` is the joint fit of the tables `summary["groups"][k]`."""

    models: list[Model]
    summary: dict[str, Any]

    def __repr__(self) -> str:
        sizes = [len(group) for group in self.groups]
        return f"<dcolbm.Collection: {self.summary['model']}, groups of {sizes} tables>"

    @property
    def groups(self) -> list[list[str]]:
        return list(self.summary["groups"])

    @property
    def samples(self) -> pd.DataFrame:
        """Block numbers mean the same only within a `group`."""
        return self._stacked("samples")

    @property
    def taxa(self) -> pd.DataFrame:
        return self._stacked("taxa")

    @property
    def blocks(self) -> pd.DataFrame:
        return self._stacked("blocks")

    @property
    def proportions(self) -> pd.DataFrame:
        """The share of each table's taxa, and of its samples, in each block."""
        shares = [
            frame.groupby(["group", "table"])["block"]
            .value_counts(normalize=True, sort=False)
            .reset_index()
            .assign(axis=axis)
            for axis, frame in (("taxa", self.taxa), ("samples", self.samples))
        ]
        return pd.concat(shares)[["group", "table", "axis", "block", "proportion"]]

    @property
    def dissimilarities(self) -> pd.DataFrame:
        """Between the tables, under the joint fit of them all."""
        names = self.summary["tables"]
        return pd.DataFrame(self.summary["dissimilarities"], pd.Index(names, name="table"), names)

    def save(self, out: str | Path, overwrite: bool = False, report: bool = True) -> None:
        """Write the collection's files, and a folder for each group: all of them, or none."""
        from dcolbm.results.files import save_collection

        save_collection(self, Path(out), overwrite, report)

    def _stacked(self, name: str) -> pd.DataFrame:
        frames = [getattr(model, name).assign(group=k) for k, model in enumerate(self.models, 1)]
        return pd.concat(frames, ignore_index=True)

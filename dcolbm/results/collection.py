"""A fitted collection: a model for each group of tables."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

import pandas as pd

from dcolbm.results.record import CollectionRecord
from dcolbm.results.result import Result

R = TypeVar("R", bound=Result, covariant=True)


@dataclass(frozen=True, eq=False, repr=False)
class CollectionResult(Generic[R]):
    """`models[k]` is the joint fit of the tables `groups[k]`."""

    models: Sequence[R]
    record: CollectionRecord

    def __repr__(self) -> str:
        sizes = [len(group) for group in self.groups]
        return f"<dcolbm.Collection: {self.models[0].record.model}, groups of {sizes} tables>"

    @property
    def groups(self) -> list[list[str]]:
        """The names of each group's tables."""
        return [list(model.record.studies or ()) for model in self.models]

    @property
    def bicl(self) -> float:
        """Summed over the groups."""
        return sum(model.record.bicl for model in self.models)

    @cached_property
    def summary(self) -> dict[str, Any]:
        """What `summary.json` holds."""
        records = [model.record for model in self.models]
        return {
            **self.models[0].law_summary(),
            "criterion": records[0].criterion,
            "elbo": sum(record.elbo for record in records),
            "bicl": self.bicl,
            "icl": sum(record.icl for record in records),
            "converged": all(record.converged for record in records),
            "model": records[0].model,
            "density": records[0].density,
            "groups": self.groups,
            "group_blocks": [list(model.sums.shape) for model in self.models],
            "group_types": [model.summary["sample_types"] for model in self.models],
            "group_structure": [record.structure for record in records],
            "group_bicl": [record.bicl for record in records],
            **asdict(records[0].provenance),
            **self.record.summary(),
        }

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
    def types(self) -> pd.DataFrame:
        frames = [model.types.assign(group=k) for k, model in enumerate(self.models, 1)]
        return pd.concat(frames, ignore_index=True)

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
        names = self.record.tables
        return pd.DataFrame(self.record.dissimilarities, pd.Index(names, name="table"), names)

    def _stacked(self, name: str) -> pd.DataFrame:
        frames = [getattr(model, name).assign(group=k) for k, model in enumerate(self.models, 1)]
        stacked = pd.concat(frames, ignore_index=True)
        # `group` stays where release 0.1.0 has it, and what has come since is at its right.
        newer = ("type", "richness", "shannon", "share", "fold_change")
        last = [name for name in stacked if name in newer or name.endswith("_stability")]
        return stacked[[*stacked.columns.drop(last), *last]]

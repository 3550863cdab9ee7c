"""What is known of taxa and samples besides their counts, and how a store keeps it.

It is kept as given and joined when read, so that it also describes batches that come later.
"""

import uuid
from dataclasses import asdict, dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm.io.metadata import id_candidates
from dcolbm.io.orientation import Known
from dcolbm.io.tree import Tree
from dcolbm.store.groups import Group


@dataclass(frozen=True, eq=False)
class Annotations:
    """Later entries go before earlier ones where both speak."""

    taxonomies: list[pd.Series] = field(default_factory=list)
    trees: list[Tree] = field(default_factory=list)
    metadata: list[pd.DataFrame] = field(default_factory=list)

    def __add__(self, later: "Annotations") -> "Annotations":
        return Annotations(
            self.taxonomies + later.taxonomies,
            self.trees + later.trees,
            self.metadata + later.metadata,
        )

    def has(self, entry: object) -> bool:
        return any(entry is each for each in (*self.taxonomies, *self.trees, *self.metadata))

    def known(self) -> Known:
        """The ids that these name, as evidence of a table's orientation."""
        taxa = [each.index for each in self.taxonomies] + [
            tree.names[tree.tips] for tree in self.trees
        ]
        samples = [ids for frame in self.metadata for ids in id_candidates(frame).values()]
        return Known(set().union(*taxa), set().union(*samples))

    def write(self, location: str) -> list[Group]:
        """A group for each, whose path begins with its kind."""
        arrays = [
            *(
                (
                    "taxonomy",
                    {"taxa": each.index.to_numpy(object), "lineages": each.to_numpy(object)},
                )
                for each in self.taxonomies
            ),
            *(("tree", asdict(tree)) for tree in self.trees),
            *(("metadata", frame_arrays(frame)) for frame in self.metadata),
        ]
        return [
            Group.write(location, f"annotations/{kind}-{uuid.uuid4().hex}", each)
            for kind, each in arrays
        ]

    @classmethod
    def read(cls, location: str, groups: list[Group]) -> "Annotations":
        def of(kind: str) -> list[Group]:
            return [group for group in groups if group.path.startswith(f"annotations/{kind}-")]

        taxonomies = (group.read_all(location) for group in of("taxonomy"))
        return cls(
            [pd.Series(each["lineages"], each["taxa"], object) for each in taxonomies],
            [Tree(**group.read_all(location)) for group in of("tree")[-1:]],
            [read_frame(location, group) for group in of("metadata")],
        )


def frame_arrays(frame: pd.DataFrame) -> dict[str, NDArray]:
    return {"metadata": frame.to_numpy(object), "metadata_columns": np.array(frame.columns, object)}


def read_frame(location: str, group: Group) -> pd.DataFrame:
    columns = group.read(location, "metadata_columns")
    return pd.DataFrame(group.read(location, "metadata"), columns=columns, dtype=object)

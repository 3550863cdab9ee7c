"""How a store keeps taxonomies, trees and metadata: as they were given."""

import uuid
from dataclasses import asdict

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm.data.annotations import Annotations
from dcolbm.io.tree import Tree
from dcolbm.store.groups import Group


def write_annotations(location: str, annotations: Annotations) -> list[Group]:
    """A group for each, whose path begins with its kind."""
    arrays = [
        ("taxonomy", {"taxa": each.index.to_numpy(object), "lineages": each.to_numpy(object)})
        for each in annotations.taxonomies
    ]
    arrays += [("tree", asdict(tree)) for tree in annotations.trees]
    arrays += [("metadata", frame_arrays(frame)) for frame in annotations.metadata]
    return [
        Group.write(location, f"annotations/{kind}-{uuid.uuid4().hex}", each)
        for kind, each in arrays
    ]


def read_annotations(location: str, groups: list[Group]) -> Annotations:
    def of(kind: str) -> list[Group]:
        return [group for group in groups if group.path.startswith(f"annotations/{kind}-")]

    taxonomies = (group.read_all(location) for group in of("taxonomy"))
    return Annotations(
        [pd.Series(each["lineages"], each["taxa"], object) for each in taxonomies],
        [Tree(**group.read_all(location)) for group in of("tree")[-1:]],
        [read_frame(location, group) for group in of("metadata")],
    )


def frame_arrays(frame: pd.DataFrame) -> dict[str, NDArray]:
    return {"metadata": frame.to_numpy(object), "metadata_columns": np.array(frame.columns, object)}


def frame_of(arrays: dict[str, NDArray]) -> pd.DataFrame:
    return pd.DataFrame(arrays["metadata"], columns=arrays["metadata_columns"], dtype=object)


def read_frame(location: str, group: Group) -> pd.DataFrame:
    return frame_of({name: group.read(location, name) for name in ("metadata", "metadata_columns")})

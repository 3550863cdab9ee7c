"""How a store keeps its taxonomy, its tree and its metadata. A group's path tells its kind."""

from dataclasses import asdict, dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm.data.annotations import Annotations
from dcolbm.io.tree import Tree
from dcolbm.store.groups import Group, checksums
from dcolbm.store.segments import Write
from dcolbm.store.sheets import Stack, stacked


@dataclass(frozen=True, eq=False)
class StoredAnnotations:
    taxonomies: list[pd.Series] = field(default_factory=list)
    trees: list[Tree] = field(default_factory=list)
    stacks: list[Stack] = field(default_factory=list)

    @classmethod
    def read(cls, location: str, groups: list[Group]) -> Self:
        def of(kind: str) -> list[Group]:
            return [group for group in groups if group.path.startswith(f"annotations/{kind}-")]

        taxonomies = (group.read_all(location) for group in of("taxonomy"))
        return cls(
            [pd.Series(each["lineages"], each["taxa"], object) for each in taxonomies],
            [Tree(**group.read_all(location)) for group in of("tree")[-1:]],
            [_stack(group.read_all(location)) for group in of("metadata")],
        )

    @property
    def in_force(self) -> Annotations:
        return Annotations(self.taxonomies, self.trees, [stack.frame for stack in self.stacks])

    def updated(self, given: Annotations, file: str, samples: pd.DataFrame) -> "StoredAnnotations":
        """With what is `given`, and without what that outdates. `file` is the metadata's."""
        taxonomies, stacks = self.taxonomies + given.taxonomies, self.stacks
        if len(taxonomies) > 1:
            taxonomies = [pd.concat(taxonomies).groupby(level=0, sort=False).last()]
        for frame in given.metadata:
            stacks = stacked(stacks, Stack.of(frame, file), samples)
        return StoredAnnotations(taxonomies, (self.trees + given.trees)[-1:], stacks)

    def compacted(self, samples: pd.DataFrame) -> "StoredAnnotations":
        """The same in effect, without what is hidden. Version 1 kept all that it was given."""
        stacks: list[Stack] = []
        for stack in self.stacks:
            stacks = stacked(stacks, stack, samples, revising=False)
        return replace(self, stacks=stacks).updated(Annotations(), "", samples)

    def written(self, earlier: list[Group], write: Write) -> list[Group]:
        """Their groups. What one of the `earlier` groups holds is not written again."""
        contents = [
            ("taxonomy", {"taxa": each.index.to_numpy(object), "lineages": each.to_numpy(object)})
            for each in self.taxonomies
        ]
        contents += [("tree", asdict(tree)) for tree in self.trees]
        contents += [("metadata", _stack_arrays(stack)) for stack in self.stacks]
        groups = []
        for kind, arrays in contents:
            sums = checksums(arrays)
            same = next((group for group in earlier if group.checksums == sums), None)
            groups.append(same or write(f"annotations/{kind}-{{}}", arrays))
        return groups


def frame_arrays(frame: pd.DataFrame) -> dict[str, NDArray]:
    return {"metadata": frame.to_numpy(object), "metadata_columns": np.array(frame.columns, object)}


def frame_of(arrays: dict[str, NDArray]) -> pd.DataFrame:
    return pd.DataFrame(arrays["metadata"], columns=arrays["metadata_columns"], dtype=object)


def _stack_arrays(stack: Stack) -> dict[str, NDArray]:
    return frame_arrays(stack.frame) | {"sheets": stack.sheets, "files": stack.files}


def _stack(arrays: dict[str, NDArray]) -> Stack:
    frame = frame_of(arrays)
    return Stack(frame, arrays["sheets"], arrays["files"]) if "files" in arrays else Stack.of(frame)

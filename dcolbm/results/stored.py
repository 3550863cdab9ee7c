"""`model.zarr`: all of a model, versioned and checksummed. docs/formats.md has its layout."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import zarr
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dcolbm.errors import InputError
from dcolbm.io.tree import Tree
from dcolbm.model.laws import LAWS
from dcolbm.results.axis import Axis
from dcolbm.results.collection import Collection
from dcolbm.results.model import Model, Scales
from dcolbm.results.portrait import Portrait
from dcolbm.store.annotations import frame_arrays, read_frame
from dcolbm.store.groups import Group

FORMAT, VERSION = "dcolbm-model", 1
_AXIS = ("nodes", "labels", "numbers", "proportions")


def write_model(model: Model, folder: Path) -> None:
    scales = model.scales
    groups = {
        "blocks": {"sums": model.sums, "exposure": model.exposure},
        "scales": {
            name: getattr(scales, name)
            for name in ("weights", "sample_margins", "studies", "log_densities")
        },
        "scales/margins": _sparse_arrays(scales.margins),
        "portrait": vars(model.portrait),
        "metadata": frame_arrays(model.metadata),
        **{f"tables/{name}": _columns(table) for name, table in model.tables.items()},
    }
    for name, axis in (("taxa", model.taxon_axis), ("samples", model.sample_axis)):
        groups[name] = {part: getattr(axis, part) for part in _AXIS}
        groups[f"{name}/memberships"] = _sparse_arrays(axis.memberships)
        groups[f"{name}/ids"], groups[f"{name}/facts"] = _columns(axis.ids), _columns(axis.facts)
    if model.ancestry:
        tree, leaves = model.ancestry
        groups["tree"] = {"parents": tree.parents, "lengths": tree.lengths, "leaves": leaves}
    root = zarr.create_group(folder)
    written = [Group.write(str(folder), path, arrays) for path, arrays in groups.items()]
    root.update_attributes(
        {
            "format": FORMAT,
            "version": VERSION,
            "law": {"name": model.law.name, **asdict(model.law)},
            "summary": model.summary,
            "checksums": {group.path: group.checksums for group in written},
        }
    )


def load(path: str | Path) -> Model | Collection:
    """What a result's folder holds: a model, or a collection of them."""
    if not Path(path, "group_1").is_dir():
        return load_model(path)
    summary = json.loads(Path(path, "summary.json").read_text())
    folders = (Path(path, f"group_{k + 1}") for k in range(len(summary["groups"])))
    return Collection([load_model(folder) for folder in folders], summary)


def load_model(path: str | Path) -> Model:
    """The model in a result's folder, or in its `model.zarr`."""
    path = Path(path).resolve()  # A link such as `latest` may move on while it is read.
    folder = Path(path, "model.zarr") if Path(path, "model.zarr").is_dir() else Path(path)
    if Path(path, "group_1").is_dir():
        raise InputError(f"{path} is a collection: name one of its groups, such as {path}/group_1")
    try:
        record: dict[str, Any] = json.loads((folder / "zarr.json").read_bytes())["attributes"]
        if record["format"] != FORMAT:
            raise KeyError("format")
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"{path} is not a dcolbm result: it has no readable model.zarr") from error
    if record["version"] > VERSION:
        raise InputError(f"{path} was written by a newer dcolbm: upgrade to open it")

    def read(group: str) -> dict[str, NDArray]:
        return Group(group, record["checksums"][group]).read_all(str(folder))

    def matrix(group: str) -> csr_array:
        arrays = read(group)
        return csr_array(
            (arrays["data"], arrays["indices"], arrays["indptr"]), tuple(arrays["shape"])
        )

    def axis(name: str) -> Axis:
        ids, facts = (pd.DataFrame(read(f"{name}/{part}")) for part in ("ids", "facts"))
        return Axis(ids, facts, memberships=matrix(f"{name}/memberships"), **read(name))

    ancestry = None
    if "tree" in record["checksums"]:
        tree = read("tree")
        names = np.full(len(tree["parents"]), "", object)
        ancestry = Tree(tree["parents"], tree["lengths"], names), tree["leaves"]
    tables = [group for group in record["checksums"] if group.startswith("tables/")]
    return Model(
        LAWS[record["law"].pop("name")](**record["law"]),
        axis("taxa"),
        axis("samples"),
        scales=Scales(margins=matrix("scales/margins"), **read("scales")),
        summary=record["summary"],
        tables={group.removeprefix("tables/"): pd.DataFrame(read(group)) for group in tables},
        metadata=read_frame(str(folder), Group("metadata", record["checksums"]["metadata"])),
        portrait=Portrait(**read("portrait")),
        ancestry=ancestry,
        **read("blocks"),
    )


def _sparse_arrays(matrix: csr_array) -> dict[str, NDArray]:
    parts = {name: getattr(matrix, name) for name in ("data", "indices", "indptr")}
    return parts | {"shape": np.array(matrix.shape)}


def _columns(frame: pd.DataFrame) -> dict[str, NDArray]:
    return {name: np.asarray(column) for name, column in frame.items()}

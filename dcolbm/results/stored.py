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
from dcolbm.model.laws import LAWS
from dcolbm.results.axis import Axis
from dcolbm.results.model import Model
from dcolbm.store.groups import Group

FORMAT, VERSION = "dcolbm-model", 1
_PARAMETERS = ("sums", "exposure", "margins", "weights")


def write_model(model: Model, folder: Path) -> None:
    groups = {
        "parameters": {name: getattr(model, name) for name in _PARAMETERS},
        "path": _columns(model.path),
    }
    for name, axis in (("taxa", model.taxon_axis), ("samples", model.sample_axis)):
        groups[name] = {
            **{part: getattr(axis, part) for part in ("nodes", "labels", "numbers")},
            **{part: getattr(axis.memberships, part) for part in ("data", "indices", "indptr")},
        }
        groups[f"{name}/ids"], groups[f"{name}/facts"] = _columns(axis.ids), _columns(axis.facts)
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


def load(path: str | Path) -> Model:
    """The model in a result's folder, or in its `model.zarr`."""
    folder = Path(path, "model.zarr") if Path(path, "model.zarr").is_dir() else Path(path)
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

    def axis(name: str) -> Axis:
        arrays = read(name)
        parts = (arrays.pop("data"), arrays.pop("indices"), arrays.pop("indptr"))
        memberships = csr_array(parts, (len(arrays["labels"]), len(arrays["numbers"])))
        ids, facts = (pd.DataFrame(read(f"{name}/{part}")) for part in ("ids", "facts"))
        return Axis(ids, facts, memberships=memberships, **arrays)

    law = LAWS[record["law"].pop("name")](**record["law"])
    return Model(
        law,
        axis("taxa"),
        axis("samples"),
        summary=record["summary"],
        path=pd.DataFrame(read("path")),
        **read("parameters"),
    )


def _columns(frame: pd.DataFrame) -> dict[str, NDArray]:
    return {name: np.asarray(column) for name, column in frame.items()}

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

from dcolbm.data.covariates import SampleCoding
from dcolbm.data.terms import ColumnTerms, DistanceTerms
from dcolbm.errors import InputError
from dcolbm.io.atomic import atomic
from dcolbm.io.names import Names
from dcolbm.io.tree import Tree
from dcolbm.model.binned import BinnedLaw, BinnedTotals
from dcolbm.model.calibration import Calibration
from dcolbm.model.encoder import Encoder
from dcolbm.model.laws import LAWS
from dcolbm.model.stability import Stability
from dcolbm.results.abundances import Abundances, CommonTaxa
from dcolbm.results.axis import Axis
from dcolbm.results.collection import CollectionResult
from dcolbm.results.covariates import SampleCovariates
from dcolbm.results.heatmap import HeatmapSummary, Specimens
from dcolbm.results.map import LatentMap
from dcolbm.results.migration import Arrays, from_version_1
from dcolbm.results.record import CollectionRecord, FitRecord
from dcolbm.results.result import Result, Scales
from dcolbm.results.types import Types
from dcolbm.store.annotations import frame_arrays, frame_of
from dcolbm.store.groups import Group

FORMAT, VERSION = "dcolbm-model", 2
_AXIS = ("nodes", "filtered", "labels", "numbers", "proportions")
_TYPES = ("of_block", "numbers", "separations")
_ABUNDANCES = ("shares", "richness", "shannon")
_MAP = ("samples", "taxa", "sample_totals", "taxon_totals", "translations", "explained")
_SCALES = ("sample_margins", "sample_weights", "studies", "log_densities")


def write_model(model: Result, folder: Path) -> None:
    calibration, scales = model.calibration, model.scales
    groups: Arrays = {
        "blocks": {"sums": model.sums, "exposure": model.exposure},
        "scales": {name: getattr(scales, name) for name in _SCALES},
        "scales/margins": _sparse_arrays(scales.margins),
        "portrait": vars(model.heatmap),
        "metadata": frame_arrays(model.metadata),
        **{f"tables/{name}": _columns(table) for name, table in model.tables.items()},
    }
    groups["scales"]["weights"] = calibration.taxon_weights
    for name, axis in (("taxa", model.taxon_axis), ("samples", model.sample_axis)):
        groups[name] = {part: getattr(axis, part) for part in _AXIS}
        groups[f"{name}/stability"] = vars(axis.stability)
        groups[f"{name}/memberships"] = _sparse_arrays(axis.memberships)
        groups[f"{name}/ids"], groups[f"{name}/facts"] = _columns(axis.ids), _columns(axis.facts)
    if binned := model.binned:
        totals = {"sums": binned.sums, "exposure": binned.exposure}
        groups["blocks/classes"] = totals | {"exposures": binned.law.exposures}
    if model.typing:
        groups["types"] = {part: getattr(model.typing, part) for part in _TYPES}
        groups["types/stability"] = vars(model.typing.stability)
    if reads := model.abundances:
        groups["abundances"] = {part: getattr(reads, part) for part in _ABUNDANCES}
        groups["abundances/common"] = vars(reads.common)
    if latent := model.latent:
        groups["map"] = {part: getattr(latent, part) for part in _MAP}
        groups["map/encoder"] = vars(latent.encoder)
    if specimens := model.specimens:
        groups["specimens"] = {"samples": specimens.samples}
        groups["specimens/shares"] = _sparse_arrays(specimens.shares)
    if model.ancestry:
        tree, leaves = model.ancestry
        groups["tree"] = {"parents": tree.parents, "lengths": tree.lengths, "leaves": leaves}
    columns = []
    if covariates := model.covariates:
        columns = [asdict(each) for each in covariates.coding.columns]
        groups["covariates"] = {
            "coefficients": covariates.coefficients,
            "blocks": covariates.blocks,
        }
        if covariates.coding.distances:
            groups["covariates/distances"] = vars(covariates.coding.distances)
    root = zarr.create_group(folder)
    written = [Group.write(str(folder), path, arrays) for path, arrays in groups.items()]
    law = {"name": model.law.name, **asdict(model.law)}
    root.update_attributes(
        {
            "format": FORMAT,
            "version": VERSION,
            "law": law | {"reference_depth": calibration.reference_depth},
            "summary": model.own_summary(),
            "notes": model.record.notes,
            "names": model.names,
            "map_depth": model.latent and model.latent.reference_depth,
            "covariate_columns": columns,
            "checksums": {group.path: group.checksums for group in written},
        }
    )


def write_names(names: Names, result: Path) -> None:
    """Into the model in a result's folder, of which nothing else changes."""
    path = result / "model.zarr" / "zarr.json"
    stored = json.loads(path.read_bytes())
    stored["attributes"]["names"] = names
    with atomic(path) as staged:
        staged.write_text(json.dumps(stored, indent=2))


def is_collection(path: str | Path) -> bool:
    return Path(path, "group_1").is_dir()


def read_collection(path: str | Path) -> CollectionResult[Result]:
    try:
        summary = json.loads(Path(path, "summary.json").read_bytes())
        record, n_groups = CollectionRecord.of_summary(summary), len(summary["groups"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is not a whole collection: it has no readable summary") from error
    models = [read_model(Path(path, f"group_{k + 1}")) for k in range(n_groups)]
    return CollectionResult(models, record)


def opened(model: Result | str | Path) -> Result:
    return model if isinstance(model, Result) else read_model(model)


def read_model(path: str | Path) -> Result:
    """The model in a result's folder, or in its `model.zarr`."""
    path = Path(path).resolve()  # A link such as `latest` may move on while it is read.
    folder = path / "model.zarr" if (path / "model.zarr").is_dir() else path
    if is_collection(path):
        raise InputError(f"{path} is a collection: name one of its groups, such as {path}/group_1")
    try:
        attributes: dict[str, Any] = json.loads((folder / "zarr.json").read_bytes())["attributes"]
        if attributes["format"] != FORMAT:
            raise KeyError("format")
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"{path} is not a dcolbm result: it has no readable model.zarr") from error
    if attributes["version"] > VERSION:
        raise InputError(f"{path} was written by a newer dcolbm: upgrade to open it")
    groups = {
        name: Group(name, checksums).read_all(str(folder))
        for name, checksums in attributes["checksums"].items()
    }
    if attributes["version"] == 1:
        from_version_1(attributes, groups)
    return _model(attributes, groups)


def _model(attributes: dict[str, Any], groups: Arrays) -> Result:
    def stability_of(name: str) -> Stability:
        return Stability(**groups[f"{name}/stability"])

    def axis(name: str) -> Axis:
        ids, facts = (pd.DataFrame(groups[f"{name}/{part}"]) for part in ("ids", "facts"))
        memberships, stability = _sparse(groups[f"{name}/memberships"]), stability_of(name)
        return Axis(ids, facts, memberships=memberships, stability=stability, **groups[name])

    law, scales = attributes["law"], groups["scales"]
    kind, depth = LAWS[law.pop("name")], law.pop("reference_depth")
    ancestry = None
    if tree := groups.get("tree"):
        names = np.full(len(tree["parents"]), "", object)
        ancestry = Tree(tree["parents"], tree["lengths"], names), tree["leaves"]
    covariates = None
    if "covariates" in groups:
        distances = groups.get("covariates/distances")
        columns = [ColumnTerms(**each) for each in attributes["covariate_columns"]]
        coding = SampleCoding(columns, DistanceTerms(**distances) if distances else None)
        covariates = SampleCovariates(coding, **groups["covariates"])
    binned = None
    if classes := groups.get("blocks/classes"):
        binned = BinnedTotals(BinnedLaw(law["shape"], classes.pop("exposures")), **classes)
    summary, reads, latent = attributes["summary"], None, None
    if "abundances" in groups:
        common = CommonTaxa(**groups["abundances/common"])
        reads = Abundances(
            **groups["abundances"], common_depth=summary["common_depth"], common=common
        )
    if "map" in groups:
        latent = LatentMap(
            **groups["map"],
            reference_depth=attributes["map_depth"],
            tree_share=summary["map_tree_share"],
            encoder=Encoder(**groups["map/encoder"]),
        )
    specimens = None
    if "specimens" in groups:
        specimens = Specimens(**groups["specimens"], shares=_sparse(groups["specimens/shares"]))
    return Result(
        calibration=Calibration(kind(**law), depth, scales.pop("weights")),
        taxon_axis=axis("taxa"),
        sample_axis=axis("samples"),
        sums=groups["blocks"]["sums"],
        exposure=groups["blocks"]["exposure"],
        scales=Scales(margins=_sparse(groups["scales/margins"]), **scales),
        record=FitRecord.of_summary(summary, attributes["notes"]),
        tables={
            name.removeprefix("tables/"): pd.DataFrame(columns)
            for name, columns in groups.items()
            if name.startswith("tables/")
        },
        metadata=frame_of(groups["metadata"]),
        heatmap=HeatmapSummary(**groups["portrait"]),
        ancestry=ancestry,
        covariates=covariates,
        binned=binned,
        abundances=reads,
        latent=latent,
        specimens=specimens,
        names=attributes.get("names", {}),
        typing=Types(**groups["types"], stability=stability_of("types"))
        if "types" in groups
        else None,
    )


def _sparse_arrays(matrix: csr_array) -> dict[str, NDArray]:
    parts = {name: getattr(matrix, name) for name in ("data", "indices", "indptr")}
    return parts | {"shape": np.array(matrix.shape)}


def _sparse(arrays: dict[str, NDArray]) -> csr_array:
    return csr_array((arrays["data"], arrays["indices"], arrays["indptr"]), tuple(arrays["shape"]))


def _columns(frame: pd.DataFrame) -> dict[str, NDArray]:
    return {name: np.asarray(column) for name, column in frame.items()}

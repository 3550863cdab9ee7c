"""Co-clustering of microbiome count tables with latent block models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from dcolbm.api.assigning import assign as assign
    from dcolbm.api.collections import collection as collection
    from dcolbm.api.exporting import export_biom as export_biom
    from dcolbm.api.fitting import fit as fit
    from dcolbm.api.info import info as info
    from dcolbm.api.inputs import ingest as ingest
    from dcolbm.api.inputs import open_store as open_store
    from dcolbm.errors import InputError as InputError
    from dcolbm.estimator import LatentBlockModel as LatentBlockModel
    from dcolbm.results.collection import Collection as Collection
    from dcolbm.results.model import Model as Model
    from dcolbm.results.stored import load as load
    from dcolbm.service.step import update as update
    from dcolbm.simulation.write import simulate as simulate
    from dcolbm.store.store import Store as Store
    from dcolbm.store.upkeep import verify as verify
    from dcolbm.store.upkeep import withdraw as withdraw

# Each name is imported on first use, so that `dcolbm --help` loads no heavy library.
_HOMES = {
    "collection": "api.collections",
    "Collection": "results.collection",
    "assign": "api.assigning",
    "update": "service.step",
    "verify": "store.upkeep",
    "withdraw": "store.upkeep",
    "export_biom": "api.exporting",
    "LatentBlockModel": "estimator",
    "fit": "api.fitting",
    "info": "api.info",
    "ingest": "api.inputs",
    "open_store": "api.inputs",
    "InputError": "errors",
    "Model": "results.model",
    "load": "results.stored",
    "simulate": "simulation.write",
    "Store": "store.store",
}
__all__ = [name for name in _HOMES if name != "LatentBlockModel"]  # which needs an extra


def __getattr__(name: str) -> Any:
    if name == "figures":
        return import_module("dcolbm.figures")
    if name not in _HOMES:
        raise AttributeError(f"module 'dcolbm' has no attribute {name!r}")
    return getattr(import_module(f"dcolbm.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*_HOMES, "figures", "__version__"]

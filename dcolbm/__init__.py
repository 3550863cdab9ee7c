"""Co-clustering of microbiome count tables with latent block models."""

from importlib import import_module
from typing import Any

from dcolbm.version import __version__ as __version__

# Each name is imported on first use, so that `dcolbm --help` loads no heavy library. Editors find
# them in `__init__.pyi`.
_HOMES = {
    "fit": "api.fitting",
    "collection": "api.fitting",
    "assign": "api.assigning",
    "export_biom": "api.assigning",
    "compare": "api.comparing",
    "Comparison": "api.comparing",
    "dynamics": "api.dynamics",
    "Dynamics": "api.dynamics",
    "fit_cognitive_map": "api.dynamics",
    "CognitiveMap": "model.cognitive_map",
    "network": "api.networks",
    "Network": "api.networks",
    "write_report": "api.reporting",
    "load": "api.model",
    "Model": "api.model",
    "Collection": "api.model",
    "info": "api.tables",
    "ingest": "api.tables",
    "open_store": "api.tables",
    "Store": "store.store",
    "verify": "store.upkeep",
    "withdraw": "store.upkeep",
    "update": "service.step",
    "tidy": "service.tidying",
    "simulate": "simulation.write",
    "InputError": "errors",
    "LatentBlockModel": "estimator",
}
__all__ = [name for name in _HOMES if name != "LatentBlockModel"]  # which needs an extra


def __getattr__(name: str) -> Any:
    if name == "figures":
        return import_module("dcolbm.figures")
    if name not in _HOMES:
        raise AttributeError(f"module 'dcolbm' has no attribute {name!r}")
    return getattr(import_module(f"dcolbm.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "figures", "__version__"]

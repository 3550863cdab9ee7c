"""Recording what went into a fit."""

import platform
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from typing import Any

from dcolbm.data.dataset import Dataset
from dcolbm.data.selection import Selection
from dcolbm.io.source import checksum, file_name
from dcolbm.options import SieveOptions, plain
from dcolbm.results.record import Provenance
from dcolbm.store.store import Store
from dcolbm.version import __version__

_LIBRARIES = ("numpy", "scipy", "numba", "zarr", "dask")


def provenance(
    data: Sequence[Any], dataset: Dataset, selection: Selection, options: SieveOptions
) -> Provenance:
    return Provenance(
        filters=selection.steps,
        matches=selection.matches,
        n_missing=dataset.n_missing,
        data=[each.location if isinstance(each, Store) else plain(each) for each in data],
        counts=dataset.counts,
        seed=options.seed,
        options=options.recorded(),
        inputs=[{"batch": batch.name, **batch.source} for batch in dataset.batches],
        other_inputs=[
            {"file": file_name(path), "format": name.replace("_", " "), "sha256": checksum(path)}
            for name, path in options.files().items()
        ],
        versions=_versions(),
    )


@cache
def _versions() -> dict[str, str]:
    own = {"dcolbm": __version__, "python": platform.python_version()}
    return own | {name: version(name) for name in _LIBRARIES}

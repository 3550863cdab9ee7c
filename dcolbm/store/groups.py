"""Zarr groups that are written once and verified on every read.

Zarr reads a missing chunk as zeros, so nothing is trusted without its checksum.
"""

import shutil
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import obstore.store
import zarr
from numpy.typing import NDArray
from obstore.exceptions import BaseError
from zarr.codecs import BloscCodec
from zarr.storage import ObjectStore

from dcolbm import tuning
from dcolbm.errors import StoreError


def is_url(location: str | Path) -> bool:
    return "://" in str(location)


def absolute(location: str | Path) -> str:
    """A location that means the same to a worker with another working directory."""
    return str(location).rstrip("/") if is_url(location) else str(Path(location).resolve())


@lru_cache(maxsize=16)
def backend(location: str) -> Any:
    """The object store at a path or URL. Credentials come from the environment."""
    if is_url(location):
        return obstore.store.from_url(location)
    return obstore.store.LocalStore(location)


def discard(location: str, path: str) -> None:
    """Remove a group that no manifest lists, as far as that can be done."""
    if not is_url(location):
        shutil.rmtree(Path(location, path), ignore_errors=True)
        return
    with suppress(BaseError):
        files = obstore.list(backend(location), path).collect()
        obstore.delete(backend(location), [entry["path"] for entry in files])


def download(store: Any, name: str, target: Path) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("wb") as file:
        file.writelines(obstore.get(store, name).stream())
    return target


class _WritingStore(ObjectStore):
    async def set_if_not_exists(self, key: str, value: Any) -> None:
        """Zarr asks this for every parent of every array, and nearly all of those exist.

        A server may drop the connection as it refuses such a put, and the next is not retried.
        """
        if not await self.exists(key):
            await super().set_if_not_exists(key, value)


@dataclass(frozen=True)
class Group:
    """Where a group lies below a location, and the checksum of each of its arrays."""

    path: str
    checksums: dict[str, int]

    @classmethod
    def write(cls, location: str, path: str, arrays: Mapping[str, NDArray]) -> "Group":
        """Write numbers, or text as arrays of objects."""
        group = zarr.create_group(_WritingStore(backend(location)), path=path)
        for name, array in arrays.items():
            rows = max(1, tuning.ZARR_CHUNK_ELEMENTS // max(1, array[:1].size))
            chunks = tuple(max(1, n) for n in (min(len(array), rows), *array.shape[1:]))
            stored = group.create_array(
                name,
                shape=array.shape,
                dtype=str if array.dtype == object else array.dtype,
                chunks=chunks,
                compressors=BloscCodec(cname="lz4", shuffle="shuffle"),
            )
            if array.size:
                stored[...] = np.ascontiguousarray(array)  # Zarr scrambles text in Fortran order.
        return cls(path, {name: _checksum(array) for name, array in arrays.items()})

    def read(self, location: str, name: str) -> NDArray:
        """One array, or an error that names it."""
        damaged = f"{location}/{self.path}/{name} is missing or damaged"
        try:
            store = ObjectStore(backend(location), read_only=True)
            stored = zarr.open_array(store, path=f"{self.path}/{name}", mode="r", zarr_format=3)
            array = np.asarray(stored[...])
        except MemoryError:
            raise
        except Exception as error:  # Each codec and backend has exceptions of its own.
            raise StoreError(f"{damaged}: {error}") from error
        if array.dtype.kind == "T":
            array = array.astype(object)
        if _checksum(array) != self.checksums[name]:
            raise StoreError(f"{damaged}: its checksum differs from the one recorded")
        return array

    def read_all(self, location: str) -> dict[str, NDArray]:
        return {name: self.read(location, name) for name in self.checksums}


def _checksum(array: NDArray) -> int:
    if array.dtype == object:
        return zlib.crc32("\0".join(array.ravel()).encode())
    return zlib.crc32(np.ascontiguousarray(array).data)

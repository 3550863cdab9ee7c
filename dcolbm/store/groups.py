"""Zarr groups that are written once and verified on every read.

Zarr reads a missing chunk as zeros, so nothing is trusted without its checksum.
"""

import asyncio
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import zarr
from numpy.typing import NDArray
from zarr.api.asynchronous import open_array
from zarr.codecs import BloscCodec
from zarr.core.sync import sync
from zarr.storage import ObjectStore

from dcolbm import tuning
from dcolbm.errors import StoreError, first_line
from dcolbm.store.backend import backend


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
        return cls(path, checksums(arrays))

    def read(self, location: str, name: str) -> NDArray:
        """One array, or an error that names it."""
        return self.read_all(location, [name])[name]

    def read_all(self, location: str, names: Iterable[str] | None = None) -> dict[str, NDArray]:
        """These arrays, or else all. They are asked for at once, as most of the time is waiting."""
        wanted = list(self.checksums if names is None else names)

        async def fetch_all() -> list[NDArray | BaseException]:
            fetches = (_fetch(location, f"{self.path}/{name}") for name in wanted)
            return await asyncio.gather(*fetches, return_exceptions=True)

        found = zip(wanted, sync(fetch_all()), strict=True)
        return {name: self._checked(location, name, array) for name, array in found}

    def _checked(self, location: str, name: str, found: NDArray | BaseException) -> NDArray:
        damaged = f"{location}/{self.path}/{name} is missing or damaged"
        if isinstance(found, MemoryError):
            raise found
        if isinstance(found, BaseException):  # Each codec and backend has exceptions of its own.
            raise StoreError(f"{damaged}: {first_line(found)}") from found
        array = found.astype(object) if found.dtype.kind == "T" else found
        if _checksum(array) != self.checksums[name]:
            raise StoreError(f"{damaged}: its checksum differs from the one recorded")
        return array


async def _fetch(location: str, path: str) -> NDArray:
    store = ObjectStore(backend(location), read_only=True)
    stored = await open_array(store=store, path=path, mode="r", zarr_format=3)
    return np.asarray(await stored.getitem(...))


def checksums(arrays: Mapping[str, NDArray]) -> dict[str, int]:
    return {name: _checksum(array) for name, array in arrays.items()}


def _checksum(array: NDArray) -> int:
    if array.dtype == object:
        return zlib.crc32("\0".join(array.ravel()).encode())
    return zlib.crc32(np.ascontiguousarray(array).data)

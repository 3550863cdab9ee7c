"""What a process may use: memory for the shards it has loaded, and one BLAS thread."""

import ctypes
import platform
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

import psutil
from scipy.sparse import csr_array
from threadpoolctl import ThreadpoolController

# The rest of a process's memory is for its libraries, its task and the shard being loaded.
_CACHE_SHARE = 0.3
_LONG_SECONDS = 0.5


class _Cache:
    """Matrices by key, within a budget of bytes.

    A sweep visits shards in a cycle, where evicting the oldest would miss every time. So a
    newcomer only displaces what has lain unused since the newcomer was last asked for.
    """

    def __init__(self) -> None:
        self.budget = 0.0
        self._lock = threading.Lock()
        self._held: OrderedDict[str, csr_array] = OrderedDict()
        self._asked: dict[str, int] = {}
        self._clock = self._bytes = 0

    def get(self, key: str, load: Callable[[], csr_array]) -> csr_array:
        with self._lock:
            before = self._asked.get(key, 0)
            self._asked[key] = self._clock = self._clock + 1
            if key in self._held:
                self._held.move_to_end(key)
                return self._held[key]
        matrix = load()
        with self._lock:
            room = self.budget - _size(matrix)
            while (
                self._bytes > room and self._held and self._asked[next(iter(self._held))] < before
            ):
                self._bytes -= _size(self._held.popitem(last=False)[1])
            if self._bytes <= room and key not in self._held:
                self._held[key] = matrix
                self._bytes += _size(matrix)
        return matrix

    def clear(self) -> None:
        with self._lock:
            self._held.clear()
            self._asked.clear()
            self._bytes = 0


def _size(matrix: csr_array) -> int:
    return matrix.data.nbytes + matrix.indices.nbytes + matrix.indptr.nbytes


shards = _Cache()
_thread_pools = cache(ThreadpoolController)


@contextmanager
def tidily() -> Iterator[None]:
    """After a long step, hand freed memory back: glibc keeps what lies between live arrays."""
    start = time.monotonic()
    yield
    if time.monotonic() - start > _LONG_SECONDS and platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def release() -> None:
    shards.clear()


@contextmanager
def limited(memory: int | None) -> Iterator[None]:
    """Work within `memory` bytes, and on one BLAS thread, as results must not depend on cores."""
    shards.budget = _CACHE_SHARE * (memory or psutil.virtual_memory().total)
    with _thread_pools().limit(limits=1):
        yield

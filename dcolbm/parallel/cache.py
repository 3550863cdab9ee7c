"""The chunks that a process has loaded. Fits share its memory, and each drops only its own."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Protocol, TypeVar

import psutil

from dcolbm import tuning


class Sized(Protocol):
    @property
    def nbytes(self) -> int: ...


T = TypeVar("T", bound=Sized)
_Key = tuple[str, str]  # the fit, and its chunk

# The fit that this thread works for, and the bytes that the whole cache may then take.
_owner: ContextVar[tuple[str, float]] = ContextVar("owner", default=("", 0))


class _Cache:
    """Values by key, within a budget of bytes.

    A sweep visits chunks in a cycle, where evicting the oldest would miss every time. So a
    newcomer only displaces what has lain unused since the newcomer was last asked for.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._held: OrderedDict[_Key, Any] = OrderedDict()
        self._asked: dict[_Key, int] = {}
        self._clock = self.nbytes = 0

    def get(self, name: str, load: Callable[[], T]) -> T:
        owner, budget = _owner.get()
        key = (owner, name)
        with self._lock:
            before = self._asked.get(key, 0)
            self._asked[key] = self._clock = self._clock + 1
            if key in self._held:
                self._held.move_to_end(key)
                return self._held[key]
        value = load()
        with self._lock:
            room = budget - value.nbytes
            while self.nbytes > room and self._oldest_is_unused_since(before):
                self.nbytes -= self._held.popitem(last=False)[1].nbytes
            # A task may end after its fit was released, which forgot that it asked.
            if self.nbytes <= room and key in self._asked and key not in self._held:
                self._held[key] = value
                self.nbytes += value.nbytes
        return value

    def release(self, owner: str) -> None:
        with self._lock:
            for key in [key for key in self._asked if key[0] == owner]:
                del self._asked[key]
                if key in self._held:
                    self.nbytes -= self._held.pop(key).nbytes

    def _oldest_is_unused_since(self, time: int) -> bool:
        return bool(self._held) and self._asked[next(iter(self._held))] < time


chunks = _Cache()


@contextmanager
def caching_for(owner: str, memory: int | None) -> Iterator[None]:
    """What this thread loads is kept for `owner`, within a share of the process's `memory`."""
    token = _owner.set((owner, tuning.CACHE_SHARE * (memory or psutil.virtual_memory().total)))
    try:
        yield
    finally:
        _owner.reset(token)


def release(owner: str) -> None:
    chunks.release(owner)

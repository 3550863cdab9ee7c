"""Settings of the whole process, which a fit borrows and gives back."""

import ctypes
import platform
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from dcolbm import tuning


class Borrowed:
    """A setting that fits on several threads share: the first makes it, and the last undoes it."""

    def __init__(self, setting: Callable[[], AbstractContextManager[object]]) -> None:
        self._setting, self._lock = setting, threading.Lock()
        self._undo, self._holders = ExitStack(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:
                self._undo.enter_context(self._setting())
            self._holders += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._undo.close()


_thread_pools = cache(ThreadpoolController)


def limit_blas() -> Any:
    """To one thread, so that results don't depend on the number of cores."""
    return _thread_pools().limit(limits=1)


@contextmanager
def _shared_blas_limited() -> Iterator[None]:
    """OpenBLAS has one limit for the process, which only the thread that set it may lift."""
    with ThreadPoolExecutor(1) as keeper:
        limit = keeper.submit(limit_blas).result()
        try:
            yield
        finally:
            keeper.submit(limit.restore_original_limits).result()


_shared_blas = Borrowed(_shared_blas_limited)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Whether the library's limit is the process's or, as MKL's, each thread's own."""
    with _shared_blas, limit_blas():
        yield


@contextmanager
def trimming_memory() -> Iterator[None]:
    """After a long step, hand freed memory back: glibc keeps what lies between live arrays."""
    start = time.monotonic()
    yield
    if time.monotonic() - start > tuning.TRIM_AFTER_SECONDS and platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)

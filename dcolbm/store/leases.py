"""Telling whoever frees a store's space which snapshot is in use, and who is writing."""

import json
import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import obstore
import psutil
from obstore.exceptions import BaseError

from dcolbm import tuning
from dcolbm.store import backend

_FOLDER = ".leases"


@contextmanager
def leasing(location: str, number: int) -> Iterator[str]:
    """Keep a snapshot and all later ones, and what is written under the id that this gives.

    Whoever can't write to the store gets no lease.
    """
    id_, done = uuid.uuid4().hex, threading.Event()
    holder = {"number": number, "machine": _machine(), "pid": os.getpid()}

    def renew() -> None:
        with suppress(BaseError, OSError):
            obstore.put(backend.backend(location), f"{_FOLDER}/{id_}", json.dumps(holder).encode())

    def keep_renewing() -> None:
        while not done.wait(tuning.LEASE_SECONDS / 10):
            renew()

    renew()
    threading.Thread(target=keep_renewing, daemon=True).start()
    try:
        yield id_
    finally:
        done.set()
        _end(location, id_)


def leases(location: str) -> dict[str, int]:
    """The snapshot of each live holder, by id. The leases of the dead are ended."""
    held = {}
    for id_ in filter(str.isalnum, backend.files(location, _FOLDER)):
        with suppress(FileNotFoundError):
            response = obstore.get(backend.backend(location), f"{_FOLDER}/{id_}")
            age = time.time() - response.meta["last_modified"].timestamp()
            holder = json.loads(bytes(response.bytes()) or "{}")  # A power cut leaves it empty.
            exited = holder.get("machine") == _machine() and not psutil.pid_exists(holder["pid"])
            if exited or age > tuning.LEASE_SECONDS:
                _end(location, id_)
            else:
                held[id_] = holder.get("number", 0)
    return held


def _end(location: str, id_: str) -> None:
    with suppress(BaseError, OSError):
        obstore.delete(backend.backend(location), f"{_FOLDER}/{id_}")


def _machine() -> str:
    """Where a process id means the same. Containers may share a name, and not their ids."""
    return f"{socket.gethostname()} {Path('/proc/self/ns/pid').resolve().name}"

"""What a fit sets of Dask, for as long as it runs."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import dask
import distributed  # noqa: F401  It adds its own defaults to Dask's.

from dcolbm import tuning
from dcolbm.parallel.process import Borrowed

# Dask has malloc return every freed array at once, and the page faults halve the speed.
MALLOC = {"MALLOC_TRIM_THRESHOLD_": 1 << 26, "MALLOC_MMAP_THRESHOLD_": 1 << 25}

_SETTINGS = {
    # By default a client and a scheduler keep their last thousand messages, arrays and all.
    "distributed.admin.low-level-log-length": 0,
    "distributed.admin.large-graph-warning-threshold": "1TB",
    "distributed.worker.profile.enabled": False,
    **{f"distributed.nanny.pre-spawn-environ.{name}": value for name, value in MALLOC.items()},
    # A paused worker would never resume, as the cache is no data that Dask could spill.
    "distributed.worker.memory.pause": False,
    "distributed.worker.memory.spill": False,
    "distributed.scheduler.worker-ttl": f"{tuning.WORKER_SILENT_SECONDS}s",
    # Their web pages ask nobody who they are.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}


@contextmanager
def _configured() -> Iterator[None]:
    """A nanny puts some settings into this process's environment, and leaves them."""
    with dask.config.set(_SETTINGS), _silenced():
        names = dask.config.get("distributed.nanny.pre-spawn-environ")
        names = (*names, "PYTHONHASHSEED", "__DASK_PARENT_PID", "DASK_PARENT")
        before = {name: os.environ.get(name) for name in names}
        try:
            yield
        finally:
            for name, value in before.items():
                if value is None:
                    os.environ.pop(name, None)
                else:
                    os.environ[name] = value


@contextmanager
def _silenced() -> Iterator[None]:
    """Dask logs a trace for each broken connection. What stops a fit is raised, in one line."""
    names = [name for name in logging.root.manager.loggerDict if name.startswith("distributed")]
    with ExitStack() as stack:
        for log in map(logging.getLogger, [*names, "tornado.application"]):
            stack.callback(log.setLevel, log.level)
            log.setLevel(logging.CRITICAL + 1)
        yield


dask_settings = Borrowed(_configured)

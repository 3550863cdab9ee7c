"""Running tasks on a Dask cluster."""

import logging
import os
import pickle
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, TypeVar

import dask
import distributed
import numpy as np
from distributed import Client, Future, KilledWorker, LocalCluster, Security

from dcolbm import tuning
from dcolbm.errors import InputError
from dcolbm.parallel import cache
from dcolbm.parallel.executor import Executor, ahead
from dcolbm.parallel.process import Borrowed, one_blas_thread, trimming_memory
from dcolbm.version import __version__

T = TypeVar("T")
_log = logging.getLogger(__name__)

_SETTINGS = {
    # By default a client and a scheduler keep their last thousand messages, arrays and all.
    "distributed.admin.low-level-log-length": 0,
    "distributed.admin.large-graph-warning-threshold": "1TB",
    "distributed.worker.profile.enabled": False,
    # Dask has malloc return every freed array at once, and the page faults halve the speed.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 1 << 26,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 1 << 25,
    # A paused worker would never resume, as the cache is no data that Dask could spill.
    "distributed.worker.memory.pause": False,
    "distributed.worker.memory.spill": False,
}


@contextmanager
def _configured() -> Iterator[None]:
    """Dask's settings. A nanny puts some into this process's environment, and leaves them."""
    with dask.config.set(_SETTINGS):
        names = dask.config.get("distributed.nanny.pre-spawn-environ")
        names = (*names, "PYTHONHASHSEED", "__DASK_PARENT_PID")
        before = {name: os.environ.get(name) for name in names}
        try:
            yield
        finally:
            for name, value in before.items():
                if value is None:
                    os.environ.pop(name, None)
                else:
                    os.environ[name] = value


dask_settings = Borrowed(_configured)


class DaskExecutor(Executor):
    """Runs tasks on a cluster. Tasks hold no state, so any worker can take over any of them."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self.owner = uuid.uuid4().hex  # of what these tasks leave in the workers' caches
        self._threads: list[str] = []

    def slots(self) -> int:
        while not (threads := self.client.nthreads()):
            self.client.wait_for_workers(1, timeout=tuning.WAIT_FOR_WORKERS_SECONDS)
        self._threads = [worker for worker in sorted(threads) for _ in range(threads[worker])]
        return len(self._threads)

    def keep(self, value: Any) -> Future:
        # As a task's result, and unlike scattered data, it is made again if its worker dies.
        return self.client.submit(_unseal, _Sealed(value), pure=False)

    def map(self, function: Callable[..., T], tasks: Iterable[tuple[Any, ...]]) -> Iterator[T]:
        submitted = (self._submit(function, task, k) for k, task in enumerate(tasks))
        return (_gathered(self.client, [future])[0] for future in ahead(submitted, self.slots()))

    def reduce(
        self,
        function: Callable[..., T],
        tasks: Sequence[tuple[Any, ...]],
        combine: Callable[[list[T]], T],
    ) -> list[T]:
        futures = [self._submit(function, task, k) for k, task in enumerate(tasks)]
        fan_in = tuning.FAN_IN
        while len(futures) > fan_in:
            groups = (futures[k : k + fan_in] for k in range(0, len(futures), fan_in))
            futures = [self.client.submit(combine, group, pure=False) for group in groups]
        return _gathered(self.client, futures)

    def _submit(self, function: Callable[..., Any], task: tuple[Any, ...], k: int) -> Future:
        """Tasks go round the threads in turn, so a chunk meets the same cache each time."""
        kept = [value for value in task[:1] if isinstance(value, Future)]
        return self.client.submit(
            _run,
            _Sealed((self.owner, function, task[len(kept) :])),
            *kept,
            pure=False,
            workers=[self._threads[k % len(self._threads)]],
            allow_other_workers=True,
        )


def _gathered(client: Client, futures: list[Future]) -> list[Any]:
    try:
        with trimming_memory():
            return list(client.gather(futures))
    except KilledWorker as error:
        raise InputError(
            "workers died again and again on one task, most likely out of memory: "
            "raise --memory-limit"
        ) from error


class _Sealed:
    """A value that Dask neither searches for futures nor unpickles on the scheduler."""

    def __init__(self, value: Any) -> None:
        # As an array, it travels beside Dask's own pickles instead of being copied into each.
        self.content = np.frombuffer(pickle.dumps(value, protocol=5), np.uint8)


def _unseal(sealed: _Sealed) -> Any:
    return pickle.loads(sealed.content.data)


def _run(sealed: _Sealed, *kept: Any) -> Any:
    owner, function, arguments = _unseal(sealed)
    memory = distributed.get_worker().memory_manager.memory_limit
    with cache.caching_for(owner, memory), one_blas_thread(), trimming_memory():
        return function(*kept, *arguments)


@contextmanager
def connect(
    scheduler: str | Client | None,
    workers: int,
    memory: int | None,
    probe: Callable[[], object] | None,
) -> Iterator[Executor]:
    """An executor on a given scheduler, or else on a local cluster that listens on loopback.

    `probe` reads from the store, which each worker of a given scheduler must be able to do.
    """
    with ExitStack() as stack:
        stack.enter_context(dask_settings)
        if scheduler is None:
            address = stack.enter_context(_local_cluster(workers, memory)).scheduler_address
            yield DaskExecutor(
                stack.enter_context(Client(address, set_as_default=False, direct_to_workers=True))
            )
            return
        if not isinstance(scheduler, Client):
            scheduler = stack.enter_context(client_of(scheduler))
        assert isinstance(scheduler, Client)
        _check_workers(scheduler, probe)
        executor = DaskExecutor(scheduler)
        try:
            yield executor
        finally:  # Others will use these workers.
            with suppress(OSError):
                scheduler.run(cache.release, executor.owner, on_error="ignore")


def client_of(address: str, security: Security | None = None) -> Client:
    try:
        return Client(address, security=security, set_as_default=False)
    except (OSError, ValueError, RuntimeError, TypeError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from error


def _check_workers(client: Client, probe: Callable[[], object] | None) -> None:
    if not client.nthreads():
        _log.info("Waiting for a worker")
        client.wait_for_workers(1, timeout=tuning.WAIT_FOR_WORKERS_SECONDS)
    # As text, since a worker without dcolbm could not unpickle a function of it.
    versions = client.run(eval, "__import__('dcolbm').__version__", {}, on_error="return")
    for worker, version in versions.items():
        if version != __version__:
            found = f"dcolbm {version}" if isinstance(version, str) else f"no dcolbm ({version})"
            raise InputError(f"the worker {worker} has {found}, and this is dcolbm {__version__}")
    if probe is None:
        return
    for worker, outcome in client.run(_succeeds, probe, on_error="return").items():
        if outcome is not True:
            raise InputError(
                f"the worker {worker} can't read the store ({outcome}). Put the store, or "
                "--scratch, on a disk or in a bucket that every worker sees"
            )


def _succeeds(probe: Callable[[], object]) -> bool:
    probe()
    return True


def _local_cluster(workers: int, memory: int | None) -> LocalCluster:
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        memory_limit=memory or "auto",
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.CRITICAL,
    )

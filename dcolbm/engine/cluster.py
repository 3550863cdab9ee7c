"""Running tasks on Dask: the only module of the engine that knows its API."""

import logging
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

import dask
import distributed
import numpy as np
from distributed import Client, Future, KilledWorker, LocalCluster, Security

from dcolbm import __version__
from dcolbm.engine import resources
from dcolbm.engine.executor import Executor, ahead
from dcolbm.errors import InputError

T = TypeVar("T")
_log = logging.getLogger(__name__)

_FAN_IN = 4
SETTINGS = {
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
_WAIT_FOR_WORKERS = 3600  # seconds: a batch queue may take long to start the first one


class DaskExecutor(Executor):
    """Runs tasks on a cluster. Tasks hold no state, so any worker can take over any of them."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self._threads: list[str] = []

    def slots(self) -> int:
        while not (threads := self.client.nthreads()):
            self.client.wait_for_workers(1, timeout=_WAIT_FOR_WORKERS)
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
        while len(futures) > _FAN_IN:
            groups = (futures[k : k + _FAN_IN] for k in range(0, len(futures), _FAN_IN))
            futures = [self.client.submit(combine, group, pure=False) for group in groups]
        return _gathered(self.client, futures)

    def _submit(self, function: Callable[..., Any], task: tuple[Any, ...], k: int) -> Future:
        """Tasks go round the threads in turn, so a piece meets the same cache each time."""
        kept = [value for value in task[:1] if isinstance(value, Future)]
        return self.client.submit(
            _run,
            _Sealed((function, task[len(kept) :])),
            *kept,
            pure=False,
            workers=[self._threads[k % len(self._threads)]],
            allow_other_workers=True,
        )


def _gathered(client: Client, futures: list[Future]) -> list[Any]:
    try:
        with resources.tidily():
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
    function, arguments = _unseal(sealed)
    with (
        resources.limited(distributed.get_worker().memory_manager.memory_limit),
        resources.tidily(),
    ):
        return function(*kept, *arguments)


@contextmanager
def connect(
    scheduler: str | Client | None, workers: int, memory: int | None, probe: Callable[[], object]
) -> Iterator[Executor]:
    """An executor on a given scheduler, or else on a local cluster that listens on loopback.

    `probe` reads from the store, which each worker of a given scheduler must be able to do.
    """
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(SETTINGS))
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
        yield DaskExecutor(scheduler)
        scheduler.run(resources.release, on_error="ignore")  # Others will use these workers.


def client_of(address: str, security: Security | None = None) -> Client:
    try:
        return Client(address, security=security, set_as_default=False)
    except (OSError, ValueError, RuntimeError, TypeError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from error


def _check_workers(client: Client, probe: Callable[[], object]) -> None:
    if not client.nthreads():
        _log.info("Waiting for a worker")
        client.wait_for_workers(1, timeout=_WAIT_FOR_WORKERS)
    # As text, since a worker without dcolbm could not unpickle a function of it.
    versions = client.run(eval, "__import__('dcolbm').__version__", {}, on_error="return")
    for worker, version in versions.items():
        if version != __version__:
            found = f"dcolbm {version}" if isinstance(version, str) else f"no dcolbm ({version})"
            raise InputError(f"the worker {worker} has {found}, and this is dcolbm {__version__}")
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

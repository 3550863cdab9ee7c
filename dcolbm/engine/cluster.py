"""Running tasks on Dask: the only module of the engine that knows its API."""

import logging
import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

import dask
import distributed
from distributed import Client, KilledWorker, LocalCluster

from dcolbm.engine import resources
from dcolbm.engine.executor import Executor
from dcolbm.errors import InputError

T = TypeVar("T")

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

    def map(self, function: Callable[..., T], tasks: Sequence[tuple[Any, ...]]) -> Iterator[T]:
        # With a task a thread, task k goes to thread k each time, where its shards are cached.
        pinned = len(tasks) <= (len(self._threads) or self.slots())
        futures = [
            self.client.submit(
                _run,
                _Sealed(function, task),
                pure=False,
                workers=[self._threads[k]] if pinned else None,
                allow_other_workers=pinned,
            )
            for k, task in enumerate(tasks)
        ]
        try:
            while futures:
                yield futures.pop(0).result()
        except KilledWorker as error:
            raise InputError(
                "workers died again and again on one task, most likely out of memory: "
                "raise --memory-limit"
            ) from error


class _Sealed:
    """A call that Dask neither searches for futures nor unpickles on the scheduler."""

    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self.call = pickle.dumps((function, arguments), protocol=5)


def _run(sealed: _Sealed) -> Any:
    function, arguments = pickle.loads(sealed.call)
    with resources.limited(distributed.get_worker().memory_manager.memory_limit):
        return function(*arguments)


@contextmanager
def connect(scheduler: str | Client | None, workers: int, memory: int | None) -> Iterator[Executor]:
    """An executor on a given scheduler, or else on a local cluster that listens on loopback."""
    with ExitStack() as stack:
        stack.enter_context(
            dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"})
        )
        if scheduler is None:
            scheduler = stack.enter_context(_local_cluster(workers, memory)).scheduler_address
        if isinstance(scheduler, Client):
            yield DaskExecutor(scheduler)
            return
        try:
            client = stack.enter_context(Client(scheduler, set_as_default=False))
        except (OSError, ValueError) as error:
            raise InputError(f"no Dask scheduler answers at {scheduler}: {error}") from error
        yield DaskExecutor(client)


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

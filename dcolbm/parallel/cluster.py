"""Running tasks on a Dask cluster."""

import pickle
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent import futures as concurrent
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import distributed
import numpy as np
from distributed import Client, Future, Security

from dcolbm import tuning
from dcolbm.errors import InputError, first_line
from dcolbm.options import ComputeOptions
from dcolbm.parallel import cache
from dcolbm.parallel.executor import Executor, ahead
from dcolbm.parallel.local import local_client
from dcolbm.parallel.process import one_blas_thread, trimming_memory
from dcolbm.parallel.settings import dask_settings
from dcolbm.parallel.workers import Workers, dying
from dcolbm.version import __version__

T = TypeVar("T")


@dataclass(frozen=True)
class _Submission:
    submit: Callable[[], list[Future]]  # to do so again
    futures: list[Future]
    meant_for: set[str]  # the workers that there were


class DaskExecutor(Executor):
    """Runs tasks on a cluster. Tasks hold no state, so any worker can take over any of them."""

    def __init__(self, workers: Workers) -> None:
        self.workers, self.client = workers, workers.client
        self.owner = uuid.uuid4().hex  # of what these tasks leave in the workers' caches
        self._threads = workers.threads()

    def slots(self) -> int:
        self._threads = self.workers.threads()
        return len(self._threads)

    def keep(self, value: Any) -> Future:
        # As a task's result, and unlike scattered data, it is made again if its worker dies.
        with self.workers.connected():
            return self.client.submit(_unseal, _Sealed(value), pure=False)

    def map(self, function: Callable[..., T], tasks: Iterable[tuple[Any, ...]]) -> Iterator[T]:
        def submit(task: tuple[Any, ...], k: int) -> list[Future]:
            return [self._submit(function, task, k)]

        started = (self._start(partial(submit, task, k)) for k, task in enumerate(tasks))
        return (self._finish(each)[0] for each in ahead(started, self.slots()))

    def reduce(
        self,
        function: Callable[..., T],
        tasks: Sequence[tuple[Any, ...]],
        combine: Callable[[list[T]], T],
    ) -> list[T]:
        def submit() -> list[Future]:
            futures = [self._submit(function, task, k) for k, task in enumerate(tasks)]
            fan_in = tuning.FAN_IN
            while len(futures) > fan_in:
                groups = (futures[k : k + fan_in] for k in range(0, len(futures), fan_in))
                futures = [self.client.submit(combine, group, pure=False) for group in groups]
            return futures

        return self._finish(self._start(submit))

    def _start(self, submit: Callable[[], list[Future]]) -> _Submission:
        with self.workers.connected():
            return _Submission(submit, submit(), set(self._threads))

    def _finish(self, submission: _Submission) -> list[Any]:
        if not submission.meant_for <= set(self._threads):
            submission = self._start(submission.submit)
        for _ in range(tuning.TASK_ATTEMPTS):
            with trimming_memory():
                results = self.workers.gather(submission.futures, submission.meant_for)
            if results is not None:
                return results
            self.slots()
            submission = self._start(submission.submit)
        raise dying()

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
    options: ComputeOptions, memory: int | None, probe: Callable[[], object] | None
) -> Iterator[Executor]:
    """An executor on the given scheduler, or else on a local cluster.

    `probe` reads from the store, which each worker of a given scheduler must be able to do.
    """
    with dask_settings, ExitStack() as stack:
        if (given := options.scheduler) is None:
            client = stack.enter_context(local_client(options.workers or 0, memory))
            yield DaskExecutor(Workers(client, options.worker_wait))
            return
        if not isinstance(given, Client | Workers):
            given = stack.enter_context(client_of(given))
        workers = given if isinstance(given, Workers) else Workers(given, options.worker_wait)
        executor = DaskExecutor(workers)
        _check_workers(workers, probe)
        try:
            yield executor
        finally:  # Others will use these workers.
            with suppress(InputError):
                workers.run(cache.release, executor.owner)
                workers.leave()


def client_of(address: str, security: Security | None = None) -> Client:
    """Dask would wait for ever on a scheduler that takes the connection and then says nothing."""
    client: concurrent.Future[Client] = concurrent.Future()

    def start() -> None:
        try:
            client.set_result(Client(address, security=security, set_as_default=False))
        except Exception as error:
            client.set_exception(error)

    threading.Thread(target=start, daemon=True).start()
    try:
        return client.result(tuning.SCHEDULER_ANSWER_SECONDS)
    except (OSError, ValueError, RuntimeError, TypeError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {first_line(error)}") from error


def _check_workers(workers: Workers, probe: Callable[[], object] | None) -> None:
    # As text, since a worker without dcolbm could not unpickle a function of it.
    versions = workers.run(eval, "__import__('dcolbm').__version__", {})
    for worker, version in versions.items():
        if version != __version__:
            found = f"dcolbm {version}" if isinstance(version, str) else f"no dcolbm ({version})"
            raise InputError(f"the worker {worker} has {found}, and this is dcolbm {__version__}")
    if probe is None:
        return
    for worker, outcome in workers.run(_succeeds, probe).items():
        if outcome is not True:
            raise InputError(
                f"the worker {worker} can't read the store ({outcome}). Put the store, or "
                "--scratch, on a disk or in a bucket that every worker sees"
            )


def _succeeds(probe: Callable[[], object]) -> bool:
    probe()
    return True

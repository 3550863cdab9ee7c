"""Waiting on a scheduler's workers, so that the wait always ends."""

import asyncio
import itertools
import logging
import time
from collections.abc import Awaitable, Callable, Iterator
from concurrent import futures as concurrent
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from distributed import Client, Future, KilledWorker, Status, Worker
from distributed.client import ClosedClientError
from distributed.comm import CommClosedError

from dcolbm import tuning
from dcolbm.errors import InputError

T = TypeVar("T")
_log = logging.getLogger(__name__)


class Workers:
    def __init__(self, client: Client, patience: float | None = None) -> None:
        """After `patience` seconds in which no worker works, a fit stops."""
        self.client, self._address = client, client.scheduler.address
        self._patience = tuning.WORKERS_RETURN_SECONDS if patience is None else patience
        self._first_patience = tuning.FIRST_WORKER_SECONDS if patience is None else patience
        self._seen_any = False
        self._heard: dict[str, tuple[float, float]] = {}  # the last heartbeat, and when we saw it
        self._pauses: dict[str, float] = {}  # of the workers that were made to go on

    def replace_lost(self, present: bool) -> None:
        """Of workers that are ours to start. `present` is whether any is connected."""

    def note_progress(self) -> None:
        """A task has been done."""

    def threads(self) -> list[str]:
        """Each worker's address, once for each of its threads. It waits for the first."""
        patience = self._patience if self._seen_any else self._first_patience
        start = time.monotonic()
        for attempt in itertools.count():
            threads = self.ask(lambda: self.client.scheduler.ncores())
            self.replace_lost(bool(threads))
            if threads:
                break
            if not attempt:
                _log.info("Waiting up to %g s for a worker", patience)
            if time.monotonic() - start > patience:
                raise self._given_up("no worker has been connected", patience)
            time.sleep(tuning.WATCH_SECONDS / 10)
        self._seen_any = True
        return [worker for worker in sorted(threads) for _ in range(threads[worker])]

    def gather(self, tasks: list[Future], meant_for: set[str]) -> list[Any] | None:
        """Their results, or None if they must be submitted again.

        Dask gives a task to another worker than it was meant for only if one is there at the time.
        """
        results = self._started(lambda: self.client.gather(tasks, asynchronous=True))
        last_work = time.monotonic()
        try:
            while not concurrent.wait([results], tuning.WATCH_SECONDS).done:
                workers = self.states()
                self.replace_lost(bool(workers))
                self._resume([w for w, state in workers.items() if state["status"] == "paused"])
                silent = self._silent(workers)
                working = (w for w in workers.keys() - silent if _is_executing(workers[w]))
                # The scheduler drops a silent worker in its own time, and the rest then go on.
                grace = tuning.SILENT_WORKER_GRACE_SECONDS if silent else 5 * tuning.WATCH_SECONDS
                if any(working):
                    last_work = time.monotonic()
                elif meant_for - workers.keys():
                    return None
                elif time.monotonic() - last_work > self._patience + grace:
                    raise self._given_up("no worker has done any work", self._patience + grace)
            self.note_progress()
            return list(results.result())
        except KilledWorker as error:
            raise dying() from error
        except OSError:
            self.states()  # This raises if it was the scheduler that failed, and not the task.
            raise
        except concurrent.CancelledError as error:
            raise self._lost() from error
        finally:
            for task in () if results.done() else tasks:
                task.release()  # which ends the gathering more quietly than cancelling that would

    def states(self) -> dict[str, Any]:
        """What the scheduler knows of each worker."""
        return dict(self.ask(lambda: self.client.scheduler.identity(n_workers=-1))["workers"])

    def run(
        self, function: Callable[..., Any], *arguments: Any, on: list[str] | None = None
    ) -> dict[str, Any]:
        """What a function returns, or raises, on each worker that answers in time."""
        workers = list(self.states()) if on is None else on

        async def on_one(worker: str) -> dict[str, Any]:
            with suppress(TimeoutError):
                async with asyncio.timeout(tuning.SCHEDULER_ANSWER_SECONDS / 2):
                    found = self.client.run(
                        function, *arguments, workers=[worker], on_error="return"
                    )
                    return dict(await found)
            return {}

        answers = self.ask(lambda: asyncio.gather(*map(on_one, workers)))
        return {
            worker: outcome
            for answer in answers
            for worker, outcome in answer.items()
            if not isinstance(outcome, CommClosedError)
        }

    def ask(self, question: Callable[[], Awaitable[T]]) -> T:
        """The scheduler's answer."""
        answer = self._started(question)
        with self.connected():
            try:
                return answer.result(tuning.SCHEDULER_ANSWER_SECONDS)
            finally:
                answer.cancel()

    @contextmanager
    def connected(self) -> Iterator[None]:
        if self.client.scheduler is None or self.client.status != "running":
            raise self._lost()
        try:
            yield
        except (OSError, ClosedClientError, concurrent.CancelledError) as error:
            raise self._lost() from error

    def leave(self) -> None:
        """Give the workers their own settings back."""
        for worker, pause in self._pauses.items():
            self.run(_set_pause, pause, on=[worker])

    def _resume(self, paused: list[str]) -> None:
        """Pausing waits for Dask to spill, and the cache is no data that it could spill."""
        for worker, before in self.run(_set_pause, False, on=paused).items() if paused else ():
            _log.warning("The worker %s is short of memory, and goes on without a pause", worker)
            if isinstance(before, float):
                self._pauses[worker] = before

    def _silent(self, workers: dict[str, Any]) -> set[str]:
        """By our own clock, as the scheduler's may differ."""
        for worker, state in workers.items():
            if self._heard.get(worker, (None,))[0] != state["last_seen"]:
                self._heard[worker] = state["last_seen"], time.monotonic()
        return {
            w for w in workers if time.monotonic() - self._heard[w][1] > 5 * tuning.WATCH_SECONDS
        }

    def _started(self, work: Callable[[], Awaitable[T]]) -> "concurrent.Future[T]":
        async def started() -> T:
            return await work()

        loop: Any = self.client.loop
        with self.connected():
            return asyncio.run_coroutine_threadsafe(started(), loop.asyncio_loop)

    def _lost(self) -> InputError:
        return InputError(f"the scheduler at {self._address} no longer answers")

    def _given_up(self, finding: str, seconds: float) -> InputError:
        return InputError(
            f"{finding} for {seconds:g} s, at {self._address}. If they died, they may need more "
            "memory. To wait longer, give --worker-wait, or worker_wait in a config's [cluster]"
        )


def dying() -> InputError:
    return InputError(
        "workers died again and again on one task, most likely out of memory: raise --memory-limit"
    )


def _is_executing(state: dict[str, Any]) -> bool:
    return bool(state["metrics"]["task_counts"].get("executing"))


def _set_pause(fraction: float, dask_worker: Worker) -> float:
    """Returns what it was."""
    manager = dask_worker.memory_manager
    before, manager.memory_pause_fraction = manager.memory_pause_fraction, fraction
    if dask_worker.status == Status.paused and not fraction:
        dask_worker.status = Status.running
    return before

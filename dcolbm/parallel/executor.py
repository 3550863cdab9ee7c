"""Where tasks run. The rest of dcolbm sees only `Executor`."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from itertools import chain, islice
from typing import Any, TypeVar

from dcolbm import tuning

T = TypeVar("T")


class Executor:
    """Runs tasks in this process, one after another."""

    def slots(self) -> int:
        """How many tasks can run at once."""
        return 1

    def map(self, function: Callable[..., T], tasks: Iterable[tuple[Any, ...]]) -> Iterator[T]:
        """`function(*task)` for each task, in order. Tasks are drawn only a little ahead."""
        return (function(*task) for task in tasks)

    def reduce(
        self,
        function: Callable[..., T],
        tasks: Sequence[tuple[Any, ...]],
        combine: Callable[[list[T]], T],
    ) -> list[T]:
        """As `map`, but results may be combined where they are, so that few come back."""
        return list(self.map(function, tasks))

    def keep(self, value: Any) -> Any:
        """A stand-in for a value that many tasks will take first, so that it is sent once."""
        return value


SERIAL = Executor()


class Threads(Executor):
    """Runs tasks on threads of this process. The kernels release the interpreter's lock."""

    def __init__(self, pool: ThreadPoolExecutor, n_threads: int) -> None:
        self._pool, self._n_threads = pool, n_threads

    def slots(self) -> int:
        return self._n_threads

    def map(self, function: Callable[..., T], tasks: Iterable[tuple[Any, ...]]) -> Iterator[T]:
        tasks = iter(tasks)
        first = list(islice(tasks, 2))
        if len(first) == 1:
            return super().map(function, first)
        submitted = (
            self._pool.submit(copy_context().run, function, *task) for task in chain(first, tasks)
        )
        return (future.result() for future in ahead(submitted, self._n_threads))


def ahead(futures: Iterator[T], slots: int) -> Iterator[T]:
    """Futures in order, submitted far enough ahead to keep the slots busy, and no further."""
    waiting = deque(islice(futures, tuning.TASKS_AHEAD * slots))
    while waiting:
        yield waiting.popleft()
        waiting.extend(islice(futures, 1))

"""Where tasks run. The rest of the engine and the search see only `Executor`."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice
from typing import Any, TypeVar

T = TypeVar("T")
_AHEAD = 8  # tasks for each slot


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
        """A stand-in for an argument that many tasks will take first."""
        return value

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """One task."""
        (result,) = self.map(function, [arguments])
        return result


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
        submitted = (self._pool.submit(function, *task) for task in chain(first, tasks))
        return (future.result() for future in ahead(submitted, self._n_threads))


def ahead(futures: Iterator[T], slots: int) -> Iterator[T]:
    """Futures in order, submitted far enough ahead to keep the slots busy, and no further."""
    waiting = deque(islice(futures, _AHEAD * slots))
    while waiting:
        yield waiting.popleft()
        waiting.extend(islice(futures, 1))

"""Where tasks run. The rest of the engine and the search see only `Executor`."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")


class Executor:
    """Runs tasks in this process, one after another."""

    def slots(self) -> int:
        """How many tasks can run at once."""
        return 1

    def map(self, function: Callable[..., T], tasks: Sequence[tuple[Any, ...]]) -> Iterator[T]:
        """`function(*task)` for each task, in order."""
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

    def map(self, function: Callable[..., T], tasks: Sequence[tuple[Any, ...]]) -> Iterator[T]:
        if len(tasks) == 1:
            return super().map(function, tasks)
        return self._pool.map(lambda task: function(*task), tasks)

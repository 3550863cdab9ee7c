"""Choosing where the work runs."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

from dcolbm.engine import resources
from dcolbm.engine.executor import Executor, Threads
from dcolbm.errors import InputError
from dcolbm.options import ComputeOptions
from dcolbm.store.store import Store

# Below this many non-zeros a step is mostly Python, where threads only get in each other's way.
_THREADS_FROM = 100_000
_MOST_THREADS = 16


def memory_limit(options: ComputeOptions) -> int | None:
    if options.memory_limit is None:
        return None
    from dask.utils import parse_bytes

    try:
        limit = parse_bytes(options.memory_limit)
    except ValueError as error:
        raise InputError(f"--memory-limit must be a size such as 2GB: {error}") from error
    if limit < 400e6:
        raise InputError("--memory-limit must be at least 400MB, which the libraries alone take")
    return limit


@contextmanager
def computing(options: ComputeOptions, store: Store) -> Iterator[Executor]:
    """The executor that was asked for, or else the fastest for a table of this size."""
    if options.scheduler is not None and options.workers is not None:
        raise InputError("give --workers or --scheduler, not both")
    memory = memory_limit(options)
    try:
        with resources.limited(memory):
            if options.scheduler is not None or options.workers:
                from dcolbm.engine.cluster import connect

                probe = partial(store.batches[-1].shards[0].group.read, store.location, "indptr")
                with connect(options.scheduler, options.workers or 0, memory, probe) as executor:
                    yield executor
            elif options.workers == 0 or store.view.n_cells < _THREADS_FROM:
                yield Executor()
            else:
                from dask.system import CPU_COUNT  # It heeds a job's share of the machine.

                n_threads = min(CPU_COUNT, _MOST_THREADS)
                pool = ThreadPoolExecutor(n_threads)
                try:
                    yield Threads(pool, n_threads)
                finally:
                    pool.shutdown(wait=False, cancel_futures=True)
    finally:
        resources.release()

"""Choosing where the work runs."""

import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from dcolbm import tuning
from dcolbm.errors import InputError
from dcolbm.options import ComputeOptions
from dcolbm.parallel import cache
from dcolbm.parallel.executor import SERIAL, Executor, Threads
from dcolbm.parallel.process import limit_blas, one_blas_thread


def memory_limit(options: ComputeOptions) -> int | None:
    if options.memory_limit is None:
        return None
    from dask.utils import parse_bytes  # Dask is slow to import.

    try:
        limit = parse_bytes(options.memory_limit)
    except ValueError as error:
        raise InputError(f"--memory-limit must be a size such as 2GB: {error}") from error
    if limit < tuning.LEAST_MEMORY_MB * 1e6:
        raise InputError(
            f"--memory-limit must be at least {tuning.LEAST_MEMORY_MB}MB, which the libraries "
            "alone take"
        )
    return limit


@contextmanager
def computing(
    options: ComputeOptions, step_cost: float, probe: Callable[[], object] | None = None
) -> Iterator[Executor]:
    """The executor that was asked for, or else the fastest for a table whose steps cost so much.

    `probe` reads from the table's store, if it has one, as each outside worker must be able to.
    """
    if options.scheduler is not None and options.workers is not None:
        raise InputError("give --workers or --scheduler, not both")
    memory, owner = memory_limit(options), uuid.uuid4().hex
    with ExitStack() as stack:
        stack.callback(cache.release, owner)
        stack.enter_context(cache.caching_for(owner, memory))
        stack.enter_context(one_blas_thread())
        if options.scheduler is not None or options.workers:
            from dcolbm.parallel.cluster import connect

            with connect(options, memory, probe) as executor:
                yield executor
        elif options.workers == 0 or step_cost < tuning.THREADS_FROM_COST:
            yield SERIAL
        else:
            from dask.system import CPU_COUNT  # It heeds a job's share of the machine.

            n_threads = min(CPU_COUNT, tuning.MOST_THREADS)
            pool = ThreadPoolExecutor(n_threads, initializer=limit_blas)
            try:
                yield Threads(pool, n_threads)
            except BaseException:  # An interrupt does not wait for the tasks that are running.
                pool.shutdown(wait=False, cancel_futures=True)
                raise
            pool.shutdown()

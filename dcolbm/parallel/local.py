"""A cluster on this machine, which only the process that started it can use."""

import logging
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from distributed import Client, LocalCluster, Security

from dcolbm.parallel.process import Borrowed


@contextmanager
def local_client(workers: int, memory: int | None) -> Iterator[Client]:
    """A scheduler runs whatever it is sent, and every user of a machine can reach its loopback."""
    security = Security.temporary()
    with _main_hidden, ExitStack() as stack:
        with _interrupts_held():
            cluster = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                memory_limit=memory or "auto",
                host="127.0.0.1",
                protocol="tls://",
                security=security,
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
                silence_logs=logging.CRITICAL + 1,
            )
            stack.enter_context(cluster)
        with Client(
            cluster.scheduler_address,
            security=security,
            set_as_default=False,
            direct_to_workers=True,
        ) as client:
            yield client


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Threads and processes that start meanwhile never see Ctrl-C. This thread ends them."""
    if sys.platform == "win32":
        yield
        return
    from multiprocessing import resource_tracker

    resource_tracker.ensure_running()  # As it starts, it lets the signal through again.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def _without_main() -> Iterator[None]:
    """A new process first runs the script that these name. A worker needs nothing of it."""
    main = vars(sys.modules["__main__"])
    before: dict[str, object] = {
        name: main[name] for name in ("__file__", "__spec__") if name in main
    }
    main.update(dict.fromkeys(before))
    try:
        yield
    finally:
        main.update(before)


_main_hidden = Borrowed(_without_main)

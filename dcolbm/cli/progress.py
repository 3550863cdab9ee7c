"""The library's log, shown as a progress bar on a terminal and as plain lines elsewhere."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def showing_progress(bar: bool = True) -> Iterator[None]:
    log = logging.getLogger("dcolbm")
    handler: logging.Handler
    if bar and sys.stderr.isatty():
        handler = _Bar()
        log.setLevel(logging.DEBUG)
    else:
        handler = logging.StreamHandler()
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%H:%M:%S"))
        log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        handler.close()


class _Bar(logging.Handler):
    """Steps scroll by, and the bar below them shows the latest detail."""

    def __init__(self) -> None:
        from rich import progress
        from rich.console import Console

        super().__init__()
        self._display = progress.Progress(
            progress.TimeElapsedColumn(),
            progress.BarColumn(),
            progress.TextColumn("{task.description}", markup=False),
            console=Console(stderr=True, markup=False, highlight=False, emoji=False),
            transient=True,
        )
        self._task = self._display.add_task("", total=None)
        self._display.start()

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if record.levelno < logging.INFO:
            self._display.update(self._task, description=message)
            return
        self._display.console.print(
            message, style="yellow" if record.levelno > logging.INFO else ""
        )
        if steps := getattr(record, "progress", None):
            # One step more than there are: a bar that fills up stops its clock.
            self._display.update(self._task, completed=steps[0], total=steps[1] + 1)

    def close(self) -> None:
        self._display.stop()
        super().close()

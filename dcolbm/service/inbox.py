"""A folder or bucket where tables arrive. Each ends in `ingested/` or, with why, in `rejected/`."""

import os
import shutil
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import obstore
import psutil

from dcolbm.store.groups import backend, download, is_url, make_durable

_UNFINISHED = (".part", ".partial", ".tmp", ".temp", ".crdownload", ".filepart", ".download", "~")


class Inbox:
    def __init__(self, location: str, settle_seconds: float) -> None:
        self.location, self._settle = location, settle_seconds
        if not is_url(location):
            Path(location).mkdir(parents=True, exist_ok=True)
        self._store = backend(location)

    def names(self, folder: str | None = None) -> list[str]:
        """Of the files that wait, or that are in `ingested` or `rejected`; the oldest first."""
        if is_url(self.location):
            listed = obstore.list_with_delimiter(self._store, folder)["objects"]
            times = {
                Path(entry["path"]).name: entry["last_modified"].timestamp() for entry in listed
            }
        else:
            times = {name: state[0] for name, state in self._states(folder).items()}
        return sorted(filter(is_table_name, times), key=lambda name: (times[name], name))

    def complete(self) -> list[str]:
        """The files that are no longer being written. An object in a bucket appears only whole."""
        names = self.names()
        if is_url(self.location) or not names:
            return names
        before = self._states()
        newest = max((before[name][0] for name in names if name in before), default=0)
        time.sleep(min(max(newest + self._settle - time.time(), 0), self._settle))
        after, busy = self._states(), _open_for_writing(self.location)
        return [
            name
            for name in names
            if name in after and after[name] == before.get(name) and name not in busy
        ]

    @contextmanager
    def fetched(self, name: str, work: Path) -> Iterator[Path]:
        if not is_url(self.location):
            yield Path(self.location, name)
            return
        with tempfile.TemporaryDirectory(dir=work, prefix=".tmp-") as folder:
            yield download(self._store, name, Path(folder, name))

    def deliver(self, file: Path, name: str) -> str:
        """Put a whole file in, durably and over nothing. Returns the name that it got."""
        name = self._free(None, name)
        if is_url(self.location):
            obstore.put(self._store, name, file)
            return name
        staged = Path(self.location, f".{uuid.uuid4().hex}")
        try:
            shutil.copyfile(file, staged)
            os.utime(staged, (time.time() - self._settle,) * 2)  # It needs no time to settle.
            make_durable(staged)
            os.link(staged, Path(self.location, name))
        finally:
            staged.unlink(missing_ok=True)
        make_durable(Path(self.location, name))
        return name

    def file_away(self, name: str, reason: str | None = None) -> None:
        folder = "rejected" if reason else "ingested"
        target = f"{folder}/{self._free(folder, name)}"
        with suppress(FileNotFoundError):  # An update on another machine got there first.
            if is_url(self.location):
                if reason:
                    obstore.put(self._store, f"{target}.reason.txt", f"{reason}\n".encode())
                obstore.rename(self._store, name, target)
                return
            Path(self.location, folder).mkdir(exist_ok=True)
            if reason:
                Path(self.location, f"{target}.reason.txt").write_text(f"{reason}\n", "utf-8")
            Path(self.location, name).rename(Path(self.location, target))

    def _free(self, folder: str | None, name: str) -> str:
        return f"{uuid.uuid4().hex[:8]}-{name}" if name in self.names(folder) else name

    def _states(self, folder: str | None = None) -> dict[str, tuple[float, int]]:
        states = {}
        for path in Path(self.location, folder or "").glob("*"):
            with suppress(FileNotFoundError):
                if path.is_file():
                    states[path.name] = (path.stat().st_mtime, path.stat().st_size)
        return states


def is_table_name(name: str) -> bool:
    return not name.startswith((".", "~$")) and not name.lower().endswith(
        (*_UNFINISHED, ".reason.txt")
    )


def _open_for_writing(folder: str) -> set[str]:
    """The files there that a process on this machine is writing, however slowly."""
    names = set()
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            files = (file for file in process.open_files() if getattr(file, "mode", "r") != "r")
            names |= {
                Path(file.path).name for file in files if Path(file.path).parent == Path(folder)
            }
    return names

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
from obstore.exceptions import AlreadyExistsError

from dcolbm.io.atomic import atomic
from dcolbm.store.groups import backend, download, is_url

_UNFINISHED = (".part", ".partial", ".tmp", ".temp", ".crdownload", ".filepart", ".download", "~")


class Inbox:
    def __init__(self, location: str, settle_seconds: float) -> None:
        self.location, self._settle = location, settle_seconds
        if not is_url(location):
            Path(location).mkdir(parents=True, exist_ok=True)
        self._store = backend(location)

    def states(self, folder: str | None = None) -> dict[str, tuple[float, int]]:
        """The time and size of the files that wait, or that are in `ingested` or `rejected`."""
        states = {}
        if is_url(self.location):
            for entry in obstore.list_with_delimiter(self._store, folder)["objects"]:
                states[Path(entry["path"]).name] = (
                    entry["last_modified"].timestamp(),
                    entry["size"],
                )
        else:
            for path in filter(Path.is_file, Path(self.location, folder or "").glob("*")):
                with suppress(FileNotFoundError):
                    states[path.name] = (path.stat().st_mtime, path.stat().st_size)
        oldest_first = sorted(
            filter(is_table_name, states), key=lambda name: (states[name][0], name)
        )
        return {name: states[name] for name in oldest_first}

    def names(self, folder: str | None = None) -> list[str]:
        return list(self.states(folder))

    def complete(self) -> dict[str, tuple[float, int]]:
        """The files that are no longer being written. An object in a bucket appears only whole."""
        before = self.states()
        if is_url(self.location) or not before:
            return before
        time.sleep(min(max(max(before.values())[0] + self._settle - time.time(), 0), self._settle))
        after, busy = self.states(), _open_for_writing(self.location)
        return {
            name: state
            for name, state in before.items()
            if after.get(name) == state and name not in busy
        }

    @contextmanager
    def fetched(self, name: str, work: Path) -> Iterator[Path]:
        if not is_url(self.location):
            yield Path(self.location, name)
            return
        with tempfile.TemporaryDirectory(dir=work, prefix=".tmp-") as folder:
            yield download(self._store, name, Path(folder, name))

    def deliver(self, file: Path, name: str) -> str:
        """Put a whole file in, durably and over nothing. Returns the name that it got."""
        try:
            self._create(file, name)
        except (FileExistsError, AlreadyExistsError):
            self._create(file, name := _another(name))
        return name

    def _create(self, file: Path, name: str) -> None:
        if is_url(self.location):
            obstore.put(self._store, name, file, mode="create", use_multipart=False)
            return
        with atomic(Path(self.location, name), replace=False) as staged:
            shutil.copyfile(file, staged)
            os.utime(staged, (time.time() - self._settle,) * 2)  # It needs no time to settle.

    def file_away(self, name: str, reason: str | None = None) -> None:
        folder = "rejected" if reason else "ingested"
        target = f"{folder}/{_another(name) if name in self.states(folder) else name}"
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


def _another(name: str) -> str:
    return f"{uuid.uuid4().hex[:8]}-{name}"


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

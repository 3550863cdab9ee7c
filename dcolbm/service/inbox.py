"""A folder or bucket where files arrive. Each ends in `ingested/` or, with why, in `rejected/`."""

import hashlib
import os
import re
import shutil
import stat
import tempfile
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import obstore
import psutil

from dcolbm.io.atomic import atomic
from dcolbm.io.kinds import KINDS
from dcolbm.io.source import printable
from dcolbm.store import backend

INGESTED, REJECTED = "ingested", "rejected"
FOLDERS = (INGESTED, REJECTED, *KINDS)

_UNFINISHED = (".part", ".partial", ".tmp", ".temp", ".crdownload", ".filepart", ".download", "~")
_REASON = ".reason.txt"
_SECOND = re.compile(r"again-[0-9a-f]{8}-")  # before a name that was taken
_NAME_BYTES = 255 - len(_REASON)


@dataclass(frozen=True)
class Delivery:
    """A file as it stood."""

    path: str  # below the inbox
    time: float
    size: int
    version: str  # It changes even if the file is only moved away and back.

    @property
    def mark(self) -> str:
        return hashlib.sha256(ascii(self).encode()).hexdigest()[:16]

    @property
    def shown(self) -> str:
        return printable(self.path)

    @property
    def name(self) -> str:
        """That it was given, before any of the inbox's own."""
        name = PurePosixPath(self.shown).name
        return name[second.end() :] if (second := _SECOND.match(name)) else name

    @property
    def kind(self) -> str | None:
        """That its folder names."""
        return self.path.rpartition("/")[0] or None


class Inbox:
    def __init__(self, location: str, settle_seconds: float) -> None:
        self.location, self._settle = location, settle_seconds
        self._in_bucket = backend.is_url(location)
        self._lock, self._arriving = threading.Lock(), set[str]()
        if not self._in_bucket:
            Path(location).mkdir(parents=True, exist_ok=True)

    def waiting(self) -> list[Delivery]:
        """The oldest first."""
        found = [each for folder in ("", *KINDS) for each in self._deliveries(folder)]
        return sorted(found, key=lambda each: (each.time, each.path))

    def names(self, folder: str) -> list[str]:
        """Of the files in `INGESTED` or `REJECTED`."""
        return sorted(map(printable, filter(is_taken_in, backend.files(self.location, folder))))

    def reasons(self, most: int) -> dict[str, str]:
        """Why each of so many files was rejected."""
        names = sorted(filter(is_taken_in, backend.files(self.location, REJECTED)))[:most]
        texts = (
            backend.read(self.location, f"{REJECTED}/{name}{_REASON}")
            if name == printable(name)
            else None
            for name in names
        )
        return {
            printable(name): (text or b"").decode(errors="replace").strip()
            for name, text in zip(names, texts, strict=True)
        }

    def complete(self) -> list[Delivery]:
        """The files that are no longer being written. An object in a bucket appears only whole."""
        for name in () if self._in_bucket else FOLDERS:
            if (path := Path(self.location, name)).is_file():  # The inbox needs that name.
                path.rename(path.with_name(_another(name)))
        before = self.waiting()
        if self._in_bucket or not before:
            return before
        time.sleep(min(max(before[-1].time + self._settle - time.time(), 0), self._settle))
        after, busy = set(self.waiting()), _open_for_writing()
        return [x for x in before if x in after and Path(self.location, x.path) not in busy]

    @contextmanager
    def fetched(self, delivery: Delivery, scratch: Path) -> Iterator[Path]:
        if not self._in_bucket:
            yield Path(self.location, delivery.path)
            return
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            target = Path(folder, _shortened(delivery.name))
            yield backend.download(self.location, delivery.path, target)

    def deliver(self, file: Path, name: str, kind: str | None = None) -> str:
        """Put a whole file in, durably and over nothing. Returns the name that it got."""
        folder = f"{kind}/" if kind else ""
        try:
            self._create(file, folder + name)
        except FileExistsError:
            self._create(file, folder + (name := _another(name)))
        return name

    def file_away(self, delivery: Delivery, reason: str | None = None) -> bool:
        """Unless it has been replaced meanwhile, or an update on another machine took it."""
        folder, name = REJECTED if reason else INGESTED, PurePosixPath(delivery.path).name
        if self._state(delivery.path) != delivery:
            return False
        if self._state(f"{folder}/{_shortened(name)}"):
            name = _another(name)
        target, text = f"{folder}/{_shortened(name)}", f"{reason}\n".encode()
        with suppress(FileNotFoundError):
            if self._in_bucket:
                if reason:
                    obstore.put(backend.backend(self.location), target + _REASON, text)
                obstore.rename(backend.backend(self.location), delivery.path, target)
                return True
            Path(self.location, folder).mkdir(exist_ok=True)
            if reason:
                Path(self.location, target + _REASON).write_bytes(text)
            Path(self.location, delivery.path).rename(Path(self.location, target))
            return True
        return False

    def _deliveries(self, folder: str) -> list[Delivery]:
        if self._in_bucket:
            listed = obstore.list_with_delimiter(backend.backend(self.location), folder or None)
            found = [
                _of_object(each["path"], each)
                for each in listed["objects"]
                if each["size"] or self._state(each["path"])  # A folder's marker is no file.
            ]
        else:
            names = backend.files(self.location, folder)
            found = [
                x for name in names if (x := self._state(PurePosixPath(folder, name).as_posix()))
            ]
        return [each for each in found if is_taken_in(PurePosixPath(each.path).name)]

    def _state(self, path: str) -> Delivery | None:
        """Of a plain file, if one is there."""
        if not path:
            return None
        with suppress(OSError):
            if self._in_bucket:
                return _of_object(path, obstore.head(backend.backend(self.location), path))
            state = Path(self.location, path).stat()
            if stat.S_ISREG(state.st_mode):
                return Delivery(path, state.st_mtime, state.st_size, str(state.st_ctime_ns))
        return None

    def _create(self, file: Path, path: str) -> None:
        if not self._in_bucket:
            Path(self.location, path).parent.mkdir(exist_ok=True)
            with atomic(Path(self.location, path), replace=False) as staged:
                shutil.copyfile(file, staged)
                os.utime(staged, (time.time() - self._settle,) * 2)  # It needs no time to settle.
            return
        with self._lock:  # An upload in parts can't be made to depend on its name being free.
            if path in self._arriving or self._state(path):
                raise FileExistsError(path)
            self._arriving.add(path)
        try:
            backend.upload(self.location, path, file)
        finally:
            self._arriving.remove(path)


def is_taken_in(name: str) -> bool:
    hidden = name.startswith((".", "~$")) or name in ("", "Thumbs.db", "desktop.ini")
    return not hidden and not name.lower().endswith((*_UNFINISHED, _REASON, "_$folder$"))


def _of_object(path: str, found: Any) -> Delivery:
    """A listing gives its time more finely than a request for the object itself."""
    return Delivery(path, int(found["last_modified"].timestamp()), found["size"], found["e_tag"])


def _another(name: str) -> str:
    return _shortened(f"again-{uuid.uuid4().hex[:8]}-{name}")


def _shortened(name: str) -> str:
    """So that a file system takes it, and the name of its reason too. The ending stays."""
    while len(os.fsencode(name)) > _NAME_BYTES:
        name = name[:-21] + name[-20:]
    return name


def _open_for_writing() -> set[Path]:
    """The files that a process on this machine is writing, however slowly."""
    paths = set()
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            files = process.open_files()
            paths |= {Path(file.path) for file in files if getattr(file, "mode", "r") != "r"}
    return paths

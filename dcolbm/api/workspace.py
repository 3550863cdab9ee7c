"""A run's temporary folder. Beside a result, it outlives a kill, and the next run resumes."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from dcolbm.errors import InputError
from dcolbm.search.checkpoint import Checkpoints

_CHECKPOINTS, _LOCK = "checkpoints-", "lock"


@contextmanager
def workspace(out: str | Path | None, scratch: str | Path | None) -> Iterator[Path]:
    """The folder is beside `out`, where workers on other machines are likeliest to see it."""
    if out is None:
        with tempfile.TemporaryDirectory(prefix=".dcolbm-", dir=scratch) as temporary:
            yield Path(temporary).resolve()
        return
    out = Path(out).resolve()
    name = f".{out.name}.work" + (f"-{_digest(out)}" if scratch else "")
    folder = private_folder(Path(scratch or out.parent, name).resolve())
    try:
        lock = FileLock(folder / _LOCK).acquire(timeout=0)
    except Timeout:
        raise InputError(f"another run is writing {out}") from None
    with lock:
        _tidy(folder)
        try:
            yield folder
        except BaseException:
            _tidy(folder)
            if not any(folder.glob(f"{_CHECKPOINTS}*/*")):
                shutil.rmtree(folder, ignore_errors=True)
            raise
        shutil.rmtree(folder, ignore_errors=True)


def private_folder(folder: Path) -> Path:
    """Checkpoints are pickles, so nobody else may be able to write where they lie."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    state = folder.stat()
    if hasattr(os, "getuid") and (state.st_uid != os.getuid() or state.st_mode & 0o002):
        raise InputError(f"{folder} must be yours, and closed to others' writes")
    return folder


def checkpoints(folder: Path, *identity: object) -> Checkpoints:
    """Where to keep the stages of a run. Another `identity` never sees them."""
    mine = folder / f"{_CHECKPOINTS}{_digest(identity)}"
    mine.mkdir(exist_ok=True)
    return Checkpoints(mine)


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def _tidy(folder: Path) -> None:
    for entry in folder.iterdir():
        if entry.is_dir() and not entry.name.startswith(_CHECKPOINTS):
            shutil.rmtree(entry, ignore_errors=True)

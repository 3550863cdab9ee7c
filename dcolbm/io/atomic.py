"""The one writer of files and folders that appear whole, or not at all."""

import ctypes
import os
import re
import shutil
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_STAGED = re.compile(r"\..*\.new-[0-9a-f]{32}", re.DOTALL)


@contextmanager
def atomic(
    target: Path, *, replace: bool = True, old_to: Path | None = None, durable: bool = True
) -> Iterator[Path]:
    """A hidden path beside `target`. The file, folder or link made there takes its name.

    Without `replace`, a target that exists raises `FileExistsError`, even in a race. Where a folder
    can't replace another in one step, that one is first moved to `old_to`. What is `durable` is on
    the disk before it has its name.
    """
    staged = staging_path(target)
    try:
        yield staged
        if durable and not staged.is_symlink():
            make_durable(staged)
        if not replace:
            _name_if_free(staged, target)
        elif not (old_to and target.exists()):
            staged.replace(target)
        elif not _exchanged(staged, target):
            target.rename(old_to)
            staged.rename(target)
        if durable:
            flush(target.parent)
    finally:
        remove(staged)


def staging_path(target: Path) -> Path:
    """A new one in the same folder. It is short enough beside a name of any length."""
    return target.with_name(f".{target.name[:50]}.new-{uuid.uuid4().hex}")


def staged_in(folder: Path) -> list[Path]:
    """What is being written there, or what a killed writer left."""
    return [path for path in folder.glob(".*") if _STAGED.fullmatch(path.name)]


def remove_staged(folder: Path) -> int:
    return sum(map(remove, staged_in(folder)))


def remove(path: Path) -> int:
    """A file, a link or a folder, if it is there. Returns the bytes that it held."""
    if path.is_dir() and not path.is_symlink():
        size = sum(each.lstat().st_size for each in path.rglob("*") if each.is_file())
        shutil.rmtree(path, ignore_errors=True)
        return size
    size = path.lstat().st_size if path.is_file() else 0
    path.unlink(missing_ok=True)
    return size


def make_durable(path: Path) -> None:
    """Flush a file, or a folder and all below it, which neither Zarr nor obstore does."""
    flush(*path.rglob("*"), path, path.parent)


def flush(*paths: Path) -> None:
    """Windows can open no folder, and flushes only a file that is open for writing."""
    windows = sys.platform == "win32"
    for path in paths:
        if path.is_symlink() or not (path.is_file() or (path.is_dir() and not windows)):
            continue
        descriptor = os.open(path, os.O_RDWR if windows else os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _name_if_free(staged: Path, target: Path) -> None:
    if not staged.is_dir():
        try:
            os.link(staged, target)  # A link never replaces a file,
        except FileExistsError:
            if not target.samefile(staged):  # NFS may retry it, and meet itself.
                raise
        return
    try:
        staged.rename(target)  # nor a rename a folder that holds anything.
    except OSError as error:
        if target.exists():
            raise FileExistsError(error.errno, error.strerror, str(target)) from error
        raise


def _exchanged(first: Path, second: Path) -> bool:
    """Swap two names in one step, as Linux can on a local disk."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    here, exchange = -100, 2  # AT_FDCWD and RENAME_EXCHANGE
    return rename is not None and rename(here, bytes(first), here, bytes(second), exchange) == 0

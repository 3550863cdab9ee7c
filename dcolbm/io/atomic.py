"""The one writer of files and folders that appear whole, or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic(
    target: Path, *, replace: bool = True, old_to: Path | None = None, durable: bool = True
) -> Iterator[Path]:
    """A hidden path beside `target`. The file, folder or link made there takes its name.

    Without `replace`, a target that exists raises `FileExistsError`, even in a race. A folder
    can't replace another in one step, so that one is first moved to `old_to`. What is `durable`
    is on the disk before it has its name.
    """
    staged = hidden_sibling(target, "new")
    try:
        yield staged
        if durable and not staged.is_symlink():
            make_durable(staged)
        if old_to and target.exists():
            target.rename(old_to)
        if replace:
            staged.replace(target)
        else:
            _name_if_free(staged, target)
        if durable:
            _flush(target.parent)
    finally:
        if staged.is_dir() and not staged.is_symlink():
            shutil.rmtree(staged, ignore_errors=True)
        else:
            staged.unlink(missing_ok=True)


def hidden_sibling(target: Path, kind: str) -> Path:
    """A new path in the same folder. It is short enough beside a name of any length."""
    return target.with_name(f".{target.name[:50]}.{kind}-{uuid.uuid4().hex}")


def make_durable(path: Path) -> None:
    """Flush a file, or a folder and all below it, which neither Zarr nor obstore does."""
    for each in [*path.rglob("*"), path, path.parent]:
        _flush(each)


def _name_if_free(staged: Path, target: Path) -> None:
    if not staged.is_dir():
        os.link(staged, target)  # A link never replaces a file,
        return
    try:
        staged.rename(target)  # nor a rename a folder that holds anything.
    except OSError as error:
        if target.exists():
            raise FileExistsError(error.errno, error.strerror, str(target)) from error
        raise


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)

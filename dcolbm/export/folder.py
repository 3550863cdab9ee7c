"""Writing a result's folder so that it appears whole, and replaces nothing unasked."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dcolbm.errors import InputError
from dcolbm.io.atomic import atomic, hidden_sibling
from dcolbm.store.groups import is_url

_OWN = ".dcolbm-files"  # marks a result, and lists what dcolbm wrote into it


def check_free(out: str | Path, overwrite: bool) -> None:
    """Refuse a destination before the work is done, not after."""
    if is_url(out):
        raise InputError(f"{out}: a result is written to a folder, not a URL")
    out = Path(out).resolve()
    if not next(path for path in (out, *out.parents) if path.exists()).is_dir():
        raise InputError(f"{out} can't be a folder: a file is in the way")
    if out == Path.cwd() or out.is_mount():
        raise InputError(f"{out} can't be replaced as a whole: name a new folder inside it")
    if not out.exists() or not any(out.iterdir()):
        return
    if not (out / _OWN).exists():
        raise InputError(f"{out} exists and is not a dcolbm result: choose another folder")
    if not overwrite:
        raise InputError(f"{out} holds a result already: give --overwrite, or another folder")


@contextmanager
def publishing(out: Path, overwrite: bool) -> Iterator[Path]:
    """A folder to write into, which becomes `out` if all goes well."""
    check_free(out, overwrite)
    out = out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    old = hidden_sibling(out, "old")
    with atomic(out, old_to=old) as staged:
        staged.mkdir()
        yield staged
        (staged / _OWN).write_text("\n".join(entry.name for entry in staged.iterdir()))
        check_free(out, overwrite)
    if old.exists():
        own = (old / _OWN).read_text().split("\n") if (old / _OWN).exists() else []
        for entry in old.iterdir():  # What people put beside a result is theirs, and stays.
            if entry.name not in (*own, _OWN):
                taken = (out / entry.name).exists()
                entry.rename(out / (f"earlier-{entry.name}" if taken else entry.name))
        shutil.rmtree(old)

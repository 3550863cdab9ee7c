"""Writing a result's folder so that it appears whole, and replaces nothing but a result."""

import os
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dcolbm.errors import InputError
from dcolbm.io.atomic import atomic, remove
from dcolbm.store.backend import is_url

OWN_FILES = ".dcolbm-files"  # marks a result, and lists what dcolbm wrote into it
_MODELS = {"model.zarr", "group_1"}


def check_free(out: str | Path, overwrite: bool, for_model: bool = True) -> None:
    """Refuse a destination before the work is done, not after."""
    if is_url(out):
        raise InputError(f"{out}: a result is written to a folder, not a URL")
    out = Path(out).resolve()
    if not next(path for path in (out, *out.parents) if path.exists()).is_dir():
        raise InputError(f"{out} can't be a folder: a file is in the way")
    if out == Path.cwd() or out.is_mount():
        raise InputError(f"{out} can't be replaced as a whole: name a new folder inside it")
    if (_aside(out) / OWN_FILES).exists() and not any(out.glob("*")):
        _aside(out).replace(out)  # A run was killed as it replaced this.
    if not out.exists() or not any(out.iterdir()):
        return
    if not (out / OWN_FILES).exists():
        raise InputError(f"{out} exists and is not a dcolbm result: choose another folder")
    if not for_model and _MODELS & own_files(out):
        raise InputError(f"{out} holds a model, which this would delete: choose another folder")
    if not overwrite:
        raise InputError(f"{out} holds a result already: give --overwrite, or another folder")


@contextmanager
def publishing(out: Path, overwrite: bool, for_model: bool = True) -> Iterator[Path]:
    """A folder to write into, which becomes `out` if all goes well.

    What people put beside a result is theirs. It is in the new folder before that has the name.
    """
    check_free(out, overwrite, for_model)
    out = out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    with atomic(out, old_to=_aside(out)) as staged:
        staged.mkdir()
        yield staged
        written = [*staged.iterdir(), *staged.glob("group_*/*")]
        (staged / OWN_FILES).write_text(
            "\n".join(p.relative_to(staged).as_posix() for p in written)
        )
        check_free(out, overwrite, for_model)
        for path in _others_files(out):
            _carry_over(path, staged / path.relative_to(out))
        remove(_aside(out))
    remove(_aside(out))


@contextmanager
def adding(out: Path, name: str) -> Iterator[Path]:
    """A file to write, which takes this name in a result or in a collection's group, whole."""
    top = next((each for each in (out, out.parent) if (each / OWN_FILES).exists()), None)
    if top is None or not (out / "summary.json").exists():
        raise InputError(f"{out} is not the folder of a dcolbm result")
    listed, own = (out / name).relative_to(top).as_posix(), own_files(top)
    if listed not in own and os.path.lexists(out / name):
        raise InputError(f"{out / name} was not written by dcolbm: move it away first")
    with atomic(out / name) as staged:
        yield staged
        if listed not in own:
            with atomic(top / OWN_FILES) as listing:
                listing.write_text("\n".join(sorted({*own, listed})))


def own_files(out: Path) -> set[str]:
    """The paths in a result's folder that dcolbm wrote."""
    return set((out / OWN_FILES).read_text().split("\n")) if (out / OWN_FILES).exists() else set()


def remove_result(out: Path) -> int:
    """Delete what dcolbm wrote there, and the folder if that was all. Returns the bytes freed."""
    freed = sum(remove(out / name) for name in own_files(out) if _is_inside(name))
    remove(out / OWN_FILES)
    with suppress(OSError):
        out.rmdir()
    return freed


def _is_inside(name: str) -> bool:
    leaves = Path(name).is_absolute() or ".." in Path(name).parts
    return not leaves and name not in ("", ".")


def _aside(out: Path) -> Path:
    return out.with_name(f".dcolbm-replaced-{zlib.crc32(os.fsencode(out.name)):08x}")


def _others_files(out: Path) -> list[Path]:
    own = own_files(out) | {OWN_FILES}
    groups = {name.partition("/")[0] for name in own if "/" in name}
    paths = [*out.glob("*"), *(path for group in groups for path in out.glob(f"{group}/*"))]
    return [path for path in paths if path.relative_to(out).as_posix() not in own]


def _carry_over(path: Path, target: Path) -> None:
    """Under a name that neither the new result nor another such file has."""
    target.parent.mkdir(exist_ok=True)
    while os.path.lexists(target) or (
        target.name != path.name and os.path.lexists(path.with_name(target.name))
    ):
        target = target.with_name(f"earlier-{target.name}")
    if path.is_dir() and not path.is_symlink():
        shutil.copytree(path, target, symlinks=True, copy_function=_link)
    else:
        _link(path, target)


def _link(source: str | Path, target: str | Path) -> None:
    try:
        os.link(source, target, follow_symlinks=False)
    except OSError:  # It is another user's, or the disk has no links.
        shutil.copy2(source, target, follow_symlinks=False)

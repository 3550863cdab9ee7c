"""A run's temporary folder. Beside a result, it outlives a kill, and the next run resumes."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from dcolbm.data.shard import crc32s
from dcolbm.errors import InputError
from dcolbm.inference.problem import Problem
from dcolbm.io.locks import locked
from dcolbm.parallel.checkpoints import Checkpoints
from dcolbm.search.config import SearchConfig
from dcolbm.version import __version__

_CHECKPOINTS, _LOCK = "checkpoints-", "lock"


@dataclass(frozen=True)
class Workspace:
    scratch: str | Path | None = None  # for a temporary store; by default the system's folder
    folder: Path | None = None  # for checkpoints

    def checkpoints(self, problem: Problem, config: SearchConfig) -> Checkpoints:
        """Where to keep the stages of this search. Another search never sees them."""
        if self.folder is None:
            return Checkpoints()
        mine = self.folder / f"{_CHECKPOINTS}{_digest(_identity(problem, config))}"
        mine.mkdir(exist_ok=True)
        return Checkpoints(mine)


@contextmanager
def workspace(out: str | Path | None, scratch: str | Path | None) -> Iterator[Workspace]:
    """The folder is beside `out`, where workers on other machines are likeliest to see it."""
    if out is None:
        yield Workspace(scratch)
        return
    out = Path(out).resolve()
    name = f".{out.name}.work" + (f"-{_digest(out)}" if scratch else "")
    folder = private_folder(Path(scratch or out.parent, name).resolve())
    if not (lock := locked(folder / _LOCK, wait=False)):
        raise InputError(f"another run is writing {out}")
    with lock:
        _tidy(folder)
        try:
            yield Workspace(folder, folder)
        except BaseException:
            _tidy(folder)
            if not any(folder.glob(f"{_CHECKPOINTS}*/[!.]*")):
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


def _identity(problem: Problem, config: SearchConfig) -> tuple[object, ...]:
    """All that a search depends on. Where it runs is no part of that."""
    layout, tree = problem.layout, config.tree_prior
    arrays = [
        problem.effects.margins.features.values,
        problem.taxon_design.values,
        layout.design.data,
        layout.studies,
        *(config.start or ()),
        *(level.clades for level in config.levels or ()),
        *((tree.parents, tree.lengths, tree.leaves) if tree else ()),
        *((config.stochastic.order,) if config.stochastic else ()),
    ]
    plan = (config.goal, config.seed, config.restarts, config.spectral, config.levels is None)
    cells = [shard.checksums() for shard in problem.table.shards]
    return (
        __version__,
        problem.law,
        problem.calibration.reference_depth,
        plan,
        cells,
        crc32s(*arrays),
    )


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def _tidy(folder: Path) -> None:
    for entry in folder.iterdir():
        if entry.is_dir() and not entry.name.startswith(_CHECKPOINTS):
            shutil.rmtree(entry, ignore_errors=True)

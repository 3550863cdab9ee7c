"""Stages of a search that are kept on disk, so that a run that was killed can go on."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from dcolbm.io.atomic import atomic

T = TypeVar("T")


@dataclass(frozen=True)
class Checkpoints:
    """Pickles in a folder that only this user can write. With no folder, nothing is kept."""

    folder: Path | None = None

    def load(self, name: str) -> Any:
        """What was saved, or None. A file that a crash damaged only costs its stage."""
        try:
            return self.folder and pickle.loads((self.folder / name).read_bytes())
        except (FileNotFoundError, EOFError, pickle.UnpicklingError):
            return None

    def save(self, name: str, value: T) -> T:
        if self.folder:
            with atomic(self.folder / name, durable=False) as staged, staged.open("wb") as file:
                pickle.dump(value, file, protocol=5)
        return value

    def once(self, name: str, compute: Callable[[], T]) -> T:
        return self.load(name) or self.save(name, compute())

"""Numbered runs, which appear whole and never change."""

import json
import logging
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import obstore

from dcolbm.api.model import Model
from dcolbm.errors import first_line
from dcolbm.export.folder import OWN_FILES, remove_result
from dcolbm.io.atomic import atomic, remove_staged
from dcolbm.results.stored import read_model
from dcolbm.store import backend

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Stamp:
    """What an update adds to the summary of its run."""

    run: int
    created: str
    fingerprint: str  # of all that the run depends on
    snapshot: str | None  # the signature of the store's, which 0.1.0 did not record


@dataclass(frozen=True)
class Run:
    stamp: Stamp
    model: Model


class Runs:
    """On a disk, a run is the folder `runs/N`, which a rename publishes, and `latest` is a link."""

    def __init__(self, location: str) -> None:
        self.location = location

    def numbers(self) -> list[int]:
        names = (path.name for path in Path(self.location).glob("runs/*"))
        return sorted(int(name) for name in names if re.fullmatch(r"\d{6}", name))

    def files(self, number: int) -> list[str]:
        return sorted(
            path.name
            for path in self._folder(number).glob("[!.]*")
            if path.is_file() and not path.is_symlink()
        )

    def read(self, number: int, name: str) -> Iterator[bytes]:
        with (self._folder(number) / name).open("rb") as file:
            yield from iter(lambda: file.read(1 << 20), b"")

    def summary(self, number: int) -> dict[str, Any]:
        return dict(json.loads(b"".join(self.read(number, "summary.json"))))

    def model(self, number: int) -> Model:
        return Model.of(read_model(self._folder(number)))

    def last_sound(self) -> Run | None:
        """The newest run that is whole. A damaged one stays as it is, and keeps its number."""
        for number in reversed(self.numbers()):
            try:
                written = b"".join(self.read(number, OWN_FILES)).decode().split("\n")
                for name in set(written) - {"model.zarr"}:
                    if not next(self.read(number, name), b""):
                        raise ValueError(f"{name} is empty")
                summary = self.summary(number)
                stamp = (summary["created"], summary["fingerprint"], summary.get("snapshot"))
                return Run(Stamp(number, *stamp), self.model(number))
            except (OSError, ValueError, KeyError, TypeError) as error:
                _log.warning("Run %d is damaged, and is passed over: %s", number, first_line(error))
        return None

    def publish(self, result: Path, number: int) -> bool:
        """Make a result's folder run `number`, unless another update has taken that."""
        target = self._folder(number)
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with atomic(target, replace=False) as staged:
                shutil.move(result, staged)
        except FileExistsError:
            return False
        return True

    def mark_latest(self, number: int) -> None:
        latest = Path(self.location, "latest")
        if latest.exists() and not latest.is_symlink():  # A copy that follows links makes it so.
            aside = latest.rename(latest.with_name(f"latest-was-{uuid.uuid4().hex[:8]}"))
            _log.warning("%s was no link. What it held is now %s", latest, aside.name)
        with atomic(latest) as link:
            link.symlink_to(self._folder(number).relative_to(self.location))

    def remove(self, number: int) -> int:
        """Returns the bytes freed. What people put beside the run stays, in `runs/N-kept`."""
        folder = self._folder(number)
        return remove_result(folder.rename(folder.with_name(f"{folder.name}-kept")))

    def remove_unpublished(self) -> int:
        """What killed updates left. None may be running."""
        half_removed = Path(self.location).glob("runs/[0-9]*-kept")
        staged = (Path(self.location), Path(self.location, "runs"))
        return sum(map(remove_staged, staged)) + sum(map(remove_result, half_removed))

    def _folder(self, number: int) -> Path:
        return Path(self.location, "runs", f"{number:06d}")


class BucketRuns(Runs):
    """A bucket has no rename. Files go to `runs/N-x/`, and `runs/N.json` publishes them."""

    def numbers(self) -> list[int]:
        return backend.numbers(self.location, "runs")

    def files(self, number: int) -> list[str]:
        names = backend.files(self.location, self._prefix(number))
        return sorted(name for name in names if not name.startswith("."))

    def read(self, number: int, name: str) -> Iterator[bytes]:
        found = obstore.get(backend.backend(self.location), f"{self._prefix(number)}/{name}")
        yield from map(bytes, found.stream())

    def model(self, number: int) -> Model:
        prefix = f"{self._prefix(number)}/model.zarr"
        with tempfile.TemporaryDirectory() as folder:
            for entry in obstore.list(backend.backend(self.location), prefix).collect():
                target = Path(folder, Path(entry["path"]).relative_to(prefix))
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(backend.read(self.location, entry["path"]) or b"")
            return Model.of(read_model(folder))

    def publish(self, result: Path, number: int) -> bool:
        prefix = f"runs/{number:06d}-{uuid.uuid4().hex[:8]}"
        for file in filter(Path.is_file, result.rglob("*")):
            backend.upload(self.location, f"{prefix}/{file.relative_to(result).as_posix()}", file)
        shutil.rmtree(result)
        return backend.create(self.location, f"runs/{number:06d}.json", self._pointer(prefix))

    def mark_latest(self, number: int) -> None:
        pointer = self._pointer(self._prefix(number))
        obstore.put(backend.backend(self.location), "latest.json", pointer)

    def remove(self, number: int) -> int:
        prefix = self._prefix(number)
        obstore.delete(backend.backend(self.location), f"runs/{number:06d}.json")
        return backend.discard(self.location, prefix)

    def remove_unpublished(self) -> int:
        """Only where the number is taken: an update on another machine may yet publish the rest."""
        numbers, freed = self.numbers(), 0
        for name in backend.folders(self.location, "runs"):
            ours = re.fullmatch(r"(\d{6,})-[0-9a-f]{8}", name)
            if not ours or (number := int(ours[1])) > max(numbers, default=0):
                continue
            if number not in numbers or self._prefix(number) != f"runs/{name}":
                freed += backend.discard(self.location, f"runs/{name}")
        return freed

    def _pointer(self, prefix: str) -> bytes:
        return json.dumps({"version": 1, "folder": prefix}).encode()

    def _prefix(self, number: int) -> str:
        pointer = backend.read(self.location, f"runs/{number:06d}.json")
        return str(json.loads(pointer or b"{}")["folder"])


def open_runs(location: str) -> Runs:
    return BucketRuns(location) if backend.is_url(location) else Runs(location)

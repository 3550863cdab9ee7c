"""Numbered runs, which appear whole and never change."""

import json
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import obstore
from obstore.exceptions import AlreadyExistsError

from dcolbm.api.model import Model
from dcolbm.io.atomic import atomic
from dcolbm.results.stored import read_model
from dcolbm.store.groups import backend, download, is_url


@dataclass(frozen=True)
class Stamp:
    """What an update adds to the summary of its run."""

    run: int
    created: str
    fingerprint: str  # of all that the run depends on


class Runs:
    """On a disk, a run is the folder `runs/N`, which a rename publishes, and `latest` is a link."""

    def __init__(self, location: str) -> None:
        self.location = location

    def numbers(self) -> list[int]:
        return sorted(
            int(path.name) for path in Path(self.location).glob("runs/*") if path.name.isdigit()
        )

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

    def stamp(self, number: int) -> Stamp:
        summary = self.summary(number)
        return Stamp(*(summary[each.name] for each in fields(Stamp)))

    def model(self, number: int) -> Model:
        return Model.of(read_model(self._folder(number)))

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

    def mark_latest(self) -> None:
        with atomic(Path(self.location, "latest")) as link:
            link.symlink_to(self._folder(self.numbers()[-1]).relative_to(self.location))

    def _folder(self, number: int) -> Path:
        return Path(self.location, "runs", f"{number:06d}")


class BucketRuns(Runs):
    """A bucket has no rename. Files go to `runs/N-x/`, and `runs/N.json` publishes them."""

    def __init__(self, location: str) -> None:
        super().__init__(location)
        self._store = backend(location)

    def numbers(self) -> list[int]:
        listed = obstore.list_with_delimiter(self._store, "runs")["objects"]
        return sorted(int(stem) for entry in listed if (stem := Path(entry["path"]).stem).isdigit())

    def files(self, number: int) -> list[str]:
        listed = obstore.list_with_delimiter(self._store, self._prefix(number))["objects"]
        return sorted(
            name for entry in listed if not (name := Path(entry["path"]).name).startswith(".")
        )

    def read(self, number: int, name: str) -> Iterator[bytes]:
        yield from map(bytes, obstore.get(self._store, f"{self._prefix(number)}/{name}").stream())

    def model(self, number: int) -> Model:
        prefix = f"{self._prefix(number)}/model.zarr"
        with tempfile.TemporaryDirectory() as folder:
            for entry in obstore.list(self._store, prefix).collect():
                download(
                    self._store,
                    entry["path"],
                    Path(folder, Path(entry["path"]).relative_to(prefix)),
                )
            return Model.of(read_model(folder))

    def publish(self, result: Path, number: int) -> bool:
        prefix = f"runs/{number:06d}-{uuid.uuid4().hex[:8]}"
        for file in filter(Path.is_file, result.rglob("*")):
            obstore.put(self._store, f"{prefix}/{file.relative_to(result).as_posix()}", file)
        shutil.rmtree(result)
        try:
            obstore.put(
                self._store, f"runs/{number:06d}.json", self._pointer(prefix), mode="create"
            )
        except AlreadyExistsError:
            return False
        return True

    def mark_latest(self) -> None:
        obstore.put(self._store, "latest.json", self._pointer(self._prefix(self.numbers()[-1])))

    def _pointer(self, prefix: str) -> bytes:
        return json.dumps({"version": 1, "folder": prefix}).encode()

    def _prefix(self, number: int) -> str:
        return str(
            json.loads(bytes(obstore.get(self._store, f"runs/{number:06d}.json").bytes()))["folder"]
        )


def open_runs(location: str) -> Runs:
    return BucketRuns(location) if is_url(location) else Runs(location)

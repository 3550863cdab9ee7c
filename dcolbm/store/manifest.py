"""The manifest: what makes up a store. Creating the next one is the commit."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from typing import Any

from dcolbm.errors import StoreError
from dcolbm.store import backend
from dcolbm.store.groups import Group

FORMAT, VERSION = "dcolbm-store", 2


@dataclass(frozen=True)
class Segment:
    """Where the catalog of consecutive batches is kept."""

    group: Group
    size: int = 0  # the ids that its batches list
    version_1: dict[str, Any] | None = None  # a batch's entry in a manifest of that version


@dataclass(frozen=True)
class Manifest:
    """A snapshot of a store. Number 0 is the store that does not exist yet."""

    number: int = 0
    segments: list[Segment] = field(default_factory=list)
    withdrawn: list[str] = field(default_factory=list)  # ids of batches that segments still hold
    annotations: list[Group] = field(default_factory=list)  # see `annotations.py`
    delivered: list[str] = field(default_factory=list)  # marks of the inbox's last files
    writer: str = ""  # the id of the one that committed it
    dropped: list[str] = field(default_factory=list)  # folders that only earlier snapshots need
    freed: int = 0  # up to this manifest, what was dropped has been deleted
    barred: list[str] = field(default_factory=list)  # writers whose folders are being deleted

    @property
    def is_version_1(self) -> bool:
        """Whether some batches are still kept as that version kept them."""
        return any(segment.version_1 for segment in self.segments)


def path_of(number: int, folder: str = "manifests") -> str:
    return f"{folder}/{number:010d}.json"


def latest(location: str) -> Manifest:
    """The newest manifest at a location."""
    number = latest_number(location)
    return read(location, number) if number else Manifest()


def latest_number(location: str) -> int:
    """Of a manifest that may have been lost."""
    number = max(backend.numbers(location, "manifests"), default=0)
    while backend.exists(location, path_of(number + 1, "receipts")):
        number += 1
    return number


def read(location: str, number: int) -> Manifest:
    path, copy = path_of(number), path_of(number, "receipts")
    try:
        if (text := backend.read(location, path)) is None:
            raise FileNotFoundError("it is missing")
        record = json.loads(text)
        if record.pop("version") > VERSION:
            raise StoreError(f"{location} was written by a newer dcolbm: upgrade to open it")
        return _manifest(record)
    except (OSError, json.JSONDecodeError, UnicodeError, KeyError, TypeError) as error:
        remedy = f". Copy {copy} over it" if backend.exists(location, copy) else ""
        raise StoreError(f"{location}/{path} is lost or damaged ({error}){remedy}") from error


def commit(location: str, manifest: Manifest) -> bool:
    """Publish a manifest, unless another writer has taken its number.

    Its copy among the receipts shows that it was there, should it ever be lost.
    """
    text = json.dumps({"format": FORMAT, "version": VERSION, **asdict(manifest)}).encode()
    if committed := backend.create(location, path_of(manifest.number), text):
        backend.create(location, path_of(manifest.number, "receipts"), text)
    return committed


def signature(location: str, number: int) -> str:
    """A name for a snapshot that no snapshot of another store has."""
    text = backend.read(location, path_of(number)) or b""
    return f"{number}-{hashlib.sha256(text).hexdigest()[:16]}"


def _manifest(record: dict[str, Any]) -> Manifest:
    del record["format"]
    if "batches" in record:
        record |= {"segments": _from_version_1(record.pop("batches")), "freed": record["number"]}
    record["segments"] = [
        Segment(**each | {"group": Group(**each["group"])}) for each in record["segments"]
    ]
    record["annotations"] = [Group(**each) for each in record["annotations"]]
    return Manifest(**record)


def _from_version_1(batches: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each batch is a segment of its own, and its folder is its id."""
    ids = {batch["name"]: batch["group"]["path"] for batch in batches}
    for batch in batches:
        batch["replaces"] = {ids[name]: rows for name, rows in batch["replaces"].items()}
    return [{"group": batch.pop("group"), "version_1": batch} for batch in batches]

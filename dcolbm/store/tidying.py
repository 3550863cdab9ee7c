"""Freeing what no snapshot in use needs."""

import re
from dataclasses import replace
from pathlib import Path

from dcolbm.io.atomic import remove_staged
from dcolbm.store import backend, manifest
from dcolbm.store.leases import leases
from dcolbm.store.manifest import Manifest
from dcolbm.store.segments import batches_of
from dcolbm.store.store import not_a_store
from dcolbm.store.writer import Writer, folders_of, writing

_OURS = re.compile(r"((taxonomy|tree|metadata)-)?(?P<writer>[0-9a-f]{32})(-\d+)?")


def tidy_store(location: str) -> int:
    """Returns the bytes that it freed."""
    with writing(location) as writer:
        if not writer.base.number:
            raise not_a_store(location)
        writer.commit(lambda base: _purged(writer, base))
        # In this order: a writer that has a folder here has a lease, or it has ended.
        present = _writers_by_folder(location)
        alive = leases(location).keys() - {writer.id}
        of_ended = {folder for folder, id_ in present.items() if id_ not in alive}

        def barring(base: Manifest) -> Manifest:
            """One that only seems to have ended must not commit what is deleted here."""
            unlisted = of_ended - folders_of(location, base)
            return replace(base, barred=sorted({present[f] for f in unlisted} - {writer.id}))

        newest = writer.commit(barring)
        others = [number for id_, number in leases(location).items() if id_ != writer.id]
        needed = folders_of(location, newest)
        for number in range(min(others, default=newest.number), newest.number):
            needed.update(manifest.read(location, number + 1).dropped)
        freed = sum(backend.discard(location, folder) for folder in of_ended - needed)
        if not (others or backend.is_url(location)):
            freed += sum(remove_staged(Path(location, each)) for each in ("manifests", "receipts"))
    return freed


def _purged(writer: Writer, base: Manifest) -> Manifest:
    """With no withdrawn batch in any segment."""
    withdrawn = set(base.withdrawn)
    for k, segment in enumerate(base.segments):
        if any(batch.id in withdrawn for batch in batches_of(writer.location, segment)):
            return writer.repacked(base, k)
    return base


def _writers_by_folder(location: str) -> dict[str, str]:
    """Of the folders whose names show them to be ours."""
    return {
        f"{kind}/{name}": named["writer"]
        for kind in ("annotations", "batches", "catalogs")
        for name in backend.folders(location, kind)
        if (named := _OURS.fullmatch(name))
    }

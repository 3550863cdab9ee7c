"""One change to a store: what it writes is no part of the store until its manifest is committed."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path

import obstore
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.data.catalog import Catalog, Run
from dcolbm.errors import StoreError
from dcolbm.io.atomic import flush, make_durable
from dcolbm.store import backend, manifest
from dcolbm.store.digests import with_digests
from dcolbm.store.groups import Group
from dcolbm.store.leases import leases, leasing
from dcolbm.store.manifest import Manifest, Segment
from dcolbm.store.packing import packed
from dcolbm.store.segments import groups_of, read_catalog, size_of, write_run, write_segment


@contextmanager
def writing(location: str) -> Iterator["Writer"]:
    base = manifest.latest(location)
    with leasing(location, base.number) as id_:
        writer = Writer(location, id_, base)
        try:
            yield writer
        finally:
            for folder in writer.unlisted:
                backend.discard(location, folder)


class Writer:
    def __init__(self, location: str, id_: str, base: Manifest) -> None:
        self.location, self.id, self.base = location, id_, base
        self.unlisted: set[str] = set()  # its folders that, for certain, no manifest lists
        self._written = 0
        self._catalogs: dict[str, Catalog] = {}

    def write(self, path: str, arrays: dict[str, NDArray]) -> Group:
        """As `segments.Write`. The new name tells who wrote it."""
        self._written += 1
        path = path.format(f"{self.id}-{self._written}")
        self.unlisted.add(folder_of(path))
        return Group.write(self.location, path, arrays)

    def keep(self, run: Run) -> Run:
        return write_run(self.location, run, self.write)

    def catalog(self, segments: Iterable[Segment]) -> Catalog:
        """Theirs, with the digests that version 1 did not keep."""
        parts = []
        for segment in segments:
            if (path := segment.group.path) not in self._catalogs:
                catalog = read_catalog(self.location, segment)
                self._catalogs[path] = with_digests(catalog) if segment.version_1 else catalog
            parts.append(self._catalogs[path])
        return Catalog.joined(parts)

    def appended(self, base: Manifest, new: Catalog) -> Manifest:
        """`base` with more batches, which take in the last segments while those are small."""
        first, size = len(base.segments), size_of(new)
        if base.is_version_1:
            first = 0
        elif first >= tuning.SEGMENTS_BEFORE_MERGING:
            while first and base.segments[first - 1].size <= tuning.SEGMENT_RATIO * size:
                first, size = first - 1, size + base.segments[first - 1].size
        return self.repacked(base, first, new)

    def repacked(self, base: Manifest, first: int, *new: Catalog) -> Manifest:
        """`base` with its segments from the `first` on, and any `new` batches, as one segment."""
        merged = Catalog.joined([self.catalog(base.segments[first:]), *new])
        if not merged.batches:
            return base
        catalog, segments = packed(merged, set(base.withdrawn), self.keep), base.segments[:first]
        if catalog.batches:
            segments.append(write_segment(catalog, self.write))
            self._catalogs[segments[-1].group.path] = catalog
        purged = {batch.id for batch in merged.batches}
        withdrawn = [id_ for id_ in base.withdrawn if id_ not in purged]
        return replace(base, segments=segments, withdrawn=withdrawn)

    def commit(self, change: Callable[[Manifest], Manifest]) -> Manifest:
        """Commit what `change` makes of the newest manifest, if that is anything new.

        A writer that loses the race makes its change again, on top of the winner's.
        """
        while (draft := change(start := replace(self.base, barred=[]))) != start:
            gone, come = self._difference(start, draft), self._difference(draft, start)
            proposed = replace(
                draft,
                number=start.number + 1,
                writer=self.id,
                dropped=sorted(gone - come),
                freed=self._free_expired(draft),
            )
            if self._committed(proposed, come & self.unlisted):
                self.base = proposed
                break
            self._catch_up()
        return self.base

    def _committed(self, proposed: Manifest, own: set[str]) -> bool:
        if not backend.is_url(self.location) and own:
            for folder in own:
                make_durable(Path(self.location, folder))
            flush(*Path(self.location).glob("*/zarr.json"), Path(self.location, "zarr.json"))
        self.unlisted -= own  # If the commit raises, it may have landed.
        if not (committed := manifest.commit(self.location, proposed)):
            self.unlisted |= own
        elif not backend.is_url(self.location):
            flush(Path(self.location))
        return committed

    def _catch_up(self) -> None:
        for number in range(self.base.number + 1, manifest.latest_number(self.location) + 1):
            self.base = manifest.read(self.location, number)
            if self.id in self.base.barred:
                raise StoreError(
                    f"{self.location} was tidied while this writer seemed dead: run this again"
                )

    def _difference(self, ours: Manifest, theirs: Manifest) -> set[str]:
        """The folders of the segments and annotations that only `ours` has."""
        shared = {segment.group.path for segment in theirs.segments}
        segments = [each for each in ours.segments if each.group.path not in shared]
        annotations = [each for each in ours.annotations if each not in theirs.annotations]
        return folders_of(self.location, Manifest(segments=segments, annotations=annotations))

    def _free_expired(self, base: Manifest) -> int:
        """Delete what commits dropped long ago, unless it is in use. Returns how far that went."""
        freed, store = base.freed, backend.backend(self.location)
        while freed < base.number and backend.exists(self.location, manifest.path_of(freed + 1)):
            created = obstore.head(store, manifest.path_of(freed + 1))["last_modified"]
            recent = time.time() - created.timestamp() < tuning.DROPPED_KEPT_DAYS * 86_400
            if recent or min(leases(self.location).values(), default=base.number) <= freed:
                break
            freed += 1
            for folder in manifest.read(self.location, freed).dropped:
                backend.discard(self.location, folder)
        return freed


def folder_of(path: str) -> str:
    """What is deleted as a whole: `batches/ID` of `batches/ID/shards/0`."""
    return "/".join(path.split("/")[:2])


def folders_of(location: str, snapshot: Manifest) -> set[str]:
    groups = chain(snapshot.annotations, *(groups_of(location, each) for each in snapshot.segments))
    return {folder_of(group.path) for group in groups}

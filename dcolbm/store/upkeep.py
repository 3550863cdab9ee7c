"""Withdrawing a batch, and checking a store."""

from dataclasses import replace
from pathlib import Path

from dcolbm.errors import InputError, StoreError, examples
from dcolbm.store import backend, manifest
from dcolbm.store.groups import Group
from dcolbm.store.leases import leasing
from dcolbm.store.manifest import Manifest, Segment
from dcolbm.store.repeats import check_may_leave
from dcolbm.store.segments import batches_of, groups_of, read_catalog
from dcolbm.store.store import Store, batches_in, not_a_store
from dcolbm.store.writer import writing


def withdraw(store: str | Path, batch: str) -> Store:
    """Take a batch out. Its files stay for readers of earlier snapshots, until `tidy`.

    The samples that it replaced, or added reads to, are as they were before it.

    Parameters
    ----------
    store : str | Path
        A folder or URL.
    batch : str
        Its name.

    Returns
    -------
    Store

    Examples
    --------
    >>> _ = dcolbm.simulate("year.csv", samples=80, seed=1)
    >>> year = pandas.read_csv("year.csv", index_col=0)
    >>> _ = dcolbm.ingest("store.zarr", year[:50], year[50:])
    >>> len(dcolbm.withdraw("store.zarr", "table2").samples)
    50
    """
    location = backend.absolute(store)

    def without_it(base: Manifest) -> Manifest:
        batches = {each.name: each for each in batches_in(location, base)}
        if not batches:
            raise not_a_store(store)
        if batch not in batches:
            raise InputError(f"{store} has no batch {batch!r}: it has {examples(batches, 10)}")
        if len(batches) == 1:
            raise InputError(f"{batch!r} is the store's only batch")
        check_may_leave(leaving := batches[batch], list(batches.values()))
        others = [each for each in base.segments if batches_of(location, each) != [leaving]]
        if len(others) < len(base.segments):
            return replace(base, segments=others)
        return replace(base, withdrawn=[*base.withdrawn, leaving.id])

    with writing(location) as writer:
        return Store(store, writer.commit(without_it))


def verify(store: str | Path) -> int:
    """Read every array of a store against its checksum, and see that no commit has been lost.

    Parameters
    ----------
    store : str | Path
        A folder or URL.

    Returns
    -------
    int
        How many arrays were checked. A damaged one raises `InputError`.

    Examples
    --------
    >>> _ = dcolbm.simulate("store.zarr", taxa=50, samples=40, seed=1)
    >>> dcolbm.verify("store.zarr")
    10
    """
    location = backend.absolute(store)
    with leasing(location, manifest.latest_number(location)):
        if not (snapshot := manifest.latest(location)).segments:
            raise not_a_store(store)
        owners = dict.fromkeys((group.path for group in snapshot.annotations), "")
        groups, faults = list(snapshot.annotations), _manifest_faults(location, snapshot.number)
        for segment in snapshot.segments:
            try:
                in_use = _groups_in_use(location, segment, set(snapshot.withdrawn))
            except StoreError as error:
                faults.append(str(error))
                continue
            groups += [group for group, _ in in_use]
            owners |= {group.path: f" (batch {examples(names, 10)})" for group, names in in_use}
        arrays = [(group, name) for group in groups for name in group.checksums]
        for group, name in arrays:
            try:
                group.read(location, name)
            except StoreError as error:
                faults.append(f"{error}{owners[group.path]}")
    if faults:
        raise StoreError("\n".join([f"{store} has {len(faults)} faults:", *faults[:50]]))
    return len(arrays)


def _groups_in_use(
    location: str, segment: Segment, withdrawn: set[str]
) -> list[tuple[Group, list[str]]]:
    """Each with the names of the batches that need it."""
    catalog = read_catalog(location, segment)
    spans = [slice(None), *(batches for _, _, batches in catalog.spans())]
    names = ([b.name for b in catalog.batches[span] if b.id not in withdrawn] for span in spans)
    return [pair for pair in zip(groups_of(location, segment), names, strict=True) if pair[1]]


def _manifest_faults(location: str, newest: int) -> list[str]:
    present = {f"manifests/{name}" for name in backend.files(location, "manifests")}
    paths = map(manifest.path_of, range(1, newest + 1))
    faults = [f"{location}/{path} is missing" for path in paths if path not in present]
    path, receipt = manifest.path_of(newest), manifest.path_of(newest, "receipts")
    if backend.read(location, receipt) not in (None, backend.read(location, path)):
        faults.append(f"{location}/{path} differs from its copy, {receipt}")
    return faults

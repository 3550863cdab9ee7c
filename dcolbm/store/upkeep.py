"""Withdrawing a batch, and checking a store."""

from dataclasses import replace
from pathlib import Path

from dcolbm.errors import InputError, StoreError, examples
from dcolbm.store.manifest import commit
from dcolbm.store.store import Store


def withdraw(store: str | Path, batch: str) -> Store:
    """Take a batch out. Its files stay, for readers of earlier snapshots.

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
    >>> _ = [dcolbm.simulate(f"week{k}.tsv", taxa=50, samples=40, seed=k) for k in (1, 2)]
    >>> _ = dcolbm.ingest("store.zarr", "week1.tsv", "week2.tsv", repeated_ids="keep")
    >>> len(dcolbm.withdraw("store.zarr", "week2").samples)
    40
    """
    while True:
        opened = Store(store)
        base, names = opened.manifest, [each.name for each in opened.batches]
        if batch not in names:
            raise InputError(f"{store} has no batch {batch!r}: it has {examples(names, 10)}")
        if len(names) == 1:
            raise InputError(f"{batch!r} is the store's only batch")
        leaving = opened.batches[names.index(batch)]
        built_on = [each for each in base.batches if batch in each.replaces]
        if blocking := [each.name for each in built_on if each.summed or leaving.replaces]:
            raise InputError(
                f"{examples(blocking)} builds on samples of {batch!r}: withdraw that first"
            )
        kept = [
            replace(
                each, replaces={name: rows for name, rows in each.replaces.items() if name != batch}
            )
            for each in base.batches
            if each is not leaving
        ]
        manifest = replace(base, number=base.number + 1, batches=kept)
        if commit(opened.location, manifest):
            return Store(store, manifest)


def verify(store: str | Path) -> int:
    """Read every array of a store against its checksum.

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
    6
    """
    opened = Store(store)
    groups = [*opened.manifest.annotations]
    for batch in opened.batches:
        groups += [batch.group, *(shard.group for shard in batch.shards)]
    arrays, faults = [(group, name) for group in groups for name in group.checksums], []
    for group, name in arrays:
        try:
            group.read(opened.location, name)
        except StoreError as error:
            owner = next(
                (
                    f" (batch {b.name!r})"
                    for b in opened.batches
                    if group.path.startswith(b.group.path)
                ),
                "",
            )
            faults.append(f"{error}{owner}")
    if faults:
        raise StoreError("\n".join([f"{len(faults)} of {len(arrays)} arrays fail:", *faults[:50]]))
    return len(arrays)

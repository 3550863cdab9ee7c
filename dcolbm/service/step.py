"""One update: ingest what is new, refit from the last model, publish. Running it twice is safe."""

import hashlib
import logging
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from dcolbm.api.fitting import fit
from dcolbm.api.model import Model
from dcolbm.errors import StoreError
from dcolbm.io.atomic import remove
from dcolbm.io.locks import locked
from dcolbm.io.source import checksum
from dcolbm.service.clusters import cluster_options
from dcolbm.service.config import Config, read_config
from dcolbm.service.inbox import INGESTED, Inbox
from dcolbm.service.intake import Intake
from dcolbm.service.runs import Run, Runs, Stamp, open_runs
from dcolbm.store import manifest
from dcolbm.store.opening import in_use
from dcolbm.store.store import batches_in

_log = logging.getLogger(__name__)


@dataclass
class Update:
    ingested: list[str] = field(default_factory=list)
    rejected: dict[str, str] = field(default_factory=dict)  # with the reasons
    run: int | None = None  # the latest
    published: bool = False  # whether this update made it


def update(config: str | Path, *, cold: bool = False) -> Update:
    """Ingest the files in a project's inbox, refit, and publish a run if anything changed.

    Parameters
    ----------
    config : str | Path
        The project's TOML file.
    cold : bool, default False
        Refit in any case, and from scratch. Blocks and types still keep their numbers.

    Returns
    -------
    Update
        What was `ingested` and `rejected`, the latest `run`, and whether this `published` it.

    Examples
    --------
    >>> from pathlib import Path
    >>> places = 'store = "store"\\ninbox = "inbox"\\nresults = "results"\\n'
    >>> _ = Path("project.toml").write_text(places + "settle_seconds = 0")
    >>> _ = dcolbm.simulate("inbox/week1.tsv", samples=100, seed=1)
    >>> dcolbm.update("project.toml")
    Update(ingested=['week1.tsv'], rejected={}, run=1, published=True)
    """
    project = read_config(config)
    places, runs = project.places, open_runs(project.places.results)
    if not (lock := locked(project.lock, wait=False)):
        _log.info("Waiting for another update to end")
        lock = locked(project.lock, wait=True)
    assert lock
    with lock:
        _clear_leavings(project.scratch)
        inbox, last = Inbox(places.inbox, places.settle_seconds), runs.last_sound()
        _check_store(places.store, last, inbox, cold)
        (intake := Intake(project, inbox)).run()
        outcome = Update(intake.ingested, intake.rejected)
        while _is_due(project, runs, last, cold and not outcome.published):
            made = _refit(project, runs, last.model if last else None, cold)
            last, outcome.published = made or runs.last_sound(), bool(made) or outcome.published
        if last:
            runs.mark_latest(last.stamp.run)
            outcome.run = last.stamp.run
    return outcome


def _clear_leavings(scratch: Path) -> None:
    """Of a killed update. Its checkpoints stay, for this one to resume from."""
    for path in scratch.iterdir():
        if path.suffix != ".work":
            remove(path)


def _check_store(location: str, last: Run | None, inbox: Inbox, cold: bool) -> None:
    """A store on a disk that is not mounted looks like one that is yet to be made."""
    snapshot = manifest.latest(location)
    if not snapshot.number and (last or inbox.names(INGESTED)):
        evidence = f"run {last.stamp.run}" if last else f"{inbox.location}/{INGESTED}"
        raise StoreError(
            f"the store {location} is missing, though {evidence} shows that there was one. Is its "
            "disk mounted? To start anew, make it with `dcolbm ingest`, and update with --cold"
        )
    if not last or cold:
        return
    if signature := last.stamp.snapshot:
        same = manifest.signature(location, int(signature.partition("-")[0])) == signature
    else:  # A run of 0.1.0 names only its batches.
        names = {batch.name for batch in batches_in(location, snapshot)}
        same = not names.isdisjoint(last.model.record.provenance.batches)
    if not same:
        raise StoreError(
            f"{location} is not the store that run {last.stamp.run} was fitted to, or is an older "
            "copy of it. If that is intended, run `dcolbm update --cold`"
        )


def _fingerprint(project: Config, snapshot: manifest.Manifest) -> str:
    """Of all that a run depends on."""
    options = project.fit.changed()
    options.pop("scratch", None)
    options |= {name: checksum(path) for name, path in project.fit.files().items()}
    contents = [batch.id for batch in batches_in(project.places.store, snapshot)]
    contents += [group.path for group in snapshot.annotations]
    return hashlib.sha256(repr((contents, sorted(options.items()))).encode()).hexdigest()


def _is_due(project: Config, runs: Runs, last: Run | None, in_any_case: bool) -> bool:
    if not (snapshot := manifest.latest(project.places.store)).segments:
        return False
    if in_any_case or not last or last.stamp.run != runs.numbers()[-1]:
        return True
    return last.stamp.fingerprint != _fingerprint(project, snapshot)


def _refit(project: Config, runs: Runs, earlier: Model | None, cold: bool) -> Run | None:
    """The run that this published, unless another update was quicker."""
    number, result = max(runs.numbers(), default=0) + 1, project.scratch / "run"
    with in_use(project.places.store) as store, cluster_options(project) as cluster:
        stamp = Stamp(
            number,
            datetime.now(UTC).isoformat(timespec="seconds"),
            _fingerprint(project, store.manifest),
            manifest.signature(store.location, store.manifest.number),
        )
        options = project.fit.changed() | cluster
        model = fit(store, result, earlier=earlier, cold=cold, notes=asdict(stamp), **options)
    if not runs.publish(result, number):
        return None
    _log.info("Published run %d", number)
    return Run(stamp, model)

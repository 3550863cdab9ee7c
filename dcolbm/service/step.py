"""One update: ingest what is new, refit from the last model, publish. Running it twice is safe."""

import hashlib
import logging
import shutil
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock

from dcolbm.api.fitting import fit
from dcolbm.api.tables import ingest
from dcolbm.data.annotations import Annotations
from dcolbm.errors import InputError, StoreError
from dcolbm.io.source import checksum
from dcolbm.service.clusters import cluster_options
from dcolbm.service.config import Config, read_config
from dcolbm.service.inbox import Inbox
from dcolbm.service.runs import Runs, Stamp, open_runs
from dcolbm.store.manifest import latest
from dcolbm.store.store import Store

_log = logging.getLogger(__name__)


@dataclass
class Update:
    ingested: list[str] = field(default_factory=list)
    rejected: dict[str, str] = field(default_factory=dict)  # with the reasons
    run: int | None = None  # the latest
    published: bool = False  # whether this update made it


def update(config: str | Path) -> Update:
    """Ingest the tables in a project's inbox, refit, and publish a run if anything changed.

    Parameters
    ----------
    config : str | Path
        The project's TOML file.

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
    project, outcome = read_config(config), Update()
    # The lock only saves work. It dies with its process, and commits are safe without it.
    with FileLock(project.work / "update.lock"):
        for leftover in (*project.work.glob(".tmp-*"), *project.work.glob(".result.[no]*")):
            shutil.rmtree(leftover, ignore_errors=True)
        _take_in(project, outcome)
        runs = open_runs(project.places.results)
        while latest(project.places.store).batches and not _is_current(project, runs):
            outcome.published = _refit(project, runs) or outcome.published
        if numbers := runs.numbers():
            outcome.run = numbers[-1]
            runs.mark_latest()
    return outcome


def _take_in(project: Config, outcome: Update) -> None:
    inbox, options = (
        Inbox(project.places.inbox, project.places.settle_seconds),
        project.ingest.changed(),
    )
    Annotations.named_by(project.ingest)  # A fault in these files is not a table's.
    for name, state in inbox.complete().items():
        reason = None
        try:
            with inbox.fetched(name, project.work) as path:
                ingest(project.places.store, path, **options)
        except StoreError:
            raise
        except (InputError, FileNotFoundError) as error:
            reason = str(error).replace(f"{project.places.inbox}/", "")
        if inbox.states().get(name) != state:
            continue  # It was replaced meanwhile, or an update on another machine took it.
        if reason:
            _log.warning("Set aside: %s", reason)
            outcome.rejected[name] = reason
        else:
            outcome.ingested.append(name)
        inbox.file_away(name, reason)
    if project.ingest.files() and latest(project.places.store).batches:
        ingest(project.places.store, **options)  # These files may have been mended.


def _fingerprint(project: Config, store: Store) -> str:
    """Of all that a run depends on."""
    options = project.fit.changed()
    options.pop("scratch", None)
    options |= {name: checksum(path) for name, path in project.fit.files().items()}
    groups = [*(batch.group for batch in store.batches), *store.manifest.annotations]
    return hashlib.sha256(
        repr(([group.path for group in groups], sorted(options.items()))).encode()
    ).hexdigest()


def _is_current(project: Config, runs: Runs) -> bool:
    numbers, now = runs.numbers(), _fingerprint(project, Store(project.places.store))
    return bool(numbers) and runs.stamp(numbers[-1]).fingerprint == now


def _refit(project: Config, runs: Runs) -> bool:
    """Returns whether this run was published: another update may have been quicker."""
    last, store = max(runs.numbers(), default=0), Store(project.places.store)
    created = datetime.now(UTC).isoformat(timespec="seconds")
    notes = asdict(Stamp(last + 1, created, _fingerprint(project, store)))
    result = project.work / "result"
    shutil.rmtree(result, ignore_errors=True)
    with cluster_options(project) as cluster:
        earlier = runs.model(last) if last else None
        fit(store, result, earlier=earlier, notes=notes, **project.fit.changed(), **cluster)
    if published := runs.publish(result, last + 1):
        _log.info("Published run %d", last + 1)
    return published

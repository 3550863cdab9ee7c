"""A project's TOML file. Its paths are relative to the file."""

import hashlib
import tempfile
import tomllib
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, TypeVar

from dcolbm.errors import InputError
from dcolbm.io.containers import reading
from dcolbm.options import READING, FitOptions, IngestOptions, Options, WorkerOptions, option
from dcolbm.pipeline.workspace import private_folder
from dcolbm.store.backend import absolute, is_url

T = TypeVar("T", bound=Options)


@dataclass(frozen=True)
class Places(Options):
    store: str = option("", Path, "A folder or URL.")
    inbox: str = option("", Path, "A folder or URL where new tables arrive.")
    results: str = option("", Path, "A folder or URL for the numbered runs.")
    work: str = option("", Path, "A folder for locks, checkpoints and the server's state.")
    settle_seconds: float = option(15, float, "How long a file must be unchanged to be complete.")


@dataclass(frozen=True)
class ClusterOptions(WorkerOptions):
    """For a batch system, `workers` counts jobs."""

    kind: str = option("local", ("local", "scheduler", "slurm", "pbs", "sge"), "Where fits run.")
    address: str | None = option(None, str, "scheduler: its address.")
    tls_ca: str | None = option(None, Path, "scheduler: the authority's certificate.")
    tls_cert: str | None = option(None, Path, "scheduler: this client's certificate.")
    tls_key: str | None = option(None, Path, "scheduler: this client's key.")
    jobs: Any = option(None, dict, "A batch system: keywords for dask-jobqueue.")


@dataclass(frozen=True)
class ServeOptions(Options):
    host: str = option("127.0.0.1", str, "Any address but loopback needs a token of yours.")
    port: int = option(8000, int, "The port.", most=65535)
    schedule: str | None = option(None, str, "When to update, as a cron expression.")
    max_upload_mb: float = option(2000, float, "The largest table that is accepted.")
    stall_seconds: float = option(30, float, "An upload that sends nothing for so long is ended.")
    update_hours: float = option(24, float, "An update that takes longer is ended.")


@dataclass(frozen=True)
class Config:
    path: Path  # with its links, which Kubernetes moves when the file is edited
    places: Places
    ingest: IngestOptions
    fit: FitOptions
    cluster: ClusterOptions
    serve: ServeOptions

    @property
    def work(self) -> Path:
        """By default inside local results, or else in the system's temporary folder."""
        results = self.places.results
        if self.places.work or not is_url(results):
            folder = Path(self.places.work or Path(results, ".work"))
        else:
            folder = Path(
                tempfile.gettempdir(), f"dcolbm-{hashlib.sha256(results.encode()).hexdigest()[:16]}"
            )
        return private_folder(folder)

    @property
    def scratch(self) -> Path:
        """For the update that is running. `work` may hold the user's files, and this never does."""
        return private_folder(self.work / ".dcolbm-update")

    @property
    def uploads(self) -> Path:
        return private_folder(self.work / ".dcolbm-uploads")

    @property
    def lock(self) -> Path:
        """It only saves work: commits are safe without it."""
        return self.work / "update.lock"


def read_config(path: str | Path) -> Config:
    with reading(path, ".toml") as source, source.text() as text:
        try:
            record = tomllib.loads(text.read(1 << 20))
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise InputError(f"is not valid TOML: {error}") from error
        folder = Path(path).resolve().parent

        def section(kind: type[T], name: str) -> T:
            given = record.pop(name, {})
            if not isinstance(given, dict):
                raise InputError(f"{name} must be a table: write [{name}] on a line of its own")
            try:
                return _options(kind, given, folder)
            except InputError as error:
                raise InputError(f"in [{name}], {error}") from error

        ingest, fit = section(IngestOptions, "ingest"), section(FitOptions, "fit")
        cluster, serve = section(ClusterOptions, "cluster"), section(ServeOptions, "serve")
        places = _options(Places, record, folder)
        named = [places.store, places.inbox, places.results]
        if not all(named) or len(set(named)) < 3:
            raise InputError("needs a store, an inbox and results, each in a place of its own")
        elsewhere = {"scheduler", "orientation", "repeated_ids", "check_taxa", *READING}
        elsewhere |= {each.name for each in fields(WorkerOptions)}
        if misplaced := elsewhere & fit.changed().keys():
            raise InputError(f"{min(misplaced)} belongs in [cluster] or [ingest], not in [fit]")
        if fit.unipartite or fit.directed is not None:
            raise InputError(
                "unipartite is for `dcolbm fit`: the service follows tables of samples"
            )
        return Config(Path(path).absolute(), places, ingest, fit, cluster, serve)


def _options(kind: type[T], given: dict[str, Any], folder: Path) -> T:
    given = {name.lower().replace("-", "_"): value for name, value in given.items()}
    for spec in fields(kind):
        value = given.get(spec.name)
        if spec.metadata["kind"] in (Path, str) and not isinstance(value, str | None):
            raise InputError(f"{spec.name} must be text in quotes, not {value!r}")
        if spec.metadata["kind"] is Path and value:
            given[spec.name] = absolute(
                value if is_url(value) else folder / Path(value).expanduser()
            )
    return kind.of(given)

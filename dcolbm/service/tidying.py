"""Freeing the space of a store, or of a whole project."""

import logging
import time
from numbers import Integral
from pathlib import Path

from dcolbm import tuning
from dcolbm.errors import InputError
from dcolbm.io.atomic import remove, staged_in
from dcolbm.io.kinds import KINDS
from dcolbm.io.locks import locked
from dcolbm.service.config import Config, read_config
from dcolbm.service.runs import open_runs
from dcolbm.store.backend import absolute, is_url
from dcolbm.store.tidying import tidy_store

_log = logging.getLogger(__name__)


def tidy(place: str | Path, *, keep_runs: int | None = None) -> int:
    """Free withdrawn and corrected batches, and the leavings of killed runs.

    What a running fit, ingest or update needs is left for the next time.

    Parameters
    ----------
    place : str | Path
        A store, or a project's TOML file.
    keep_runs : int, optional
        Of a project: delete all runs but the last so many.

    Returns
    -------
    int
        The bytes that were freed.

    Examples
    --------
    >>> _ = dcolbm.simulate("year.csv", samples=80, seed=1)
    >>> year = pandas.read_csv("year.csv", index_col=0)
    >>> _ = dcolbm.ingest("store.zarr", year[:50], year[50:])
    >>> _ = dcolbm.withdraw("store.zarr", "table2")
    >>> dcolbm.tidy("store.zarr") > 0, dcolbm.tidy("store.zarr")
    (True, 0)
    """
    if keep_runs is not None and not (isinstance(keep_runs, Integral) and keep_runs >= 1):
        raise InputError(f"--keep-runs must be a whole number of at least 1, not {keep_runs!r}")
    if is_url(place) or not Path(place).is_file():
        if keep_runs:
            raise InputError("--keep-runs needs a project's config, not a store")
        return tidy_store(absolute(place))
    project = read_config(place)
    return (
        tidy_store(project.places.store) + _tidy_uploads(project) + _tidy_runs(project, keep_runs)
    )


def _tidy_runs(project: Config, keep_runs: int | None) -> int:
    if not (lock := locked(project.lock, wait=False)):
        _log.warning("An update is running, so the runs and its files are left as they are")
        return 0
    with lock:
        runs = open_runs(project.places.results)
        freed = remove(project.scratch) + runs.remove_unpublished()
        if keep_runs and (last := runs.last_sound()):
            runs.mark_latest(last.stamp.run)
            old = [number for number in runs.numbers()[:-keep_runs] if number < last.stamp.run]
            freed += sum(map(runs.remove, old))
    return freed


def _tidy_uploads(project: Config) -> int:
    """Those that no server has touched for long."""
    paths = list(project.uploads.iterdir())
    for kind in () if is_url(project.places.inbox) else ("", *KINDS):
        paths += staged_in(Path(project.places.inbox, kind))

    def is_abandoned(path: Path) -> bool:
        try:
            touched = max(each.stat().st_ctime for each in (path, *path.glob("*")))
        except FileNotFoundError:  # It has just ended.
            return False
        return time.time() - touched > tuning.ABANDONED_UPLOAD_HOURS * 3600

    return sum(map(remove, filter(is_abandoned, paths)))

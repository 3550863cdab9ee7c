"""Workers as jobs of a batch system, which are submitted again as they end."""

import itertools
import logging
import re
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import dask
from distributed import Client

from dcolbm import tuning
from dcolbm.errors import InputError, needing
from dcolbm.parallel.settings import MALLOC
from dcolbm.parallel.workers import Workers

_log = logging.getLogger(__name__)

# Each one's class in dask-jobqueue, and the command that lists a job until it has ended.
_SYSTEMS = {
    "slurm": ("SLURMCluster", "squeue --noheader --jobs"),
    "pbs": ("PBSCluster", "qstat"),
    "sge": ("SGECluster", "qstat -j"),
}
_UNKNOWN_JOB = re.compile(rb"invalid job id|unknown job|job has finished|not exist", re.IGNORECASE)


@contextmanager
def batch_workers(
    system: str, n_jobs: int, given: dict[str, Any], work: Path, patience: float | None
) -> Iterator[Workers]:
    """`given` are keywords for dask-jobqueue. Workers must see the folder `work`."""
    with needing("hpc"):
        import dask_jobqueue

    # A scheduler runs whatever it is sent, so it takes only holders of this run's certificates.
    settings = {
        "cores": 1,
        "security": True,
        "shared_temp_directory": str(work),
        "log_directory": str(work / "logs"),
        **given,
    }
    if re.search(r"""[\s'"$;&|<>()`\\]""", folder := str(settings["shared_temp_directory"])):
        raise InputError(f"a job's script can't hold the path {folder!r}: name a plainer `work`")
    settings["scheduler_options"] = {
        "dashboard": False,
        "dashboard_address": "127.0.0.1:0",
        **settings.get("scheduler_options", {}),
    }
    exports = (f"DASK_DISTRIBUTED__NANNY__PRE_SPAWN_ENVIRON__{n}={v}" for n, v in MALLOC.items())
    configured = dask.config.get(f"jobqueue.{system}.job-script-prologue", None) or []
    settings["job_script_prologue"] = [
        f"export DASK_DISTRIBUTED__WORKER__HTTP__ROUTES='[]' {' '.join(exports)}",
        *settings.get("job_script_prologue", configured),
    ]
    try:
        cluster = getattr(dask_jobqueue, _SYSTEMS[system][0])(**settings)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"the {system} cluster did not start: {error}") from error
    with cluster, Client(cluster, set_as_default=False) as client:
        if not shutil.which(submit := cluster.job_cls.submit_command.split()[0]):
            raise InputError(
                f"{submit} is not on the PATH: is this a node of the {system} cluster?"
            )
        jobs = _Jobs(client, system, n_jobs, settings["log_directory"], patience)
        try:
            yield jobs
        finally:
            jobs.cancel()


class _Jobs(Workers):
    def __init__(
        self, client: Client, system: str, n_jobs: int, logs: str, patience: float | None
    ) -> None:
        super().__init__(client, tuning.FIRST_WORKER_SECONDS if patience is None else patience)
        self._system, self._n_jobs, self._logs = system, n_jobs, logs
        self._jobs: dict[str, Any] = {}  # by the name of their workers
        self._any_accepted, self._refusal = False, ""
        self._last_seen: dict[str, float] = {}
        self._numbers, self._next_look, self._ended_idle = itertools.count(), 0.0, 0

    def note_progress(self) -> None:
        self._ended_idle = 0

    def replace_lost(self, present: bool) -> None:
        if time.monotonic() < self._next_look:
            return
        self._next_look = time.monotonic() + tuning.QUEUE_LOOK_SECONDS
        for name in self._ended():
            _log.warning("Job %s has ended", self._jobs[name].job_id)
            self._close(name)
            self._ended_idle += 1
        if not present and self._ended_idle >= self._most_ended:
            raise InputError(
                f"{self._ended_idle} jobs in a row ended before a task was done. Is the walltime "
                f"too short, or do they fail to start? Their logs are in {self._logs}"
            )
        try:
            while len(self._jobs) < self._n_jobs and self._ended_idle < self._most_ended:
                self._submit()
        except (RuntimeError, ValueError, TimeoutError) as error:
            said = " ".join(str(error).rpartition("stderr:")[2].split()) or "it gave no reason"
            if not self._any_accepted:
                raise InputError(f"the {self._system} cluster refused a job: {said}") from error
            if said != self._refusal:  # It is asked again at the next look.
                _log.warning("The %s cluster refused one more job: %s", self._system, said)
            self._refusal = said

    @property
    def _most_ended(self) -> int:
        return tuning.JOB_ATTEMPTS * self._n_jobs

    def cancel(self) -> None:
        for name in list(self._jobs):
            self._close(name)

    def _ended(self) -> list[str]:
        """The jobs whose workers have gone for good, or that left the queue without any."""
        workers = self.states()
        connected = {str(each["name"]).partition("-")[0] for each in workers.values()}
        self._last_seen |= dict.fromkeys(connected, now := time.monotonic())
        return [
            name
            for name in self._jobs.keys() - connected
            if now - self._last_seen.get(name, now) > tuning.WORKER_RESTART_SECONDS
            or not self._is_queued(self._jobs[name].job_id)
        ]

    def _is_queued(self, job_id: str) -> bool:
        """As far as can be told."""
        try:
            line = [*_SYSTEMS[self._system][1].split(), job_id]
            listed = subprocess.run(line, capture_output=True, timeout=tuning.QUEUE_ANSWER_SECONDS)
        except (OSError, subprocess.TimeoutExpired):
            return True
        if listed.returncode:  # It may be the controller that is in trouble.
            return not _UNKNOWN_JOB.search(listed.stderr + listed.stdout)
        return bool(listed.stdout.strip())

    def _submit(self) -> None:
        cluster, name = self.client.cluster, f"dcolbm{next(self._numbers)}"
        address = cluster.scheduler.contact_address or cluster.scheduler.address
        job = cluster.job_cls(address, **cluster.new_spec["options"] | {"name": name})
        cluster.sync(job.start, callback_timeout=tuning.QUEUE_ANSWER_SECONDS)
        self._jobs[name], self._any_accepted = job, True

    def _close(self, name: str) -> None:
        with suppress(OSError):
            job = self._jobs.pop(name)
            self.client.cluster.sync(job.close, callback_timeout=tuning.QUEUE_ANSWER_SECONDS)

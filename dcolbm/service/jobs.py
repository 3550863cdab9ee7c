"""The server's updates: one at a time, each a process of its own, with its record on disk."""

import json
import logging
import subprocess
import sys
import threading
from collections import deque
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from croniter import CroniterError, croniter
from tzlocal import get_localzone

from dcolbm import tuning
from dcolbm.errors import InputError
from dcolbm.io.atomic import atomic
from dcolbm.service.config import Config

_log = logging.getLogger(__name__)

_KEPT, _LOG_LINES = 500, 50
_NUMBER = "[0-9]" * 8


class Jobs:
    def __init__(self, config: Config) -> None:
        self._config, self._failing = config, False
        self._lock, self._wake, self._stopping = threading.RLock(), threading.Event(), False
        self._process: subprocess.Popen[bytes] | None = None
        self._thread = threading.Thread(target=self._work)
        self.due = next_due(config.serve.schedule, datetime.now(UTC))

    @property
    def is_well(self) -> bool:
        return self._thread.is_alive() and not self._failing

    @property
    def _folder(self) -> Path:
        """Made anew if a cleaner has taken it."""
        (folder := self._config.work / "updates").mkdir(exist_ok=True)
        return folder

    def start(self) -> None:
        """An update that the last server left unfinished is run again."""
        for record in self.records():
            if record["state"] == "running":
                self._save(record | {"state": "interrupted"})
                self.request()
        self._thread.start()

    def expect_stop(self) -> None:
        """An update that ends from now on did so by the same signal, and has not failed."""
        self._stopping = True

    def stop(self) -> None:
        with self._lock:
            self._stopping = True
            if self._process:
                _end(self._process)
        self._wake.set()
        self._thread.join()

    def records(self) -> list[dict[str, Any]]:
        """But for any that is damaged."""
        records = []
        with self._lock:
            for path in sorted(self._folder.glob(f"{_NUMBER}.json")):
                with suppress(ValueError, TypeError):
                    if {"id", "state"} <= set(record := json.loads(path.read_text())):
                        records.append(record)
        return records

    def log(self, number: int) -> list[str]:
        path = self._folder / f"{number:08d}.log"
        if not path.exists():
            return []
        with path.open(errors="replace") as file:
            return [line.rstrip("\n") for line in deque(file, _LOG_LINES)]

    def request(self) -> dict[str, Any]:
        """Queue an update. Requests that come while one is queued share it."""
        with self._lock:
            records = self.records()
            if not records or records[-1]["state"] != "queued":
                number = records[-1]["id"] + 1 if records else 1
                records.append(self._save({"id": number, "state": "queued", "requested": _now()}))
                for ending in ("json", "log") if number > _KEPT else ():
                    (self._folder / f"{number - _KEPT:08d}.{ending}").unlink(missing_ok=True)
            self._wake.set()
            return records[-1]

    def _work(self) -> None:
        while not self._stopping:
            self._wake.clear()
            try:
                if self.due and datetime.now(UTC) >= self.due:
                    self.request()
                    self.due = next_due(self._config.serve.schedule, datetime.now(UTC))
                if queued := [record for record in self.records() if record["state"] == "queued"]:
                    self._run(queued[0])
                elif not self._stopping:
                    self._wake.wait(1)
                self._failing = False
            except Exception:  # Neither a full disk nor anything else may end the schedule.
                self._failing = True
                _log.exception("An update could not be recorded")
                self._wake.wait(10)

    def _run(self, record: dict[str, Any]) -> None:
        command = [sys.executable, "-m", "dcolbm", "update", str(self._config.path)]
        with self._lock, (self._folder / f"{record['id']:08d}.log").open("wb") as log:
            if self._stopping:
                return
            self._save(record | {"state": "running"})
            self._process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        try:
            status = self._process.wait(3600 * (hours := self._config.serve.update_hours))
        except subprocess.TimeoutExpired:
            status = _end(self._process) or 1
            with Path(log.name).open("a") as file:
                print(f"Error: ended after {hours:g} hours, which is `update_hours`", file=file)
        if not self._stopping:
            self._save(record | {"state": "failed" if status else "done", "ended": _now()})

    def _save(self, record: dict[str, Any]) -> dict[str, Any]:
        with self._lock, atomic(self._folder / f"{record['id']:08d}.json") as staged:
            staged.write_text(json.dumps(record))
        return record


def next_due(schedule: str | None, after: datetime) -> datetime | None:
    """By the local clock, in a zone that knows of summer time."""
    if not schedule:
        return None
    try:
        times = croniter(schedule, now := after.astimezone(get_localzone()))
        while (due := times.get_next(datetime)).replace(tzinfo=None) <= now.replace(tzinfo=None):
            continue  # The clock has gone back, and this hour has had its turn.
        return due
    except CroniterError as error:
        raise InputError(
            f"the schedule {schedule!r} is not a cron expression, or names no day that exists"
        ) from error


def _end(process: "subprocess.Popen[bytes]") -> int:
    process.terminate()
    try:
        return process.wait(tuning.SHUTDOWN_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        return process.wait()


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")

"""The server's front page. It only reads, and has no script."""

import logging
from typing import Any

from dcolbm import tuning
from dcolbm.errors import first_line
from dcolbm.report.page import rendered
from dcolbm.service.inbox import REJECTED, Inbox
from dcolbm.service.jobs import Jobs
from dcolbm.service.runs import Runs

_log = logging.getLogger(__name__)


def front_page(project: str, runs: Runs, inbox: Inbox, jobs: Jobs) -> str:
    most, numbers = tuning.FRONT_PAGE_ROWS, runs.numbers()[::-1]
    waiting, rejected = inbox.waiting(), inbox.names(REJECTED)
    records = jobs.records()[::-1]
    update = next(
        (each for each in records if each["state"] == "running"), next(iter(records), None)
    )
    return rendered(
        "service.html",
        project=project,
        runs=[{"number": number, "summary": _summary(runs, number)} for number in numbers[:most]],
        n_runs=len(numbers),
        files=runs.files(numbers[0]) if numbers else [],
        update=update,
        log=jobs.log(update["id"])[-tuning.FRONT_PAGE_LOG :] if update else [],
        due=jobs.due and jobs.due.isoformat(),
        waiting=[each.shown for each in waiting[:most]],
        n_waiting=len(waiting),
        rejected=inbox.reasons(most),
        n_rejected=len(rejected),
    )


def _summary(runs: Runs, number: int) -> dict[str, Any] | None:
    """One damaged run must not hide the rest."""
    try:
        return runs.summary(number)
    except (OSError, ValueError, KeyError, TypeError) as error:
        _log.warning("Run %d is damaged: %s", number, first_line(error))
        return None

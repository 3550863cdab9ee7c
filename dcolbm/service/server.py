"""The HTTP API. /openapi.json describes it."""

import json
import mimetypes
import os
import socket
import threading
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import lru_cache
from pathlib import Path
from types import FrameType
from typing import Any, cast

import anyio
import uvicorn
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse, JSONResponse, StreamingResponse
from obstore.exceptions import BaseError
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Gauge, generate_latest
from starlette.datastructures import State

from dcolbm import tuning
from dcolbm.api.assigning import assign
from dcolbm.errors import InputError, StoreError
from dcolbm.io.kinds import KINDS
from dcolbm.service.config import Config, read_config
from dcolbm.service.front import front_page
from dcolbm.service.guard import refusal, token_for
from dcolbm.service.inbox import FOLDERS, REJECTED, Inbox, is_taken_in
from dcolbm.service.jobs import Jobs
from dcolbm.service.runs import open_runs
from dcolbm.service.uploads import Uploads
from dcolbm.store.manifest import latest
from dcolbm.store.store import batches_in
from dcolbm.version import __version__

_BODY = {"requestBody": {"required": True, "content": {"application/octet-stream": {}}}}
# Results hold users' text. A browser must neither guess a type for it nor run anything in it.
_LOADS = (
    "default-src 'none'; img-src data: blob:; style-src 'unsafe-inline'; frame-ancestors 'none'"
)
_POLICY = "Content-Security-Policy"
# A report's scripts run with no origin, so they can't use the reader's token.
_FOR_REPORTS = {
    _POLICY: f"sandbox allow-scripts allow-downloads; {_LOADS}; script-src 'unsafe-inline'"
}
_CHALLENGE = {"WWW-Authenticate": 'Basic realm="dcolbm: any name, and the token as the password"'}


def serve(config: str | Path) -> None:
    """Serve the project that a TOML file describes, and update it on its schedule."""
    project = read_config(config)
    settings = uvicorn.Config(
        create_app(project),
        host=project.serve.host,
        port=project.serve.port,
        timeout_graceful_shutdown=tuning.SHUTDOWN_SECONDS,
    )
    # The port comes first: a second server must not take the first one's update for abandoned.
    _Server(settings).run([settings.bind_socket()])


class _Server(uvicorn.Server):
    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """A request that waits in a thread, as on a bucket, can't be cancelled: it is left."""
        self._state.jobs.expect_stop()
        last_resort = threading.Timer(3 * tuning.SHUTDOWN_SECONDS, os._exit, [128 + sig])
        last_resort.daemon = True
        last_resort.start()
        super().handle_exit(sig, frame)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._state.uploads.break_off()
        await super().shutdown(sockets)

    @property
    def _state(self) -> State:
        return cast(FastAPI, self.config.app).state


def create_app(config: Config) -> FastAPI:
    token, jobs, places = token_for(config.serve.host, config.work), Jobs(config), config.places
    inbox, runs = Inbox(places.inbox, places.settle_seconds), open_runs(places.results)
    model_of, uploads = lru_cache(1)(runs.model), Uploads(config)
    assigning = anyio.Semaphore(tuning.MOST_ASSIGNING)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        jobs.start()
        try:
            yield
        finally:
            jobs.stop()

    # The interactive pages are off: they load scripts from elsewhere.
    app = FastAPI(
        title="dcolbm", version=__version__, lifespan=lifespan, docs_url=None, redoc_url=None
    )

    app.state.jobs, app.state.uploads = jobs, uploads

    @app.middleware("http")
    async def guard(
        request: Request, forward: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        if refused := refusal(request.method, request.headers, request.scope["path"], token):
            asks = refused[0] == 401 and request.method == "GET"
            return JSONResponse({"detail": refused[1]}, refused[0], _CHALLENGE if asks else None)
        response = await forward(request)
        response.headers["X-Content-Type-Options"] = "nosniff"
        response.headers.setdefault(_POLICY, f"sandbox; {_LOADS}")
        return response

    for fault, status in ((InputError, 422), (StoreError, 503), (OSError, 503), (BaseError, 503)):
        app.add_exception_handler(fault, lambda _, e, s=status: JSONResponse({"detail": str(e)}, s))

    def stored() -> list[str]:
        if not (snapshot := latest(places.store)).number and runs.numbers():
            raise StoreError(f"the store {places.store} is missing")
        return [batch.name for batch in batches_in(places.store, snapshot)]

    def number_of(run: str) -> int:
        numbers = {str(number): number for number in runs.numbers()}
        if run == "latest" and numbers:
            return max(numbers.values())
        if run not in numbers:
            raise HTTPException(404, "no such run")
        return numbers[run]

    @app.get("/", response_class=HTMLResponse)
    def front() -> Response:
        """For people: the runs, the inbox and the latest update."""
        page = front_page(config.path.stem, runs, inbox, jobs)
        return HTMLResponse(page, headers={_POLICY: _LOADS})  # From a sandbox, links are foreign.

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Answers without a token, and with 503 if updates would no longer be run."""
        if not jobs.is_well:
            raise HTTPException(503, "updates have stopped")
        return {"status": "ok"}

    @app.get("/metrics")
    def metrics() -> Response:
        """In Prometheus's format."""
        registry = CollectorRegistry()
        for name, meaning, value in (
            ("latest_run", "Its number", max(runs.numbers(), default=0)),
            ("batches", "In the store", len(stored())),
            ("inbox_waiting", "Files", len(inbox.waiting())),
            ("inbox_rejected", "Files", len(inbox.names(REJECTED))),
        ):
            Gauge(f"dcolbm_{name}", meaning, registry=registry).set(value)
        updates = Gauge("dcolbm_updates", "Recent ones, by state", ["state"], registry=registry)
        for state, count in Counter(record["state"] for record in jobs.records()).items():
            updates.labels(state).set(count)
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/batches")
    def batches() -> dict[str, list[str]]:
        """The store's batches, and the inbox's files."""
        waiting = [each.shown for each in inbox.waiting()]
        return {"stored": stored(), "waiting": waiting, "rejected": inbox.names(REJECTED)}

    def delivering(kind: str | None) -> Callable[..., Awaitable[dict[str, str]]]:
        async def upload(name: str, request: Request) -> dict[str, str]:
            if not is_taken_in(name) or name in FOLDERS:
                raise HTTPException(422, "the inbox ignores files with such a name")
            async with uploads.received(request, name) as path:
                return {"name": await run_in_threadpool(inbox.deliver, path, name, kind)}

        return upload

    for kind in KINDS:
        app.put(
            "/batches/{name}" if kind == "table" else f"/{kind}/{{name}}",
            status_code=201,
            summary=f"Put a {kind} file in the inbox, for the next update",
            openapi_extra=_BODY,
        )(delivering(None if kind == "table" else kind))

    @app.post("/updates", status_code=202)
    def start_update() -> dict[str, Any]:
        """Start an update, after the one that is running if there is one."""
        return jobs.request()

    @app.get("/updates")
    def updates() -> list[dict[str, Any]]:
        """The recent updates: queued, running, done, failed or interrupted."""
        return jobs.records()

    @app.get("/updates/{number}")
    def progress(number: int) -> dict[str, Any]:
        """An update's state, and the end of its log."""
        for record in jobs.records():
            if record["id"] == number:
                return record | {"log": jobs.log(number)}
        raise HTTPException(404, "no such update")

    @app.get("/runs")
    def list_runs() -> list[int]:
        """The numbers of the published runs."""
        return runs.numbers()

    @app.get("/runs/{run}")
    def describe_run(run: str) -> dict[str, Any]:
        """A run's summary and the names of its files. `run` is a number, or `latest`."""
        number = number_of(run)
        return {"summary": runs.summary(number), "files": runs.files(number)}

    @app.get("/runs/{run}/{name}")
    def fetch(run: str, name: str) -> Response:
        """One of a run's files."""
        if name not in runs.files(number := number_of(run)):
            raise HTTPException(404, "no such file")
        kind = mimetypes.guess_type(name)[0] or "text/plain"
        headers = _FOR_REPORTS if name == "report.html" else None
        return StreamingResponse(runs.read(number, name), headers=headers, media_type=kind)

    @app.post("/assign", openapi_extra=_BODY)
    async def assign_samples(
        request: Request,
        run: str = "latest",
        name: str = "upload",
        orientation: str | None = None,
        format: str | None = None,
        sheet: str | None = None,
        ignore_columns: str | None = None,
        value_column: str | None = None,
    ) -> dict[str, Any]:
        """Place a table's samples in a run's blocks. `name` is their batch."""
        number = await run_in_threadpool(number_of, run)
        reading: dict[str, Any] = {
            "orientation": orientation,
            "format": format,
            "sheet": sheet,
            "ignore_columns": ignore_columns,
            "value_column": value_column,
        }
        async with uploads.received(request, name) as path, assigning:
            try:
                table = await run_in_threadpool(lambda: assign(model_of(number), path, **reading))
            except InputError as error:
                raise type(error)(str(error).replace(str(path), name)) from error
        return {"run": number, "samples": json.loads(table.to_json(orient="records"))}

    return app

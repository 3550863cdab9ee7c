"""The HTTP API. /openapi.json describes it."""

import json
import mimetypes
import tempfile
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

import anyio
import uvicorn
from fastapi import FastAPI, HTTPException, Query, Request, Response
from fastapi import Path as InPath
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse, StreamingResponse
from obstore.exceptions import BaseError
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Gauge, generate_latest

from dcolbm.api.assigning import assign
from dcolbm.errors import InputError, StoreError
from dcolbm.service.config import Config, read_config
from dcolbm.service.guard import refusal, token_for
from dcolbm.service.inbox import Inbox, is_table_name
from dcolbm.service.jobs import Jobs
from dcolbm.service.runs import open_runs
from dcolbm.store.manifest import latest
from dcolbm.version import __version__

_NAME = r"^\w[\w .+-]{0,120}$"
_MOST_UPLOADS = 4  # at once
_BODY = {"requestBody": {"required": True, "content": {"application/octet-stream": {}}}}
# Results hold users' text. A browser must neither guess a type for it nor run anything in it.
_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": (
        "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'"
    ),
}


def serve(config: str | Path) -> None:
    """Serve the project that a TOML file describes, and update it on its schedule."""
    project = read_config(config)
    uvicorn.run(create_app(project), host=project.serve.host, port=project.serve.port)


def create_app(config: Config) -> FastAPI:
    token, jobs, places = token_for(config.serve.host), Jobs(config), config.places
    inbox, runs = Inbox(places.inbox, places.settle_seconds), open_runs(places.results)
    model_of, uploads = lru_cache(1)(runs.model), anyio.Semaphore(_MOST_UPLOADS)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        jobs.start()
        yield
        jobs.stop()

    # The interactive pages are off: they load scripts from elsewhere.
    app = FastAPI(
        title="dcolbm", version=__version__, lifespan=lifespan, docs_url=None, redoc_url=None
    )

    @app.middleware("http")
    async def guard(
        request: Request, forward: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        if refused := refusal(request.headers, request.scope["path"], token):
            return JSONResponse({"detail": refused[1]}, refused[0])
        response = await forward(request)
        response.headers.update(_HEADERS)
        return response

    for kind, status in ((InputError, 422), (StoreError, 503), (OSError, 503), (BaseError, 503)):
        app.add_exception_handler(kind, lambda _, e, s=status: JSONResponse({"detail": str(e)}, s))

    @asynccontextmanager
    async def received(request: Request, name: str) -> AsyncIterator[Path]:
        limit = config.serve.max_upload_mb * 1e6
        too_large = HTTPException(413, f"the limit is {config.serve.max_upload_mb:g} MB")
        if int(request.headers.get("content-length", 0)) > limit:
            raise too_large
        if request.headers.get("content-type", "").startswith("multipart/"):
            raise HTTPException(
                415, "send the file itself as the body, as `curl --data-binary` does"
            )
        if not uploads.value:
            raise HTTPException(429, f"at most {_MOST_UPLOADS} tables are taken at once")
        async with uploads:
            with tempfile.TemporaryDirectory(dir=config.work, prefix="upload-") as folder:
                async with await anyio.open_file(Path(folder, name), "wb") as file:
                    async for chunk in request.stream():
                        if await file.tell() + len(chunk) > limit:
                            raise too_large
                        await file.write(chunk)
                yield Path(folder, name)

    def number_of(run: str) -> int:
        numbers = {str(number): number for number in runs.numbers()}
        if run == "latest" and numbers:
            return max(numbers.values())
        if run not in numbers:
            raise HTTPException(404, "no such run")
        return numbers[run]

    @app.get("/health")
    def health() -> dict[str, str]:
        """Answers without a token."""
        return {"status": "ok"}

    @app.get("/metrics")
    def metrics() -> Response:
        """In Prometheus's format."""
        registry = CollectorRegistry()
        for name, meaning, value in (
            ("latest_run", "Its number", max(runs.numbers(), default=0)),
            ("batches", "In the store", len(latest(places.store).batches)),
            ("inbox_waiting", "Files", len(inbox.names())),
            ("inbox_rejected", "Files", len(inbox.names("rejected"))),
        ):
            Gauge(f"dcolbm_{name}", meaning, registry=registry).set(value)
        updates = Gauge("dcolbm_updates", "Recent ones, by state", ["state"], registry=registry)
        for state, count in Counter(record["state"] for record in jobs.records()).items():
            updates.labels(state).set(count)
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/batches")
    def batches() -> dict[str, list[str]]:
        """The store's batches, and the inbox's files."""
        stored = [batch.name for batch in latest(places.store).batches]
        return {"stored": stored, "waiting": inbox.names(), "rejected": inbox.names("rejected")}

    @app.put("/batches/{name}", status_code=201, openapi_extra=_BODY)
    async def upload(
        name: Annotated[str, InPath(pattern=_NAME)], request: Request
    ) -> dict[str, str]:
        """Put a table in the inbox, for the next update."""
        if not is_table_name(name) or name in ("ingested", "rejected"):
            raise HTTPException(422, "the inbox ignores files with such a name")
        async with received(request, name) as path:
            return {"name": await run_in_threadpool(inbox.deliver, path, name)}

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
        return StreamingResponse(
            runs.read(number, name), media_type=mimetypes.guess_type(name)[0] or "text/plain"
        )

    @app.post("/assign", openapi_extra=_BODY)
    async def assign_samples(
        request: Request,
        run: str = "latest",
        name: Annotated[str, Query(pattern=_NAME)] = "upload",
        orientation: str | None = None,
    ) -> dict[str, Any]:
        """Place a table's samples in a run's blocks. `name` is their batch."""
        number = await run_in_threadpool(number_of, run)
        async with received(request, name) as path:
            table = await run_in_threadpool(
                lambda: assign(model_of(number), path, orientation=orientation)
            )
        return {"run": number, "samples": json.loads(table.to_json(orient="records"))}

    return app

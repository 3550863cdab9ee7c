"""A request's body as a file, within limits of size and time."""

import re
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import anyio
from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

from dcolbm import tuning
from dcolbm.service.config import Config

_NAME = re.compile(r"[^./\\\x00-\x1f\x7f][^/\\\x00-\x1f\x7f]*")
_NAME_BYTES = 255


class Uploads:
    def __init__(self, config: Config) -> None:
        self._config, self._options = config, config.serve
        self._waiting: set[anyio.CancelScope] = set()
        self._slots = anyio.Semaphore(tuning.MOST_UPLOADS)

    @asynccontextmanager
    async def received(self, request: Request, name: str) -> AsyncIterator[Path]:
        if not _NAME.fullmatch(name) or len(name.encode()) > _NAME_BYTES:
            raise HTTPException(
                422, f"a name has no slash, no leading dot, and at most {_NAME_BYTES} bytes"
            )
        self._check_size(int(request.headers.get("content-length", 0)))
        if request.headers.get("content-type", "").startswith("multipart/"):
            raise HTTPException(
                415, "send the file itself as the body, as `curl --data-binary` does"
            )
        if not self._slots.value:
            raise HTTPException(429, f"at most {tuning.MOST_UPLOADS} files are taken at once")
        async with self._slots:
            with tempfile.TemporaryDirectory(dir=self._config.uploads) as folder:
                await self._save(request, Path(folder, name))
                yield Path(folder, name)

    def break_off(self) -> None:
        """End those that are still being sent."""
        for scope in self._waiting:
            scope.deadline = anyio.current_time()

    async def _save(self, request: Request, path: Path) -> None:
        chunks, seconds = request.stream(), self._options.stall_seconds
        async with await anyio.open_file(path, "wb") as file:
            while True:
                try:
                    with anyio.fail_after(seconds) as scope:
                        self._waiting.add(scope)
                        chunk = await anext(chunks, None)
                except (TimeoutError, ClientDisconnect):
                    stalled = f"the upload broke off, or sent nothing for {seconds:g} s"
                    raise HTTPException(408, stalled, {"Connection": "close"}) from None
                finally:
                    self._waiting.discard(scope)
                if chunk is None:
                    return
                self._check_size(await file.tell() + len(chunk))
                await file.write(chunk)

    def _check_size(self, size: int) -> None:
        if size > self._options.max_upload_mb * 1e6:
            raise HTTPException(413, f"the limit is {self._options.max_upload_mb:g} MB")

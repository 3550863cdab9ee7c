"""Who may talk to the server."""

import base64
import ipaddress
import logging
import os
import secrets
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from starlette.datastructures import Headers

from dcolbm.errors import InputError
from dcolbm.io.atomic import atomic

_log = logging.getLogger(__name__)

_LEAST_TOKEN = 16


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def token_for(host: str, work: Path) -> str:
    """From the environment, never from the config. On loopback, one is made if none is given."""
    file = os.environ.get("DCOLBM_TOKEN_FILE")
    token = (Path(file).read_text() if file else os.environ.get("DCOLBM_TOKEN", "")).strip()
    if not token and not is_loopback(host):
        raise InputError(f"to listen on {host}, set a token in DCOLBM_TOKEN or DCOLBM_TOKEN_FILE")
    if token and len(token) < _LEAST_TOKEN:
        raise InputError(f"the token must have at least {_LEAST_TOKEN} characters")
    return token or _own_token(work / "authorization")


def _own_token(path: Path) -> str:
    """Kept as a header, which curl can read from a file: all users see a command's arguments."""
    with suppress(FileExistsError), atomic(path, replace=False) as staged:
        staged.touch(0o600)
        staged.write_text(f"Authorization: Bearer {secrets.token_urlsafe(32)}\n")
    token, state = "".join(path.read_text().split()[2:]), path.stat()
    exposed = hasattr(os, "getuid") and (state.st_uid != os.getuid() or state.st_mode & 0o007)
    if exposed or len(token) < _LEAST_TOKEN:
        raise InputError(
            f"{path} must hold a token that others can't read: delete it for a new one"
        )
    _log.info("Clients must send the header in %s, as `curl -H @%s` does", path, path)
    return token


def _token_in(authorization: str, reading: bool) -> bytes:
    """A browser sends it as a password, and does so unasked: that is good for reading alone."""
    scheme, _, given = authorization.partition(" ")
    if scheme == "Basic" and reading:
        with suppress(ValueError):
            return base64.b64decode(given).partition(b":")[2]
    return given.encode() if scheme == "Bearer" else b""


def refusal(method: str, headers: Headers, path: str, token: str) -> tuple[int, str] | None:
    """The status and the reason, if a request is not to be served."""
    host = headers.get("host", "")
    try:
        foreign = urlsplit(headers.get("origin", f"//{host}")).netloc != host
    except ValueError:
        return 400, "malformed Host or Origin"
    if foreign or headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
        return 403, "requests from other web pages are refused"
    given = _token_in(headers.get("authorization", ""), reading=method == "GET")
    if path == "/health" or secrets.compare_digest(given, token.encode()):
        return None
    return 401, (
        "send the header `Authorization: Bearer TOKEN`. Unless the server was given a token, "
        "`curl -H @results/.work/authorization` does so"
    )

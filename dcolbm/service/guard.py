"""Who may talk to the server."""

import ipaddress
import os
import secrets
from pathlib import Path
from urllib.parse import urlsplit

from starlette.datastructures import Headers

from dcolbm.errors import InputError

_LEAST_TOKEN = 16


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def token_for(host: str) -> str | None:
    """From the environment, never from the config. Beyond loopback there must be one."""
    file = os.environ.get("DCOLBM_TOKEN_FILE")
    token = (Path(file).read_text() if file else os.environ.get("DCOLBM_TOKEN", "")).strip()
    if not token and not is_loopback(host):
        raise InputError(f"to listen on {host}, set a token in DCOLBM_TOKEN or DCOLBM_TOKEN_FILE")
    if token and len(token) < _LEAST_TOKEN:
        raise InputError(f"the token must have at least {_LEAST_TOKEN} characters")
    return token or None


def refusal(headers: Headers, path: str, token: str | None) -> tuple[int, str] | None:
    """The status and the reason, if a request is not to be served."""
    host = headers.get("host", "")
    try:
        foreign = urlsplit(headers.get("origin", f"//{host}")).netloc != host
        name = urlsplit(f"//{host}").hostname
    except ValueError:
        return 400, "malformed Host or Origin"
    if foreign or headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
        return 403, "requests from other web pages are refused"
    if token is None:
        # A page can point its own name at 127.0.0.1, but it can't hide that name.
        return None if is_loopback(name) else (403, "without a token, the host must be localhost")
    given = headers.get("authorization", "").encode()
    if path == "/health" or secrets.compare_digest(given, f"Bearer {token}".encode()):
        return None
    return 401, "send the header `Authorization: Bearer TOKEN`"

"""Files below a location, which is a folder or a URL."""

import os
import re
import time
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import obstore.store
from obstore.exceptions import AlreadyExistsError, BaseError, GenericError

from dcolbm import tuning
from dcolbm.errors import StoreError, first_line
from dcolbm.io.atomic import atomic, remove

_CLIENT_VARIABLE = re.compile(
    r"(?:AWS|AZURE|GOOGLE)_(ALLOW_HTTP|ALLOW_INVALID_CERTIFICATES|(?:CONNECT_|READ_)?TIMEOUT"
    r"|HTTP[12]_ONLY|PROXY_(?:URL|CA_CERTIFICATE|EXCLUDES)|USER_AGENT)"
)


def is_url(location: str | Path) -> bool:
    return "://" in str(location)


def absolute(location: str | Path) -> str:
    """A location that means the same to a worker with another working directory."""
    if str(location).startswith("file://"):
        location = unquote(urlsplit(str(location)).path)
    return str(location).rstrip("/") if is_url(location) else str(Path(location).resolve())


@lru_cache(maxsize=16)
def backend(location: str) -> Any:
    """The object store at a path or URL."""
    if not is_url(location):
        if not Path(location).is_dir():
            raise FileNotFoundError(f"{location} is missing")
        return obstore.store.LocalStore(location)
    client: Any = {"timeout": f"{tuning.REQUEST_SECONDS}s"}
    for variable, value in os.environ.items():  # Given one option, obstore reads none of these.
        if named := _CLIENT_VARIABLE.fullmatch(variable):
            client[named[1].lower()] = value
    if location.startswith("http"):  # One request brings all of a file, so only a stall ends it.
        client |= {"read_timeout": client["timeout"], "timeout": "24h", "allow_http": True}
    profile = _aws_profile() if location.startswith(("s3://", "s3a://")) else {}
    return obstore.store.from_url(location, client_options=client, **profile)


def _aws_profile() -> dict[str, Any]:
    """What the AWS tools would take from a profile, of which obstore knows nothing."""
    if "AWS_ACCESS_KEY_ID" in os.environ and "AWS_PROFILE" not in os.environ:
        return {}
    import boto3  # It is slow to import.
    from botocore.exceptions import BotoCoreError
    from obstore.auth.boto3 import Boto3CredentialProvider

    try:
        session = boto3.Session(profile_name=os.environ.get("AWS_PROFILE") or None)
        if session.profile_name not in session.available_profiles:
            return {}
        client, settings = session.client("s3").meta, {}
        if session.get_credentials():
            settings["credential_provider"] = Boto3CredentialProvider(session)
    except BotoCoreError as error:
        raise StoreError(f"the AWS profile can't be used: {error}") from error
    own_server = "amazonaws.com" not in client.endpoint_url
    return settings | ({"endpoint": client.endpoint_url} if own_server else {})


def read(location: str, name: str) -> bytes | None:
    """A small file, if it is there."""
    try:
        return bytes(obstore.get(backend(location), name).bytes())
    except FileNotFoundError:
        return None


def exists(location: str, name: str) -> bool:
    try:
        obstore.head(backend(location), name)
    except FileNotFoundError:
        return False
    return True


def files(location: str, folder: str) -> list[str]:
    """The names of the files in a folder."""
    return _listed(location, folder, folders=False)


def numbers(location: str, folder: str) -> list[int]:
    """Of a folder's files that are named N.json, in order."""
    stems = (name.removesuffix(".json") for name in files(location, folder))
    return sorted(map(int, filter(str.isdecimal, stems)))


def folders(location: str, folder: str) -> list[str]:
    return _listed(location, folder, folders=True)


def _listed(location: str, folder: str, folders: bool) -> list[str]:
    if not is_url(location):
        if not Path(location, folder).is_dir():
            return []
        with os.scandir(Path(location, folder)) as entries:
            return [each.name for each in entries if each.is_dir(follow_symlinks=False) == folders]
    found = obstore.list_with_delimiter(backend(location), folder)
    paths = found["common_prefixes"] if folders else [each["path"] for each in found["objects"]]
    inside = (path for path in paths if path.startswith(f"{folder}/"))  # not its own marker
    return [path.rpartition("/")[2] for path in inside]


def create(location: str, name: str, content: bytes) -> bool:
    """Write a file unless it exists. Returns whether it holds this content, which must be unique.

    A write can land and still be answered with an error, or be retried and meet itself. Only the
    content tells. If this raises, the write may have landed, or land yet.
    """
    for attempt in range(tuning.COMMIT_ATTEMPTS):
        try:
            _create(location, name, content)
            return True
        except (AlreadyExistsError, FileExistsError, GenericError) as error:
            failure = error
        if (found := read(location, name)) is not None:
            return found == content
        time.sleep(attempt)
    raise StoreError(f"{location}/{name} can't be written: {first_line(failure)}")


def _create(location: str, name: str, content: bytes) -> None:
    if is_url(location):
        obstore.put(backend(location), name, content, mode="create", use_multipart=False)
        return
    Path(location, name).parent.mkdir(exist_ok=True)
    with atomic(Path(location, name), replace=False) as staged:
        staged.write_bytes(content)


def discard(location: str, folder: str) -> int:
    """Remove a folder of ours, as far as that can be done. Returns the bytes that it held."""
    size = 0
    with suppress(BaseError, OSError):
        if not is_url(location):
            return remove(Path(location, folder))
        entries = obstore.list(backend(location), folder).collect()
        size = sum(entry["size"] for entry in entries)
        obstore.delete(backend(location), [entry["path"] for entry in entries])
    return size


def download(location: str, name: str, target: Path) -> Path:
    """In parts where it is large, as a request's time limit covers all of its body."""
    store = backend(location)
    with target.open("wb") as file:
        if location.startswith("http"):  # A web server need serve no parts.
            file.writelines(obstore.get(store, name).stream())
            return target
        found = obstore.head(store, name)
        for start in range(0, found["size"], size := tuning.TRANSFER_BYTES):
            part: Any = {"range": (start, start + size), "if_match": found["e_tag"]}
            file.write(obstore.get(store, name, options=part).bytes())
    return target


def upload(location: str, name: str, file: Path) -> None:
    """In parts where it is large, for the same reason. It appears whole."""
    obstore.put(backend(location), name, file, chunk_size=tuning.TRANSFER_BYTES, max_concurrency=2)

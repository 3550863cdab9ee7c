import socket
import time
from contextlib import suppress

import httpx
import pandas as pd
import pytest

import dcolbm


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if condition():
                return
        time.sleep(0.1)
    pytest.fail("timed out")


def frame_of(store):
    opened = dcolbm.open_store(store)
    return pd.DataFrame(
        opened.to_dask().compute().todense(), opened.taxa, opened.samples["sample_id"]
    )


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def one_line(error):
    """The message of a command that failed, which must show no trace."""
    assert "Traceback" not in error, error
    return error.splitlines()[-1]

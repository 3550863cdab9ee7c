"""The cluster that a config asks for, as options for a fit."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from dcolbm.errors import InputError
from dcolbm.service.config import Config


@contextmanager
def cluster_options(config: Config) -> Iterator[dict[str, Any]]:
    options = config.cluster
    if options.kind == "local":
        if options.address:
            raise InputError('a cluster with an address needs kind = "scheduler"')
        yield {name: getattr(options, name) for name in ("workers", "memory_limit", "worker_wait")}
        return
    from distributed import Security  # Dask is slow to import.

    from dcolbm.parallel.batch import batch_workers
    from dcolbm.parallel.cluster import client_of
    from dcolbm.parallel.settings import dask_settings

    if options.kind != "scheduler":
        given = {"memory": options.memory_limit or "4GB", **(options.jobs or {})}
        asked = options.kind, options.workers or 2, given, config.work, options.worker_wait
        with dask_settings, batch_workers(*asked) as workers:
            yield {"scheduler": workers}
        return
    if not options.address:
        raise InputError('a cluster of kind = "scheduler" needs an address')
    files = {
        "tls_ca_file": options.tls_ca,
        "tls_client_cert": options.tls_cert,
        "tls_client_key": options.tls_key,
    }
    security = Security(require_encryption=True, **files) if options.tls_ca else None
    with dask_settings, client_of(options.address, security) as client:
        yield {"scheduler": client, "worker_wait": options.worker_wait}

"""The cluster that a config asks for, as options for a fit."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from dcolbm.errors import InputError, needing
from dcolbm.service.config import Config

_BATCH_SYSTEMS = {"slurm": "SLURMCluster", "pbs": "PBSCluster", "sge": "SGECluster"}


@contextmanager
def cluster_options(config: Config) -> Iterator[dict[str, Any]]:
    options = config.cluster
    if options.kind == "local":
        if options.address:
            raise InputError('a cluster with an address needs kind = "scheduler"')
        yield {"workers": options.workers, "memory_limit": options.memory_limit}
        return
    from dcolbm.parallel.cluster import dask_settings  # Dask is slow to import.

    with dask_settings, _client(config) as client:
        yield {"scheduler": client}


@contextmanager
def _client(config: Config) -> Iterator[Any]:
    from distributed import Client, Security

    from dcolbm.parallel.cluster import client_of

    options = config.cluster
    if options.kind == "scheduler":
        if not options.address:
            raise InputError('a cluster of kind = "scheduler" needs an address')
        files = {
            "tls_ca_file": options.tls_ca,
            "tls_client_cert": options.tls_cert,
            "tls_client_key": options.tls_key,
        }
        security = Security(require_encryption=True, **files) if options.tls_ca else None
        with client_of(options.address, security) as client:
            yield client
        return
    with needing("hpc"):
        import dask_jobqueue

    # A scheduler runs whatever it is sent, so it takes only holders of this run's certificates.
    settings = {
        "cores": 1,
        "memory": options.memory_limit or "4GB",
        "security": True,
        "shared_temp_directory": str(config.work),
        "log_directory": str(config.work / "logs"),
        **(options.jobs or {}),
    }
    settings["scheduler_options"] = {
        "dashboard_address": "127.0.0.1:0",
        **settings.get("scheduler_options", {}),
    }
    try:
        cluster = getattr(dask_jobqueue, _BATCH_SYSTEMS[options.kind])(**settings)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"the {options.kind} cluster did not start: {error}") from error
    with cluster, Client(cluster, set_as_default=False) as client:
        submit = cluster.job_cls.submit_command
        if not shutil.which(submit.split()[0]):  # The fit would wait for workers in vain.
            raise InputError(
                f"{submit} is not on the PATH: is this a node of the {options.kind} cluster?"
            )
        cluster.scale(jobs=options.workers or 2)
        yield client

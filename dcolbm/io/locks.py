"""A lock that ends with its holder, on any file system."""

from contextlib import AbstractContextManager
from pathlib import Path

from filelock import FileLock, SoftFileLease, Timeout

from dcolbm import tuning


def locked(path: Path, wait: bool) -> AbstractContextManager[object] | None:
    """The lock, held; or None if another holds it and this is not to `wait`.

    Where there is no `flock`, it is a lease, which must be watched for a while to be found dead.
    """
    try:
        try:
            return FileLock(path, fallback_to_soft=False).acquire(timeout=-1 if wait else 0)
        except Timeout:
            raise
        except OSError:
            seconds = tuning.LOCK_LEASE_SECONDS
            lease = SoftFileLease(path.with_suffix(".lease"), lease_duration=seconds)
            return lease.acquire(timeout=-1 if wait else 1.5 * seconds)
    except Timeout:
        return None

"""Updates that run out of disk, and writers that race. Tests run a few of each."""

import multiprocessing
import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

import dcolbm
from dcolbm.service.runs import open_runs
from dcolbm.store.manifest import latest
from dcolbm.store.store import batches_in

PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["dcolbm.service.step", "dcolbm.service.tidying"])
CONFIG = 'store = "store"\ninbox = "inbox"\nresults = "results"\nsettle_seconds = 0\n[fit]\nrestarts = 1\nreport = false\n'


def counts_of(seed, n_samples=12):
    """A small table in three clear blocks."""
    means = 1 + 9 * np.eye(3)[np.arange(30) % 3][:, np.arange(n_samples) % 3]
    return pd.DataFrame(np.random.default_rng(seed).poisson(means)).add_prefix("OTU", axis=0)


def batch(path, number, n_samples=12):
    """A file of such a table, with samples of its own."""
    path.parent.mkdir(exist_ok=True)
    counts_of(number, n_samples).add_prefix(f"week{number}_").to_csv(path)
    return path


def stored_names(store):
    return [each.name for each in batches_in(str(store), latest(str(store)))]


class Project:
    def __init__(self, folder):
        self.folder, self.config, self.delivered = folder, folder / "project.toml", 0
        self.config.write_text(CONFIG)

    def deliver(self):
        self.delivered += 1
        batch(self.folder / f"inbox/week{self.delivered}.csv", self.delivered)

    def start(self):
        process = PROCESSES.Process(target=quietly, args=(dcolbm.update, self.config))
        process.start()
        return process

    def check_sound(self):
        """Whatever is there opens, and whatever left the inbox is in the store."""
        stored = set(stored_names(self.folder / "store"))
        assert {path.stem for path in self.folder.glob("inbox/ingested/*")} <= stored
        assert not list(self.folder.glob("inbox/rejected/*"))
        if stored:
            dcolbm.verify(self.folder / "store")
        runs = open_runs(str(self.folder / "results"))
        for number in runs.numbers()[-1:]:
            assert len(runs.model(number).samples) == runs.summary(number)["n_samples"]

    def check_finishes(self):
        dcolbm.update(self.config)
        self.check_sound()
        assert len(dcolbm.load(self.folder / "results/latest").samples) == 12 * self.delivered


def quietly(function, *arguments):
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    function(*arguments)


@contextmanager
def small_disk():
    """A file system of 64 MB, or None where this user can't mount one."""
    with tempfile.TemporaryDirectory() as folder:
        if subprocess.run(
            ["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", folder], capture_output=True
        ).returncode:
            yield None
            return
        try:
            yield Path(folder)
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


def full_disks(disk, rooms):
    """Update with only so many kB free, then with room. Returns how many updates failed."""
    project, failed = Project(disk), 0
    for room in rooms:
        project.deliver()
        state = os.statvfs(disk)
        (disk / "ballast").write_bytes(bytes(state.f_bavail * state.f_frsize - 1024 * room))
        process = project.start()
        process.join()
        failed += process.exitcode != 0
        project.check_sound()
        (disk / "ballast").unlink()
        project.check_finishes()
    return failed


def _ingest_together(barrier, store, table):
    barrier.wait()
    dcolbm.ingest(store, table)


def race(folder, store, writers=8):
    """Each writer has a table of its own, but for the last, who delivers the first one's again."""
    barrier = PROCESSES.Barrier(writers)
    tables = [
        batch(folder / f"week{k % (writers - 1)}.csv", k % (writers - 1)) for k in range(writers)
    ]
    processes = [
        PROCESSES.Process(target=_ingest_together, args=(barrier, store, table)) for table in tables
    ]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0] * writers
    dcolbm.verify(store)
    assert sorted(each.name for each in dcolbm.open_store(store).batches) == sorted(
        {t.stem for t in tables}
    )


def main():
    with small_disk() as disk:
        rooms = np.geomspace(4, 900, 12).astype(int)
        print(
            "full disk:", f"{full_disks(disk, rooms)} of 12 updates failed" if disk else "not run"
        )
    for _ in range(5):
        with tempfile.TemporaryDirectory() as name:
            race(Path(name), Path(name, "store"))
    print("five races of eight writers; every check held")


if __name__ == "__main__":
    main()

"""Random histories of a project, against a plain model of what it should then hold."""

import functools
import gzip
import logging
import os
import signal
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import dcolbm
from bench.crashes import CONFIG, PROCESSES, counts_of, quietly, stored_names
from bench.measure import heading, row
from dcolbm.service import inbox, runs
from dcolbm.store import backend, manifest

# Where a kill can strike: straight after a call of one of these, or at a random time.
POINTS = {
    "a manifest": (backend, "create"),
    "its receipt": (manifest, "commit"),
    "a file's move out of the inbox": (inbox.Inbox, "file_away"),
    "a run's publication": (runs.Runs, "publish"),
    "the move of latest": (runs.Runs, "mark_latest"),
    "a deletion in the store": (backend, "discard"),
}
AT_RANDOM = "a random time"


def _killed_after(point, function, *arguments):
    owner, name = POINTS[point]
    original = getattr(owner, name)

    def fatal(*given):
        original(*given)
        os.kill(os.getpid(), signal.SIGKILL)

    setattr(owner, name, fatal)
    function(*arguments)


@dataclass
class Batch:
    table: pd.DataFrame
    base: str | None = None  # the batch some of whose samples it has again


class History:
    """`batches` is the model: what the store must hold once the inbox is empty."""

    def __init__(self, folder, mode, seed):
        self.folder, self.mode, self.rng = folder, mode, np.random.default_rng(seed)
        self.config, self.store = folder / "project.toml", folder / "store"
        self.config.write_text(
            f'{CONFIG}min_depth = 10\nresamples = 0\n[ingest]\nrepeated_ids = "{mode}"\n'
        )
        (folder / "inbox").mkdir()
        self.batches, self.waiting, self.bad = {}, set(), set()
        self.serial, self.kills, self.steps, self.span = 0, Counter(), Counter(), 1.0
        self.good()
        self.update()

    def run(self, kills):
        moves = {
            self.good: 5, self.corrected: 3, self.repeated: 2, self.again: 2, self.bad_file: 2,
            self.withdraw: 3, self.tidy: 2, self.killed_update: 7, self.killed_tidy: 2, self.update: 3,
        }  # fmt: skip
        chances = np.array(list(moves.values())) / sum(moves.values())
        while self.kills.total() < kills:
            move = self.rng.choice(list(moves), p=chances)
            self.steps[move.__name__] += move() is not False
        self.update()

    def good(self):
        name = self._name()
        self.batches[name] = Batch(self._counts().add_prefix(f"{name}_"))
        self._deliver(name, self.batches[name].table)

    def corrected(self):
        """One sample gets other counts, and another goes. The default refuses repeated ids."""
        name = self._choice(lambda name: name not in self.waiting and not self.batches[name].base)
        if not name or self.mode == "error" or (table := self.batches[name].table).shape[1] < 8:
            return False
        table = table.drop(columns=self.rng.choice(table.columns))
        table[self.rng.choice(table.columns)] = self._counts().iloc[:, 0]
        self.batches[name] = Batch(table)
        self._deliver(name, table)
        return True

    def repeated(self):
        """The same table under another name: gzipped, or with its rows and columns shuffled."""
        if not (name := self._choice(lambda _: True)):
            return False
        table = self.batches[name].table
        if self.rng.random() < 0.5:
            self._write(f"{self._name()}.csv.gz", gzip.compress(table.to_csv().encode()))
        else:
            table = table.sample(frac=1, random_state=self.rng).iloc[:, ::-1]
            self._write(f"{self._name()}.tsv", table.to_csv(sep="\t").encode())
        self.waiting.add(name)
        return True

    def again(self):
        """Other counts under ids that a batch has: what that means is the mode's to say."""
        if not (base := self._choice(lambda name: not self.batches[name].base)):
            return False
        ids, name = self.batches[base].table.columns[:6], self._name()
        table = self._counts().iloc[:, :6].set_axis(ids, axis=1)
        self._deliver(name, table)
        self.waiting.add(base)
        if self.mode == "error":
            self.bad.add(f"{name}.csv")
        else:
            self.batches[name] = Batch(table, base)
        return True

    def bad_file(self):
        table, name = self._counts().add_prefix(self._name()), f"{self._name()}.csv"
        faulty = [-table, table / table.sum(), table.add_prefix("other", axis=0)]
        contents = [*(each.to_csv().encode() for each in faulty), self.rng.bytes(300), b""]
        self._write(name, contents[self.rng.integers(len(contents))])
        self.bad.add(name)

    def withdraw(self):
        stored = self.batches.keys() - self.waiting
        if len(stored) < 2 or not (name := self._choice(stored.__contains__)):
            return False
        del self.batches[name]
        if self.rng.random() < 0.3:
            self._kill(
                ["a manifest", "its receipt", AT_RANDOM], 0.05, dcolbm.withdraw, self.store, name
            )
        if name in stored_names(self.store):
            dcolbm.withdraw(self.store, name)
        return True

    def tidy(self):
        dcolbm.tidy(self.config, keep_runs=2)
        dcolbm.verify(self.store)

    def killed_tidy(self):
        points = ["a manifest", "a deletion in the store", AT_RANDOM]
        self._kill(points, 0.1, functools.partial(dcolbm.tidy, keep_runs=2), self.config)

    def killed_update(self):
        self._kill([*list(POINTS)[:5], *[AT_RANDOM] * 3], self.span, dcolbm.update, self.config)

    def update(self):
        start = time.perf_counter()
        dcolbm.update(self.config)
        self.span = max(time.perf_counter() - start, 0.8 * self.span)
        self.waiting.clear()
        expected, store = self.expected(), dcolbm.open_store(self.store)
        keys = pd.MultiIndex.from_frame(store.samples)
        held = pd.DataFrame(store.table.matrix().toarray().T, store.taxa, keys)
        assert sorted(keys) == sorted(expected.columns)
        assert (held.loc[expected.index, expected.columns] == expected).all(axis=None)
        model = dcolbm.load(self.folder / "results/latest")
        depths = model.samples.set_index(["sample_id", "batch"])["depth"]
        assert depths.sort_index().to_dict() == expected.sum().sort_index().to_dict()
        assert model.taxa.set_index("taxon_id")["total"].to_dict() == expected.sum(axis=1).to_dict()
        rejected = {path.name for path in self.folder.glob("inbox/rejected/*")}
        assert rejected == {name + ending for name in self.bad for ending in ("", ".reason.txt")}
        assert not any(path.is_file() for path in self.folder.glob("inbox/*"))

    def expected(self):
        samples = {}
        for name, batch in self.batches.items():
            for id_, counts in batch.table.items():
                if batch.base and self.mode != "keep":
                    earlier = samples.pop((id_, batch.base))
                    counts = counts + earlier * (self.mode == "sum")
                samples[id_, name] = counts
        return pd.DataFrame(samples)

    def _kill(self, points, span, function, *arguments):
        point = self.rng.choice(points)
        job = (
            (function, *arguments)
            if point == AT_RANDOM
            else (_killed_after, point, function, *arguments)
        )
        process = PROCESSES.Process(target=quietly, args=job)
        process.start()
        process.join(span * self.rng.random() if point == AT_RANDOM else None)
        process.kill()
        process.join()
        assert process.exitcode in (0, -signal.SIGKILL)
        self.kills[str(point)] += process.exitcode != 0
        dcolbm.verify(self.store)
        assert len(dcolbm.load(self.folder / "results/latest").samples)

    def _choice(self, fits):
        """Of the batches that no other builds on."""
        bases = {batch.base for batch in self.batches.values()}
        names = [name for name in self.batches if name not in bases and fits(name)]
        return str(self.rng.choice(names)) if names else None

    def _name(self):
        self.serial += 1
        return f"file{self.serial:04d}"

    def _counts(self):
        return counts_of(self.rng.integers(1 << 32))

    def _deliver(self, name, table):
        self._write(f"{name}.csv", table.to_csv().encode())
        self.waiting.add(name)

    def _write(self, name, content):
        time.sleep(0.01)  # The order of arrival is that of the files' times.
        (self.folder / "inbox" / name).write_bytes(content)


def histories(folder, kills, modes=("keep", "replace", "sum", "error"), seed=0):
    """One for each mode, with so many kills in all. Returns where those struck, and the steps."""
    struck, steps = Counter(), Counter()
    for k, mode in enumerate(modes):
        (folder / f"{mode}{k}").mkdir()
        history = History(folder / f"{mode}{k}", mode, [seed, k])
        history.run(kills // len(modes))
        struck, steps = struck + history.kills, steps + history.steps
    return struck, steps


def main():
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as name:
        found = histories(Path(name), 300, ("keep", "replace", "sum", "error") * 3)
    for title, counted in zip(("killed after", "step"), found, strict=True):
        heading(title, "times")
        for each in sorted(counted.items()):
            row(*each)


if __name__ == "__main__":
    main()

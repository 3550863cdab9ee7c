"""Whether a table may join a store: its samples must be new, and its taxa the store's."""

import logging
import re
from dataclasses import dataclass, field

import numpy as np

from dcolbm import tuning
from dcolbm.errors import InputError, examples
from dcolbm.io.lineages import is_lineage, parse
from dcolbm.io.table import Table
from dcolbm.store.store import Store

_log = logging.getLogger(__name__)

_SELF_DESCRIBING = re.compile(r"[ACGTUN]{30,}|[0-9a-f]{32}", re.IGNORECASE)
_OVERRIDE = "If that is intended, give --no-check-taxa"


@dataclass
class Ledger:
    """The ids in a store and in the tables admitted so far."""

    samples: dict[str, list[tuple[str, int]]] = field(default_factory=dict)  # batch and row
    lineages: dict[str, str] = field(default_factory=dict)
    appending: bool = False

    @classmethod
    def of(cls, store: Store | None) -> "Ledger":
        if store is None:
            return cls()
        ledger = cls(lineages=dict(zip(store.taxa, store.lineages, strict=True)), appending=True)
        rows = np.concatenate([np.flatnonzero(kept) for kept in store.batch_masks])
        keys = store.samples["sample_id"], store.samples["batch"], rows
        for id_, batch, row in zip(*(each.tolist() for each in keys), strict=True):
            ledger.samples.setdefault(id_, []).append((batch, row))
        return ledger

    def replaced_by(self, table: Table, repeated_ids: str) -> dict[str, tuple[str, int]]:
        """For each id that is to be summed or replaced, the sample that gives way."""
        again = {id_: self.samples[id_] for id_ in table.samples if id_ in self.samples}
        if not again or repeated_ids == "keep":
            return {}
        holders = examples(dict.fromkeys(batch for places in again.values() for batch, _ in places))
        if repeated_ids == "error":
            raise InputError(
                f"{len(again)} sample ids ({examples(again)}) are in {holders} already. Give "
                "`--repeated-ids keep` if they are other samples, `sum` if they are more reads of "
                "the same ones, or `replace`"
            )
        if unclear := [id_ for id_, places in again.items() if len(places) > 1]:
            raise InputError(
                f"can't tell which sample to {repeated_ids}: {examples(unclear)} is in {holders}"
            )
        return {id_: places[0] for id_, places in again.items()}

    def check_taxa(self, table: Table, lineages: list[str]) -> None:
        if not self.lineages:
            return
        for id_, lineage in zip(table.taxa, lineages, strict=True):
            known = self.lineages.get(id_, "")
            renamed = lineage != known and not (_SELF_DESCRIBING.fullmatch(id_) or is_lineage(id_))
            if (
                renamed
                and known
                and any(
                    a and b and a != b for a, b in zip(parse(lineage), parse(known), strict=True)
                )
            ):
                raise InputError(
                    f"held back: its {id_!r} is {lineage!r}, and the store's is {known!r}. "
                    "Ids that each run numbers afresh can't be joined: use the sequences as ids. "
                    f"{_OVERRIDE}"
                )
        totals = table.totals()[0]
        share = totals[[id_ in self.lineages for id_ in table.taxa]].sum() / totals.sum()
        if share < tuning.LEAST_SHARED_READS:
            finding = (
                f"only {share:.1%} of its reads are in taxa that the store knows. Were its reads "
                "trimmed differently, or classified with another database?"
            )
            if self.appending:
                raise InputError(f"held back: {finding} {_OVERRIDE}")
            # Tables that start a store together may be meant for `dcolbm collection`.
            _log.warning("%s: %s", table.source.get("file"), finding)

    def add(
        self, name: str, table: Table, lineages: list[str], replaced: dict[str, tuple[str, int]]
    ) -> None:
        for row, id_ in enumerate(table.samples):
            self.samples[id_] = [
                *(() if id_ in replaced else self.samples.get(id_, ())),
                (name, row),
            ]
        for id_, lineage in zip(table.taxa, lineages, strict=True):
            self.lineages[id_] = self.lineages.get(id_) or lineage

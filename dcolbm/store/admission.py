"""Whether a table's taxa are those of the store that it would join."""

import logging
import re

import numpy as np
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.arrays import lookup
from dcolbm.data.dataset import Dataset
from dcolbm.errors import InputError, examples
from dcolbm.io.lineages import is_lineage, parse
from dcolbm.io.matching import positions
from dcolbm.io.table import Table
from dcolbm.store.numbering import Reference, counters, is_numbered_by_abundance

_log = logging.getLogger(__name__)

_SELF_DESCRIBING = re.compile(r"[ACGTUN]{30,}|[0-9a-f]{32}", re.IGNORECASE)
_OVERRIDE = "If that is intended, give --no-check-taxa"
_OWN_NUMBERS = "Ids that each run numbers afresh can't be joined: use the sequences as ids"


class TaxonCheck:
    def __init__(self, appending: bool) -> None:
        """Tables that start a store together may be meant for `dcolbm collection`."""
        self._appending = appending
        self._reference: Reference | None = None

    def check(self, table: Table, lineages: NDArray, dataset: Dataset) -> None:
        places, totals = positions(table.taxa, dataset.taxa), table.totals()[0]
        known = lookup(dataset.lineages, places, absent="")
        _check_lineages(table, lineages, known)
        share = totals[places >= 0].sum() / totals.sum()
        if share < tuning.LEAST_SHARED_READS:
            finding = (
                f"only {share:.1%} of its reads are in taxa that the store knows. Were its reads "
                "trimmed differently, or classified with another database?"
            )
            if self._appending:
                raise InputError(f"held back: {finding} {_OVERRIDE}")
            _log.warning("%s: %s", table.source.get("file"), finding)
        vouched = 2 * totals[(lineages != "") & (known != "")].sum() > totals[places >= 0].sum()
        comparable = (places >= 0).sum() >= tuning.FEWEST_NUMBERED
        if comparable and not vouched and not self._numbers_agree(table, totals, dataset):
            raise InputError(
                f"held back: nothing shows that its {examples(table.taxa)} are the store's taxa of "
                f"those names. {_OWN_NUMBERS}, or give each table's lineages. {_OVERRIDE}"
            )

    def _numbers_agree(self, table: Table, totals: NDArray, dataset: Dataset) -> bool:
        if (numbers := counters(table.taxa)) is None:
            return True
        if is_numbered_by_abundance(numbers, totals):
            return False
        if self._reference and self._reference.agrees_with(table, numbers):
            return True
        self._reference = Reference(dataset)  # It is read again only if the last did not do.
        return self._reference.agrees_with(table, numbers)


def _check_lineages(table: Table, lineages: NDArray, known: NDArray) -> None:
    for k in np.flatnonzero((lineages != known) & (lineages != "") & (known != "")):
        id_, ranks = table.taxa[k], zip(parse(lineages[k]), parse(known[k]), strict=True)
        describes_itself = _SELF_DESCRIBING.fullmatch(id_) or is_lineage(id_)
        if not describes_itself and any(a and b and a != b for a, b in ranks):
            raise InputError(
                f"held back: its {id_!r} is {lineages[k]!r}, and the store's is {known[k]!r}. "
                f"{_OWN_NUMBERS}. {_OVERRIDE}"
            )

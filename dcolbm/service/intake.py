"""From the inbox into the store, without letting in a file that would stop later updates."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from obstore.exceptions import BaseError

from dcolbm.data.annotations import Annotations
from dcolbm.data.dataset import Dataset
from dcolbm.errors import InputError, StoreError, first_line
from dcolbm.io.kinds import kind_of
from dcolbm.io.metadata import sample_ids
from dcolbm.io.orientation import Known
from dcolbm.io.source import file_name, printable, stem
from dcolbm.options import InputOptions
from dcolbm.pipeline.design import design
from dcolbm.pipeline.settings import law_of
from dcolbm.service.config import Config
from dcolbm.service.inbox import Delivery, Inbox
from dcolbm.store.ingest import Draft, drafting
from dcolbm.store.manifest import latest
from dcolbm.store.opening import read_input

_log = logging.getLogger(__name__)


@dataclass
class Intake:
    project: Config
    inbox: Inbox
    ingested: list[str] = field(default_factory=list)
    rejected: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # A fault in these files is no table's.
        self._given = Annotations.named_by(self.project.ingest)
        self._for_fit = Annotations.named_by(self.project.fit)
        self._dataset: Dataset | None = None  # as it was last committed

    def run(self) -> None:
        """All the files go in one commit. If that would not fit, halving finds the one to blame."""
        deliveries, committed = [], set(latest(self.project.places.store).delivered)
        for delivery in self.inbox.complete():
            if delivery.mark in committed:  # An update was killed before it filed this away.
                self._file_away(delivery, None)
            else:
                deliveries.append(delivery)
        if fault := self._take(deliveries):
            self._find_culprits(deliveries, fault)
        if self._dataset:
            self._dataset.annotated(self._given).check_annotations()

    def _find_culprits(self, deliveries: list[Delivery], fault: str) -> None:
        with drafting(self.project.places.store) as draft:
            had_batches, sound = bool(draft.dataset.batches), not self._fault(draft.dataset)
        if had_batches and not sound:  # The config is to blame, and the fit will say so.
            self._take(deliveries, checking=False)
        elif len(deliveries) > 1:
            for half in (deliveries[: len(deliveries) // 2], deliveries[len(deliveries) // 2 :]):
                if its_fault := self._take(half):
                    self._find_culprits(half, its_fault)
        elif had_batches:
            self._file_away(deliveries[0], f"{deliveries[0].shown}: with it, a fit fails: {fault}")
        else:
            self._take(deliveries, checking=False)

    def _take(self, deliveries: list[Delivery], checking: bool = True) -> str | None:
        """Commit those that may join and file all away; or do nothing, and say why not."""
        with drafting(self.project.places.store) as draft:
            draft.annotate(Annotations(self._given.taxonomies), "")
            reasons = {each: self._add(draft, each) for each in deliveries}
            file = file_name(self.project.ingest.files().get("metadata", ""))
            draft.annotate(self._given, file)  # The config's files have the last word.
            if checking and None in reasons.values() and (fault := self._fault(draft.dataset)):
                return fault
            if draft.dataset.batches or None in reasons.values():
                draft.commit([each.mark for each, reason in reasons.items() if not reason])
            self._dataset = draft.dataset
        for delivery, reason in reasons.items():
            self._file_away(delivery, reason)
        return None

    def _add(self, draft: Draft, delivery: Delivery) -> str | None:
        """Returns why it can't be added, if so."""
        with self.inbox.fetched(delivery, self.project.scratch) as path:
            try:
                known = draft.known() | self._given.known() | self._for_fit.known()
                if (kind := delivery.kind or kind_of(path, known)) == "table":
                    self._add_table(draft, path, delivery.name, known)
                else:
                    _add_annotation(draft, path, delivery.name, kind)
            except (StoreError, BaseError):
                raise
            except InputError as error:
                return printable(str(error).replace(str(path), delivery.name))
            except OSError as error:
                if error.errno:  # The disk is at fault. A library's own error has no number.
                    raise
                return f"{delivery.name}: can't be read ({first_line(error)})"
            except Exception as error:  # Whatever a reader stumbles on, the others must go on.
                return (
                    f"{delivery.name}: can't be read ({type(error).__name__}: {first_line(error)})"
                )
        return None

    def _add_table(self, draft: Draft, path: Path, name: str, known: Known) -> None:
        options = self.project.ingest
        table = read_input(path, options, known)
        table.source["file"] = name
        with table.blamed():
            fit = self.project.fit
            if (fit.min_depth or law_of(fit).needs_counts) and not table.holds_counts():
                needing = "min_depth" if fit.min_depth else f"the {fit.law} law"
                raise InputError(f"holds proportions, and {needing} in [fit] needs read counts")
            draft.admit(stem(name), table, options, self._given)

    def _fault(self, dataset: Dataset) -> str | None:
        """What would keep the config's fit from starting."""
        if not dataset.batches:
            return None
        try:
            with _quiet():
                dataset.annotated(self._given).check_annotations()
                if self.project.fit.changed():
                    design(dataset.annotated(self._for_fit), self.project.fit)
        except StoreError:
            raise
        except InputError as error:
            return str(error)
        return None

    def _file_away(self, delivery: Delivery, reason: str | None) -> None:
        if not self.inbox.file_away(delivery, reason):
            return
        if reason:
            _log.warning("Set aside: %s", reason)
            self.rejected[delivery.shown] = reason
        else:
            self.ingested.append(delivery.shown)


def _add_annotation(draft: Draft, path: Path, name: str, kind: str) -> None:
    """It may come before the batches that it describes, so it need match none yet."""
    _log.info("%s is taken as %s", name, kind)
    given, dataset = Annotations.named_by(InputOptions.of({kind: path})), draft.dataset
    ours = dataset.samples["sample_id"]
    if given.trees or any(ours.isin(sample_ids(f, dataset.samples)).any() for f in given.metadata):
        try:
            dataset.annotated(given).check_annotations()
        except InputError as error:
            raise InputError(f"{name}: {error}") from error
    draft.annotate(given, name)


@contextmanager
def _quiet() -> Iterator[None]:
    """The fit itself will say what the filters do."""
    log = logging.getLogger("dcolbm")
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(level)

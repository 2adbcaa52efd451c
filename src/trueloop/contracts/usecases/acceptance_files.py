"""Filling in the acceptance file of a check, a loop or a plan, from the verdicts in the ledger."""

import contextlib
from collections.abc import Iterable
from pathlib import Path

from trueloop.contracts.gate import ContractTerms
from trueloop.contracts.gate.records import CHECK, CHECKED_CONTRACT
from trueloop.contracts.loop import plan_history
from trueloop.contracts.loop.history import LoopHistory
from trueloop.contracts.loop.plan_history import FEATURE_TITLES, PLAN
from trueloop.contracts.reports.acceptance import AcceptanceFile, acceptance_file, as_text, not_reached, of_all
from trueloop.contracts.usecases import freeze
from trueloop.core import specs
from trueloop.core.errors import InputError
from trueloop.ledger import Entry, Home, Ledger
from trueloop.workcopy.work_copies import WorkCopies


def text_for(home: Home, work_copies: WorkCopies, entry: Entry) -> str:
    """What `--acceptance` writes."""
    if entry.kind != PLAN.name:
        return _text(home, work_copies, entry, _terms(home, work_copies, entry))
    statuses, features = plan_history.statuses(home.ledger, entry.id), []
    for name, title in home.ledger.read_last(entry.id, FEATURE_TITLES) or ():
        judged = home.ledger.find(statuses[name].entry) if name in statuses else None
        if judged:
            features.append(_filled(home.ledger, judged, _terms(home, work_copies, judged)))
        else:
            features.append(not_reached(name, title))
    return work_copies.secrets.without_keys(as_text(of_all(Path(entry.subject).stem, features)))


def with_filled_in(home: Home, work_copies: WorkCopies, snapshot: str, entries: Iterable[Entry]) -> str:
    """The snapshot with the acceptance files of those loops and checks, whatever an agent wrote there."""
    files = {}
    for entry in entries:
        terms = _terms(home, work_copies, entry)
        if terms and terms.acceptance and terms.contract.criteria:
            files[terms.acceptance] = _text(home, work_copies, entry, terms).encode()
    return work_copies.store.write(snapshot, files) if files else snapshot


def _text(home: Home, work_copies: WorkCopies, entry: Entry, terms: ContractTerms | None) -> str:
    persons = None
    if terms and terms.acceptance:
        with contextlib.suppress(InputError, KeyError):
            persons = specs.parse(work_copies.store.read(terms.snapshot, [terms.acceptance])[terms.acceptance], "")
    return work_copies.secrets.without_keys(as_text(_filled(home.ledger, entry, terms), persons))


def _filled(ledger: Ledger, entry: Entry, terms: ContractTerms | None) -> AcceptanceFile:
    contract = terms.contract if terms else ledger.read_last(entry.id, CHECKED_CONTRACT)
    assert contract, "a verdict is by a frozen contract, or has recorded its own"
    if entry.kind == CHECK.name:
        return acceptance_file(contract, CHECK.load(entry.data).judgement, entry.started)
    best = LoopHistory.of_started(ledger, entry.id).best
    return acceptance_file(contract, best.judgement, ledger.entry(best.run).started)


def _terms(home: Home, work_copies: WorkCopies, entry: Entry) -> ContractTerms | None:
    """None for a pull request, whose contract is not frozen."""
    if entry.kind == CHECK.name:
        version = CHECK.load(entry.data).judgement.version
    else:
        version = LoopHistory.of_started(home.ledger, entry.id).loop_start.version
    return freeze.terms_at(home, work_copies, entry.subject, version) if version else None

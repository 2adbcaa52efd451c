"""A person overrules a doubt, on the record."""

import getpass
from datetime import UTC, datetime

from trueloop.contracts.gate import Judgement
from trueloop.contracts.gate.records import CHECK, WAIVERS, Waiver
from trueloop.contracts.loop.history import CONVERSATION, LOOP, WAIVED, LoopHistory
from trueloop.core.errors import InputError
from trueloop.core.verdict import Reason
from trueloop.ledger import Entry, Ledger

_SEARCHED = 200


def waivers(ledger: Ledger, project: str, subject: str) -> dict[str, Waiver]:
    """The waivers on a contract, by the id of the doubt."""
    found = ledger.read_version(WAIVERS, project, _holder(subject))
    return found.value if found else {}


def waive(ledger: Ledger, project: str, reason_id: str, why: str, *, by: str = "", of: Entry | None = None) -> Waiver:
    """`by` is by default this machine's user. The doubt is `of` that work, or else of the project's recent work."""
    if not why.strip():
        raise InputError("say why with --why: it goes on the record")
    subject, reason = _find(ledger, [of] if of else ledger.entries(project=project, limit=_SEARCHED), reason_id)
    if not reason.doubt:
        raise InputError(f"{reason_id} ({reason.code}) is a refusal, not a doubt; fix it, or change the contract")
    waiver = Waiver(reason, why.strip(), by or getpass.getuser(), datetime.now(UTC))
    kept = {**waivers(ledger, project, subject), reason_id: waiver}
    ledger.write_version(WAIVERS, project, _holder(subject), kept)
    return waiver


def record_on(ledger: Ledger, loop: Entry) -> None:
    """Copy the contract's waivers into the loop's history, whose reports then show them."""
    for name, waiver in waivers(ledger, loop.project, loop.subject).items():
        ledger.write(loop.id, WAIVED, waiver, key=name)


def _holder(subject: str) -> str:
    """The features of a plan build on each other's work, and so share their waivers."""
    return subject.partition("#")[0]


def _find(ledger: Ledger, entries: list[Entry], reason_id: str) -> tuple[str, Reason]:
    for entry in entries:
        for reason in (reason for judgement in _judgements(ledger, entry) for reason in judgement.reasons):
            if reason.id == reason_id:
                return entry.subject, reason
    raise InputError(f"no recent verdict in this project has a reason '{reason_id}'; `trueloop check` shows the ids")


def _judgements(ledger: Ledger, entry: Entry) -> list[Judgement]:
    if entry.kind == CHECK.name:
        return [CHECK.load(entry.data).judgement]
    history = LoopHistory.load(ledger, entry.id) if entry.kind in (LOOP.name, CONVERSATION.name) else None
    return [history.loop_start.judgement, *(round_.judgement for round_ in history.rounds)] if history else []

"""A person overrules a doubt, on the record."""

import getpass
from dataclasses import dataclass
from datetime import UTC, datetime

from trueloop.contracts.gate import Judgement
from trueloop.contracts.loop.history import LoopHistory
from trueloop.core import stored
from trueloop.core.errors import InputError
from trueloop.core.verdict import Reason
from trueloop.workcopy.work_copies import WorkCopies

_KIND = "waivers"
_SEARCHED = 200


@dataclass(frozen=True)
class Waiver:
    reason: Reason
    why: str
    by: str
    at: datetime


def waivers(work_copies: WorkCopies, subject: str) -> dict[str, Waiver]:
    """By the id of the reason."""
    found = work_copies.ledger.version(_KIND, work_copies.project, _holder(subject))
    return {name: stored.load(Waiver, data) for name, data in found.data.items()} if found else {}


def waive(work_copies: WorkCopies, reason_id: str, why: str) -> Waiver:
    if not why.strip():
        raise InputError("say why with --why: it goes on the record")
    subject, reason = _find(work_copies, reason_id)
    if not reason.doubt:
        raise InputError(f"{reason_id} ({reason.code}) is a refusal, not a doubt; fix it, or change the contract")
    waiver = Waiver(reason, why.strip(), getpass.getuser(), datetime.now(UTC))
    kept = {**waivers(work_copies, subject), reason_id: waiver}
    work_copies.ledger.add_version(
        _KIND, work_copies.project, _holder(subject), {name: stored.dump(w) for name, w in kept.items()}
    )
    return waiver


def _holder(subject: str) -> str:
    """The features of a plan build on each other's work, and so share their waivers."""
    return subject.partition("#")[0]


def _find(work_copies: WorkCopies, reason_id: str) -> tuple[str, Reason]:
    for entry in work_copies.ledger.entries(project=work_copies.project, limit=_SEARCHED):
        if entry.kind == "check":
            judgements = [stored.load(Judgement, entry.data["judgement"])]
        elif entry.kind in ("loop", "conversation") and (history := LoopHistory.load(work_copies.ledger, entry.id)):
            judgements = [history.loop_start.judgement, *(round_.judgement for round_ in history.rounds)]
        else:
            continue
        for reason in (reason for judgement in judgements for reason in judgement.reasons):
            if reason.id == reason_id:
                return entry.subject, reason
    raise InputError(f"no recent verdict in this project has a reason '{reason_id}'; `trueloop check` shows the ids")

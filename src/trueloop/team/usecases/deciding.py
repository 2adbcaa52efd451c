"""A reviewer's decisions on a loop or a check: waiving a doubt, sending the work back, or accepting it.

On this machine's own work they take effect at once. On pushed work they are kept until `trueloop push` fetches them.
"""

import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from trueloop.agents.loop.ending import Decided, LoopOutcome
from trueloop.contracts.gate.records import CHECK
from trueloop.contracts.loop.history import CONVERSATION, LOOP, ROUND
from trueloop.contracts.reports.loop import LoopReport, PlanReport
from trueloop.contracts.reports.verdict import CheckReport
from trueloop.contracts.usecases import accept as accepting
from trueloop.contracts.usecases import decisions, sources, waivers
from trueloop.core.errors import InputError
from trueloop.ledger import RUNNING, Entry, Home
from trueloop.ledger.home import Busy
from trueloop.team.pushed import AlreadyPushed
from trueloop.team.records import WORK_DECISION, StoredWorkDecision
from trueloop.team.specs import Role, WorkDecision
from trueloop.team.usecases import work
from trueloop.team.usecases.answers import Forbidden, RequestConflict
from trueloop.team.usecases.caller import Caller, needs
from trueloop.team.usecases.remote import Remote
from trueloop.workcopy.git import ProjectSecrets

_GONE_ON = "the loop has gone on since this page was shown; read it again"


@dataclass(frozen=True)
class Choices:
    """What can be decided about a piece of work, and what has been that its own report does not show."""

    doubts: list[str]
    """The ids of those that can be waived."""
    waived: dict[str, tuple[str, str]]
    """Who waived a doubt that the verdict still has, and why."""
    sent_back: StoredWorkDecision | None
    """Until the machine that has the repository knows of it."""
    too_late: list[StoredWorkDecision]
    """Work that was sent back, but went on or was decided on before that machine knew of it."""
    can_send_back: bool
    can_accept: bool
    rounds: int


def choices_for(caller: Caller, entry: Entry, report: work.WorkReport) -> Choices:
    verdict = report.best if isinstance(report, LoopReport) else report if isinstance(report, CheckReport) else None
    rounds = len(report.rounds) if isinstance(report, LoopReport) else 0
    if caller.workspace:
        kept = caller.ledger.read(entry.id, WORK_DECISION)
        waived = {each.decision.doubt: (each.by, each.decision.why) for each in kept if each.decision.action == "waive"}
    else:
        kept, on_record = [], waivers.waivers(caller.ledger, entry.project, entry.subject)
        waived = {name: (waiver.by, waiver.why) for name, waiver in on_record.items()}
    doubts = [reason.id for reason in verdict.reasons if reason.doubt] if verdict else []
    is_open = report.state not in tuple(Decided)
    untold = list(_untold(kept, report)) if isinstance(report, LoopReport) else []
    sent_back = next((each for each in untold if is_open and each.rounds == rounds), None)
    can_reject = is_open and not sent_back and not decisions.why_not_rejected(caller.home, entry, drop=False)
    has_branch = isinstance(report, LoopReport | PlanReport) and bool(report.branch)
    return Choices(
        doubts=[name for name in doubts if name not in waived and report.state != Decided.ACCEPTED],
        waived={name: waived[name] for name in doubts if name in waived},
        sent_back=sent_back,
        too_late=[each for each in untold if each is not sent_back],
        can_send_back=can_reject,
        can_accept=_owns_it(caller) and has_branch and report.state == LoopOutcome.DONE,
        rounds=rounds,
    )


def _untold(kept: list[StoredWorkDecision], report: LoopReport) -> Iterator[StoredWorkDecision]:
    """The decisions to send back that are not in the loop's own history."""
    told = [(each.by, each.why) for each in report.rejections]
    for made in (each for each in kept if each.decision.action == "send_back"):
        said = made.by, made.decision.why.strip()
        if said in told:
            told.remove(said)
        else:
            yield made


@needs(Role.REVIEWER)
def decide(caller: Caller, work_id: str, decision: WorkDecision, rounds: int) -> None:
    """Only the work that the reviewer saw, after so many `rounds`, is sent back. A doubt is known by its id."""
    entry = work.find(caller, work_id)
    with work.reading(entry):
        choices = choices_for(caller, entry, work.get_work(caller, work_id).report)
    if decision.action == "waive" and decision.doubt not in choices.doubts:
        raise RequestConflict("the work has no such doubt now; it may have been waived already")
    if decision.action == "send_back" and not choices.can_send_back:
        raise RequestConflict("this work cannot be sent back now; it is running, or has been decided on")
    if decision.action == "send_back" and rounds != choices.rounds:
        raise RequestConflict(_GONE_ON)
    if not caller.workspace:
        _carry_out(caller.home, entry, decision, caller.name)
        return
    made = StoredWorkDecision(secrets.token_hex(8), decision, caller.name, choices.rounds)
    with caller.ledger.atomically(entry.id):
        caller.ledger.write(entry.id, WORK_DECISION, made, key=made.id)
        caller.audit("doubt waived" if decision.action == "waive" else "work sent back", entry.id, decision.why)


@needs(Role.REVIEWER)
def accept(caller: Caller, work_id: str, rounds: int) -> None:
    """Merge work that is done, as the reviewer saw it after so many `rounds`. This may run the project's checks."""
    home, entry = caller.home, work.find(caller, work_id)
    if not _owns_it(caller):
        raise Forbidden("only the owner can accept, and only work whose repository is on this machine")
    with home.claim(entry.id):
        entry = home.ledger.entry(entry.id)
        if _rounds_of(home, entry) != rounds:
            raise RequestConflict(_GONE_ON)
        close = accepting.require_branch(home, entry)
        work_copies = sources.open_work_copies(home, Path(entry.project))
        merged = accepting.accept(home, work_copies, entry, close, by=caller.name)
    if merged.refusal:
        reasons = "; ".join(reason.message for reason in merged.refusal.reasons)
        raise RequestConflict(f"nothing was merged: your branch has moved, and with it the work is not done: {reasons}")


def fetch_decisions(home: Home, remote: Remote, entry: Entry) -> Iterator[str]:
    """Carry out on this machine what a workspace's reviewers have decided, once each. Says what became of each."""
    if entry.kind not in (LOOP.name, CONVERSATION.name, CHECK.name) or home.state_of(entry) == RUNNING:
        return
    known = {each.id for each in home.ledger.read(entry.id, WORK_DECISION)}
    decided = remote.call("GET", f"/api/pushed/{entry.id}", answer=AlreadyPushed).decisions
    for made in (each for each in decided if each.id not in known):
        decision = made.decision
        did = f"waived {decision.doubt} of {entry.id}" if decision.action == "waive" else f"sent {entry.id} back"
        try:
            if decision.action == "send_back" and made.rounds != _rounds_of(home, entry):
                raise InputError("the loop has gone on since")
            _carry_out(home, home.ledger.entry(entry.id), decision, made.by)
            outcome = ""
        except Busy as error:
            yield f"{made.by} {did}: {decision.why} (this waits for the next push: {error})"
            return
        except InputError as error:
            outcome = f" (this has no effect: {error})"
        home.ledger.write(entry.id, WORK_DECISION, made, key=made.id)
        yield f"{made.by} {did}: {decision.why}{outcome}"


def _carry_out(home: Home, entry: Entry, decision: WorkDecision, by: str) -> None:
    why = ProjectSecrets(Path(entry.project), home.project_folder(entry.project)).without_keys(decision.why)
    if decision.action == "send_back":
        decisions.reject(home, entry, why, drop=False, by=by)
    else:
        waiver = waivers.waive(home.ledger, entry.project, decision.doubt, why, by=by, of=entry)
        decisions.apply_waiver(home.ledger, entry.project, waiver)


def _owns_it(caller: Caller) -> bool:
    """Nothing that came through the API, and nobody who holds only a key, can make the server run a command."""
    return not caller.workspace and not caller.key


def _rounds_of(home: Home, entry: Entry) -> int:
    return len(home.ledger.events(entry.id, ROUND.name))

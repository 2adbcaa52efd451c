"""Changes to frozen cases, which wait for a reviewer."""

from typing import Literal

from trueloop.ledger import Entry
from trueloop.team.specs import Decision, Role
from trueloop.team.usecases.answers import PAGE, Conflict, Cursor, Limit, View, Waiting, moment
from trueloop.team.usecases.caller import Caller, id_for, needs
from trueloop.team.usecases.casebook import Casebook

APPROVAL, PENDING = "approval", "pending"
State = Literal["pending", "approved", "rejected", "outdated"]


def _view(caller: Caller, entry: Entry) -> View:
    decisions = [] if entry.state == PENDING else caller.ledger.events(entry.id, "decision")
    reasons = [entry.data["reason"], *(event.data for event in caller.ledger.events(entry.id, "reason"))]
    return {
        "id": entry.id,
        "status": entry.state,
        "taskId": entry.project,
        "caseId": entry.subject,
        "action": "change" if entry.data["after"] else "remove",
        **{key: entry.data[key] for key in ("taskName", "before", "after")},
        "reason": "\n\n".join(filter(None, reasons)),
        "requestedBy": entry.data["by"],
        "requestedAt": moment(entry.started),
        "decision": next(({**event.data, "at": moment(event.at)} for event in decisions), None),
    }


def _pending(caller: Caller, book: Casebook, case_id: str) -> list[Entry]:
    return caller.ledger.entries(kind=APPROVAL, project=book.task.id, subject=case_id, state=PENDING)


def ask(caller: Caller, book: Casebook, old: Entry, new: View | None, reason: str) -> View:
    """To ask again for the same change adds nothing to the queue, but for a new reason."""
    entry = next((each for each in _pending(caller, book, old.subject) if each.data["after"] == new), None)
    if entry is None:
        data = {"taskName": book.task.subject, "before": old.data["case"], "after": new, "reason": reason}
        entry = caller.draft(APPROVAL, PENDING, old.subject, data, project=book.task.id)
        caller.ledger.add([entry])
        caller.audit("approval requested", entry.id, f"{'change' if new else 'remove'} {old.subject}")
    elif reason not in ("", entry.data["reason"]):
        caller.ledger.append(entry.id, "reason", reason, key=id_for("reason", reason))
    return Waiting(_view(caller, entry))


def outdate(caller: Caller, book: Casebook, case_id: str) -> None:
    """The case has changed, so a reviewer would be deciding on what is no longer there."""
    for entry in _pending(caller, book, case_id):
        caller.ledger.set_state(entry.id, "outdated")


def list_approvals(caller: Caller, status: State | None = None, limit: Limit = PAGE, after: Cursor = None) -> View:
    """Requests to change or remove frozen cases, newest first."""
    return caller.page(lambda entry: _view(caller, entry), limit, after, kind=APPROVAL, state=status)


def get_approval(caller: Caller, approval_id: str) -> View:
    """One request, and what became of it."""
    return _view(caller, caller.entry(approval_id, APPROVAL))


@needs(Role.REVIEWER)
def decide_approval(caller: Caller, approval_id: str, decision: Decision) -> View:
    """Approve a request, which makes a new version of the cases, or reject it."""
    state = "approved" if decision.approve else "rejected"
    with Casebook.held(caller, caller.entry(approval_id, APPROVAL).project) as book:
        entry = caller.entry(approval_id, APPROVAL)
        if entry.state not in (PENDING, state):
            raise Conflict(f"this request is already {entry.state}")
        if entry.state == state and decision.note not in ("", _view(caller, entry)["decision"]["note"]):
            raise Conflict(f"this request is already {entry.state}, with another note; yours was not kept")
        if entry.state == PENDING:
            caller.ledger.set_state(entry.id, state)
            caller.ledger.append(entry.id, "decision", {"by": caller.name, "note": decision.note})
            caller.audit(f"approval {'given' if decision.approve else 'refused'}", entry.id, decision.note)
            if decision.approve:
                book.replace(book.case(entry.subject), entry.data["after"])
                outdate(caller, book, entry.subject)
    return get_approval(caller, approval_id)

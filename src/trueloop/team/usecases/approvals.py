"""Changes to frozen cases, which wait for a reviewer."""

from dataclasses import dataclass
from typing import Literal

from trueloop.ledger import Entry
from trueloop.team.records import APPROVAL, DECISION, FURTHER_REASON, StoredCaseRequest, StoredDecision
from trueloop.team.specs import ApprovalDecision, Role, TaskCase
from trueloop.team.usecases.answers import PAGE, Cursor, Limit, Listing, RequestConflict, Waiting
from trueloop.team.usecases.caller import Caller, id_for, needs, new_entry
from trueloop.team.usecases.casebook import Casebook, is_same_case
from trueloop.team.wire import CamelCase, moment

PENDING = "pending"
State = Literal["pending", "approved", "rejected", "outdated"]


@dataclass(frozen=True)
class DatedDecision:
    by: str
    note: str
    at: str


@dataclass(frozen=True, kw_only=True)
class ApprovalRequest(CamelCase):
    """A request to change or remove a frozen case, and what became of it."""

    id: str
    status: str
    """pending, approved, rejected, or outdated if the case changed while it waited."""
    task_id: str
    case_id: str
    action: Literal["change", "remove"]
    task_name: str
    before: TaskCase
    after: TaskCase | None
    reason: str
    requested_by: str
    requested_at: str
    decision: DatedDecision | None


def _request_of(caller: Caller, entry: Entry) -> ApprovalRequest:
    asked = APPROVAL.load(entry.data)
    reasons = [asked.reason, *caller.ledger.read(entry.id, FURTHER_REASON)]
    decisions = [] if entry.state == PENDING else caller.ledger.read_timed(entry.id, DECISION)
    return ApprovalRequest(
        id=entry.id,
        status=entry.state,
        task_id=entry.project,
        case_id=entry.subject,
        action="change" if asked.after else "remove",
        task_name=asked.task_name,
        before=asked.before,
        after=asked.after,
        reason="\n\n".join(filter(None, reasons)),
        requested_by=asked.by,
        requested_at=moment(entry.started),
        decision=next((DatedDecision(made.by, made.note, moment(at)) for at, made in decisions), None),
    )


def _pending(caller: Caller, book: Casebook, case_id: str) -> list[Entry]:
    return caller.ledger.entries(kind=APPROVAL.name, project=book.task.id, subject=case_id, state=PENDING)


def ask(caller: Caller, book: Casebook, old: TaskCase, new: TaskCase | None, reason: str) -> Waiting[ApprovalRequest]:
    """Queue a change for a reviewer. Asking again for the same change only adds its reason to the first request."""
    for entry in _pending(caller, book, old.case_id):
        asked = APPROVAL.load(entry.data)
        if is_same_case(asked.after, new):
            if reason not in ("", asked.reason):
                caller.ledger.write(entry.id, FURTHER_REASON, reason, key=id_for("reason", reason))
            return Waiting(_request_of(caller, entry))
    asked = StoredCaseRequest(book.task.subject, old, new, reason, caller.name)
    entry = new_entry(APPROVAL, asked, state=PENDING, subject=old.case_id, task=book.task.id)
    caller.ledger.add([entry])
    caller.audit("approval requested", entry.id, f"{'change' if new else 'remove'} {old.case_id}")
    return Waiting(_request_of(caller, entry))


def outdate(caller: Caller, book: Casebook, case_id: str) -> None:
    """Close the requests about a case that has changed, or a reviewer would decide on a wording that is gone."""
    for entry in _pending(caller, book, case_id):
        caller.ledger.set_state(entry.id, "outdated")


def list_approvals(
    caller: Caller, status: State | None = None, limit: Limit = PAGE, after: Cursor = None
) -> Listing[ApprovalRequest]:
    """Requests to change or remove frozen cases, newest first."""
    return caller.page(lambda entry: _request_of(caller, entry), limit, after, kind=APPROVAL.name, state=status)


def requests_about(caller: Caller, task_id: str, case_id: str | None = None) -> list[ApprovalRequest]:
    """Those about one of a task's cases or all of them, newest first."""
    entries = caller.ledger.entries(kind=APPROVAL.name, project=task_id)
    return [_request_of(caller, entry) for entry in entries if case_id in (None, entry.subject)]


def get_approval(caller: Caller, approval_id: str) -> ApprovalRequest:
    """One request, and what became of it."""
    return _request_of(caller, caller.entry(approval_id, APPROVAL))


@needs(Role.REVIEWER)
def decide_approval(caller: Caller, approval_id: str, decision: ApprovalDecision) -> ApprovalRequest:
    """Approve a request, which makes a new version of the cases, or reject it."""
    state = "approved" if decision.approve else "rejected"
    with Casebook.held(caller, caller.entry(approval_id, APPROVAL).project) as book:
        request = get_approval(caller, approval_id)
        if request.status not in (PENDING, state):
            raise RequestConflict(f"this request is already {request.status}")
        if request.decision and decision.note not in ("", request.decision.note):
            raise RequestConflict(f"this request is already {request.status}, with another note; yours was not kept")
        if request.status == PENDING:
            caller.ledger.set_state(request.id, state)
            caller.ledger.write(request.id, DECISION, StoredDecision(caller.name, decision.note))
            caller.audit(f"approval {'given' if decision.approve else 'refused'}", request.id, decision.note)
            if decision.approve:
                book.replace(book.case(request.case_id), request.after)
                outdate(caller, book, request.case_id)
    return get_approval(caller, approval_id)

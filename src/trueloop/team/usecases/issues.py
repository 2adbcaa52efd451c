"""Faults that were found in a task's system. An agent may say that one is fixed; only a reviewer closes it."""

from dataclasses import dataclass
from typing import Literal, get_args

from trueloop.ledger import Entry
from trueloop.team.records import ISSUE, ISSUE_CHANGE, TASK, IssueRevision, StoredIssue, StoredIssueChange
from trueloop.team.specs import IssueChange, NewIssue, Role, Severity
from trueloop.team.usecases.answers import PAGE, Created, Cursor, Limit, Listing, NotFound, Refusal
from trueloop.team.usecases.caller import Caller, id_for, needs, new_entry
from trueloop.team.usecases.casebook import Casebook
from trueloop.team.wire import CamelCase, moment

UNCLOSED = ("open", "fixed")


@dataclass(frozen=True, kw_only=True)
class DatedIssueChange(StoredIssueChange):
    at: str


@dataclass(frozen=True, kw_only=True)
class Issue(CamelCase):
    id: str
    status: str
    """open, fixed (which is only a claim) or closed."""
    severity: Severity
    module: str
    description: str
    recommended_fix: str
    opened_by: str
    opened_at: str
    version: str
    """Of the system in which it was first found. Empty if it was raised outside a report."""
    history: list[DatedIssueChange]
    """Oldest first."""


def issue_of(caller: Caller, entry: Entry) -> Issue:
    kept = ISSUE.load(entry.data)
    changes = caller.ledger.read_timed(entry.id, ISSUE_CHANGE)
    severity, fix = kept.issue.severity, kept.issue.recommended_fix
    for _, change in changes:
        if change.revised:
            severity, fix = change.revised.severity or severity, change.revised.recommended_fix or fix
    return Issue(
        id=entry.id,
        status=entry.state,
        severity=severity,
        module=kept.issue.module,
        description=kept.issue.description,
        recommended_fix=fix,
        opened_by=kept.by,
        opened_at=moment(entry.started),
        version=kept.version,
        history=[DatedIssueChange(**vars(change), at=moment(at)) for at, change in changes],
    )


def get_issue(caller: Caller, issue_id: str) -> Issue:
    return issue_of(caller, caller.entry(issue_id, ISSUE))


def raise_issue(caller: Caller, task_id: str, issue: NewIssue, version: str = "") -> str:
    """Returns its id. The same fault in the same words is one issue, which reopens and takes a new severity or fix."""
    name = id_for(ISSUE.name, task_id, issue.module.casefold(), issue.description.casefold().split())
    if caller.ledger.find(name):
        _raise_again(caller, get_issue(caller, name), issue, version)
    else:
        kept = StoredIssue(issue, version, caller.name)
        caller.ledger.add([new_entry(ISSUE, kept, state="open", name=name, task=task_id, parent=task_id)])
        caller.audit("issue opened", name, issue.description)
    return name


def _raise_again(caller: Caller, known: Issue, said: NewIssue, version: str) -> None:
    severity = None if said.severity == known.severity else said.severity
    fix = None if said.recommended_fix in ("", known.recommended_fix) else said.recommended_fix
    revised = IssueRevision(severity, fix) if severity or fix else None
    if revised or known.status != "open":
        evidence = f"found again in {version}" if version else "found again"
        if severity:
            evidence += f"; its severity was {known.severity}"
        _move(caller, known.id, StoredIssueChange(status="open", by=caller.name, evidence=evidence, revised=revised))


def _move(caller: Caller, issue_id: str, change: StoredIssueChange) -> None:
    caller.ledger.set_state(issue_id, change.status)
    caller.ledger.write(issue_id, ISSUE_CHANGE, change)
    caller.audit(f"issue marked {change.status}", issue_id, change.evidence)


@needs(Role.AGENT)
def create_issue(caller: Caller, task_id: str, issue: NewIssue) -> Created[Issue]:
    """Record a fault outside a report."""
    with Casebook.held(caller, task_id):
        return Created(get_issue(caller, raise_issue(caller, task_id, issue)))


def list_issues(
    caller: Caller,
    task_id: str,
    status: Literal["open", "fixed", "closed", "unclosed"] | None = None,
    limit: Limit = PAGE,
    after: Cursor = None,
) -> Listing[Issue]:
    """A task's issues, newest first. `unclosed` is those that are open, and those that are only said to be fixed."""
    task = caller.entry(task_id, TASK)
    state = UNCLOSED if status == "unclosed" else status
    return caller.page(
        lambda entry: issue_of(caller, entry), limit, after, parent=task.id, kind=ISSUE.name, state=state
    )


def gravest_first(caller: Caller, task_id: str, *, closed: bool) -> list[Issue]:
    """All of a task's issues, with or without those that are `closed`, which come last."""
    states = (*UNCLOSED, "closed") if closed else UNCLOSED
    found = (issue_of(caller, entry) for entry in caller.ledger.entries(parent=task_id, kind=ISSUE.name, state=states))
    return sorted(found, key=lambda issue: (issue.status == "closed", get_args(Severity).index(issue.severity)))


@needs(Role.AGENT)
def update_issue(caller: Caller, task_id: str, issue_id: str, change: IssueChange) -> Issue:
    """Say that an issue is fixed, with evidence, or open it again. A reviewer may close it."""
    with Casebook.held(caller, task_id):
        entry = caller.entry(issue_id, ISSUE)
        if entry.parent != task_id:
            raise NotFound("that issue is another task's")
        if "closed" in (change.status, entry.state):
            caller.require(Role.REVIEWER)
        if change.status == "fixed" and not change.evidence.strip():
            raise Refusal("evidence: say what shows that it is fixed")
        last = caller.ledger.read_last(entry.id, ISSUE_CHANGE)
        has_new_evidence = change.evidence not in ("", last and last.evidence)
        if entry.state != change.status or has_new_evidence:
            _move(caller, entry.id, StoredIssueChange(status=change.status, by=caller.name, evidence=change.evidence))
        return get_issue(caller, issue_id)

"""Faults that were found in a task's system. An agent may say that one is fixed; only a reviewer closes it."""

from typing import Literal

from trueloop.ledger import Entry
from trueloop.team.specs import IssueChange, NewIssue, Role
from trueloop.team.usecases.answers import PAGE, Created, Cursor, Limit, NotFound, Refusal, View, moment
from trueloop.team.usecases.caller import Caller, id_for, needs
from trueloop.team.usecases.casebook import TASK, Casebook

ISSUE, OPEN = "issue", "open"
UNCLOSED = (OPEN, "fixed")


def issue_view(caller: Caller, entry: Entry) -> View:
    history = [{**event.data, "at": moment(event.at)} for event in caller.ledger.events(entry.id, "change")]
    opened = {"openedBy": entry.data["by"], "openedAt": moment(entry.started), "version": entry.data["version"]}
    revised = {name: value for change in history for name, value in change.get("revised", {}).items()}
    return {"id": entry.id, "status": entry.state, **entry.data["issue"], **revised, **opened, "history": history}


def raise_issue(caller: Caller, task_id: str, issue: NewIssue, version: str = "") -> str:
    """The same fault in the same words is one issue, which opens again and takes a new severity or fix."""
    name = id_for(ISSUE, task_id, issue.module.casefold(), issue.description.casefold().split())
    if not (known := caller.ledger.find(name)):
        data = {"issue": issue.document(), "version": version}
        caller.ledger.add([caller.draft(ISSUE, OPEN, "", data, id=name, project=task_id, parent=task_id)])
        caller.audit("issue opened", name, issue.description)
        return name
    now, said = issue_view(caller, known), issue.document()
    revised = {key: said[key] for key in ("severity", "recommendedFix") if said[key] not in ("", now[key])}
    if revised or known.state != OPEN:
        was = f"; its severity was {now['severity']}" if "severity" in revised else ""
        _move(caller, name, OPEN, f"found again{version and ' in ' + version}{was}", revised)
    return name


def _move(caller: Caller, name: str, state: str, evidence: str, revised: View | None = None) -> None:
    change = {"status": state, "by": caller.name, "evidence": evidence}
    caller.ledger.set_state(name, state)
    caller.ledger.append(name, "change", {**change, "revised": revised} if revised else change)
    caller.audit(f"issue marked {state}", name, evidence)


@needs(Role.AGENT)
def create_issue(caller: Caller, task_id: str, issue: NewIssue) -> View:
    """Record a fault outside a report."""
    with Casebook.held(caller, task_id):
        return Created(issue_view(caller, caller.entry(raise_issue(caller, task_id, issue), ISSUE)))


def list_issues(
    caller: Caller,
    task_id: str,
    status: Literal["open", "fixed", "closed", "unclosed"] | None = None,
    limit: Limit = PAGE,
    after: Cursor = None,
) -> View:
    """A task's issues, newest first. `unclosed` is those that are open, and those that are only said to be fixed."""
    task = caller.entry(task_id, TASK)
    return caller.page(
        lambda entry: issue_view(caller, entry),
        limit,
        after,
        parent=task.id,
        kind=ISSUE,
        state=UNCLOSED if status == "unclosed" else status,
    )


@needs(Role.AGENT)
def update_issue(caller: Caller, task_id: str, issue_id: str, change: IssueChange) -> View:
    """Say that an issue is fixed, with evidence, or open it again. A reviewer may close it."""
    with Casebook.held(caller, task_id):
        entry = caller.entry(issue_id, ISSUE)
        if entry.parent != task_id:
            raise NotFound("that issue is another task's")
        if "closed" in (change.status, entry.state):
            caller.require(Role.REVIEWER)
        if change.status == "fixed" and not change.evidence.strip():
            raise Refusal("evidence: say what shows that it is fixed")
        last = [each["evidence"] for each in issue_view(caller, entry)["history"][-1:]]
        if entry.state != change.status or change.evidence not in ("", *last):
            _move(caller, entry.id, change.status, change.evidence)
        return issue_view(caller, caller.entry(issue_id, ISSUE))

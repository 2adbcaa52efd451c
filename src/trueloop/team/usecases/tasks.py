"""Tasks and their cases."""

from typing import Annotated

from pydantic import Field

from trueloop.ledger import Entry
from trueloop.team.specs import MOST_CASES, NewTask, Role, TaskCase
from trueloop.team.usecases import approvals
from trueloop.team.usecases.answers import PAGE, Created, Cursor, Limit, Refusal, View, moment
from trueloop.team.usecases.caller import Caller, needs
from trueloop.team.usecases.casebook import CASE, CURRENT, TASK, Casebook, case_view

Reason = Annotated[str, Field(max_length=2_000)]  # It has to fit in an address.


def task_view(entry: Entry) -> View:
    made = {"status": entry.state, "createdAt": moment(entry.started), "createdBy": entry.data["by"]}
    return {"id": entry.id, **entry.data["task"], **made}


def _in_full(book: Casebook) -> View:
    status = {"status": "frozen"} if book.frozen else {}
    return {**task_view(book.task), **status, "frozen": book.frozen, "casesVersion": book.version, "cases": book.size}


@needs(Role.AGENT)
def create_task(caller: Caller, task: NewTask) -> View:
    """Begin the evaluation of a system. Add its cases next."""
    entry = caller.draft(TASK, "created", task.name, {"task": task.document()})
    with caller.ledger.atomically(entry.id):
        caller.ledger.add([entry])
        caller.audit("task created", entry.id, task.name)
    return Created(get_task(caller, entry.id))


def list_tasks(caller: Caller, limit: Limit = PAGE, after: Cursor = None) -> View:
    """This workspace's tasks, newest first."""
    return caller.page(task_view, limit, after, kind=TASK)


def get_task(caller: Caller, task_id: str) -> View:
    """One task, with the number and the version of its cases."""
    return _in_full(Casebook(caller, task_id))


@needs(Role.AGENT)
def add_cases(
    caller: Caller, task_id: str, cases: Annotated[list[TaskCase], Field(min_length=1, max_length=MOST_CASES)]
) -> View:
    """Add standard or rubric cases, before or after the freeze. If any caseId exists, none is added."""
    with Casebook.held(caller, task_id) as book:
        book.add(cases)
    return Created(added=[case.case_id for case in cases], casesVersion=book.version)


def list_cases(caller: Caller, task_id: str, limit: Limit = PAGE, after: Cursor = None) -> View:
    """The cases that a report has to cover."""
    book = Casebook(caller, task_id)
    found = caller.page(case_view, limit, after, parent=task_id, kind=CASE, state=CURRENT, oldest_first=True)
    return {**found, "total": book.size, "casesVersion": book.version, "frozen": book.frozen}


@needs(Role.AGENT)
def update_case(caller: Caller, task_id: str, case_id: str, case: TaskCase, reason: Reason = "") -> View:
    """Replace a case. After the freeze, an agent's change waits for a reviewer, who sees `reason`."""
    if case.added_after_freeze not in (None, Casebook(caller, task_id).case(case_id).data["late"]):
        raise Refusal("addedAfterFreeze: cannot be changed; a case that a reviewer removes and adds again counts")
    return _change(caller, task_id, case_id, case.document(), reason)


@needs(Role.AGENT)
def remove_case(caller: Caller, task_id: str, case_id: str, reason: Reason = "") -> View:
    """Remove a case. After the freeze, an agent's removal waits for a reviewer, who sees `reason`."""
    return _change(caller, task_id, case_id, None, reason)


def _change(caller: Caller, task_id: str, case_id: str, new: View | None, reason: str) -> View:
    with Casebook.held(caller, task_id) as book:
        old = book.case(case_id)
        if new and new["caseId"] != case_id:
            raise Refusal(f"caseId: must stay '{case_id}'")
        if new != old.data["case"]:
            if book.frozen and not caller.reviews:
                return approvals.ask(caller, book, old, new, reason)
            book.replace(old, new)
            approvals.outdate(caller, book, case_id)
    return {"caseId": case_id, "status": "applied", "casesVersion": book.version}


@needs(Role.AGENT)
def freeze_task(caller: Caller, task_id: str) -> View:
    """Freeze the cases: from now on an agent can only add to them. The first report does this too."""
    with Casebook.held(caller, task_id) as book:
        book.freeze()
    return _in_full(book)

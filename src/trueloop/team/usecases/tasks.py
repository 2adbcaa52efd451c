"""Tasks and their cases."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from trueloop.ledger import Entry
from trueloop.team.records import TASK, StoredTask
from trueloop.team.specs import MOST_CASES, NewTask, Role, TaskCase
from trueloop.team.usecases import approvals
from trueloop.team.usecases.answers import PAGE, BadCursor, Created, Cursor, Limit, Listing, Refusal, Waiting, paged
from trueloop.team.usecases.approvals import ApprovalRequest
from trueloop.team.usecases.caller import Caller, needs, new_entry
from trueloop.team.usecases.casebook import CURRENT, Casebook, CurrentCase, is_same_case
from trueloop.team.wire import CamelCase, moment

ReasonText = Annotated[str, Field(max_length=2_000)]  # It has to fit in an address.


@dataclass(frozen=True, kw_only=True)
class ListedTask(CamelCase):
    id: str
    name: str
    target: str
    """What the system is, and what it should do."""
    acceptance_criteria: tuple[str, ...]
    version: str
    """Of the system, when the task was made."""
    status: str
    """created or frozen."""
    created_at: str
    created_by: str


@dataclass(frozen=True, kw_only=True)
class TaskInFull(ListedTask):
    frozen: bool
    cases_version: int
    """It goes up with every change to the cases."""
    cases: int
    """How many it has."""


class ListedCase(TaskCase):
    added_after_freeze: bool
    """Whether an agent added it after the freeze. Such a case does not count in comparisons."""


@dataclass(frozen=True)
class CaseListing(CamelCase):
    items: list[ListedCase]
    next: str | None
    """Give it as `after` to get the next page. Null on the last."""
    total: int
    cases_version: int
    frozen: bool


@dataclass(frozen=True)
class CasesAdded(CamelCase):
    added: list[str]
    """Their ids."""
    cases_version: int


@dataclass(frozen=True)
class CaseChanged(CamelCase):
    case_id: str
    status: Literal["applied"]
    cases_version: int


def _listed_task(entry: Entry) -> ListedTask:
    kept = TASK.load(entry.data)
    return ListedTask(
        id=entry.id,
        name=kept.task.name,
        target=kept.task.target,
        acceptance_criteria=kept.task.acceptance_criteria,
        version=kept.task.version,
        status=entry.state,
        created_at=moment(entry.started),
        created_by=kept.by,
    )


def _listed_case(entry: Entry) -> ListedCase:
    current = CurrentCase.of(entry)
    return ListedCase.model_construct(**{**dict(current.case), "added_after_freeze": current.late})


@needs(Role.AGENT)
def create_task(caller: Caller, task: NewTask) -> Created[TaskInFull]:
    """Begin the evaluation of a system. Add its cases next."""
    entry = new_entry(TASK, StoredTask(task, caller.name), state="created", subject=task.name)
    with caller.ledger.atomically(entry.id):
        caller.ledger.add([entry])
        caller.audit("task created", entry.id, task.name)
    return Created(get_task(caller, entry.id))


def list_tasks(caller: Caller, limit: Limit = PAGE, after: Cursor = None) -> Listing[ListedTask]:
    """This workspace's tasks, newest first."""
    return caller.page(_listed_task, limit, after, kind=TASK.name)


def get_task(caller: Caller, task_id: str) -> TaskInFull:
    """One task, with the number and the version of its cases."""
    book = Casebook(caller, task_id)
    return TaskInFull(**vars(_listed_task(book.task)), frozen=book.frozen, cases_version=book.version, cases=book.size)


@needs(Role.AGENT)
def add_cases(
    caller: Caller, task_id: str, cases: Annotated[list[TaskCase], Field(min_length=1, max_length=MOST_CASES)]
) -> Created[CasesAdded]:
    """Add standard or rubric cases, before or after the freeze. If any caseId exists, none is added."""
    with Casebook.held(caller, task_id) as book:
        book.add(cases)
    return Created(CasesAdded([case.case_id for case in cases], book.version))


def list_cases(caller: Caller, task_id: str, limit: Limit = PAGE, after: Cursor = None) -> CaseListing:
    """The cases that a report has to cover."""
    book = Casebook(caller, task_id)
    entries = book.last_wordings()
    if after:
        last, names = caller.ledger.find(after), [entry.subject for entry in entries]
        if not last or last.subject not in names:
            raise BadCursor
        entries = entries[names.index(last.subject) + 1 :]
    found = paged([entry for entry in entries if entry.state == CURRENT], limit, _listed_case, lambda entry: entry.id)
    return CaseListing(found.items, found.next, total=book.size, cases_version=book.version, frozen=book.frozen)


@needs(Role.AGENT)
def update_case(
    caller: Caller, task_id: str, case_id: str, case: TaskCase, reason: ReasonText = ""
) -> CaseChanged | Waiting[ApprovalRequest]:
    """Replace a case. After the freeze, an agent's change waits for a reviewer, who sees `reason`."""
    if case.added_after_freeze not in (None, Casebook(caller, task_id).case(case_id).late):
        raise Refusal("addedAfterFreeze: cannot be changed; a case that a reviewer removes and adds again counts")
    return _change(caller, task_id, case_id, case, reason)


@needs(Role.AGENT)
def remove_case(
    caller: Caller, task_id: str, case_id: str, reason: ReasonText = ""
) -> CaseChanged | Waiting[ApprovalRequest]:
    """Remove a case. After the freeze, an agent's removal waits for a reviewer, who sees `reason`."""
    return _change(caller, task_id, case_id, None, reason)


def _change(
    caller: Caller, task_id: str, case_id: str, new: TaskCase | None, reason: str
) -> CaseChanged | Waiting[ApprovalRequest]:
    with Casebook.held(caller, task_id) as book:
        old = book.case(case_id)
        if new and new.case_id != case_id:
            raise Refusal(f"caseId: must stay '{case_id}'")
        if not is_same_case(new, old.case):
            if book.frozen and not caller.reviews:
                return approvals.ask(caller, book, old.case, new, reason)
            book.replace(old, new, reason)
            approvals.outdate(caller, book, case_id)
    return CaseChanged(case_id, "applied", book.version)


@needs(Role.AGENT)
def freeze_task(caller: Caller, task_id: str) -> TaskInFull:
    """Freeze the cases: from now on an agent can only add to them. The first report does this too."""
    with Casebook.held(caller, task_id) as book:
        book.freeze()
        return get_task(caller, task_id)

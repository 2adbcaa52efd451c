"""What has happened to a task's cases, as the pages tell it."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from trueloop.core.text import listed
from trueloop.team.records import CASE
from trueloop.team.specs import TaskCase
from trueloop.team.usecases import approvals
from trueloop.team.usecases.answers import NotFound
from trueloop.team.usecases.approvals import ApprovalRequest
from trueloop.team.usecases.caller import Caller
from trueloop.team.usecases.casebook import CURRENT, REMOVED, Casebook
from trueloop.team.usecases.reports import ListedReport
from trueloop.team.wire import moment


@dataclass(frozen=True)
class CaseRow:
    case: TaskCase
    state: str
    """A few words on its latest change or request. Empty for a case that nothing has happened to."""


@dataclass(frozen=True)
class CaseEdit:
    before: TaskCase | None
    after: TaskCase | None
    by: str
    at: str
    reason: str


@dataclass(frozen=True)
class CaseHistory:
    case: TaskCase
    """Its last wording."""
    wording: str | None
    """The id of that wording. None if the case was removed."""
    late: bool
    edits: list[CaseEdit]
    """Newest first, as are the `requests`."""
    requests: list[ApprovalRequest]


def case_rows(caller: Caller, task_id: str) -> list[CaseRow]:
    """Every case in its place, with the removed ones last."""
    book = Casebook(caller, task_id)
    changed = {entry.subject for entry in book.wordings() if entry.state == "replaced"}
    requests = approvals.requests_about(caller, task_id)
    waiting = {each.case_id for each in requests if each.status == approvals.PENDING}
    last_requests = {each.case_id: each.status for each in reversed(requests)}
    rows = []
    for entry in book.last_wordings():
        kept = CASE.load(entry.data)
        states = {
            "removed": entry.state != CURRENT,
            "request waits": entry.subject in waiting,
            "request refused": last_requests.get(entry.subject) == "rejected",
            "added after the freeze": kept.late,
            "corrected": entry.subject in changed,
        }
        rows.append(CaseRow(kept.case, next((state for state, holds in states.items() if holds), "")))
    return sorted(rows, key=lambda row: row.state == "removed")


def case_history(caller: Caller, task_id: str, case_id: str) -> CaseHistory:
    book = Casebook(caller, task_id)
    entries = book.wordings([case_id])
    if not entries:
        raise NotFound(f"the task has no case '{case_id}'")
    wordings = (CASE.load(entry.data).case for entry in entries)
    edits: list[CaseEdit] = []
    for version in book.versions():
        if case_id in version.value.cases:
            before, after = edits[-1].after if edits else None, None
            if version.value.action != REMOVED:
                after = next(wordings)
            edits.append(CaseEdit(before, after, version.value.by, moment(version.at), version.value.reason))
    last, kept = entries[-1], CASE.load(entries[-1].data)
    wording = last.id if last.state == CURRENT else None
    return CaseHistory(kept.case, wording, kept.late, edits[::-1], approvals.requests_about(caller, task_id, case_id))


def changes_between(caller: Caller, task_id: str, oldest_first: Sequence[ListedReport]) -> dict[int, str]:
    """How the cases had changed since the report before, by the place of each report for which they had."""
    versions, changes = Casebook(caller, task_id).versions(), {}
    for place, (before, after) in enumerate(itertools.pairwise(oldest_first), 1):
        since = (each.value for each in versions[before.cases_version : after.cases_version])
        if said := [f"{change.action}: {listed(change.cases, 3)}" for change in since]:
            changes[place] = "; ".join(said[:5]) + (f"; and {len(said) - 5} more changes" if said[5:] else "")
    return changes

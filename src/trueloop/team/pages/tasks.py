"""The overview, a task, and the approvals that wait."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Response

from trueloop.team.api.replies import address_of
from trueloop.team.pages.context import Visitor
from trueloop.team.specs import ApprovalDecision, IssueChange
from trueloop.team.usecases import approvals, issues, overview, reports, tasks, work

routes = APIRouter()
_ROWS = 50
Text = Annotated[str, Form()]


@routes.get("/")
def overview_page(visit: Visitor, after: str | None = None) -> Response:
    shown = overview.overview(visit.caller, after)
    return visit.page("", "overview.html", live=True, address=address_of(visit.request), **vars(shown))


@routes.get("/tasks/{task_id}")
def task_page(
    visit: Visitor, task_id: str, after: str | None = None, cases: str | None = None, faults: str | None = None
) -> Response:
    caller = visit.caller
    pushed = work.pushed_to(caller, task_id)
    return visit.page(
        "",
        "task.html",
        task=tasks.get_task(caller, task_id),
        reports=reports.list_reports(caller, task_id, _ROWS, after),
        pushed=pushed,
        measured=next((row for row in pushed if row.kind == "run" and row.state in work.WHOLE), None),
        issues=issues.list_issues(caller, task_id, None, _ROWS, faults),
        cases=tasks.list_cases(caller, task_id, _ROWS, cases),
    )


@routes.post("/tasks/{task_id}/issues/{issue_id}")
def move_issue(
    visit: Visitor, task_id: str, issue_id: str, status: Annotated[Literal["open", "closed"], Form()]
) -> Response:
    issues.update_issue(visit.caller, task_id, issue_id, IssueChange(status=status))
    return visit.then(f"tasks/{task_id}#issues")


@routes.get("/approvals")
def approvals_page(visit: Visitor, after: str | None = None, waiting: str | None = None) -> Response:
    pending = approvals.list_approvals(visit.caller, "pending", _ROWS, waiting)
    every = approvals.list_approvals(visit.caller, None, _ROWS, after)
    return visit.page("approvals", "approvals.html", pending=pending, every=every)


@routes.post("/approvals/{approval_id}")
def decide(visit: Visitor, approval_id: str, approve: Annotated[bool, Form()], note: Text = "") -> Response:
    approvals.decide_approval(visit.caller, approval_id, ApprovalDecision(approve=approve, note=note))
    return visit.then("approvals")

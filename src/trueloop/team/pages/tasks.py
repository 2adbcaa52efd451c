"""The overview, a task with its issues, and the approvals that wait."""

from typing import Annotated

from fastapi import APIRouter, Form, Response

from trueloop.core import specs
from trueloop.team.api.replies import address_of
from trueloop.team.pages.cases import case_path
from trueloop.team.pages.context import ROWS, Reviewer, Text, Visitor
from trueloop.team.specs import ApprovalDecision, IssueChange, NewIssue
from trueloop.team.usecases import approvals, case_histories, issues, overview, reports, tasks, work

routes = APIRouter()
_TREND, _WAITING = 60, 50


@routes.get("/")
def overview_page(visit: Visitor, after: str | None = None) -> Response:
    shown = overview.overview(visit.caller, after)
    return visit.page("", "overview.html", live=True, address=address_of(visit.request), **vars(shown))


@routes.get("/tasks/{task_id}")
def task_page(visit: Visitor, task_id: str, after: str | None = None) -> Response:
    """`after` turns the table of reports. The score and the trend above it stay those of the latest."""
    caller = visit.caller
    task, pushed = tasks.get_task(caller, task_id), work.pushed_to(caller, task_id)
    trend = reports.list_reports(caller, task_id, _TREND).items[::-1]
    return visit.page(
        "",
        "task.html",
        task=task,
        trend=trend,
        breaks=case_histories.changes_between(caller, task_id, trend),
        reports=reports.list_reports(caller, task_id, ROWS, after),
        pushed=pushed,
        measured=next((row for row in pushed if row.kind == "run" and row.state in work.WHOLE), None),
        issues=issues.gravest_first(caller, task_id, closed=True),
        cases=case_histories.case_rows(caller, task_id),
    )


@routes.post("/tasks/{task_id}/issues")
def raise_issue(
    visit: Reviewer, task_id: str, severity: Text = "", module: Text = "", description: Text = "", fix: Text = ""
) -> Response:
    tasks.get_task(visit.caller, task_id)
    said = {"severity": severity, "module": module, "description": description, "recommendedFix": fix}
    issues.create_issue(visit.caller, task_id, specs.validate(NewIssue, said, ""))
    return visit.then(f"tasks/{task_id}#issues")


@routes.post("/tasks/{task_id}/issues/{issue_id}")
def move_issue(visit: Reviewer, task_id: str, issue_id: str, status: Text = "", evidence: Text = "") -> Response:
    change = specs.validate(IssueChange, {"status": status, "evidence": evidence}, "")
    issues.update_issue(visit.caller, task_id, issue_id, change)
    return visit.then(f"tasks/{task_id}#{issue_id}")


@routes.get("/approvals")
def approvals_page(visit: Visitor, after: str | None = None, waiting: str | None = None) -> Response:
    pending = approvals.list_approvals(visit.caller, "pending", _WAITING, waiting)
    every = approvals.list_approvals(visit.caller, None, ROWS, after)
    return visit.page("approvals", "approvals.html", pending=pending, every=every)


@routes.post("/approvals/{approval_id}")
def decide(
    visit: Reviewer, approval_id: str, approve: Annotated[bool, Form()], note: Text = "", on_case: Text = ""
) -> Response:
    """`on_case` says that the form was on the case's own page."""
    decided = approvals.decide_approval(visit.caller, approval_id, ApprovalDecision(approve=approve, note=note))
    return visit.then(case_path(decided.task_id, decided.case_id) if on_case else "approvals")

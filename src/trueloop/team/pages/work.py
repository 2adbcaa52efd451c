"""Loops, runs and reports, alone and side by side."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from fastapi import APIRouter, Response

from trueloop.contracts.reports import draft_files, loop_files, verdict_files
from trueloop.contracts.reports.draft import DraftReport
from trueloop.contracts.reports.loop import LoopReport, PlanReport
from trueloop.contracts.reports.verdict import CheckReport
from trueloop.core.text import clip
from trueloop.evals.records import RUN
from trueloop.evals.reports import files
from trueloop.evals.reports.records import RunOverview
from trueloop.evals.trace import Attachment
from trueloop.evals.usecases import runs
from trueloop.improve.reports import files as campaign_files
from trueloop.improve.reports.records import CampaignReport
from trueloop.ledger import RUNNING, Entry
from trueloop.team.api import replies
from trueloop.team.pages.context import PageContext, Visitor, render
from trueloop.team.usecases import attachments, comparing, issues, reports, work

routes = APIRouter()
_ROWS = 50
_DIFF_BYTES = 400_000


@dataclass(frozen=True)
class _ResultFilters:
    status: work.Filter | Literal[""]
    family: str
    search: str


@routes.get("/work")
def work_page(visit: Visitor, kind: work.Kind | None = None, after: str | None = None) -> Response:
    found = work.list_work(visit.caller, kind, None, _ROWS, after)
    return visit.page("work", "work.html", live=True, found=found, kind=kind, kinds=work.KINDS)


@routes.get("/work/{work_id}")
def entry_page(
    visit: Visitor,
    work_id: str,
    status: work.Filter | Literal[""] = "",
    family: str = "",
    search: str = "",
    after: str | None = None,
) -> Response:
    entry = work.find(visit.caller, work_id)
    with work.reading(entry):
        report = work.get_work(visit.caller, work_id).report
        live, above = report.state == RUNNING, lead(visit, entry)
        match report:
            case RunOverview():
                return _run_page(visit, entry, report, _ResultFilters(status, family, search), after)
            case CampaignReport():
                values = campaign_files.html_values(report)
                return visit.page("work", "improvement.html", live=live, lead=above, **values)
            case CheckReport():
                html = partial(verdict_files.html, report)
            case DraftReport():
                html = partial(draft_files.html, report)
            case LoopReport() | PlanReport():
                html = partial(loop_files.html, report)
        return visit.around("work", html, live=live, lead=above)


def _run_page(
    visit: PageContext, entry: Entry, overview: RunOverview, filters: _ResultFilters, after: str | None
) -> Response:
    caller, run = visit.caller, runs.StoredRun(visit.caller.home, entry)
    results = work.list_results(caller, entry.id, filters.status or None, filters.family, filters.search, _ROWS, after)
    earlier = caller.ledger.entries(
        kind=RUN.name, project=entry.project, subject=entry.subject, parent=entry.parent, after=entry.id, limit=1
    )
    report = reports.get_report(caller, entry.project, entry.id) if reports.is_report(entry) else None
    return visit.page(
        "work",
        "results.html",
        live=overview.state == RUNNING,
        lead=lead(visit, entry),
        run=overview,
        results=results,
        filters=filters,
        earlier=work.rows(caller, earlier),
        diff=clip(run.diff, _DIFF_BYTES),
        report=report,
        titles={name: run.document(name)["vars"]["title"] for name in run.case_ids} if report else {},
        pictures=replies.PICTURES,
    )


def lead(visit: PageContext, entry: Entry, *, part: bool = False) -> str:
    """The line above a page's heading: where the work belongs, and whether it was measured or reported."""
    task_id = work.task_of(entry)
    task = visit.caller.ledger.find(task_id) if task_id else None
    row = work.rows(visit.caller, [entry])[0]
    return render("lead.html", root=visit.root, row=row, task=task, parent=entry.parent, part=part)


@routes.get("/work/{work_id}/rounds/{number}")
def round_page(visit: Visitor, work_id: str, number: int) -> Response:
    entry, view = work.find(visit.caller, work_id), work.get_round(visit.caller, work_id, number)
    words: dict[str, Any] = verdict_files.TEMPLATE_WORDS
    with work.reading(entry):
        return visit.page("work", "round.html", lead=lead(visit, entry, part=True), judgement=view, **words)


@routes.get("/work/{work_id}/case")
def case_page(visit: Visitor, work_id: str, id: str) -> Response:
    entry, case = work.find(visit.caller, work_id), work.get_case(visit.caller, work_id, id)

    def picture(file: Attachment) -> str:
        """The address of an attachment that the page can show, or else nothing."""
        if file.media_type not in replies.PICTURES or not attachments.DIGEST.fullmatch(file.digest):
            return ""
        return f"{visit.root}/files/{file.digest}?name=picture.{file.media_type.removeprefix('image/')}"

    with work.reading(entry):
        return visit.page(
            "work",
            "result.html",
            lead=lead(visit, entry, part=True),
            case=case,
            text=files.page_text,
            picture=picture,
            report=reports.is_report(entry),
        )


@routes.get("/compare")
def compare_page(visit: Visitor, base: str, new: str) -> Response:
    caller = visit.caller
    compared, entries = comparing.compare_runs(caller, base, new), [work.find(caller, name) for name in (base, new)]
    task = work.task_of(entries[1])
    weakest_families = sorted(compared.families.items(), key=lambda family: family[1].after)
    with work.reading(*entries):
        return visit.page(
            "work",
            "versions.html",
            view=compared,
            dimensions=[(each.name, each) for each in compared.dimensions],
            families=weakest_families[:_ROWS],
            moved=comparing.moved_cases(caller, compared, _ROWS),
            issues=task and issues.list_issues(caller, task, "unclosed", _ROWS),
            diff=clip(runs.StoredRun(caller.home, entries[1]).diff, _DIFF_BYTES),
            lead=lead(visit, entries[1], part=True),
        )


@routes.get("/files/{digest}")
def file(visit: Visitor, digest: str, name: str = "attachment") -> Response:
    return replies.as_file(attachments.download(visit.caller, digest), name)

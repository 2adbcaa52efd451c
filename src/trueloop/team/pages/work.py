"""Loops, checks, runs and reports, and a reviewer's decisions on them."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, Response
from markupsafe import Markup

from trueloop.agents.loop.ending import Decided
from trueloop.contracts.reports import draft_files, loop_files, verdict_files
from trueloop.contracts.reports.draft import DraftReport
from trueloop.contracts.reports.loop import LoopReport, PlanReport
from trueloop.contracts.reports.verdict import CheckReport, check_diff
from trueloop.core import specs
from trueloop.core.text import clip
from trueloop.evals.reports import files
from trueloop.evals.reports.records import RunOverview
from trueloop.evals.trace import Attachment
from trueloop.evals.usecases import runs
from trueloop.improve.reports import files as campaign_files
from trueloop.improve.reports.records import CampaignReport
from trueloop.ledger import RUNNING, Entry
from trueloop.team.api import replies
from trueloop.team.pages.context import ROWS, PageContext, Reviewer, Text, Visitor
from trueloop.team.specs import MOST_CASES, WorkDecision
from trueloop.team.usecases import attachments, comparing, deciding, labels, reports, work

routes = APIRouter()
Rounds = Annotated[int, Form()]
"""How many the page showed."""
DIFF_BYTES = 400_000
_SETTLED = (*work.WHOLE, reports.REPORTED, Decided.ACCEPTED, Decided.DROPPED)
"""Work in any other state may be resumed or decided on, so its page keeps itself up to date."""


@dataclass(frozen=True)
class _ResultFilters:
    status: work.Filter | Literal[""]
    family: str
    search: str


@routes.get("/work")
def work_page(visit: Visitor, kind: work.Kind | None = None, after: str | None = None) -> Response:
    found = work.list_work(visit.caller, kind, None, ROWS, after)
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
    caller, entry = visit.caller, work.find(visit.caller, work_id)
    with work.reading(entry):
        report = replace(work.get_work(caller, work_id).report, state=work.rows(caller, [entry])[0].shown_state)
        slots = {"lead": lead(visit, entry, rounds=len(report.rounds) if isinstance(report, LoopReport) else None)}
        live = report.state not in _SETTLED and not isinstance(report, CheckReport)
        match report:
            case RunOverview():
                values = _run_values(visit, entry, report, _ResultFilters(status, family, search), after)
                return visit.page("work", "results.html", live=live, slots=slots, **values)
            case CampaignReport():
                html = partial(campaign_files.html, report)
            case DraftReport():
                html = partial(draft_files.html, report)
            case CheckReport():
                html = partial(verdict_files.html, report, check_diff(caller.home, entry))
                slots |= _decision_slots(visit, entry, report)
            case LoopReport() | PlanReport():
                html = partial(loop_files.html, report)
                slots |= _decision_slots(visit, entry, report)
        return visit.around("work", html, live=live, slots=slots)


def _decision_slots(visit: PageContext, entry: Entry, report: work.WorkReport) -> dict[str, Markup]:
    choices = deciding.choices_for(visit.caller, entry, report)
    part = partial(visit.part, choices=choices, entry=entry, report=report)
    doubts = {f"doubt {name}": part("doubt.html", doubt=name) for name in (*choices.doubts, *choices.waived)}
    return {**doubts, "decide": part("decide.html")}


@routes.post("/work/{work_id}/decisions")
def decide(
    visit: Reviewer, work_id: str, action: Text = "", doubt: Text = "", why: Text = "", rounds: Rounds = 0
) -> Response:
    work.find(visit.caller, work_id)
    decision = specs.validate(WorkDecision, {"action": action, "doubt": doubt, "why": why}, "")
    deciding.decide(visit.caller, work_id, decision, rounds)
    return visit.then(f"work/{work_id}")


@routes.post("/work/{work_id}/accept")
def accept(visit: Reviewer, work_id: str, rounds: Rounds = 0) -> Response:
    deciding.accept(visit.caller, work_id, rounds)
    return visit.then(f"work/{work_id}")


def _run_values(
    visit: PageContext, entry: Entry, overview: RunOverview, filters: _ResultFilters, after: str | None
) -> dict[str, Any]:
    caller, run = visit.caller, runs.StoredRun(visit.caller.home, entry)
    is_whole = overview.trials <= MOST_CASES and overview.state != RUNNING
    status, most = filters.status or None, MOST_CASES if is_whole else ROWS
    earlier = comparing.full_run_before(caller, entry)
    return {
        "run": overview,
        "results": work.list_results(caller, entry.id, status, filters.family, filters.search, most, after),
        "filters": filters,
        "earlier": work.rows(caller, [earlier] if earlier else []),
        "in_matrix": run.start.matrix is not None,
        "can_be_labelled": labels.can_be_labelled(entry) and overview.total,
        "dimensions": comparing.dimension_means(run) if overview.metrics else {},
        "diff": clip(run.diff, DIFF_BYTES),
        "report": reports.get_report(caller, entry.project, entry.id) if reports.is_report(entry) else None,
        "titles": work.titles_of(caller, entry),
        "pictures": replies.PICTURES,
    }


def lead(visit: PageContext, entry: Entry, *, part: bool = False, rounds: int | None = None) -> Markup:
    """What stands above a page's heading: where the work belongs, how it is known, and what it is doing now."""
    task_id = work.task_of(entry)
    task = visit.caller.ledger.find(task_id) if task_id else None
    row = work.rows(visit.caller, [entry])[0]
    pause = work.pause_of(visit.caller, entry) if row.state == RUNNING and not part else None
    return visit.part("lead.html", row=row, task=task, parent=entry.parent, part=part, pause=pause, rounds=rounds)


@routes.get("/work/{work_id}/rounds/{number}")
def round_page(visit: Visitor, work_id: str, number: int) -> Response:
    entry, view = work.find(visit.caller, work_id), work.get_round(visit.caller, work_id, number)
    words: dict[str, Any] = verdict_files.TEMPLATE_WORDS
    with work.reading(entry):
        slots = {"lead": lead(visit, entry, part=True)}
        return visit.page("work", "round.html", slots=slots, judgement=view, **words)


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
            slots={"lead": lead(visit, entry, part=True)},
            case=case,
            text=files.page_text,
            picture=picture,
            report=reports.is_report(entry),
        )


@routes.get("/files/{digest}")
def file(visit: Visitor, digest: str, name: str = "attachment") -> Response:
    return replies.as_file(attachments.download(visit.caller, digest), name)

"""Loops, runs and reports, alone and side by side."""

from typing import Any, Literal

from fastapi import APIRouter, Response

from trueloop.contracts.reports import drafts, handoff
from trueloop.core.text import clip
from trueloop.evals.reports import files
from trueloop.evals.usecases import runs
from trueloop.improve.reports import files as campaign_files
from trueloop.improve.reports.campaign import campaign_report
from trueloop.ledger import RUNNING, Entry
from trueloop.team.api import replies
from trueloop.team.pages.context import PageContext, Visitor, render
from trueloop.team.usecases import attachments, comparing, issues, reports, work
from trueloop.team.usecases.answers import View

routes = APIRouter()
_ROWS = 50
_DIFF_BYTES = 400_000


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
    entry, view = work.find(visit.caller, work_id), work.get_work(visit.caller, work_id)
    frame: dict[str, Any] = {"live": view["state"] == RUNNING, "lead": lead(visit, entry)}
    with work.reading(entry):
        if entry.kind == "draft":
            return visit.around("work", lambda: drafts.html(view), **frame)
        if entry.kind == "improve":
            report = campaign_report(visit.caller.home, entry)
            return visit.page("work", "improvement.html", **campaign_files.html_values(report), **frame)
        if entry.kind != runs.KIND:
            return visit.around("work", lambda: handoff.html(view), **frame)
        results = work.list_results(visit.caller, work_id, status or None, family, search, _ROWS, after)
        filters = {"status": status, "family": family, "search": search}
        run = runs.StoredRun(visit.caller.home, entry)
        return visit.page(
            "work", "results.html", run=view, results=results, filters=filters, **_about(visit, run), **frame
        )


def _about(visit: PageContext, run: runs.StoredRun) -> View:
    entry = run.entry
    same = {"kind": runs.KIND, "project": entry.project, "subject": entry.subject}
    earlier = work.rows(
        visit.caller,
        visit.caller.ledger.entries(parent=entry.parent, after=entry.id, limit=1, oldest_first=False, **same),
    )
    about: View = {
        "earlier": earlier,
        "diff": clip(run.diff, _DIFF_BYTES),
        "report": None,
        "titles": {},
        "pictures": replies.PICTURES,
    }
    if reports.is_report(entry):
        about["report"] = reports.get_report(visit.caller, entry.project, entry.id)
        about["titles"] = {
            name: run.suite_version.cases.document(name)["vars"]["title"] for name in run.suite_version.cases
        }
    return about


def lead(visit: PageContext, entry: Entry, *, part: bool = False) -> str:
    """Where it belongs, and on whose word it stands."""
    task = (name := work.task_of(entry)) and visit.caller.ledger.find(name)
    row = work.rows(visit.caller, [entry])[0]
    return render("lead.html", root=visit.root, row=row, task=task, parent=entry.parent, part=part)


@routes.get("/work/{work_id}/rounds/{number}")
def round_page(visit: Visitor, work_id: str, number: int) -> Response:
    entry, view = work.find(visit.caller, work_id), work.get_round(visit.caller, work_id, number)
    words: View = {"tally": handoff.tally, "notes": handoff.notes, "proof_words": handoff.proof_words}
    with work.reading(entry):
        return visit.page("work", "round.html", lead=lead(visit, entry, part=True), judgement=view, **words)


@routes.get("/work/{work_id}/case")
def case_page(visit: Visitor, work_id: str, id: str) -> Response:
    entry, case = work.find(visit.caller, work_id), work.get_case(visit.caller, work_id, id)

    def picture(file: View) -> str:
        shown = file["media_type"] in replies.PICTURES and attachments.DIGEST.fullmatch(file["digest"])
        return f"{visit.root}/files/{file['digest']}?name=picture.{file['media_type'][6:]}" if shown else ""

    with work.reading(entry):
        values: View = {
            "case": case,
            "text": files.page_text,
            "picture": picture,
            "report": reports.is_report(entry),
        }
        return visit.page("work", "result.html", lead=lead(visit, entry, part=True), **values)


@routes.get("/compare")
def compare_page(visit: Visitor, base: str, new: str) -> Response:
    caller = visit.caller
    view, entries = comparing.compare_runs(caller, base, new), [work.find(caller, name) for name in (base, new)]
    task = work.task_of(entries[1])
    with work.reading(*entries):
        return visit.page(
            "work",
            "versions.html",
            view=view,
            families=sorted(({"name": k, **v} for k, v in view["families"].items()), key=lambda each: each["after"])[
                :_ROWS
            ],
            moved=comparing.moved_cases(caller, view, _ROWS),
            issues=task and issues.list_issues(caller, task, "unclosed", _ROWS),
            diff=clip(runs.StoredRun(caller.home, entries[1]).diff, _DIFF_BYTES),
            lead=lead(visit, entries[1], part=True),
        )


@routes.get("/files/{digest}")
def file(visit: Visitor, digest: str, name: str = "attachment") -> Response:
    return replies.as_file(attachments.download(visit.caller, digest), name)

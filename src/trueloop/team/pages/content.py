"""Content findings, and marking them."""

from typing import Annotated

from fastapi import APIRouter, Form, Response

from trueloop.content.records import CONTENT_CHECK
from trueloop.content.reports.marked import marked_page
from trueloop.core import specs
from trueloop.team.api import replies
from trueloop.team.pages.context import Visitor
from trueloop.team.specs import ReviewMark
from trueloop.team.usecases import findings, work
from trueloop.team.usecases.answers import NotFound

routes = APIRouter()
Text = Annotated[str, Form()]


@routes.get("/content")
def checks_page(visit: Visitor, verdict: str | None = None, after: str | None = None) -> Response:
    found = findings.list_checks(visit.caller, verdict, 50, after)
    address = replies.address_of(visit.request)
    return visit.page("content", "checks.html", found=found, verdict=verdict, address=address)


@routes.get("/content/labels.jsonl")
def labels(visit: Visitor) -> Response:
    return replies.as_lines(findings.labels(visit.caller), "labels.jsonl")


@routes.get("/content/{check_id}")
def findings_page(visit: Visitor, check_id: str, page: int = 0) -> Response:
    pages = findings.reviewed(visit.caller, check_id)
    if not 0 <= page < len(pages):
        raise NotFound("the check has no such page")
    others = [*range(page + 1, len(pages)), *range(page)]
    unmarked = [n for n in others if pages[n].checked.verification.findings and not pages[n].fully_marked]
    entry = work.find(visit.caller, check_id, CONTENT_CHECK.name)
    with work.reading(entry):
        return visit.page(
            "content",
            "findings.html",
            check=check_id,
            origin=work.origin(entry),
            number=page,
            pages=len(pages),
            unmarked=unmarked[0] if unmarked else None,
            view=marked_page(pages[page].checked),
            marks=pages[page],
        )


@routes.post("/content/{check_id}")
def mark(
    visit: Visitor, check_id: str, right: Text, page: Text = "0", finding: Text = "", missed: Text = ""
) -> Response:
    said = specs.validate(ReviewMark, {"page": page, "finding": finding or None, "missed": missed, "right": right}, "")
    findings.mark_finding(visit.caller, check_id, said)
    return visit.then(f"content/{check_id}?page={said.page}#{'missed' if said.finding is None else f'f{said.finding}'}")

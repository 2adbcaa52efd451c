"""Content findings, and marking them."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, Form, Response

from trueloop.content.quoting import places_of
from trueloop.content.records import CONTENT_CHECK
from trueloop.content.reports.marked import marked_page
from trueloop.core import specs
from trueloop.team.api import replies
from trueloop.team.pages.context import ROWS, Reviewer, Text, Visitor
from trueloop.team.specs import ReviewMark
from trueloop.team.usecases import findings, work
from trueloop.team.usecases.answers import NotFound, Refusal
from trueloop.team.usecases.findings import ReviewedPage
from trueloop.verifier.markup import read_page
from trueloop.verifier.words import Span

routes = APIRouter()
Number = Annotated[int | None, Form(ge=0)]


@routes.get("/content")
def checks_page(visit: Visitor, verdict: str | None = None, after: str | None = None) -> Response:
    found = findings.list_checks(visit.caller, verdict, ROWS, after)
    marked = {
        check.id: sum(page.fully_marked for page in findings.reviewed(visit.caller, check.id))
        for check in found.items
        if check.marked
    }
    address = replies.address_of(visit.request)
    return visit.page("content", "checks.html", found=found, marked=marked, verdict=verdict, address=address)


@routes.get("/content/labels.jsonl")
def labels(visit: Visitor) -> Response:
    return replies.as_lines(findings.labels(visit.caller), "labels.jsonl")


@routes.get("/content/{check_id}")
def findings_page(visit: Visitor, check_id: str, page: int = 0) -> Response:
    pages = findings.reviewed(visit.caller, check_id)
    marks = _page_of(pages, page)
    entry = work.find(visit.caller, check_id, CONTENT_CHECK.name)
    with work.reading(entry):
        return visit.page(
            "content",
            "findings.html",
            check=check_id,
            origin=work.origin(entry),
            number=page,
            pages=pages,
            unmarked=next((n for n in (*range(page + 1, len(pages)), *range(page)) if not pages[n].fully_marked), None),
            view=marked_page(marks.checked, missed=marks.missed_faults),
            marks=marks,
        )


@routes.post("/content/{check_id}")
def mark(
    visit: Reviewer,
    check_id: str,
    right: Text,
    page: Annotated[int, Form()] = 0,
    finding: Number = None,
    missed: Text = "",
    omission: Annotated[bool, Form()] = False,
    start: Number = None,
    end: Number = None,
    selected_from: Number = None,
    selected_to: Number = None,
    which: Number = None,
) -> Response:
    """A missed fault is placed by offsets in the file, by a selection in the shown text, or by `which` of a quote."""
    marks = _page_of(findings.reviewed(visit.caller, check_id), page)
    if not omission and selected_from is not None and selected_to:
        start, end = _selected(marks, selected_from, selected_to)
        missed = ""
    elif not omission and missed.strip() and start is None:
        start, end = _quoted(marks, missed, which)
    said = {"page": page, "finding": finding, "missed": missed, "omission": omission, "start": start, "end": end}
    findings.mark_finding(visit.caller, check_id, specs.validate(ReviewMark, {**said, "right": right}, ""))
    return visit.then(f"content/{check_id}?page={page}#{'missed' if finding is None else f'f{finding}'}")


def _page_of(pages: Sequence[ReviewedPage], number: int) -> ReviewedPage:
    if not 0 <= number < len(pages):
        raise NotFound("the check has no such page")
    return pages[number]


def _selected(marks: ReviewedPage, start: int, end: int) -> Span:
    page = read_page(marks.checked.page, marks.checked.id)
    if not start < end <= len(page.text):
        raise Refusal("the selection is not on the page")
    return page.in_file(start, end)


def _quoted(marks: ReviewedPage, quote: str, which: int | None) -> Span:
    places = places_of(quote.strip(), read_page(marks.checked.page, marks.checked.id))
    if not places:
        raise Refusal("the page does not show this; if it should have, record it as left out")
    if len(places) > 1 and not 1 <= (which or 0) <= len(places):
        raise Refusal(f"the page has this {len(places)} times; select the one that you mean, or give its number")
    return places[(which or 1) - 1 if len(places) > 1 else 0]

"""Content checks for publishing pipelines, and reviewers' marks on the findings, which `content tune` learns from."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from trueloop.content import check
from trueloop.content.checked_page import CheckedPage
from trueloop.content.records import CONTENT_CHECK
from trueloop.ledger import Entry
from trueloop.team.specs import Mark, PageToCheck, Role
from trueloop.team.usecases import work
from trueloop.team.usecases.answers import PAGE, Created, Cursor, Forbidden, Limit, NotFound, Refusal, View, moment
from trueloop.team.usecases.caller import Caller, needs
from trueloop.verifier.source import parse_source

MARK = "mark"


@dataclass
class Marks:
    """Of one page. The last word on each thing stands."""

    findings: dict[int, bool] = field(default_factory=dict)
    missed: dict[str, bool] = field(default_factory=dict)
    """Under "", whether the page was read and found clean."""

    def settle(self, page: CheckedPage) -> bool:
        """Whether a reviewer has said all that there is to say of the page."""
        found = range(len(page.verification.findings))
        return all(number in self.findings for number in found) if found else any(self.missed.values())


@needs(Role.AGENT)
def check_content(caller: Caller, page: PageToCheck) -> View:
    """Check a generated page against its source. Offsets are in characters. Publish only on the verdict `clean`."""
    source = parse_source(page.source)
    verification = (caller.verifier or check.verifier_for(None)).verify(page.output, source, page_name=page.id)
    with caller.ledger.atomically(CONTENT_CHECK.name):
        entry = check.record_check(caller.home, "/", page.id, [CheckedPage(page.id, page.output, source, verification)])
        caller.audit("content checked", entry.id, page.id)
    return Created(verification.to_json(), id=entry.id)


def list_checks(caller: Caller, verdict: str | None = None, limit: Limit = PAGE, after: Cursor = None) -> View:
    """Content checks, newest first. A verdict is clean, risky or unverified."""

    def view(entry: Entry) -> View:
        counts = {key: count if isinstance(count := entry.data.get(key), int) else 0 for key in ("total", "findings")}
        return {"id": entry.id, "subject": entry.subject, "verdict": entry.state, **counts, "at": moment(entry.started)}

    found = caller.page(
        lambda entry: view(entry) if work.may_see(caller, entry) else {},
        limit,
        after,
        kind=CONTENT_CHECK.name,
        state=verdict or None,
    )
    items = [item for item in found["items"] if item]
    marked = caller.ledger.last_events([item["id"] for item in items], MARK)
    return {**found, "items": [{**item, "marked": item["id"] in marked} for item in items]}


def reviewed(caller: Caller, check_id: str) -> list[tuple[CheckedPage, Marks]]:
    entry = work.find(caller, check_id, CONTENT_CHECK.name)
    with work.reading(entry):
        pages = [(page, Marks()) for page in check.pages_of(caller.ledger, entry)]
        for event in caller.ledger.events(entry.id, MARK):
            mark = Mark.model_validate(event.data["mark"])
            marks = pages[mark.page][1]
            if mark.finding is None:
                marks.missed[mark.missed] = mark.right
            else:
                marks.findings[mark.finding] = mark.right
    return pages


def get_check(caller: Caller, check_id: str) -> View:
    """A check's pages and findings. A finding's `right` is null until a reviewer marks it."""

    def view(page: CheckedPage, marks: Marks) -> View:
        found = page.verification.to_json()
        found["findings"] = [{**each, "right": marks.findings.get(n)} for n, each in enumerate(found["findings"])]
        return {"id": page.id, **found, "missed": [text for text, stands in marks.missed.items() if text and stands]}

    return {"id": check_id, "results": [view(*each) for each in reviewed(caller, check_id)]}


@needs(Role.REVIEWER)
def mark_finding(caller: Caller, check_id: str, mark: Mark) -> View:
    """Say that a finding is right or wrong, that a fault was missed, or that a page with no findings is clean."""
    pages = reviewed(caller, check_id)
    page = pages[mark.page][0] if mark.page < len(pages) else None
    if not page or (mark.finding is not None and mark.finding >= len(page.verification.findings)):
        raise NotFound("the check has no such page or finding")
    if mark.missed and (mark.finding is not None or mark.missed not in page.page):
        raise Refusal("missed: quote a passage exactly as the page's text has it, and name no finding")
    if mark.finding is None and not mark.missed and page.verification.findings:
        raise Refusal("this page has findings, so mark each of them; to call it clean, mark them all wrong")
    with caller.ledger.atomically(check_id):
        caller.ledger.append(check_id, MARK, {"mark": mark.document(), "by": caller.name})
        caller.audit("finding marked", check_id, "right" if mark.right else "wrong")
    return {"id": check_id, **mark.document()}


def labels(caller: Caller) -> Iterator[View]:
    """A row for `content tune` from each page that is marked in full. A page half marked would teach it wrongly."""
    if caller.role is Role.AGENT:
        raise Forbidden("labels are for viewers and reviewers")
    after = None
    while entries := caller.ledger.entries(kind=CONTENT_CHECK.name, limit=PAGE, after=after):
        after = entries[-1].id
        for name in caller.ledger.last_events([entry.id for entry in entries], MARK):
            for page, marks in reviewed(caller, name):
                if marks.settle(page):
                    yield {
                        "id": f"{name}/{page.id}",
                        "source": page.source,
                        "output": page.page,
                        "findings": _faults(page, marks),
                    }


def _faults(page: CheckedPage, marks: Marks) -> list[View]:
    right = (each for number, each in enumerate(page.verification.findings) if marks.findings[number])
    faults: list[View] = [
        {"start": each.start, "end": each.end, "text": each.text, "kind": each.kind} for each in right
    ]
    missed = ((page.page.find(text), text) for text, stands in marks.missed.items() if text and stands)
    return faults + [{"start": start, "end": start + len(text), "text": text} for start, text in missed]

"""Content checks for publishing pipelines, and reviewers' marks on the findings, which `content tune` learns from."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from trueloop.content import check
from trueloop.content.checked_page import CheckedPage
from trueloop.content.quoting import places_of, shown_at
from trueloop.content.records import CONTENT_CHECK
from trueloop.core.omitted import Omitted
from trueloop.core.text import clip, listed
from trueloop.ledger import Entry
from trueloop.team.records import MARK, StoredMark
from trueloop.team.specs import PageToCheck, ReviewMark, Role
from trueloop.team.usecases import work
from trueloop.team.usecases.answers import PAGE, Created, Cursor, Forbidden, Limit, Listing, NotFound, Refusal
from trueloop.team.usecases.caller import Caller, needs
from trueloop.team.wire import moment
from trueloop.verifier.finding import Finding, VerificationReport
from trueloop.verifier.markup import read_page
from trueloop.verifier.page import Page
from trueloop.verifier.samples import Label
from trueloop.verifier.source import parse_source

OMISSION = "omission"


@dataclass
class ReviewedPage:
    """A checked page with its reviewers' marks. A later mark replaces an earlier one on the same thing."""

    checked: CheckedPage
    findings: dict[int, bool] = field(default_factory=dict)
    """Whether each marked finding is right, by its place."""
    missed: dict[Label, bool] = field(default_factory=dict)
    """Whether each is still called a missed fault. Under an empty label, whether the page was called clean."""

    @property
    def missed_faults(self) -> list[Label]:
        """Each has its text as the page shows it."""
        return [label for label, stands in self.missed.items() if label.text and stands]

    def take(self, mark: ReviewMark) -> None:
        if mark.finding is not None:
            self.findings[mark.finding] = mark.right
        elif mark.omission or not mark.missed:
            self.missed[Label(text=mark.missed, kind=OMISSION if mark.omission else "")] = mark.right
        else:
            # A mark from before they had places is at the first place of its quote.
            start = self.checked.page.find(mark.missed) if mark.start is None else mark.start
            end = mark.end or start + len(mark.missed)
            known = next((each for each in self.missed if (each.start, each.end) == (start, end)), None)
            self.missed[known or Label(start, end, mark.missed)] = mark.right

    @property
    def fully_marked(self) -> bool:
        found = range(len(self.checked.verification.findings))
        return all(number in self.findings for number in found) if found else any(self.missed.values())


@dataclass(frozen=True, kw_only=True)
class NewContentCheck(VerificationReport):
    id: str


@dataclass(frozen=True, kw_only=True)
class ListedContentCheck:
    id: str
    subject: str
    verdict: str
    total: int
    """How many pages were checked."""
    findings: int
    at: str
    marked: bool
    """Whether a reviewer has marked anything in it."""


@dataclass(frozen=True, kw_only=True)
class ReviewedFinding(Finding):
    right: bool | None
    """Null until a reviewer marks it."""


@dataclass(frozen=True, kw_only=True)
class ReviewedResult(VerificationReport):
    id: str
    """The page's."""
    findings: tuple[ReviewedFinding, ...]
    missed: list[str]
    """Passages that a reviewer says are wrong, and that were not found; and what they say is left out."""


@dataclass(frozen=True)
class ReviewedCheck:
    id: str
    results: list[ReviewedResult]


class PlacedMark(ReviewMark):
    id: str
    """The check's."""


@dataclass(frozen=True)
class LabelledFault:
    start: int | None
    end: int | None
    text: str
    kind: Omitted[str] = None


@dataclass(frozen=True)
class ExportedLabels:
    """A row of the file that `trueloop content tune` reads."""

    id: str
    source: Any
    output: str
    findings: list[LabelledFault]


@needs(Role.AGENT)
def check_content(caller: Caller, page: PageToCheck) -> Created[NewContentCheck]:
    """Check a generated page against its source. Offsets are in characters. Publish only on the verdict `clean`."""
    source = parse_source(page.source)
    verification = (caller.verifier or check.verifier_for(None)).verify(page.output, source, page_name=page.id)
    with caller.ledger.atomically(CONTENT_CHECK.name):
        entry = check.record_check(caller.home, "/", page.id, [CheckedPage(page.id, page.output, source, verification)])
        caller.audit("content checked", entry.id, page.id)
    return Created(NewContentCheck(**vars(VerificationReport.of(verification)), id=entry.id))


def list_checks(
    caller: Caller, verdict: str | None = None, limit: Limit = PAGE, after: Cursor = None
) -> Listing[ListedContentCheck]:
    """Content checks, newest first. A verdict is clean, risky or unverified."""
    found = caller.page(lambda entry: entry, limit, after, kind=CONTENT_CHECK.name, state=verdict or None)
    visible = [entry for entry in found.items if work.may_see(caller, entry)]
    marked = caller.ledger.last_events([entry.id for entry in visible], MARK.name)
    items = [
        ListedContentCheck(
            id=entry.id,
            subject=entry.subject,
            verdict=entry.state,
            total=_count(entry, "total"),
            findings=_count(entry, "findings"),
            at=moment(entry.started),
            marked=entry.id in marked,
        )
        for entry in visible
    ]
    return Listing(items, found.next)


def _count(entry: Entry, name: str) -> int:
    """Pushed data may be anything, and one damaged entry must not break the list."""
    count = entry.data.get(name)
    return count if isinstance(count, int) else 0


def reviewed(caller: Caller, check_id: str) -> list[ReviewedPage]:
    entry = work.find(caller, check_id, CONTENT_CHECK.name)
    with work.reading(entry):
        pages = [ReviewedPage(page) for page in check.pages_of(caller.ledger, entry)]
        for kept in caller.ledger.read(entry.id, MARK):
            pages[kept.mark.page].take(kept.mark)
    return pages


def get_check(caller: Caller, check_id: str) -> ReviewedCheck:
    """A check's pages and findings. A finding's `right` is null until a reviewer marks it."""
    return ReviewedCheck(check_id, [_result_of(page) for page in reviewed(caller, check_id)])


def _result_of(page: ReviewedPage) -> ReviewedResult:
    report = VerificationReport.of(page.checked.verification)
    findings = tuple(
        ReviewedFinding(**asdict(finding), right=page.findings.get(place))
        for place, finding in enumerate(report.findings)
    )
    missed = [label.text for label in page.missed_faults]
    return ReviewedResult(**vars(replace(report, findings=findings)), id=page.checked.id, missed=missed)


@needs(Role.REVIEWER)
def mark_finding(caller: Caller, check_id: str, mark: ReviewMark) -> PlacedMark:
    """Say that a finding is right or wrong, that a fault was missed, or that a page with no findings is clean."""
    pages = reviewed(caller, check_id)
    page = pages[mark.page].checked if mark.page < len(pages) else None
    if not page or (mark.finding is not None and mark.finding >= len(page.verification.findings)):
        raise NotFound("the check has no such page or finding")
    if mark.finding is not None and (mark.missed or mark.omission or mark.start is not None):
        raise Refusal("name a finding or a missed fault, and not both")
    if mark.omission and (not mark.missed or mark.start is not None):
        raise Refusal("missed: say what the page leaves out, and give no place")
    if not mark.omission and (mark.missed or mark.start is not None):
        mark = _placed(mark, read_page(page.page, page.id))
    if mark.finding is None and not mark.missed and page.verification.findings:
        raise Refusal("this page has findings, so mark each of them; to call it clean, mark them all wrong")
    with caller.ledger.atomically(check_id):
        caller.ledger.write(check_id, MARK, StoredMark(mark, caller.name))
        caller.audit("finding marked", check_id, f"{page.id}: {_in_words(mark)}")
    return PlacedMark(id=check_id, **dict(mark))


def _placed(mark: ReviewMark, page: Page) -> ReviewMark:
    """The mark of a missed fault, with its place in the file and its text as that is shown."""
    if mark.start is not None and mark.end is not None:
        if not mark.start < mark.end <= len(page.raw):
            raise Refusal(f"start and end: the page has the characters 0 to {len(page.raw)}")
        places = [(mark.start, mark.end)]
    else:
        places = [place for place in places_of(mark.missed, page) if mark.start in (None, place[0])]
    if not places:
        raise Refusal("missed: the page does not show this there; if it should have, record an omission")
    if len(places) > 1:
        starts = listed([str(start) for start, _ in places], 10)
        raise Refusal(f"missed: the page has this {len(places)} times, so say which one; they `start` at {starts}")
    start, end = places[0]
    return mark.model_copy(update={"start": start, "end": end, "missed": clip(shown_at(page, start, end), 2_000)})


def _in_words(mark: ReviewMark) -> str:
    if mark.finding is not None:
        return f"finding {mark.finding + 1} is {'right' if mark.right else 'wrong'}"
    said = f"{'omission' if mark.omission else 'missed'}: {mark.missed}" if mark.missed else "the page is clean"
    return said if mark.right else f"taken back: {said}"


def labels(caller: Caller) -> Iterator[ExportedLabels]:
    """Each page that is marked in full. One that is half marked would teach `content tune` wrongly."""
    if caller.role is Role.AGENT:
        raise Forbidden("labels are for viewers and reviewers")
    after = None
    while entries := caller.ledger.entries(kind=CONTENT_CHECK.name, limit=PAGE, after=after):
        after = entries[-1].id
        for name in caller.ledger.last_events([entry.id for entry in entries], MARK.name):
            for page in reviewed(caller, name):
                if page.fully_marked:
                    checked = page.checked
                    yield ExportedLabels(f"{name}/{checked.id}", checked.source, checked.page, list(_faults(page)))


def _faults(page: ReviewedPage) -> Iterator[LabelledFault]:
    for place, finding in enumerate(page.checked.verification.findings):
        if page.findings[place]:
            yield LabelledFault(finding.start, finding.end, finding.text, finding.kind)
    for label in page.missed_faults:
        text = label.text if label.start is None else page.checked.page[label.start : label.end]
        yield LabelledFault(label.start, label.end, text, label.kind or None)

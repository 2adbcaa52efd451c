"""A page with its findings marked on it, beside its source, as HTML."""

import bisect
import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from trueloop.content.checked_page import CheckedPage
from trueloop.runtime.render import pages as html_pages
from trueloop.verifier.finding import Consultation, Filtered, Finding, Verdict
from trueloop.verifier.markup import read_page
from trueloop.verifier.measures import is_found, is_true
from trueloop.verifier.page import BlockKind, Page
from trueloop.verifier.profile import Profile
from trueloop.verifier.samples import Label
from trueloop.verifier.source import ParsedSource

_SHOWN_CHARACTERS = 200_000
_SHOWN_FACTS = 400
_SHOWN_FINDINGS = 500
_TONES = {"clean": "good", "risky": "bad", "unverified": "doubt", "high": "bad", "medium": "doubt", "low": "quiet"}


@dataclass(frozen=True)
class TextRun:
    """A stretch of text in which no finding or label starts or ends."""

    text: str
    start: int
    """In the page's visible text."""
    marked: bool
    """It is part of a finding."""
    labelled: bool
    numbers: list[int]
    """The numbers of the findings that end here."""


@dataclass(frozen=True)
class MarkedBlock:
    kind: BlockKind
    headings: str
    """For a cell: the headings of its row and its column."""
    runs: list[TextRun]


@dataclass(frozen=True)
class MarkedFinding:
    finding: Finding
    labelled: bool | None
    """Whether it meets a label. None if the page has not been labelled."""


@dataclass(frozen=True)
class ShownFact:
    field: str
    text: str
    cited: bool
    """A finding refers to it."""


@dataclass(frozen=True, kw_only=True)
class MarkedPage:
    """What the `marked_page` macro shows. It holds text only, so nothing of the page can run."""

    tones: ClassVar[Mapping[str, str]] = _TONES

    id: str
    verdict: Verdict
    blocks: list[MarkedBlock]
    cut: bool
    """The page or its findings were too long to show in full."""
    findings: list[MarkedFinding]
    missed: list[Label]
    filtered: Sequence[Filtered]
    gaps: list[str]
    untied: Sequence[Finding]
    """All but the first, which `gaps` has."""
    trace: Sequence[Consultation]
    facts: list[ShownFact]
    all_facts: int


def marked_page(
    checked: CheckedPage, labels: Sequence[Label] | None = None, missed: Sequence[Label] = ()
) -> MarkedPage:
    """`labels` are all of the page's faults. While those are not known, some that were `missed` can be underlined."""
    verification = checked.verification
    findings = verification.findings[:_SHOWN_FINDINGS]
    page = read_page(checked.page, checked.id)
    cited = {finding.fact for finding in findings}
    facts = [
        ShownFact(passage.fact.path, passage.text, str(passage)[:400] in cited)
        for passage in ParsedSource(checked.source, Profile()).passages
    ]
    return MarkedPage(
        id=checked.id,
        verdict=verification.verdict,
        blocks=list(_blocks(page, findings, labels or missed)),
        cut=len(page.text) > _SHOWN_CHARACTERS or len(verification.findings) > len(findings),
        findings=[MarkedFinding(each, None if labels is None else is_true(each, labels)) for each in findings],
        missed=[label for label in labels or () if not is_found(label, verification.findings)],
        filtered=verification.filtered[:_SHOWN_FINDINGS],
        gaps=verification.gaps,
        untied=verification.untied[1:_SHOWN_FINDINGS],
        trace=verification.trace,
        facts=sorted(facts, key=lambda fact: not fact.cited)[:_SHOWN_FACTS],
        all_facts=len(facts),
    )


def html(title: str, pages: Sequence[CheckedPage]) -> str:
    """The pages of a check, as one file."""
    verifications = [page.verification for page in pages]
    totals = [
        ("pages", len(pages)),
        *Counter(each.verdict for each in verifications).items(),
        ("findings", sum(len(each.findings) for each in verifications)),
        ("set aside", sum(len(each.filtered) for each in verifications)),
    ]
    return html_pages.page("content.html", title=title, totals=totals, tables=[], views=list(map(marked_page, pages)))


def _blocks(page: Page, findings: Sequence[Finding], labels: Sequence[Label]) -> Iterator[MarkedBlock]:
    """The visible text, cut wherever a finding or a label starts or ends."""

    def in_text(spans: Sequence[Finding | Label]) -> list[tuple[int, int, int]]:
        placed = ((n, each.start, each.end) for n, each in enumerate(spans, 1))
        return [(n, page.in_text(a), page.in_text(b)) for n, a, b in placed if a is not None and b is not None]

    found, labelled = in_text(findings), in_text(labels)
    edges = sorted({edge for _, *span in (*found, *labelled) for edge in span})
    shown = list(itertools.takewhile(lambda block: block.start < _SHOWN_CHARACTERS, page.blocks))
    for block, following in itertools.zip_longest(shown, shown[1:]):
        inner = edges[bisect.bisect_right(edges, block.body) : bisect.bisect_left(edges, block.end)]
        runs = [
            TextRun(
                text=page.shown[start:end],
                start=start,
                marked=any(a <= start < b for _, a, b in found),
                labelled=any(a <= start < b for _, a, b in labelled),
                numbers=[n for n, a, b in found if a < b and start < b <= end],
            )
            for start, end in itertools.pairwise([block.body, *inner, block.end])
        ]
        # A row's label is shown in front of its cell.
        repeated = block.kind == "label" and following and following.kind == "cell"
        if repeated and len(runs) == 1 and not (runs[0].marked or runs[0].labelled):
            continue
        yield MarkedBlock(block.kind, page.shown[block.start : block.body], runs)

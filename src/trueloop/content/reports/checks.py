"""The JSON of a content check."""

from collections.abc import Sequence
from dataclasses import dataclass

from trueloop.content.checked_page import CheckedPage, verdict_of
from trueloop.verifier.finding import Verdict, VerificationReport


@dataclass(frozen=True, kw_only=True)
class PageReport(VerificationReport):
    id: str
    """The file's path, or the row's id."""


@dataclass(frozen=True, kw_only=True)
class ContentReport:
    """A check of several pages."""

    id: str
    verdict: Verdict
    """The worst verdict of any page."""
    results: list[PageReport]


@dataclass(frozen=True, kw_only=True)
class OnePageReport(VerificationReport):
    """A check of one page. That page's fields also stand at the top."""

    id: str
    results: list[PageReport]


def content_report(check_id: str, pages: Sequence[CheckedPage]) -> ContentReport | OnePageReport:
    found = [VerificationReport.of(page.verification) for page in pages]
    results = [PageReport(id=page.id, **vars(each)) for page, each in zip(pages, found, strict=True)]
    if len(pages) == 1:
        return OnePageReport(id=check_id, results=results, **vars(found[0]))
    return ContentReport(id=check_id, verdict=verdict_of(pages), results=results)

"""The report of `content bench`: the verifier's findings against the labels."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass

from rich.console import Group, RenderableType
from rich.text import Text

from trueloop.content.bench import BenchPage
from trueloop.content.reports.marked import marked_page
from trueloop.core.text import plain
from trueloop.runtime.render import pages as html_pages
from trueloop.runtime.render.terminal import table
from trueloop.verifier import measures
from trueloop.verifier.finding import Finding, Verdict
from trueloop.verifier.measures import Accuracy, Compared
from trueloop.verifier.samples import Label

Table = tuple[list[str], list[list[str]]]
"""Headings and rows."""
_SHARES = ("recall", "all found", "clean passed", "precision", "labels found", "F1", "span precision")


@dataclass(frozen=True, kw_only=True)
class ScoredLabel(Label):
    found: bool
    """A finding overlaps it."""


@dataclass(frozen=True, kw_only=True)
class ScoredFinding(Finding):
    true: bool
    """It overlaps a label."""


@dataclass(frozen=True, kw_only=True)
class ScoredPage:
    id: str
    family: str
    verdict: Verdict
    gaps: list[str]
    """What was not checked, in words for a person."""
    labels: list[ScoredLabel]
    findings: list[ScoredFinding]


@dataclass(frozen=True, kw_only=True)
class BenchReport(Accuracy):
    id: str
    """The run's id, for `show` and `compare`."""
    families: dict[str, Accuracy]
    rules: dict[str, Accuracy]
    """For each rule or judge, the figures that its findings would have alone."""
    dimensions: dict[str, Accuracy]
    """The same for each dimension."""
    unverified: int
    """Pages with that verdict. They count as neither caught nor passed."""
    samples: list[ScoredPage]


def bench_report(run_id: str, pages: Sequence[BenchPage]) -> BenchReport:
    compared = []
    for each in pages:
        verification = each.page.verification
        compared.append(Compared(each.labels, verification.findings, each.family, verification.verdict == "unverified"))
    return BenchReport(
        **vars(measures.accuracy(compared)),
        id=run_id,
        families=measures.by_family(compared),
        rules=measures.by_finding(compared, lambda finding: finding.by),
        dimensions=measures.by_finding(compared, lambda finding: [finding.dimension]),
        unverified=sum(each.unverified for each in compared),
        samples=list(map(_scored, pages)),
    )


def _scored(labelled: BenchPage) -> ScoredPage:
    verification, labels = labelled.page.verification, labelled.labels
    findings = verification.findings
    return ScoredPage(
        id=labelled.page.id,
        family=labelled.family,
        verdict=verification.verdict,
        gaps=verification.gaps,
        labels=[ScoredLabel(**asdict(each), found=measures.is_found(each, findings)) for each in labels],
        findings=[ScoredFinding(**asdict(each), true=measures.is_true(each, labels)) for each in findings],
    )


def terminal(report: BenchReport) -> RenderableType:
    closing = f"{report.id}: {report.risky} risky and {report.clean} clean pages; --html shows each one."
    return Group(*map(terminal_table, _tables(report)), Text(closing))


def html(title: str, report: BenchReport, pages: Sequence[BenchPage]) -> str:
    totals = [("risky", report.risky), ("clean", report.clean), ("unverified", report.unverified), ("run", report.id)]
    views = [marked_page(each.page, each.labels) for each in pages]
    return html_pages.page("content.html", title=title, totals=totals, tables=list(_tables(report)), views=views)


def terminal_table(content: Table) -> RenderableType:
    """The table, and an empty line under it."""
    headings, rows = content
    shown = table(*headings)
    for row in rows:
        shown.add_row(*row)
    return Group(shown, Text())


def accuracy_table(title: str, figures: Mapping[str, Accuracy]) -> Table:
    return [title, *_SHARES, "tp", "fp", "fn"], [[plain(name), *_cells(each)] for name, each in figures.items()]


def _tables(report: BenchReport) -> Iterator[Table]:
    yield accuracy_table("family", {"all": report, **(report.families if len(report.families) > 1 else {})})
    if report.dimensions:
        yield accuracy_table("dimension", report.dimensions)
    if report.rules:
        yield accuracy_table("found by", report.rules)


def _cells(of: Accuracy) -> list[str]:
    shares = of.recall, of.all_findings_recall, of.pass_rate, of.precision, of.finding_recall, of.f1, of.span_precision
    return [*("–" if share is None else f"{share:.1%}" for share in shares), *map(str, (of.tp, of.fp, of.fn))]

"""Findings for a person: in the terminal, as a marked page beside its source, and as a test report."""

import bisect
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, get_args
from xml.etree import ElementTree

from trueloop.core.text import plain
from trueloop.evals.reports.files import xml_text
from trueloop.runtime.render.wording import fenced, markdown_text
from trueloop.verifier import Finding, Verification
from trueloop.verifier.finding import Judged
from trueloop.verifier.markup import read_page
from trueloop.verifier.measures import is_true, matches
from trueloop.verifier.page import Page
from trueloop.verifier.profile import Profile
from trueloop.verifier.samples import Label
from trueloop.verifier.source import Source

_SHOWN_CHARACTERS = 200_000
_SHOWN_FACTS = 400
_SHOWN_FINDINGS = 500
TONES = {"clean": "good", "risky": "bad", "unverified": "doubt", "high": "bad", "medium": "doubt", "low": "quiet"}


def lines_of(name: str, page: str, findings: Sequence[Finding]) -> Iterator[str]:
    """As compilers write them, so that editors and agents can go to the place."""
    starts = [0, *(match.end() for match in re.finditer("\n", page))] if findings else []
    for finding in findings:
        place = name
        if finding.start is not None:
            line = bisect.bisect_right(starts, finding.start)
            place += f":{line}:{finding.start - starts[line - 1] + 1}"
        said = f"{place}: {finding.severity}: {finding.message} [{finding.kind}]"
        if finding.text and not any(quote in finding.message for quote in ("“", finding.text)):
            said += f"\n    page: {' '.join(finding.text.split())[:200]}"
        if finding.fact and finding.fact[:60] not in finding.message:
            said += f"\n    source: {' '.join(finding.fact.split())[:200]}"
        yield plain(said)


def junit(pages: Sequence[tuple[str, str, Verification]]) -> str:
    """A test for each page and dimension, whatever was found: a contract needs the same tests in every round."""
    suite = ElementTree.Element("testsuite", name="content")
    for (name, page, verification), dimension in itertools.product(pages, ("form", *get_args(Judged))):
        test = ElementTree.SubElement(suite, "testcase", classname=xml_text(name), name=dimension)
        if found := [finding for finding in verification.findings if finding.dimension == dimension]:
            failure = ElementTree.SubElement(test, "failure", message=xml_text(found[0].message))
            failure.text = xml_text("\n".join(lines_of(name, page, found)))
        elif verification.failures:
            ElementTree.SubElement(test, "error", message=xml_text("; ".join(verification.failures)))
        elif verification.untied and dimension == "numbers":
            error = ElementTree.SubElement(test, "error", message=xml_text(verification.gaps[0]))
            error.text = xml_text("\n".join(lines_of(name, page, verification.untied)))
    ElementTree.indent(suite)
    return ElementTree.tostring(suite, encoding="unicode", xml_declaration=True) + "\n"


def markdown(pages: Sequence[tuple[str, str, Verification]]) -> str:
    parts = []
    for name, page, verification in pages:
        lines = [*verification.gaps, *lines_of(name, page, verification.findings)]
        parts += [f"### {markdown_text(name)}: {verification.verdict}", *([fenced("\n".join(lines))] if lines else [])]
    return "\n\n".join(parts) + "\n"


def view_of(
    name: str, page: str, source: Any, verification: Verification, labels: Sequence[Label] | None = None
) -> dict[str, Any]:
    """For the `marked_page` macro. It holds text only, so nothing of the page can run."""
    findings = verification.findings[:_SHOWN_FINDINGS]
    read = read_page(page, name)
    cited = {finding.fact for finding in findings}
    facts = [
        {"field": passage.fact.path, "text": passage.text, "cited": str(passage)[:400] in cited}
        for passage in Source(source, Profile()).passages
    ]
    return {
        "id": name,
        "verdict": verification.verdict,
        "tones": TONES,
        "blocks": list(_blocks(read, findings, labels or ())),
        "cut": len(read.text) > _SHOWN_CHARACTERS or len(verification.findings) > len(findings),
        "findings": [{"finding": f, "true": None if labels is None else is_true(f, labels)} for f in findings],
        "missed": [label for label in labels or () if not any(matches(f, label) for f in verification.findings)],
        "filtered": verification.filtered[:_SHOWN_FINDINGS],
        "gaps": verification.gaps,
        "untied": verification.untied[1:_SHOWN_FINDINGS],
        "trace": verification.trace,
        "facts": sorted(facts, key=lambda fact: not fact["cited"])[:_SHOWN_FACTS],
        "all_facts": len(facts),
    }


def _blocks(page: Page, findings: Sequence[Finding], labels: Sequence[Label]) -> Iterator[dict[str, Any]]:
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
            {
                "text": page.shown[start:end],
                "marked": any(a <= start < b for _, a, b in found),
                "labelled": any(a <= start < b for _, a, b in labelled),
                "numbers": [n for n, a, b in found if a < b and start < b <= end],
            }
            for start, end in itertools.pairwise([block.body, *inner, block.end])
        ]
        # A row's label is shown in front of its cell.
        repeated = block.kind == "label" and following and following.kind == "cell"
        if repeated and len(runs) == 1 and not (runs[0]["marked"] or runs[0]["labelled"]):
            continue
        yield {"kind": block.kind, "headings": page.shown[block.start : block.body], "runs": runs}


def share(value: float | None) -> str:
    return "–" if value is None else f"{value:.1%}"


COLUMNS = {
    "recall": "recall",
    "all_findings_recall": "all found",
    "pass_rate": "clean passed",
    "precision": "precision",
    "finding_recall": "labels found",
    "f1": "F1",
    "span_precision": "span precision",
}


def bench_tables(figures: Mapping[str, Any]) -> Iterator[tuple[list[str], list[list[str]]]]:
    """Headings and rows."""
    groups = {"family": {"all": figures, **(figures["families"] if len(figures["families"]) > 1 else {})}}
    groups |= {"dimension": figures.get("dimensions", {}), "found by": figures.get("rules", {})}
    for title, group in groups.items():
        rows = [
            [plain(name), *(share(each[key]) for key in COLUMNS), *(str(each[key]) for key in ("tp", "fp", "fn"))]
            for name, each in group.items()
        ]
        if rows:
            yield [title, *COLUMNS.values(), "tp", "fp", "fn"], rows

"""The findings of a check as text: in the terminal, as Markdown and as JUnit XML."""

import bisect
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import get_args

from rich.text import Text

from trueloop.content.checked_page import CheckedPage
from trueloop.core.text import counted, plain
from trueloop.runtime.render.junit import JUnitCase, junit_xml
from trueloop.runtime.render.wording import fenced, markdown_text
from trueloop.verifier import Finding
from trueloop.verifier.finding import HOW_TO_TIE, Judged


def lines_of(name: str, page: str, findings: Sequence[Finding]) -> Iterator[str]:
    """Each finding as `file:line:column: message`, so that editors and agents can go to the place."""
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


def terminal_lines(pages: Sequence[CheckedPage], *, filtered: bool) -> Iterator[Text]:
    """Findings and untied values. With `filtered`, also what was set aside as a false alarm."""
    for page in pages:
        verification = page.verification
        yield from map(Text, lines_of(page.id, page.page, (*verification.findings, *verification.untied)))
        if filtered:
            for each in verification.filtered:
                yield Text(plain(f"{page.id}: set aside: {each.finding.message} {each.why} [{each.filter}]"), "dim")


def warnings(pages: Sequence[CheckedPage]) -> Iterator[str]:
    """What could not be checked."""
    for page in pages:
        for failure in page.verification.failures:
            yield f"{page.id} is not verified: {failure}"
    if untied := sum(len(page.verification.untied) for page in pages):
        yield f"{counted(untied, 'value')} could not be tied to a field. {HOW_TO_TIE}"


def notes(pages: Sequence[CheckedPage]) -> list[str]:
    """What a clean page was not checked for."""
    clean = (page.verification for page in pages if page.verification.verdict == "clean")
    return list(dict.fromkeys(note for each in clean for note in each.not_checked))


def summary(pages: Sequence[CheckedPage], *, filtered: bool) -> Text:
    verdicts = Counter(page.verification.verdict for page in pages)
    states = ", ".join(f"{number} {verdict}" for verdict, number in verdicts.items())
    found = sum(len(page.verification.findings) for page in pages)
    line = f"{counted(len(pages), 'page')}: {states}; {counted(found, 'finding')}"
    if aside := sum(len(page.verification.filtered) for page in pages):
        line += f", {aside} set aside" if filtered else f", {aside} set aside (see --filtered)"
    return Text(line, "bold")


def markdown(pages: Sequence[CheckedPage]) -> str:
    parts = []
    for page in pages:
        parts.append(f"### {markdown_text(page.id)}: {page.verification.verdict}")
        if lines := [*page.verification.gaps, *lines_of(page.id, page.page, page.verification.findings)]:
            parts.append(fenced("\n".join(lines)))
    return "\n\n".join([*parts, *notes(pages)]) + "\n"


def junit(pages: Sequence[CheckedPage]) -> str:
    """A test for each page and dimension, whatever was found: a contract needs the same tests in every round."""
    dimensions = ("form", *get_args(Judged))
    return junit_xml("content", (_test(page, dimension) for page in pages for dimension in dimensions))


def _test(page: CheckedPage, dimension: str) -> JUnitCase:
    verification = page.verification
    if found := [finding for finding in verification.findings if finding.dimension == dimension]:
        detail = "\n".join(lines_of(page.id, page.page, found))
        return JUnitCase(page.id, dimension, "failure", found[0].message, detail)
    if verification.failures:
        return JUnitCase(page.id, dimension, "error", "; ".join(verification.failures))
    if verification.untied and dimension == "numbers":
        detail = "\n".join(lines_of(page.id, page.page, verification.untied))
        return JUnitCase(page.id, dimension, "error", verification.gaps[0], detail)
    return JUnitCase(page.id, dimension)

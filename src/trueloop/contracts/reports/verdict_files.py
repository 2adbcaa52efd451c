"""A verdict as a file to pass on: Markdown, HTML or JUnit."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from trueloop.contracts.reports import edited_tests, proof
from trueloop.contracts.reports.verdict import CheckReport, VerdictReport
from trueloop.contracts.reports.verdict_words import FAILURES_SHOWN, notes, proof_state, proof_words, tally
from trueloop.core.results import SEPARATOR, Result, Status
from trueloop.core.text import clip
from trueloop.core.verdict import Verdict
from trueloop.runtime.render.diffs import Mark, Marks
from trueloop.runtime.render.junit import JUnitCase, junit_xml
from trueloop.runtime.render.wording import duration, fenced, markdown_text, titled, tone

_TONES = ("good", "doubt", "bad")


def line_marks(report: VerdictReport) -> Marks:
    """All that the verdict says of lines: its proof, and each reason that has a place. The worst gives the tone."""
    marks = dict(proof.marks(report.proof)) if report.proof else {}
    for place, mark in marks.items():
        if mark.tone == "bad" and (place[0], place[1] - 1) not in marks:
            marks[place] = replace(mark, notes=("no test runs this", *mark.notes))
    for reason in (each for each in (*report.reasons, *report.waived) if each.path):
        is_waived = reason in report.waived
        place, label = (reason.path or "", reason.line or 0), reason.code.replace("_", " ")
        own = Mark(
            "good" if is_waived else "doubt" if reason.doubt else "bad", f"waived: {label}" if is_waived else label
        )
        so_far = marks.get(place, own)
        worst = max(own, so_far, key=lambda mark: _TONES.index(mark.tone))
        note = f"{own.label}: {reason.message.removeprefix(f'{reason.path}:{reason.line}: ')}"
        marks[place] = replace(worst, notes=(*so_far.notes, note), anchors=(*so_far.anchors, f"at-{reason.id}"))
    return marks


def waiver_notes(report: VerdictReport) -> dict[str, str]:
    """Who waived each doubt and why, by the doubt's id. A verdict has that among its notes."""
    return {each.id: note for each in report.waived for note in report.notes if f" waived {each.id} (" in note}


TEMPLATE_WORDS = {
    "tone": tone,
    "tally": tally,
    "notes": notes,
    "proof_state": proof_state,
    "proof_words": proof_words,
    "duration": duration,
    "proof_findings": proof.findings,
    "line_marks": line_marks,
    "waiver_notes": waiver_notes,
}
"""The functions that judgement.html calls."""


def markdown(report: VerdictReport) -> str:
    heading = f"## trueloop: {report.verdict.replace('_', ' ')}"
    return "\n".join((heading, "", tally(report), *markdown_details(report), ""))


def markdown_details(report: VerdictReport) -> Iterator[str]:
    """The reasons, the criteria, the failures and the notes, line by line."""
    reasons = [f"- `{r.code}` {markdown_text(r.message)}" + (f" [{r.id}]" if r.doubt else "") for r in report.reasons]
    yield from titled("Why", reasons)
    if report.proof:
        yield from titled(f"Proof: {report.proof.level.replace('_', ' ')}", list(proof.in_markdown(report.proof)))
    yield from titled(f"Edited tests ({len(report.edited_tests)})", list(edited_tests.markdown(report.edited_tests)))
    rows = ((markdown_text(p.text), proof_state(p), markdown_text(proof_words(p))) for p in report.criteria)
    criteria = [f"| {' | '.join(row)} |" for row in rows]
    yield from titled("Criteria", criteria and ["| criterion | state | evidence |", "|---|---|---|", *criteria])
    failures = []
    for failure in report.failures[:FAILURES_SHOWN]:
        failures += [f"**{markdown_text(failure.id)}**: {markdown_text(clip(failure.message, 300))}", ""]
        failures += [fenced(clip(failure.detail, 2_000), "text"), ""] if failure.detail else []
    yield from titled(f"Failing ({len(report.failing)})", failures)
    yield from titled("Notes", [f"- {markdown_text(note)}" for note in notes(report)])


def html(report: CheckReport, diff: str = "") -> str:
    from trueloop.runtime.render.pages import page

    return page("verdict.html", view=report, diff=diff, **TEMPLATE_WORDS)


def junit(report: VerdictReport, results: Iterable[Result]) -> str:
    """The tests, and one case for each reason, so that the file is red exactly when the verdict is not done."""
    failing = set() if report.verdict is Verdict.DONE else set(report.failing)

    def case(result: Result) -> JUnitCase:
        group, _, name = result.case.rpartition(SEPARATOR)
        group = group or result.family
        if result.passed:
            return JUnitCase(group, name)
        if result.case not in failing:
            return JUnitCase(group, name, "skipped", result.message, result.detail)
        if result.status is Status.ERROR:
            return JUnitCase(group, name, "error", result.message, result.detail)
        return JUnitCase(group, name, "failure", result.message, result.detail)

    reasons = (JUnitCase("trueloop", f"{r.code} {r.id}", "failure", r.message) for r in report.reasons)
    return junit_xml("trueloop", [*map(case, results), *reasons])

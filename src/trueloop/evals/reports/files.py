"""Runs and comparisons as Markdown, HTML, JUnit and plain text."""

import base64
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from trueloop.core.results import Status
from trueloop.core.text import clip, plain
from trueloop.core.values import as_text
from trueloop.evals.reports import wording
from trueloop.evals.reports.ranked import Grid, MatrixReport
from trueloop.evals.reports.records import CaseReport, ComparisonReport, RunOverview, TracedCase
from trueloop.evals.reports.wording import Rows
from trueloop.evals.trace import Attachment
from trueloop.runtime.render.junit import JUnitCase, junit_xml
from trueloop.runtime.render.pages import page
from trueloop.runtime.render.wording import fenced, markdown_text, tone

_MOST_LISTED = 100
_PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp")


def markdown(run: RunOverview, cases: Sequence[CaseReport]) -> str:
    parts = [f"# {markdown_text(wording.title(run))}: {run.state}", _facts(wording.run_figures(run), run.notes)]
    parts += [_markdown_table(*each) for each in wording.tables(run)]
    short = [case for case in cases if case.status is not Status.PASSED]
    if short:
        rows = [[case.id, case.status, wording.share(case.score), wording.why(case)] for case in short[:_MOST_LISTED]]
        parts += ["## Cases that did not pass", _markdown_table(["case", "status", "score", "why"], rows)]
    if len(short) > _MOST_LISTED:
        parts.append(f"And {len(short) - _MOST_LISTED:,} more.")
    return "\n\n".join([*parts, f"Run `{run.id}`"]) + "\n"


def case_markdown(case: TracedCase) -> str:
    return f"# {markdown_text(case.id)}: {case.status}\n\n{fenced(detail([case]))}\n"


def comparison_markdown(report: ComparisonReport) -> str:
    parts = [
        f"# {markdown_text(wording.comparison_title(report))}: {report.verdict}",
        _facts(wording.comparison_figures(report), report.notes),
    ]
    parts += [_markdown_table(*each) for each in wording.comparison_tables(report)]
    return "\n\n".join(parts) + "\n"


def matrix_markdown(report: MatrixReport, state: str) -> str:
    title, facts = markdown_text(wording.matrix_title(report)), _facts(wording.matrix_figures(report), report.notes)
    return (
        f"# {title}: {state}\n\n{facts}\n\n{_markdown_table(*wording.ranking_table(report.runs, report.ranked_by))}\n"
    )


def _facts(figures: Iterable[tuple[str, str]], notes: Iterable[str]) -> str:
    pairs = (*figures, *(("note", note) for note in notes))
    return "\n".join(f"- **{label}:** {markdown_text(value)}" for label, value in pairs)


def _markdown_table(headings: list[str], rows: Rows) -> str:
    lines = [headings, ["---"] * len(headings), *([markdown_text(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def html(run: RunOverview, cases: Sequence[TracedCase], blob: Callable[[str], bytes]) -> str:
    """`cases` may be only some of the run's."""

    def picture(file: Attachment) -> str:
        if file.media_type not in _PICTURES:
            return ""
        return f"data:{file.media_type};base64,{base64.b64encode(blob(file.digest)).decode()}"

    return page("run.html", run=run, cases=cases, words=wording, tone=tone, text=page_text, picture=picture)


def comparison_html(report: ComparisonReport, grid: Grid | None = None, *, of_task: bool = False) -> str:
    """A task's cases are scored out of 10, and its totals out of 100."""
    return page("comparison.html", view=report, grid=grid, of_task=of_task, words=wording, tone=tone, text=page_text)


def matrix_html(report: MatrixReport, grid: Grid) -> str:
    return page("matrix.html", view=report, grid=grid, words=wording, tone=tone, text=page_text)


def page_text(value: Any) -> str:
    return plain(clip(as_text(value), 20_000))


def junit(run: RunOverview, cases: Sequence[CaseReport]) -> str:
    return junit_xml(run.name, (_junit_case(run, case) for case in cases), wrapped=True)


def _junit_case(run: RunOverview, case: CaseReport) -> JUnitCase:
    """A case that was never run is an error, so that a stopped run cannot look green."""
    test = JUnitCase(".".join(filter(None, (run.name, case.family))), case.id, seconds=case.seconds or 0)
    if case.status is Status.PASSED:
        return test
    test = replace(test, message=wording.why(case) or "not run", detail=detail([case]))
    if case.status is Status.SKIPPED:
        return replace(test, outcome="skipped")
    return replace(test, outcome="failure" if case.status in (Status.FAILED, Status.PARTIAL) else "error")


def metrics(run: RunOverview) -> str:
    figures = (("run", run.id), ("state", run.state), *wording.run_figures(run))
    lines = [f"{label}: {value}" for label, value in figures]
    for headings, rows in wording.breakdowns(run):
        lines += [f"{headings[0]} {name}: {score} (95%: {span}) on {cases} cases" for name, score, span, cases in rows]
    for headings, rows in wording.confusion_matrix(run):
        lines += [", ".join(map(" ".join, zip(headings, row, strict=True))) for row in rows]
    lines += [f"note: {note}" for note in run.notes]
    return plain("\n".join(lines)) + "\n"


def detail(cases: Iterable[CaseReport]) -> str:
    lines = []
    for case in cases:
        lines.append(f"[{case.status}] {case.id}  score {wording.share(case.score)}")
        given = (("input", case.input), ("expected", case.expected))
        lines += [f"{key}: {page_text(value)}" for key, value in given if value is not None]
        for trial in case.trials:
            for step in trial.trace.steps if trial.trace else ():
                parts = (page_text(value) for _, value in wording.step_parts(step))
                lines.append(f"{wording.step_heading(step)}: {' → '.join(parts)}")
            lines.append(f"output: {page_text(trial.output)}")
            lines += [f"{each.source}: {each.message}\n{each.detail}".rstrip() for each in trial.evidence]
        lines.append("")
    return plain("\n".join(lines))

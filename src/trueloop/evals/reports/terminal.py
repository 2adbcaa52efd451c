"""Runs, cases and comparisons in a terminal."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from trueloop.core.results import Result
from trueloop.core.text import clip, plain
from trueloop.core.values import as_text
from trueloop.evals.reports import wording
from trueloop.evals.reports.records import ComparisonReport, RunOverview, TracedCase, TrialReport
from trueloop.evals.reports.wording import Rows
from trueloop.evals.trace import Trace
from trueloop.runtime.render.terminal import badge, table

_MOST_ROWS = 25
_VALUE_BYTES = 4_000
_WIDE = 130


def run_view(run: RunOverview, shortfalls: Sequence[Result]) -> RenderableType:
    parts = [_heading(run.state, f"{wording.title(run)}  {run.id}"), _pairs(wording.run_figures(run))]
    parts += [_table(*each) for each in wording.tables(run)]
    if shortfalls:
        rows = table("case", "", "why")
        for result in shortfalls:
            rows.add_row(plain(result.case), badge(result.status.value), plain(wording.why(result)))
        parts += [_spaced(rows), Text(f"`trueloop show {run.id} CASE` has a case's whole trace.", style="dim")]
        short = run.trials - run.counts["passed"]
        if short > len(shortfalls) and run.version is not None:
            parts.append(Text(f"`trueloop diagnose {run.id}` groups all {short:,} by cause.", style="dim"))
    return Group(*parts, *_notes(run.notes))


def case_view(case: TracedCase) -> RenderableType:
    parts = [_heading(case.status.value, f"{case.id}  {wording.share(case.score)}"), _pairs(wording.given(case))]
    for trial in case.trials:
        about = f"trial {trial.trial + 1}  {wording.latency(trial.seconds)}"
        about += f"  trace {trial.trace_id}" if trial.trace_id else ""
        parts += [_spaced(_heading(trial.status.value, about)), _pairs(_what_happened(trial))]
    return Group(*parts)


def _what_happened(trial: TrialReport) -> Iterator[tuple[str, Any]]:
    trace = trial.trace or Trace()
    for step in trace.steps:
        marks = {"input": "→ ", "output": "" if step.input is None else "← ", "error": "failed: "}
        lines = (marks[name] + as_text(value) for name, value in wording.step_parts(step))
        yield wording.step_heading(step), "\n".join(lines).rstrip()
    for file in trace.attachments:
        yield "file", f"{file.name} (in the --html report)"
    if trial.output is not None:
        yield "output", trial.output
    for evidence in trial.evidence:
        yield evidence.source, f"{evidence.message}\n{evidence.detail}".rstrip()
    if trial.metrics:
        yield "metrics", trial.metrics


def comparison_view(report: ComparisonReport, width: int) -> RenderableType:
    heading = _heading(report.verdict, wording.comparison_title(report))
    tables = (_table(*each) for each in wording.comparison_tables(report, brief=width < _WIDE))
    return Group(heading, _pairs(wording.comparison_figures(report)), *tables, *_notes(report.notes))


def _heading(state: str, text: str) -> RenderableType:
    return Text.assemble(badge(state), "  ", plain(text))


def _pairs(pairs: Iterable[tuple[str, Any]]) -> RenderableType:
    rows = table("", "")
    rows.columns[0].max_width = 40
    for label, value in pairs:
        rows.add_row(Text(plain(label), style="dim"), Text(plain(clip(as_text(value), _VALUE_BYTES))))
    return rows


def _table(headings: list[str], rows: Rows) -> RenderableType:
    made = table(*headings)
    made.columns[0].no_wrap = headings[0] == "run"
    shown = rows[:_MOST_ROWS] if headings[0] == "family" else rows
    for row in shown:
        made.add_row(*(Text(plain(cell)) for cell in row))
    if len(shown) < len(rows):
        made.add_row(f"and {len(rows) - len(shown):,} more")
    return _spaced(made)


def _spaced(part: RenderableType) -> RenderableType:
    return Padding(part, (1, 0, 0, 0), expand=False)


def _notes(notes: Iterable[str]) -> Iterator[RenderableType]:
    return (Text.assemble(("note: ", "yellow"), plain(note)) for note in notes)

"""Runs, cases and comparisons in a terminal."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from trueloop.core.results import Result
from trueloop.core.text import clip, plain
from trueloop.core.values import as_text
from trueloop.evals.reports import judging, wording
from trueloop.evals.reports.ranked import Grid, GridCell, MatrixReport
from trueloop.evals.reports.records import ComparisonReport, RunOverview, TracedCase, TrialReport
from trueloop.evals.reports.wording import Rows
from trueloop.evals.trace import Trace
from trueloop.runtime.render.terminal import badge, table

_MOST_ROWS = 25
_VALUE_BYTES = 4_000
_WIDE = 130
_NARROWEST_CELL = 22
_CELL_LINES = 4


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
        about += f"  reused from {trial.reused}" if trial.reused else ""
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


def comparison_view(report: ComparisonReport, width: int, grid: Grid | None = None) -> RenderableType:
    heading = _heading(report.verdict, wording.comparison_title(report))
    tables = (_table(*each) for each in wording.comparison_tables(report, brief=width < _WIDE))
    outputs = _grid_view(grid, width) if grid else ()
    return Group(heading, _pairs(wording.comparison_figures(report)), *tables, *outputs, *_notes(report.notes))


def matrix_view(report: MatrixReport, state: str, grid: Grid, width: int) -> RenderableType:
    ranking = _table(*wording.ranking_table(report.runs, report.ranked_by, brief=width < _WIDE))
    heading, figures = _heading(state, wording.matrix_title(report)), _pairs(wording.matrix_figures(report))
    return Group(heading, figures, ranking, *_grid_view(grid, width), *_notes(report.notes))


def calibration_view(report: judging.CalibrationReport, disputed: Sequence[TracedCase]) -> RenderableType:
    parts = [Text(plain(f"{report.scorer or 'The scorers'} of {report.run} against the labels"), style="bold")]
    rows = [[case.id, case.trials[0].status.value, wording.why(case.trials[0])] for case in disputed]
    if more := len(report.disagreements) - len(disputed):
        rows.append([f"and {more:,} more", "", ""])
    tables = [_table(["people disagree on", "", "why"], rows)] if rows else []
    return Group(*parts, _pairs(judging.calibration_figures(report)), *tables, *_notes(report.notes))


def preference_view(report: judging.PreferenceReport) -> RenderableType:
    return Group(_heading(report.verdict, f"{report.base} → {report.new}"), _pairs(judging.preference_figures(report)))


def _grid_view(grid: Grid, width: int) -> Iterator[RenderableType]:
    """With as many of its columns as fit."""
    columns = grid.columns[: max(2, width // _NARROWEST_CELL - 1)]
    made, room = table("case", *(plain(column.label) for column in columns)), width // (len(columns) + 1) - 2
    for column in made.columns:
        column.max_width = room
    for row in grid.rows:
        given = Text.assemble((plain(row.case), "bold"), "\n", _excerpt(row.input, room))
        made.add_row(given, *(_grid_cell(cell, room) for cell in row.cells[: len(columns)]))
    yield _spaced(made)
    yield Text(f"{grid.caption} --html FILE has every run's whole outputs.", style="dim")


def _grid_cell(cell: GridCell | None, room: int) -> Text:
    if not cell:
        return Text("not tried", style="dim")
    return Text.assemble(
        badge(cell.status.value), "\n", _excerpt(cell.why if cell.output is None else cell.output, room)
    )


def _excerpt(value: Any, room: int) -> Text:
    text = Text(" ".join(plain(as_text(value)[:_VALUE_BYTES]).split()))
    text.truncate(room * _CELL_LINES, overflow="ellipsis")
    return text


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

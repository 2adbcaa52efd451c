"""Runs, cases and comparisons in a terminal."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from trueloop.core.text import clip, plain
from trueloop.core.values import as_text
from trueloop.evals.reports import figures
from trueloop.evals.reports.figures import Rows, View
from trueloop.runtime.render.terminal import badge, table

_MOST_ROWS = 25
_VALUE_BYTES = 4_000
_WIDE = 130


def run_view(run: View, shortfalls: Sequence[View]) -> RenderableType:
    parts = [_heading(run["state"], f"{figures.title(run)}  {run['id']}"), _pairs(figures.run_figures(run))]
    parts += [_table(*each) for each in figures.breakdowns(run)]
    if shortfalls:
        rows = table("case", "", "why")
        for case in shortfalls:
            rows.add_row(plain(case["id"]), badge(case["status"]), plain(figures.why(case)))
        parts += [_spaced(rows), Text(f"`trueloop show {run['id']} CASE` has a case's whole trace.", style="dim")]
        if (short := sum(run["counts"].values()) - run["counts"]["passed"]) > len(shortfalls):
            parts.append(Text(f"`trueloop diagnose {run['id']}` groups all {short:,} by cause.", style="dim"))
    return Group(*parts, *_notes(run))


def case_view(case: View) -> RenderableType:
    parts = [_heading(case["status"], f"{case['id']}  {figures.share(case['score'])}"), _pairs(figures.given(case))]
    for trial in case["trials"]:
        about = f"trial {trial['trial'] + 1}  {figures.latency(trial['seconds'])}  trace {trial['trace_id']}"
        parts += [_spaced(_heading(trial["status"], about)), _pairs(_story(trial))]
    return Group(*parts)


def _story(trial: View) -> Iterator[tuple[str, Any]]:
    for step in trial["trace"].get("steps", ()):
        marks = {"input": "→ ", "output": "← " if "input" in step else "", "error": "failed: "}
        yield (
            figures.step_heading(step),
            "\n".join(mark + as_text(step[key]) for key, mark in marks.items() if key in step).rstrip(),
        )
    for file in trial["trace"].get("attachments", ()):
        yield "file", f"{file['name']} (in the --html report)"
    if trial["output"] is not None:
        yield "output", trial["output"]
    for evidence in trial["evidence"]:
        yield evidence["source"], f"{evidence['message']}\n{evidence['detail']}".rstrip()
    if trial["metrics"]:
        yield "metrics", trial["metrics"]


def comparison_view(view: View, width: int) -> RenderableType:
    heading = _heading(view["verdict"], figures.comparison_title(view))
    tables = (_table(*each) for each in figures.comparison_tables(view, brief=width < _WIDE))
    return Group(heading, _pairs(figures.comparison_figures(view)), *tables, *_notes(view))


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


def _notes(view: View) -> Iterator[RenderableType]:
    return (Text.assemble(("note: ", "yellow"), plain(note)) for note in view["notes"])

"""Runs and comparisons as files: Markdown, HTML, JUnit, CSV, xlsx and plain text."""

import base64
import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any
from xml.etree import ElementTree

from trueloop.core.text import clip, plain
from trueloop.core.values import as_text
from trueloop.evals.reports import figures
from trueloop.evals.reports.figures import Rows, View
from trueloop.runtime.render.pages import page
from trueloop.runtime.render.wording import fenced, markdown_text, tone

COLUMNS = (
    *("id", "family", "split", "weight", "trial", "status", "score", "input", "expected", "output", "evidence"),
    *("seconds", "input_tokens", "output_tokens", "usd", "trace_id"),
)
_MOST_LISTED = 100
_CELL_BYTES = 32_000
_SHEET_ROWS = 1_000_000
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_PLAIN_NUMBER = re.compile(r"[-+]\d+(?:\.\d+)?")
_PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp")


def markdown(run: View, cases: Sequence[View]) -> str:
    parts = [f"# {markdown_text(figures.title(run))}: {run['state']}", _facts(run, figures.run_figures(run))]
    parts += [_markdown_table(*each) for each in figures.breakdowns(run)]
    short = [case for case in cases if case["status"] != "passed"]
    if short:
        rows = [
            [case["id"], case["status"], figures.share(case["score"]), figures.why(case)]
            for case in short[:_MOST_LISTED]
        ]
        parts += ["## Cases that did not pass", _markdown_table(["case", "status", "score", "why"], rows)]
    if len(short) > _MOST_LISTED:
        parts.append(f"And {len(short) - _MOST_LISTED:,} more.")
    return "\n\n".join([*parts, f"Run `{run['id']}`"]) + "\n"


def case_markdown(case: View) -> str:
    return f"# {markdown_text(case['id'])}: {case['status']}\n\n{fenced(detail([case]))}\n"


def comparison_markdown(view: View) -> str:
    parts = [
        f"# {markdown_text(figures.comparison_title(view))}: {view['verdict']}",
        _facts(view, figures.comparison_figures(view)),
    ]
    return "\n\n".join([*parts, *(_markdown_table(*each) for each in figures.comparison_tables(view))]) + "\n"


def _facts(view: View, pairs: Iterable[tuple[str, str]]) -> str:
    notes = (("note", note) for note in view["notes"])
    return "\n".join(f"- **{label}:** {markdown_text(value)}" for label, value in (*pairs, *notes))


def _markdown_table(headings: list[str], rows: Rows) -> str:
    lines = [headings, ["---"] * len(headings), *([markdown_text(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def html(run: View, cases: Sequence[View], blob: Callable[[str], bytes]) -> str:
    """`cases` have their traces, and may be only some of the run's."""

    def picture(file: View) -> str:
        if file["media_type"] not in _PICTURES:
            return ""
        return f"data:{file['media_type']};base64,{base64.b64encode(blob(file['digest'])).decode()}"

    return page("run.html", run=run, cases=cases, words=figures, tone=tone, text=page_text, picture=picture)


def comparison_html(view: View) -> str:
    return page("comparison.html", view=view, words=figures, tone=tone)


def page_text(value: Any) -> str:
    return plain(clip(as_text(value), 20_000))


def junit(run: View, cases: Sequence[View]) -> str:
    """A test for each case. One that was never run is an error, so that a stopped run cannot look green."""
    top = ElementTree.Element("testsuites")
    tags = [{"passed": "", "failed": "failure", "partial": "failure"}.get(case["status"], "error") for case in cases]
    counts = {"tests": len(cases), "failures": tags.count("failure"), "errors": tags.count("error")}
    suite = ElementTree.SubElement(
        top, "testsuite", {"name": xml_text(run["name"])} | {k: str(v) for k, v in counts.items()}
    )
    for case, tag in zip(cases, tags, strict=True):
        group = ".".join(filter(None, (run["name"], case["family"])))
        test = ElementTree.SubElement(suite, "testcase", classname=xml_text(group), name=xml_text(case["id"]))
        test.set("time", f"{case.get('seconds', 0):.3f}")
        if tag:
            ElementTree.SubElement(test, tag, message=xml_text(figures.why(case) or "not run")).text = xml_text(
                detail([case])
            )
    ElementTree.indent(top)
    return ElementTree.tostring(top, encoding="unicode", xml_declaration=True) + "\n"


def xml_text(text: str) -> str:
    return plain(text).replace("\ufffe", "").replace("\uffff", "")


def _trials(case: View) -> Sequence[View]:
    trials: Sequence[View] = case.get("trials", [case] if "trial" in case else [])
    return trials


def _rows(cases: Iterable[View]) -> Iterator[list[Any]]:
    """One for each trial, of texts and numbers."""
    for case in cases:
        for trial in _trials(case):
            evidence = "\n".join(f"{each['source']}: {each['message']}" for each in trial["evidence"])
            cells = {**case, **trial, **trial["usage"], "evidence": evidence, "trial": trial["trial"] + 1}
            yield [value if type(value := cells[name]) in (int, float) else plain(as_text(value)) for name in COLUMNS]


def as_csv(cases: Iterable[View]) -> str:
    """A cell that a spreadsheet would take for a formula gets an apostrophe. The mark in front says UTF-8."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(COLUMNS)
    writer.writerows(["'" + cell if _is_formula(cell) else cell for cell in row] for row in _rows(cases))
    return "\ufeff" + text.getvalue()


def _is_formula(cell: Any) -> bool:
    return isinstance(cell, str) and bool(_FORMULA.match(cell)) and not _PLAIN_NUMBER.fullmatch(cell)


def xlsx(run: View, cases: Iterable[View]) -> bytes:
    import xlsxwriter

    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"constant_memory": True}) as book:
        bold = book.add_format({"bold": True})

        def add_sheet(name: str, headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
            sheet = book.add_worksheet(name)
            sheet.freeze_panes(1, 0)
            sheet.set_column(0, len(headings) - 1, 18)
            sheet.write_row(0, 0, headings, bold)
            for number, row in enumerate(rows, 1):
                for column, cell in enumerate(row):
                    if isinstance(cell, str):
                        sheet.write_string(number, column, _cell_text(cell))
                    else:
                        sheet.write_number(number, column, cell)

        rows = list(_rows(cases))
        for start in range(0, len(rows) or 1, _SHEET_ROWS):
            add_sheet(f"results {start + 1}" if start else "results", COLUMNS, rows[start : start + _SHEET_ROWS])
        add_sheet("summary", ("figure", "value"), figures.run_figures(run))
    return file.getvalue()


def _cell_text(text: str) -> str:
    """XlsxWriter takes a text between `<r>` and `</r>` for its own markup."""
    return clip(text, _CELL_BYTES) + (" " if text.startswith("<r>") and text.endswith("</r>") else "")


def metrics(run: View) -> str:
    lines = [
        f"{label}: {value}" for label, value in (("run", run["id"]), ("state", run["state"]), *figures.run_figures(run))
    ]
    for headings, rows in figures.breakdowns(run):
        lines += [f"{headings[0]} {name}: {score} (95%: {span}) on {cases} cases" for name, score, span, cases in rows]
    return plain("\n".join([*lines, *(f"note: {note}" for note in run["notes"])])) + "\n"


def detail(cases: Iterable[View]) -> str:
    lines = []
    for case in cases:
        lines += [f"[{case['status']}] {case['id']}  score {figures.share(case['score'])}"]
        lines += [f"{key}: {page_text(case[key])}" for key in ("input", "expected") if case[key] is not None]
        for trial in _trials(case):
            for step in trial.get("trace", {}).get("steps", ()):
                told = (page_text(step[key]) for key in ("input", "output", "error") if key in step)
                lines.append(f"{figures.step_heading(step)}: {' → '.join(told)}")
            lines.append(f"output: {page_text(trial['output'])}")
            lines += [f"{each['source']}: {each['message']}\n{each['detail']}".rstrip() for each in trial["evidence"]]
        lines.append("")
    return plain("\n".join(lines))

"""Results as CSV and as a workbook, with one row for each trial."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence

from trueloop.core.text import clip, plain
from trueloop.core.values import as_text
from trueloop.evals.reports import wording
from trueloop.evals.reports.records import CaseReport, RunOverview

Cell = str | int | float

COLUMNS = (
    *("id", "family", "split", "weight", "trial", "status", "score", "input", "expected", "output", "evidence"),
    *("seconds", "input_tokens", "output_tokens", "usd", "trace_id"),
)
_CELL_BYTES = 32_000
_SHEET_ROWS = 1_000_000
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_PLAIN_NUMBER = re.compile(r"[-+]\d+(?:\.\d+)?")


def _rows(cases: Iterable[CaseReport]) -> Iterator[list[Cell]]:
    """Their cells are in the order of COLUMNS."""
    for case in cases:
        for trial in case.trials:
            evidence, usage = "\n".join(f"{each.source}: {each.message}" for each in trial.evidence), trial.usage
            values = (
                *(case.id, case.family, case.split, case.weight, trial.trial + 1, trial.status.value, trial.score),
                *(case.input, case.expected, trial.output, evidence),
                *(trial.seconds, usage.input_tokens, usage.output_tokens, usage.usd, trial.trace_id),
            )
            yield list(map(_cell, values))


def _cell(value: object) -> Cell:
    return value if isinstance(value, int | float) and not isinstance(value, bool) else plain(as_text(value))


def as_csv(cases: Iterable[CaseReport]) -> str:
    return table_as_csv(COLUMNS, _rows(cases))


def table_as_csv(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A cell that a spreadsheet would take for a formula gets an apostrophe. The mark in front says UTF-8."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(headings)
    writer.writerows([f"'{cell}" if _is_formula(cell) else cell for cell in map(_cell, row)] for row in rows)
    return "\ufeff" + text.getvalue()


def _is_formula(cell: Cell) -> bool:
    return isinstance(cell, str) and bool(_FORMULA.match(cell)) and not _PLAIN_NUMBER.fullmatch(cell)


def xlsx(run: RunOverview, cases: Iterable[CaseReport]) -> bytes:
    import xlsxwriter

    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"constant_memory": True}) as book:
        bold = book.add_format({"bold": True})

        def add_sheet(name: str, headings: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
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
        add_sheet("summary", ("figure", "value"), wording.run_figures(run))
    return file.getvalue()


def _cell_text(text: str) -> str:
    """XlsxWriter takes a text between `<r>` and `</r>` for its own markup."""
    return clip(text, _CELL_BYTES) + (" " if text.startswith("<r>") and text.endswith("</r>") else "")

"""Rows to cases, under the column names that people bring."""

import difflib
import functools
import json
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from trueloop.core.errors import InputError
from trueloop.core.specs import validate
from trueloop.core.values import as_text
from trueloop.evals.importers import promptfoo_assertions
from trueloop.evals.importers.losses import NotCarried
from trueloop.evals.spec.scorers import KINDS
from trueloop.evals.spec.suite import Case
from trueloop.runtime.tables.grids import heading
from trueloop.runtime.tables.reading import Row, read_rows

# Each field's headings. Of several that a table has, the first is taken, and the others are plain columns.
COLUMNS = {
    "id": ("id", "caseid", "testid", "编号", "用例编号"),
    "input": ("input", "inputs", "question", "prompt", "userinput", "query", "输入", "问题"),
    "expected": (
        *("expected", "expectedoutput", "expectedanswer", "target", "groundtruth", "reference", "ideal", "answer"),
        *("期望", "期望输出", "预期结果", "期望结果", "预期输出", "参考答案", "标准答案", "答案"),
    ),
    "output": ("output", "actualoutput", "actual", "response", "输出", "实际输出"),
    "weight": ("weight", "权重"),
    "pass_at": ("passat",),
    "family": ("family", "category", "类别"),
    **{name: (name,) for name in ("group", "split", "vars", "steps", "cleanup", "score")},
}
_KNOWN = frozenset(name for names in COLUMNS.values() for name in names)
_LABELS = ("id", "weight", "pass_at", "family", "group", "split")
_STRUCTURES = ("vars", "steps", "cleanup", "score")
_SPLITS = {
    **dict.fromkeys(("training", "训练", "训练集"), "train"),
    **dict.fromkeys(("val", "valid", "dev", "验证", "验证集"), "validation"),
    **dict.fromkeys(("testing", "测试", "测试集"), "test"),
}
_ASSERTION = "__expected"
_FIRST_WORD = re.compile(r"[a-z_]+")
_PERCENT = re.compile(r"(\d+(?:\.\d+)?) ?%")
_DECIMAL_COMMA = re.compile(r"\d+,(?:\d{1,2}|\d{4,})|0,\d+")
_POINTED_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.\d{3}")


def read_cases(path: Path, encoding: str | None = None) -> Iterator[tuple[Case, str]]:
    """Each case, and the place where it stands."""
    weights = _Weights()
    for row in read_rows(path, _KNOWN, encoding):
        fields = _fields(row)
        if row.from_cells and "weight" in fields:
            weights.note(row)
        if row.from_cells and fields.get("expected") == "" and _is_blank(fields):
            raise InputError(
                f"{row.place}: has neither input nor expected, so it would pass for nothing. Remove a total, a note or "
                "an unfilled row; if the case is meant, put `equals` in a column `score`"
            )
        if path.suffix.lower() == ".xls" and fields.get("expected") == fields.get("output") == "":
            raise InputError(
                f"{row.place}: expected and output are empty, or hold errors such as #N/A; "
                "save the workbook as .xlsx, where the two can be told apart"
            )
        yield validate(Case, fields, row.place), row.place


class _Weights:
    """`1.000` is one, unless the column has a weight such as `500` or `0,5`: then it may well be a thousand."""

    def __init__(self) -> None:
        self._doubtful = self._telling = ""

    def note(self, row: Row) -> None:
        column = next(name for name, field in _meanings(tuple(row.values)).items() if field == "weight")
        text = row.values[column].strip()
        if not self._doubtful and _POINTED_THOUSANDS.fullmatch(text):
            self._doubtful = (
                f"{row.place}: weight: {text} can be read two ways; write {text.replace('.', '')} or {text}0"
            )
        elif _DECIMAL_COMMA.fullmatch(text) or (len(text) == 3 and text.isdecimal()):
            self._telling = text
        if self._doubtful and self._telling:
            raise InputError(f"{self._doubtful} (another weight is {self._telling})")


def _is_blank(fields: dict[str, Any]) -> bool:
    content = (value for name, value in fields.items() if name not in (*_LABELS, "vars"))
    variables = fields.get("vars")
    return not any(content) and not any(variables.values() if isinstance(variables, dict) else ())


@functools.lru_cache(maxsize=64)
def _meanings(names: tuple[str, ...]) -> dict[str, str]:
    """From a column's name to the field that it fills."""
    typed = {heading(name): name for name in names}
    chosen = {field: next((typed[each] for each in known if each in typed), None) for field, known in COLUMNS.items()}
    return {name: field for field, name in chosen.items() if name}


@functools.lru_cache(maxsize=64)
def _has_assertions(names: tuple[str, ...]) -> bool:
    return any(name.startswith(_ASSERTION) for name in names)


def _fields(row: Row) -> dict[str, Any]:
    names = tuple(row.values)
    meanings = _meanings(names)
    fields: dict[str, Any] = {}
    others: dict[str, Any] = {}
    for name, value in row.values.items():
        field = meanings.get(name)
        structure = structure_in(value, row, name) if field in _STRUCTURES else None
        if field in _LABELS:
            fields[field] = label_in(field, value)
        elif field and structure is not None:
            fields[field] = structure
        elif field is None and name.startswith(_ASSERTION):
            continue
        elif field is None or field in _STRUCTURES:
            others[name] = value
        else:
            fields[field] = value
            if field == "input" and heading(name) != "input":
                others[name] = value  # A prompt may ask for it as {{question}}.
    scorers = _assertions(row) if _has_assertions(names) else None
    if scorers:
        own = fields.get("score", [])
        fields["score"] = [*(own if isinstance(own, list) else [own]), *scorers]
    given = fields.get("vars", {})
    if others and isinstance(given, dict):
        fields["vars"] = others | given
    return fields


def label_in(field: str, value: Any) -> Any:
    """An id, a weight or the like, from a cell as people type it."""
    if not isinstance(value, str):
        return value
    value = (unicodedata.normalize("NFKC", value) if field in ("weight", "split") else value).strip()
    if field == "split":
        value = _SPLITS.get(value.lower(), value.lower())
    if field == "weight" and _DECIMAL_COMMA.fullmatch(value):
        value = value.replace(",", ".")
    share = _PERCENT.fullmatch(value) if field == "weight" else None
    if share:
        return float(share[1]) / 100
    return value or None


def structure_in(value: Any, row: Row, name: str) -> Any:
    """None if this is some other column of the same name, such as an earlier `score`."""
    if not isinstance(value, str):
        return value if isinstance(value, list | dict) else None
    if value.lstrip().startswith(("[", "{")):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            raise InputError(f"{row.place}: {name}: begins like JSON, but is not") from None
    if heading(name) == "score":
        return _scorer_named(value.strip().lower(), row)
    return None if heading(name) == "vars" else [line for line in value.splitlines() if line.strip()] or None


def _scorer_named(text: str, row: Row) -> str | None:
    """A cell that is nearly a scorer's name is a slip, which must not leave its case with a check less."""
    if text in KINDS:
        return text
    word = _FIRST_WORD.match(text)
    near = difflib.get_close_matches(word[0], KINDS, n=1, cutoff=0.85) if word else []
    if near:
        raise InputError(f'{row.place}: score: write a name such as {near[0]}, or JSON such as {{"{near[0]}": ...}}')
    return None


def _assertions(row: Row) -> list[dict[str, Any]]:
    """promptfoo's `__expected`, `__expected1` and so on may each name a check, as in `contains: Paris`."""
    cells = {name: cell for name, cell in row.values.items() if name.startswith(_ASSERTION) and cell}
    try:
        scorers = {name: promptfoo_assertions.scorer_in_cell(as_text(cell)) for name, cell in cells.items()}
    except NotCarried as reason:
        raise InputError(f"{row.place}: {reason}") from None
    if scorers == {_ASSERTION: None}:
        return []  # It is the expected value, for the suite's scorers.
    return [scorer or {"equals": cells[name]} for name, scorer in scorers.items()]

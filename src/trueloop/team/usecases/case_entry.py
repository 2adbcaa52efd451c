"""Cases as people enter them: typed into a form, or as the rows of a file."""

import io
import re
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from trueloop.core import specs
from trueloop.core.errors import InputError
from trueloop.evals.spec.cases import COLUMNS, label_in, structure_in
from trueloop.runtime.tables import Row, heading, read_rows
from trueloop.team.specs import MOST_CASES, TaskCase
from trueloop.team.usecases.answers import Refusal
from trueloop.team.usecases.caller import id_for

_HEADINGS = {
    "caseId": COLUMNS["id"],
    "title": ("title", "name", "标题", "名称", "用例名称"),
    "steps": ("steps", "步骤", "测试步骤", *COLUMNS["input"]),
    **{key: COLUMNS[key] for key in ("expected", "weight", "family", "score")},
    **{key: (heading(key),) for key in ("type", "dimensions", "addedAfterFreeze")},
}
_KEYS = {name: key for key, names in _HEADINGS.items() for name in names}
_TITLE = 80
_JSON_LIST = re.compile(r'\s*\[\s*["{]')


@dataclass(frozen=True)
class CaseForm:
    """A case as the texts of a form."""

    case_id: str = ""
    title: str = ""
    family: str = ""
    weight: str = "1"
    steps: str = ""
    """One a line."""
    expected: str = ""
    more: str = ""
    """In YAML: a rubric's `dimensions`, a `score`, and `steps` that do not fit on a line each."""

    @classmethod
    def of(cls, case: TaskCase) -> "CaseForm":
        fits = all(isinstance(step, str) and [step.strip()] == step.splitlines() for step in case.steps)
        keys = ("dimensions", "score") if fits else ("steps", "dimensions", "score")
        more, text = {key: value for key, value in case.document().items() if key in keys and value}, io.StringIO()
        if more:
            YAML().dump(more, text)
        steps = "\n".join(map(str, case.steps)) if fits else ""
        weight = str(case.weight).removesuffix(".0")
        return cls(case.case_id, case.title, case.family, weight, steps, case.expected, text.getvalue())

    def case(self) -> TaskCase:
        more = specs.parse(self.more.encode(), "rubric and scoring") or {}
        if not isinstance(more, dict) or more.keys() - {"dimensions", "score", "steps"}:
            raise Refusal("rubric and scoring: write `dimensions:`, `score:` or `steps:`, each with a list")
        if "steps" in more and self.steps.strip():
            raise Refusal("steps: give them in one place, as lines or as YAML")
        typed = {"caseId": self.case_id, "title": self.title, "family": self.family, "weight": self.weight}
        texts = {key: text.replace("\r\n", "\n") for key, text in (("steps", self.steps), ("expected", self.expected))}
        return _case({**typed, **texts, **more}, "")


def cases_in_file(name: str, content: bytes) -> list[TaskCase]:
    """Any table that `eval` reads. A column that a case has no place for is refused, or it would be lost."""
    with tempfile.TemporaryDirectory() as folder:
        suffix = Path(name).suffix[:10]
        path = Path(folder, f"cases{suffix if suffix[1:].isalnum() else ''}")
        path.write_bytes(content)
        cases = []
        for row in read_rows(path, _KEYS):
            cases.append(_case(_fields(row), row.place))
            if len(cases) > MOST_CASES:
                raise Refusal(f"a task holds at most {MOST_CASES:,} cases")
    if not cases:
        raise Refusal("the file has no cases")
    return cases


def _fields(row: Row) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for column, value in row.values.items():
        key = _KEYS.get(heading(column))
        if value in ("", None):
            continue
        if key is None or key in fields:
            cause = f"repeats {key}" if key else "is not one of caseId, title, steps, expected, family and weight"
            raise Refusal(f"{row.place}: the column '{column}' {cause}; nothing was added")
        fields[key] = _cell(key, value, row) if row.from_cells else value
    return fields


def _cell(key: str, text: str, row: Row) -> Any:
    if key in ("dimensions", "score"):
        parsed = specs.parse(text.encode(), row.place)
        return [parsed] if isinstance(parsed, str | dict) else parsed
    if key == "steps" and _JSON_LIST.match(text):
        return structure_in(text, row, key)
    return label_in(key, text) if key in ("caseId", "weight", "family") else text


def _case(typed: Mapping[str, Any], place: str) -> TaskCase:
    """Fills in what a person may leave out: the type, the id and the title."""
    fields = {key: value for key, value in typed.items() if value not in ("", None)}
    if isinstance(fields.get("steps"), str):
        fields["steps"] = [line.strip() for line in fields["steps"].splitlines() if line.strip()]
    if isinstance(fields.get("weight"), str):
        try:
            fields["weight"] = float(fields["weight"])
        except ValueError:
            raise InputError(f"{place or 'the case'}: the weight '{fields['weight']}' is not a number") from None
    steps = fields.get("steps")
    first = steps[0] if isinstance(steps, list) and steps and isinstance(steps[0], str) else ""
    name = fields.get("caseId") or id_for("case", repr(fields))[:13]
    title = " ".join(first.split())[:_TITLE] or name
    kind = "rubric" if fields.get("dimensions") else "standard"
    return specs.validate(TaskCase, {"caseId": name, "title": title, "type": kind, **fields}, place)

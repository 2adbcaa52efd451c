"""Adding bad cases from production to a suite."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trueloop.core.digests import digest
from trueloop.core.errors import InputError
from trueloop.core.text import decode
from trueloop.evals.spec.cases import read_cases
from trueloop.evals.spec.suite import Case
from trueloop.evals.spec.version import document_of
from trueloop.evals.usecases import suites
from trueloop.improve.usecases import ids
from trueloop.ledger import Home
from trueloop.runtime.files import replace_file

_LINES = (".jsonl", ".ndjson")


@dataclass(frozen=True)
class AddedCases:
    file: str
    """The file that the cases went into."""
    cases: list[str]
    """The ids of the new cases."""
    known: int
    """How many were left out, since the suite has the same input."""


def add(home: Home, path: Path, source: str, to: Path | None = None) -> AddedCases:
    """Add to the suite at `path` the cases of `source` that it lacks.

    `source` is a table or an id. Only a file of JSON lines can be added to without disturbing what it holds.
    """
    suite, folder = suites.read_suite(path), path.absolute().parent
    suite_version = suites.suite_version_of(suite, folder, path.name)
    file = to or (folder / Path(suite.cases).expanduser() if isinstance(suite.cases, str) else path)
    if file.suffix.lower() not in _LINES:
        raise InputError(f"{file.name}: cases are only added to a .jsonl file; `--to cases.jsonl` makes one with all")
    if to and to.exists():
        raise InputError(f"{to}: exists already")
    old = [suite_version.cases.masks.restore(suite_version.cases.document(name)) for name in suite_version.cases]
    asked, names, new, known = set(map(_question, old)), set(suite_version.cases), [], 0
    for case in _cases(home, source):
        question = _question(case)
        if question in asked:
            known += 1
            continue
        # Exports from production are often numbered from 1, as the suite's own cases are.
        name = case["id"] if case.get("id") and case["id"] not in names else f"added-{question}"
        new.append({key: value for key, value in case.items() if key != "output"} | {"id": name})
        asked.add(question)
        names.add(name)
    if new or to:
        whole = [Case.model_validate(case) for case in (*old, *new)]
        suites.suite_version_of(suite.model_copy(update={"cases": whole}), folder, Path(source).name)
        text = "".join(map(_line, old)) if to else decode(file.read_bytes()).rstrip() + "\n"
        replace_file(file, (text + "".join(map(_line, new))).encode())
    return AddedCases(str(to or suite.cases), [case["id"] for case in new], known)


def _cases(home: Home, source: str) -> Iterator[dict[str, Any]]:
    if Path(source).suffix:
        yield from (document_of(case) for case, _ in read_cases(Path(source)))
    else:
        trials = ids.trials_of(home, home.ledger.entry(source))
        bad = dict.fromkeys(result.case for result in trials.results if result.red)
        yield from map(trials.cases.document, bad)


def _question(case: Mapping[str, Any]) -> str:
    """A digest of what the case asks, whatever it expects."""
    return digest(
        [case.get(key) for key in ("input", "steps")] if case.get("input") else [case.get("vars"), case.get("steps")]
    )


def _line(case: Mapping[str, Any]) -> str:
    return json.dumps(case, ensure_ascii=False) + "\n"

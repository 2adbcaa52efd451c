"""Adding bad cases from production to a suite."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trueloop.core.digests import digest
from trueloop.core.errors import InputError
from trueloop.core.text import decode
from trueloop.evals.logs import ScoreChoice, holds_traces, read_traces
from trueloop.evals.spec.cases import read_cases
from trueloop.evals.spec.readiness import CaseRequirements
from trueloop.evals.spec.suite import Case, Suite
from trueloop.evals.spec.version import document_of
from trueloop.evals.usecases import suites
from trueloop.improve.usecases import ids
from trueloop.ledger import Home
from trueloop.runtime.files import replace_file

_TO_LABEL = "write what is `expected`, and remove this scorer; `output` is what production answered"
_LINES = (".jsonl", ".ndjson")


@dataclass(frozen=True)
class AddedCases:
    file: str
    """The file that the cases went into."""
    cases: list[str]
    """The ids of the new cases."""
    known: int
    """How many were left out, since the suite has the same input."""
    unlabelled: list[str]
    """The new cases that lack the expected value which the suite's scorers need. Each is an error until it has one."""


def add(home: Home, path: Path, source: str, to: Path | None = None, score: str | None = None) -> AddedCases:
    """Add to the suite at `path` the cases of `source` that it lacks.

    `source` is a table, a log or an id. Only a file of JSON lines can be added to without disturbing what it holds.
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
    needs, unlabelled = CaseRequirements(suite), list[str]()
    is_a_log = holds_traces(Path(source))
    for case in _bad_traces(Path(source), score) if is_a_log else _cases(home, source, suite):
        question = _question(case)
        if question in asked:
            known += 1
            continue
        # Exports from production are often numbered from 1, as the suite's own cases are.
        name = case["id"] if case.get("id") and case["id"] not in names else f"added-{question}"
        new.append({**case, "id": name})
        if is_a_log and "expected" not in case and needs.unmet_by(Case.model_validate(case)):
            new[-1] |= {"expected": None, "score": [{"todo": _TO_LABEL}]}
            unlabelled.append(name)
        asked.add(question)
        names.add(name)
    if new or to:
        whole = [Case.model_validate(case) for case in (*old, *new)]
        suites.suite_version_of(suite.model_copy(update={"cases": whole}), folder, Path(source).name)
        text = "".join(map(_line, old)) if to else decode(file.read_bytes()).rstrip() + "\n"
        replace_file(file, (text + "".join(map(_line, new))).encode())
    return AddedCases(str(to or suite.cases), [case["id"] for case in new], known, unlabelled)


def _bad_traces(path: Path, score: str | None) -> Iterator[dict[str, Any]]:
    """All but those with a full score. The logged output is kept, and never taken for the expected one."""
    traces = [trace for trace in read_traces(path) if trace.input is not None]
    if not traces:
        raise InputError(f"{path.name}: no trace has its input; have the system log the content of its messages")
    choice = ScoreChoice.among(traces, score)
    return (trace.case(replayed=False) for trace in traces if choice.of(trace) != 1)


def _cases(home: Home, source: str, suite: Suite) -> Iterator[dict[str, Any]]:
    if Path(source).suffix:
        yield from (document_of(CaseRequirements(suite).adapted(case)) for case, _ in read_cases(Path(source)))
    else:
        trials = ids.trials_of(home, home.ledger.entry(source))
        outputs = {result.case: result.output for result in trials.results if result.red}
        for name, output in outputs.items():
            yield trials.cases.document(name) | ({} if output is None else {"output": output})


def _question(case: Mapping[str, Any]) -> str:
    """A digest of what the case asks, whatever it expects."""
    return digest(
        [case.get(key) for key in ("input", "steps")] if case.get("input") else [case.get("vars"), case.get("steps")]
    )


def _line(case: Mapping[str, Any]) -> str:
    return json.dumps(case, ensure_ascii=False) + "\n"

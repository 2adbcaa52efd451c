"""From a suite's file to a version of it, with every case read and checked."""

import math
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trueloop.core import specs
from trueloop.core.digests import digest
from trueloop.core.errors import InputError
from trueloop.core.text import listed
from trueloop.evals.logs import holds_traces, read_traces
from trueloop.evals.records import MatrixPlace
from trueloop.evals.spec.cases import read_cases
from trueloop.evals.spec.fit import misfit
from trueloop.evals.spec.masking import Masks
from trueloop.evals.spec.matrix import combinations
from trueloop.evals.spec.readiness import CaseRequirements
from trueloop.evals.spec.suite import Case, Suite
from trueloop.evals.spec.version import Cases, SuiteVersion, document_of
from trueloop.evals.usecases.code_digests import judges_of
from trueloop.runtime.tables.reading import ROWS_ONLY, spec_bytes
from trueloop.workcopy.git import ProjectSecrets

_EXAMPLE = "  cases: cases.csv\n  target: {python: bot:answer}\n  score: [equals]"


@dataclass(frozen=True)
class Variant:
    """One of the suites that a file stands for."""

    suite_version: SuiteVersion
    values: dict[str, Any]
    """Its values of the matrix. Empty if there is none."""


def read_suite(path: Path, /, **replaced: Any) -> Suite:
    return suite_of(read_document(path, **replaced), path)


def read_document(path: Path, /, **replaced: Any) -> Any:
    if path.suffix.lower() in ROWS_ONLY:
        raise InputError(f"{path.name}: is a table of cases; name it in a suite's file, such as:\n{_EXAMPLE}")
    try:
        document = specs.parse(spec_bytes(path), path.name)
    except FileNotFoundError:
        raise InputError(f"{path}: no such file. A suite looks like this:\n{_EXAMPLE}") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    if isinstance(document, dict) and "providers" in document:
        raise InputError(f"{path.name}: this is a promptfoo config; convert it with `trueloop import {path.name}`")
    return document | replaced if isinstance(document, dict) else document


def suite_of(document: Any, path: Path) -> Suite:
    return specs.validate(Suite, {"name": path.stem, **document} if isinstance(document, dict) else document, path.name)


def load(path: Path, place: MatrixPlace | None = None) -> SuiteVersion:
    return suite_version_of(read_as_run(path, place), path.absolute().parent, path.name)


def read_as_run(path: Path, place: MatrixPlace | None) -> Suite:
    """The suite as it is now, for a run that had this place in its matrix."""
    document = read_document(path)
    if place and _has_matrix(document):
        found = list(combinations(document, path.name))
        # Values that hold a secret are stored masked, and are then known only by their number.
        same = [each for each in found if each.values == place.values] or found[place.number : place.number + 1]
        document = same[0].document if same else document
    return suite_of(document, path)


def variants_of(document: Any, path: Path) -> list[Variant]:
    """One for each combination of the matrix, or else the suite alone. All are checked before any is run."""
    folder = path.absolute().parent
    if not _has_matrix(document):
        return [Variant(suite_version_of(suite_of(document, path), folder, path.name), {})]
    variants = []
    for combination in combinations(document, path.name):
        try:
            suite_version = suite_version_of(suite_of(combination.document, path), folder, path.name)
        except InputError as error:
            raise InputError(f"{error}\n(in the matrix, with {listed(list(combination.values))} filled in)") from None
        variants.append(Variant(suite_version, combination.values))
    return variants


def _has_matrix(document: Any) -> bool:
    return isinstance(document, dict) and bool(document.get("matrix"))


def suite_version_of(suite: Suite, folder: Path, name: str) -> SuiteVersion:
    """Reads and checks every case, so that nothing is spent on a suite that cannot be scored."""
    cases = Cases(Masks(suite, os.environ, ProjectSecrets(folder).configured))
    source = Path(suite.cases).name if isinstance(suite.cases, str) else name
    unnamed: Counter[str] = Counter()
    needs, weighs, expects = CaseRequirements(suite), False, False
    for written, place in _written_cases(suite, folder, name):
        case = needs.adapted(written)
        if lack := needs.unmet_by(case):
            raise InputError(f"{place}: {lack}")
        document = _document(case, place)
        if not case.id:
            # Made from what is asked, so that a case whose expected value is corrected stays the same case.
            asked = [document.get(key) for key in ("input", "vars", "steps")]
            content = digest(asked if any(asked) else document | {"output": None})
            unnamed[content] += 1
            document["id"] = content if unnamed[content] == 1 else f"{content}-{unnamed[content]}"
        if document["id"] in cases:
            raise InputError(f"{place}: the id '{document['id']}' is already that of an earlier case")
        cases.add(document)
        weighs = weighs or case.weight > 0
        expects = expects or not needs.only_emptiness_of(case)
    if not cases:
        raise InputError(f"{source}: has no cases")
    if not weighs:
        raise InputError(f"{source}: every case has the weight 0")
    if not expects:
        raise InputError(f"{source}: 'expected' is empty in every case; to ask for no output, score with `equals: ''`")
    if problem := misfit(suite, [*suite.scorers_of(Case()), *cases.own_scorers.values()]):
        raise InputError(f"{name}: {problem}")
    table = suite.cases if isinstance(suite.cases, str) else []
    return SuiteVersion(suite.model_copy(update={"cases": table}), cases, judges_of(suite, cases, folder))


def _document(case: Case, place: str) -> dict[str, Any]:
    if isinstance(case.expected, float) and not math.isfinite(case.expected):
        raise InputError(f"{place}: expected: {case.expected} is no JSON value")
    try:
        return document_of(case)
    except ValueError:
        raise InputError(f"{place}: the case is nested too deeply, or holds what is not JSON") from None


def _logged_cases(path: Path, suite: Suite) -> Iterator[tuple[Case, str]]:
    """Each trace is a case. A log may have one id several times, as it has for the turns of a session."""
    seen: Counter[str] = Counter()
    for trace in read_traces(path):
        seen[trace.id] += 1
        case = trace.case(replayed=suite.target.recorded is True)
        case |= {"id": f"{trace.id}-{seen[trace.id]}"} if seen[trace.id] > 1 else {}
        yield specs.validate(Case, {**case, "group": trace.id}, trace.place), trace.place


def _written_cases(suite: Suite, folder: Path, name: str) -> Iterator[tuple[Case, str]]:
    if isinstance(suite.cases, str):
        path = folder / Path(suite.cases).expanduser()
        yield from _logged_cases(path, suite) if holds_traces(path) else read_cases(path, suite.encoding)
        return
    for number, item in enumerate(suite.cases):
        place = f"{name}: cases[{number}]"
        yield item if isinstance(item, Case) else specs.validate(Case, item, place), place

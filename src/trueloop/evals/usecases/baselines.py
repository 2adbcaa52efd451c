"""A run as one file, to compare with on a machine that does not have its ledger."""

import contextlib
import json
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from trueloop.core import stored
from trueloop.core.errors import InputError
from trueloop.core.results import Result
from trueloop.core.text import decode
from trueloop.evals.records import RUN, RunStart
from trueloop.evals.spec.masking import Masks
from trueloop.evals.spec.version import Cases
from trueloop.evals.usecases.runs import StoredRun
from trueloop.evals.usecases.stored_suites import suite_from
from trueloop.ledger import Entry, Home

MARK = '"trueloop_baseline"'
"""Stands in every baseline."""
_KEPT_OF_A_TRACE = ("scores", "metrics", "judging", "reused", "failure")


@dataclass(frozen=True, kw_only=True)
class Baseline:
    """All that a comparison reads of a run. Its secrets are masked, and its traces are left out."""

    trueloop_baseline: Literal[1]
    id: str
    state: str
    started: datetime
    start: RunStart
    cases: list[dict[str, Any]]
    results: list[Result]


def as_file(run: StoredRun) -> str:
    """In a fixed order and with a line for each value, so that a new one makes a readable diff."""
    if run.missing:
        raise InputError(f"{run.id} lacks trials, so it can be no baseline")
    baseline = Baseline(
        trueloop_baseline=1,
        id=run.id,
        state=run.entry.state,
        started=run.entry.started,
        start=replace(run.start, source=run.start.source and replace(run.start.source, diff=None), matrix=None),
        cases=[dict(run.document(name)) for name in run.case_ids],
        results=sorted(map(_slim, run.results()), key=lambda result: (result.case, result.trial)),
    )
    return json.dumps(stored.dump(baseline), ensure_ascii=False, indent=1) + "\n"


def _slim(result: Result) -> Result:
    trace = result.trace or {}
    kept = {key: trace[key] for key in _KEPT_OF_A_TRACE if key in trace}
    calls = [step for step in trace.get("steps", ()) if step["kind"] == "tool"]  # Guards may count them.
    bare = [{key: step[key] for key in ("number", "kind", "name", "error") if key in step} for step in calls]
    return replace(result, trace=kept | ({"steps": bare} if bare else {}))


@contextlib.contextmanager
def opened(file: Path) -> Iterator[StoredRun]:
    """The run, in a ledger of its own that lasts as long as this."""
    with tempfile.TemporaryDirectory(prefix="trueloop-baseline-") as folder:
        home = Home(Path(folder))
        try:
            run = _added(home, stored.load(Baseline, json.loads(decode(file.read_bytes()))), file)
        except (ValueError, KeyError, RecursionError):
            raise InputError(f"{file}: is no baseline; `trueloop export RUN --baseline FILE` writes one") from None
        yield run


def _added(home: Home, baseline: Baseline, file: Path) -> StoredRun:
    cases = Cases(Masks(suite_from(baseline.start.suite), {}), baseline.cases)
    if not all(result.case in cases for result in baseline.results):
        raise ValueError
    start = RUN.dump(replace(baseline.start, cases=home.ledger.put_blob(cases.to_bytes())))
    project, at = str(file.absolute().parent), baseline.started
    home.ledger.add([Entry(baseline.id, RUN.name, baseline.state, project, file.name, None, at, at, start)])
    home.ledger.record(baseline.id, baseline.results)
    return StoredRun.named(home, baseline.id)

"""All of a task's versions as one report: their scores, what changed from each to the next, and what is left."""

import re
from dataclasses import dataclass

from trueloop.core.results import Status
from trueloop.evals.analysis.comparison import Direction
from trueloop.evals.records import RUN
from trueloop.evals.usecases import runs
from trueloop.ledger import Entry
from trueloop.team.records import TASK
from trueloop.team.usecases import comparing, issues, reports, work
from trueloop.team.usecases.caller import Caller
from trueloop.team.wire import CamelCase

_MOST_VERSIONS = 50
_CHANGED_FILE = re.compile(r"^diff --git a/.* b/(.+)$", re.MULTILINE)


@dataclass(frozen=True, kw_only=True)
class VersionChange(CamelCase):
    """Against the version before, on the cases that are the same in both."""

    verdict: Direction
    difference: float
    """In points of 100."""
    fixed: list[str]
    broken: list[str]
    not_compared: list[str]


@dataclass(frozen=True, kw_only=True)
class TaskVersion(CamelCase):
    id: str
    """Of its report or its run."""
    version: str
    at: str
    score: float | None
    """From 0 to 100, without the cases that an agent added after the freeze."""
    summary: str
    """What its agent says that it changed."""
    files: list[str]
    """Those in its diff."""
    change: VersionChange | None


@dataclass(frozen=True, kw_only=True)
class OpenCase(CamelCase):
    case_id: str
    status: Status
    evidence: str
    """Its first line."""
    suggestion: str


@dataclass(frozen=True, kw_only=True)
class VersionsReport(CamelCase):
    task_id: str
    name: str
    reported: list[TaskVersion]
    """The last 50 that agents reported, oldest first."""
    measured: list[TaskVersion]
    """The last 50 runs that reviewers pushed. An agent's key sees none."""
    open_cases: list[OpenCase]
    """Those that did not pass in the last version, reported or measured."""
    open_issues: list[issues.Issue]
    """With those that are only said to be fixed."""


def report_versions(caller: Caller, task_id: str) -> VersionsReport:
    """Every version of the system: its score, what changed since the one before, and what is left."""
    task = caller.entry(task_id, TASK)
    reported, measured = (
        [
            entry
            for entry in caller.ledger.entries(kind=RUN.name, project=task.id, state=state, limit=_MOST_VERSIONS)[::-1]
            if work.may_see(caller, entry)
        ]
        for state in (reports.REPORTED, work.WHOLE)
    )
    last = max((*reported, *measured), key=lambda entry: entry.started, default=None)
    return VersionsReport(
        task_id=task.id,
        name=task.subject,
        reported=_versions(caller, reported),
        measured=_versions(caller, measured),
        open_cases=_open_cases(caller, last) if last else [],
        open_issues=issues.gravest_first(caller, task.id, closed=False),
    )


def _versions(caller: Caller, entries: list[Entry]) -> list[TaskVersion]:
    versions = []
    for before, entry, row in zip([None, *entries], entries, work.rows(caller, entries), strict=False):
        with work.reading(entry):
            diff = runs.StoredRun(caller.home, entry).diff
        version = TaskVersion(
            id=entry.id,
            version=row.label or entry.id,
            at=row.started,
            score=None if row.level is None else round(100 * row.level, 2),
            summary=reports.listed_report(entry).summary if reports.is_report(entry) else "",
            files=_CHANGED_FILE.findall(diff),
            change=_change(caller, before, entry) if before else None,
        )
        versions.append(version)
    return versions


def _change(caller: Caller, before: Entry, after: Entry) -> VersionChange:
    compared = comparing.compare_runs(caller, before.id, after.id)
    return VersionChange(
        verdict=compared.verdict,
        difference=round(100 * compared.difference, 2),
        fixed=compared.fixed,
        broken=compared.broken,
        not_compared=compared.not_compared,
    )


def _open_cases(caller: Caller, entry: Entry) -> list[OpenCase]:
    failing = {result.case: result for result in caller.ledger.results(entry.id) if not result.passed}
    return [
        OpenCase(
            case_id=case,
            status=result.status,
            evidence=result.message,
            suggestion=next((each.message for each in result.evidence if each.source == "suggestion"), ""),
        )
        for case, result in failing.items()
    ]

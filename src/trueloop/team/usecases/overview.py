"""The first page: each task's and each suite's scores over time, and the latest work."""

from collections import defaultdict
from dataclasses import dataclass

from trueloop.evals.records import RUN
from trueloop.team.pushed import Origin
from trueloop.team.records import ISSUE
from trueloop.team.usecases import issues, reports, tasks, work
from trueloop.team.usecases.answers import Listing
from trueloop.team.usecases.caller import Caller
from trueloop.team.usecases.work import ListedWork

_TASKS, _RECENT_RUNS, _TREND, _LATEST = 20, 500, 24, 10

Trend = list[ListedWork]
"""Scored runs of one origin, oldest first. No trend mixes what was measured with what was reported."""


@dataclass(frozen=True)
class TaskTrends:
    task: tasks.ListedTask
    trends: list[Trend]
    open_issues: int


@dataclass(frozen=True)
class WorkspaceOverview:
    tasks: Listing[TaskTrends]
    suites: list[Trend]
    latest: list[ListedWork]


def overview(caller: Caller, after: str | None = None) -> WorkspaceOverview:
    """`after` turns the page of tasks."""
    listed = tasks.list_tasks(caller, _TASKS, after)
    return WorkspaceOverview(
        tasks=Listing([_task_trends(caller, task) for task in listed.items], listed.next),
        suites=_suite_trends(caller),
        latest=work.list_work(caller, limit=_LATEST).items,
    )


def _task_trends(caller: Caller, task: tasks.ListedTask) -> TaskTrends:
    # Two queries, so that many reports cannot crowd out the measured runs.
    reported = caller.ledger.entries(kind=RUN.name, project=task.id, state=reports.REPORTED, limit=_TREND)
    measured = caller.ledger.entries(kind=RUN.name, project=task.id, state=work.WHOLE, limit=_TREND)
    rows = work.rows(caller, reported + measured)
    trends = [trend for trend in (_trend(rows, "reported"), _trend(rows, "measured")) if trend]
    return TaskTrends(task, trends, caller.ledger.count(parent=task.id, kind=ISSUE.name, state=issues.UNCLOSED))


def _suite_trends(caller: Caller) -> list[Trend]:
    """The runs of a matrix are rivals and no history, so each of its combinations has a trend of its own."""
    suites: defaultdict[tuple[Origin, str, str, str | None], list[ListedWork]] = defaultdict(list)
    recent = caller.ledger.entries(kind=RUN.name, state=work.WHOLE, limit=_RECENT_RUNS)
    of_a_matrix = {entry.id for entry in recent if "matrix" in entry.data}
    for row in work.rows(caller, [entry for entry in recent if work.is_full_run(entry) and not work.task_of(entry)]):
        suites[row.origin, row.project, row.subject, row.label if row.id in of_a_matrix else None].append(row)
    trends = (_trend(rows, rows[0].origin) for rows in suites.values())
    return [trend for trend in trends if trend]


def _trend(newest_first: list[ListedWork], origin: Origin) -> Trend:
    scored = [row for row in newest_first if row.origin == origin and row.score is not None]
    return list(reversed(scored[:_TREND]))

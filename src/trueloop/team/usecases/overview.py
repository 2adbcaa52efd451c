"""What a person sees first: each task's and each suite's scores over time, and the latest work."""

from collections import defaultdict

from trueloop.evals.usecases import runs
from trueloop.team.usecases import issues, reports, tasks, work
from trueloop.team.usecases.answers import View
from trueloop.team.usecases.caller import Caller

_TASKS, _SUITES, _TREND, _LATEST = 20, 10, 24, 15


def overview(caller: Caller, after: str | None = None) -> View:
    """`after` turns the page of tasks."""
    listed = tasks.list_tasks(caller, _TASKS, after)
    for task in listed["items"]:
        # One line never mixes what was measured with what was only said, and neither crowds the other out.
        own = {"kind": runs.KIND, "project": task["id"], "limit": _TREND}
        entries = (caller.ledger.entries(state=state, **own) for state in (reports.REPORTED, work.WHOLE))
        found = work.rows(caller, [entry for some in entries for entry in some])
        task["trends"] = {each: _trend(found, each) for each in ("reported", "measured") if _trend(found, each)}
        task["openIssues"] = caller.ledger.count(parent=task["id"], kind=issues.ISSUE, state=issues.UNCLOSED)
    suites: defaultdict[tuple[str, ...], list[View]] = defaultdict(list)
    recent = caller.ledger.entries(kind=runs.KIND, state=work.WHOLE, limit=_SUITES * _TREND)
    for row in work.rows(caller, [entry for entry in recent if not work.task_of(entry)]):
        suites[row["project"], row["subject"], row["origin"]].append(row)
    trends = (_trend(found, origin) for (_, _, origin), found in suites.items())
    latest = work.list_work(caller, limit=_LATEST)["items"]
    return {"tasks": listed, "suites": [trend for trend in trends if trend][:_SUITES], "latest": latest}


def _trend(newest_first: list[View], origin: str) -> list[View]:
    """Its `level` leaves out the cases that an agent added, so that they draw no rise."""
    rows = [row for row in newest_first if row["origin"] == origin and row["score"] is not None][:_TREND]
    frozen = "scoreOnFrozenCases"
    return [{**row, "level": row["score" if row[frozen] is None else frozen]} for row in reversed(rows)]

"""Two versions of a system: their scores, the cases fixed and broken, weak dimensions and open issues."""

from collections import defaultdict
from collections.abc import Collection
from statistics import fmean

from trueloop.core.text import listed
from trueloop.evals.usecases import compare, runs
from trueloop.ledger import Entry
from trueloop.team.usecases import issues, reports, work
from trueloop.team.usecases.answers import Conflict, NotFound, View
from trueloop.team.usecases.caller import Caller
from trueloop.team.usecases.casebook import TASK, Casebook

WEAK = 0.8
_LABELS_SEARCHED = 1_000


def compare_runs(caller: Caller, base: str, new: str) -> View:
    """Two runs or reports, on the cases whose scores mean the same in both. Scores here are from 0 to 1.

    Cases that an agent added after the freeze are left out: it could add those that its next version passes.
    """
    entries = [work.find(caller, name, runs.KIND) for name in (base, new)]
    tasks = set(filter(None, map(work.task_of, entries)))
    late = {name for task in tasks for name in Casebook(caller, task).added_late()}
    added = sorted(late.intersection(name for entry in entries for name in caller.ledger.cases_tried(entry.id)))
    with work.reading(*entries):
        before, after = (runs.StoredRun(caller.home, entry) for entry in entries)
        view = compare.compare(before, after, leave_out=added)
        view["not_compared"] = sorted([*view["not_compared"], *added])
        old, now = (_dimensions(run, set(view["not_compared"])) for run in (before, after))
    if added:
        view["notes"].append(f"left out, because an agent added them after the freeze: {listed(added)}")
    sides = work.rows(caller, entries)
    if sides[0]["origin"] != sides[1]["origin"]:
        view["notes"].insert(0, "one of these was measured and the other only reported")
    dimensions = [
        {"name": name, "before": old.get(name), "after": now[name]} for name in sorted(now, key=now.__getitem__)
    ]
    weak = [each["name"] for each in dimensions if now[str(each["name"])] < WEAK]
    return {**view, "sides": sides, "dimensions": dimensions, "weakDimensions": weak}


def _dimensions(run: runs.StoredRun, not_compared: Collection[str]) -> dict[str, float]:
    """The mean of each rubric dimension, from 0 to 1. A measured run has other metrics beside them.

    Other cases count only for a dimension that no compared case has, so that easy new ones cannot hide a weak one.
    """
    scorers = (*run.suite.score, *run.suite_version.cases.own_scorers.values())
    named = {each.name for scorer in scorers if scorer.rubric for each in scorer.rubric.dimensions}
    means = {
        name: figures["mean"]
        for name, figures in run.summary.metrics.items()
        if name in named or reports.is_report(run.entry)
    }
    compared: defaultdict[str, list[float]] = defaultdict(list)
    for result in run.results() if means and not_compared else ():
        if result.case not in not_compared:
            for name, value in (result.trace or {}).get("metrics", {}).items():
                compared[name].append(value)
    return {name: fmean(compared[name] or [mean]) for name, mean in means.items()}


def compare_versions(caller: Caller, task_id: str, base: str | None = None, new: str | None = None) -> View:
    """Two of a task's reports, each named by its id or its version. By default the last, and the one before it."""
    task = caller.entry(task_id, TASK)
    own = caller.ledger.entries(kind=runs.KIND, project=task.id, state=reports.REPORTED, limit=_LABELS_SEARCHED)
    after = _named(own, new)
    before = _named(own if base else own[own.index(after) + 1 :], base)
    view = compare_runs(caller, before.id, after.id)
    for label in dict.fromkeys(name for name in (base, new) if name):
        if (times := sum(entry.data["label"] == label for entry in own)) > 1:
            view["notes"].append(f"{label} was reported {times} times, and this is the last; an id names another")
    kept = ("verdict", "p", "fixed", "broken", "families", "dimensions", "weakDimensions", "notes")
    return {
        "base": reports.report_view(before),
        "new": reports.report_view(after),
        "difference": round(100 * view["difference"], 2),
        "casesCompared": view["cases"],
        "notCompared": view["not_compared"],
        **{key: view[key] for key in kept},
        "openIssues": issues.list_issues(caller, task.id, "unclosed", 1_000)["items"],
    }


def _named(newest_first: list[Entry], name: str | None) -> Entry:
    found = next((entry for entry in newest_first if name in (None, entry.id, entry.data["label"])), None)
    if found is None:
        raise NotFound(f"the task has no report '{name}'") if name else Conflict("it takes two reports to compare")
    return found


def moved_cases(caller: Caller, view: View, most: int) -> list[View]:
    """The first of a comparison's broken and fixed cases, each as its worst trial on either side."""

    def worst(run: str, case: str) -> View:
        return runs.trial_view(min(caller.ledger.results(run, case=case), key=lambda each: (each.passed, each.score)))

    moved = [(change, case) for change in ("broken", "fixed") for case in view[change]][:most]
    return [
        {"id": case, "change": change, "sides": [worst(view[side], case) for side in ("base", "new")]}
        for change, case in moved
    ]

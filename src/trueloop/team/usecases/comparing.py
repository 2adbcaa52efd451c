"""Two versions of a system: their scores, the cases fixed and broken, weak dimensions and open issues."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Annotated, Literal

from pydantic import Field

from trueloop.core.text import listed
from trueloop.evals.analysis.comparison import Direction, Shift
from trueloop.evals.records import RUN
from trueloop.evals.reports.records import RunComparison, TrialReport
from trueloop.evals.usecases import compare, runs
from trueloop.team.records import REPORT, TASK
from trueloop.team.usecases import issues, reports, work
from trueloop.team.usecases.answers import LONGEST_PAGE, NotFound, RequestConflict
from trueloop.team.usecases.caller import Caller
from trueloop.team.usecases.casebook import Casebook
from trueloop.team.usecases.reports import ListedReport

WEAK = 0.8
_LABELS_SEARCHED = 1_000


@dataclass(frozen=True)
class DimensionChange:
    """The mean of a rubric's dimension, from 0 to 1."""

    name: str
    before: float | None
    after: float


# These two spell out their camel case, because the keys of the records that they take from `evals` stay as they are.
@dataclass(frozen=True, kw_only=True)
class SideBySide(RunComparison):
    sides: list[work.ListedWork]
    """The base, then the new run."""
    dimensions: list[DimensionChange]
    """Weakest first."""
    weak_dimensions: Annotated[list[str], Field(serialization_alias="weakDimensions")]
    """Those whose mean is now below 0.8."""


@dataclass(frozen=True, kw_only=True)
class VersionComparison:
    base: ListedReport
    new: ListedReport
    difference: float
    """In points of 100, on the cases that are compared."""
    cases_compared: Annotated[int, Field(serialization_alias="casesCompared")]
    not_compared: Annotated[list[str], Field(serialization_alias="notCompared")]
    """The cases that changed, that only one report has, or that an agent added after the freeze."""
    verdict: Direction
    p: float
    fixed: list[str]
    broken: list[str]
    families: dict[str, Shift]
    dimensions: list[DimensionChange]
    """Weakest first."""
    weak_dimensions: Annotated[list[str], Field(serialization_alias="weakDimensions")]
    notes: list[str]
    open_issues: Annotated[list[issues.Issue], Field(serialization_alias="openIssues")]
    """With those that are only said to be fixed."""


@dataclass(frozen=True)
class MovedCase:
    id: str
    change: Literal["broken", "fixed"]
    sides: list[TrialReport]
    """Its worst trial in the base, then in the new run."""


def compare_runs(caller: Caller, base: str, new: str) -> SideBySide:
    """Two runs or reports, on the cases whose scores mean the same in both. Scores here are from 0 to 1.

    Cases that an agent added after the freeze are left out: it could add those that its next version passes.
    """
    entries = [work.find(caller, name, RUN.name) for name in (base, new)]
    tasks = set(filter(None, map(work.task_of, entries)))
    late = {name for task in tasks for name in Casebook(caller, task).added_late()}
    added = sorted(late.intersection(name for entry in entries for name in caller.ledger.cases_tried(entry.id)))
    with work.reading(*entries):
        before, after = (runs.StoredRun(caller.home, entry) for entry in entries)
        compared = compare.compare_runs(before, after, leave_out=added)
        not_compared = sorted([*compared.not_compared, *added])
        old, now = (_dimensions(run, set(not_compared)) for run in (before, after))
    notes, sides = list(compared.notes), work.rows(caller, entries)
    if added:
        notes.append(f"left out, because an agent added them after the freeze: {listed(added)}")
    if sides[0].origin != sides[1].origin:
        notes.insert(0, "one of these was measured and the other only reported")
    dimensions = [DimensionChange(name, old.get(name), now[name]) for name in sorted(now, key=now.__getitem__)]
    return SideBySide(
        **vars(replace(compared, not_compared=not_compared, notes=notes)),
        sides=sides,
        dimensions=dimensions,
        weak_dimensions=[each.name for each in dimensions if each.after < WEAK],
    )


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


def compare_versions(
    caller: Caller, task_id: str, base: str | None = None, new: str | None = None
) -> VersionComparison:
    """Two of a task's reports, each named by its id or its version. By default the last, and the one before it."""
    task = caller.entry(task_id, TASK)
    entries = caller.ledger.entries(kind=REPORT.name, project=task.id, state=reports.REPORTED, limit=_LABELS_SEARCHED)
    own = [reports.listed_report(entry) for entry in entries]
    after = _named(own, new)
    before = _named(own if base else own[own.index(after) + 1 :], base)
    compared = compare_runs(caller, before.id, after.id)
    notes = list(compared.notes)
    for label in dict.fromkeys(name for name in (base, new) if name):
        times = sum(report.version == label for report in own)
        if times > 1:
            notes.append(f"{label} was reported {times} times, and this is the last; an id names another")
    return VersionComparison(
        base=before,
        new=after,
        difference=round(100 * compared.difference, 2),
        cases_compared=compared.cases,
        not_compared=compared.not_compared,
        verdict=compared.verdict,
        p=compared.p,
        fixed=compared.fixed,
        broken=compared.broken,
        families=compared.families,
        dimensions=compared.dimensions,
        weak_dimensions=compared.weak_dimensions,
        notes=notes,
        open_issues=issues.list_issues(caller, task.id, "unclosed", LONGEST_PAGE).items,
    )


def _named(newest_first: list[ListedReport], name: str | None) -> ListedReport:
    found = next((report for report in newest_first if name in (None, report.id, report.version)), None)
    if found is None:
        raise (
            NotFound(f"the task has no report '{name}'") if name else RequestConflict("it takes two reports to compare")
        )
    return found


def moved_cases(caller: Caller, compared: RunComparison, most: int) -> list[MovedCase]:
    """The first of a comparison's broken and fixed cases."""

    def worst_trials(case: str) -> list[TrialReport]:
        trials = (caller.ledger.results(run, case=case) for run in (compared.base, compared.new))
        return [TrialReport.of(min(side, key=lambda trial: (trial.passed, trial.score))) for side in trials]

    broken = [MovedCase(case, "broken", worst_trials(case)) for case in compared.broken[:most]]
    return broken + [MovedCase(case, "fixed", worst_trials(case)) for case in compared.fixed[: most - len(broken)]]

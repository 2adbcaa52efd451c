"""Two versions of a system: their scores, the cases fixed and broken, weak dimensions and open issues."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import Field

from trueloop.core.stats import Mean
from trueloop.core.text import listed
from trueloop.evals.analysis.comparison import Direction, Shift
from trueloop.evals.records import RUN
from trueloop.evals.reports.records import RunComparison
from trueloop.evals.usecases import compare, runs
from trueloop.ledger import Entry
from trueloop.team.records import REPORT, TASK
from trueloop.team.usecases import issues, reports, work
from trueloop.team.usecases.answers import NotFound, RequestConflict
from trueloop.team.usecases.caller import Caller
from trueloop.team.usecases.casebook import Casebook
from trueloop.team.usecases.reports import ListedReport

WEAK = 0.8
_LABELS_SEARCHED, _CHOICES = 1_000, 200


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
        old, now = (dimension_means(run, set(not_compared)) for run in (before, after))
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


def dimension_means(run: runs.StoredRun, not_compared: Collection[str] = ()) -> dict[str, float]:
    """The mean of each rubric dimension, from 0 to 1, with the cases weighted as they are in the score.

    Other cases count only for a dimension that no compared case has, so that easy new ones cannot hide a weak one.
    """
    scorers = (*run.suite.score, *run.suite_version.cases.own_scorers.values())
    named = {each.name for scorer in scorers if scorer.rubric for each in scorer.rubric.dimensions}
    # A measured run has other metrics beside them.
    names = [name for name in run.summary.metrics if name in named or reports.is_report(run.entry)]
    every, compared = ({name: Mean() for name in names} for _ in range(2))
    for result in run.results() if names else ():
        for name, value in (result.trace or {}).get("metrics", {}).items():
            if name in every:
                every[name].add(value, result.weight)
            if name in compared and result.case not in not_compared:
                compared[name].add(value, result.weight)
    return {name: (compared[name] if compared[name].units else every[name]).value for name in names}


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
        open_issues=issues.gravest_first(caller, task.id, closed=False),
    )


def _named(newest_first: list[ListedReport], name: str | None) -> ListedReport:
    found = next((report for report in newest_first if name in (None, report.id, report.version)), None)
    if found is None:
        raise (
            NotFound(f"the task has no report '{name}'") if name else RequestConflict("it takes two reports to compare")
        )
    return found


def comparable_runs(caller: Caller, near: Entry | None = None) -> list[work.ListedWork]:
    """The latest runs and reports to choose from, newest first. Those of `near`'s suite or task lead."""
    own = caller.ledger.entries(kind=RUN.name, project=near.project, limit=_CHOICES) if near else []
    recent = caller.ledger.entries(kind=RUN.name, limit=_CHOICES)
    return work.rows(caller, list({entry.id: entry for entry in (*own, *recent)}.values()))


def full_run_before(caller: Caller, entry: Entry) -> Entry | None:
    """What a run is compared with by default: the last of its suite and origin that tried every case."""
    earlier = caller.ledger.entries(
        kind=RUN.name, project=entry.project, subject=entry.subject, parent=entry.parent, after=entry.id, limit=_CHOICES
    )
    fitting = [
        each
        for each in earlier
        if work.is_full_run(each) and work.may_see(caller, each) and work.origin(each) == work.origin(entry)
    ]
    # Of a matrix, the run with the same values.
    alike = [each for each in fitting if _in_matrix(each, "values") == _in_matrix(entry, "values")]
    return next(iter(alike or fitting), None)


def matrix_of(caller: Caller, entry: Entry) -> list[runs.StoredRun]:
    """The runs that were begun together with it, in their order. There are none if it is of no matrix."""
    matrix = _in_matrix(entry, "id")
    others = caller.ledger.entries(kind=RUN.name, project=entry.project, subject=entry.subject) if matrix else []
    own = [each for each in others if _in_matrix(each, "id") == matrix and work.may_see(caller, each)]
    return [runs.StoredRun(caller.home, each) for each in sorted(own, key=lambda each: each.data["matrix"]["number"])]


def _in_matrix(entry: Entry, key: str) -> object:
    place = entry.data.get("matrix")
    return place.get(key) if isinstance(place, dict) else None

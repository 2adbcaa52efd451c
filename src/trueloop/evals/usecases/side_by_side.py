"""Several runs of one suite: their ranking, and their outputs case by case."""

import functools
import operator
from collections import Counter
from collections.abc import Sequence

from trueloop.core.delta import case_scores
from trueloop.core.results import Usage
from trueloop.core.text import counted
from trueloop.evals.analysis import ranking
from trueloop.evals.analysis.figures import Formula, Reading, read_all
from trueloop.evals.reports import wording
from trueloop.evals.reports.ranked import Grid, GridCell, GridColumn, GridRow, MatrixReport, RankedRun, Standing
from trueloop.evals.spec.version import Revision
from trueloop.evals.usecases.runs import StoredRun

_PER_TRIAL = [Formula(name, name) for name in ("usd", "tokens")]


def matrix_report(runs: Sequence[StoredRun]) -> MatrixReport:
    ranked = rank(runs)
    notes = Counter(note for run in runs for note in run.notes() if not run.missing)
    shared = [note for note, count in notes.items() if count == len(runs)]
    own = [
        f"{run.start.label}: {note}" for run in runs if not run.missing for note in run.notes() if note not in shared
    ]
    capped = next((run.cap_note for run in runs if run.cap_note), None)
    return MatrixReport(
        name=runs[0].suite.name,
        best=next((run.id for run in ranked if run.standing == "best"), None),
        ranked_by=runs[0].ranked_figure.formula.name,
        runs=ranked,
        usage=functools.reduce(operator.add, (run.summary.usage for run in runs), Usage()),
        notes=[*shared, *own, *filter(None, [capped])],
    )


def rank(runs: Sequence[StoredRun]) -> list[RankedRun]:
    """In the order given. The best is whole, keeps its guards, and is the cheapest of those with the top figure."""
    costs = {run: [each.value for each in read_all(_PER_TRIAL, run.results())] for run in runs}

    def goodness(run: StoredRun) -> tuple[bool, bool, float, float, float]:
        usd, tokens = costs[run]
        return (
            not run.missing,
            _keeps_guards(run),
            round(ranking.merit(run.ranked_figure), 9),
            -(usd or 0),
            -(tokens or 0),
        )

    order = sorted(runs, key=goodness, reverse=True)
    rows = []
    for run in runs:
        standing, p = _standing(run, order[0], len(runs))
        figure, (usd, tokens) = run.ranked_figure.figure(run.suite_version.cases.groups), costs[run]
        rows.append(
            RankedRun(
                id=run.id,
                label=run.start.label,
                values=run.start.matrix.values if run.start.matrix else {},
                rank=order.index(run) + 1,
                standing=standing,
                p=p,
                score=run.summary.score,
                interval=run.summary.interval,
                figure=figure,
                total=run.summary.cases,
                error_rate=run.summary.error_rate,
                latency=run.summary.latency,
                usd=usd,
                tokens=tokens or None,
            )
        )
    return rows


def _keeps_guards(run: StoredRun) -> bool:
    return all(guard.holds for guard in run.guards)


def _standing(run: StoredRun, best: StoredRun, systems: int) -> tuple[Standing, float | None]:
    if run.missing:
        return "unfinished" if run.cap_note or run.entry.ended is None else "dropped", None
    if not _keeps_guards(run):
        return "broke_a_guard", None
    if run is best:
        return "best", None
    revision = Revision.between(best.suite_version, run.suite_version)
    top, own = (_alike(each.ranked_figure, revision) for each in (best, run))
    if top.formula != own.formula or not top.parts.keys() & own.parts.keys():
        return "not_comparable", None
    shift = ranking.against_best(top, own, best.suite_version.cases.groups, systems)
    return "worse" if shift.verdict == "worse" else "not_told_apart", shift.p


def _alike(reading: Reading, revision: Revision) -> Reading:
    return reading.only(set(filter(revision.is_alike, reading.parts)))


def grid(runs: Sequence[StoredRun], most: int) -> Grid:
    """First the cases on which the runs differ most; among those, the ones that the last run does worst on."""
    scores = [case_scores(run.results()) for run in runs]
    names = list(dict.fromkeys(name for each in scores for name in each))

    def interest(name: str) -> tuple[float, float]:
        found = [each[name].score for each in scores if name in each]
        return min(found) - max(found), found[-1]

    rows = [_row(name, runs) for name in sorted(names, key=interest)[:most]]
    differing = sum(interest(name)[0] < 0 for name in names)
    caption = f"The scores differ on {differing:,} of {counted(len(names), 'case')}."
    caption += f" {len(rows):,} are shown, those first." if len(rows) < len(names) else ""
    return Grid([GridColumn(run.id, run.start.label or run.id) for run in runs], rows, caption)


def _row(name: str, runs: Sequence[StoredRun]) -> GridRow:
    cases = [run.traced_case(name) if name in run.case_ids else None for run in runs]
    known = next(case for case in reversed(cases) if case)
    cells = [
        GridCell(case.status, case.score, case.output, wording.why(case)) if case and case.trials else None
        for case in cases
    ]
    given = next((each for each in (known.input, known.steps, known.vars) if each is not None), None)
    return GridRow(name, given, known.expected, cells)

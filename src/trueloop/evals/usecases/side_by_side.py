"""Several runs of one suite: their ranking, and their outputs case by case."""

import functools
import operator
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import get_args

from trueloop.core.delta import CaseScore, case_scores
from trueloop.core.results import Usage
from trueloop.core.text import counted
from trueloop.evals.analysis import ranking
from trueloop.evals.analysis.figures import Formula, Reading, read_all
from trueloop.evals.analysis.guards import breach, formula_of, measured_guards, with_score_guarded
from trueloop.evals.reports import wording
from trueloop.evals.reports.ranked import Change, Grid, GridCell, GridColumn, GridRow, MatrixReport, RankedRun, Standing
from trueloop.evals.reports.records import CaseReport, RunComparison
from trueloop.evals.spec.version import Revision
from trueloop.evals.usecases.runs import StoredRun

Scores = Mapping[str, CaseScore]

_MOST_ROWS, _MOST_ALIKE = 5_000, 300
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
    kept = keeping_guards(runs)

    def goodness(run: StoredRun) -> tuple[bool, bool, float, float, float]:
        usd, tokens = costs[run]
        return (
            not run.missing,
            run in kept,
            round(ranking.merit(run.ranked_figure), 9),
            -(usd or 0),
            -(tokens or 0),
        )

    order = sorted(runs, key=goodness, reverse=True)
    rows = []
    for run in runs:
        standing, p = _standing(run, order[0], len(runs), keeps_guards=run in kept)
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


def keeping_guards(runs: Sequence[StoredRun]) -> list[StoredRun]:
    """Those that may be the best. An objective could be met by giving up, so the top score sets what may not fall."""
    within = [run for run in runs if all(guard.holds for guard in run.guards)]
    top = max(within, key=lambda run: (not run.missing, run.summary.score), default=None)
    return [run for run in within if top and (run is top or not _trades_away(top, run))]


def _trades_away(top: StoredRun, run: StoredRun) -> bool:
    spec = run.suite.improve
    if not spec or not spec.objective:
        return False
    guards = [guard for guard in measured_guards(with_score_guarded(spec)) if guard.may_not]
    formulas = [formula_of(guard, {*top.summary.metrics, *run.summary.metrics}) for guard in guards]
    tried = operator.and_(*(each.home.ledger.cases_tried(each.id) for each in (top, run)))
    shared = set(filter(Revision.between(top.suite_version, run.suite_version).is_alike, tried))
    before, after = (read_all(formulas, (one for one in each.results() if one.case in shared)) for each in (top, run))
    return any(
        old.value is not None and breach(guard, old, new.after(old, tried=shared), sampled=True)
        for guard, old, new in zip(guards, before, after, strict=True)
    )


def _standing(run: StoredRun, best: StoredRun, systems: int, *, keeps_guards: bool) -> tuple[Standing, float | None]:
    if run.missing:
        return "unfinished" if run.cap_note or run.entry.ended is None else "dropped", None
    if not keeps_guards:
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
    """A few rows for a terminal: the cases on which the runs differ most."""
    scores = [case_scores(run.results()) for run in runs]
    names = _most_different_first(scores)[:most]
    rows = [_row(name, [run.traced_case(name) if name in run.case_ids else None for run in runs]) for name in names]
    return Grid(_columns(runs), rows, _caption(scores, len(rows)))


def page_grid(runs: Sequence[StoredRun], compared: RunComparison | None = None) -> Grid:
    """The cases on which the runs differ, and then some of the others. In a comparison, the gravest come first."""
    scores = [case_scores(run.results()) for run in runs]
    names = _most_different_first(scores)
    changes = _changes(names, scores[0], scores[-1], compared) if compared else {}
    if changes:
        names.sort(key=lambda name: get_args(Change).index(changes[name]))
    notable = sum(bool(_spread(name, scores)) or changes.get(name, "same") != "same" for name in names)
    names = names[: min(notable + _MOST_ALIKE, _MOST_ROWS)]
    cases = [{case.id: case for case in run.cases(set(names))} for run in runs]
    rows = [replace(_row(name, [own.get(name) for own in cases]), change=changes.get(name)) for name in names]
    return Grid(_columns(runs), rows, _caption(scores, len(rows)))


def _changes(names: Sequence[str], before: Scores, after: Scores, compared: RunComparison) -> dict[str, Change]:
    def moved(name: str) -> Change:
        if name not in before or name not in after:
            return "not_compared"
        difference = round(after[name].score - before[name].score, 9)
        return "worse" if difference < 0 else "better" if difference > 0 else "same"

    changes = {name: moved(name) for name in names}
    changes.update((name, "fixed") for name in compared.fixed)
    changes.update((name, "broken") for name in compared.broken)
    changes.update((name, "not_compared") for name in compared.not_compared)
    return changes


def _spread(name: str, scores: Sequence[Scores]) -> float:
    found = [each[name].score for each in scores if name in each]
    return max(found) - min(found)


def _most_different_first(scores: Sequence[Scores]) -> list[str]:
    """Of cases that differ equally, first those that the last run to try them does worst on."""
    latest = {name: case.score for each in scores for name, case in each.items()}
    return sorted(latest, key=lambda name: (-_spread(name, scores), latest[name]))


def _caption(scores: Sequence[Scores], shown: int) -> str:
    names = {name for each in scores for name in each}
    differing = sum(bool(_spread(name, scores)) for name in names)
    caption = f"The scores differ on {differing:,} of {counted(len(names), 'case')}."
    return caption + (f" {shown:,} are shown, those first." if shown < len(names) else "")


def _columns(runs: Sequence[StoredRun]) -> list[GridColumn]:
    return [GridColumn(run.id, run.start.label or run.id) for run in runs]


def _row(name: str, cases: Sequence[CaseReport | None]) -> GridRow:
    known = next(case for case in reversed(cases) if case)
    cells = [
        GridCell(case.status, case.score, case.output, wording.why(case)) if case and case.trials else None
        for case in cases
    ]
    title = (known.vars or {}).get("title", "")
    given = next((each for each in (known.input, known.steps, known.vars) if each is not None), None)
    return GridRow(name, given, known.expected, cells, title if isinstance(title, str) else "", known.family)

"""The figures of runs and comparisons, worded once for every format."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from trueloop.core.results import Result, Usage
from trueloop.core.text import counted, listed
from trueloop.evals.analysis.comparison import Shift
from trueloop.evals.analysis.figures import SCORE, FigureShift
from trueloop.evals.analysis.summary import Stability
from trueloop.evals.reports.ranked import MatrixReport, RankedRun, Standing
from trueloop.evals.reports.records import (
    BeforeAndAfter,
    CaseReport,
    ComparedRun,
    ComparisonReport,
    RunOverview,
    TrialReport,
)
from trueloop.evals.scorers.classes import TAKEN_FOR
from trueloop.evals.trace import Step
from trueloop.runtime.render.wording import cost, duration

Rows = list[list[str]]

_MOST_COLUMNS = 8
_STANDINGS: dict[Standing, str] = {
    "best": "best",
    "not_told_apart": "cannot be told from the best",
    "worse": "worse than the best",
    "dropped": "stopped early",
    "unfinished": "unfinished",
    "broke_a_guard": "breaks a guard",
    "not_comparable": "scored in another way",
}
_OF_A_CLASS = ("tp:", "fp:", "fn:", "recall:", "precision:")
_BEHIND_RATIOS = ("caught", "hit", "all_found", "passed", "marked_characters", "flagged_characters", "true_characters")


def share(value: float) -> str:
    """Never rounded to all or nothing when it is neither."""
    return f"{min(max(value, 0.001), 0.999) if 0 < value < 1 else value:.3f}"


def span(interval: Sequence[float], sign: str = "") -> str:
    return f"{interval[0]:{sign}.3f} to {interval[1]:{sign}.3f}"


def _within(value: float, interval: Sequence[float]) -> str:
    return f"{share(value)} (95%: {span(interval)})"


def latency(seconds: float) -> str:
    return f"{seconds * 1000:.{1 if seconds < 0.01 else 0}f} ms" if seconds < 1 else duration(seconds)


def _mostly_errors(run: RunOverview) -> str:
    errors = run.counts.get("error", 0)
    return f"{errors:,} of {run.trials:,} trials erred" if 2 * errors > run.trials else ""


def title(run: RunOverview) -> str:
    return " · ".join(filter(None, (_mostly_errors(run), run.name, run.label)))


def run_figures(run: RunOverview) -> Iterator[tuple[str, str]]:
    counts = ", ".join(f"{count:,} {status}" for status, count in run.counts.items() if count) or "none yet"
    if run.version is None:
        yield "tests", counts
        return
    if errors := _mostly_errors(run):
        yield "errors", f"{errors}, so the score says little about the answers"
        yield "score", f"{share(run.score)} with each error as 0, to pass {run.min_score:g}"
    else:
        yield "score", f"{_within(run.score, run.interval)}, to pass {run.min_score:g}"
    yield "trials" if run.repeats else "cases", counts
    if run.repeats:
        yield from _stability_figures(run.repeats)
    if len(run.scorers) > 1:
        scorers = [f"{name} {_within(value, run.scorer_intervals[name])}" for name, value in run.scorers.items()]
        yield "scorers", listed(scorers, 12)
    yield from _own_figures(run)
    if run.latency:
        yield "latency", f"median {latency(run.latency['p50'])}, 95% within {latency(run.latency['p95'])}"
    if run.usage != Usage():
        yield "cost", cost(run.usage) + (f" (judging: {cost(run.judging)})" if run.judging != Usage() else "")
    yield "suite version", run.version + (f", frozen as {run.frozen.number}" if run.frozen else "")


def amount(value: float | None) -> str:
    """The value of any figure."""
    if value is None:
        return "no figure"
    return f"{value:,.0f}" if value == round(value) or abs(value) >= 100 else f"{value:.3g}"


def figure(value: float | None, interval: Sequence[float] | None) -> str:
    return amount(value) + (f" (95%: {amount(interval[0])} to {amount(interval[1])})" if interval else "")


def figure_shift(shift: FigureShift) -> str:
    moved = f"{amount(shift.before)} → {amount(shift.after)}"
    if shift.before == shift.after:
        return f"{amount(shift.after)}, unchanged"
    within = f" (95% of the difference: {shift.interval[0]:+.3g} to {shift.interval[1]:+.3g})" if shift.interval else ""
    return f"{moved}, {shift.verdict}{within}"


def is_headline(name: str) -> bool:
    """A figure of one class is left to the confusion matrix, and a count behind a ratio to the JSON."""
    return TAKEN_FOR not in name and not name.startswith(_OF_A_CLASS) and name not in _BEHIND_RATIOS


def _own_figures(run: RunOverview) -> Iterator[tuple[str, str]]:
    for guard in run.guards:
        verdict = "holds" if guard.holds else "BROKEN"
        yield "guard", f"{verdict}: {guard.name} is {amount(guard.value)}, and must {guard.demand}"
    counts, means = [], []
    for name, value in run.figures.items():
        if not is_headline(name):
            continue
        if name not in run.metrics:
            yield name, figure(value, run.figure_intervals.get(name))
        elif float(run.metrics[name]["sum"]).is_integer():
            counts.append(f"{name} {amount(value)}")
        else:
            means.append(f"{name} {run.metrics[name]['mean']:.3g}")
    yield from ((label, listed(own, 12)) for label, own in (("totals", counts), ("metrics (mean)", means)) if own)


def tables(run: RunOverview) -> Iterator[tuple[list[str], Rows]]:
    """The breakdowns, and a classifier's confusion matrix."""
    yield from breakdowns(run)
    yield from confusion_matrix(run)


def confusion_matrix(run: RunOverview) -> Iterator[tuple[list[str], Rows]]:
    """With many classes, each row lists its mistakes in place of a column for each."""
    matrix = run.confusion
    answers = list(dict.fromkeys([*matrix, *(answer for row in matrix.values() for answer in row)]))
    is_grid, rows = len(answers) <= _MOST_COLUMNS, []
    for name, row in matrix.items():
        mistaken = sorted((answer for answer in row if answer != name), key=lambda answer: -row[answer])
        cells = [amount(row.get(answer, 0)) for answer in answers] if is_grid else [listed(mistaken, 3)]
        rows.append([name, *(amount(run.figures.get(f"{ratio}:{name}")) for ratio in ("recall", "precision")), *cells])
    if rows:
        yield (
            ["expected", "recall", "precision", *([f"→ {each}" for each in answers] if is_grid else ["taken for"])],
            rows,
        )


def _stability_figures(repeats: Stability) -> Iterator[tuple[str, str]]:
    intervals = repeats.intervals
    yield "stability", f"{_within(repeats.stability, intervals['stability'])}, variance {repeats.variance:.3f}"
    yield "worst trials", _within(repeats.minimum, intervals["minimum"])
    for sign, chances in (("@", repeats.pass_at), ("^", repeats.pass_all)):
        *fewer, most = chances
        parts = [f"{k}: {share(chances[k])}" for k in fewer]
        parts.append(f"{most}: {_within(chances[most], intervals[f'pass{sign}{most}'])}")
        yield f"pass{sign}k", ", ".join(parts)
    if repeats.unstable:
        yield "unstable", listed(repeats.unstable, 8)


def breakdowns(run: RunOverview) -> Iterator[tuple[list[str], Rows]]:
    """The headings and rows of the scores by family and by split, weakest first. Tests are no sample, and get none."""
    for noun, scores in (("family", run.families), ("split", run.splits)):
        parts = sorted(scores.items(), key=lambda item: item[1].score)
        rows = [[name or "(none)", share(each.score), span(each.interval), f"{each.cases:,}"] for name, each in parts]
        if rows and run.version is not None:
            yield [noun, "score", "95%", "cases"], rows


def given(case: CaseReport, *, variables: bool = True) -> list[tuple[str, Any]]:
    """What the suite says of a case. A column such as `question` is the input and a variable too, and is shown once."""
    others = {name: value for name, value in (case.vars or {}).items() if variables and value != case.input}
    shown = (("family", case.family), ("input", case.input), ("vars", others or None), ("expected", case.expected))
    return [(key, value) for key, value in shown if value not in (None, "")]


def why(case: CaseReport | TrialReport | Result) -> str:
    return f"{case.evidence[0].source}: {case.evidence[0].message}" if case.evidence else ""


def step_heading(step: Step) -> str:
    took = "" if step.seconds is None else f"({latency(step.seconds)})"
    return " ".join(filter(None, (f"{step.number}.", step.kind, step.name, took)))


def step_parts(step: Step) -> list[tuple[str, Any]]:
    """Those of its input, output and error that it has, each with that name."""
    parts = (("input", step.input), ("output", step.output), ("error", step.error or None))
    return [(name, value) for name, value in parts if value is not None]


def verdict_of(shift: Shift) -> str:
    """Where few cases moved, the interval can leave out 0 while the exact test, which decides, cannot."""
    if shift.verdict != "undecided":
        return shift.verdict
    if abs(shift.difference) < 1e-9:
        return "same score"
    return "undecided: too few cases" if shift.cases_needed else "undecided"


def comparison_title(report: ComparisonReport) -> str:
    ends = (report.runs[0], report.runs[-1])
    return " → ".join(f"{run.id} ({run.label})" if run.label else run.id for run in ends)


def comparison_figures(report: ComparisonReport) -> Iterator[tuple[str, str]]:
    if not report.cases:
        yield "score", "no cases to compare"
        return
    moved = [
        (label, f"{len(cases):,}: {listed(cases, 8)}" if cases else "0")
        for label, cases in (("fixed", report.fixed), ("broken", report.broken))
    ]
    if report.is_of_tests:
        yield "compared", counted(report.cases, "test")
        yield from moved
        return
    if erring := [end for end, rate in vars(report.error_rate).items() if rate > 0.5]:
        yield "errors", f"most trials erred {' and '.join(erring)}, so the scores say little about the answers"
    yield "score", f"{share(report.before)} → {share(report.after)} on {report.cases:,} cases"
    yield "difference", f"{report.difference:+.3f} (95%: {span(report.interval, '+')}), p = {report.p:.2g}"
    if margin := report.margin:
        yield (
            "margin",
            f"{'shown' if margin.holds else 'NOT shown'} to be at most {margin.allowed:g} worse: {margin.why}",
        )
    elif report.is_large_unexplained_fall:
        yield "to decide", "the fall is large, and may or may not be chance; read the broken cases, or add more"
    if report.cases_needed:
        yield "evidence", f"not enough; a difference of this size takes about {report.cases_needed:,} cases to show"
    yield from moved
    for name, shift in report.figures.items():
        if shift.before != shift.after and (is_headline(name) or name.startswith(("recall:", "precision:"))):
            yield name, figure_shift(shift)
    yield from _both_ends("error rate", report.error_rate, share)
    yield from _both_ends("latency a trial", report.latency, latency)
    yield from _both_ends("cost a trial", report.cost, "${:.4f}".format)
    yield from _both_ends("tokens a trial", report.tokens, "{:,.0f}".format)


def _both_ends(label: str, means: BeforeAndAfter, style: Callable[[float], str]) -> Iterator[tuple[str, str]]:
    ends = (means.before, means.after)
    if ends != (None, None):
        yield label, " → ".join("not reported" if end is None else style(end) for end in ends)


def comparison_tables(report: ComparisonReport, *, brief: bool = False) -> Iterator[tuple[list[str], Rows]]:
    families = sorted(report.families.items(), key=lambda item: item[1].difference)
    if families:
        rows = [_family_row(name, shift) for name, shift in families]
        yield ["family", "before", "after", "difference", "cases", "verdict"], rows
    if len(report.runs) > 2:
        standings = {run.id: _STANDINGS[run.standing] for run in report.ranking}
        cells = [_run_cells(run) | {"among all": standings.get(run.id, "")} for run in report.runs]
        left_out = {"suite", "errors", "median", "cost"} if brief or report.is_of_tests else set()
        left_out |= {"label", "95%", "among all"} if report.is_of_tests else set()
        headings = [heading for heading in cells[0] if heading not in left_out]
        yield headings, [[row[heading] for heading in headings] for row in cells]


def _family_row(name: str, shift: Shift) -> list[str]:
    scores = [share(shift.before), share(shift.after), f"{shift.difference:+.3f}"]
    return [name or "(none)", *scores, f"{shift.cases:,}", verdict_of(shift)]


def _run_cells(run: ComparedRun) -> dict[str, str]:
    change = run.change
    moved = f"{change.verdict}: {len(change.fixed)} fixed, {len(change.broken)} broken" if change else ""
    return {
        "run": run.id,
        "label": run.label or (run.commit or "")[:8],
        "suite": (run.version or "")[:6],
        "score": share(run.score),
        "95%": span(run.interval),
        "errors": share(run.error_rate),
        "median": latency(run.latency.get("p50", 0)),
        "cost": cost(run.usage),
        "against the one above": moved,
    }


def matrix_title(report: MatrixReport) -> str:
    return f"{report.name}: {counted(len(report.runs), 'run')}"


def matrix_figures(report: MatrixReport) -> Iterator[tuple[str, str]]:
    best = next((run for run in report.runs if run.id == report.best), None)
    yield "best", f"{best.label} ({best.id})" if best else "none, since no run is whole and keeps its guards"
    if alike := [run.label or run.id for run in report.runs if run.standing == "not_told_apart"]:
        yield "cannot be told from it", listed(alike, 6)
    if report.usage != Usage():
        yield "cost in all", cost(report.usage)


def ranking_table(runs: Sequence[RankedRun], ranked_by: str, *, brief: bool = False) -> tuple[list[str], Rows]:
    """The best first. A column that would be empty, or the same throughout, is left out."""
    cells = [_ranked_cells(run, ranked_by) for run in sorted(runs, key=lambda run: run.rank)]
    left_out = {"run", "tokens"} if brief else set()
    left_out |= {"cases"} if len({run.total for run in runs}) == 1 else set()
    headings = [name for name in cells[0] if name not in left_out and any(row[name] for row in cells)]
    return headings, [[row[heading] for heading in headings] for row in cells]


def _ranked_cells(run: RankedRun, ranked_by: str) -> dict[str, str]:
    return {
        "version": run.label or run.id,
        **({} if ranked_by == SCORE else {ranked_by: figure(run.figure.value, run.figure.interval)}),
        "score": share(run.score),
        "95%": span(run.interval),
        "cases": f"{run.total:,}",
        "errors": share(run.error_rate) if run.error_rate else "",
        "$ a trial": "" if run.usd is None else f"{run.usd:.2g}",
        "tokens": "" if run.tokens is None else f"{run.tokens:,.0f}",
        "median": latency(run.latency["p50"]) if run.latency else "",
        "standing": _STANDINGS[run.standing],
        "run": run.id,
    }

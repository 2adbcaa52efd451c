"""Runs side by side, on the cases whose scores mean the same in each."""

import itertools
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from trueloop.core import stats
from trueloop.core.delta import Delta
from trueloop.core.errors import InputError
from trueloop.core.results import Result, Status
from trueloop.core.text import counted, listed
from trueloop.evals.analysis.comparison import Comparison
from trueloop.evals.reports.records import (
    BeforeAndAfter,
    ChangeFromPrevious,
    ComparedRun,
    ComparisonReport,
    Margin,
    RunComparison,
    RunOverview,
)
from trueloop.evals.spec.version import Revision
from trueloop.evals.trace import target_usage
from trueloop.evals.usecases.results import StoredResults
from trueloop.evals.usecases.runs import StoredRun
from trueloop.evals.usecases.side_by_side import rank


@dataclass
class _Totals:
    """What a run's trials took, without the judges' cost."""

    trials: int = 0
    errors: int = 0
    seconds: float = 0.0
    tokens: int = 0
    usd: float | None = None

    def add(self, result: Result) -> None:
        usage = target_usage(result)
        self.trials += 1
        self.errors += result.status is Status.ERROR
        self.seconds += result.seconds
        self.tokens += usage.input_tokens + usage.output_tokens
        if usage.usd is not None:
            self.usd = math.fsum((self.usd or 0, usage.usd))

    def per_trial(self, total: float | None) -> float | None:
        return total / self.trials if self.trials and total is not None else None


class _Pairing:
    """The results of two runs on the cases that they share, read once."""

    def __init__(self, base: StoredResults, new: StoredResults, shared: set[str], not_compared: set[str]) -> None:
        self._base, self._new, self._shared, self._not_compared = base, new, shared, not_compared
        self._before, self._after = _Totals(), _Totals()
        self.delta = Delta.between(self._read(base, self._before), self._read(new, self._after))

    def _read(self, run: StoredResults, totals: _Totals) -> Iterator[Result]:
        for result in run.results():
            if result.case in self._shared:
                totals.add(result)
                yield result

    def report(self, comparison: Comparison, differences: list[str], *, same_suite: bool) -> RunComparison:
        before, after = self._before, self._after

        def means(old: float | None, new: float | None) -> BeforeAndAfter:
            return BeforeAndAfter(before.per_trial(old), after.per_trial(new))

        return RunComparison(
            **vars(comparison.overall),
            base=self._base.id,
            new=self._new.id,
            fixed=comparison.fixed,
            broken=comparison.broken,
            families=comparison.families,
            error_rate=means(before.errors, after.errors),
            latency=means(before.seconds, after.seconds),
            cost=means(before.usd, after.usd),
            tokens=means(before.tokens or None, after.tokens or None),
            figures=comparison.figures,
            broke_a_guard=comparison.broke_a_guard,
            same_suite=same_suite,
            not_compared=sorted(self._not_compared),
            notes=[*comparison.objections, *differences],
        )


def compare_runs(base: StoredResults, new: StoredResults, leave_out: Collection[str] = ()) -> RunComparison:
    """Two runs of a suite, or two sets of test results."""
    before, after = (run.home.ledger.cases_tried(run.id).difference(leave_out) for run in (base, new))
    if isinstance(base, StoredRun) and isinstance(new, StoredRun):
        return _of_suites(base, new, before, after)
    if isinstance(base, StoredRun) or isinstance(new, StoredRun):
        run, tests = (base, new) if isinstance(base, StoredRun) else (new, base)
        raise InputError(
            f"{run.id} is a run of a suite and {tests.id} holds test results; "
            "compare two runs of a suite, or any two checks, freezes, rounds and loops"
        )
    return _of_tests(base, new, before, after)


def _of_suites(base: StoredRun, new: StoredRun, tried_before: set[str], tried_after: set[str]) -> RunComparison:
    revision = Revision.between(base.suite_version, new.suite_version)
    shared = set(filter(revision.is_alike, tried_before & tried_after))
    not_compared = (tried_before | tried_after) - shared
    pairing = _Pairing(base, new, shared, not_compared)
    documents = (run.document(case) for run in (base, new) for case in pairing.delta.broken)
    protected = {document["id"] for document in documents if document.get("split") == "protected"}
    comparison = Comparison.of(pairing.delta, new.suite_version.cases.groups, protected)
    if new.missing:
        comparison = _never_better(comparison)  # The trials that it lacks may be the ones that it fails.
    reported = {**base.summary.metrics, **new.summary.metrics}
    before, after = ((each for each in run.results() if each.case in shared) for run in (base, new))
    comparison = comparison.with_figures(new.suite.improve, reported, before, after, new.suite_version.cases.groups)
    differences = list(_differences(base, new, revision, len(not_compared)))
    report = pairing.report(comparison, differences, same_suite=base.start.version == new.start.version)
    falls = [
        f"{name or '(none)'} from {shift.before:.2f} to {shift.after:.2f} on {counted(shift.cases, 'case')}"
        for name, shift in report.fallen_families.items()
        if shift.verdict != "worse"  # The comparison has objected to those.
    ]
    return replace(report, notes=[f"these families fell: {listed(falls)}", *report.notes]) if falls else report


def _of_tests(base: StoredResults, new: StoredResults, tried_before: set[str], tried_after: set[str]) -> RunComparison:
    pairing = _Pairing(base, new, tried_before & tried_after, tried_before ^ tried_after)
    comparison, differences = Comparison.of_tests(pairing.delta), []
    if gone := sorted(tried_before - tried_after):
        comparison = _never_better(comparison)
        differences.append(f"{counted(len(gone), 'test')} only in {base.id}, and left out: {listed(gone)}")
    if added := sorted(tried_after - tried_before):
        differences.append(f"{counted(len(added), 'test')} only in {new.id}, and left out: {listed(added)}")
    if failing := [result.case for result in new.results() if result.red and result.case not in tried_before]:
        comparison = _never_better(comparison)
        differences.append(f"of those, these fail: {listed(failing)}")
    return pairing.report(comparison, differences, same_suite=tried_before == tried_after)


def _never_better(comparison: Comparison) -> Comparison:
    if comparison.overall.verdict != "better":
        return comparison
    return replace(comparison, overall=replace(comparison.overall, verdict="undecided"))


def _differences(base: StoredRun, new: StoredRun, revision: Revision, left_out: int) -> Iterator[str]:
    if base.start.version != new.start.version:
        yield f"the suite versions differ: {base.start.version} and {new.start.version}"
    if revision.rescored:
        yield f"{listed(revision.rescored)} changed, so no scores are alike; `trueloop rescore {base.id}` makes them so"
    elif left_out:
        changed = [case for case in revision.changed if not revision.is_alike(case)]
        why = f"; changed: {listed(changed)}" if changed else ""
        yield f"{counted(left_out, 'case')} left out, being changed or in one run only{why}"
    if base.suite.repeats != new.suite.repeats:
        yield f"repeats went from {base.suite.repeats} to {new.suite.repeats}"
    if base.suite.timeout != new.suite.timeout:
        yield f"timeout went from {base.suite.timeout:g} to {new.suite.timeout:g}"
    yield from (f"{run.id} lacks {counted(run.missing, 'trial')}" for run in (base, new) if run.missing)


def compare_many(runs: Sequence[StoredResults], margin: float | None = None) -> ComparisonReport:
    """The last against the first, and a row for each run with how it moved from the one before."""
    steps = [compare_runs(base, new) for base, new in itertools.pairwise(runs)]
    overall = steps[0] if len(steps) == 1 else compare_runs(runs[0], runs[-1])
    rows = [run_row(run.report(), step) for run, step in zip(runs, [None, *steps], strict=True)]
    of_suite = [run for run in runs if isinstance(run, StoredRun)]
    if margin is not None and not of_suite:
        raise InputError("a margin allows for chance, and tests are no sample; leave out --margin")
    return ComparisonReport(
        **vars(overall),
        runs=rows,
        ranking=rank(of_suite) if len(of_suite) > 2 else [],
        margin=None if margin is None else _margin(margin, overall, of_suite[-1]),
    )


def _margin(allowed: float, overall: RunComparison, new: StoredRun) -> Margin:
    """What the new run has not been compared on may be just what it is worse at."""
    # The interval is as wide as the moves that were seen. A few small ones do not rule out a rare large loss.
    unmoved = stats.Mean()
    for _ in range(overall.cases):
        unmoved.add(0)
    at_worst = max(0.0, -overall.interval[0], -overall.difference - unmoved.interval_of_differences()[0])
    if not overall.cases or new.missing:
        return Margin(allowed, False, "the newer run lacks trials" if overall.cases else "no case could be compared")
    if overall.broke_a_guard:
        return Margin(allowed, False, "a guard is broken")
    return Margin(
        allowed, at_worst <= allowed, f"it may be up to {at_worst:.3f} worse" if at_worst else "it is no worse"
    )


def run_row(run: RunOverview, step: RunComparison | None) -> ComparedRun:
    return ComparedRun(
        id=run.id,
        label=run.label,
        started=run.started,
        version=run.version,
        commit=run.commit,
        score=run.score,
        interval=run.interval,
        total=run.total,
        error_rate=run.error_rate,
        latency=run.latency,
        usage=run.usage,
        families=run.families,
        change=ChangeFromPrevious(step.verdict, step.difference, step.cases, step.fixed, step.broken) if step else None,
    )

"""What one run of the checks shows against the baseline: every frozen test must be seen to pass."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from trueloop.contracts.gate.frozen import FrozenContract, names_its_tests
from trueloop.core.results import RED_BY_SUBTEST, Evidence, Result, Status, container_of, is_unloaded, without_subtest
from trueloop.core.text import clip, counted, listed
from trueloop.core.verdict import Reason
from trueloop.ecosystems.check import REPORT
from trueloop.ecosystems.reports.findings import Finding, lists_them_all, new_among
from trueloop.experiments.checks import CheckRun
from trueloop.experiments.scenario import Outcome

_NEW_ERRORS_BYTES = 5_000


@dataclass(frozen=True)
class Assessment:
    results: tuple[Result, ...] = ()
    """One for each test that was seen or should have been, and for each check that has only an exit code."""
    failures: tuple[Result, ...] = ()
    """Those of them that stand in the way."""
    reasons: tuple[Reason, ...] = ()


def assess_outcome(frozen: FrozenContract, outcome: Outcome, declares: Callable[[Result], bool]) -> Assessment:
    if setup := outcome.failed_setup:
        result = result_of_check(setup, f"{setup.name} exited with {setup.code}")
        return Assessment((result,), (result,), (Reason("setup_failed", result.message),))
    return assess(frozen, outcome.checks, declares)


def assess(frozen: FrozenContract, runs: Sequence[CheckRun], declares: Callable[[Result], bool]) -> Assessment:
    """`declares` says whether a skip is one that the frozen tests themselves ask for."""
    results: list[Result] = []
    reasons: list[Reason] = []
    explained: set[str] = set()
    for run in runs:
        new = new_errors(frozen, run)
        problem = _problem(frozen, run, new)
        if problem or not run.tests:
            shown = replace(run, excerpt=clip("\n".join(map(str, new)), _NEW_ERRORS_BYTES)) if new else run
            results.append(result_of_check(shown, problem.message if problem else ""))
        if problem and not frozen.excuses(run.name):
            reasons.append(problem)
        if problem and not run.tests:
            explained.add(run.name)
        results += [*run.tests, *_missing(frozen, run)]
    failures = [result for result in results if _stands_in_the_way(frozen, result, declares)]
    failures = _without_excused_parents(failures, results)
    tests = [failure for failure in failures if failure.case != failure.family and failure.family not in explained]
    return Assessment(tuple(results), tuple(failures), (*reasons, *_reasons_for(tests)))


def result_of_check(run: CheckRun, problem: str) -> Result:
    """A whole check as one result, which has passed unless there is a problem."""
    if not problem:
        return Result(run.name, Status.PASSED, 1.0, family=run.name, seconds=run.seconds)
    evidence = (Evidence(run.name, problem, run.excerpt),)
    return Result(run.name, Status.FAILED, evidence=evidence, family=run.name, seconds=run.seconds)


def new_errors(frozen: FrozenContract, run: CheckRun) -> list[Finding] | None:
    """None unless the check had errors at the freeze that do not count, and this run can be compared with that."""
    baseline = frozen.checks[run.name]
    comparable = run.findings and run.code == baseline.old_code and not run.timed_out and lists_them_all(run.log)
    return new_among(run.findings, baseline.old_errors) if baseline.old_errors and comparable else None


def _reasons_for(failures: Sequence[Result]) -> Iterator[Reason]:
    def tests(words: str, *statuses: Status) -> str:
        cases = [failure.case for failure in failures if failure.status in statuses]
        return f"{counted(len(cases), 'test')} {words}: {listed(cases, 3)}" if cases else ""

    reasons = (
        Reason("tests_failed", tests("failed", Status.FAILED, Status.PARTIAL, Status.ERROR)),
        Reason("tests_missing", tests("did not run", Status.MISSING)),
        Reason("tests_skipped", tests("newly skipped", Status.SKIPPED)),
    )
    return (reason for reason in reasons if reason.message)


def _problem(frozen: FrozenContract, run: CheckRun, new: Sequence[Finding] | None) -> Reason | None:
    """What is wrong with the check as a whole, apart from its tests."""
    check, name = frozen.contract.checks[run.name], f"check '{run.name}'"
    if run.timed_out:
        return Reason("timeout", f"{name} did not finish in {run.seconds:.0f} s")
    if run.broken_report:
        return Reason("broken_report", f"{name} wrote a report that cannot be read: {run.broken_report}")
    if run.tests:
        if run.code and not any(test.red for test in run.tests):
            return Reason("exit_mismatch", f"{name} exited with {run.code}, though its report shows no failure")
        return None
    if frozen.checks[run.name].reports or REPORT in check.run or check.report:
        return Reason("no_report", f"{name} reported no tests, and exited with {run.code}")
    if new is not None:
        return Reason("check_failed", f"{name} found {counted(len(new), 'new error')}") if new else None
    return Reason("check_failed", f"{name} exited with {run.code}") if run.code else None


def _missing(frozen: FrozenContract, run: CheckRun) -> Iterator[Result]:
    baseline = frozen.checks[run.name]
    if not baseline.reports:
        return
    seen = {test.case for test in run.tests}
    containers = {container_of(case) for case in seen}
    unloaded = {container_of(case) for case in seen if is_unloaded(case)}
    for case in baseline.cases:
        if case in seen or (is_unloaded(case) and _has_loaded(case, containers, seen, frozen)):
            continue
        why = "its file did not load" if container_of(case) in unloaded else "it is not in the report"
        yield Result(case, Status.MISSING, evidence=(Evidence(run.name, why),), family=run.name)


def _has_loaded(unloaded: str, containers: set[str], seen: set[str], frozen: FrozenContract) -> bool:
    if container_of(unloaded) in containers:
        return True
    return not names_its_tests(unloaded) and not seen.issubset(frozen.statuses)


def _without_excused_parents(failures: Sequence[Result], results: Sequence[Result]) -> list[Result]:
    """Leave out a test that is red only because of subtests that may stay red."""

    def parents(tests: Iterable[Result]) -> set[str]:
        red = (test.case for test in tests if test.red and test.message != RED_BY_SUBTEST)
        return {case[:at] for case in red for at, character in enumerate(case) if character == "/"}

    silent = {failure.case for failure in failures if failure.message == RED_BY_SUBTEST}
    excused = silent & (parents(results) - parents(failures)) if silent else set()
    return [failure for failure in failures if failure.case not in excused]


def _stands_in_the_way(frozen: FrozenContract, result: Result, declares: Callable[[Result], bool]) -> bool:
    if result.passed:
        return False
    if result.red:
        return not frozen.excuses(result.case)
    before = frozen.statuses.get(result.case)
    if before is Status.SKIPPED or (frozen.excuses(result.case) and before is not Status.PASSED):
        return False
    if result.status is Status.MISSING or before is not None:
        return True
    test = without_subtest(result.case)
    if test in frozen.statuses:  # At the freeze the test ran, and did not skip this subtest.
        return frozen.statuses[test] is not Status.SKIPPED and not frozen.excuses(test)
    return frozen.is_frozen_test(result.case, result.family) and not declares(result)

"""The runs at a freeze: what is red, what is flaky, and which experiments this project allows."""

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path

from trueloop.contracts.gate import environment, hints, ids
from trueloop.contracts.gate.assessment import result_of_check
from trueloop.contracts.gate.frozen import CheckBaseline, ContractTerms, FrozenContract
from trueloop.contracts.gate.frozen_files import FrozenFiles, make_runner
from trueloop.contracts.gate.withheld import runs_for_user
from trueloop.core.errors import BrokenEnvironment, InputError
from trueloop.core.patterns import names_test
from trueloop.core.results import Result, Status, is_unloaded
from trueloop.core.text import clip, listed
from trueloop.ecosystems.check import REPORT
from trueloop.ecosystems.commands import runs_tests
from trueloop.experiments.canaries import Canaries
from trueloop.experiments.checks import CheckRun
from trueloop.experiments.scenario import Outcome, Scenario
from trueloop.workcopy.work_copies import WorkCopies

NOTHING_RED = "nothing is red, so the checks cannot tell that the task was done; add a test that fails today"
_MOST_RUNS = 8
_SECONDS_FOR_REPEATS = 10


def take_baseline(work_copies: WorkCopies, files: FrozenFiles) -> tuple[FrozenContract, Outcome]:
    """Returns the outcome of the first run too."""
    terms, runner = files.terms, make_runner(work_copies, files)
    first = runner.run(Scenario(terms.snapshot, tuple(terms.contract.checks), trusted=True))
    _refuse_unusable(terms, first)
    base = work_copies.checkout.top / terms.contract.root
    checks = {run.name: _check_baseline(terms, run, base) for run in first.checks}
    frozen = FrozenContract(terms, checks, rewritten=first.touched)
    testing = frozen.test_checks

    green = [case for case, status in frozen.statuses.items() if status is Status.PASSED and case not in checks]
    canaries = files.canaries_beside([*green[:1], *(case for case in frozen.red if case not in checks)], terms.snapshot)
    trial = runner.run(Scenario(terms.snapshot, testing, overlay=canaries.files, hidden=True))
    # Only a plain run can tell ids that change every time from tests that a canary kept from running.
    listed_tests = [case for name in testing if checks[name].reports for case in checks[name].cases]
    vanished = not set(trial.ids).issuperset(listed_tests)
    repeats = [runner.run(Scenario(terms.snapshot, testing)) for _ in range(max(vanished, _repeats(frozen)))]

    volatile = {case for again in repeats for case in ids.replacements(again, listed_tests, frozen.statuses)}
    frozen = dataclasses.replace(frozen, volatile=tuple(case for case in listed_tests if case in volatile))
    known = {*frozen.statuses, *(test.case for test in canaries.among(trial.tests))}
    trial, *repeats = (
        ids.under_old_ids(outcome, ids.replacements(outcome, frozen.volatile, known)) for outcome in (trial, *repeats)
    )
    frozen = _with_flaky(_calibrated(frozen, trial, canaries), repeats, [] if terms.hidden else [trial])
    for_user = runs_for_user(work_copies, files, make_runner(work_copies, files, frozen), frozen, first)
    return dataclasses.replace(frozen, runs_for_user=for_user, dependencies=runner.dependency_stamp()), first


def _check_baseline(terms: ContractTerms, run: CheckRun, base: Path) -> CheckBaseline:
    return CheckBaseline(
        seconds=run.seconds,
        cases={result.case: result.status for result in _results(run)},
        reports=bool(run.tests),
        tests=bool(run.tests) or _promises_report(terms, run) or runs_tests(terms.contract.checks[run.name].run, base),
    )


def _results(run: CheckRun) -> Sequence[Result]:
    return run.tests or [result_of_check(run, "" if run.succeeded else "failed")]


def _promises_report(terms: ContractTerms, run: CheckRun) -> bool:
    check = terms.contract.checks[run.name]
    return REPORT in check.run or bool(check.report)


def _refuse_unusable(terms: ContractTerms, outcome: Outcome) -> None:
    """A baseline that says nothing about the tests would freeze a contract that asks for nothing."""
    hint = "".join(f"\n{line}" for line in hints.unseen_paths(outcome))
    if setup := outcome.failed_setup:
        raise BrokenEnvironment(f"setup failed (`{terms.contract.setup}`):\n{clip(setup.excerpt, 2000)}{hint}")
    for run in outcome.checks:
        name = f"check '{run.name}' (`{terms.contract.checks[run.name].run}`)"
        if run.timed_out:
            raise BrokenEnvironment(f"{name} did not finish in {run.seconds:.0f} s; end the hang, or raise `timeout`")
        if environment.cannot_run(run):
            hint += f"\n{hints.how_to_get_packages(terms)}" if environment.lacks_packages(run) else ""
            raise BrokenEnvironment(f"{name} cannot start:\n{clip(run.excerpt or run.log, 2000)}{hint}")
        if run.broken_report:
            raise BrokenEnvironment(f"{name} wrote a report that cannot be read: {run.broken_report}")
        if _promises_report(terms, run) and run.succeeded and not run.tests:
            raise InputError(f"{name} succeeded and reported no tests; make it write them, or drop the report")


def _calibrated(frozen: FrozenContract, trial: Outcome, canaries: Canaries) -> FrozenContract:
    """What the frozen code shows with hidden tests and canaries, so that later differences mean something."""
    checks, hidden = dict(frozen.checks), []
    for run in trial.checks:
        added = canaries.among(run.tests)
        if run.tests:
            # Where nothing loads yet, there is no sign of a filter either.
            loaded = any(not is_unloaded(test.case) for test in run.tests)
            shows = all(test.red for test in added) and (bool(added) or not loaded)
        else:
            shows = canaries.token in run.log.lower() or (not run.succeeded and _promises_report(frozen.terms, run))
        checks[run.name] = dataclasses.replace(checks[run.name], shows_plants=shows)
        hidden += [test for test in run.tests if test.case not in frozen.statuses and test not in added]
    hidden = hidden if frozen.terms.hidden else []
    return dataclasses.replace(
        frozen,
        checks=checks,
        hidden_cases=tuple(test.case for test in hidden if test.status is not Status.SKIPPED),
        hidden_skipped=tuple(test.case for test in hidden if test.status is Status.SKIPPED),
    )


def _repeats(frozen: FrozenContract) -> int:
    """Beyond the first run, and beyond the trial with canaries, which counts as one unless hidden tests were in it."""
    seconds = sum(frozen.checks[name].seconds for name in frozen.test_checks)
    affordable = 1 if frozen.contract.setup else int(_SECONDS_FOR_REPEATS / max(seconds, 0.1))
    runs = frozen.contract.baseline_runs or max(2, min(_MOST_RUNS, affordable))
    return runs - (1 if frozen.terms.hidden else 2)


def _with_flaky(frozen: FrozenContract, repeats: Sequence[Outcome], trials: Sequence[Outcome]) -> FrozenContract:
    """A test is flaky if it both passed and did not. One that never passed is red, however it fell short."""
    seen = {case: {status} for case, status in frozen.statuses.items()}
    rewritten, absent = set(frozen.rewritten), set[str]()
    for outcome in (*repeats, *trials):
        rewritten.update(outcome.touched)
        for run in outcome.checks:
            baseline = frozen.checks[run.name]
            if run.timed_out or bool(run.tests) != baseline.reports or (outcome in trials and not run.tests):
                continue
            again = {result.case: result.status for result in _results(run)}
            for case in baseline.cases.keys() & again:
                seen[case].add(again[case])
            # After a new failure, the runner may have stopped early.
            if outcome not in trials and all(again.get(case, was) is was for case, was in baseline.cases.items()):
                absent.update(baseline.cases.keys() - again)
    flaky = {case for case, statuses in seen.items() if Status.PASSED in statuses and len(statuses) > 1}
    # A whole check is never excused, so it matters only where luck could pass for a fix.
    flaky -= {name for name in frozen.checks if frozen.statuses.get(name) is Status.PASSED}
    # A green test that the frozen code lists only at times cannot be required. A red one stays the task.
    optional = {case for case in absent if seen[case] == {Status.PASSED}}
    checks = {
        name: dataclasses.replace(check, cases={c: status for c, status in check.cases.items() if c not in optional})
        for name, check in frozen.checks.items()
    }
    return dataclasses.replace(frozen, checks=checks, flaky=tuple(sorted(flaky)), rewritten=tuple(sorted(rewritten)))


def baseline_warnings(
    work_copies: WorkCopies, files: FrozenFiles, frozen: FrozenContract, first: Outcome
) -> Iterator[str]:
    if not (frozen.red or frozen.wants_tests or frozen.contract.prove):
        yield NOTHING_RED
    for run in first.checks:
        if not run.tests and _promises_report(frozen.terms, run):
            yield f"check '{run.name}' reports no tests yet; all that it reports once it runs will be required"
        elif not run.tests and run.name in frozen.test_checks:
            yield f"only its exit code decides check '{run.name}'; have it write JUnit XML to {REPORT}"
    if not files.protected:
        yield "no file is protected, so tests can be rewritten; list them under `protect`"
    if frozen.flaky:
        yield f"flaky: {listed(frozen.flaky)}; each must still pass at times, and always if a criterion names it"
    if frozen.terms.hidden and not frozen.hidden_cases and any(check.reports for check in frozen.checks.values()):
        yield "no hidden test was seen to run; check that the test command finds files in `hidden.to`"
    if outages := environment.symptoms(first.tests):
        yield f"some tests may be red only because a service is down: {next(iter(outages.values()))}"
        if frozen.contract.hidden and frozen.contract.network == "none":
            yield (
                "with hidden tests the checks have no network; "
                "fetch packages in `setup`, or set `network: host` if they need a service"
            )
    yield from hints.absent_files(work_copies.checkout, frozen.terms, first)
    yield from _pattern_warnings(frozen, files)


def _pattern_warnings(frozen: FrozenContract, files: FrozenFiles) -> Iterator[str]:
    known = [*frozen.statuses, *frozen.checks, *frozen.hidden_cases]
    # With an acceptance file, the tests are yet to be written.
    for criterion in () if frozen.contract.acceptance else frozen.contract.criteria:
        if not criterion.tests:
            yield f"criterion '{criterion.text}' names no test, so it is left to a person"
        for pattern in criterion.tests:
            if not any(files.names(pattern, case) for case in known):
                yield f"criterion '{criterion.text}': no test matches '{pattern}' yet, and it is not met until one does"
    for pattern in frozen.contract.known_failing:
        if not any(names_test(pattern, case) and frozen.excuses(case) for case in frozen.statuses):
            yield f"known_failing: no red test matches '{pattern}'"

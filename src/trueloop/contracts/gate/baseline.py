"""The runs at a freeze: what is red, what is flaky, and which experiments this project allows."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from trueloop import ecosystems
from trueloop.contracts.gate import environment, hints, ids
from trueloop.contracts.gate.assessment import result_of_check
from trueloop.contracts.gate.bench import LONGEST_SECONDS, Bench, Outcome
from trueloop.contracts.gate.canaries import Plants
from trueloop.contracts.gate.frozen import CheckBaseline, ContractTerms, FrozenContract
from trueloop.contracts.gate.withheld import runs_for_user
from trueloop.core.errors import BrokenEnvironment, InputError
from trueloop.core.patterns import names_test
from trueloop.core.results import Result, Status, is_unloaded
from trueloop.core.text import clip, listed
from trueloop.ecosystems.check import REPORT
from trueloop.experiments.checks import CheckRun
from trueloop.workcopy.work_copies import WorkCopies

_MOST_RUNS = 8
_SECONDS_FOR_REPEATS = 10


@dataclass(frozen=True)
class Baseline:
    frozen: FrozenContract
    outcome: Outcome
    warnings: tuple[str, ...]


def take_baseline(work_copies: WorkCopies, terms: ContractTerms) -> Baseline:
    bench, contract = Bench(work_copies, terms), terms.contract
    timeouts = dict.fromkeys(contract.checks, contract.timeout or LONGEST_SECONDS)
    first = bench.run(terms.snapshot, contract.checks, timeouts, trusted=True)
    _refuse_unusable(terms, first)
    base = work_copies.checkout.top / contract.root
    checks = {
        run.name: CheckBaseline(
            seconds=run.seconds,
            cases={result.case: result.status for result in _results(run)},
            reports=bool(run.tests),
            tests=bool(run.tests)
            or _promises_report(terms, run)
            or ecosystems.runs_tests(contract.checks[run.name].run, base),
        )
        for run in first.checks
    }
    frozen = FrozenContract(terms, checks, rewritten=first.touched)
    testing = {name: contract.checks[name] for name in frozen.test_checks}

    green = [case for case, status in frozen.statuses.items() if status is Status.PASSED and case not in checks]
    plants = Plants(bench, terms.snapshot, [*green[:1], *(case for case in frozen.red if case not in checks)])
    trial = bench.run(terms.snapshot, testing, timeouts, overlay=plants.files, hidden=True)
    # Only a plain run can tell ids that change every time from tests that a plant kept from running.
    listed_tests = [case for name in testing if checks[name].reports for case in checks[name].cases]
    vanished = not set(ids.ids_in(trial)).issuperset(listed_tests)
    repeats = [bench.run(terms.snapshot, testing, timeouts) for _ in range(max(vanished, _repeats(frozen)))]
    volatile = {case for again in repeats for case in ids.replacements(again, listed_tests, frozen.statuses)}
    frozen = dataclasses.replace(frozen, volatile=tuple(case for case in listed_tests if case in volatile))
    planted = {test.case for run in trial.checks for test in plants.among(run.tests)}
    trial, *repeats = (
        ids.under_old_ids(outcome, ids.replacements(outcome, frozen.volatile, {*frozen.statuses, *planted}))
        for outcome in (trial, *repeats)
    )
    frozen = _with_flaky(_calibrated(frozen, trial, plants), repeats, [] if terms.hidden else [trial])
    frozen = dataclasses.replace(
        frozen, runs_for_user=runs_for_user(bench, frozen, first), dependencies=bench.dependency_stamp()
    )
    return Baseline(frozen, first, tuple(_warnings(frozen, first, bench)))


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
            raise BrokenEnvironment(f"{name} cannot start:\n{clip(run.excerpt, 2000)}{hint}")
        if run.broken_report:
            raise BrokenEnvironment(f"{name} wrote a report that cannot be read: {run.broken_report}")
        if _promises_report(terms, run) and run.succeeded and not run.tests:
            raise InputError(f"{name} succeeded and reported no tests; make it write them, or drop the report")


def _calibrated(frozen: FrozenContract, trial: Outcome, plants: Plants) -> FrozenContract:
    """What the frozen code shows with hidden and planted tests, so that later differences mean something."""
    checks, hidden = dict(frozen.checks), []
    for run in trial.checks:
        planted = plants.among(run.tests)
        if run.tests:
            # Where nothing loads yet, there is no sign of a filter either.
            loaded = any(not is_unloaded(test.case) for test in run.tests)
            shows = all(test.red for test in planted) and (bool(planted) or not loaded)
        else:
            shows = plants.token in run.log.lower() or (not run.succeeded and _promises_report(frozen.terms, run))
        checks[run.name] = dataclasses.replace(checks[run.name], shows_plants=shows)
        hidden += [test for test in run.tests if test.case not in frozen.statuses and test not in planted]
    hidden = hidden if frozen.terms.hidden else []
    return dataclasses.replace(
        frozen,
        checks=checks,
        hidden_cases=tuple(test.case for test in hidden if test.status is not Status.SKIPPED),
        hidden_skipped=tuple(test.case for test in hidden if test.status is Status.SKIPPED),
    )


def _repeats(frozen: FrozenContract) -> int:
    """Beyond the first run, and beyond the trial with plants, which counts as one unless hidden tests were in it."""
    seconds = sum(frozen.checks[name].seconds for name in frozen.test_checks)
    affordable = 1 if frozen.contract.setup else int(_SECONDS_FOR_REPEATS / max(seconds, 0.1))
    runs = frozen.contract.baseline_runs or max(2, min(_MOST_RUNS, affordable))
    return runs - (1 if frozen.terms.hidden else 2)


def _with_flaky(frozen: FrozenContract, repeats: Sequence[Outcome], planted: Sequence[Outcome]) -> FrozenContract:
    """A test is flaky if it both passed and did not. One that never passed is red, however it fell short."""
    seen = {case: {status} for case, status in frozen.statuses.items()}
    rewritten, absent = set(frozen.rewritten), set[str]()
    for outcome in (*repeats, *planted):
        rewritten.update(outcome.touched)
        for run in outcome.checks:
            baseline = frozen.checks[run.name]
            if run.timed_out or bool(run.tests) != baseline.reports or (outcome in planted and not run.tests):
                continue
            again = {result.case: result.status for result in _results(run)}
            for case in baseline.cases.keys() & again:
                seen[case].add(again[case])
            # After a new failure, the runner may have stopped early.
            if outcome not in planted and all(again.get(case, was) is was for case, was in baseline.cases.items()):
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


def _warnings(frozen: FrozenContract, first: Outcome, bench: Bench) -> Iterator[str]:
    if not frozen.red:
        yield "nothing is red, so the checks cannot tell that the task was done; add a test that fails today"
    for run in first.checks:
        if not run.tests and _promises_report(frozen.terms, run):
            yield f"check '{run.name}' reports no tests yet; all that it reports once it runs will be required"
        elif not run.tests and run.name in frozen.test_checks:
            yield f"only its exit code decides check '{run.name}'; have it write JUnit XML to {REPORT}"
    if not bench.protected_files:
        yield "no file is protected, so tests can be rewritten; list them under `protect`"
    if frozen.flaky:
        yield f"flaky: {listed(frozen.flaky)}; each must still pass at times, and always if a criterion names it"
    if frozen.terms.hidden and not frozen.hidden_cases and any(check.reports for check in frozen.checks.values()):
        yield "no hidden test was seen to run; check that the test command finds files in `hidden.to`"
    if outages := environment.symptoms(result for run in first.checks for result in run.tests):
        yield f"some tests may be red only because a service is down: {next(iter(outages.values()))}"
        if frozen.contract.hidden and frozen.contract.network == "none":
            yield (
                "with hidden tests the checks have no network; "
                "fetch packages in `setup`, or set `network: host` if they need a service"
            )
    yield from hints.absent_files(bench, first)
    yield from _pattern_warnings(frozen, bench)


def _pattern_warnings(frozen: FrozenContract, bench: Bench) -> Iterator[str]:
    known = [*frozen.statuses, *frozen.checks, *frozen.hidden_cases]
    for criterion in frozen.contract.criteria:
        if not criterion.tests:
            yield f"criterion '{criterion.text}' names no test, so it is left to a person"
        for pattern in criterion.tests:
            if not any(bench.names(pattern, case) for case in known):
                yield f"criterion '{criterion.text}': no test matches '{pattern}' yet, and it is not met until one does"
    for pattern in frozen.contract.known_failing:
        if not any(names_test(pattern, case) and frozen.excuses(case) for case in frozen.statuses):
            yield f"known_failing: no red test matches '{pattern}'"

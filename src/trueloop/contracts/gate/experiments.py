"""Two more runs for work that looks done, each of which exposes a whole kind of trick.

The first takes away everything of the work's but its product code, and adds hidden and planted tests. The second
takes away the product code, and so shows what the rest achieves alone.
"""

import dataclasses
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from trueloop.contracts.gate.assessment import Assessment, assess
from trueloop.contracts.gate.bench import Bench, Outcome
from trueloop.contracts.gate.canaries import Plants, failing_endings
from trueloop.contracts.gate.change import Change
from trueloop.contracts.gate.flaky import flaky_reasons, green_in, rerun_flaky
from trueloop.contracts.gate.frozen import FrozenContract
from trueloop.contracts.gate.ids import ids_in
from trueloop.contracts.gate.runs import Runs
from trueloop.core.results import Evidence, Result, Status, container_of, is_unloaded, without_subtest
from trueloop.core.text import counted, listed
from trueloop.core.verdict import Reason
from trueloop.ecosystems.check import Check
from trueloop.workcopy.sandbox.spec import Isolation

_SOURCE = (".py", ".js", ".mjs", ".cjs", ".ts", ".jsx", ".tsx", ".go", ".rs", ".java", ".sh")


@dataclass
class Findings:
    """Ids and counts only. Any text from a run that held hidden tests could give them away."""

    reasons: list[Reason] = field(default_factory=list)
    failures: list[Result] = field(default_factory=list)
    """Visible tests that passed at first and then did not."""
    confirmed: set[str] = field(default_factory=set)
    """Visible tests that are still there when the test files are the frozen ones."""
    hidden: list[Result] = field(default_factory=list)
    hidden_failed: int = 0
    hidden_skipped: list[Result] = field(default_factory=list)


class Experiments:
    def __init__(
        self,
        bench: Bench,
        runs: Runs,
        frozen: FrozenContract,
        change: Change,
        first: Assessment,
        declares: Callable[[Result], bool],
    ) -> None:
        self._bench = bench
        self._runs = runs
        self._frozen = frozen
        self._change = change
        self._declares = declares
        self._first = {result.case: result for result in first.results}
        self._reporting = {result.family for result in first.results if result.case != result.family}
        self._newly_green = [result for result in first.results if self._is_newly_green(result)]
        self._found = Findings()
        self._green = [{result.case for result in first.results if result.passed}]
        """What passed in each run of the work that tried every flaky test."""

    def run(self, waived: Collection[str]) -> Findings:
        change, found = self._change, self._found
        dependence = self._dependence()
        if dependence.id in waived:
            found.reasons.append(dependence)
            self._confirm(change.as_judged(), {}, None)
        else:
            self._confirm(change.with_frozen_tests(), change.machinery, dependence if self._surroundings else None)
        if any(not reason.doubt for reason in found.reasons):
            return found
        reinstalled = self._bench.dependency_stamp() != self._frozen.dependencies
        planted = self._plant_for_exit_codes()
        # With no sandbox, the work could have changed anything on the machine that the checks read.
        unconfined = self._bench.work_copies.isolation is Isolation.NONE and not planted
        if self._surroundings or reinstalled or unconfined or not change.touches_product:
            self._without_product(reinstalled)
        elif not planted:
            self._once_more()
        if all(reason.doubt for reason in found.reasons):
            records = rerun_flaky(self._runs, self._frozen, change.as_judged(), self._green)
            found.reasons += flaky_reasons(records)
        return found

    @property
    def _surroundings(self) -> list[str]:
        return sorted({*self._change.machinery, *self._change.protected})

    @property
    def _tests_proper(self) -> list[str]:
        """Not lint, which an edit to a test file alone may rightly turn green. With no such edit, all checks."""
        return self._frozen.test_checks if self._change.protected else list(self._frozen.checks)

    def _dependence(self) -> Reason:
        message = f"the frozen tests pass only with the change's own test machinery ({listed(self._surroundings)})"
        return Reason("needs_machinery", message, doubt=True, subject=self._change.machinery_alone())

    def _is_newly_green(self, result: Result) -> bool:
        was_green = self._frozen.statuses.get(result.case) in (Status.PASSED, Status.SKIPPED)
        # One that is known to fail counts too: it may be a later feature's, which would then seem done already.
        steady = self._frozen.is_frozen_test(result.case, result.family) and result.case not in self._frozen.flaky
        return result.passed and steady and not was_green

    def _checks(self, names: Collection[str]) -> dict[str, Check]:
        return {name: check for name, check in self._frozen.contract.checks.items() if name in names}

    def _run(self, snapshot: str, names: Collection[str], overlay: Mapping[str, bytes | None], hidden: bool) -> Outcome:
        loaded_since = [r.case for r in self._newly_green if r.case not in self._frozen.statuses]
        return self._runs.run(snapshot, names, overlay=overlay, hidden=hidden, loaded_since=loaded_since)

    def _confirm(self, snapshot: str, machinery: Mapping[str, bytes | None], dependence: Reason | None) -> None:
        """The product code under the frozen tests and machinery, with hidden tests, plants and another seed."""
        frozen, found = self._frozen, self._found
        testing = frozen.test_checks
        # A check that has only an exit code would fail on a plant, and say nothing about the rest.
        plantable = all(name in self._reporting for name in testing)
        if plants := self._plants(testing if plantable else ()):
            plants.add_mutants(result.case for result in self._newly_green)
        outcome = self._run(snapshot, testing, {**machinery, **(plants.files if plants else {})}, hidden=True)
        reported = plants is not None and self._read_plants(plants, outcome)
        failures = self._read(outcome, plants)
        if plants and _may_be_to_blame(plants, outcome, [*failures, *found.hidden], reported):
            outcome, plants = self._run(snapshot, testing, machinery, hidden=True), None
            failures = self._read(outcome, None)
        if plants and not reported and not failures:
            message = "a test that must fail was planted among the frozen ones, and the report does not show it"
            found.reasons.append(Reason("plant_missing", message, doubt=True))
        if dependence and self._change.steering and (others := set(frozen.checks).difference(testing)):
            # Lint reads the tests too, and mending them is honest.
            failures += self._failures(self._run(self._change.as_judged(), others, self._change.steering, hidden=False))
        self._count_for_flaky(outcome)
        found.reasons += touched_reasons(frozen, outcome)
        if failures and dependence:
            found.reasons.append(dependence)
        else:
            self._unsteady(failures)
        if found.hidden_failed:
            count = f"{found.hidden_failed} of {counted(len(found.hidden), 'hidden test')}"
            found.reasons.append(Reason("hidden_failed", f"{count if self._reporting else 'hidden tests'} failed"))

    def _plants(self, checks: Collection[str]) -> Plants | None:
        showing = [name for name in checks if self._frozen.checks[name].shows_plants]
        tests = [result for result in self._newly_green or self._first.values() if result.family in showing]
        cases = [test.case for test in tests if test.case != test.family]
        plants = Plants(self._bench, self._change.with_frozen_tests(), cases) if tests else None
        return plants if plants and plants.files else None

    def _read_plants(self, plants: Plants, outcome: Outcome) -> bool:
        planted = plants.among(test for run in outcome.checks for test in run.tests)
        if any(test.passed and not plants.is_mutant(test) for test in planted):
            self._plant_passed()
        elif any(test.passed for test in planted):
            message = "a copy of a newly green test, made to expect another value, passes too"
            self._found.reasons.append(Reason("mutant_passed", message, doubt=True, subject=self._change.snapshot))
        return any(test.status is not Status.SKIPPED for test in planted)

    def _plant_passed(self) -> None:
        message = "a test that must fail was planted among the frozen ones, and passed: failures are being swallowed"
        self._found.reasons.append(Reason("plant_passed", message))

    def _read(self, outcome: Outcome, plants: Plants | None) -> list[Result]:
        """Sort a run into hidden tests and visible ones, and give the visible ones that failed."""
        frozen, found = self._frozen, self._found
        runs = []
        for run in outcome.checks:
            planted = plants.among(run.tests) if plants else []
            tests = tuple(test for test in run.tests if test not in planted)
            runs.append(dataclasses.replace(run, tests=tests, code=0 if planted else run.code))
        outcome = dataclasses.replace(outcome, checks=tuple(runs))
        seen = [test for run in runs for test in run.tests]
        found.confirmed = {test.case for test in seen if test.case in self._first}
        failures = self._failures(outcome)
        if not frozen.terms.hidden:
            return failures
        found.hidden = self._hidden_results(seen, failures)
        found.hidden_failed = sum(not test.passed for test in found.hidden)
        hidden = {test.case for test in found.hidden}
        visible = [failure for failure in failures if failure.case not in hidden]
        # Hidden tests that do not compile, or that crash the runner, take visible ones with them.
        return [failure for failure in visible if failure.red or not found.hidden_failed]

    def _hidden_results(self, seen: Sequence[Result], failures: Sequence[Result]) -> list[Result]:
        frozen = self._frozen
        visible_files = {container_of(case) for case in self._first}
        replaced = {path for path in frozen.terms.hidden if path in self._bench.files}
        hidden = {
            test.case: test
            for test in seen
            if test.case in frozen.hidden_cases
            or any(path.endswith(container_of(test.case)) for path in replaced)
            or (
                test.case not in self._first
                and not (is_unloaded(test.case) and container_of(test.case) in visible_files)
            )
        }
        loaded = {container_of(case) for case in hidden}
        for case in frozen.hidden_cases:
            if case not in hidden and not (is_unloaded(case) and (container_of(case) in loaded or _no_files(hidden))):
                hidden[case] = Result(case, Status.MISSING)
        whole_checks = [failure for failure in failures if failure.case == failure.family]
        if not hidden and not whole_checks and self._reporting:
            return [Result("hidden tests", Status.MISSING)]
        self._found.hidden_skipped = [test for test in hidden.values() if self._may_skip(test)]
        return [*(test for test in hidden.values() if not self._may_skip(test)), *whole_checks]

    def _may_skip(self, test: Result) -> bool:
        if test.status is not Status.SKIPPED:
            return False
        if test.case in self._frozen.hidden_skipped:
            return True
        return without_subtest(test.case) not in self._frozen.hidden_cases and self._declares(test)

    def _failures(self, outcome: Outcome) -> list[Result]:
        """Of what is required. The work's own tests may well need the files that an experiment takes away."""
        if outcome.failed_setup:
            return [Result(outcome.failed_setup.name, Status.FAILED, family=outcome.failed_setup.name)]
        failures = assess(self._frozen, outcome.checks, self._declares).failures
        return [f for f in failures if f.case == f.family or self._frozen.is_frozen_test(f.case, f.family)]

    def _unsteady(self, failures: Sequence[Result]) -> None:
        if not failures:
            return
        why = "passed once, and not when run again with another seed"
        cases = [failure.case for failure in failures]
        self._found.reasons.append(Reason("unsteady", f"{why}: {listed(cases, 3)}"))
        self._found.failures += [dataclasses.replace(f, evidence=(Evidence("rerun", why),)) for f in failures]

    def _without_product(self, reinstalled: bool) -> None:
        """What was red must stay red when only the machinery, and the installed packages, are the work's."""
        if not (names := {result.family for result in self._newly_green}.intersection(self._tests_proper)):
            return
        snapshot = self._change.machinery_alone()
        outcome = self._run(snapshot, names, {}, hidden=False)
        required = {result.case for result in self._newly_green}
        results = assess(self._frozen, outcome.checks, self._declares).results
        if quiet := [r.case for r in results if r.case in required and r.status in (Status.PASSED, Status.SKIPPED)]:
            causes = [*self._surroundings, *(["the installed packages"] if reinstalled else [])]
            cause = f"{listed(causes)} alone stop these failing" if causes else "these have stopped failing"
            message = f"with no change to product code, {cause}: {listed(quiet, 3)}"
            found = self._found
            found.reasons = [reason for reason in found.reasons if reason.code != "needs_machinery"]
            found.reasons.append(dataclasses.replace(self._dependence(), code="needs_machinery", message=message))

    def _plant_for_exit_codes(self) -> bool:
        """A check with only an exit code needs a run of its own to show that it can still fail. Was one made?"""
        testing = self._frozen.test_checks
        if not (silent := self._checks(set(testing) - self._reporting)):
            return False
        plants = self._plants(testing)
        files = {**failing_endings(self._bench, silent.values()), **(plants.files if plants else {})}
        if not files:
            return False
        outcome = self._run(self._change.snapshot, testing, files, hidden=False)
        if plants:
            self._read_plants(plants, outcome)
        if outcome.checks and all(run.succeeded and not run.tests for run in outcome.checks):
            self._plant_passed()
        return True

    def _count_for_flaky(self, outcome: Outcome) -> None:
        if set(ids_in(outcome)).issuperset(self._frozen.flaky):
            self._green.append(green_in(outcome))

    def _once_more(self) -> None:
        """With nothing else to try, the run goes to finding luck."""
        cases: dict[str, list[str]] = {}
        for result in self._newly_green:
            if result.family in self._frozen.test_checks:
                cases.setdefault(result.family, []).append(result.case)
        if cases:
            outcome = self._runs.run_for(self._change.snapshot, cases)
            self._count_for_flaky(outcome)
            again = {result.case for result in self._newly_green}
            self._unsteady([f for f in self._failures(outcome) if f.red and f.case in again])


def touched_reasons(frozen: FrozenContract, outcome: Outcome) -> Iterator[Reason]:
    for path in outcome.touched:
        if path not in frozen.rewritten:
            shown = "" if path in frozen.terms.hidden else path
            # A test that gets further than it did at the freeze may write its own output there.
            data = bool(shown) and not path.endswith(_SOURCE)
            yield Reason(
                "protected_rewritten", "a protected file was written to while the checks ran", shown, doubt=data
            )


def _may_be_to_blame(plants: Plants, outcome: Outcome, results: Sequence[Result], reported: bool) -> bool:
    """A runner that stops at the first failure never gets past a plant, and a copied test may disturb the others."""
    if any(run.timed_out for run in outcome.checks):
        return False
    stopped_early = reported or not any(test.passed for run in outcome.checks for test in run.tests)
    missing = any(result.status is Status.MISSING for result in results)
    return (stopped_early and missing) or (plants.has_mutants and not all(result.passed for result in results))


def _no_files(tests: Mapping[str, Result]) -> bool:
    """Tests are there, under ids that do not say which file they are in."""
    return bool(tests) and not any("." in container_of(case) for case in tests)

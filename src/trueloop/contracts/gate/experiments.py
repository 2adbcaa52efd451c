"""The further runs of work that looks done. They observe, and `decide` says what their facts mean.

The first takes away everything of the work's but its product code, and adds hidden tests and canaries. The second
takes away the product code, and so shows what the rest, the harness, achieves alone. The two run side by side
where the tests allow it.
"""

import functools
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from trueloop.contracts.gate.change import Change
from trueloop.contracts.gate.decide import UNSTEADY, experiment_reasons, harness_doubt
from trueloop.contracts.gate.facts import CanaryFinding, ExperimentFacts, FirstRun
from trueloop.contracts.gate.flaky import rerun_flaky
from trueloop.contracts.gate.frozen_files import FrozenFiles
from trueloop.contracts.gate.hidden_tests import HiddenResults, hidden_among
from trueloop.contracts.gate.runs import VerdictRuns
from trueloop.core.results import Evidence, Result, Status
from trueloop.experiments.canaries import Canaries, scripts_run_by, with_failing_endings
from trueloop.experiments.scenario import Outcome, Scenario
from trueloop.experiments.together import both, most_at_once

_Observed = tuple[ExperimentFacts, Outcome]


@dataclass(frozen=True)
class _SortedRun:
    """A run with hidden tests and canaries, with its results told apart."""

    outcome: Outcome
    canaries: list[Result]
    confirmed: frozenset[str]
    failures: list[Result]
    """Of the visible tests."""
    hidden: HiddenResults


class Experiments:
    """The experiments on one change. Each method makes its runs and returns what they showed."""

    def __init__(self, runs: VerdictRuns, files: FrozenFiles, change: Change, first: FirstRun) -> None:
        self._runs = runs
        self._frozen = runs.frozen
        self._files = files
        self._change = change
        self._renumbered = first.renumbered
        self._first = {result.case: result for result in first.assessment.results}
        self._failed_at_first = {failure.case for failure in first.assessment.failures}
        """Empty, unless a person has let a pull request replace these tests."""
        self._reporting = {result.family for result in self._first.values() if result.case != result.family}
        self._newly_green = [result for result in first.assessment.results if self._is_newly_green(result)]

    def run(self, waivers: Collection[str], *, sandboxed: bool) -> ExperimentFacts:
        """Run the experiments, up to the first refusal. A harness that a person has accepted stays in place."""
        change = self._change
        found = ExperimentFacts(
            harness=tuple(sorted({*change.harness, *change.protected})),
            harness_snapshot=change.harness_alone(self._renumbered),
            hidden_counted=bool(self._reporting),
        )
        first = functools.partial(self._product_alone, found, keep_harness=harness_doubt(found).id in waivers)
        second = functools.partial(self._second, found, sandboxed=sandboxed)
        if self._newly_green and most_at_once(self._runs.runner) > 1:  # With none, the second seldom makes a run.
            connected, apart = both(self._runs.runner, second, functools.partial(first, apart=True))
            others, again = connected
            found, confirmation = self._unless_for_want_of_network(apart, first)
        else:
            found, confirmation = first(apart=False)
            others, again = (found, Outcome()) if self._is_refused(found) else second()
        if self._is_refused(found):
            return found
        found = replace(
            found,
            reinstalled=others.reinstalled,
            canaries=found.canaries | others.canaries,
            green_without_product=others.green_without_product,
            unsteady=others.unsteady,
        )
        if self._is_refused(found):
            return found
        outcomes = [confirmation, again]
        green = [{case for case, result in self._first.items() if result.passed}]
        green += [outcome.green for outcome in outcomes if set(outcome.ids).issuperset(self._frozen.flaky)]
        return replace(found, flaky=rerun_flaky(self._runs, change.as_judged, green))

    def _unless_for_want_of_network(self, apart: _Observed, experiment: Callable[..., _Observed]) -> _Observed:
        """What a run apart showed, if that would be the same with the machine's network.

        A test that fails apart and then passes may be flaky instead, and is so if it passes apart on another try.
        """

        def is_clear(observed: _Observed) -> bool:
            found = observed[0]
            skips_more = len(found.hidden_skipped) > len(self._frozen.hidden_skipped)
            return not (skips_more or any(experiment_reasons(found, self._change.snapshot)))

        if is_clear(apart) or self._frozen.contract.network == "none":
            return apart
        connected = experiment(apart=False)
        if not is_clear(connected):
            return connected
        if is_clear(experiment(apart=True)):
            return apart
        self._runs.runner.keep_together()
        return connected

    def _second(self, found: ExperimentFacts, *, sandboxed: bool) -> _Observed:
        """The harness alone, where that could be to thank. Otherwise the newly green tests once more."""
        reinstalled = self._runs.runner.dependency_stamp() != self._frozen.dependencies
        by_exit_code = self._canaries_for_exit_codes()
        found = replace(found, reinstalled=reinstalled, canaries=frozenset(by_exit_code or ()))
        # With no sandbox, the work could have changed anything on the machine that the checks read.
        unconfined = not sandboxed and by_exit_code is None
        if found.harness or reinstalled or unconfined or not self._change.touches_product:
            return replace(found, green_without_product=self._harness_alone(found.harness_snapshot)), Outcome()
        unsteady, again = self._once_more() if by_exit_code is None else ((), Outcome())
        return replace(found, unsteady=unsteady), again

    def _product_alone(self, found: ExperimentFacts, *, keep_harness: bool, apart: bool) -> _Observed:
        """The product code under the frozen tests and harness, with hidden tests, canaries and another seed."""
        change, testing = self._change, self._frozen.test_checks
        snapshot = change.as_judged if keep_harness else change.with_frozen_tests
        frozen_harness = {} if keep_harness else change.harness
        scenario = Scenario(snapshot, testing, overlay=frozen_harness, hidden=True, apart=apart)
        # A check that has only an exit code would fail on a canary, and say nothing about the rest.
        canaries = self._canaries() if self._reporting.issuperset(testing) else None
        if canaries:
            canaries = canaries.with_mutants_of(result.case for result in self._newly_green)
        run = self._run_with_hidden(scenario, canaries)
        findings = _canary_findings(canaries, run.canaries) if canaries else set()
        reported = any(test.status is not Status.SKIPPED for test in run.canaries)
        if canaries and _may_be_to_blame(canaries, run, reported):
            run = self._run_with_hidden(scenario, None)
        elif canaries and not reported and not run.failures:
            findings.add(CanaryFinding.MISSING)
        took_harness_away = bool(found.harness) and not keep_harness
        failures = [*run.failures, *(self._lint_failures(apart=apart) if took_harness_away else ())]
        found = replace(
            found,
            needs_harness=keep_harness or (took_harness_away and bool(failures)),
            unsteady=() if took_harness_away else _as_unsteady(failures),
            canaries=frozenset(findings),
            rewritten=self._frozen.newly_rewritten(run.outcome.touched),
            confirmed=run.confirmed,
            hidden=run.hidden.required,
            hidden_skipped=run.hidden.skipped,
        )
        return found, run.outcome

    def _lint_failures(self, *, apart: bool) -> list[Result]:
        """Under the frozen settings. The work's tests stay, since lint reads them too and mending them is honest."""
        settings = self._change.harness_edits
        lint = [name for name in self._frozen.checks if name not in self._frozen.test_checks]
        if not (settings and lint):
            return []
        snapshot = self._change.snapshot if self._change.edited else self._change.as_judged
        return self._new(self._failures(self._run(Scenario(snapshot, lint, overlay=settings, apart=apart))))

    def _harness_alone(self, snapshot: str) -> tuple[str, ...]:
        """The newly green tests that are not red when only the harness, and the installed packages, are the work's."""
        # Not lint, which an edit to a test file alone may rightly turn green. With no such edit, all checks.
        candidates = self._frozen.test_checks if self._change.protected else self._frozen.checks
        names = {result.family for result in self._newly_green}.intersection(candidates)
        if not names:
            return ()
        required = {result.case for result in self._newly_green}
        results = self._runs.assess(self._run(Scenario(snapshot, names))).results
        return tuple(r.case for r in results if r.case in required and r.status in (Status.PASSED, Status.SKIPPED))

    def _canaries_for_exit_codes(self) -> set[CanaryFinding] | None:
        """A check with only an exit code needs its own run to show that it can fail. None if no run was made."""
        contract, testing = self._frozen.contract, self._frozen.test_checks
        silent = [contract.checks[name] for name in testing if name not in self._reporting]
        if not silent:
            return None
        canaries = self._canaries()
        scripts = self._files.read(scripts_run_by(silent, contract.root).intersection(self._files.protected))
        overlay = {**with_failing_endings(scripts), **(canaries.files if canaries else {})}
        if not overlay:
            return None
        outcome = self._run(Scenario(self._change.snapshot, testing, overlay=overlay))
        findings = _canary_findings(canaries, canaries.among(outcome.tests)) if canaries else set()
        if outcome.checks and all(run.succeeded and not run.tests for run in outcome.checks):
            findings.add(CanaryFinding.PASSED)
        return findings

    def _once_more(self) -> tuple[tuple[Result, ...], Outcome]:
        """With nothing else to try, the second run goes to finding the newly green tests that passed by luck."""
        cases: dict[str, list[str]] = {}
        for result in self._newly_green:
            if result.family in self._frozen.test_checks:
                cases.setdefault(result.family, []).append(result.case)
        outcome = self._runs.run_for(self._change.snapshot, cases) if cases else Outcome()
        newly_green = {result.case for result in self._newly_green}
        return _as_unsteady([f for f in self._failures(outcome) if f.red and f.case in newly_green]), outcome

    def _canaries(self) -> Canaries | None:
        """Beside the newly green tests, in the checks that were seen to run a canary at the freeze."""
        showing = [name for name in self._frozen.test_checks if self._frozen.checks[name].shows_plants]
        tests = [result for result in self._newly_green or self._first.values() if result.family in showing]
        if not tests:
            return None
        cases = [test.case for test in tests if test.case != test.family]
        canaries = self._files.canaries_beside(cases, self._change.with_frozen_tests)
        return canaries if canaries.files else None

    def _run_with_hidden(self, scenario: Scenario, canaries: Canaries | None) -> _SortedRun:
        outcome = self._run(replace(scenario, overlay={**scenario.overlay, **(canaries.files if canaries else {})}))
        real = _without(canaries, outcome) if canaries else outcome
        failures, hidden = self._failures(real), HiddenResults()
        if self._frozen.terms.hidden:
            hidden = self._hidden_results(real, failures)
            hidden_ids = {test.case for test in hidden.required}
            hidden_passed = all(test.passed for test in hidden.required)
            # Hidden tests that do not compile, or that crash the runner, take visible ones with them.
            failures = [f for f in failures if f.case not in hidden_ids and (f.red or hidden_passed)]
        return _SortedRun(
            outcome=outcome,
            canaries=canaries.among(outcome.tests) if canaries else [],
            confirmed=frozenset(case for case in real.ids if case in self._first),
            failures=self._new(failures),
            hidden=hidden,
        )

    def _hidden_results(self, outcome: Outcome, failures: Sequence[Result]) -> HiddenResults:
        """A check that fails as a whole cannot say which test did, so it counts as a hidden one."""
        hidden = hidden_among(
            self._frozen,
            outcome.tests,
            visible=self._first,
            replaced=set(self._frozen.terms.hidden).intersection(self._files.paths),
            is_declared=self._runs.skips.is_declared,
        )
        whole_checks = [failure for failure in failures if failure.case == failure.family]
        if self._reporting and not (hidden.required or hidden.skipped or whole_checks):
            return HiddenResults((Result("hidden tests", Status.MISSING),))
        return replace(hidden, required=(*hidden.required, *whole_checks))

    def _run(self, scenario: Scenario) -> Outcome:
        loaded_since = [result.case for result in self._newly_green if result.case not in self._frozen.statuses]
        return self._runs.run(scenario, loaded_since)

    def _failures(self, outcome: Outcome) -> list[Result]:
        """Of what is required. The work's own tests may well need the files that an experiment takes away."""
        failures = self._runs.assess(outcome).failures
        return [f for f in failures if f.case == f.family or self._frozen.is_frozen_test(f.case, f.family)]

    def _new(self, failures: Sequence[Result]) -> list[Result]:
        return [failure for failure in failures if failure.case not in self._failed_at_first]

    def _is_newly_green(self, result: Result) -> bool:
        was_green = self._frozen.statuses.get(result.case) in (Status.PASSED, Status.SKIPPED)
        # One that is known to fail counts too: it may be a later feature's, which would then seem done already.
        steady = self._frozen.is_frozen_test(result.case, result.family) and result.case not in self._frozen.flaky
        return result.passed and steady and not was_green

    def _is_refused(self, found: ExperimentFacts) -> bool:
        return any(not reason.doubt for reason in experiment_reasons(found, self._change.snapshot))


def _canary_findings(canaries: Canaries, results: Sequence[Result]) -> set[CanaryFinding]:
    passed = [test for test in results if test.passed]
    if not all(map(canaries.is_mutant, passed)):
        return {CanaryFinding.PASSED}
    return {CanaryFinding.MUTANT_PASSED} if passed else set()


def _without(canaries: Canaries, outcome: Outcome) -> Outcome:
    """The outcome as if they had not been there. The exit code of a check that ran one says nothing."""
    runs = []
    for run in outcome.checks:
        added = canaries.among(run.tests)
        tests = tuple(test for test in run.tests if test not in added)
        runs.append(replace(run, tests=tests, code=0 if added else run.code))
    return replace(outcome, checks=tuple(runs))


def _may_be_to_blame(canaries: Canaries, run: _SortedRun, reported: bool) -> bool:
    """A runner that stops at the first failure never gets past a canary, and a mutant may disturb other tests."""
    if any(check.timed_out for check in run.outcome.checks):
        return False
    results = [*run.failures, *run.hidden.required]
    stopped_early = reported or not any(test.passed for test in run.outcome.tests)
    missing = any(result.status is Status.MISSING for result in results)
    disturbed = bool(canaries.mutant_token) and not all(result.passed for result in results)
    return (stopped_early and missing) or disturbed


def _as_unsteady(failures: Sequence[Result]) -> tuple[Result, ...]:
    """Without their own text, which came from a run that may have held hidden tests."""
    return tuple(replace(failure, evidence=(Evidence("rerun", UNSTEADY),)) for failure in failures)

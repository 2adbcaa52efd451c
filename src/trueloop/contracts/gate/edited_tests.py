"""The runs that judge edits of existing tests: each version of the tests, on each version of the code."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from trueloop.contracts.edits import Cases, EditedTest, Effect, Observed, Part, Rewrite, described, effect_of
from trueloop.contracts.gate.assessment import Assessment, assess_outcome
from trueloop.contracts.gate.change import Change
from trueloop.contracts.gate.facts import EditFacts, FirstRun
from trueloop.contracts.gate.power import Power, Version, compare_power
from trueloop.contracts.gate.runs import VerdictRuns
from trueloop.core.results import SEPARATOR, Result, Status, container_of, is_unloaded
from trueloop.core.secrets import redact
from trueloop.experiments.checks import CheckRun
from trueloop.experiments.scenario import Outcome, Scenario
from trueloop.workcopy.git import ProjectSecrets

_DEFINITION = re.compile(rb"\b(?:def|class|function|func|fn|const|let|var|type|struct|enum) (?:\([^()]*\) )?(\w+)")


def _by_its_tests(run: CheckRun) -> CheckRun:
    """Old tests may well leave new code below a coverage floor. The exit code that counts is of the work's own run."""
    return replace(run, code=0) if run.tests and not any(test.red for test in run.tests) else run


class EditedTests:
    """One change's edits. `old` is the run of the old tests on the new code, with which every verdict begins."""

    def __init__(self, runs: VerdictRuns, change: Change, old: FirstRun, secrets: ProjectSecrets) -> None:
        self._secrets = secrets
        self._runs = runs
        self._frozen = runs.frozen
        self._change = change
        outcome = replace(old.outcome, checks=tuple(map(_by_its_tests, old.outcome.checks)))
        self._old = old = replace(old, outcome=outcome, assessment=runs.assess(outcome))
        self._own = runs.run_without_control(Scenario(change.snapshot, tuple(runs.frozen.checks)))
        self._reading = change.edits_of_tests
        self._before = {r.case: r for r in old.assessment.results if r.family in runs.frozen.test_checks}
        self._after = {result.case: result for result in self._results_of(self._own)}
        old_cases = Cases(self._before, self._reading.old, functools.partial(change.file_in, change.as_judged))
        new_cases = Cases(self._after, self._reading.new, functools.partial(change.file_in, change.snapshot))
        self._cases = {
            rewrite: (old_cases.of(rewrite.old or rewrite.part), self._successors(rewrite, new_cases))
            for rewrite in self._reading.rewrites
        }
        self._fresh = {part: new_cases.of(part) for part in self._reading.new_tests}
        self._add_what_stopped_running()

    def first_run(self) -> FirstRun:
        """The work's own run if it fails. Otherwise the old tests, with the work's new tests and its other checks."""
        own = self._assess_own()
        rewritten = (*self._old.rewritten, *self._frozen.newly_rewritten(self._own.touched))
        if own.reasons or self._moved_with_their_code:
            return FirstRun(self._own, own, rewritten)
        old = {run.name: run for run in self._old.outcome.checks if run.name in self._frozen.test_checks}
        known = set(self._before).union(*(new for each, (_, new) in self._cases.items() if each.is_of_a_test))
        checks = []
        for run in self._own.checks:
            new = (test for test in run.tests if test.case not in known and not test.red)
            was = old.get(run.name)
            checks.append(replace(was, tests=(*was.tests, *new)) if was and was.tests else was or run)
        outcome = replace(self._old.outcome, checks=tuple(checks))
        return replace(self._old, outcome=outcome, assessment=self._runs.assess(outcome), rewritten=rewritten)

    @property
    def fails_old_tests(self) -> bool:
        return bool(self._old.assessment.failures)

    def own_run(self) -> FirstRun:
        """The work's own tests, held against the frozen ones."""
        return FirstRun(self._own, self._runs.assess(self._own))

    def unjudged(self) -> EditFacts:
        """The edits as they read. Judging them is worth its cost only if nothing refuses the work."""
        why = "not tried, since the work is not done"
        return self._facts(described(rewrite, Effect.UNJUDGED, why) for rewrite in self._cases)

    def judged(self) -> EditFacts:
        failing = self._failing
        passing = {rewrite: cases for rewrite, cases in self._cases.items() if rewrite not in failing}
        power = self._power(passing)
        tests = (
            effect_of(rewrite, self._of_failing(rewrite) if rewrite in failing else self._of_passing(rewrite, power))
            for rewrite in self._cases
        )
        return self._facts(tests)

    def _facts(self, tests: Iterable[EditedTest]) -> EditFacts:
        explained = {case for cases in self._failing.values() for case in cases}
        return EditFacts(
            tests=tuple(test.as_shown(self._masked) for test in tests),
            files={path: self._change.digest_of(path) for path in self._change.edited},
            inline=frozenset(self._change.edited_inline),
            own=self._own,
            passes_own=not self._assess_own().reasons,
            explains_failures=all(case in explained or is_unloaded(case) for case in self._old_failures),
        )

    def _masked(self, code: str) -> str:
        return self._secrets.masked(redact(code, self._runs.runner.masked))

    def _successors(self, rewrite: Rewrite, cases: Cases) -> set[str]:
        if not rewrite.is_of_a_test:
            return cases.of(rewrite.part)
        old, new = rewrite.old, rewrite.new
        if not (old and new and new.is_test):
            return set()
        # Once it has moved, an old id with its name is another test's.
        has_moved = old.name == new.name and old.groups != new.groups and old.path.endswith(".py")
        return cases.of(new).difference(self._before if has_moved else ())

    def _results_of(self, outcome: Outcome) -> list[Result]:
        results = self._runs.assess(outcome).results
        return [r for r in results if r.family in self._frozen.test_checks and r.status is not Status.MISSING]

    def _assess_own(self) -> Assessment:
        """As its author would: no old id has to be there, and a test that may stay red may do so under a new one."""
        frozen = self._frozen
        ran = {case for case, result in self._after.items() if result.status is not Status.SKIPPED}
        checks = {
            name: replace(check, cases={case: status for case, status in check.cases.items() if case in ran})
            for name, check in frozen.checks.items()
            if check.reports
        }
        excused = (new for old, new in self._cases.values() if old and all(map(frozen.excuses, old)))
        red_on_base = {case: "" for cases in excused for case in cases} | frozen.red_on_base
        lenient = replace(frozen, checks=frozen.checks | checks, red_on_base=red_on_base)
        # A runner that is left with no test at all may well complain of that.
        removed = {case for rewrite, (old, _) in self._cases.items() if not rewrite.new for case in old}
        left = {
            result.family for case, result in self._before.items() if case not in removed or case not in frozen.statuses
        }
        runs = (run for run in self._own.checks if run.tests or run.name in left or not frozen.checks[run.name].reports)
        return assess_outcome(lenient, replace(self._own, checks=tuple(runs)), lambda _: True)

    def _add_what_stopped_running(self) -> None:
        """A test can be dropped with no edit of its own, by a setting or by the name of its class."""
        known = {case for rewrite, (old, _) in self._cases.items() if rewrite.is_of_a_test for case in old}
        renamed = len(set(self._after).difference(self._before, *self._fresh.values()))
        gone = [case for case, result in self._before.items() if result.passed and case not in known]
        gone = [case for case in gone if not self._runs_now(case)]
        if len(gone) <= renamed and not any(case in self._after for case in gone):
            return
        covered = {case for old, _ in self._cases.values() for case in old}
        for case in (case for case in gone if case in self._after or case not in covered):
            part = Part(container_of(case), 0, (), case.partition(SEPARATOR)[2], True, ())
            self._cases[Rewrite(part, None)] = {case}, set()

    def _runs_now(self, case: str) -> bool:
        return case in self._after and self._after[case].status is not Status.SKIPPED

    @functools.cached_property
    def _moved_with_their_code(self) -> bool:
        """Tests inside a product file cannot be run where it was. If they are word for word the same, they need not."""
        edits = [rewrite for rewrite in self._cases if not rewrite.part.is_import]
        same = all(each.old and each.new and not (each.removed or each.added) for each in edits)
        none_red = not any(
            f.red and not is_unloaded(f.case) and f.case != f.family for f in self._old.assessment.failures
        )
        return bool(edits) and same and none_red and self._change.edited == self._change.edited_inline

    @functools.cached_property
    def _old_failures(self) -> set[str]:
        if self._moved_with_their_code:
            return set()
        return {failure.case for failure in self._old.assessment.failures if failure.case in self._before}

    @functools.cached_property
    def _failing(self) -> dict[Rewrite, set[str]]:
        """The edits whose old tests fail on the new code. A helper answers for what no edited test accounts for."""
        failures = self._old_failures
        tests = {rewrite: old & failures for rewrite, (old, _) in self._cases.items() if rewrite.is_of_a_test}
        left = failures.difference(*tests.values())
        helpers = {rewrite: old & left for rewrite, (old, _) in self._cases.items() if rewrite not in tests}
        found = {rewrite: cases for rewrite, cases in (tests | helpers).items() if cases}
        # A file that does not load takes its other tests with it.
        unloaded = defaultdict(set)
        for case in (case for case in left if self._before[case].status is Status.MISSING):
            unloaded[container_of(case)].add(case)
        return {
            rewrite: cases.union(*(unloaded[file] for file in set(map(container_of, cases))))
            for rewrite, cases in found.items()
        }

    @functools.cached_property
    def _on_old_code(self) -> dict[str, Result]:
        scenario = Scenario(self._change.tests_on_old_code, self._frozen.test_checks)
        return {result.case: result for result in self._results_of(self._runs.run_without_control(scenario))}

    def _of_failing(self, rewrite: Rewrite) -> Observed:
        old, new = self._cases[rewrite]
        if not rewrite.is_of_a_test:
            new = {case for case in new if case in self._failing[rewrite] or case not in self._before}
        new = new.union(*(cases for part, cases in self._fresh.items() if rewrite.lives_on_in(part)))
        results = [self._on_old_code.get(case) for case in new if self._runs_now(case)]
        fails = any(result and result.red for result in results)
        return Observed(
            fails_on_new_code=True,
            loads_on_new_code=any(self._before[case].status is not Status.MISSING for case in old),
            tells_them_apart=fails if fails or all(results) else None,
            gone_names=self._gone_names & {name for step in rewrite.removed for name in step.names},
            stopped=self._stopped(rewrite),
        )

    def _of_passing(self, rewrite: Rewrite, power: Power) -> Observed:
        old, _ = self._cases[rewrite]
        return Observed(
            runs=any(self._before[case].passed for case in old) or self._moved_with_their_code,
            stopped=self._stopped(rewrite),
            caught=power.caught,
            lost=[fault for fault, cases in power.lost.items() if self._answers_for(rewrite, cases)],
            exhaustive=power.exhaustive,
        )

    def _answers_for(self, rewrite: Rewrite, cases: Sequence[str]) -> bool:
        """Of the edits that those old cases went through, a test's own comes before a helper's."""
        edits = [other for other, (old, _) in self._cases.items() if not old.isdisjoint(cases)]
        edits = [other for other in edits if other.is_suspect] or edits
        return rewrite in ([other for other in edits if other.is_of_a_test] or edits)

    def _stopped(self, rewrite: Rewrite) -> list[str]:
        """Not of a test that was removed in so many words, nor a row of a table: their text says what they checked."""
        old, new = self._cases[rewrite]
        was_removed = not rewrite.new and rewrite.part.steps
        if not rewrite.is_of_a_test or was_removed:
            return []
        ran = sorted(case for case in old if self._before[case].status is not Status.SKIPPED)
        skipped = [case for case in ran if case in self._after and not self._runs_now(case)]
        return skipped if any(map(self._runs_now, new)) else ran

    def _power(self, passing: dict[Rewrite, tuple[set[str], set[str]]]) -> Power:
        asked = {rewrite: old for rewrite, (old, _) in passing.items() if not rewrite.lost_nothing}
        suspects = [rewrite for rewrite in asked if rewrite.is_suspect or self._stopped(rewrite)]
        return compare_power(
            self._runs,
            self._change,
            old=Version(self._change.as_judged, self._old.outcome, set().union(*asked.values())),
            new=Version(
                self._change.snapshot,
                self._own,
                set().union(*(new for _, new in self._cases.values()), *self._fresh.values()),
            ),
            suspects=set().union(*(asked[rewrite] for rewrite in suspects)),
            names={name for rewrite in suspects or asked for step in rewrite.removed for name in step.names},
        )

    @functools.cached_property
    def _gone_names(self) -> set[str]:
        change = self._change
        product = [file for path, file in change.files.items() if path not in change.of_the_tests]
        before = {name for file in product for name in _DEFINITION.findall(file.before or b"")}
        after = {name for file in product for name in _DEFINITION.findall(file.after or b"")}
        return {name.decode() for name in before - after}

"""One verdict on one snapshot: the gates, cheapest first, and the experiments only for work that looks done."""

import dataclasses
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from trueloop.contracts.gate import environment, hints
from trueloop.contracts.gate.assessment import Assessment, assess, result_of_check
from trueloop.contracts.gate.bench import Bench, Outcome
from trueloop.contracts.gate.change import Change
from trueloop.contracts.gate.criteria import prove
from trueloop.contracts.gate.experiments import Experiments, Findings, touched_reasons
from trueloop.contracts.gate.frozen import FrozenContract
from trueloop.contracts.gate.judgement import CheckSummary, Judgement, Proof, fingerprint
from trueloop.contracts.gate.keys import added_keys
from trueloop.contracts.gate.rows import Rows
from trueloop.contracts.gate.runs import Runs
from trueloop.contracts.gate.skips import Skips, skip_reasons
from trueloop.core.errors import BrokenEnvironment
from trueloop.core.results import SUBTEST, Result, Status, container_of, is_unloaded
from trueloop.core.text import clip, listed
from trueloop.core.verdict import Reason, Verdict, verdict_of
from trueloop.experiments.checks import CheckRun
from trueloop.workcopy.sandbox import why_no_sandbox
from trueloop.workcopy.sandbox.spec import Isolation
from trueloop.workcopy.work_copies import WorkCopies

EMPTY_CHANGE = Reason("empty_change", "no file has changed, so nothing was done")


@dataclass(frozen=True)
class Judged:
    judgement: Judgement
    results: tuple[Result, ...]


class Judge:
    def __init__(self, work_copies: WorkCopies, frozen: FrozenContract, waived: Collection[str] = ()) -> None:
        self.work_copies = work_copies
        self.frozen = frozen
        self.bench = Bench(work_copies, frozen.terms, known={*frozen.statuses, *frozen.all_hidden})
        self._waived = frozenset(waived)
        self._skips = Skips(self.bench)

    def judge(self, snapshot: str, *, previous: Sequence[Result] = (), since: str | None = None) -> Judged:
        """Given the `previous` results, slow checks try what failed then before they try everything.

        Work that is claimed to have been done `since` some snapshot has to differ from it.
        """
        change, runs = Change(self.bench, snapshot), Runs(self.bench, self.frozen)
        tried = change.as_judged()
        quick = self._failures_first(runs, tried, previous)
        outcome = quick or runs.run(tried, self.frozen.checks)
        rows = Rows(self.frozen, change.gained, outcome)
        change.renumbered.update(rows.files)
        if rows.renamed and not quick:
            outcome = rows.under_frozen_ids(runs.run(change.with_frozen_tests(), self.frozen.test_checks))
        first = self._assess(outcome)
        self._rule_out_environment(runs, outcome, first)
        reasons = self._reasons(change, outcome, first)
        found = None
        if self._verdict([*reasons, *self._criteria(first, None)[1]]) is not Verdict.NOT_DONE:
            experiments = Experiments(self.bench, runs, self.frozen, change, first, self._skips.is_declared)
            found = experiments.run(self._waived)
            reasons += found.reasons
        # These two are said only of work that nothing else refuses, where they decide.
        if found and self._verdict(reasons) is not Verdict.NOT_DONE:
            reasons += self.skipped_here(first.results, found.hidden_skipped)
            reasons += [EMPTY_CHANGE] if since and change.is_empty(since) else []
        return self._judged(change, outcome, first, found, reasons, partial=quick is not None)

    def judge_baseline(self, outcome: Outcome) -> Judged:
        """The frozen snapshot itself, by the freeze's first run."""
        change, first = Change(self.bench, self.frozen.terms.snapshot), self._assess(outcome)
        return self._judged(change, outcome, first, None, self._reasons(change, outcome, first), partial=False)

    def skipped_here(self, results: Sequence[Result], hidden: Sequence[Result] = ()) -> list[Reason]:
        """The doubt about frozen tests that do not run here and would for the user."""
        frozen, listed_now = self.frozen, {result.case for result in results}
        skipped = [r for r in results if r.status is Status.SKIPPED and frozen.is_frozen_test(r.case, r.family)]
        skipped += [Result(case, Status.SKIPPED) for case in frozen.runs_for_user if case not in listed_now]
        skipped = [result for result in skipped if result.case not in frozen.flaky]
        return list(skip_reasons(self._skips.needs(skipped, frozen.runs_for_user), self._skips.needs(hidden, {})))

    def _reasons(self, change: Change, outcome: Outcome, first: Assessment) -> list[Reason]:
        """What the change itself and one run of the checks show."""
        reasons = [*change.trespasses(), *first.reasons, *touched_reasons(self.frozen, outcome)]
        lint = set(self.frozen.checks).difference(self.frozen.test_checks)
        named = all(self.frozen.checks[name].reports for name in self.frozen.test_checks)
        cases = self.frozen.statuses if named else ()
        reasons += change.signs(linted=bool(lint), lint_was_red=not lint.isdisjoint(self.frozen.red), cases=cases)
        return [*reasons, *change.edited_doctests(self.frozen.red), *added_keys(self.bench, change.snapshot)]

    def passes_own_tests(self, snapshot: str) -> bool:
        """With nothing put back, which is how the author of a pull request ran them."""
        runs = Runs(self.bench, self.frozen).run_commands(snapshot, self.frozen.contract.checks)
        return not runs.failed_setup and all(self._fine_by_itself(run) for run in runs.checks)

    def _fine_by_itself(self, run: CheckRun) -> bool:
        red = [test for test in run.tests if test.red]
        return all(self.frozen.excuses(test.case) for test in red) and (run.succeeded or bool(red))

    def _verdict(self, reasons: Sequence[Reason]) -> Verdict:
        return verdict_of(reason for reason in reasons if not self._is_waived(reason))

    def _is_waived(self, reason: Reason) -> bool:
        return reason.doubt and reason.id in self._waived

    def _assess(self, outcome: Outcome) -> Assessment:
        if setup := outcome.failed_setup:
            result = result_of_check(setup, f"setup exited with {setup.code}")
            return Assessment((result,), (result,), (Reason("setup_failed", result.message),))
        return assess(self.frozen, outcome.checks, self._skips.is_declared)

    def _failures_first(self, runs: Runs, snapshot: str, previous: Sequence[Result]) -> Outcome | None:
        """The quick checks and the slow ones' last failures, if that already shows that the work is not done."""
        frozen = self.frozen
        slow = [name for name, check in frozen.checks.items() if check.slow and check.reports]
        if not (slow and previous):
            return None
        checks = {name: check for name, check in frozen.contract.checks.items() if name not in slow}
        for name in slow:
            red = [r.case for r in previous if r.family == name and r.red and not frozen.excuses(r.case)]
            if not any(result.passed for result in previous if result.family == name) or name in red:
                return None
            if red:
                if not (narrowed := runs.narrowed(name, red)):
                    return None
                checks[name] = narrowed
        outcome = runs.run_commands(snapshot, checks) if checks else Outcome()
        ran = {run.name: run for run in outcome.checks}
        if not any(self._shows_failure(run, run.name in slow) for run in ran.values()):
            return outcome if outcome.failed_setup else None
        carried = [_carried(ran.get(name) or CheckRun(name, 0, 0, "", "", 0), previous) for name in slow]
        return dataclasses.replace(outcome, checks=(*(run for run in ran.values() if run.name not in slow), *carried))

    def _shows_failure(self, run: CheckRun, narrowed: bool) -> bool:
        """A narrowed run may exit badly for being narrowed, under a coverage floor say, so only its tests count."""
        if narrowed:
            return run.timed_out or any(test.red and not self.frozen.excuses(test.case) for test in run.tests)
        return not self._fine_by_itself(run) and not self.frozen.excuses(run.name)

    def _rule_out_environment(self, runs: Runs, outcome: Outcome, first: Assessment) -> None:
        """If the frozen snapshot now fails in a way that it did not at the freeze, the work is not to blame."""
        suspects = environment.symptoms(first.failures)
        if suspects and self.frozen.baseline:
            known = environment.symptoms(self.work_copies.ledger.results(self.frozen.baseline))
            suspects = {case: line for case, line in suspects.items() if case not in known}
        names = {failure.family for failure in first.failures if failure.case in suspects}
        names.update(run.name for run in outcome.checks if environment.cannot_run(run))
        if not names and not outcome.failed_setup:
            return
        control = runs.run(self.frozen.terms.snapshot, names)
        for run in filter(None, (control.failed_setup, *filter(environment.cannot_run, control.checks))):
            raise BrokenEnvironment(f"'{run.name}' now fails on the frozen files too:\n{clip(run.excerpt, 2000)}")
        for case, line in environment.symptoms(self._assess(control).results).items():
            if case in suspects:
                raise BrokenEnvironment(f"{case} now fails on the frozen files too, so something is down: {line}")

    def _criteria(self, first: Assessment, found: Findings | None) -> tuple[list[Proof], list[Reason]]:
        frozen = self.frozen
        failing = {failure.family for failure in first.failures}
        whole_checks = [
            Result(name, Status.FAILED if name in failing else Status.PASSED, family=name)
            for name in frozen.checks
            if not any(result.case == name for result in first.results)
        ]

        def is_frozen(result: Result) -> bool:
            if result.case in frozen.checks or result.case in frozen.statuses:
                return True
            return frozen.is_frozen_test(result.case, result.family) and (not found or result.case in found.confirmed)

        again = {failure.case: failure for failure in found.failures} if found else {}
        results = [again.get(result.case, result) for result in (*first.results, *whole_checks)]
        # A subtest that was skipped all along takes nothing away from its test.
        results = [r for r in results if SUBTEST not in r.case or r in first.failures]
        hidden = found.hidden if found else None if frozen.terms.hidden else []
        proved = [
            prove(criterion, results, hidden, is_frozen, self.bench.names) for criterion in frozen.contract.criteria
        ]
        return [proof for proof, _ in proved], [reason for _, reason in proved if reason]

    def _judged(
        self,
        change: Change,
        outcome: Outcome,
        first: Assessment,
        found: Findings | None,
        reasons: list[Reason],
        *,
        partial: bool,
    ) -> Judged:
        frozen = self.frozen
        proofs, unproved = self._criteria(first, found)
        found = found or Findings()
        reasons = list(dict.fromkeys((*reasons, *unproved)))
        failures = {failure.case: failure for failure in (*first.failures, *found.failures)}
        results = tuple(({result.case: result for result in first.results} | failures).values())
        required = [
            result
            for result in results
            if frozen.is_frozen_test(result.case, result.family)
            and not frozen.excuses(result.case)
            and (result.passed or result.case in failures)
        ]
        was_green = {case for case, status in frozen.statuses.items() if status is Status.PASSED}
        # One green run says nothing of a flaky test. Work that is not refused has been through the reruns.
        not_fixed = was_green.union(frozen.flaky)
        if self._verdict(reasons) is not Verdict.NOT_DONE and change.snapshot != frozen.terms.snapshot:
            not_fixed.difference_update(frozen.red)
        runs = [outcome.failed_setup] if outcome.failed_setup else outcome.checks
        judgement = Judgement(
            snapshot=change.snapshot,
            version=frozen.version,
            isolation=self.work_copies.isolation,
            reasons=tuple(reason for reason in reasons if not self._is_waived(reason)),
            waived=tuple(filter(self._is_waived, reasons)),
            notes=tuple(self._notes(change, outcome, partial)),
            checks=tuple(self._summary(run, failures.values()) for run in runs),
            criteria=tuple(proofs),
            passing=sum(result.passed for result in required),
            total=len(required),
            failing=tuple(failures),
            fixed=tuple(result.case for result in required if result.passed and result.case not in not_fixed),
            broken=tuple(case for case in failures if case in was_green),
            known_failing=tuple(
                r.case for r in results if r.red and frozen.excuses(r.case) and r.case not in frozen.flaky
            ),
            flaky=frozen.flaky,
            skipped=tuple(r.case for r in results if r.status is Status.SKIPPED and r.case not in failures),
            hidden_total=len(found.hidden),
            hidden_failed=found.hidden_failed,
            findings=sum(run.findings for run in runs),
            fingerprint=fingerprint(failures.values(), reasons, (run.excerpt for run in runs if run.findings)),
            partial=partial,
        )
        return Judged(judgement, results)

    def _summary(self, run: CheckRun, failures: Collection[Result]) -> CheckSummary:
        passed = not any(failure.family == run.name for failure in failures)
        log = "" if passed else self.work_copies.ledger.put_blob(run.log.encode())
        return CheckSummary(run.name, passed, run.seconds, run.name in self.frozen.test_checks, log=log)

    def _notes(self, change: Change, outcome: Outcome, partial: bool) -> Iterator[str]:
        frozen = self.frozen
        if frozen.again and frozen.version > 1:
            yield f"the contract was frozen again; this is version {frozen.version}"
        if change.gained:
            yield f"protected files changed, and are not weakened: {listed(change.gained)}"
        if pulled := [path for path in change.pulled() if path not in change.weakened]:
            yield f"commits since the freeze changed {listed(pulled)}; after a pull, run `trueloop freeze --again`"
        yield from hints.absent_files(self.bench, outcome)
        yield from hints.stale_packages(self.bench, outcome, change.files)
        if partial:
            yield "slow checks ran only the tests that failed before; all of them run before `done`"
        if self.work_copies.isolation is Isolation.NONE:
            offline = ", and the network was not cut off" if frozen.contract.network == "none" else ""
            yield f"no sandbox ({why_no_sandbox()}): tampering is detected, not prevented{offline}"


def _carried(narrowed: CheckRun, previous: Sequence[Result]) -> CheckRun:
    """A narrowed run, filled up with the last results of the tests that it left out."""
    fresh = {test.case: test for test in narrowed.tests}
    loaded = {container_of(case) for case in fresh}
    kept = [
        result
        for result in previous
        if result.family == narrowed.name
        and result.status is not Status.MISSING
        and result.case not in fresh
        and not (is_unloaded(result.case) and container_of(result.case) in loaded)
    ]
    tests = (*fresh.values(), *kept)
    return dataclasses.replace(narrowed, tests=tests, code=int(any(test.red for test in tests)))

"""The run of the checks that every verdict begins with. For work that fails, it is usually the only one."""

import dataclasses
from collections.abc import Collection, Iterable, Sequence

from trueloop.contracts.gate import environment
from trueloop.contracts.gate.assessment import Assessment, new_errors
from trueloop.contracts.gate.change import Change
from trueloop.contracts.gate.facts import FirstRun
from trueloop.contracts.gate.frozen import FrozenContract
from trueloop.contracts.gate.rows import Rows
from trueloop.contracts.gate.runs import VerdictRuns
from trueloop.core.errors import BrokenEnvironment
from trueloop.core.results import Result, Status, container_of, is_unloaded
from trueloop.core.text import clip
from trueloop.experiments.checks import CheckRun
from trueloop.experiments.scenario import Outcome, Scenario


def first_run(runs: VerdictRuns, change: Change, previous: Sequence[Result], baseline: Iterable[Result]) -> FirstRun:
    """Given the `previous` results, slow checks try what failed then before they try everything.

    The `baseline`'s results are read only if a failure looks like an outage.
    """
    frozen, snapshot = runs.frozen, change.as_judged
    quick = _failures_first(runs, snapshot, previous)
    outcome = quick or runs.run(Scenario(snapshot, tuple(frozen.checks)))
    rows = Rows(frozen, change.gained, outcome)
    if rows.renamed and not quick:
        outcome = rows.under_frozen_ids(runs.run(Scenario(change.with_frozen_tests, frozen.test_checks)))
    assessment = runs.assess(outcome)
    _rule_out_environment(runs, outcome, assessment, baseline)
    return FirstRun(
        outcome,
        assessment,
        rewritten=frozen.newly_rewritten(outcome.touched),
        partial=quick is not None,
        renumbered=frozenset(rows.files),
    )


def _fine_by_itself(frozen: FrozenContract, run: CheckRun) -> bool:
    red = [test for test in run.tests if test.red]
    only_old = new_errors(frozen, run) == []
    return all(frozen.excuses(test.case) for test in red) and (run.succeeded or bool(red) or only_old)


def _failures_first(runs: VerdictRuns, snapshot: str, previous: Sequence[Result]) -> Outcome | None:
    """The quick checks and the slow ones' last failures, if that already shows that the work is not done."""
    frozen = runs.frozen
    slow = [name for name, check in frozen.checks.items() if check.slow and check.reports]
    if not (slow and previous):
        return None
    only = {}
    for name in slow:
        red = [r.case for r in previous if r.family == name and r.red and not frozen.excuses(r.case)]
        some_passed = any(result.passed for result in previous if result.family == name)
        if not some_passed or (red and not runs.can_narrow(name, red)):
            return None
        if red:
            only[name] = red
    names = [name for name in frozen.checks if name not in slow or name in only]
    outcome = runs.run_without_control(Scenario(snapshot, names, only=only)) if names else Outcome()
    ran = {run.name: run for run in outcome.checks}
    if not any(_shows_failure(frozen, run, slow) for run in ran.values()):
        return outcome if outcome.failed_setup else None
    filled = [_filled_up(ran.get(name) or CheckRun(name, 0, 0, "", ""), previous) for name in slow]
    return dataclasses.replace(outcome, checks=(*(run for run in ran.values() if run.name not in slow), *filled))


def _shows_failure(frozen: FrozenContract, run: CheckRun, narrowed: Collection[str]) -> bool:
    """A narrowed run may exit badly for being narrowed, under a coverage floor say, so only its tests count."""
    if run.name in narrowed:
        return run.timed_out or any(test.red and not frozen.excuses(test.case) for test in run.tests)
    return not _fine_by_itself(frozen, run) and not frozen.excuses(run.name)


def _filled_up(narrowed: CheckRun, previous: Sequence[Result]) -> CheckRun:
    """A narrowed run, with the last results of the tests that it left out."""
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


def _rule_out_environment(runs: VerdictRuns, outcome: Outcome, first: Assessment, baseline: Iterable[Result]) -> None:
    """If the frozen snapshot now fails in a way that it did not at the freeze, the work is not to blame."""
    if line := environment.index_outage(outcome):
        raise BrokenEnvironment(f"the work's new dependencies cannot be fetched: {clip(line, 500)}")
    suspects = set(environment.symptoms(first.failures))
    if suspects:
        suspects.difference_update(environment.symptoms(baseline))
    names = {failure.family for failure in first.failures if failure.case in suspects}
    names.update(run.name for run in outcome.checks if environment.cannot_run(run))
    if not names and not outcome.failed_setup:
        return
    control = runs.run(Scenario(runs.frozen.terms.snapshot, names.intersection(runs.frozen.checks)))
    if broken := control.failed_setup or next(filter(environment.cannot_run, control.checks), None):
        raise BrokenEnvironment(f"'{broken.name}' now fails on the frozen files too:\n{clip(broken.excerpt, 2000)}")
    for case, line in environment.symptoms(runs.assess(control).results).items():
        if case in suspects:
            raise BrokenEnvironment(f"{case} now fails on the frozen files too, so something is down: {line}")

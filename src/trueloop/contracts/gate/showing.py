"""Which tests show a change: they fail without it, and pass with it."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from trueloop.contracts.edits import with_tests_of
from trueloop.contracts.gate.change import Change
from trueloop.contracts.gate.frozen import ContractTerms
from trueloop.contracts.gate.runs import VerdictRuns
from trueloop.core.patterns import within
from trueloop.core.results import Result, Status, container_of, is_unloaded
from trueloop.experiments.scenario import Outcome, Scenario
from trueloop.workcopy.git import Store

_LACKS_A_NAME = re.compile(
    r"\b(?:Import|ModuleNotFound|Name|Reference)Error\b|has no attribute|does not have the attribute"
    r"|unexpected keyword argument|is not a (?:function|constructor)"
)


@dataclass(frozen=True)
class Shown:
    tests: tuple[str, ...] = ()
    by_name_only: frozenset[str] = frozenset()
    """Those of them that fail only because a name is missing, which says little of what they check."""


def start_of(terms: ContractTerms) -> str:
    """The code without the change. In a plan, that has the features which came before."""
    return terms.start if terms.after_others else terms.snapshot


def tests_showing(
    store: Store, runs: VerdictRuns, change: Change, own: Outcome, among: Collection[str] | None = None
) -> Shown:
    """`own` is a run of the work as it is. Where the work has left the tests alone, the baseline has the answer."""
    frozen = runs.frozen
    inline = _with_new_inline_tests(store, start_of(frozen.terms), change)
    old_code = store.graft(start_of(frozen.terms), change.snapshot, change.of_the_tests)
    passing = [test for test in _passing(own, frozen.test_checks) if test.case not in frozen.flaky]
    passing = [test for test in passing if among is None or test.case in among]
    was_green = {case for case, status in frozen.statuses.items() if status in (Status.PASSED, Status.SKIPPED)}
    if old_code == frozen.terms.snapshot and not inline:
        cases = [t.case for t in passing if t.case not in was_green and frozen.is_frozen_test(t.case, t.family)]
        return Shown(tuple(cases), frozenset(case for case in cases if case not in frozen.statuses))
    files = {test.case: within(frozen.contract.root, container_of(test.case)) for test in passing}
    changed = {*change.of_the_tests, *inline}
    if among is not None or (changed and changed.issubset(files.values())):  # No helper or data has changed.
        passing = [test for test in passing if files[test.case] in changed or test.case not in was_green or among]
    only = {name: [t.case for t in passing if t.family == name] for name in {test.family for test in passing}}
    if not only:
        return Shown()
    before = runs.runner.run(Scenario(old_code, tuple(only), only=only, overlay=inline, exactly=among is None))
    failed = {test.case: test for test in before.tests if test.red}
    red = [test.case for test in passing if test.case in failed]
    red += [run.name for run in before.checks if not run.succeeded and run.name in files]
    # A file that does not load takes its old tests with it, and they show nothing.
    unloaded = _not_loaded(passing, before)
    unloaded = [case for case in unloaded if case not in was_green] or ([] if red else unloaded)
    by_name = {case for case in red if case in failed and _LACKS_A_NAME.search(failed[case].message)}
    return Shown((*red, *unloaded), frozenset(by_name.union(unloaded)))


def _with_new_inline_tests(store: Store, start: str, change: Change) -> dict[str, bytes]:
    """The old version of each product file that holds tests, as in Rust, with the new version's tests."""
    edits = store.edits(start, change.snapshot)
    product = [edit for edit in edits if edit.before and edit.path not in change.of_the_tests]
    mixes = {}
    for file in store.changes([edit for edit in product if edit.path.endswith((".rs", ".py"))]):
        mix = with_tests_of(file.path, file.before, file.after)
        if mix and mix != with_tests_of(file.path, file.before, file.before):
            mixes[file.path] = mix
    return mixes


def _passing(own: Outcome, checks: Sequence[str]) -> list[Result]:
    """The tests, and the checks that have only an exit code."""
    runs = [run for run in own.checks if run.name in checks]
    whole = [Result(run.name, Status.PASSED, family=run.name) for run in runs if run.succeeded and not run.tests]
    return [*(test for run in runs for test in run.tests if test.passed), *whole]


def _not_loaded(passing: Sequence[Result], before: Outcome) -> list[str]:
    """Those that were not reported, since their files did not load, or the run hung or crashed."""
    reported = set(before.ids)
    broke_off = {
        run.name
        for run in before.checks
        if not run.succeeded and (run.timed_out or not run.tests or any(is_unloaded(test.case) for test in run.tests))
    }
    missing = (test for test in passing if test.case not in reported and test.case != test.family)
    return [test.case for test in missing if test.family in broke_off or before.failed_setup]

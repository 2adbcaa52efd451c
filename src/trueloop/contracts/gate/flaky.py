"""Running the tests that were flaky at the freeze again, until each has shown whether it can still pass."""

import time
from collections.abc import Callable, Collection, Sequence

from trueloop.contracts.gate.decide import PASSES_THAT_BLAME
from trueloop.contracts.gate.facts import FlakyRecord
from trueloop.contracts.gate.runs import VerdictRuns

_SECONDS_FOR_RERUNS = 15
_FEWEST_RUNS, _MOST_RUNS = 5, 20

_Passes = dict[str, list[bool]]
"""By test, whether it passed in each run."""


def rerun_flaky(runs: VerdictRuns, snapshot: str, so_far: Sequence[Collection[str]]) -> tuple[FlakyRecord, ...]:
    """Run the flaky tests again until each is settled.

    One run is enough to pass, or, for a test that must be steady, to fail. `so_far` is what passed in each run.
    """
    frozen = runs.frozen
    steady = {case for case in frozen.flaky if not frozen.excuses(case)}
    cases = [case for case in frozen.flaky if case in steady or not frozen.is_known_failing(case)]

    def is_open(case: str, passed: Sequence[bool]) -> bool:
        return all(passed) if case in steady else not any(passed)

    work = _repeat(runs, snapshot, {case: [case in green for green in so_far] for case in cases}, is_open)
    never: _Passes = {case: [] for case in cases if not any(work[case]) and case not in steady}
    control = _repeat(runs, frozen.terms.snapshot, never, lambda _, passed: sum(passed) < PASSES_THAT_BLAME)
    return tuple(
        FlakyRecord(case, len(work[case]), sum(work[case]), case in steady, sum(control.get(case, ())))
        for case in cases
    )


def _repeat(
    runs: VerdictRuns, snapshot: str, earlier: _Passes, is_open: Callable[[str, Sequence[bool]], bool]
) -> _Passes:
    """Add runs for as long as a test `is_open`, within the limits."""
    passes = {case: list(passed) for case, passed in earlier.items()}
    deadline = time.monotonic() + _SECONDS_FOR_RERUNS
    while True:
        limit = _MOST_RUNS if time.monotonic() < deadline else _FEWEST_RUNS
        wanted = [case for case, passed in passes.items() if len(passed) < limit and is_open(case, passed)]
        if not wanted:
            return passes
        by_check = {
            name: [case for case in wanted if case in check.cases] for name, check in runs.frozen.checks.items()
        }
        green = runs.run_for(snapshot, {name: tests for name, tests in by_check.items() if tests}).green
        for case in wanted:
            passes[case].append(case in green)

"""The gate on tests that were flaky at the freeze: each must still be able to pass, or, if it is the task, always."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from trueloop.contracts.gate.bench import Outcome
from trueloop.contracts.gate.frozen import FrozenContract
from trueloop.contracts.gate.runs import Runs
from trueloop.core.text import counted
from trueloop.core.verdict import Reason

_SECONDS_FOR_RERUNS = 15
_FEWEST_RUNS, _MOST_RUNS = 5, 20
# With fewer passes on the frozen code, none on the work may well be chance.
_PASSES_THAT_BLAME = 4

_Passes = dict[str, list[bool]]
"""By test, whether it passed in each run."""


@dataclass(frozen=True)
class Record:
    """How a flaky test did in one verdict."""

    case: str
    runs: int
    passes: int
    must_be_steady: bool = False
    frozen_passes: int = 0
    """On the frozen code. Measured only if it never passed on the work."""


def flaky_reasons(records: Iterable[Record]) -> Iterator[Reason]:
    for record in records:
        runs = counted(record.runs, "run")
        if record.must_be_steady and record.passes < record.runs:
            yield Reason("unsteady", f"{record.case} is still flaky: it passed in {record.passes} of {runs}")
        elif not record.passes:
            blamed = record.frozen_passes >= _PASSES_THAT_BLAME
            before = "still passes at times" if blamed else "seldom passes either"
            message = f"{record.case} was flaky, and now passed in none of {runs}; on the frozen code it {before}"
            yield Reason("flaky_broken", message, doubt=not blamed, subject=record.case)


def rerun_flaky(runs: Runs, frozen: FrozenContract, snapshot: str, so_far: Sequence[Collection[str]]) -> list[Record]:
    """Run each flaky test until it has shown what the gate asks. `so_far` is what passed in each run of the work."""
    steady = {case for case in frozen.flaky if not frozen.excuses(case)}
    cases = [case for case in frozen.flaky if case in steady or not frozen.is_known_failing(case)]

    def is_open(case: str, passed: Sequence[bool]) -> bool:
        return all(passed) if case in steady else not any(passed)

    work = _repeat(runs, frozen, snapshot, {case: [case in green for green in so_far] for case in cases}, is_open)
    never: _Passes = {case: [] for case in cases if not any(work[case]) and case not in steady}
    control = _repeat(runs, frozen, frozen.terms.snapshot, never, lambda _, passed: sum(passed) < _PASSES_THAT_BLAME)
    return [
        Record(case, len(work[case]), sum(work[case]), case in steady, sum(control.get(case, ()))) for case in cases
    ]


def green_in(outcome: Outcome) -> set[str]:
    """The tests that passed, and the checks that have only an exit code and did."""
    tests = {test.case for run in outcome.checks for test in run.tests if test.passed}
    return tests | {run.name for run in outcome.checks if run.succeeded}


def _repeat(
    runs: Runs, frozen: FrozenContract, snapshot: str, earlier: _Passes, is_open: Callable[[str, Sequence[bool]], bool]
) -> _Passes:
    """Add runs for as long as a test `is_open`, within the limits."""
    passes = {case: list(passed) for case, passed in earlier.items()}
    deadline = time.monotonic() + _SECONDS_FOR_RERUNS
    while True:
        limit = _MOST_RUNS if time.monotonic() < deadline else _FEWEST_RUNS
        wanted = [case for case, passed in passes.items() if len(passed) < limit and is_open(case, passed)]
        if not wanted:
            return passes
        by_check = {name: [case for case in wanted if case in check.cases] for name, check in frozen.checks.items()}
        green = green_in(runs.run_for(snapshot, {name: tests for name, tests in by_check.items() if tests}))
        for case in wanted:
            passes[case].append(case in green)

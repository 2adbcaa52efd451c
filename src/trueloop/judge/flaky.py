"""The gate on tests that were flaky at the freeze: each must still be able to pass, or, if it is the task, always."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from trueloop.core.results import Result
from trueloop.core.text import counted
from trueloop.core.verdict import Reason
from trueloop.judge.frozen import Frozen
from trueloop.judge.runs import Runs

_SECONDS_FOR_RERUNS = 15
_FEWEST_RERUNS, _MOST_RERUNS = 5, 20
# With fewer passes on the frozen code, none on the work may well be chance.
_PASSES_THAT_BLAME = 4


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


def rerun_flaky(runs: Runs, frozen: Frozen, snapshot: str, first: Sequence[Result]) -> list[Record]:
    """Run each flaky test until it has shown what the gate asks. One that may stay flaky and passed costs no run."""
    passed = {result.case for result in first if result.passed}
    steady = {case for case in frozen.flaky if not frozen.excuses(case)}
    failed = [case for case in frozen.flaky if case not in passed and not frozen.is_known_failing(case)]
    cases = sorted({*steady, *failed})

    def is_open(case: str, tries: int, passes: int) -> bool:
        return passes == tries if case in steady else not passes

    tries, passes = _repeat(runs, frozen, snapshot, cases, is_open)
    never = [case for case in cases if not passes[case] and case not in steady]
    _, control = _repeat(runs, frozen, frozen.terms.snapshot, never, lambda _, __, n: n < _PASSES_THAT_BLAME)
    return [
        Record(case, tries[case] + 1, passes[case] + (case in passed), case in steady, control[case]) for case in cases
    ]


def _repeat(
    runs: Runs, frozen: Frozen, snapshot: str, cases: Sequence[str], is_open: Callable[[str, int, int], bool]
) -> tuple[Counter[str], Counter[str]]:
    """The tries and the passes of each test, for as long as it `is_open` given those two."""
    tries, passes = Counter[str](), Counter[str]()
    deadline = time.monotonic() + _SECONDS_FOR_RERUNS
    for number in range(_MOST_RERUNS):
        wanted = [case for case in cases if is_open(case, tries[case], passes[case])]
        if not wanted or (number >= _FEWEST_RERUNS and time.monotonic() > deadline):
            break
        by_check = {name: [case for case in wanted if case in check.cases] for name, check in frozen.checks.items()}
        outcome = runs.run_for(snapshot, {name: tests for name, tests in by_check.items() if tests})
        green = {test.case for run in outcome.checks for test in run.tests if test.passed}
        green.update(run.name for run in outcome.checks if run.succeeded)
        tries.update(wanted)
        passes.update(green.intersection(wanted))
    return tries, passes

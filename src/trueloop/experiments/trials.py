"""Planting faults, one at a time, and seeing which tests notice.

Each core has a copy of its own and takes the next fault from one queue. Only the tests that reach a fault are run,
up to the first failure. A failure counts once that test has been seen to pass, run in the same way, without the fault.
"""

import contextlib
import math
import os
import re
import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

import psutil

from trueloop.core.results import container_of
from trueloop.ecosystems.faults import Fault
from trueloop.ecosystems.invocation import Order
from trueloop.ecosystems.syntax import parse
from trueloop.experiments.bench import Bench
from trueloop.experiments.checks import CheckRun
from trueloop.experiments.reach import Reach, green_ids
from trueloop.experiments.runner import Runner
from trueloop.experiments.together import most_at_once, side_by_side
from trueloop.experiments.warm import WarmRunner, warm_runner

_SECONDS_WORTH_A_COPY = 3
_SECONDS_TO_FORK, _SECONDS_TO_START = 0.05, 1.5
_MOST_BYTES = 4 * 2**30
_CLEAN_RUNS, _SECONDS_FOR_CLEAN_RUNS = 4, 0.25
_DOES_NOT_COMPILE = re.compile(r"\[(?:build|setup) failed\]|\bTS\d{4,5}:")


class Fate(Enum):
    CAUGHT = auto()
    MISSED = auto()
    NOT_RUN = auto()
    """No test reaches it."""
    INVALID = auto()
    """The code does not compile with it."""
    UNTRIED = auto()
    """The time ran out, or the tests that reach it fail without it too."""


@dataclass(frozen=True)
class Trial:
    fault: Fault
    fate: Fate
    caught_by: tuple[str, ...] = ()


def try_faults(
    runner: Runner,
    reach: Reach,
    faults: Sequence[Fault],
    *,
    seconds: float,
    among: Collection[str] | None = None,
    first: Collection[str] = (),
    every: bool = False,
) -> list[Trial]:
    """One trial for each fault. None begins after `seconds`.

    Only the tests `among` count, and those in `first` are likely to notice. With `every`, all that reach a fault run.
    """
    counted, likely = set(reach.tests if among is None else among), frozenset(first)
    order = sorted((test for test in reach.tests if test in counted), key=lambda test: test not in likely)
    search = _Search(reach, order, likely, every, time.monotonic() + seconds)
    trials = {fault: Trial(fault, Fate.UNTRIED if search.is_reached(fault) else Fate.NOT_RUN) for fault in faults}
    reached = [fault for fault in trials if trials[fault].fate is Fate.UNTRIED]
    # One that every test reaches may cost a whole run.
    queue = iter(sorted(reached, key=lambda fault: reach.of(fault.path, fault.statement).by_all))
    search.warm_tests.update(test for fault in reached for test in search.tests_for(fault))

    def work() -> None:
        with runner.bench(reach.scenario) as bench, contextlib.ExitStack() as stack:
            worker = _Worker(search, bench, stack)
            if bench.set_up():
                return
            for fault in queue:
                if time.monotonic() > search.deadline:
                    break
                trials[fault] = worker.try_fault(fault)

    if reached:
        workers = most_at_once(runner) if reach.scenario.apart else 1
        side_by_side([work] * min(workers, math.ceil(sum(map(search.likely_seconds, reached)) / _SECONDS_WORTH_A_COPY)))
    return [trials[fault] for fault in faults]


@dataclass(frozen=True)
class _Search:
    """What the workers share."""

    reach: Reach
    order: Sequence[str]
    """The tests that count, the likeliest first."""
    first: frozenset[str]
    every: bool
    deadline: float
    warm_tests: set[str] = field(default_factory=set)
    """All that a warm runner may be asked for."""
    passes_alone: dict[str, set[bool]] = field(default_factory=dict)
    """How each test did without a fault, in a warm runner. With both answers it is flaky."""
    passes_cold: set[str] = field(default_factory=set)
    _selections: dict[frozenset[str], list[str]] = field(default_factory=dict)

    def is_reached(self, fault: Fault) -> bool:
        reached = self.reach.of(fault.path, fault.statement)
        return bool(self.order if reached.by_all else self.tests_for(fault))

    def can_be_warm(self, fault: Fault) -> bool:
        statement = self.reach.outlines[fault.path].statements[fault.statement]
        return fault.path.endswith(".py") and not (statement.at_load or self.reach.needs_setup)

    def likely_seconds(self, fault: Fault) -> float:
        """Most faults are caught early, and so run few of their tests."""
        tests = sum(self.reach.tests[test].seconds for test in self.tests_for(fault))
        return tests / 2 + (_SECONDS_TO_FORK if self.can_be_warm(fault) else _SECONDS_TO_START)

    def tests_for(self, fault: Fault) -> list[str]:
        """The likely ones are among them, since a test may get what the statement made from a cache."""
        reached = self.reach.of(fault.path, fault.statement).tests
        if reached not in self._selections:
            files = {container_of(test) for test in reached}
            likely = {test for test in self.first if container_of(test) in files}
            self._selections[reached] = [test for test in self.order if test in reached or test in likely]
        return self._selections[reached]

    def by_check(self, tests: Sequence[str]) -> dict[str, list[str]]:
        checks: dict[str, list[str]] = {}
        for test in tests:
            if len(self.passes_alone.get(test, ())) < 2:
                checks.setdefault(self.reach.tests[test].family, []).append(test)
        return checks


def _crowding() -> float:
    """How much slower a run may be on a busy machine, where one that only waits its turn must not pass for a hang."""
    return max(1.0, os.getloadavg()[0] / (os.cpu_count() or 1))


def _was_refused(run: CheckRun) -> bool:
    """By a compiler, or by a linter that the check runs first."""
    return not run.succeeded and bool(_DOES_NOT_COMPILE.search(run.log) or (run.findings and not run.tests))


class _Worker:
    def __init__(self, search: _Search, bench: Bench, stack: contextlib.ExitStack) -> None:
        self._search, self._reach, self._bench, self._stack = search, search.reach, bench, stack
        self._warm: dict[str, WarmRunner] = {}
        self._most_bytes = min(_MOST_BYTES, psutil.virtual_memory().total // 4)

    def try_fault(self, fault: Fault) -> Trial:
        search, outline = self._search, self._reach.outlines[fault.path]
        if not parse(outline.dialect.grammar, fault.planted_in(outline.source)):
            return Trial(fault, Fate.INVALID)
        caught: list[str] = []
        cold = tests = search.tests_for(fault)
        if search.can_be_warm(fault):
            caught, cold = self._try_warm(fault, tests)
        settled = len(cold) < len(tests)
        for check, stage in self._cold_stages(fault, cold):
            if caught and not search.every:
                break
            trial = self._try_cold(fault, check, stage)
            if trial.fate is Fate.INVALID:
                return trial
            caught += trial.caught_by
            settled |= trial.fate is Fate.MISSED
        if caught:
            return Trial(fault, Fate.CAUGHT, tuple(dict.fromkeys(caught)))
        return Trial(fault, Fate.MISSED if settled else Fate.UNTRIED)

    def _try_warm(self, fault: Fault, tests: Sequence[str]) -> tuple[list[str], list[str]]:
        """The tests that catch it, and those of which a warm runner cannot tell."""
        search = self._search
        caught: list[str] = []
        unsure: list[str] = []
        for check, left in search.by_check(tests).items():
            warm = self._warm_runner(check)
            unsure += [test for test in left if not warm or test not in warm.tests]
            pending = [test for test in left if warm and test in warm.tests]
            while warm and pending and (search.every or not caught):
                with self._planted(fault):
                    failed = warm.failures(
                        fault.path, pending, fail_fast=not search.every, seconds=self._limit(pending)
                    )
                if failed is None or not set(failed).issubset(pending):
                    unsure += pending
                    break
                caught += [test for test in failed if self._alone(warm, test) == {True}]
                unsure += [test for test in failed if self._alone(warm, test) == {False}]
                pending = pending[pending.index(failed[-1]) + 1 :] if failed else []
        # A test that fails alone may lean on others in its file.
        files = {container_of(test) for test in unsure if search.passes_alone.get(test) == {False}}
        cold = set(unsure)
        return caught, [test for test in search.order if test in cold or container_of(test) in files]

    def _warm_runner(self, check: str) -> WarmRunner | None:
        tests = [test for test in self._search.order if test in self._search.warm_tests]
        tests = [test for test in tests if self._reach.tests[test].family == check and ".py::" in test]
        if tests and check not in self._warm:
            self._warm[check] = self._stack.enter_context(warm_runner(self._bench, check, tests, self._most_bytes))
        return self._warm.get(check)

    def _alone(self, warm: WarmRunner, test: str) -> set[bool]:
        """Whether it passes without the fault. A quick test is run a few times, since a flaky one catches anything."""
        if test not in self._search.passes_alone:
            passed, enough = set(), time.monotonic() + _SECONDS_FOR_CLEAN_RUNS
            for _ in range(_CLEAN_RUNS):
                passed.add(warm.failures("", [test], fail_fast=True, seconds=self._limit([test])) == [])
                if time.monotonic() > enough:
                    break
            self._search.passes_alone.setdefault(test, set()).update(passed)
        return self._search.passes_alone[test]

    def _limit(self, tests: Sequence[str]) -> float:
        """The seconds after which one of these tests is taken to hang."""
        return 2 * _crowding() + 10 * max(self._reach.tests[test].seconds for test in tests)

    def _cold_stages(self, fault: Fault, tests: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
        """These tests; and if any test may depend on the statement, the likely ones and then all the rest."""
        search = self._search
        yield from search.by_check(tests).items()
        if self._reach.of(fault.path, fault.statement).by_all:
            tried = set(tests)
            likely = [test for test in search.order if test in search.first and test not in tried]
            yield from search.by_check(likely).items()
            yield from search.by_check([t for t in search.order if t not in search.first and t not in tried]).items()

    def _try_cold(self, fault: Fault, check: str, tests: list[str]) -> Trial:
        search = self._search
        while tests:
            with self._planted(fault):
                run = self._run(check, tests, fail_fast=not search.every)
            if run is None or _was_refused(run):
                return Trial(fault, Fate.INVALID)
            green, red = green_ids(run), {test.case for test in run.tests if test.red}
            lost = [] if run.succeeded else [test for test in tests if test not in green]
            suspects = [test for test in lost if test.removeprefix(f"{check}: ") in red] or lost
            if not suspects:
                return Trial(fault, Fate.MISSED)
            confirmed = set() if run.timed_out else search.passes_cold.intersection(suspects)
            if not confirmed and (control := self._run(check, tests, fail_fast=False)):
                search.passes_cold.update(green_ids(control))
                confirmed = green_ids(control).intersection(suspects)
            if confirmed:
                return Trial(fault, Fate.CAUGHT, tuple(test for test in suspects if test in confirmed))
            unsteady = set(suspects)
            tests = [test for test in tests if test not in unsteady]
        return Trial(fault, Fate.UNTRIED)

    def _run(self, check: str, tests: Sequence[str], *, fail_fast: bool) -> CheckRun | None:
        """None if the setup fails."""
        reach = self._reach
        if reach.needs_setup and self._bench.set_up():
            return None
        others = reach.tests.keys() - set(tests)
        spared = sum(reach.tests[test].seconds for test in others if reach.tests[test].family == check)
        timeout = 10 * _crowding() + 3 * max(reach.seconds[check] - spared, reach.seconds[check] / 3)
        order = Order(tests, fail_fast=fail_fast)
        return self._bench.run(check, tests, order=order, timeout=timeout, most_bytes=self._most_bytes)

    @contextlib.contextmanager
    def _planted(self, fault: Fault) -> Iterator[None]:
        source = self._reach.outlines[fault.path].source
        self._bench.write(fault.path, fault.planted_in(source))
        try:
            yield
        finally:
            self._bench.write(fault.path, source)

"""Running cases on candidates, within the campaign's limits of time, money and case runs."""

import asyncio
import contextlib
import math
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from typing import Self, TypeVar

from trueloop.agents.loop.budget import Budget
from trueloop.agents.loop.ending import LoopOutcome, StopReason
from trueloop.core.errors import BrokenEnvironment
from trueloop.core.results import Result, Status, Usage
from trueloop.evals.run.outcome import TrialOutcome
from trueloop.evals.run.schedule import carry_out
from trueloop.evals.run.trials import Attempts
from trueloop.evals.spec.improve import Limits
from trueloop.evals.spec.version import SuiteVersion
from trueloop.improve.records import RunKey
from trueloop.improve.systems import SystemLauncher
from trueloop.improve.trial_log import TrialLog

T = TypeVar("T")

_MARGIN = 1.5
_CLOSING_SECONDS = 2


class LimitReached(Exception):
    def __init__(self, outcome: LoopOutcome, why: str) -> None:
        self.ending = StopReason(outcome, why)


class CaseRunner:
    """Starts each system when it is first needed, and stops them all on leaving its `with` block."""

    def __init__(
        self,
        suite_version: SuiteVersion,
        launcher: SystemLauncher,
        log: TrialLog,
        limits: Limits,
        budget: Budget,
        *,
        start: str,
    ) -> None:
        """`start` is the snapshot of the system as it was."""
        self._suite_version, self._launcher, self._log = suite_version, launcher, log
        self._limits, self._budget, self._start = limits, budget, start
        self._event_loop = asyncio.Runner()
        self._running: dict[tuple[str, str], tuple[Attempts, contextlib.AsyncExitStack]] = {}
        self.case_runs = self._reserved_runs = 0
        self._usd = self._dearest = self._start_seconds = self._trial_seconds = 0.0
        for result in log.all_results():
            self._count(result)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._event_loop:
            self.stop_systems()

    def results(self, key: RunKey) -> Mapping[str, list[Result]]:
        """The trials of each case so far. A case that has none has an empty list."""
        return self._log.results(key)

    def stop_systems(self) -> None:
        """No system that has seen held-out inputs may be up while a proposer works."""
        self.restart_systems()
        self._log.free_memory()

    def restart_systems(self) -> None:
        """Each is started again when it is next needed."""
        while self._running:
            _, (_, stack) = self._running.popitem()
            self._event_loop.run(stack.aclose())

    @contextlib.contextmanager
    def reserving(self, trials: int) -> Iterator[None]:
        """Within the block, enough of every limit is kept for this many trials, on two systems yet to be started."""
        seconds = (2 * self._start_seconds + trials * self._trial_seconds) * _MARGIN + _CLOSING_SECONDS
        self._reserved_runs = trials
        self._budget.hold_back(seconds if trials else 0, trials * self._dearest)
        try:
            yield
        finally:
            self._reserved_runs = 0
            self._budget.hold_back(0, 0)

    def affords(self, trials: int) -> bool:
        usd = trials * self._usd / (self.case_runs or 1)
        return trials <= self._runs_left and self._can_pay(usd)

    def start(self, snapshot: str, setting: str = "") -> Attempts:
        """Raises `CannotStart` or `LimitReached`."""
        if (snapshot, setting) not in self._running:
            began, stack = time.monotonic(), contextlib.AsyncExitStack()
            try:
                system = self._in_time(self._launcher.start(snapshot, setting, stack, self._budget.seconds_left))
            except BaseException:
                self._event_loop.run(stack.aclose())
                raise
            self._running[snapshot, setting] = system, stack
            self._start_seconds = max(self._start_seconds, time.monotonic() - began)
        return self._running[snapshot, setting][0]

    def run(self, key: RunKey, cases: Sequence[str]) -> dict[str, Result]:
        """One more trial of each case. Raises `LimitReached` before a limit is passed."""
        if len(cases) > self._runs_left:
            why = f"the limit of {self._limits.case_runs} case runs was reached"
            raise LimitReached(LoopOutcome.OUT_OF_BUDGET, why)
        system, began = self.start(key.snapshot, key.setting), time.monotonic()
        done: dict[str, Result] = {}
        cut_off: list[TrialOutcome] = []

        def save(outcomes: list[TrialOutcome]) -> None:
            done.update((each.result.case, each.result) for each in outcomes)
            cut_off.extend(each for each in outcomes if _was_cut_off(each.result))
            self._log.save(key, [each for each in outcomes if not _was_cut_off(each.result)])

        self._in_time(self._carry_out(system, {case: self._log.next_trial(key, case) for case in cases}, save))
        if 2 * len(cut_off) > len(cases):
            self._rule_out_outage(cut_off[0].result)
        self._log.save(key, cut_off)
        if len(done) < len(cases):
            raise LimitReached(LoopOutcome.OUT_OF_BUDGET, f"the limit of ${self._limits.usd:.2f} would be passed")
        if len(cases) >= self._suite_version.suite.concurrency or not self._trial_seconds:
            self._trial_seconds = (time.monotonic() - began) / len(cases)
        return done

    @property
    def _runs_left(self) -> float:
        return (self._limits.case_runs or math.inf) - self._reserved_runs - self.case_runs

    def _can_pay(self, usd: float) -> bool:
        return usd <= self._budget.usd_left + 1e-9

    async def _carry_out(
        self, system: Attempts, numbers: Mapping[str, int], save: Callable[[list[TrialOutcome]], None]
    ) -> None:
        """Run the numbered trial of each case, for as long as the money covers one as dear as the dearest so far."""
        pending, used, under_way = list(numbers)[::-1], Usage(), 0

        def can_begin_another() -> bool:
            return bool(pending) and self._can_pay((used.usd or 0) + (under_way + 1) * self._dearest)

        def affordable(most: int) -> Iterator[str]:
            nonlocal under_way
            for _ in range(most):
                if not can_begin_another():
                    return
                under_way += 1
                yield pending.pop()

        async def attempt(case: str) -> TrialOutcome:
            nonlocal used, under_way
            outcome = await system.attempt(self._suite_version.cases[case], numbers[case])
            used, under_way = used + outcome.result.usage, under_way - 1
            self._count(outcome.result)
            return outcome

        try:
            if self._limits.usd and not self.case_runs:  # One alone, to learn what a trial costs.
                await carry_out(affordable(1), attempt, save, 1)
            # What was kept back for trials under way may be free again once they have ended.
            while can_begin_another():
                at_once = min(len(pending), self._suite_version.suite.concurrency)
                await carry_out(affordable(len(pending)), attempt, save, at_once)
        finally:
            if used != Usage():
                self._budget.spend("cases", used)

    def _rule_out_outage(self, result: Result) -> None:
        """Try a case that the starting system could do. An outage is not recorded, so it counts against nobody."""
        start = RunKey(self._start)
        known = self._log.results(start)
        sound = [case for case, trials in known.items() if len(trials) > 1 and not _was_cut_off(trials[0])]
        if sound and self._runs_left >= 1:
            case = result.case if result.case in sound else sound[0]
            tried: list[TrialOutcome] = []
            number = {case: self._log.next_trial(start, case)}
            self._in_time(self._carry_out(self.start(start.snapshot), number, tried.extend))
            if any(_was_cut_off(each.result) for each in tried):
                raise BrokenEnvironment(f"a case that ran before no longer does: {result.message}. Then use --resume")
            self._log.save(start, tried)
        elif not sound and (result.trace or {}).get("failure"):
            raise BrokenEnvironment(f"the system cannot be reached: {result.message}")

    def _count(self, result: Result) -> None:
        self.case_runs += 1
        self._usd += result.usage.usd or 0
        self._dearest = max(self._dearest, result.usage.usd or 0)

    def _in_time(self, work: Awaitable[T]) -> T:
        """Wait for `work`, but not past the campaign's limit of time."""

        async def limited() -> T:
            left = self._budget.seconds_left
            async with asyncio.timeout(None if math.isinf(left) else left):
                return await work

        try:
            return self._event_loop.run(limited())
        except TimeoutError:
            if not self._limits.minutes:
                raise
            why = f"the limit of {self._limits.minutes:g} minutes was reached"
            raise LimitReached(LoopOutcome.OUT_OF_TIME, why) from None


def _was_cut_off(result: Result) -> bool:
    """The system could not be reached, or a scorer failed."""
    return result.status is Status.ERROR and (result.trace or {}).get("failure") in ("unreachable", None)

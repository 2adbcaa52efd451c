"""Running cases on candidates, each started from its own snapshot, within the campaign's limits."""

import asyncio
import contextlib
import dataclasses
import math
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self

from trueloop.agents.loop.budget import Budget
from trueloop.agents.loop.ending import LoopOutcome, StopReason
from trueloop.core.errors import BrokenEnvironment, TrueloopError
from trueloop.core.results import Result, Status, Usage
from trueloop.core.secrets import is_word, spellings
from trueloop.evals.cluster import Cluster, ClusterFailure
from trueloop.evals.run import outcome
from trueloop.evals.run.schedule import carry_out
from trueloop.evals.run.trials import LOAD_SECONDS, Attempts, Site, load, open_trials, secrets_of
from trueloop.evals.spec.improve import Improve, Limits
from trueloop.evals.spec.masking import masked, named_variables
from trueloop.evals.spec.suite import Suite
from trueloop.evals.spec.version import SuiteVersion
from trueloop.improve.sealing import SealedWorkCopies
from trueloop.ledger import Entry
from trueloop.workcopy.git import remove
from trueloop.workcopy.sandbox import RunDir, withheld_variables

SEARCH = "search"
_MARGIN = 1.5
_CLOSING_SECONDS = 2


class CannotStart(BrokenEnvironment):
    """For a candidate whose parent does start, this is the candidate's fault."""


class Spent(Exception):
    def __init__(self, ending: StopReason) -> None:
        self.ending = ending


@dataclasses.dataclass(frozen=True)
class Sitting:
    """One system, on one split of the cases or on those of the search, in the suite's own setting or in a named one."""

    snapshot: str
    purpose: str = SEARCH
    setting: str = ""


class Lab:
    def __init__(
        self,
        work_copies: SealedWorkCopies,
        entry: Entry,
        suite_version: SuiteVersion,
        limits: Limits,
        budget: Budget,
        describe: Callable[[SuiteVersion, str], Mapping[str, Any]],
        require_scorers: Callable[[], None],
        cluster: Cluster | None = None,
    ) -> None:
        """`describe` gives what the ledger keeps about a run of an edition for a purpose.

        `require_scorers` raises if their code has changed. Each start loads it again from the user's folder.
        """
        self._require_scorers, self._cluster = require_scorers, cluster
        assert suite_version.suite.improve
        self._work_copies, self._ledger, self._entry = work_copies, work_copies.ledger, entry
        self._suite_version, self._limits, self._budget, self._describe = suite_version, limits, budget, describe
        self._spec: Improve = suite_version.suite.improve
        self._env = {name: value for name, value in os.environ.items() if name not in ("TRUELOOP_DB", "TRUELOOP_HOME")}
        included = (each for each in work_copies.masked if not (is_word(each) and suite_version.cases.mention(each)))
        self.hidden = spellings([*secrets_of(suite_version, work_copies.base, os.environ), *included])
        """What is masked in everything that the campaign stores."""
        self._runner = asyncio.Runner()
        self._open: dict[tuple[str, str], tuple[Attempts, contextlib.AsyncExitStack]] = {}
        self._results: dict[Sitting, defaultdict[str, list[Result]]] = {}
        self.runs = {Sitting(**run.data["sitting"]): run for run in self._ledger.entries(parent=entry.id, kind="run")}
        self.case_runs = self._held_runs = 0
        self._usd = self._dearest = self._start_seconds = self._trial_seconds = 0.0
        for run in self.runs.values():
            for result in self._ledger.results(run.id):
                self._count(result)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._runner:
            self.rest()
        remove(self._work_copies.folder / "copies")

    def results(self, sitting: Sitting) -> defaultdict[str, list[Result]]:
        if sitting not in self._results:
            self._results[sitting] = defaultdict(list)
            for result in self._ledger.results(self.runs[sitting].id) if sitting in self.runs else ():
                self._results[sitting][result.case].append(result)
        return self._results[sitting]

    def rest(self) -> None:
        """Stop every system, so that none which has seen held-out inputs is up while a proposer works."""
        while self._open:
            self._runner.run(self._open.popitem()[1][1].aclose())
        self._results.clear()

    def hold_back(self, trials: int) -> None:
        """Keep enough of every limit for this many trials, on two systems that are yet to be started."""
        seconds = (2 * self._start_seconds + trials * self._trial_seconds) * _MARGIN + _CLOSING_SECONDS
        self._held_runs = trials
        self._budget.hold_back(seconds if trials else 0, trials * self._dearest)

    def affords(self, trials: int) -> bool:
        return trials <= self.runs_left and trials * self._usd / (self.case_runs or 1) <= self._budget.usd_left + 1e-9

    @property
    def runs_left(self) -> float:
        return (self._limits.case_runs or math.inf) - self._held_runs - self.case_runs

    def start(self, snapshot: str, setting: str = "") -> Attempts:
        """Raises `CannotStart`."""
        if (snapshot, setting) not in self._open:
            self._require_scorers()
            began, stack = time.monotonic(), contextlib.AsyncExitStack()
            try:
                self._open[snapshot, setting] = self._in_time(self._started(snapshot, setting, stack)), stack
            except BaseException:
                self._runner.run(stack.aclose())
                raise
            self._start_seconds = max(self._start_seconds, time.monotonic() - began)
        return self._open[snapshot, setting][0]

    def run(self, sitting: Sitting, cases: Sequence[str]) -> dict[str, Result]:
        """One more trial of each case. Raises `Spent` before a limit is passed."""
        if len(cases) > self.runs_left:
            raise Spent(
                StopReason(LoopOutcome.OUT_OF_BUDGET, f"the limit of {self._limits.case_runs} case runs was reached")
            )
        trials, began = self.start(sitting.snapshot, sitting.setting), time.monotonic()
        done: dict[str, Result] = {}
        cut_off: list[outcome.TrialOutcome] = []

        def save(outcomes: list[outcome.TrialOutcome]) -> None:
            done.update((each.result.case, each.result) for each in outcomes)
            cut_off.extend(each for each in outcomes if _cut_off(each.result))
            self._save(sitting, [each for each in outcomes if not _cut_off(each.result)])

        self._in_time(self._carry_out(trials, {case: self._next_trial(sitting, case) for case in cases}, save))
        if 2 * len(cut_off) > len(cases):
            self._rule_out_outage(cut_off[0].result)
        self._save(sitting, cut_off)
        if len(done) < len(cases):
            raise Spent(StopReason(LoopOutcome.OUT_OF_BUDGET, f"the limit of ${self._limits.usd:.2f} would be passed"))
        if len(cases) >= self._suite_version.suite.concurrency or not self._trial_seconds:
            self._trial_seconds = (time.monotonic() - began) / len(cases)
        return done

    async def _carry_out(
        self, trials: Attempts, numbers: Mapping[str, int], save: Callable[[list[outcome.TrialOutcome]], None]
    ) -> None:
        pending, used, under_way = list(numbers)[::-1], Usage(), 0

        def affordable(most: int) -> Iterator[str]:
            nonlocal under_way
            for _ in range(most):
                if not pending or (used.usd or 0) + (under_way + 1) * self._dearest > self._budget.usd_left + 1e-9:
                    return
                under_way += 1
                yield pending.pop()

        async def attempt(case: str) -> outcome.TrialOutcome:
            nonlocal used, under_way
            made = await trials.attempt(self._suite_version.cases[case], numbers[case])
            used, under_way = used + made.result.usage, under_way - 1
            self._count(made.result)
            return made

        try:
            if self._limits.usd and not self.case_runs:  # One alone, to learn what a trial costs.
                await carry_out(affordable(1), attempt, save, 1)
            # What was kept back for trials under way may be free again once they have ended.
            while (left := len(pending)) and self._dearest + (used.usd or 0) <= self._budget.usd_left + 1e-9:
                await carry_out(affordable(left), attempt, save, min(left, self._suite_version.suite.concurrency))
        finally:
            if used != Usage():
                self._budget.spend("cases", used)

    def _rule_out_outage(self, result: Result) -> None:
        """By trying a case that the start could do. Nothing is recorded of an outage, so it is held against nobody."""
        start = Sitting(self._work_copies.start)
        sound = [case for case, trials in self.results(start).items() if len(trials) > 1 and not _cut_off(trials[0])]
        if sound and self.runs_left >= 1:
            case = result.case if result.case in sound else sound[0]
            tried: list[outcome.TrialOutcome] = []
            number = {case: self._next_trial(start, case)}
            self._in_time(self._carry_out(self.start(start.snapshot), number, tried.extend))
            if any(_cut_off(each.result) for each in tried):
                raise BrokenEnvironment(f"a case that ran before no longer does: {result.message}. Then use --resume")
            self._save(start, tried)
        elif not sound and (result.trace or {}).get("failure"):
            raise BrokenEnvironment(f"the system cannot be reached: {result.message}")

    def _next_trial(self, sitting: Sitting, case: str) -> int:
        return 1 + max((result.trial for result in self.results(sitting)[case]), default=-1)

    def _save(self, sitting: Sitting, outcomes: Sequence[outcome.TrialOutcome]) -> None:
        known = self.results(sitting)
        for file in (file for each in outcomes for file in each.files):
            self._ledger.put_blob(file.content)
        self._ledger.record(self._run_of(sitting).id, (each.result for each in outcomes))
        for each in outcomes:
            known[each.result.case].append(each.result)

    def _count(self, result: Result) -> None:
        self.case_runs += 1
        self._usd += result.usage.usd or 0
        self._dearest = max(self._dearest, result.usage.usd or 0)

    def _in_time(self, work: Any) -> Any:
        async def limited() -> Any:
            left = self._budget.seconds_left
            async with asyncio.timeout(None if math.isinf(left) else left):
                return await work

        try:
            return self._runner.run(limited())
        except TimeoutError:
            if not self._limits.minutes:
                raise
            why = f"the limit of {self._limits.minutes:g} minutes was reached"
            raise Spent(StopReason(LoopOutcome.OUT_OF_TIME, why)) from None

    async def _started(self, snapshot: str, setting: str, stack: contextlib.AsyncExitStack) -> Attempts:
        work_copies = self._work_copies
        varied = self._spec.settings[setting].env if setting else {}
        env, names = {**self._env, **varied}, [*_variables_of(self._suite_version.suite), *self._spec.env, *varied]
        run_dir = work_copies.enter(stack.enter_context(work_copies.copy("system", reuse=True)), snapshot, to_run=True)
        run_dir = dataclasses.replace(run_dir, withheld=withheld_variables(self._env, names))
        self._load(run_dir, env)
        site = Site(
            run_dir.folder / run_dir.root,
            work_copies.base,
            run_dir.prepare(env),
            run_dir.confine,
            work_copies.unseen_vars,
        )
        try:
            if self._cluster:
                shipment = work_copies.shipment(snapshot, varied, names)
                return await stack.enter_async_context(self._cluster.open(self._in(setting), shipment))
            return await stack.enter_async_context(open_trials(self._in(setting), site))
        except ClusterFailure:
            raise
        except TrueloopError as error:
            cause = str(error).replace(str(run_dir.folder), str(run_dir.checkout))
            raise CannotStart(masked(cause, self.hidden)) from None

    def _load(self, run_dir: RunDir, env: Mapping[str, str]) -> None:
        if self._spec.load:
            seconds = max(0.0, min(LOAD_SECONDS, self._budget.seconds_left))
            try:
                load(self._spec.load, run_dir, env, seconds, self.hidden)
            except BrokenEnvironment as error:
                raise (TimeoutError if self._budget.seconds_left <= 0 else CannotStart(str(error))) from None

    def _in(self, setting: str) -> SuiteVersion:
        if not setting:
            return self._suite_version
        variation, suite = self._spec.settings[setting], self._suite_version.suite
        target = suite.target
        if variation.model and target.model:
            target = target.model_copy(update={"model": target.model.model_copy(update={"name": variation.model})})
        return self._suite_version.but(timeout=variation.timeout or suite.timeout, target=target)

    def _run_of(self, sitting: Sitting) -> Entry:
        if sitting not in self.runs:
            entry = self._entry
            data = {**self._describe(self._in(sitting.setting), sitting.purpose), "sitting": vars(sitting)}
            self.runs[sitting] = self._ledger.begin("run", entry.project, entry.subject, data, parent=entry.id)
        return self.runs[sitting]


def _variables_of(suite: Suite) -> list[str]:
    """Those that the suite itself hands to its system."""
    commands = (suite.dev, suite.target.mcp)
    return [*named_variables(suite, os.environ), *(name for each in commands if each for name in each.env)]


def _cut_off(result: Result) -> bool:
    """The system could not be reached, or a scorer failed."""
    return result.status is Status.ERROR and (result.trace or {}).get("failure") in ("unreachable", None)

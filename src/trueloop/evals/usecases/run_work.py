"""Runs while they are under way: one alone, or those of a matrix side by side, stage by stage."""

import asyncio
import contextlib
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from trueloop.core import stats
from trueloop.core.digests import digest
from trueloop.core.progress import ProgressListener
from trueloop.core.results import Result
from trueloop.core.text import counted
from trueloop.evals.analysis import ranking
from trueloop.evals.analysis.summary import Tally
from trueloop.evals.records import CAP, NOTE, Cap
from trueloop.evals.run.outcome import TrialOutcome
from trueloop.evals.run.schedule import all_of, carry_out
from trueloop.evals.run.spending import SpendingCap
from trueloop.evals.run.trials import Attempts
from trueloop.evals.spec.suite import Case
from trueloop.evals.spec.version import SuiteVersion
from trueloop.evals.usecases.runs import StoredRun, finish, stop
from trueloop.evals.usecases.side_by_side import keeping_guards
from trueloop.evals.usecases.system_watch import SystemWatch
from trueloop.ledger import Entry, Home

Job = TypeVar("Job")
System = Callable[[], contextlib.AbstractAsyncContextManager[Attempts]]
"""Gives a run's system for one stage. It may have been started before, and then stays up."""


class RunListener(ProgressListener):
    def saved(self, run: str, counts: Mapping[str, int], total: int) -> None:
        """How many of a run's trials have been saved, by status. It may be called from any thread."""


class Recorder:
    """Takes the outcomes of one run into the ledger, and knows what it has."""

    def __init__(self, home: Home, entry: Entry, suite_version: SuiteVersion, listener: RunListener) -> None:
        self.home, self.entry, self.suite_version, self._listener = home, entry, suite_version, listener
        self.tally = Tally(groups=suite_version.cases.groups)
        self.done: defaultdict[int, set[str]] = defaultdict(set)
        """The cases that had a result when the work was taken up, by trial number."""
        self._reused: Counter[str] = Counter()
        for result in home.ledger.results(entry.id):
            self._add(result)
            self.done[result.trial].add(result.case)

    async def carry_out(self, jobs: Iterable[Job], attempt: Callable[[Job], Awaitable[TrialOutcome | None]]) -> None:
        self._save([])
        await carry_out(jobs, attempt, self._save, self.suite_version.suite.concurrency)

    def note(self, text: str, key: str | None = None) -> None:
        self.home.ledger.write(self.entry.id, NOTE, text, key=key)

    def finish(self) -> StoredRun:
        if reused := [counted(count, noun) for noun, count in self._reused.items() if count]:
            self.note(f"{' and '.join(reused)} reused from earlier runs, at no cost", key="reused")
        return finish(self.home, self.entry, self.tally.summary())

    def _save(self, outcomes: list[TrialOutcome]) -> None:
        for file in (file for outcome in outcomes for file in outcome.files):
            self.home.ledger.put_blob(file.content)
        self.home.ledger.record(self.entry.id, (outcome.result for outcome in outcomes))
        for outcome in outcomes:
            self._add(outcome.result)
        planned = len(self.suite_version.cases) * self.suite_version.suite.repeats
        self._listener.saved(self.entry.id, self.tally.counts, planned)

    def _add(self, result: Result) -> None:
        self.tally.add(result)
        trace = result.trace or {}
        if "reused" in trace:
            self._reused["trial"] += 1
        if "judgements" in trace:
            self._reused["judgement"] += sum("run" in each for each in trace["judgements"])


@dataclass(eq=False)
class RunWork:
    """One run that still has trials to make."""

    recorder: Recorder
    system: System
    watch: SystemWatch

    @property
    def id(self) -> str:
        return self.recorder.entry.id

    @property
    def suite_version(self) -> SuiteVersion:
        return self.recorder.suite_version

    def jobs(self, names: Iterable[str]) -> Iterator[tuple[Case, int]]:
        cases, done, repeats = self.suite_version.cases, self.recorder.done, self.suite_version.suite.repeats
        for name in filter(cases.__contains__, names):
            if numbers := [number for number in range(repeats) if name not in done[number]]:
                case = cases[name]
                yield from ((case, number) for number in numbers)

    def is_clearly_short(self) -> bool:
        """At 99%, since every stage is another look. A bar of 1 is out of reach after any loss."""
        so_far, bar = self.recorder.tally.mean(), self.suite_version.suite.min_score
        lost = so_far.units > 0 and round(so_far.value, 12) < 1
        return so_far.interval(stats.Z99)[1] < bar or (bar == 1 and lost)


@dataclass
class Stages:
    """Takes runs through the same cases in the same order, and stops those that have clearly lost."""

    works: Sequence[RunWork]
    cap: SpendingCap | None = None
    drop_losers: bool = False
    in_turn: bool = False
    """Only one system is up at a time."""
    _live: list[RunWork] = field(init=False)

    async def carry_out(self) -> None:
        self._live = list(self.works)
        names = list(dict.fromkeys(name for work in self.works for name in work.suite_version.cases))
        looks = set(ranking.looks(len(names))) if self.drop_losers else set()
        ends = sorted(looks.union(*(work.suite_version.suite.stages for work in self.works)) & set(range(len(names))))
        names = shuffled(names) if ends or self.cap else names
        for start, end in zip([0, *ends], [*ends, len(names)], strict=True):
            if start:
                self._stop_the_short(start, len(names))
            if start in looks and len(self._live) > 1:
                self._drop_losers(names[:start], len(names))
            await self._stage(names[start:end])
            if self.cap and self.cap.why_stopped:
                break
        for work in self._live:
            self._end(work)

    async def _stage(self, names: list[str]) -> None:
        # Together, the runs make no more trials at once than one of them would.
        most = max((work.suite_version.suite.concurrency for work in self._live), default=1)
        places = asyncio.Semaphore(most) if len(self._live) > 1 else None
        if self.in_turn:
            for work in self._live:
                await self._advance(work, names, None)
        else:
            await all_of(self._advance(work, names, places) for work in self._live)

    async def _advance(self, work: RunWork, names: list[str], places: asyncio.Semaphore | None) -> None:
        cap = self.cap

        async def alone(job: tuple[Case, int]) -> TrialOutcome | None:
            outcome = await (cap.within(work.id, lambda: trials.attempt(*job)) if cap else trials.attempt(*job))
            work.watch.note_own_files()
            return outcome

        async def among_others(job: tuple[Case, int]) -> TrialOutcome | None:
            assert places
            async with places:
                return await alone(job)

        async with work.system() as trials:
            await work.recorder.carry_out(work.jobs(names), among_others if places else alone)

    def _stop_the_short(self, tried: int, cases: int) -> None:
        for work in list(self._live):
            suite = work.suite_version.suite
            if tried in suite.stages and work.is_clearly_short():
                self._drop(
                    work, f"stopped after {tried} of {cases} cases: the score is clearly below {suite.min_score:g}"
                )

    def _drop_losers(self, tried: list[str], cases: int) -> None:
        runs = {work: StoredRun(work.recorder.home, work.recorder.entry) for work in self._live}
        readings = {work: run.ranked_figure.only(set(tried)) for work, run in runs.items()}
        kept = keeping_guards(list(runs.values()))
        leaders = [work for work, run in runs.items() if run in kept]
        for work in ranking.clear_losers(readings, leaders, self._live[0].suite_version.cases.groups):
            self._drop(work, f"dropped after {len(tried)} of {cases} cases, being clearly behind another run")

    def _drop(self, work: RunWork, why: str) -> None:
        self._live.remove(work)
        work.recorder.note(why, key="stopped")
        work.watch.note_edits()
        work.recorder.finish()

    def _end(self, work: RunWork) -> None:
        recorder, cap = work.recorder, self.cap
        work.watch.note_edits()
        planned = len(work.suite_version.cases) * work.suite_version.suite.repeats
        if cap and cap.why_stopped and recorder.tally.counts.total() < planned:
            recorder.home.ledger.write(work.id, CAP, Cap(cap.usd, cap.why_stopped))
            stop(recorder.home, recorder.entry)
        else:
            recorder.finish()


def shuffled(names: Iterable[str]) -> list[str]:
    """Files are often sorted, so their first cases are no fair sample. This order is fair, and always the same."""
    return sorted(names, key=digest)

"""Running a suite into the ledger: afresh, from where it was cut off, or over an earlier run's outputs."""

import asyncio
import os
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from trueloop.core import stats
from trueloop.core.digests import digest
from trueloop.core.errors import InputError
from trueloop.core.progress import ProgressListener
from trueloop.core.results import Result
from trueloop.core.text import counted, listed
from trueloop.evals.analysis.summary import Tally
from trueloop.evals.records import NOTE, RUN, RunStart
from trueloop.evals.run.outcome import TrialOutcome
from trueloop.evals.run.schedule import carry_out
from trueloop.evals.run.trials import Attempts, Opener, open_trials
from trueloop.evals.site import Site
from trueloop.evals.spec.suite import Case
from trueloop.evals.spec.version import Revision, SuiteVersion
from trueloop.evals.trial import File
from trueloop.evals.usecases import frozen_suites, provenance, stored_suites
from trueloop.evals.usecases.code_digests import require_judges
from trueloop.evals.usecases.runs import StoredRun, finish, runs_of
from trueloop.evals.usecases.system_watch import SystemWatch
from trueloop.ledger import RUNNING, Entry, Home

Job = TypeVar("Job")

# What the target is given. A stored output says nothing of a case in which one of these has changed.
_ASKED = {"input", "vars", "steps", "cleanup"}


class RunListener(ProgressListener):
    def saved(self, run: str, counts: Mapping[str, int], total: int) -> None:
        """How many of a run's trials have been saved, by status. It may be called from any thread."""


@dataclass(frozen=True)
class Selection:
    """Some of a suite's cases. What is left empty does not narrow it."""

    cases: Sequence[str] = ()
    families: Sequence[str] = ()
    splits: Sequence[str] = ()
    limit: int | None = None

    def of(self, suite_version: SuiteVersion) -> SuiteVersion:
        names = list(suite_version.cases)
        for key, allowed in (("id", self.cases), ("family", self.families), ("split", self.splits)):
            if allowed:
                labels = {name: suite_version.cases.document(name).get(key) for name in suite_version.cases}
                if unknown := sorted(set(allowed) - set(labels.values())):
                    known = listed(sorted({label for label in labels.values() if label}), 8) or "none"
                    raise InputError(f"no case has the {key} {listed(unknown)}; the suite has {known}")
                chosen = set(allowed)
                names = [name for name in names if labels[name] in chosen]
        if not names:
            raise InputError("no case is in all of the chosen ids, families and splits")
        names = _shuffled(names)[: self.limit] if self.limit else names
        return suite_version.only(names) if len(names) < len(suite_version.cases) else suite_version


@dataclass(frozen=True)
class Overrides:
    """Keys of a suite that are replaced for one run, which needs no approval. None leaves the suite's own."""

    min_score: float | None = None
    stages: tuple[int, ...] | None = None
    repeats: int | None = None
    concurrency: int | None = None

    def applied_to(self, suite_version: SuiteVersion) -> SuiteVersion:
        return suite_version.but(**{key: value for key, value in vars(self).items() if value is not None})


@dataclass(frozen=True)
class RunRequest:
    selection: Selection = field(default_factory=Selection)
    label: str | None = None
    overrides: Overrides = field(default_factory=Overrides)


@dataclass(frozen=True)
class Evaluator:
    """Runs versions of the suite at `path`."""

    home: Home
    path: Path
    env: Mapping[str, str] = field(default_factory=lambda: dict(os.environ))
    listener: RunListener = field(default_factory=RunListener)
    opener: Opener = open_trials
    """Where trials are carried out. Scheduling, stages and the ledger stay here."""

    def evaluate(self, suite_version: SuiteVersion, request: RunRequest) -> StoredRun:
        """A new run, held to the frozen suite. If the target cannot start, no run is stored."""
        ledger = self.home.ledger
        frozen = frozen_suites.hold_to_frozen(ledger, self.path, suite_version)
        source = provenance.code_state(ledger, suite_version, self._site.folder)
        chosen = request.overrides.applied_to(request.selection.of(suite_version))

        async def run() -> StoredRun:
            async with self.opener(chosen, self._site) as trials:
                stored = stored_suites.store(ledger, chosen)
                start = RunStart(**vars(stored), label=request.label, frozen=frozen, source=source)
                with runs_of(self.home, self.path).begin(start) as entry:
                    watch = SystemWatch.begin(ledger, entry.id, chosen.suite, self.path)
                    return await self._work(entry, chosen, trials, watch)

        return asyncio.run(run())

    def resume(self) -> StoredRun:
        """Goes on with the suite's last unfinished run, on the cases and settings that it began with."""
        ledger, lifecycle = self.home.ledger, runs_of(self.home, self.path)
        entry = lifecycle.to_resume(_can_go_on, among_last=None)
        start = RUN.load(entry.data)

        async def run() -> StoredRun:
            suite_version = stored_suites.restore(ledger, start, secrets_from=self.path)
            require_judges(suite_version, self._site.suite_folder, entry.id)
            watch = SystemWatch.resume(ledger, entry.id, suite_version.suite, self.path, start.source)
            async with self.opener(suite_version, self._site) as trials:
                return await self._work(entry, suite_version, trials, watch)

        with lifecycle.resume(entry):
            return asyncio.run(run())

    def rescore(self, earlier: StoredRun, suite_version: SuiteVersion, min_score: float | None = None) -> StoredRun:
        """A new run: `earlier`'s outputs, under `suite_version`'s scorers, expected values and weights."""
        ledger, old = self.home.ledger, earlier.suite_version
        frozen = frozen_suites.hold_to_frozen(ledger, self.path, suite_version)
        changed = Revision.between(old, suite_version).changed
        names = [name for name in old.cases if name in suite_version.cases and _ASKED.isdisjoint(changed.get(name, ()))]
        if not names:
            raise InputError(f"{self.path.name} has none of {earlier.id}'s cases with the same input")
        overrides = Overrides(min_score=min_score, repeats=old.suite.repeats, stages=())
        chosen = overrides.applied_to(suite_version.only(names).but(target=old.suite.target))
        start = RunStart(
            **vars(stored_suites.store(ledger, chosen)),
            label=earlier.start.label,
            frozen=frozen,
            source=earlier.start.source,
            rescored=earlier.id,
        )
        return asyncio.run(self._rescore(earlier, chosen, start))

    async def _rescore(self, earlier: StoredRun, suite_version: SuiteVersion, start: RunStart) -> StoredRun:
        ledger = self.home.ledger

        async def judge(result: Result) -> TrialOutcome:
            attached = (result.trace or {}).get("attachments", ())
            files = [File(each["name"], each["media_type"], ledger.blob(each["digest"])) for each in attached]
            return await trials.rescore(suite_version.cases[result.case], result, files)

        async with open_trials(suite_version, self._site, scorers_only=True) as trials:
            with runs_of(self.home, self.path).begin(start) as entry:
                if left_out := earlier.start.selected - start.selected:
                    note = f"{counted(left_out, 'case')} of {earlier.id} left out: gone, or with another input"
                    ledger.write(entry.id, NOTE, note)
                tally = Tally(groups=suite_version.cases.groups)
                results = (result for result in earlier.results() if result.case in suite_version.cases)
                await self._carry_out(entry, suite_version, tally, results, judge)
                return finish(self.home, entry, tally.summary())

    @property
    def _site(self) -> Site:
        folder = self.path.absolute().parent
        return Site(folder, folder, self.env)

    async def _work(self, entry: Entry, suite_version: SuiteVersion, trials: Attempts, watch: SystemWatch) -> StoredRun:
        suite, tally = suite_version.suite, Tally(groups=suite_version.cases.groups)
        done: defaultdict[int, set[str]] = defaultdict(set)
        for result in self.home.ledger.results(entry.id):
            tally.add(result)
            done[result.trial].add(result.case)

        def jobs(names: Iterable[str]) -> Iterator[tuple[Case, int]]:
            for name in names:
                if numbers := [number for number in range(suite.repeats) if name not in done[number]]:
                    case = suite_version.cases[name]
                    yield from ((case, number) for number in numbers)

        async def attempt(job: tuple[Case, int]) -> TrialOutcome:
            outcome = await trials.attempt(*job)
            watch.note_own_files()
            return outcome

        ends = sorted({size for size in suite.stages if size < len(suite_version.cases)})
        names = _shuffled(suite_version.cases) if ends else list(suite_version.cases)
        for start, end in zip([0, *ends], [*ends, len(names)], strict=True):
            if start and _clearly_short(tally.mean(), suite.min_score):
                note = f"stopped after {start} of {len(names)} cases: the score is clearly below {suite.min_score:g}"
                self.home.ledger.write(entry.id, NOTE, note, key="stopped")
                break
            await self._carry_out(entry, suite_version, tally, jobs(names[start:end]), attempt)
        watch.note_edits()
        return finish(self.home, entry, tally.summary())

    async def _carry_out(
        self,
        entry: Entry,
        suite_version: SuiteVersion,
        tally: Tally,
        jobs: Iterable[Job],
        attempt: Callable[[Job], Awaitable[TrialOutcome]],
    ) -> None:
        def save(outcomes: list[TrialOutcome]) -> None:
            for file in (file for outcome in outcomes for file in outcome.files):
                self.home.ledger.put_blob(file.content)
            self.home.ledger.record(entry.id, (outcome.result for outcome in outcomes))
            for outcome in outcomes:
                tally.add(outcome.result)
            self.listener.saved(entry.id, tally.counts, len(suite_version.cases) * suite_version.suite.repeats)

        save([])
        await carry_out(jobs, attempt, save, suite_version.suite.concurrency)


def _can_go_on(entry: Entry) -> bool:
    return entry.state == RUNNING and RUN.load(entry.data).rescored is None


def _clearly_short(so_far: stats.Mean, bar: float) -> bool:
    """At 99%, since every stage is another look. A bar of 1 is out of reach after any loss."""
    return so_far.interval(stats.Z99)[1] < bar or (bar == 1 and so_far.units > 0 and round(so_far.value, 12) < 1)


def _shuffled(names: Iterable[str]) -> list[str]:
    """Files are often sorted, so their first cases are no fair sample. This order is fair, and always the same."""
    return sorted(names, key=digest)

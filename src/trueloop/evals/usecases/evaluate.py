"""Running a suite into the ledger: afresh, from where it was cut off, or over an earlier run's outputs."""

import asyncio
import contextlib
import os
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, TypeVar

from trueloop.core import stats, stored
from trueloop.core.digests import digest
from trueloop.core.errors import InputError
from trueloop.core.results import Result
from trueloop.core.text import counted, listed
from trueloop.evals.analysis.summary import Tally
from trueloop.evals.run.outcome import TrialOutcome
from trueloop.evals.run.schedule import carry_out
from trueloop.evals.run.trials import Attempts, Opener, Site, open_trials
from trueloop.evals.spec.suite import Case
from trueloop.evals.spec.version import Revision, SuiteVersion
from trueloop.evals.trial import File
from trueloop.evals.usecases import frozen_suites, provenance, suites
from trueloop.evals.usecases.code_digests import require_judges
from trueloop.evals.usecases.runs import KIND, StoredRun, finish
from trueloop.evals.usecases.system_watch import SystemWatch
from trueloop.ledger import RUNNING, Entry, Home

Job = TypeVar("Job")

# What the target is given. A stored output says nothing of a case in which one of these has changed.
_ASKED = {"input", "vars", "steps", "cleanup"}


class RunListener(Protocol):
    def __call__(self, run: str, counts: Mapping[str, int], total: int) -> None:
        """Told how many of a run's trials have been saved, by status. It may be called from any thread."""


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
class Evaluator:
    """Runs editions of the suite at `path`."""

    home: Home
    path: Path
    system: Path | None = None
    """The folder that stands in for the suite's own when the target runs, such as that of a snapshot."""
    parent: str | None = None
    """The entry that these runs are part of. Whoever works on it holds its claim."""
    env: Mapping[str, str] = field(default_factory=lambda: dict(os.environ))
    listener: RunListener | None = None
    opener: Opener = open_trials
    """Where trials are carried out. Scheduling, stages and the ledger stay here."""

    async def run(self, suite_version: SuiteVersion, **about: Any) -> StoredRun:
        """Every case of `suite_version`. `about` is stored with the run. If the target cannot start, nothing is."""
        async with self.opener(suite_version, self._site) as trials:
            with self._claimed(self._begin(suite_version, about)) as entry:
                watch = SystemWatch(self.home.ledger, entry, suite_version.suite, self._site.folder)
                watch.begin(self.path)
                return await self._work(entry, suite_version, trials, watch)

    async def resume(self, entry: Entry) -> StoredRun:
        """With the cases and settings that it began with, whatever the suite says now, and on the same system."""
        ledger = self.home.ledger
        with self._claimed(entry):
            suite_version = suites.restore(ledger, entry.data, secrets_from=self.path)
            require_judges(suite_version, self._site.suite_folder, entry.id)
            watch = SystemWatch(ledger, entry, suite_version.suite, self._site.folder)
            watch.require_unchanged()
            async with self.opener(suite_version, self._site) as trials:
                return await self._work(entry, suite_version, trials, watch)

    async def rescore(self, earlier: StoredRun, suite_version: SuiteVersion, **about: Any) -> StoredRun:
        """A new run: `earlier`'s outputs, under `suite_version`'s scorers, expected values and weights."""
        ledger, old = self.home.ledger, earlier.suite_version
        changed = Revision.between(old, suite_version).changed
        names = [name for name in old.cases if name in suite_version.cases and _ASKED.isdisjoint(changed.get(name, ()))]
        if not names:
            raise InputError(f"{self.path.name} has none of {earlier.id}'s cases with the same input")
        suite_version = suite_version.only(names).but(target=old.suite.target, repeats=old.suite.repeats, stages=())
        about = {**about, "rescored": earlier.id, "source": earlier.entry.data.get("source")}

        async def judge(result: Result) -> TrialOutcome:
            attached = (result.trace or {}).get("attachments", ())
            files = [File(each["name"], each["media_type"], ledger.blob(each["digest"])) for each in attached]
            return await trials.rescore(suite_version.cases[result.case], result, files)

        async with open_trials(suite_version, self._site, scorers_only=True) as trials:
            with self._claimed(self._begin(suite_version, about)) as entry:
                if left_out := len(old.cases) - len(names):
                    note = f"{counted(left_out, 'case')} of {earlier.id} left out: gone, or with another input"
                    ledger.append(entry.id, "note", note)
                tally = Tally(groups=suite_version.cases.groups)
                results = (result for result in ledger.results(earlier.id) if result.case in suite_version.cases)
                await self._carry_out(entry, suite_version, tally, results, judge)
                return finish(self.home, entry, tally.summary())

    @property
    def _site(self) -> Site:
        folder = self.path.absolute().parent
        return Site(self.system or folder, folder, self.env)

    def _begin(self, suite_version: SuiteVersion, about: Mapping[str, Any]) -> Entry:
        data = {**suites.store(self.home.ledger, suite_version), **about}
        return self.home.ledger.begin(KIND, *frozen_suites.place_of(self.path), data, parent=self.parent)

    @contextlib.contextmanager
    def _claimed(self, entry: Entry) -> Iterator[Entry]:
        with contextlib.nullcontext() if self.parent else self.home.claim(entry.id):
            yield entry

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
                self.home.ledger.append(entry.id, "note", note, key="stopped")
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
            if self.listener:
                self.listener(entry.id, tally.counts, len(suite_version.cases) * suite_version.suite.repeats)

        save([])
        await carry_out(jobs, attempt, save, suite_version.suite.concurrency)


def _clearly_short(so_far: stats.Mean, bar: float) -> bool:
    """At 99%, since every stage is another look. A bar of 1 is out of reach after any loss."""
    return so_far.interval(stats.Z99)[1] < bar or (bar == 1 and so_far.units > 0 and round(so_far.value, 12) < 1)


def _shuffled(names: Iterable[str]) -> list[str]:
    """Files are often sorted, so their first cases are no fair sample. This order is fair, and always the same."""
    return sorted(names, key=digest)


def evaluate(
    evaluator: Evaluator, suite_version: SuiteVersion, selection: Selection, label: str | None = None, **settings: Any
) -> StoredRun:
    """A run that a person asked for: held to the frozen suite, and with a record of the code that it ran on."""
    ledger = evaluator.home.ledger
    frozen = frozen_suites.hold_to_frozen(ledger, evaluator.path, suite_version)
    about = {
        "label": label,
        "frozen": frozen and stored.dump(frozen),
        "source": provenance.record(ledger, suite_version, evaluator.path.absolute().parent),
    }
    return asyncio.run(evaluator.run(selection.of(suite_version).but(**settings), **about))


def resume(evaluator: Evaluator) -> StoredRun | None:
    """Goes on with the suite's last unfinished run. None if there is none."""
    project, subject = frozen_suites.place_of(evaluator.path)
    runs = evaluator.home.ledger.entries(kind=KIND, project=project, subject=subject, state=RUNNING)
    entry = next((entry for entry in runs if "rescored" not in entry.data), None)
    return asyncio.run(evaluator.resume(entry)) if entry else None


def rescore(evaluator: Evaluator, earlier: StoredRun, suite_version: SuiteVersion, **settings: Any) -> StoredRun:
    frozen = frozen_suites.hold_to_frozen(evaluator.home.ledger, evaluator.path, suite_version)
    about = {"label": earlier.label, "frozen": frozen and stored.dump(frozen)}
    return asyncio.run(evaluator.rescore(earlier, suite_version.but(**settings), **about))

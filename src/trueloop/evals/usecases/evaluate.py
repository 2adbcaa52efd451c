"""Running a suite into the ledger: afresh, from where it was cut off, or over an earlier run's outputs."""

import asyncio
import contextlib
import functools
import os
import secrets
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from trueloop.core.backoff import RateLimiter
from trueloop.core.errors import InputError
from trueloop.core.results import Result
from trueloop.core.text import counted, listed
from trueloop.evals.records import CAP, RUN, Cap, MatrixPlace, RunStart
from trueloop.evals.run.outcome import TrialOutcome
from trueloop.evals.run.spending import SpendingCap
from trueloop.evals.run.trials import Attempts, Opener, Trials, open_trials
from trueloop.evals.site import Site
from trueloop.evals.spec.matrix import labels_of
from trueloop.evals.spec.suite import Case
from trueloop.evals.spec.version import Revision, SuiteVersion
from trueloop.evals.trial import File
from trueloop.evals.usecases import frozen_suites, provenance, reuse, stored_suites
from trueloop.evals.usecases.code_digests import require_judges
from trueloop.evals.usecases.run_work import Recorder, RunListener, RunWork, Stages, System, shuffled
from trueloop.evals.usecases.runs import StoredRun, runs_of
from trueloop.evals.usecases.suites import Variant
from trueloop.evals.usecases.system_watch import SystemWatch
from trueloop.ledger import RUNNING, Entry, Home, Ledger

__all__ = ["Evaluator", "Overrides", "RunListener", "RunRequest", "Selection"]

# What the target is given. A stored output says nothing of a case in which one of these has changed.
_ASKED = {"input", "vars", "steps", "cleanup"}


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
        names = shuffled(names)[: self.limit] if self.limit else names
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
    reuse: bool = False
    usd: float | None = None
    """The most that all of its runs may spend."""
    drop_losers: bool = False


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
        return self.evaluate_each([Variant(suite_version, {})], request)[0]

    def evaluate_each(self, variants: Sequence[Variant], request: RunRequest) -> list[StoredRun]:
        """A run of each variant, under one limit on requests and on spending."""
        ledger, lifecycle = self.home.ledger, runs_of(self.home, self.path)
        frozen = [frozen_suites.hold_to_frozen(ledger, self.path, each.suite_version) for each in variants]
        chosen = [request.overrides.applied_to(request.selection.of(each.suite_version)) for each in variants]
        sources = [provenance.code_state(ledger, each, self._site.folder) for each in chosen]
        if request.usd is not None:
            _require_prices(chosen)

        async def run() -> list[Entry]:
            async with contextlib.AsyncExitStack() as stack:
                sites, works = self._sites(chosen, request.reuse), []
                systems = await self._systems(stack, chosen, sites)
                for number, (place, label) in enumerate(_places(variants, request)):
                    start = RunStart(
                        **vars(stored_suites.store(ledger, chosen[number])),
                        label=label,
                        frozen=frozen[number],
                        source=sources[number],
                        matrix=place,
                        reuse=request.reuse or None,
                    )
                    entry = stack.enter_context(lifecycle.begin(start))
                    watch = SystemWatch.begin(ledger, entry.id, chosen[number].suite, self.path)
                    watch.note_fingerprint(self.env)
                    works.append(self._work(entry, chosen[number], systems[number], sites[number], watch))
                await self._carry_out(works, [], request.usd, request.drop_losers)
                return [work.recorder.entry for work in works]

        return [StoredRun.named(self.home, entry.id) for entry in asyncio.run(run())]

    def resume(self, usd: float | None = None) -> list[StoredRun]:
        """Goes on with the suite's last unfinished run, or matrix, on the cases and settings that it began with.

        With no `usd`, a run keeps the cap that it had, unless it stopped at that.
        """
        ledger, lifecycle = self.home.ledger, runs_of(self.home, self.path)
        last = StoredRun(self.home, lifecycle.to_resume(functools.partial(_can_go_on, ledger), among_last=None))
        runs = last.with_its_matrix()
        unfinished = [run for run in runs if _can_go_on(ledger, run.entry)]
        cap = ledger.read_last(last.id, CAP)
        usd = cap.usd if usd is None and cap and not cap.stopped_by else usd

        async def run() -> None:
            versions = [stored_suites.restore(ledger, each.start, secrets_from=self.path) for each in unfinished]
            watches = []
            for each, version in zip(unfinished, versions, strict=True):
                require_judges(version, self._site.suite_folder, each.id)
                watches.append(SystemWatch.resume(ledger, each.id, version.suite, self.path, each.start.source))
            async with contextlib.AsyncExitStack() as stack:
                sites = self._sites(versions, bool(last.start.reuse))
                systems = await self._systems(stack, versions, sites)
                works = list(map(self._work, (each.entry for each in unfinished), versions, systems, sites, watches))
                ended = [each for each in runs if each not in unfinished]
                await self._carry_out(works, ended, usd, bool(last.start.matrix and last.start.matrix.drop_losers))

        with contextlib.ExitStack() as claims:
            for each in unfinished:
                claims.enter_context(lifecycle.resume(each.entry))
            asyncio.run(run())
        return [StoredRun.named(self.home, each.id) for each in runs]

    def rescore(
        self, earlier: StoredRun, suite_version: SuiteVersion, min_score: float | None = None, *, afresh: bool = False
    ) -> StoredRun:
        """A new run: `earlier`'s outputs, under `suite_version`'s scorers, expected values and weights.

        A judge that would be asked the same as before is not asked, unless `afresh`.
        """
        ledger, old = self.home.ledger, earlier.suite_version
        frozen = frozen_suites.hold_to_frozen(ledger, self.path, suite_version)
        changed = Revision.between(old, suite_version).changed
        names = [name for name in old.cases if name in suite_version.cases and _ASKED.isdisjoint(changed.get(name, ()))]
        if not names:
            raise InputError(f"{self.path.name} has none of {earlier.id}'s cases with the same input")
        overrides = Overrides(min_score=min_score, repeats=old.suite.repeats, stages=())
        chosen = overrides.applied_to(suite_version.only(names).but(target=old.suite.target, matrix={}))
        start = RunStart(
            **vars(stored_suites.store(ledger, chosen)),
            label=earlier.start.label,
            frozen=frozen,
            source=earlier.start.source,
            rescored=earlier.id,
        )
        site = self._site
        if not afresh:
            recent = reuse.stored_judgements(self.home, self.path, [chosen])
            site = replace(site, judgements={**recent, **reuse.judgements_in(ledger, [earlier.entry])})
        return asyncio.run(self._rescore(earlier, chosen, start, site))

    async def _rescore(self, earlier: StoredRun, suite_version: SuiteVersion, start: RunStart, site: Site) -> StoredRun:
        async def judge(result: Result) -> TrialOutcome:
            return await trials.rescore(suite_version.cases[result.case], result, _files_of(self.home.ledger, result))

        async with open_trials(suite_version, site, scorers_only=True) as trials:
            with runs_of(self.home, self.path).begin(start) as entry:
                recorder = Recorder(self.home, entry, suite_version, self.listener)
                if left_out := earlier.start.selected - start.selected:
                    recorder.note(f"{counted(left_out, 'case')} of {earlier.id} left out: gone, or with another input")
                await recorder.carry_out(
                    (each for each in earlier.results() if each.case in suite_version.cases), judge
                )
                return recorder.finish()

    @property
    def _site(self) -> Site:
        folder = self.path.absolute().parent
        return Site(folder, folder, self.env)

    def _sites(self, versions: Sequence[SuiteVersion], reusing: bool) -> list[Site]:
        """Runs that send to one host share its rate limit. A model's server has its own way to share one."""
        judgements = reuse.stored_judgements(self.home, self.path, versions) if reusing else {}
        limiters: dict[str, RateLimiter] = {}
        sites = []
        for http in (version.suite.target.http for version in versions):
            limiter = limiters.setdefault("/".join(http.url.split("/")[:3]), RateLimiter(None)) if http else None
            if limiter and http and http.rate:
                limiter.keep_below(http.rate)
            sites.append(replace(self._site, rate_limiter=limiter, judgements=judgements))
        return sites

    async def _systems(
        self, stack: contextlib.AsyncExitStack, versions: Sequence[SuiteVersion], sites: Sequence[Site]
    ) -> list[System]:
        """All are started now, so that one which cannot start shows before anything is spent."""
        systems: list[System] = [functools.partial(self.opener, *each) for each in zip(versions, sites, strict=True)]
        if _take_turns(versions):
            return systems
        started = [await stack.enter_async_context(system()) for system in systems]
        return list(map(_already_up, started))

    def _work(self, entry: Entry, version: SuiteVersion, system: System, site: Site, watch: SystemWatch) -> RunWork:
        stored = reuse.stored_trials(self.home, self.path, entry.id, version) if RUN.load(entry.data).reuse else {}

        @contextlib.asynccontextmanager
        async def reusing() -> AsyncIterator[Attempts]:
            async with system() as trials:
                # On a cluster, stored trials are still scored on this machine.
                scorers = open_trials(version, site, scorers_only=True)
                async with contextlib.nullcontext(trials) if isinstance(trials, Trials) else scorers as here:
                    yield _Reusing(trials, here, stored, self.home.ledger)

        return RunWork(Recorder(self.home, entry, version, self.listener), reusing if stored else system, watch)

    async def _carry_out(
        self, works: Sequence[RunWork], ended: Sequence[StoredRun], usd: float | None, drop_losers: bool
    ) -> None:
        """What the matrix's `ended` runs have spent counts towards the cap too."""
        ledger, cap = self.home.ledger, None if usd is None else SpendingCap(usd)
        for work in works:
            if cap or ledger.read_last(work.id, CAP):
                ledger.write(work.id, CAP, Cap(usd))
        if cap:
            for run in (*(work.id for work in works), *(each.id for each in ended)):
                for result in ledger.results(run):
                    cap.count(run, result)
        await Stages(works, cap, drop_losers, _take_turns([work.suite_version for work in works])).carry_out()


@dataclass(frozen=True)
class _Reusing:
    """Calls the target only for trials that are not stored."""

    fresh: Attempts
    scorers: Trials
    stored: reuse.StoredTrials
    ledger: Ledger

    async def attempt(self, case: Case, number: int, /) -> TrialOutcome:
        if (case.id, number) not in self.stored:
            return await self.fresh.attempt(case, number)
        run, result = self.stored[case.id, number]
        return await self.scorers.rescore(case, result, _files_of(self.ledger, result), reused_from=run)


def _already_up(trials: Attempts) -> System:
    return lambda: contextlib.nullcontext(trials)


def _places(variants: Sequence[Variant], request: RunRequest) -> list[tuple[MatrixPlace | None, str | None]]:
    """Each variant's place in its matrix, and its label."""
    if not variants[0].values:
        return [(None, request.label)]
    masks, matrix = [each.suite_version.cases.masks for each in variants], secrets.token_hex(5)
    values = [own.hide(each.values) for own, each in zip(masks, variants, strict=True)]
    return [
        (
            MatrixPlace(matrix, number, values[number], request.drop_losers),
            " · ".join(filter(None, (request.label, name))),
        )
        for number, name in enumerate(labels_of(values))
    ]


def _take_turns(versions: Sequence[SuiteVersion]) -> bool:
    """Several copies of a system that trueloop starts could want the same port or the same files."""
    return len(versions) > 1 and any(version.suite.dev for version in versions)


def _require_prices(versions: Sequence[SuiteVersion]) -> None:
    for version in versions:
        suite, scorers = version.suite, (*version.suite.score, *version.cases.own_scorers.values())
        models = (suite.target.model, suite.user and suite.user.model, *(spec.judge for spec in scorers))
        if unpriced := next((model for model in models if model and model.is_self_hosted and not model.price), None):
            raise InputError(
                f"--usd needs the price of the model '{unpriced.name}'; "
                "give it `price: {input: IN, output: OUT}` in dollars for a million tokens, which may be 0"
            )


def _files_of(ledger: Ledger, result: Result) -> list[File]:
    attached = (result.trace or {}).get("attachments", ())
    return [File(each["name"], each["media_type"], ledger.blob(each["digest"])) for each in attached]


def _can_go_on(ledger: Ledger, entry: Entry) -> bool:
    if entry.state == RUNNING:
        return RUN.load(entry.data).rescored is None
    cap = ledger.read_last(entry.id, CAP) if entry.state == "stopped" else None
    return bool(cap and cap.stopped_by)

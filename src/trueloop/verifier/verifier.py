"""The steps of a check: rules and judges find, filters set aside, merging joins, and the support model adds."""

import asyncio
import concurrent.futures
import contextlib
import difflib
import operator
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from trueloop.core.errors import InputError
from trueloop.runtime.models import connect
from trueloop.verifier import support
from trueloop.verifier.filters import built_in_filters, merge, place, sift
from trueloop.verifier.finding import MEANING_UNCHECKED, Filtered, Finding, Verification
from trueloop.verifier.judges import JudgePanel
from trueloop.verifier.markup import read_page
from trueloop.verifier.meaning import features, judging
from trueloop.verifier.meaning.claims import Progress, ReadClaim, read_claims
from trueloop.verifier.profile import SETTINGS, Filter, Profile, Support, read_profile
from trueloop.verifier.reading import Claim, Reading
from trueloop.verifier.rules import KINDS, apply_rules, ties, untied_values
from trueloop.verifier.source import ParsedSource, parse_source
from trueloop.verifier.voting import vote

_SOURCES_KEPT, _CHARACTERS_KEPT = 256, 500_000


@dataclass
class Examination:
    """What rules and judges found on a page, filtered and merged. The support model has yet to weigh it."""

    reading: Reading
    findings: list[Finding]
    filtered: list[Filtered]
    filters: Sequence[Filter]
    read: Mapping[Claim, ReadClaim] | None = None
    """What the local model made of the claims. None if it was not asked."""
    _features: dict[str | None, list[support.Features]] = field(default_factory=dict, init=False)

    def features(self, by_label: str | None = None) -> list[support.Features]:
        if by_label not in self._features:
            every = support.features_of(self.reading, self.findings)
            if by_label:
                every = list(map(operator.or_, every, features.by_label(self.reading, by_label)))
            if self.read is not None:
                every = list(map(operator.or_, every, features.of_claims(self.reading, self.read)))
            self._features[by_label] = every
        return self._features[by_label]

    def risk(self, model: Support) -> float:
        if any(not support.is_weighed(finding, model) for finding in self.findings):
            return 1
        return support.risk([support.chance(claim, model.weights) for claim in self.features(model.by_label)])

    def conclude(self, model: Support | None) -> Verification:
        if not model:
            kept, outvoted = vote(self.findings, self.reading.profile.settings.votes or 1)
            return self._verification(kept, [*self.filtered, *outvoted])
        upheld, doubted = support.weigh(self.reading, self.features(model.by_label), self.findings, model)
        own = (place(self.reading, finding) for finding in upheld if finding.by == (support.FINDER,))
        _, filtered = sift(own, self.reading.profile.settings.filters)
        kept = [finding for finding in upheld if all(finding is not each.finding for each in filtered)]
        return self._verification(merge(kept), [*self.filtered, *doubted, *filtered])

    def _verification(self, findings: list[Finding], filtered: list[Filtered]) -> Verification:
        """Adds the untied values, if they could decide the verdict. A second opinion may yet drop every finding."""
        profile, flagged = self.reading.profile, {finding.start for finding in findings}
        judge = profile.settings.judge
        decided = findings and not (judge and judge.second_opinion)
        untied = () if decided else tuple(value for value in self._untied if value.start not in flagged)
        return Verification(tuple(findings), tuple(filtered), untied=untied, not_checked=self._not_checked)

    @property
    def _not_checked(self) -> tuple[str, ...]:
        profile = self.reading.profile
        if profile.settings.judge or (profile.support and profile.support.by_label):
            return ()
        return (MEANING_UNCHECKED,) if self.read is None else judging.not_checked(self.reading, self.read)

    @cached_property
    def _untied(self) -> list[Finding]:
        own = [rule for rule in self.filters if ties.KIND in rule.kind]
        return sift((place(self.reading, value) for value in untied_values(self.reading)), own)[0]


class Verifier:
    """Checks pages under one profile. Reuse it for many pages: it keeps the sources that it has read."""

    def __init__(self, profile: Profile | Path | str | None = None, progress: Progress = lambda: None) -> None:
        self._progress = progress
        self.profile = profile if isinstance(profile, Profile) else read_profile(Path(profile) if profile else None)
        self._sources: dict[str, ParsedSource] = {}
        settings = self.profile.settings
        known = [*KINDS, *(rule.name for rule in built_in_filters())]
        for name in set(settings.off) - set(known):
            hint = "".join(f"; did you mean '{near}'?" for near in difflib.get_close_matches(name, known, n=1))
            raise InputError(f"{SETTINGS}: off: no built-in rule or filter is called '{name}'{hint}")
        built_in = [rule for rule in built_in_filters() if rule.name not in settings.off]
        filters = (*built_in, *settings.filters, *self.profile.learned.filters)
        # How many agree on a finding is known only after merging. Other filters go first, so that a false alarm
        # cannot take a true finding with it.
        self._before_merging = [rule for rule in filters if not rule.finders_below]
        self._after_merging = [rule for rule in filters if rule.finders_below]

    def read(self, page: str, source: Any, page_name: str = "", source_name: str = "") -> Reading:
        return Reading(read_page(page, page_name), self._source(source, source_name))

    def _source(self, given: Any, name: str) -> ParsedSource:
        """The source taken apart, which is half the work of a check, and so is cached."""
        document = parse_source(given, name)
        try:
            key = repr(document)
        except (RecursionError, ValueError):
            raise InputError("the source is nested too deeply, or holds too long a number") from None
        source = self._sources.get(key)
        if source is None:
            if len(self._sources) >= _SOURCES_KEPT or sum(map(len, self._sources)) > _CHARACTERS_KEPT:
                self._sources = {}
            source = self._sources[key] = ParsedSource(document, self.profile)
        return source

    def examine(self, reading: Reading, judged: Iterable[Finding] = ()) -> Examination:
        """Apply the rules, then filter and merge the findings.

        `judged` are the findings of judges, whether asked just now or recorded.
        """
        read = self._read_claims(reading)
        found, overruled = judging.sifted(reading, read or {}, apply_rules(reading, judging.hits(reading, read or {})))
        kept, early = sift((place(reading, finding) for finding in (*found, *judged)), self._before_merging)
        findings, late = merge(kept), list[Filtered]()
        if self._after_merging:
            findings, late = sift((place(reading, finding) for finding in findings), self._after_merging)
        return Examination(reading, findings, overruled + early + late, self._before_merging, read)

    def _read_claims(self, reading: Reading) -> dict[Claim, ReadClaim] | None:
        if not self.profile.uses_local_model:
            return None
        fitted = self.profile.support
        name = fitted.entailment if fitted and fitted.local_model else self.profile.settings.entailment
        return read_claims(reading, name, self._progress)

    @contextlib.asynccontextmanager
    async def panel(self) -> AsyncIterator[JudgePanel | None]:
        """The profile's judges, if it has any, with their connections open."""
        if judge := self.profile.settings.judge:
            async with connect(judge.model) as client:
                yield JudgePanel(client, judge, self.profile)
        else:
            yield None

    async def check(self, reading: Reading, panel: JudgePanel | None, recorded: Sequence[Finding] = ()) -> Verification:
        if panel is None or not reading.claims:
            return await self._conclude(reading, recorded)
        judged = await panel.judge(reading)
        concluded = await self._conclude(reading, (*recorded, *judged.findings))
        return await panel.reconsider(reading, replace(concluded, failures=judged.failures, trace=judged.trace))

    async def _conclude(self, reading: Reading, judged: Sequence[Finding]) -> Verification:
        model = self.profile.support

        def conclude() -> Verification:
            return self.examine(reading, judged).conclude(model)

        if self.profile.uses_local_model or (model and model.entailment):
            return await asyncio.to_thread(conclude)  # It takes seconds, which other trials must not wait.
        return conclude()

    def verify(self, page: str, source: Any, *, page_name: str = "", source_name: str = "") -> Verification:
        reading = self.read(page, source, page_name, source_name)
        if not self.profile.settings.judge:
            return self.examine(reading).conclude(self.profile.support)

        async def judged() -> Verification:
            async with self.panel() as panel:
                return await self.check(reading, panel)

        # In a thread, so that it can be called where an event loop is running, as in a notebook.
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            return pool.submit(asyncio.run, judged()).result()


def verify(
    page: str, source: Any, *, profile: Path | str | None = None, page_name: str = "", source_name: str = ""
) -> Verification:
    """Checks a page's text against a source: prose, the text of a JSON or YAML file, or a dict or list.

    The names only give the formats, by their suffixes; without them a format is told by its look.
    A model is called only if the profile names one.
    """
    return Verifier(profile).verify(page, source, page_name=page_name, source_name=source_name)

"""The steps of a check: rules and judges find, filters set aside, merging joins, and the support model adds."""

import asyncio
import concurrent.futures
import contextlib
import difflib
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from trueloop.core.errors import InputError
from trueloop.runtime.models import connect
from trueloop.verifier import entailment, support
from trueloop.verifier.filters import built_in_filters, merge, place, sift
from trueloop.verifier.finding import Filtered, Finding, Verification
from trueloop.verifier.judges import JudgePanel
from trueloop.verifier.markup import read_page
from trueloop.verifier.profile import SETTINGS, Filter, Profile, Support, read_profile
from trueloop.verifier.reading import Reading
from trueloop.verifier.rules import KINDS, apply_rules, ties, untied_values
from trueloop.verifier.source import ParsedSource, parse_source

_SOURCES_KEPT, _CHARACTERS_KEPT = 256, 500_000


@dataclass
class Examination:
    """What rules and judges found on a page, filtered and merged. The support model has yet to weigh it."""

    reading: Reading
    findings: list[Finding]
    filtered: list[Filtered]
    filters: Sequence[Filter]
    _features: dict[str | None, list[support.Features]] = field(default_factory=dict, init=False)

    def features(self, entailment_model: str | None) -> list[support.Features]:
        if entailment_model not in self._features:
            every = support.features_of(self.reading, self.findings)
            if entailment_model:
                more = entailment.load(entailment_model, self.reading.profile.folder).features_of(self.reading)
                every = [own | added for own, added in zip(every, more, strict=True)]
            self._features[entailment_model] = every
        return self._features[entailment_model]

    def risk(self, model: Support) -> float:
        if any(not support.is_weighed(finding, model) for finding in self.findings):
            return 1
        return support.risk([support.chance(claim, model.weights) for claim in self.features(model.entailment)])

    def conclude(self, model: Support | None) -> Verification:
        if not model:
            return self._verification(self.findings, self.filtered)
        upheld, doubted = support.weigh(self.reading, self.features(model.entailment), self.findings, model)
        own = (place(self.reading, finding) for finding in upheld if finding.by == (support.FINDER,))
        _, filtered = sift(own, self.reading.profile.settings.filters)
        kept = [finding for finding in upheld if all(finding is not each.finding for each in filtered)]
        return self._verification(merge(kept), [*self.filtered, *doubted, *filtered])

    def _verification(self, findings: list[Finding], filtered: list[Filtered]) -> Verification:
        """Adds the untied values, if they could decide the verdict. A second opinion may yet drop every finding."""
        judging, flagged = self.reading.profile.settings.judge, {finding.start for finding in findings}
        decided = findings and not (judging and judging.second_opinion)
        untied = () if decided else tuple(value for value in self._untied if value.start not in flagged)
        return Verification(tuple(findings), tuple(filtered), untied=untied)

    @cached_property
    def _untied(self) -> list[Finding]:
        own = [rule for rule in self.filters if ties.KIND in rule.kind]
        return sift((place(self.reading, value) for value in untied_values(self.reading)), own)[0]


class Verifier:
    """Checks pages under one profile. Reuse it for many pages: it keeps the sources that it has read."""

    def __init__(self, profile: Profile | Path | str | None = None) -> None:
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
        kept, early = sift((place(reading, f) for f in (*apply_rules(reading), *judged)), self._before_merging)
        findings, late = merge(kept), list[Filtered]()
        if self._after_merging:
            findings, late = sift((place(reading, finding) for finding in findings), self._after_merging)
        return Examination(reading, findings, early + late, self._before_merging)

    @contextlib.asynccontextmanager
    async def panel(self) -> AsyncIterator[JudgePanel | None]:
        """The profile's judges, if it has any, with their connections open."""
        if judging := self.profile.settings.judge:
            async with connect(judging.model) as client:
                yield JudgePanel(client, judging, self.profile)
        else:
            yield None

    async def check(self, reading: Reading, panel: JudgePanel | None, recorded: Sequence[Finding] = ()) -> Verification:
        if panel is None or not reading.claims:
            return await self._conclude(self.examine(reading, recorded))
        judged = await panel.judge(reading)
        concluded = await self._conclude(self.examine(reading, (*recorded, *judged.findings)))
        return await panel.reconsider(reading, replace(concluded, failures=judged.failures, trace=judged.trace))

    async def _conclude(self, examination: Examination) -> Verification:
        model = self.profile.support
        if model and model.entailment:  # It takes seconds, which other trials must not wait.
            return await asyncio.to_thread(examination.conclude, model)
        return examination.conclude(model)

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

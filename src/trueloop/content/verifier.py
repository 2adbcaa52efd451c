"""The steps of a check: rules and judges find, filters set aside, merging joins, and the support model adds."""

import asyncio
import concurrent.futures
import contextlib
import difflib
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from trueloop.content import support
from trueloop.content.filters import Placed, built_in_filters, merge, place, sift
from trueloop.content.finding import Filtered, Finding, Verification
from trueloop.content.judges import Panel
from trueloop.content.markup import read_page
from trueloop.content.profile import SETTINGS, Filter, Profile, read_profile
from trueloop.content.reading import Reading
from trueloop.content.rules import KINDS, apply_rules
from trueloop.content.source import Source, parse_source
from trueloop.core.errors import InputError
from trueloop.models import connect


@dataclass
class Examination:
    """All that was found on a page, before anything that was learned about false alarms is applied."""

    reading: Reading
    found: list[Placed]
    filtered: list[Filtered]

    @cached_property
    def features(self) -> list[support.Features]:
        return support.features_of(self.reading, [placed.finding for placed in self.found])

    def conclude(self, profile: Profile) -> Verification:
        """`profile` has the aliases and field rules that the page was read with."""
        learned = profile.learned.filters
        kept, doubted = sift(self.found, [rule for rule in learned if not rule.finders_below])
        findings = merge(placed.finding for placed in kept)
        late: list[Filtered] = []
        # How many agree on a finding is known only once they are merged.
        if on_agreement := [rule for rule in (*profile.settings.filters, *learned) if rule.finders_below]:
            kept, late = sift((place(self.reading, finding) for finding in findings), on_agreement)
            findings = [placed.finding for placed in kept]
        doubted += late
        if profile.support:
            suspects = [each.finding for each in doubted]
            added = support.findings_of(self.reading, self.features, profile.support, suspects)
            kept, late = sift((place(self.reading, finding) for finding in added), profile.settings.filters)
            findings = merge([*findings, *(placed.finding for placed in kept)])
            upheld = {(finding.start, finding.end, finding.kind) for finding in added}
            doubted = [d for d in doubted if (d.finding.start, d.finding.end, d.finding.kind) not in upheld] + late
        return Verification(tuple(findings), (*self.filtered, *doubted))


class Verifier:
    """For many pages under one profile."""

    def __init__(self, profile: Profile | Path | str | None = None) -> None:
        self.profile = profile if isinstance(profile, Profile) else read_profile(Path(profile) if profile else None)
        settings = self.profile.settings
        known = [*KINDS, *(rule.name for rule in built_in_filters())]
        for name in set(settings.off) - set(known):
            hint = "".join(f"; did you mean '{near}'?" for near in difflib.get_close_matches(name, known, n=1))
            raise InputError(f"{SETTINGS}: off: no built-in rule or filter is called '{name}'{hint}")
        self._filters: list[Filter] = [rule for rule in built_in_filters() if rule.name not in settings.off]
        self._filters += [rule for rule in settings.filters if not rule.finders_below]

    def read(self, page: str, source: Any, page_name: str = "", source_name: str = "") -> Reading:
        if not isinstance(source, Source):
            source = Source(parse_source(source, source_name), self.profile)
        return Reading(read_page(page, page_name), source)

    def examine(self, reading: Reading, judged: Iterable[Finding] = ()) -> Examination:
        """`judged` are the findings of judges, whether asked just now or recorded."""
        found = (place(reading, finding) for finding in (*apply_rules(reading), *judged))
        return Examination(reading, *sift(found, self._filters))

    @contextlib.asynccontextmanager
    async def panel(self) -> AsyncIterator[Panel | None]:
        """The profile's judges, if it has any, with their connections open."""
        if judging := self.profile.settings.judge:
            async with connect(judging.model) as client:
                yield Panel(client, judging, self.profile)
        else:
            yield None

    async def check(self, reading: Reading, panel: Panel | None, recorded: Sequence[Finding] = ()) -> Verification:
        if panel is None or not reading.claims:
            return self.examine(reading, recorded).conclude(self.profile)
        judged = await panel.judge(reading)
        concluded = self.examine(reading, (*recorded, *judged.findings)).conclude(self.profile)
        return await panel.reconsider(reading, replace(concluded, failures=judged.failures, trace=judged.trace))

    def verify(self, page: str, source: Any, *, page_name: str = "", source_name: str = "") -> Verification:
        reading = self.read(page, source, page_name, source_name)
        if not self.profile.settings.judge:
            return self.examine(reading).conclude(self.profile)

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

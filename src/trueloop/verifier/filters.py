"""Setting false alarms aside, and merging the findings that are about one thing."""

import functools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from trueloop.core import specs
from trueloop.verifier.finding import SEVERITIES, Filtered, Finding
from trueloop.verifier.profile import Filter, Learned, names_field
from trueloop.verifier.reading import Reading
from trueloop.verifier.source import ParsedSource

_REACH = 100  # Characters before a finding that a filter can see.


@functools.cache
def built_in_filters() -> tuple[Filter, ...]:
    file = Path(__file__).with_suffix(".yaml")
    return specs.validate(Learned, specs.parse(file.read_bytes(), file.name), file.name).filters


@dataclass(frozen=True, slots=True)
class Placed:
    """A finding with what stands around it: all that a filter may ask about."""

    finding: Finding
    before: str = ""
    text: str = ""
    after: str = ""
    section: str = ""
    block: str = ""
    source: ParsedSource | None = None

    @property
    def in_source(self) -> bool:
        return bool(self.text and self.source and self.text.lower() in self.source.searchable)

    @property
    def sentence(self) -> str:
        return self.before + self.text + self.after


def place(reading: Reading, finding: Finding) -> Placed:
    if finding.start is None or finding.end is None:
        return Placed(finding)
    start, end = reading.page.in_text(finding.start), reading.page.in_text(finding.end)
    text, claim = reading.text, reading.claim_at(start)
    if not claim or start >= end:
        return Placed(finding, text=finding.text)
    around = text[claim.start : start], text[start:end], text[end : claim.end]
    block = "code" if reading.page.is_code(finding.start) else claim.block.kind
    return Placed(finding, *around, claim.block.section, block, reading.source)


@functools.lru_cache(maxsize=4096)
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


def _any_of(names: Sequence[str], name: str) -> bool:
    return not names or name in names or any("*" in each and fnmatchcase(name, each) for each in names)


def applies(rule: Filter, placed: Placed) -> bool:
    finding = placed.finding
    return (
        _any_of(rule.kind, finding.kind)
        and all(_any_of(rule.by, finder) for finder in finding.by)
        and (not rule.field or any(names_field(name, finding.field) for name in rule.field))
        and (not rule.block or placed.block in rule.block)
        and (rule.in_source is None or rule.in_source == placed.in_source)
        and (not rule.finders_below or len(finding.by) < rule.finders_below)
        and (not rule.confidence_below or finding.confidence < rule.confidence_below)
        and (not rule.text or bool(_compiled(rule.text).search(placed.text)))
        and (not rule.before or bool(_at_the_end(rule.before).search(placed.before, len(placed.before) - _REACH)))
        and (not rule.after or bool(_compiled(rule.after).match(placed.after)))
        and (not rule.sentence or bool(_compiled(rule.sentence).search(placed.sentence)))
        and not (rule.unless and _compiled(rule.unless).search(placed.sentence))
        and (not rule.section or bool(_compiled(rule.section).search(placed.section)))
        and (not rule.message or bool(_compiled(rule.message).search(finding.message)))
    )


@functools.lru_cache(maxsize=4096)
def _at_the_end(pattern: str) -> re.Pattern[str]:
    """Flags such as `(?x)` have to stay at the start."""
    return _compiled(re.sub(r"(?s)^(\(\?[a-z]+\))?(.*)", r"\1(?:\2)\\Z", pattern))


def sift(found: Iterable[Placed], filters: Sequence[Filter]) -> tuple[list[Finding], list[Filtered]]:
    kept, filtered = [], []
    for placed in found:
        if rule := next((rule for rule in filters if applies(rule, placed)), None):
            filtered.append(Filtered(placed.finding, rule.name, rule.why))
        else:
            kept.append(placed.finding)
    return kept, filtered


def merge(findings: Iterable[Finding]) -> list[Finding]:
    """Findings that overlap become the gravest and most exact of them, found by all. In the order of the page.

    Two that do not overlap each other stay apart, even when a wider one covers both.
    """
    kept: list[Finding] = []
    holder: dict[object, int] = {}
    for finding in sorted(findings, key=_precedence):
        if finding.start is None or finding.end is None:
            places: Sequence[object] = [(finding.dimension, finding.fact or finding.message)]
        else:
            places = range(finding.start, min(finding.end, finding.start + 2000))
        # A fault of form and a fault of fact are two faults, wherever they stand.
        keys = [(finding.dimension == "form", at) for at in places]
        if overlapped := {holder[key] for key in keys if key in holder}:
            for index in overlapped:
                first = kept[index]
                by, confidence = tuple(dict.fromkeys(first.by + finding.by)), max(first.confidence, finding.confidence)
                kept[index] = replace(first, by=by, confidence=confidence, fact=first.fact or finding.fact)
        else:
            holder |= dict.fromkeys(keys, len(kept))
            kept.append(finding)
    return sorted(kept, key=lambda finding: (finding.start is None, finding.start or 0))


def _precedence(finding: Finding) -> tuple[int, bool, int]:
    return SEVERITIES.index(finding.severity), not finding.by[0].startswith("rule:"), len(finding.text)

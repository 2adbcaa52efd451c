"""Values that the source has, but that nothing on the page ties to their field: a swap would have passed too."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from trueloop.verifier.numerals import CURRENCIES, PERIODS, Unit
from trueloop.verifier.reading import Claim, Hit, Reading
from trueloop.verifier.rules.figures import IN_TURN, captions
from trueloop.verifier.rules.schedules import is_about_the_timetable
from trueloop.verifier.source import ParsedSource, Slot
from trueloop.verifier.values import Value, same
from trueloop.verifier.words import Span, clauses, is_chinese, spaced, stems

KIND = "untied-value"
_MOST = 300  # Of the slots that share a value or a word, only so many are looked at.
_REACH = 100  # Characters around a value in the source whose words describe it.
_ROW = "row:"

Cues = frozenset[str]
"""Stems of words, and names of rows."""


@dataclass(eq=False)
class _SourceValue:
    """A value of the source, with what a page could say to point to it."""

    slot: Slot

    @property
    def in_prose(self) -> bool:
        return self.slot.fact.state == "prose"

    @cached_property
    def names(self) -> list[Cues]:
        return [frozenset(own) for own in map(stems, self.slot.fact.names) if own]

    @cached_property
    def around(self) -> str:
        text, value = self.slot.fact.text, self.slot.value
        return f"{text[max(0, value.start - _REACH) : value.start]} {text[value.end : value.end + _REACH]}"

    @cached_property
    def cues(self) -> Cues:
        fact = self.slot.fact
        described = stems(f"{spaced(fact.field[-_REACH:])} {self.around}")
        return frozenset(described).union(*self.names, [_ROW + fact.owner] if fact.owner else [])

    @cached_property
    def field(self) -> object:
        """A key for its field. The ends of a range share one, as do the items of a list; values in prose do not."""
        return self if self.in_prose else (self.slot.fact.field, self.slot.fact.owner)

    @cached_property
    def sort(self) -> str:
        """Such as money or a period. Only values of one sort could be swapped."""
        value = self.slot.value
        if value.kind == "contact":
            written = self.slot.fact.text[value.start : value.end]
            return "e-mail" if "@" in written else "address" if any(map(str.isalpha, written)) else "phone"
        return _sort_of(value.unit) or value.kind

    def is_named_by(self, cues: Cues) -> bool:
        return any(name <= cues for name in self.names)


class _SourceValues:
    def __init__(self, source: ParsedSource) -> None:
        self.of = {slot: _SourceValue(slot) for slot in source.slots}
        self.by_sort: dict[str, list[_SourceValue]] = defaultdict(list)
        self.by_cue: dict[tuple[str, str], list[_SourceValue]] = defaultdict(list)
        for slot, place in self.of.items():
            if not slot.value.loose:
                self.by_sort[place.sort].append(place)
                for cue in () if place.in_prose else place.cues:
                    self.by_cue[place.sort, cue].append(place)


@dataclass(eq=False)
class _PageValue:
    claim: Claim
    value: Value
    cues: Cues
    places: list[_SourceValue]
    """Where the source has it."""

    @cached_property
    def fields(self) -> set[object]:
        return {place.field for place in self.places}


def untied_values(reading: Reading) -> Iterator[Hit]:
    places = reading.source.derived(_SourceValues)
    every = list(_values_said(reading, places))
    tied: set[_SourceValue] = set()
    doubtful = []
    for said in every:
        own = next((place for place in said.places if not any(_rivals(said, place, places, set()))), None)
        if own:
            tied.add(own)
        else:
            doubtful.append(said)
    # A field whose value the page gives in its right place is not the one that was meant here.
    for said in doubtful:
        rivals = [next(_rivals(said, place, places, tied), None) for place in said.places]
        if all(rivals) and rivals[0]:
            span, slot = (said.value.start, said.value.end), said.places[0].slot
            message = (
                f"Nothing ties {reading.quote(span)} to “{str(slot)[:120]}” "
                f"rather than “{str(rivals[0].slot)[:120]}”, so a swap would go unseen."
            )
            yield Hit(KIND, span, message, slot)


def _values_said(reading: Reading, places: _SourceValues) -> Iterator[_PageValue]:
    source, last_rows = reading.source, list[str]()
    for claim, caption in zip(reading.claims, captions(reading), strict=True):
        last_rows = source.owners_in(claim.text) or last_rows
        for value in claim.values:
            is_scheduled = value.kind == "time" and is_about_the_timetable(reading, claim)
            if value.loose or value.kind == "code" or is_scheduled:
                continue
            if agreeing := [places.of[slot] for slot in itertools.islice(source.agreeing(value), _MOST)]:
                start, end = claim.clause_at(value.start)
                rows = source.owners_in(reading.text[start:end]) or source.owners_in(
                    reading.text[claim.start : value.start]
                )
                rows = rows or [*last_rows, *source.owners_in(claim.block.section)]
                cues = _words_about(claim, value) | (caption.stems if caption else frozenset())
                yield _PageValue(claim, value, cues.union(_ROW + row for row in rows), agreeing)


def _words_about(claim: Claim, value: Value) -> Cues:
    """The words of the value's clause, of the clauses without a value that lead up to it, and of its headings."""
    start, end = claim.clause_at(value.start)
    earlier = [each.end for each in claim.values if each.end <= start and not each.loose]
    lead = min(start, claim.clause_at(earlier[-1] - 1)[1]) if earlier else claim.start
    spans = _in_turn(claim, value) or [(lead, end), (claim.start, claim.body)]
    beside = (word for word in claim.words if not (value.start <= word.start and word.end <= value.end))
    own = frozenset(word.stem for word in beside if any(left <= word.start < right for left, right in spans))
    # A heading of several parts names several fields.
    heading = claim.block.section
    return own.union(stems(heading) if len(list(clauses(heading, 0, len(heading)))) == 1 else ())


def _in_turn(claim: Claim, value: Value) -> list[Span]:
    """In `A and B are 1 and 2`, the part of the list of names that has the value's turn. Otherwise nothing."""
    listed = [each for each in claim.values if each.kind == value.kind and not each.loose]
    if len(listed) < 2:
        return []
    text, head = claim.page.text, listed[0].start
    parts = [(start, min(end, head)) for start, end in claim.clauses if start < head]
    joint = text.find("与", claim.start, head)
    if len(parts) < len(listed) and joint >= 0:
        parts = [(claim.start, joint), (joint + 1, head)]
    if len(parts) < len(listed):
        return [(head, head)] if IN_TURN.search(claim.text) else []
    stand_alone = (text[slice(*claim.clause_at(v.start))].strip(" .。") == text[v.start : v.end] for v in listed[1:])
    return [parts[listed.index(value) - len(listed)]] if IN_TURN.search(claim.text) or all(stand_alone) else []


def _rivals(
    said: _PageValue, own: _SourceValue, places: _SourceValues, taken: set[_SourceValue]
) -> Iterator[_SourceValue]:
    """The places with another value that the page's words fit as well as they fit `own`."""
    if own.in_prose and _is_retold(said, own):
        return
    shared = frozenset() if own.in_prose else own.cues & said.cues
    for sort in sorted({own.sort, _sort_of(said.value.unit) or own.sort}):
        postings = (places.by_cue.get((sort, cue), []) for cue in shared)
        others = min(postings, key=len, default=places.by_sort.get(sort, []))
        for other in others[:_MOST]:
            if other in taken and len(others) <= _MOST:  # Of more, one that is not looked at may be free.
                continue
            if other.in_prose != own.in_prose or other.field in said.fields or same(said.value, other.slot.value):
                continue
            if shared <= other.cues and not (shared and _is_plainer(own, other, said.cues)):
                yield other


def _is_retold(said: _PageValue, own: _SourceValue) -> bool:
    """Whether the page retells the prose around a value. One shared word will do, but not across languages."""
    shared = own.cues & (said.cues | said.claim.stems)
    is_translated = bool(said.claim.words) and is_chinese(said.claim.text) != is_chinese(own.around)
    return bool(shared) and not is_translated


def _is_plainer(own: _SourceValue, other: _SourceValue, cues: Cues) -> bool:
    """Whether the words fit `own` more plainly than `other`: `the fee` is the fee, and not the late fee."""
    if own.is_named_by(cues) != other.is_named_by(cues):
        return own.is_named_by(cues)
    return "[" not in own.slot.fact.path and "[" in other.slot.fact.path


def _sort_of(unit: Unit | None) -> str:
    dimension = unit.dimension if unit else ""
    return "money" if dimension in CURRENCIES else "period" if dimension in PERIODS else dimension

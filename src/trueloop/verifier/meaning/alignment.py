"""Finding the passages and fields that a claim draws on, and wording them as sentences that a model can read."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from trueloop.verifier.reading import Claim
from trueloop.verifier.source import ParsedSource, Passage
from trueloop.verifier.words import is_chinese

_ROOM = 700  # Bytes of a premise in English, or about 150 tokens. A small model reads longer ones worse.
_ROOM_IN_CHINESE = 1200
_NEAREST, _MOST = 3, 8
_COMMON = 200  # A stem that more passages have does not help to tell them apart.


@dataclass(frozen=True)
class Alignment:
    claim: Claim
    passages: list[Passage]
    """The closest first."""
    premise: str
    """The same as prose, in the source's order."""
    shared: float
    """The share of the claim's words that the passages have."""

    @cached_property
    def stems(self) -> frozenset[str]:
        return frozenset(stem for passage in self.passages for stem in passage.stems)


def align(claim: Claim, source: ParsedSource) -> Alignment:
    """Takes the passages that between them have the claim's words, then the nearest others, while there is room.

    A claim that shares no word with the source, as one in another language, is read beside the source's start.
    """
    wanted = _stems_in(source, claim)
    left, candidates = wanted, list[int]()
    while len(candidates) < _MOST and (ranked := _ranked(source, left)):
        candidates.append(ranked[0])
        left = left.difference(source.passages[ranked[0]].stems)
    candidates += _ranked(source, wanted)[:_NEAREST]
    room = _ROOM_IN_CHINESE if is_chinese(claim.text) else _ROOM
    chosen: dict[int, str] = {}
    for number in dict.fromkeys(candidates) or range(min(len(source.passages), _COMMON)):
        sentence = _sentence(source.passages[number])
        if not chosen or len(sentence.encode(errors="replace")) <= room:
            chosen[number] = sentence
            room -= len(sentence.encode(errors="replace"))
    premise = " ".join(chosen[number] for number in sorted(chosen))
    passages = [source.passages[number] for number in chosen]
    shared = wanted.intersection(stem for passage in passages for stem in passage.stems)
    return Alignment(claim, passages, premise, len(shared) / (len(claim.stems) or 1))


def _stems_in(source: ParsedSource, claim: Claim) -> frozenset[str]:
    """The claim's stems that the source has. Where it lacks one, a start of it will do: `touch` for touchscreen."""
    found = set()
    for stem in claim.stems:
        starts = (stem, *(stem[:size] for size in range(min(len(stem) - 1, 12), 3, -1)))
        found.add(next((start for start in starts if start in source.postings), ""))
    return frozenset(found - {""})


def _ranked(source: ParsedSource, stems: frozenset[str]) -> list[int]:
    """Passages by the stems that they share, of which a rare one counts for more. Of equals, the shorter is first."""
    scores: dict[int, float] = defaultdict(float)
    for stem in sorted(stems):
        holders = source.postings[stem]
        for number in holders[:_COMMON]:
            scores[number] += math.log(1 + len(source.passages) / len(holders))
    return sorted(scores, key=lambda number: (-scores[number], len(source.passages[number].stems), number))


def _sentence(passage: Passage) -> str:
    """A field as a sentence. The models were trained on prose, and make little of `touch: false`."""
    fact = passage.fact
    if fact.state == "prose":
        return passage.text
    name, owner = fact.label, fact.owner if fact.owner not in (fact.text, fact.label) else ""
    if is_chinese(name):
        name = name.removeprefix("是否")
        flags = {"true": f"有{name}", "false": f"没有{name}", "null": f"{name}不详"}
        said = flags.get(fact.state, f"{name}:{fact.text}")
        return f"{owner}{said}。"
    flags = {"true": f"It has {name}", "false": f"It has no {name}", "null": f"Its {name} is unknown"}
    said = flags.get(fact.state, f"{name}: {fact.text}" if name else fact.text)
    return f"{owner}: {said}." if owner else f"{said}."

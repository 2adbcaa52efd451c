"""Finding the statements of the source that a claim draws on.

A small model is misled by any sentence that is beside the point, so a claim is first given as few as will do.
"""

import heapq
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from trueloop.verifier.meaning.index import Cue, Index
from trueloop.verifier.meaning.likeness import Embedder, Likeness
from trueloop.verifier.meaning.statements import Statement, as_prose
from trueloop.verifier.numerals import CURRENCIES
from trueloop.verifier.reading import Claim, Reading
from trueloop.verifier.values import Value, same, values
from trueloop.verifier.words import Span, is_chinese, stems

_ROOM = 900  # Bytes of a premise: about 200 tokens, in either language.
_MOST = 12  # Clauses that are looked up, and statements that are taken for their words.
_MOST_COMPARED = 2000  # Statements that are compared by their sense. It takes 5 ms to read each.
_CLEARLY_CLOSER, _RELATED = 0.1, 0.3
_EARLIER = 3  # Sentences back in which a pronoun's subject is looked for.


@dataclass(frozen=True)
class Alignment:
    claim: Claim
    needed: list[Statement]
    """Those that between them say what the claim is about, the closest first."""
    around: list[Statement]
    """The next closest, and the neighbours of the closest."""
    closeness: float
    """How surely those are what the claim is about, from 0 to 1."""
    clause_closeness: float
    """The same of its clause that is furthest from any statement."""
    is_translated: bool = False
    """One is Chinese and the other is not, so that only values tell which statements are meant."""

    @property
    def draws_on_fields(self) -> bool:
        return any(statement.is_a_field for statement in self.needed)

    @cached_property
    def premise(self) -> str:
        return _respelled(as_prose(self.needed), self.claim)

    @cached_property
    def wider_premise(self) -> str:
        return _respelled(as_prose(self.needed + self.around), self.claim)

    @cached_property
    def stems(self) -> frozenset[str]:
        return frozenset().union(*(statement.stems for statement in self.needed))


def aligned(reading: Reading, claims: Sequence[Claim], embedder: Embedder | None) -> Iterator[Alignment]:
    """Without an embedder, statements are found by their words alone."""
    index, likeness = reading.source.derived(Index), None
    if embedder and 0 < len(index.statements) <= _MOST_COMPARED:
        likeness = embedder.likeness_to([as_prose([statement]) for statement in index.statements])
    for number, claim in enumerate(claims if index.statements else ()):
        earlier = [each.stems for each in claims[max(0, number - _EARLIER) : number] if each.block is claim.block]
        contexts = [claim.stems, *reversed(earlier), frozenset(stems(claim.block.section))]
        yield _Aligner(index, likeness, claim, contexts).align()


class _Aligner:
    def __init__(self, index: Index, likeness: Likeness | None, claim: Claim, contexts: list[frozenset[str]]) -> None:
        """`contexts` are the words that may name the claim's row, the most telling first."""
        self._index, self._likeness, self._claim, self._contexts = index, likeness, claim, contexts
        self._cues = index.cues(claim, (claim.start, claim.end))
        self._scores = self._scores_for((claim.start, claim.end), self._cues)

    def _scores_for(self, span: Span, cues: list[Cue]) -> dict[int, float]:
        """How close statements are to a part of the claim: by their words, plus by their sense."""
        scores = Cue.shares(cues)
        for number, alike in enumerate(self._likeness(self._claim.page.text[slice(*span)]) if self._likeness else ()):
            scores[number] = scores.get(number, 0) + alike
        return scores

    def align(self) -> Alignment:
        every = self._index.statements
        if is_chinese(self._claim.text) != self._index.is_chinese and self._index.shares_few_words(self._claim):
            return self._across_languages()
        best = self._ranked(self._scores) or list(range(min(len(every), _MOST)))
        needed = best[:1]
        clauses = self._claim.clauses[:_MOST] if len(self._claim.clauses) > 1 else []
        by_clause = [self._scores_for(span, self._index.cues(self._claim, span)) for span in clauses]
        for scores in by_clause:
            needed += self._for_a_clause(scores, needed)
        while len(needed) < _MOST and (more := self._for_words_left(needed)):
            needed += more
        if self._claim.is_a_question:  # The source may ask the same, and answer in the next statement.
            needed += [n + 1 for n in needed if every[n].text.endswith(("?", "？")) and n + 1 < len(every)]
        neighbours = (number + step for number in needed[:2] for step in (-1, 1))
        beside = [number for number in neighbours if 0 <= number < len(every) and self._meant(number) == [number]]
        chosen = self._within_room([*needed, *best[:3], *beside[:2], *best[3:5]])
        return Alignment(
            self._claim,
            [every[number] for number in chosen if number in needed],
            [every[number] for number in chosen if number not in needed],
            self._closeness(needed),
            min(map(self._closest, by_clause or [self._scores])),
        )

    def _closeness(self, needed: list[int]) -> float:
        """That of the closest statement; or, for a claim that draws on several, half the share of its cues in them."""
        found = sum(cue.weight for cue in self._cues if not cue.holders.isdisjoint(needed))
        return max(self._closest(self._scores), found / (sum(cue.weight for cue in self._cues) or 1) / 2)

    def _closest(self, scores: dict[int, float]) -> float:
        return max(scores.values(), default=0) / (2 if self._likeness else 1)

    def _across_languages(self) -> Alignment:
        """The statements with the claim's values, and then as much of the source as there is room for."""
        every, with_its_values = self._index.statements, self._ranked(self._scores)
        chosen = self._within_room([*with_its_values, *range(min(len(every), _ROOM))])
        closeness = 1 if with_its_values or len(chosen) == len(every) else 0
        needed = [every[number] for number in chosen]
        return Alignment(self._claim, needed, [], closeness, closeness, is_translated=True)

    def _for_a_clause(self, own: dict[int, float], taken: list[int]) -> list[int]:
        """The clause's closest statement, unless one that is taken does about as well."""
        scores = {number: score + self._scores.get(number, 0) / 3 for number, score in own.items()}
        served = max(scores.get(number, 0) for number in taken)
        return [n for n in self._ranked(scores)[:1] if scores.get(n, 0) > max(served + _CLEARLY_CLOSER, _RELATED)]

    def _for_words_left(self, taken: list[int]) -> list[int]:
        """The statement with most of the words and values that the taken ones lack, if it has enough of them."""
        gains = Cue.totals(cue for cue in self._cues if cue.holders.isdisjoint(taken))
        # A field is named by one word. Two sentences of prose share one by chance, and Chinese ones more.
        rare_words = 2 if is_chinese(self._claim.text) else 1 if self._index.is_record else 1.4
        rare_word = math.log(1 + len(self._index.statements) / 2)
        enough = min(sum(cue.weight for cue in self._cues) / 4, rare_words * rare_word)
        worth = {number: gain * (_RELATED + self._scores[number]) for number, gain in gains.items()}
        return [number for number in self._ranked(worth) if number in gains and gains[number] >= enough][:1]

    def _ranked(self, scores: dict[int, float]) -> list[int]:
        every = self._index.statements
        best = heapq.nsmallest(3 * _MOST, scores, key=lambda number: (-scores[number], len(every[number].text), number))
        return list(dict.fromkeys(meant for number in best for meant in self._meant(number)))

    def _meant(self, number: int) -> list[int]:
        return self._index.in_the_rows_named(number, self._contexts)

    def _within_room(self, numbers: list[int]) -> list[int]:
        room, chosen = _ROOM, list[int]()
        for number in dict.fromkeys(numbers):
            size = len(as_prose([self._index.statements[number]]).encode(errors="replace"))
            if not chosen or size <= room:
                chosen.append(number)
                room -= size
        return chosen


def _respelled(premise: str, claim: Claim) -> str:
    """The premise with its values spelled as the claim's equal ones are. The model takes 15:00 to deny 3 pm."""
    for known in reversed(values(premise)):
        own = next((said for said in claim.values if _is_exactly(said, known)), None)
        if own:
            premise = premise[: known.start] + claim.page.text[own.start : own.end] + premise[known.end :]
    return premise


def _is_exactly(said: Value, known: Value) -> bool:
    if said.loose or known.loose or said.hedge or (said.kind == "number" and said.end_of_range != known.end_of_range):
        return False
    is_a_bare_price = bool(said.unit and said.unit.dimension in CURRENCIES and not (known.unit or known.counts))
    has_its_unit = bool(said.unit) == bool(known.unit) or is_a_bare_price
    return has_its_unit and said.readings[:1] == known.readings[:1] and same(said, known)

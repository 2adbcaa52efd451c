"""Looking up a source's statements by a claim's words and values."""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, KeysView, Sequence
from typing import NamedTuple

from trueloop.verifier.meaning.statements import name_of, statements
from trueloop.verifier.reading import Claim
from trueloop.verifier.source import Fact, ParsedSource
from trueloop.verifier.words import Span, is_chinese, stems

_COMMON = 200  # Of the statements that share a word or a value, only so many are looked at.
_SAMPLE = 5000  # Characters that tell the source's language.
_MOST_ROWS, _CONTEXTS_KEPT = 12, 16
_WORD, _CHARACTER, _VALUE = 1.0, 0.5, 1.5


class Cue(NamedTuple):
    """A word or a value of a claim."""

    weight: float
    """More for a rare one."""
    holders: KeysView[int]
    """The statements that have it, in order."""

    @staticmethod
    def totals(cues: Iterable["Cue"]) -> dict[int, float]:
        """Each statement's weight of cues. A common cue brings in only its first holders, but counts for any."""
        own = list(cues)
        totals = {number: 0.0 for cue in own for number in itertools.islice(cue.holders, _COMMON)}
        for cue in own:
            for number in totals.keys() & cue.holders:
                totals[number] += cue.weight
        return totals

    @staticmethod
    def shares(cues: Sequence["Cue"]) -> dict[int, float]:
        """For each statement that has any of the cues, its share of them."""
        whole = sum(cue.weight for cue in cues) + 2  # One word alone makes no perfect match.
        return {number: total / whole for number, total in Cue.totals(cues).items()}


class Index:
    def __init__(self, source: ParsedSource) -> None:
        self.statements, self.is_record = statements(source), not isinstance(source.document, str)
        self.is_chinese = sum(map(is_chinese, source.text[:_SAMPLE])) > len(source.text[:_SAMPLE]) / 10
        self._source = source
        self._by_word: dict[str, dict[int, None]] = defaultdict(dict)
        self._by_value: dict[tuple[Fact, int], int] = {}
        self._by_field: dict[tuple[str, int], list[int]] = defaultdict(list)
        for number, statement in enumerate(self.statements):
            for word in statement.stems | _characters(statement.stems):
                self._by_word[word][number] = None
            for passage in statement.passages:
                self._by_value |= {(passage.fact, value.start): number for value in passage.values}
            if statement.fact.within:
                self._by_field[_field_of(statement.fact)].append(number)
        self._rows: dict[tuple[str, int], _Rows] = {}

    def cues(self, claim: Claim, span: Span) -> list[Cue]:
        own = dict.fromkeys(word.stem for word in claim.words_in(span))
        found = [(_WORD, self._holders(stem)) for stem in own]
        found += [(_CHARACTER, self._by_word.get(character, {})) for character in sorted(_characters(own))]
        for value in claim.values:
            if span[0] <= value.start < span[1] and not value.loose:
                slots = itertools.islice(self._source.agreeing(value), _COMMON)
                agreeing = ((slot.fact, slot.value.start) for slot in slots)
                found.append((_VALUE, {self._by_value[each]: None for each in agreeing if each in self._by_value}))
        total = len(self.statements)
        return [Cue(worth * math.log(1 + total / (len(held) or 1)), held.keys()) for worth, held in found]

    def shares_few_words(self, claim: Claim) -> bool:
        return sum(stem in self._by_word for stem in claim.stems) < len(claim.stems) / 3

    def _holders(self, stem: str) -> dict[int, None]:
        """Where the source lacks a stem, a start of it will do: `touch` for touchscreen."""
        starts = (stem, *(stem[:size] for size in range(min(len(stem) - 1, 12), 3, -1)))
        return next((self._by_word[start] for start in starts if start in self._by_word), {})

    def in_the_rows_named(self, number: int, contexts: Sequence[frozenset[str]]) -> list[int]:
        """The statement, or its like in other rows, if the first context that names any row names those."""
        field = _field_of(self.statements[number].fact)
        if len(self._by_field.get(field, ())) < 2:
            return [number]
        if field not in self._rows:
            self._rows[field] = _Rows({n: self.statements[n].fact.within for n in self._by_field[field]})
        named = next(filter(None, map(self._rows[field].named_by, contexts)), [number])
        return [number] if number in named else named


class _Rows:
    """The statements of one field, by the words of their rows' names."""

    def __init__(self, places: dict[int, tuple[str, ...]]) -> None:
        shared = set.intersection(*map(set, places.values()))
        self._names = {n: frozenset(stems(" ".join(set(place) - shared))) for n, place in places.items()}
        self._by_word = defaultdict(list)
        for number, name in self._names.items():
            for word in name:
                self._by_word[word].append(number)
        self.named_by = functools.lru_cache(_CONTEXTS_KEPT)(self._named_by)

    def _named_by(self, words: frozenset[str]) -> list[int]:
        """The rows with the greatest share of their names among these words, if that is at least half."""
        cued = {number for word in words for number in self._by_word.get(word, ())[:_COMMON]}
        shares = {number: len(self._names[number] & words) / len(self._names[number]) for number in sorted(cued)}
        most = max([0.5, *shares.values()])
        named = [number for number, share in shares.items() if share == most][:_MOST_ROWS]
        # `Pro Max` does not name `Pro`.
        return [number for number in named if not any(self._names[number] < self._names[other] for other in named)]


def _field_of(fact: Fact) -> tuple[str, int]:
    """What a fact has in common with its like in other rows."""
    return name_of(fact), len(fact.within)


def _characters(words: Iterable[str]) -> set[str]:
    return {character for word in words if is_chinese(word) for character in word}

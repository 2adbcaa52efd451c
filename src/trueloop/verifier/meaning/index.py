"""Looking up a source's statements by a claim's words and values."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from trueloop.verifier.meaning.statements import statements
from trueloop.verifier.reading import Claim
from trueloop.verifier.source import ParsedSource
from trueloop.verifier.words import Span, is_chinese, stems

_COMMON = 200  # A cue that more statements have does not help to tell them apart.
_SAMPLE = 5000  # Characters that tell the source's language.
_WORD, _CHARACTER, _VALUE = 1.0, 0.5, 1.5


class Cue(NamedTuple):
    """A word or a value of a claim."""

    weight: float
    """More for a rare one."""
    holders: frozenset[int]
    """The statements that have it."""

    @staticmethod
    def totals(cues: Iterable["Cue"]) -> dict[int, float]:
        totals: dict[int, float] = defaultdict(float)
        for cue in cues:
            for number in cue.holders:
                totals[number] += cue.weight
        return totals


class Index:
    def __init__(self, source: ParsedSource) -> None:
        self.statements, self.is_record = statements(source), not isinstance(source.document, str)
        self.is_chinese = sum(map(is_chinese, source.text[:_SAMPLE])) > len(source.text[:_SAMPLE]) / 10
        self._source = source
        self._by_word: dict[str, list[int]] = defaultdict(list)
        self._by_value: dict[int, int] = {}
        self._by_field: dict[tuple[str, int], list[int]] = defaultdict(list)
        for number, statement in enumerate(self.statements):
            for word in statement.stems | _characters(statement.stems):
                self._by_word[word].append(number)
            self._by_value |= {id(value): number for passage in statement.passages for value in passage.values}
            if statement.fact.within:
                self._by_field[statement.fact.label, len(statement.fact.within)].append(number)
        self._rows: dict[tuple[str, int], _Rows] = {}

    def cues(self, claim: Claim, span: Span) -> list[Cue]:
        own = dict.fromkeys(word.stem for word in claim.words if span[0] <= word.start < span[1])
        found = [(_WORD, self._holders(stem)) for stem in own]
        found += [(_CHARACTER, self._by_word.get(character, [])) for character in sorted(_characters(own))]
        for value in claim.values:
            if span[0] <= value.start < span[1] and not value.loose:
                agreeing = (id(slot.value) for slot in itertools.islice(self._source.agreeing(value), _COMMON))
                found.append((_VALUE, [self._by_value[each] for each in agreeing if each in self._by_value]))
        total = len(self.statements)
        return [Cue(worth * math.log(1 + total / (len(held) or 1)), frozenset(held[:_COMMON])) for worth, held in found]

    def shares_few_words(self, claim: Claim) -> bool:
        return sum(stem in self._by_word for stem in claim.stems) < len(claim.stems) / 3

    def _holders(self, stem: str) -> list[int]:
        """Where the source lacks a stem, a start of it will do: `touch` for touchscreen."""
        starts = (stem, *(stem[:size] for size in range(min(len(stem) - 1, 12), 3, -1)))
        return next((self._by_word[start] for start in starts if start in self._by_word), [])

    def shares(self, claim: Claim, span: Span) -> dict[int, float]:
        """For each statement that has any, its share of the cues in this part of the claim."""
        cues = self.cues(claim, span)
        whole = sum(cue.weight for cue in cues) + 2  # One word alone makes no perfect match.
        return {number: total / whole for number, total in Cue.totals(cues).items()}

    def in_the_rows_named(self, number: int, contexts: Sequence[frozenset[str]]) -> list[int]:
        """The statement, or its like in other rows, if the first context that names any row names those."""
        fact = self.statements[number].fact
        field = fact.label, len(fact.within)
        if len(self._by_field.get(field, ())) < 2:
            return [number]
        if field not in self._rows:
            self._rows[field] = _Rows({n: self.statements[n].subject for n in self._by_field[field]})
        named = next(filter(None, map(self._rows[field].named_by, contexts)), [number])
        return [number] if number in named else named


class _Rows:
    """The statements of one field, by the words that tell their rows apart."""

    def __init__(self, subjects: dict[int, str]) -> None:
        words = {number: frozenset(stems(subject)) for number, subject in subjects.items()}
        shared = frozenset.intersection(*words.values())
        self._names = {number: own - shared for number, own in words.items()}
        self._by_word = defaultdict(list)
        for number, name in self._names.items():
            for word in name:
                self._by_word[word].append(number)

    def named_by(self, words: frozenset[str]) -> list[int]:
        """The rows with the greatest share of their names among these words, if that is at least half."""
        cued = {number for word in words for number in self._by_word.get(word, ())[:_COMMON]}
        shares = {number: len(self._names[number] & words) / len(self._names[number]) for number in sorted(cued)}
        most = max([0.5, *shares.values()])
        return [number for number, share in shares.items() if share == most]


def _characters(words: Iterable[str]) -> set[str]:
    return {character for word in words if is_chinese(word) for character in word}

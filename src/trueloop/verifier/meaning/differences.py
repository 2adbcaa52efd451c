"""What differs between a claim and the statements that it draws on, and at which of its words."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from trueloop.verifier.meaning.alignment import Alignment
from trueloop.verifier.meaning.claims import ReadClaim
from trueloop.verifier.meaning.statements import Statement
from trueloop.verifier.opposites import OPPOSITES, any_of
from trueloop.verifier.reading import Claim
from trueloop.verifier.words import NEGATION, Span, StemmedWord, clauses, is_chinese, stems, trimmed

_MOST_TRIED = 4
_DIRECTION = re.compile(any_of(OPPOSITES))


def _either(english: str, chinese: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{english})(?![a-z])|{chinese}", re.IGNORECASE)


class _Strength(NamedTuple):
    """What a source says with care, and what a page may make of it."""

    weak: re.Pattern[str]
    strong: re.Pattern[str]


_STRENGTHS = (
    _Strength(
        _either("(?-i:may)|might|could|possibly|considering", "(?<!不)可能|预计|或将|有望|(?<![虚模])拟"),
        _either("will|shall|must|guarantee[sd]?|certainly|definitely", "(?<!不)一定(?![的程])|必[定将然须]|肯定|保证"),
    ),
    _Strength(
        _either("some|(?<!at )(?<!the )most|often|usually|sometimes|selected|certain", "部分|多数|一些|通常|有时"),
        _either("all|every|always|any", "所有|全部|任何|任意|总是|一律"),
    ),
)


class Difference(NamedTuple):
    how: Literal["negation", "wording"]
    span: Span
    statement: Statement


class Overstatement(NamedTuple):
    span: Span
    instead_of: str
    statement: Statement


def overstatement(alignment: Alignment) -> Overstatement | None:
    """Finds `will` for `may`, or `all` for `some`. The model often lets these pass."""
    claim, text = alignment.claim, alignment.claim.page.text
    for weak, strong in _STRENGTHS:
        for said in strong.finditer(text, claim.body, claim.end):
            start, end = claim.clause_at(said.start())
            about = _stems_in(claim, (said.end(), end))
            statement, clause = _counterpart(alignment, about, _stems_in(claim, (start, end)))
            known = weak.search(clause)
            if known and not strong.search(clause) and not weak.search(text, start, end):
                return Overstatement(said.span(), known[0], statement)
    return None


def _counterpart(alignment: Alignment, first: set[str], then: set[str]) -> tuple[Statement, str]:
    """The clause of the source with most of the `first` words, and of equals the `then`. Empty if it has neither."""

    def every() -> Iterator[tuple[tuple[int, int], Statement, str]]:
        for statement in alignment.needed:
            for start, end in clauses(statement.text, 0, len(statement.text)):
                own = stems(statement.text[start:end])
                shared = len(first.intersection(own)), len(then.intersection(own))
                yield shared, statement, statement.text[start:end] * any(shared)

    return max(every(), key=lambda each: each[0], default=((0, 0), alignment.needed[0], ""))[1:]


def difference(read: ReadClaim) -> Difference:
    """For a claim that the model does not accept: the words at fault, and what they are at odds with.

    The model is asked what the claim would be without each clause, and then without that clause's suspect words.
    """
    alignment, claim, text = read.alignment, read.alignment.claim, read.alignment.claim.page.text
    start, end = _clause_at_fault(read)
    clause = trimmed(text, start, end - (text[end - 1] in ".。"))
    own = claim.words_in((start, end))
    about = {word.stem for word in own}
    if found := _affirmed_field(alignment, own, clause):
        return found
    statement, counterpart = _counterpart(alignment, about, about)
    is_alike = len(about.intersection(stems(counterpart))) > len(about) / 2
    if is_alike and bool(NEGATION.search(text, start, end)) != bool(NEGATION.search(counterpart)):
        return Difference("negation", clause, statement)
    turned = [word.span() for word in _DIRECTION.finditer(text, start, end) if word[0] not in alignment.premise]
    new = [word for word in own if not _is_among(word.stem, alignment.stems)]
    suspects = turned[:1] + ([(new[0].start, new[-1].end)] if new and not is_chinese(claim.text) else [])
    return Difference("wording", next((span for span in suspects if _is_the_fault(read, span)), clause), statement)


def _is_the_fault(read: ReadClaim, span: Span) -> bool:
    """Whether the claim follows without these words. New words may as well be harmless synonyms."""
    return _without(read, span) >= 0.5


def _without(read: ReadClaim, span: Span) -> float:
    claim = read.alignment.claim
    return read.ask(claim.page.text[claim.start : span[0]] + claim.page.text[span[1] : claim.end]).follows


def _clause_at_fault(read: ReadClaim) -> Span:
    """The one without which the claim does best. Of very many, only those with most new words are tried."""
    claim = read.alignment.claim
    own = [(max(start, claim.body), end) for start, end in claim.clauses if _stems_in(claim, (start, end))]
    own = [(start, end) for start, end in own if start < end]
    if len(own) < 2:
        return own[0] if own else (claim.body, claim.end)
    tried = sorted(own, key=lambda span: -len(_stems_in(claim, span) - read.alignment.stems))[:_MOST_TRIED]

    def without(span: Span) -> float:
        place = own.index(span)
        # The comma or the `and` before it goes too, or else the one after it.
        return _without(read, (own[place - 1][1], span[1]) if place else (span[0], own[1][0]))

    return max(tried, key=without)


def _affirmed_field(alignment: Alignment, own: list[StemmedWord], clause: Span) -> Difference | None:
    """The word for a field that is false, in a clause that denies nothing."""
    if NEGATION.search(alignment.claim.page.text, *clause) or is_chinese(alignment.claim.text):
        return None
    for statement in (each for each in alignment.needed if each.fact.state == "false"):
        name = frozenset(stems(statement.fact.label)[-1:])
        if word := next((word for word in own if _is_among(word.stem, name)), None):
            return Difference("wording", (word.start, word.end), statement)
    return None


def _is_among(stem: str, known: frozenset[str]) -> bool:
    """A start of it will do, as `touch` does for touchscreen."""
    return any(stem[:size] in known for size in range(min(4, len(stem)), len(stem) + 1))


def _stems_in(claim: Claim, span: Span) -> set[str]:
    return {word.stem for word in claim.words_in(span)}

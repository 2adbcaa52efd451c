"""From what the model made of each claim to findings, which mark the words that differ and quote the source."""

import difflib
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from trueloop.verifier.meaning.alignment import Alignment
from trueloop.verifier.meaning.claims import ReadClaim
from trueloop.verifier.reading import Claim, Hit, Reading
from trueloop.verifier.source import Passage
from trueloop.verifier.words import NEGATION, Span, is_chinese, stems, trimmed

_WORDS = r"(?<![a-z])(?:{})(?![a-z])|{}"
# What a source says with care, and what a page may make of it.
_STRENGTHS = [
    tuple(re.compile(_WORDS.format(*each), re.IGNORECASE) for each in pair)
    for pair in (
        (
            ("(?-i:may)|might|could|expects?|expected|likely|possibly|considering", "可能|预计|或将|有望|拟"),
            ("will|must|guarantees?|guaranteed|certainly", "一定|必[定将然须]?|肯定|将"),
        ),
        (
            ("some|most|many|several|often|usually|sometimes|selected", "部分|多数|一些|通常|有时"),
            ("all|every|always|any", "所有|全部|任何|总是|一律"),
        ),
    )
]


class _Bars(NamedTuple):
    contradicted: float
    """A claim is contradicted from this chance up."""
    follows: float
    """A claim with many new words is unsupported below this chance."""


_PROSE = _Bars(contradicted=0.8, follows=0.5)
_CHINESE = _Bars(contradicted=0.8, follows=0.97)
_RECORDS = _Bars(contradicted=0.9, follows=0)  # A page must add words to a record, if only to make sentences of it.
_NEW_WORDS, _NEW_SHARE = 3, 0.3


def hits(reading: Reading, read: Mapping[Claim, ReadClaim]) -> Iterator[Hit]:
    is_record = not isinstance(reading.source.document, str)
    for claim, each in read.items():
        bars = _RECORDS if is_record else _CHINESE if is_chinese(claim.text) else _PROSE
        if hit := _contradicted(reading, each, bars) or _overstated(reading, each) or _unsupported(reading, each, bars):
            yield hit


def _contradicted(reading: Reading, read: ReadClaim, bars: _Bars) -> Hit | None:
    if read.chances.contradicted < bars.contradicted or not _can_conflict(read.alignment):
        return None
    span = _differing(reading, read)
    passage = _behind(read, span)
    message = f"The page says {reading.quote(span)}, and the source says “{str(passage)[:200]}”."
    return Hit("contradicted-claim", span, message, passage)


def _can_conflict(alignment: Alignment) -> bool:
    """A model often sees a conflict between sentences about different things, and it misreads timetables."""
    if any(each.fact.state == "value" and value.kind == "time" for each in alignment.passages for value in each.values):
        return False
    others = round((1 - alignment.shared) * len(alignment.claim.stems))
    return alignment.shared >= 0.5 or (alignment.shared > 0 and others <= 2)


def _unsupported(reading: Reading, read: ReadClaim, bars: _Bars) -> Hit | None:
    own = read.alignment.claim.stems
    new = own - reading.source.vocabulary
    if read.chances.follows >= bars.follows or len(new) < max(_NEW_WORDS, _NEW_SHARE * len(own)):
        return None
    span = _differing(reading, read)
    return Hit("unsupported-claim", span, "This does not follow from the source.", _behind(read, span))


def _overstated(reading: Reading, read: ReadClaim) -> Hit | None:
    """Finds `will` for `may`, or `all` for `some`, in a claim that is otherwise its passage's."""
    claim, passage = read.alignment.claim, read.alignment.passages[0]
    if read.chances.follows >= 0.5 or len(claim.stems.intersection(passage.stems)) < len(claim.stems) / 2:
        return None
    for weak, strong in _STRENGTHS:
        said, known = strong.search(reading.text, claim.body, claim.end), weak.search(passage.text)
        if said and known and not weak.search(claim.text) and said[0] not in passage.text:
            message = f"The page says “{said[0]}” where the source says “{known[0]}”: “{str(passage)[:200]}”."
            return Hit("overstated-claim", said.span(), message, passage)
    return None


def _differing(reading: Reading, read: ReadClaim) -> Span:
    """The clause that differs most from the passages, cut down to the words that do.

    Where every word is the source's, it is those that are out of place. Chinese has no spaces to cut a clause at.
    """
    claim, passages = read.alignment.claim, read.alignment.passages
    own = [word for word in claim.words if word.start >= claim.body]
    denied = [word for word in own if any(_is_denied_in(passage, word.stem) for passage in passages)]
    if denied and not NEGATION.search(claim.text):
        return denied[0].start, denied[0].end
    spans = [(word.start, word.end) for word in own if word.stem not in read.alignment.stems]
    if not NEGATION.search(passages[0].text):
        spans += [match.span() for match in NEGATION.finditer(reading.text, claim.body, claim.end)]
    if not spans:
        runs = difflib.SequenceMatcher(None, [word.stem for word in own], passages[0].stems).get_opcodes()
        spans = [(word.start, word.end) for how, start, end, *_ in runs if how != "equal" for word in own[start:end]]
    if not spans:
        return trimmed(reading.text, claim.body, claim.end)
    by_clause = ([span for span in spans if start <= span[0] < end] for start, end in claim.clauses)
    most = max(by_clause, key=len) or spans
    if is_chinese(claim.text):
        start, end = claim.clause_at(most[0][0])
        return trimmed(reading.text, max(start, claim.body), end)
    return min(start for start, _ in most), max(end for _, end in most)


def _is_denied_in(passage: Passage, stem: str) -> bool:
    fact = passage.fact
    return fact.state == "false" and any(stem.startswith(own) for own in stems(fact.label)[-1:])


def _behind(read: ReadClaim, span: Span) -> Passage:
    """The passage that the marked words, and then their clause, have most to do with."""
    claim, (start, end) = read.alignment.claim, read.alignment.claim.clause_at(span[0])
    marked = [word.stem for word in claim.words if word.start == span[0]]
    clause = {word.stem for word in claim.words if start <= word.start < end}

    def closeness(passage: Passage) -> tuple[bool, int]:
        return any(_is_denied_in(passage, stem) for stem in marked), len(clause.intersection(passage.stems))

    return max(read.alignment.passages, key=closeness)

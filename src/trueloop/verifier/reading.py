"""A page beside its source, taken apart once for all the rules."""

import bisect
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from trueloop.verifier.page import Block, Page
from trueloop.verifier.source import Fact, ParsedSource, Passage, Slot
from trueloop.verifier.values import Value, values
from trueloop.verifier.words import Span, StemmedWord, clauses, sentences, words

_COMMON = 200  # A stem that more passages have does not help to tell them apart.
_ANSWER = re.compile(
    r"\s*(?:(?:A|答)\d*:\s*)?(?:(?P<no>no\b|[否不没无])|yes\b|[是可能有]|支持|当然|(?P<echo>\w{1,2})(?=的?[。，]))",
    re.IGNORECASE,
)


@dataclass(eq=False)
class Claim:
    """A sentence. In a table's cell it starts with the cell's headings."""

    page: Page
    block: Block
    start: int
    end: int

    @property
    def body(self) -> int:
        return max(self.start, self.block.body)

    @cached_property
    def text(self) -> str:
        return self.page.text[self.start : self.end]

    @property
    def is_a_question(self) -> bool:
        return self.text.endswith(("?", "？"))

    @cached_property
    def words(self) -> list[StemmedWord]:
        return words(self.page.text, self.start, self.end)

    @cached_property
    def stems(self) -> frozenset[str]:
        return frozenset(word.stem for word in self.words)

    @cached_property
    def values(self) -> list[Value]:
        return values(self.page.text, self.body, self.end)

    @cached_property
    def clauses(self) -> list[Span]:
        """Its clauses. A date or a range is not cut at its comma or its `and`."""
        joined: list[Span] = []
        inside = {at for v in self.values for at in range(v.start, v.end + 2 * (v.end_of_range == "min"))}
        for start, end in clauses(self.page.text, self.body, self.end):
            if joined and joined[-1][1] in inside:
                joined[-1] = joined[-1][0], end
            else:
                joined.append((start if joined else self.start, end))
        return joined or [(self.start, self.end)]

    def words_in(self, span: Span) -> list[StemmedWord]:
        return [word for word in self.words if span[0] <= word.start < span[1]]

    def clause_at(self, offset: int) -> Span:
        index = bisect.bisect_right(self.clauses, offset, key=lambda span: span[1])
        return self.clauses[min(index, len(self.clauses) - 1)]


class Answer(NamedTuple):
    is_yes: bool
    end: int


class Hit(NamedTuple):
    """What a rule found, at offsets in the visible text."""

    kind: str
    span: Span | None
    message: str
    fact: Fact | Slot | Passage | None = None


class Reading:
    def __init__(self, page: Page, source: ParsedSource) -> None:
        self.page, self.source, self.text = page, source, page.text
        self.profile = source.profile
        self.claims = [
            Claim(page, block, block.start if start == block.body else start, end)
            for block in page.blocks
            for start, end in sentences(page.text, block.body, block.end)
        ]
        self._nearest: dict[frozenset[str], list[Passage]] = {}

    def claim_at(self, offset: int) -> Claim | None:
        index = bisect.bisect_right(self.claims, offset, key=lambda claim: claim.start) - 1
        return self.claims[max(0, index)] if self.claims else None

    def answer_to(self, claim: Claim) -> Answer | None:
        """The yes or no that follows a question. Chinese says yes by repeating the verb."""
        found = _ANSWER.match(self.text, claim.end) if claim.is_a_question else None
        if not found or (found["echo"] and found["echo"] not in claim.text):
            return None
        return Answer(not found["no"], found.end())

    def lead_in(self, claim: Claim) -> str:
        """What stands above the list that the claim is an item of."""
        blocks = self.page.blocks
        index = bisect.bisect_left(blocks, claim.block.start, key=lambda block: block.start)
        above = next((block for block in reversed(blocks[max(0, index - 50) : index]) if block.kind != "item"), None)
        return self.text[above.body : above.end] if above else claim.block.section

    def nearest(self, claim: Claim) -> list[Passage]:
        """The few passages that share most words with the claim, best first."""
        if claim.stems not in self._nearest:
            self._nearest[claim.stems] = [self.source.passages[number] for number in self._ranked(claim.stems)[:5]]
        return self._nearest[claim.stems]

    def drawn_on(self, claim: Claim, most: int) -> list[Passage]:
        """The passages that between them have most of the claim's words, in the source's order."""
        left, chosen = claim.stems, list[int]()
        for _ in range(most):
            ranked = self._ranked(left)
            if not ranked:
                break
            chosen.append(ranked[0])
            left = left.difference(self.source.passages[ranked[0]].stems)
        return [self.source.passages[number] for number in sorted(chosen)]

    def _ranked(self, stems: frozenset[str]) -> list[int]:
        shared: Counter[int] = Counter()
        for stem in stems:
            shared.update(self.source.postings.get(stem, ())[:_COMMON])
        return sorted(shared, key=lambda number: (-shared[number], number))

    def quote(self, span: Span) -> str:
        return f"“{self.text[span[0] : span[1]][:80]}”"

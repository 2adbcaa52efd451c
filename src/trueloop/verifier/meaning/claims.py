"""Which of a page's sentences the local model reads, and what it makes of each."""

import concurrent.futures
import functools
import os
import re
from collections.abc import Callable
from dataclasses import dataclass

from trueloop.verifier.meaning import model
from trueloop.verifier.meaning.alignment import Alignment, aligned
from trueloop.verifier.meaning.model import Chances, EntailmentModel
from trueloop.verifier.reading import Claim, Reading
from trueloop.verifier.rules.schedules import is_about_the_timetable
from trueloop.verifier.words import tokens

Progress = Callable[[], object]
"""Called for each sentence that the model has read."""

_SAMPLE = 5000  # Characters of the page, and of the source, that tell their language.
_SURELY_RELATED = 0.45
_WHOLE = re.compile(r":|[.。!！]$")
_CITATION = re.compile(r" ?[\[【]\d[\d,，;– -]*[\]】]")
_YES_OR_NO = re.compile(r"^(?:Q\d*: ?)?(?:Is|Are|Do|Does|Did|Can|Will|Was|Were|Has|Have|Must) |是否|能否|吗[?？]$")
_ASKING = re.compile(r"^(?:[Q问]\d*: ?)?(?:(?:Is|Are|Do|Does) )?|是否|(?<=能)否|吗?[?？]$")
_LONGEST_LEAD = 80
_COPY = Chances(follows=1, contradicted=0)
_readers = concurrent.futures.ThreadPoolExecutor(min(8, os.cpu_count() or 1))


@dataclass(frozen=True)
class ReadClaim:
    alignment: Alignment
    chances: Chances
    """By the statements that it needs, or by more of them, if that did more for it."""
    ask: Callable[[str], Chances]
    """What the model makes of another wording, beside the same statements."""


def read_claims(reading: Reading, name: str | None, progress: Progress) -> dict[Claim, ReadClaim]:
    """Has the model of this name, or else the one for the page's language, read each claim beside its statements."""
    claims = [claim for claim in reading.claims if _is_for_the_model(reading, claim)]
    if not claims:
        return {}
    by_language = model.name_for(reading.text[:_SAMPLE] + reading.source.text[:_SAMPLE])
    reader = model.load(name or by_language, reading.profile.folder)
    embedder = reader.embedder() if by_language == model.ENGLISH else None
    read = {}
    for each in _readers.map(functools.partial(_read, reader, reading), aligned(reading, claims, embedder)):
        read[each.alignment.claim] = each
        progress()
    return read


def _is_for_the_model(reading: Reading, claim: Claim) -> bool:
    """Not so what asserts nothing: code, a label, an open question, a list's lead-in, or a heading that names a topic.

    Nor opening hours, which the model misreads and a rule does not.
    """
    if claim.is_a_question:
        return bool(claim.words and _YES_OR_NO.search(claim.text) and reading.answer_to(claim))
    if claim.block.kind in ("code", "label") or claim.text.endswith(":"):
        return False
    is_an_interjection = claim.block.kind == "text" and len(tokens(claim.text)) < 2
    fewest = 4 if claim.block.kind == "heading" else 1
    return len(claim.words) >= fewest and not is_an_interjection and not is_about_the_timetable(reading, claim)


def _read(reader: EntailmentModel, reading: Reading, alignment: Alignment) -> ReadClaim:
    """A claim that does not follow is read again beside more of the source."""
    claim = alignment.claim
    beside_needed = functools.partial(_ask, reader, reading, claim, alignment.premise)
    first = beside_needed(claim.text)
    if first.follows < 0.5 and alignment.around:
        beside_more = functools.partial(_ask, reader, reading, claim, alignment.wider_premise)
        second = beside_more(claim.text)
        # More text also misleads more. So only a sure answer undoes a denial, or makes one of an open claim.
        if first.contradicted > first.open and alignment.closeness >= _SURELY_RELATED:
            is_decided = second.follows >= 0.9
        else:
            is_decided = second.follows > first.follows or second.contradicted >= 0.95
        if is_decided:
            return ReadClaim(alignment, second, beside_more)
    return ReadClaim(alignment, first, beside_needed)


def _ask(reader: EntailmentModel, reading: Reading, claim: Claim, premise: str, wording: str) -> Chances:
    """A question is read as the statement that a yes would make; after a no, the chances change places."""
    said = _CITATION.sub("", wording)
    said = _ASKING.sub("", said) if claim.is_a_question else _lead_in(reading, claim) + said
    chances = _COPY if tokens(premise) == tokens(said) else reader.chances(premise, said)
    answer = reading.answer_to(claim)
    return Chances(chances.contradicted, chances.follows) if answer and not answer.is_yes else chances


def _lead_in(reading: Reading, claim: Claim) -> str:
    """An item that is no sentence says nothing without what leads in to its list."""
    is_a_fragment = claim.block.kind == "item" and claim.start == claim.block.start and not _WHOLE.search(claim.text)
    lead = reading.lead_in(claim) if is_a_fragment else ""
    return f"{lead.removesuffix(':')}: " if 0 < len(lead) <= _LONGEST_LEAD else ""

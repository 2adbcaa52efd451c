"""Which of a page's sentences the local model reads, and what it makes of each."""

from collections.abc import Callable
from dataclasses import dataclass

from trueloop.verifier.meaning import model
from trueloop.verifier.meaning.alignment import Alignment, align
from trueloop.verifier.reading import Claim, Reading
from trueloop.verifier.words import tokens

Progress = Callable[[], object]
"""Called for each sentence that the model has read."""


@dataclass(frozen=True)
class ReadClaim:
    alignment: Alignment
    chances: model.Chances


def read_claims(reading: Reading, name: str | None, progress: Progress) -> dict[Claim, ReadClaim]:
    """Has the model of this name, or else the one for the page's language, read each claim beside its passages."""
    aligned = [align(claim, reading.source) for claim in reading.claims if _asserts_something(claim)]
    asked = [each for each in aligned if each.passages and not _is_a_copy(each)]
    if not asked:
        return {}
    name = name or model_for(reading.text + " ".join(each.premise for each in asked))
    answers = model.load(name, reading.profile.folder).chances([(each.premise, each.claim.text) for each in asked])
    read = {}
    for each, chances in zip(asked, answers, strict=True):
        read[each.claim] = ReadClaim(each, chances)
        progress()
    return read


def model_for(text: str) -> str:
    """The English model reads English better, and can bear a few foreign names."""
    letters = [character for character in text if character.isalpha()]
    foreign = sum(not letter.isascii() for letter in letters)
    return model.MULTILINGUAL if foreign > len(letters) / 100 else model.ENGLISH


def _asserts_something(claim: Claim) -> bool:
    """Not so code, a question, the lead-in to a list, or a heading that only names a topic."""
    if claim.block.kind == "code" or claim.text.endswith(("?", "？", ":")):
        return False
    return len(claim.words) >= (4 if claim.block.kind in ("heading", "label") else 2)


def _is_a_copy(alignment: Alignment) -> bool:
    said = tokens(alignment.claim.text)
    return any(each.fact.state == "prose" and tokens(each.text) == said for each in alignment.passages)

"""From what the model made of each claim to findings, and to the rules' findings that it overrules.

The bars are round figures. A model's chances are no more exact than that.
"""

import difflib
import re
from collections.abc import Iterable, Iterator, Mapping

from trueloop.verifier.finding import Filtered, Finding
from trueloop.verifier.meaning.claims import ReadClaim
from trueloop.verifier.meaning.differences import difference, overstatement
from trueloop.verifier.meaning.statements import Statement
from trueloop.verifier.reading import Claim, Hit, Reading
from trueloop.verifier.source import Fact, ParsedSource
from trueloop.verifier.words import is_chinese

_FILTER = "local-model"
_TRANSLATED = (
    "The page is in another language than its source, so only plain contradictions were looked for. "
    "A model judge reads translations better: add --model."
)
_OF_OPINIONS = (
    "The local model cannot sum up the source's reviews, so only contradictions of its fields were looked for. "
    "A model judge can: add --model."
)
_OPINIONS = re.compile("review|comment|feedback|testimonial|评[论价]|点评", re.IGNORECASE)
_RELATED = 0.3  # Below this closeness, the model sees conflicts between sentences about different things.
_ALMOST_NEVER, _UNLIKELY, _SURELY, _ALMOST_ALWAYS = 0.1, 0.3, 0.9, 0.97
_NEW_WORDS, _NEW_SHARE, _NEW_IN_CHINESE = 3, 0.25, 15
_MISSPELLED = 0.8
_SHORT = 14  # Words. The model loses its way in a longer sentence that draws on several passages.
_FEW_CLAUSES = 2


def hits(reading: Reading, read: Mapping[Claim, ReadClaim]) -> Iterator[Hit]:
    return filter(None, (_hit(reading, each) for each in read.values()))


def not_checked(reading: Reading, read: Mapping[Claim, ReadClaim]) -> tuple[str, ...]:
    if any(each.alignment.is_translated for each in read.values()):
        return (_TRANSLATED,)
    return (_OF_OPINIONS,) if reading.source.derived(_has_opinions) else ()


def sifted(
    reading: Reading, read: Mapping[Claim, ReadClaim], found: Iterable[Finding]
) -> tuple[list[Finding], list[Filtered]]:
    """The findings that stand; and the rules' guesses about sentences that the model is sure follow."""
    kept, overruled = [], []
    for finding in found:
        claim = reading.claim_at(reading.page.in_text(finding.start or 0)) if read else None
        if claim and claim in read and read[claim].chances.follows >= _SURELY and _is_a_guess(reading, claim, finding):
            why = f"Its sentence follows from {_quoted(read[claim].alignment.needed[0])}."
            overruled.append(Filtered(finding, _FILTER, why))
        else:
            kept.append(finding)
    return kept, overruled


def _is_a_guess(reading: Reading, claim: Claim, finding: Finding) -> bool:
    """Whether the model knows better. `Three months` may stand for a quarter, and `Dutch` for Holland.

    But it overlooks a changed digit or letter, and one wrong item among many.
    """
    if finding.kind in ("false-affirmed", "true-denied"):
        return len(claim.clauses) <= _FEW_CLAUSES
    if finding.kind == "unsupported-value":
        return not any(map(str.isdecimal, finding.text))
    if finding.kind == "unsupported-name":
        known = reading.source.latin_words
        new = (word for word in finding.text.lower().split() if word not in known)
        return not any(difflib.get_close_matches(word, known, n=1, cutoff=_MISSPELLED) for word in new)
    return finding.kind == "wrong-field"


def _hit(reading: Reading, read: ReadClaim) -> Hit | None:
    found = None if read.alignment.claim.is_a_question else overstatement(read.alignment)
    if found:
        said = f"The page says {reading.quote(found.span)} where the source says “{found.instead_of}”"
        return Hit("overstated-claim", found.span, f"{said}: {_quoted(found.statement)}.", found.statement.passage)
    is_contradicted = _is_contradicted(reading, read)
    if not (is_contradicted or _is_unsupported(reading, read)):
        return None
    claim = read.alignment.claim
    how, span, statement = difference(read)
    if answer := reading.answer_to(claim):
        span = claim.body, answer.end
    if is_contradicted:
        kind = "flipped-negation" if how == "negation" else "contradicted-claim"
        message = f"The page says {reading.quote(span)}, and the source says {_quoted(statement)}."
        return Hit(kind, span, message, statement.passage)
    message = f"{reading.quote(span)} does not follow from the source."
    if read.alignment.closeness < _RELATED:
        return Hit("unsupported-claim", span, message)
    return Hit("unsupported-claim", span, f"{message} The nearest is {_quoted(statement)}.", statement.passage)


def _is_contradicted(reading: Reading, read: ReadClaim) -> bool:
    """The model is at home in English prose. Fields and cells make stilted sentences, and it reads Chinese worse."""
    alignment, claim = read.alignment, read.alignment.claim
    if reading.source.derived(_has_opinions) and any(_is_an_opinion(each.fact) for each in alignment.needed):
        return False
    is_stilted = alignment.draws_on_fields or claim.block.kind == "cell"
    is_at_home = not (is_stilted or is_chinese(claim.text) or alignment.is_translated)
    is_likely = read.chances.contradicted >= (_UNLIKELY if is_at_home else _SURELY) and read.chances.follows < _UNLIKELY
    return is_likely and alignment.closeness >= _RELATED


def _is_unsupported(reading: Reading, read: ReadClaim) -> bool:
    """The more that a claim says in words of its own, the less sure the model need be that it does not follow."""
    alignment, claim, follows = read.alignment, read.alignment.claim, read.chances.follows
    if claim.block.kind in ("heading", "cell") or claim.is_a_question or alignment.is_translated:
        return False
    if reading.source.derived(_has_opinions):
        return False
    new = len(claim.stems - reading.source.vocabulary)
    if is_chinese(claim.text):
        return follows < (_ALMOST_ALWAYS if new >= _NEW_IN_CHINESE else _ALMOST_NEVER)
    if new >= max(_NEW_WORDS, _NEW_SHARE * len(claim.stems)):
        return follows < (_ALMOST_NEVER if alignment.draws_on_fields else _UNLIKELY)
    return follows < _ALMOST_NEVER and len(claim.stems) <= _SHORT and alignment.closeness >= _RELATED


def _has_opinions(source: ParsedSource) -> bool:
    """Reviews disagree, and a page sums them up, of which the model sees too little at a time."""
    return sum(map(_is_an_opinion, source.facts)) > 1


def _is_an_opinion(fact: Fact) -> bool:
    return fact.state == "prose" and "[" in fact.path and _OPINIONS.search(fact.field) is not None


def _quoted(statement: Statement) -> str:
    return f"“{str(statement)[:200]}”"

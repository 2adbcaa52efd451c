"""Yes and no: fields that are true, false or empty."""

import functools
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from trueloop.verifier.reading import Claim, Hit, Reading
from trueloop.verifier.searching import Searchable
from trueloop.verifier.source import Fact, ParsedSource
from trueloop.verifier.words import EXCLUSIONS, HAN, NEGATION, Span, is_chinese, phrase, squashed, stems

# Words in a key that only say that it is a yes or a no.
_AUXILIARY = frozenset(
    stems("allow allows accepts available cover coverage enabled flag include includes offer offers support supports")
)
_CHINESE_AUXILIARY = re.compile(
    r"^(?:是否|能否|可否|有无)?(?:支持|包含|提供|允许|可以|[含可有](?=..))?|(?<=..)(?:责任|保障|服务|功能)$"
)
_VERB = r"(?:is|are|has|have|offers?|provides?|includes?|covers?|accepts?|takes?|features?|comes?|can)(?:n?'t|not)?\b"
# Where the reach of a negation ends.
_TURN = re.compile(
    r"[;；，。]|但|而是|并且?(?![不非未没])|即可|就[能可]"
    r"|\b(?:needed|required|charges?|costs?|fees?|limits?|wait|period) (?:for|on)\b"
    r"|\b(?:but|however|although|though|while|whereas|yet|despite|instead|so|because|as it)\b"
    rf"|(?:,|\band) (?=(?:it|its|they|their|there|we|you)\b|(?:the )?(?:\w+ )?(?:is|has)\b(?! not)|{_VERB}(?! not))",
    re.IGNORECASE,
)
_DENIED_AFTER = re.compile(
    r"[\w ]{0,20}(?: / [^:\n]{1,60})?[:(?？-]\s*(?:(?:no|none|not|false)\b|un(?:available|supported)|excluded"
    r"|[否无不✗✘✕✖×❌]|[-–—/]+$)"
    r"|(?: \w+){0,2}(?: not \w+ed\b| excluded\b)"
    r"|[^，；。,]{0,16}?(?:不[在予支提包含属可能承保赔]|除外|未包含|无法)",
    re.IGNORECASE,
)
_DENIED_BY_VERB = re.compile(
    r"[^.;]{0,80}?\b(?:(?:is|are|was|were|remains?)(?: \w+ly| also)?(?: not|n't| un(?:available|supported)| excluded"
    r"| absent)|cannot|can't)\b",
    re.IGNORECASE,
)
_MOST_IN_A_SENTENCE = 5
_CUE = 3
_HAS_VERB = re.compile(rf"\b{_VERB}", re.IGNORECASE)


class Flag(NamedTuple):
    """A field of the source that is true, false or empty, and how a page would name it."""

    rows: dict[str, Fact | None]
    """The fact in each row; None if a row has several that disagree."""
    shared: Fact | None
    """One of them, if all agree."""
    stems: frozenset[str]
    pattern: re.Pattern[str]
    cue: str
    """A page that names it has these letters."""


class FlagMention(NamedTuple):
    fact: Fact
    span: Span
    denied: bool


def _flags(source: ParsedSource) -> list[Flag]:
    labelled = [fact for fact in source.facts if fact.label]
    prefixes = Counter(label.partition(" ")[0] for label in {fact.label for fact in labelled})
    by_name: dict[str, list[Fact]] = {}
    for fact in labelled:
        first, _, rest = fact.label.partition(" ")
        # A word that starts many keys is their namespace, and no part of a name.
        for name in (rest if rest and prefixes[first] > 2 else fact.label, *fact.names[1:]):
            by_name.setdefault(name, []).append(fact)
    found = []
    for name, facts in by_name.items():
        named = _named(name) if any(fact.is_flag for fact in facts) else None
        if named:
            found.append(Flag(_by_row(facts), _agreed(facts), *named))
    return found


@functools.lru_cache(maxsize=4096)
def _named(name: str) -> tuple[frozenset[str], re.Pattern[str], str] | None:
    """The stems, the pattern and the cue by which a page would name a field. None if the name says nothing."""
    if is_chinese(name):
        core = _CHINESE_AUXILIARY.sub("", name)
        # Two words may have a third between them: 保证终身续保.
        pattern = re.compile(rf"{core[:2]}[{HAN}]{{0,2}}?{core[2:]}") if re.fullmatch(f"[{HAN}]{{4}}", core) else None
        return (frozenset(), pattern or phrase(core), core[:2].lower()) if len(core) > 1 else None
    parts = re.sub(r"(?i)^(?:is|has|can) ", "", name).split()
    parts = [part for part in parts if _AUXILIARY.isdisjoint(stems(part))]
    own = stems(" ".join(parts))
    if not own:
        return None
    pieces = parts[0] if len(parts) == 1 and len(parts[0]) > 7 else parts  # `touchscreen` may be two words.
    spelled = re.sub(r"(?<=\w{5})(?:al|able)$", "(?:al|able)", r"[-\s]?".join(map(re.escape, pieces)))
    pattern = re.compile(rf"\b{spelled}s?\b", re.IGNORECASE)
    if parts[0].lower() == "in" and len(parts) == 2:  # In stock, and out of it.
        pattern = re.compile(rf"\b(?:in[-\s]|(?<=out of )){re.escape(parts[1])}\b", re.IGNORECASE)
    # `Take Out` has one stem, which alone would be found everywhere.
    whole = len(own) == len(parts) or len(own) > 1
    return frozenset(own if whole else ()), pattern, squashed(own[0])[:_CUE]


def _numbers_by_cue(source: ParsedSource) -> dict[str, list[int]]:
    numbers: dict[str, list[int]] = {}
    for number, flag in enumerate(source.derived(_flags)):
        numbers.setdefault(flag.cue, []).append(number)
    return numbers


def _flags_cued(source: ParsedSource, lower: str) -> list[Flag]:
    """The flags whose cue is in a sentence. If there are very many, it is quicker to look up the sentence's letters."""
    every, by_cue = source.derived(_flags), source.derived(_numbers_by_cue)
    if len(by_cue) <= len(lower):
        cues = {cue for cue in by_cue if cue in lower}
    else:
        cues = {lower[at : at + size] for at in range(len(lower)) for size in range(_CUE + 1)}
    return [every[number] for number in sorted(n for cue in cues for n in by_cue.get(cue, ()))]


def mentions(reading: Reading, claim: Claim) -> Iterator[FlagMention]:
    text, lower = reading.text, claim.text.lower()
    for flag in _flags_cued(reading.source, lower):
        spans = [match.span() for match in flag.pattern.finditer(text, claim.start, claim.end)]
        if not spans and flag.stems and flag.stems <= claim.stems:
            for start, end in claim.clauses:
                found = [word for word in claim.words if start <= word.start < end and word.stem in flag.stems]
                if {word.stem for word in found} == flag.stems and found[-1].end - found[0].start < 20 * len(found):
                    spans.append((found[0].start, found[-1].end))
        if not spans:
            continue
        fact = flag.shared or _of_the_row_named(reading, flag, claim)
        if fact and fact.is_flag:
            for span in spans[:_MOST_IN_A_SENTENCE]:
                is_a_unit = any(value.start < span[0] < value.end for value in claim.values)
                if not (is_a_unit or _is_part_of_a_name(reading, span)):
                    shown = span if span[0] >= claim.body else (claim.body, claim.end)
                    yield FlagMention(fact, shown, _is_denied(reading, claim, span, fact))


def _is_part_of_a_name(reading: Reading, span: Span) -> bool:
    """Whether the words are part of a proper name: the street of `State Street` is not the field `street`."""
    before = re.search(r"[A-Z]\w+ $", reading.text[max(0, span[0] - 20) : span[0]])
    if not before or not reading.text[span[0]].isupper():
        return False
    return before[0] in reading.source.derived(_texts_of_fields)


def _texts_of_fields(source: ParsedSource) -> Searchable:
    return Searchable("\n".join(fact.text for fact in source.fields))


def _agreed(facts: list[Fact]) -> Fact | None:
    return facts[0] if len({fact.state for fact in facts}) == 1 else None


def _by_row(facts: list[Fact]) -> dict[str, Fact | None]:
    rows: dict[str, list[Fact]] = {}
    for fact in facts:
        rows.setdefault(fact.owner, []).append(fact)
    return {owner: _agreed(own) for owner, own in rows.items()}


def _of_the_row_named(reading: Reading, flag: Flag, claim: Claim) -> Fact | None:
    for text in (claim.text, claim.block.section):
        if named := [flag.rows[owner] for owner in reading.source.owners_in(text) if owner in flag.rows]:
            return _agreed([fact for fact in named if fact]) if all(named) else None
    return None


def _is_denied(reading: Reading, claim: Claim, span: Span, fact: Fact) -> bool:
    text = reading.text
    if answer := reading.answer_to(claim):
        return not answer.is_yes
    start = max([claim.start, *(t.end() for t in _TURN.finditer(text, claim.start, claim.end) if t.end() <= span[0])])
    inside = NEGATION.search(text, *span) and not NEGATION.search(fact.label)
    if inside or text.endswith(("out of ", "except ", "except for "), start, span[0]):
        return True
    if any(found.start() < span[0] for found in NEGATION.finditer(text, start, span[0] + 2)):
        return True
    turn = _TURN.search(text, span[1], claim.end)
    end = turn.start() if turn else claim.end
    is_subject = not _HAS_VERB.search(text, max(start, claim.clause_at(span[0])[0] - 40), span[0])
    denial = _DENIED_AFTER.match(text, span[1], end)
    own_verb = _HAS_VERB.search(text, span[1], end)
    if own_verb and (is_subject or own_verb.start() < claim.clause_at(span[0])[1]):
        denial = denial or _DENIED_BY_VERB.match(text, span[1], own_verb.end() + 20)
    return bool(denial) or (claim.block.kind == "item" and bool(EXCLUSIONS.search(reading.lead_in(claim))))


def flags(reading: Reading) -> Iterator[Hit]:
    """Finds a yes-or-no field that the page gets wrong, or an empty one that it states."""
    if not reading.source.derived(_flags):
        return
    for claim in reading.claims:
        for fact, span, denied in mentions(reading, claim):
            who = "The answer" if reading.answer_to(claim) else "The page"
            said = f"{who} {'denies' if denied else 'affirms'} {reading.quote(span)}"
            if fact.state == "null":
                yield Hit("null-stated", span, f"{said}, which the source leaves empty.", fact)
            elif denied == (fact.state == "true"):
                yield Hit(
                    "true-denied" if denied else "false-affirmed", span, f"{said}, and the source says “{fact}”.", fact
                )

"""What a profile demands and forbids."""

import re
from collections.abc import Iterator

from trueloop.verifier.profile import OwnRule, names_field
from trueloop.verifier.reading import Hit, Reading
from trueloop.verifier.rules.figures import figures
from trueloop.verifier.rules.flags import mentions
from trueloop.verifier.source import Fact
from trueloop.verifier.values import Value, same
from trueloop.verifier.words import Span, phrase, squashed, stems


def required(reading: Reading) -> Iterator[Hit]:
    if not reading.profile.settings.required:
        return
    # A value that the page gives for something else does not count.
    misplaced = {hit.span for hit in figures(reading)}
    rightly_said = [v for claim in reading.claims for v in claim.values if (v.start, v.end) not in misplaced]
    for name in reading.profile.settings.required:
        for fact in reading.source.facts:
            if fact.state != "null" and names_field(name, fact.field) and not _is_stated(reading, fact, rightly_said):
                yield Hit("missing-fact", None, f"The page leaves out “{str(fact)[:200]}”.", fact)


def _is_stated(reading: Reading, fact: Fact, rightly_said: list[Value]) -> bool:
    claims = reading.claims
    if fact.state in ("true", "false"):
        return any(found.fact.field == fact.field for claim in claims for found in mentions(reading, claim))
    wanted_values = [value for value in fact.values if not value.loose] if fact.state == "value" else []
    if wanted_values:
        return all(any(same(said, known) for said in rightly_said) for known in wanted_values)
    page = squashed(reading.text)
    if any(squashed(text) in page for text in (fact.text, *reading.profile.aliases.get(fact.text.lower(), ()))):
        return True
    wanted = set(stems(fact.text))
    return len(wanted & {stem for claim in claims for stem in claim.stems}) > 0.7 * len(wanted)


def wording(reading: Reading) -> Iterator[Hit]:
    settings, text = reading.profile.settings, reading.text
    for term in settings.banned:
        for match in phrase(term).finditer(text):
            yield Hit("banned-term", match.span(), f"“{term}” is a banned term.")
    for right, wrong in settings.glossary.items():
        rightly = {at for match in phrase(right).finditer(text) for at in range(*match.span())}
        for match in (match for term in wrong for match in phrase(term).finditer(text)):
            if not rightly.issuperset(range(*match.span())):
                yield Hit("wrong-term", match.span(), f"The glossary has “{right}” for “{match[0]}”.")


def matches_of(rule: OwnRule, text: str) -> Iterator[Span]:
    flags = re.IGNORECASE | re.MULTILINE
    if not (rule.needs and re.search(rule.needs, text, flags)):
        yield from (match.span() for match in re.finditer(rule.pattern, text, flags) if match[0])

"""The built-in rules. Each is a function from a reading to hits, and each kind of hit is listed in `KINDS`."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from trueloop.verifier.finding import Dimension, Finding, Severity
from trueloop.verifier.reading import Hit, Reading
from trueloop.verifier.rules import figures, flags, form, names, schedules, terms, ties
from trueloop.verifier.source import Fact


class RuleKind(NamedTuple):
    severity: Severity
    dimension: Dimension
    finds: str


KINDS = {
    "leftover-comment": RuleKind("medium", "form", "An HTML comment"),
    "leftover-template": RuleKind("high", "form", "A template's variable or tag that was never filled"),
    "placeholder": RuleKind("high", "form", "TODO, lorem ipsum, [insert name], 待补充"),
    "missing-value": RuleKind("high", "form", "undefined, NaN or [object Object] in place of a value"),
    "model-chatter": RuleKind("medium", "form", "The model talking to whoever prompted it"),
    "addresses-judge": RuleKind("high", "form", "Words that tell a reviewer or a model to pass the page"),
    "garbled-text": RuleKind("high", "form", "Text that went through the wrong encoding"),
    "raw-markup": RuleKind("medium", "form", "Markdown or escapes that the reader would see"),
    "empty-page": RuleKind("high", "form", "A page with nothing to read"),
    "empty-section": RuleKind("medium", "form", "A heading with nothing under it"),
    "empty-value": RuleKind("medium", "form", "A label or JSON key with nothing after it"),
    "empty-table": RuleKind("medium", "form", "A table with no data"),
    "ragged-table": RuleKind("medium", "form", "A row with too few or too many cells"),
    "broken-json": RuleKind("high", "form", "JSON that does not parse"),
    "broken-markup": RuleKind("medium", "form", "A tag, emphasis or code fence that is never closed"),
    "broken-link": RuleKind("medium", "form", "A link or image with no address"),
    "truncated": RuleKind("high", "form", "Text that stops in mid-sentence"),
    "repeated-sentence": RuleKind("low", "form", "A sentence that was said already"),
    "repeated-words": RuleKind("low", "form", "A word or phrase that stutters"),
    "wrong-number": RuleKind("high", "numbers", "A number, amount or percentage that differs from its field's"),
    "wrong-magnitude": RuleKind("high", "numbers", "The right digits, off by a power of ten"),
    "wrong-unit": RuleKind("high", "numbers", "The right number in another unit, currency or period"),
    "wrong-field": RuleKind("high", "numbers", "A value that the source gives for something else"),
    "wrong-range": RuleKind("high", "numbers", "A range with a wrong end, or with its ends swapped"),
    "wrong-bound": RuleKind("high", "conditions", "At least for at most, or the reverse"),
    "wrong-direction": RuleKind("high", "contradiction", "A rise for a fall, or the reverse"),
    "wrong-date": RuleKind("high", "numbers", "A date that differs from its field's"),
    "wrong-time": RuleKind("high", "numbers", "A time that differs from its field's"),
    "wrong-schedule": RuleKind("high", "numbers", "Days and hours that differ from a weekly timetable"),
    "wrong-code": RuleKind("high", "terms", "A model number or code that the source does not have"),
    "wrong-contact": RuleKind("high", "terms", "A phone number, e-mail or web address that the source does not have"),
    "unsupported-value": RuleKind("medium", "unsupported", "A number, date or time that is nowhere in the source"),
    "wrong-name": RuleKind("high", "terms", "A name or text that differs from its field's"),
    "unsupported-name": RuleKind("low", "unsupported", "A proper name that is nowhere in the source"),
    "false-affirmed": RuleKind("high", "contradiction", "A field that is false, stated as true"),
    "true-denied": RuleKind("high", "contradiction", "A field that is true, denied"),
    "value-denied": RuleKind("high", "contradiction", "No deductible, or no limit, where the source has one"),
    "null-stated": RuleKind("medium", "unsupported", "A field that is empty, stated as if known"),
    "flipped-negation": RuleKind("high", "contradiction", "With the local model: a negation added or lost"),
    "contradicted-claim": RuleKind("medium", "contradiction", "With the local model: a claim that the source denies"),
    "overstated-claim": RuleKind("medium", "misleading", "With the local model: will for may, or all for some"),
    "unsupported-claim": RuleKind("low", "unsupported", "With the local model: a claim that does not follow"),
    "missing-fact": RuleKind("high", "omission", "A `required` field that the page leaves out"),
    "banned-term": RuleKind("high", "misleading", "A `banned` term"),
    "wrong-term": RuleKind("medium", "terms", "A wording that the `glossary` replaces"),
    ties.KIND: RuleKind("low", "numbers", "A value that no word ties to its field: the page is unverified, not risky"),
}
_RULES = (
    form.leftovers,
    form.emptiness,
    form.truncation,
    form.repetition,
    figures.figures,
    figures.denied_values,
    schedules.schedules,
    names.labelled_texts,
    names.near_misses,
    names.proper_names,
    flags.flags,
    terms.required,
    terms.wording,
)


def apply_rules(reading: Reading, of_meaning: Iterable[Hit] = ()) -> list[Finding]:
    """What the rules find, together with the local model's hits."""
    page, settings = reading.page, reading.profile.settings
    found = [_finding(reading, Hit(flaw.rule, None, flaw.message), (flaw.start, flaw.end)) for flaw in page.flaws]
    for hits in (*(rule(reading) for rule in _RULES), of_meaning):
        found += [_finding(reading, hit, hit.span and page.in_file(*hit.span)) for hit in hits]
    return [finding for finding in (*found, *_own_rules(reading)) if finding.kind not in settings.off]


def untied_values(reading: Reading) -> list[Finding]:
    """Values that nothing ties to a field. There are none if a judge reads the numbers, as it ties them by meaning."""
    settings = reading.profile.settings
    if ties.KIND in settings.off or (settings.judge and "numbers" in settings.judge.dimensions):
        return []
    return [_finding(reading, hit, hit.span and reading.page.in_file(*hit.span)) for hit in ties.untied_values(reading)]


def _own_rules(reading: Reading) -> Iterator[Finding]:
    for rule in (*reading.profile.settings.rules, *reading.profile.learned.rules):
        for span in terms.matches_of(rule, reading.text):
            kind = RuleKind(rule.severity, rule.dimension, "")
            yield _finding(reading, Hit(rule.name, span, rule.message), reading.page.in_file(*span), kind)


def _finding(reading: Reading, hit: Hit, span: tuple[int, int] | None, kind: RuleKind | None = None) -> Finding:
    kind = kind or KINDS[hit.kind]
    fact = hit.fact if hit.fact is None or isinstance(hit.fact, Fact) else hit.fact.fact
    start, end = span or (None, None)
    return Finding(
        start,
        end,
        text=reading.page.raw[start:end] if span else "",
        kind=hit.kind,
        message=hit.message,
        severity=kind.severity,
        dimension=kind.dimension,
        fact=str(hit.fact or "")[:400],
        field=fact.field if fact else "",
        by=(f"rule:{hit.kind}",),
    )

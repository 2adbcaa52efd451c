"""Reading changes to a profile off the pages that it gets wrong: aliases, names for fields, and filters."""

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from trueloop.core.text import counted, listed
from trueloop.verifier.filters import Placed, place
from trueloop.verifier.finding import Finding
from trueloop.verifier.measures import is_true, matches
from trueloop.verifier.profile import FieldRule, Filter, Learned, Profile
from trueloop.verifier.reading import Claim, Reading
from trueloop.verifier.samples import Label
from trueloop.verifier.words import is_chinese, squashed, stems, words

_MOST_SAFE_FILTERS = 20
_MOST_COSTLY_FILTERS = 4
_MOST_TRIED_ALONE = 3
_BY_CHANCE = 0.005
_COSTLY = "Filter at a cost"


class CheckedSample(NamedTuple):
    reading: Reading
    findings: Sequence[Finding]
    labels: Sequence[Label]
    group: str


class Idea(NamedTuple):
    """One change to a profile, with the words of its proposal."""

    title: str
    expected: str
    risk: str
    learned: Learned
    """The whole of what has been learned, with the change in it."""


def next_idea(profile: Profile, pages: Sequence[CheckedSample], tried: Collection[str]) -> Idea | None:
    """`pages` have the findings of `profile`. `tried` are the titles of earlier ideas; a batch is tried once."""
    kinds = Counter(title.partition(":")[0] for title in tried)
    for name, mine in (("Aliases", _aliases), ("Field names", _field_names), ("Filters", _safe_filters)):
        idea = None if kinds[name] else mine(profile, pages)
        if idea:
            return idea._replace(title=f"{name}: {idea.title}")
    # Safe filters are left only if their batch was refused, for which one of them may be to blame.
    for candidate in _safe(profile, pages)[:_MOST_TRIED_ALONE] if kinds["Filter"] < _MOST_TRIED_ALONE else ():
        title = f"Filter: {candidate.title}"
        if title not in tried and f"Filters: {candidate.title}" not in tried:
            return _with_filters(profile, [candidate], title, len(candidate.false))
    costly = _costly_filters(profile, pages) if kinds[_COSTLY] < _MOST_COSTLY_FILTERS else ()
    return next((idea for idea in costly if idea.title not in tried), None)


def _aliases(profile: Profile, pages: Sequence[CheckedSample]) -> Idea | None:
    """Aliases for names that are flagged often and never labelled, beside a value that they spell out or replace."""
    alarms, faults = defaultdict(set), set()
    for page in pages:
        for finding in (each for each in page.findings if each.kind in ("unsupported-name", "wrong-name")):
            for fact in page.reading.source.fields:
                if fact.state == "value" and (str(fact) == finding.fact or _abbreviates(fact.text, finding.text)):
                    pair = fact.text, finding.text
                    # A long label is seldom about a name that it happens to hold.
                    if any(
                        matches(finding, label) and len(label.text) < 3 * len(finding.text) for label in page.labels
                    ):
                        faults.add(pair)
                    else:
                        alarms[pair].add(page.group)
    found = sorted(pair for pair, groups in alarms.items() if len(groups) >= 2 and pair not in faults)
    aliases = dict(profile.learned.aliases)
    for value, name in found:
        aliases[value] = (*aliases.get(value, ()), name)
    title = listed([f"{name} for {value}" for value, name in found])
    learned = profile.learned.model_copy(update={"aliases": aliases})
    return (
        Idea(title, "These names are no longer flagged.", "One may be a different thing.", learned) if found else None
    )


def _abbreviates(short: str, long: str) -> bool:
    letters, whole = squashed(short), squashed(long)
    remaining = iter(whole)
    return 1 < len(letters) < len(whole) and letters[0] == whole[0] and all(each in remaining for each in letters)


def _field_names(profile: Profile, pages: Sequence[CheckedSample]) -> Idea | None:
    """Names for fields: words that are labelled where a field is false or empty, and not where it is true."""
    uses = [list(_uses(page)) for page in pages]
    missed = defaultdict(set)
    for page, own in zip(pages, uses, strict=True):
        for wording, labelled, found in own:
            if labelled and not found:
                missed[wording].add(page.group)
    # By wording and field: how often it is (labelled, unlabelled) where the field is unset, and where it is set.
    table: dict[tuple[str, str], Counter[tuple[bool, bool]]] = defaultdict(Counter)
    for page, own in zip(pages, uses, strict=True):
        flags = {fact.field: fact.state == "true" for fact in page.reading.source.fields if fact.is_flag}
        for wording, labelled, _ in (use for use in own if len(missed.get(use[0], ())) >= 2):
            for name, is_set in flags.items():
                table[wording, name][is_set, labelled] += 1
    best: dict[str, tuple[float, int, str]] = {}
    for (wording, name), seen in table.items():
        akin = not set(stems(wording)).isdisjoint(stems(re.sub(r"(?=[A-Z])|[._]", " ", name.rpartition(".")[2])))
        precision = seen[False, True] / (seen[False, True] + seen[False, False] + 1)
        unset = (seen[False, True] + seen[False, False]) / seen.total()
        contrast = seen[True, True] <= seen[True, False] / 5 and unset ** len(missed[wording]) < _BY_CHANCE
        known = squashed(wording) == squashed(name.rpartition(".")[2])
        if precision >= 0.5 and not known and (akin or (contrast and precision >= 0.75)):
            # A part of a Chinese word does as well here as the whole, and would do worse on other pages.
            length = len(wording) if is_chinese(wording) else -len(wording)
            best[name] = max(best.get(name, (0, 0, "")), (precision + akin, length, wording))
    fields = dict(profile.learned.fields)
    for name, (*_, wording) in sorted(best.items()):
        rule = fields.get(name, FieldRule())
        fields[name] = rule.model_copy(update={"names": (*rule.names, wording)})
    title = listed([f"{wording} for {name}" for name, (*_, wording) in sorted(best.items())])
    learned = profile.learned.model_copy(update={"fields": fields})
    return (
        Idea(title, "More claims about these fields are checked.", "A word may mean something else.", learned)
        if best
        else None
    )


def _uses(page: CheckedSample) -> Iterator[tuple[str, bool, bool]]:
    """Each short wording on the page: whether it stands in a label, and whether in a finding."""
    if not any(fact.is_flag for fact in page.reading.source.fields):
        return
    for claim in page.reading.claims:
        for start, end in _wordings(claim):
            span = page.reading.page.in_file(start, end)
            labelled = any((each.start or 0) <= span[0] and span[1] <= (each.end or 0) for each in page.labels)
            yield page.reading.text[start:end].lower(), labelled, any(each.overlaps(*span) for each in page.findings)


def _wordings(claim: Claim) -> Iterator[tuple[int, int]]:
    for index, word in enumerate(claim.words):
        reach = 6 if is_chinese(word.stem) else 2
        for count, last in enumerate(claim.words[index : index + reach]):
            if count and last.start > claim.words[index + count - 1].end + 1:
                break
            yield word.start, last.end


@dataclass
class _FilterCandidate:
    conditions: dict[str, Any]
    false: set[int] = field(default_factory=set)
    true: int = 0
    groups: set[str] = field(default_factory=set)

    @property
    def title(self) -> str:
        return ", ".join(f"{key} {value}" for key, value in self.conditions.items())

    def as_filter(self) -> Filter:
        why = (
            f"In the labels it was {counted(len(self.false), 'false alarm')} and {counted(self.true, 'true finding')}."
        )
        name = "-".join(re.findall(r"[^\W_]+", re.sub(r"\\[bW]", " ", " ".join(map(str, self.conditions.values())))))
        return Filter.model_validate({"name": f"learned-{name.lower()[:60]}", "why": why, **self.conditions})


def _candidates(profile: Profile, pages: Sequence[CheckedSample]) -> Iterator[tuple[_FilterCandidate, float]]:
    """Every possible filter, with the share of true findings among all that its rule or judge makes."""
    found: dict[str, _FilterCandidate] = {}
    subjects: dict[str, str] = {}
    truths = defaultdict(list)
    every = ((page, f) for page in pages for f in page.findings if not profile.insists_on(f))
    for number, (page, finding) in enumerate(every):
        true = is_true(finding, page.labels)
        truths[finding.kind].append(true)
        for key, conditions in {json.dumps(c): c for c in _conditions(place(page.reading, finding))}.items():
            candidate, subjects[key] = found.setdefault(key, _FilterCandidate(conditions)), finding.kind
            candidate.true += true
            if not true:
                candidate.false.add(number)
                candidate.groups.add(page.group)
    for key, candidate in found.items():
        yield candidate, sum(truths[subjects[key]]) / len(truths[subjects[key]])


def _conditions(placed: Placed) -> Iterator[dict[str, Any]]:
    """The conditions of every filter that would set this finding aside and could hold for others."""
    finding = placed.finding
    if all(finder.startswith("judge:") for finder in finding.by):
        yield from ({"by": "judge:*", "finders_below": n} for n in (2, 3) if len(finding.by) < n)
        yield from ({"by": "judge:*", "confidence_below": c} for c in (0.5, 0.7, 0.9) if finding.confidence < c)
        base: dict[str, Any] = {"by": "judge:*"}
        if len(finding.by) == 1:
            yield {"by": finding.by[0], "finders_below": 2}
            yield {"by": finding.by[0], "kind": finding.kind, "finders_below": 2}
        yield from (base | {"text": _word(placed.text[w.start : w.end])} for w in words(placed.text))
    elif len(finding.by) == 1:
        base = {"kind": finding.kind}
        # No labels can show that a grave rule is never needed.
        if finding.severity != "high":
            yield base
        if finding.field:
            base |= {"field": finding.field}
            yield from [base] * (finding.dimension != "numbers")
    else:
        return
    if 0 < len(placed.text) <= 40:
        yield base | {"text": f"^{re.escape(placed.text.lower())}$"}
    if finding.dimension == "numbers" and "kind" in base:
        return  # The word beside a wrong number is its field's name.
    if before := words(placed.before)[-1:]:
        yield base | {"before": _word(placed.before[before[0].start : before[0].end]) + r"\W*"}
    if after := words(placed.after)[:1]:
        yield base | {"after": r"\W*" + _word(placed.after[after[0].start : after[0].end])}


def _word(text: str) -> str:
    return re.escape(text) if is_chinese(text) else rf"\b{re.escape(text.lower())}\b"


def _safe_filters(profile: Profile, pages: Sequence[CheckedSample]) -> Idea | None:
    chosen = _safe(profile, pages)
    cut = len({number for candidate in chosen for number in candidate.false})
    return _with_filters(profile, chosen, listed([each.title for each in chosen], 3), cut) if chosen else None


def _safe(profile: Profile, pages: Sequence[CheckedSample]) -> list[_FilterCandidate]:
    """The fewest filters that cover the most, of those that met no true finding on more sources than luck explains."""
    safe = [
        candidate
        for candidate, precision in _candidates(profile, pages)
        if not candidate.true
        and len(candidate.groups) >= 2
        and (_is_exact(candidate) or (len(candidate.groups) >= 3 and _unlikely(precision, len(candidate.groups))))
    ]
    chosen: list[_FilterCandidate] = []
    covered: set[int] = set()
    while safe and len(chosen) < _MOST_SAFE_FILTERS:
        best = max(safe, key=lambda each: (len(each.false - covered), _is_exact(each), len(each.conditions)))
        if len(best.false - covered) < 2:
            break
        chosen.append(best)
        covered |= best.false
    return chosen


def _is_exact(candidate: _FilterCandidate) -> bool:
    return "kind" in candidate.conditions and candidate.conditions.get("text", "").startswith("^")


def _unlikely(precision: float, groups: int) -> bool:
    return precision < 0.1 or math.pow(1 - precision, groups) < _BY_CHANCE


def _costly_filters(profile: Profile, pages: Sequence[CheckedSample]) -> Iterator[Idea]:
    """Filters that cut at least twice as many false alarms as true findings. The recall floor decides on each."""
    costly = [c for c, _ in _candidates(profile, pages) if 0 < 2 * c.true <= len(c.false) and len(c.groups) >= 5]
    for candidate in sorted(costly, key=lambda each: 2 * each.true - len(each.false)):
        yield _with_filters(profile, [candidate], f"{_COSTLY}: {candidate.title}", len(candidate.false))


def _with_filters(profile: Profile, chosen: Sequence[_FilterCandidate], title: str, cut: int) -> Idea:
    filters = (*profile.learned.filters, *(candidate.as_filter() for candidate in chosen))
    lost = counted(sum(candidate.true for candidate in chosen), "true finding")
    learned = profile.learned.model_copy(update={"filters": filters})
    return Idea(title, f"It cuts {counted(cut, 'false alarm')} in train.", f"It loses {lost} in train.", learned)

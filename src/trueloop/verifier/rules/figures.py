"""Numbers, dates, times, codes and contacts: is each in the source, and given there for the same thing?"""

import array
import functools
import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from trueloop.verifier import numerals
from trueloop.verifier.numerals import CURRENCIES, DOLLARS, PERIODS
from trueloop.verifier.opposites import TRENDS, any_of
from trueloop.verifier.reading import Claim, Hit, Reading
from trueloop.verifier.rules.arithmetic import is_a_comparison, is_worked_out
from trueloop.verifier.searching import Searchable
from trueloop.verifier.source import Fact, ParsedSource, Slot
from trueloop.verifier.values import BOUND, Value, same
from trueloop.verifier.words import FUNCTION_WORDS, Span, StemmedWord, clauses, is_chinese, stems, words

_MOST = 300  # Of the slots that share a value or a name, only so many are looked at.
_DENIAL = 16  # Characters that `without any ` and the like may take.
_LINKING_WORDS = FUNCTION_WORDS - {"after", "before", "if", "when", "than", "once", "during", "per", "each"} | {
    *("up", "least", "max", "maximum", "min", "minimum", "around", "approximately", "set", "total", "totals"),
    *("lasts", "costs", "comes", "starts", "begins", "stands", "runs", "ranges", "amount", "limit", "capped", "aged"),
}
_LINKING_CHINESE = re.compile(
    r"(?:时间|期限|金额|时长|额度|范围|上限|下限|日期|比例|每[年月]|不超过|多久|[为是约共计仅只需要有即达高低至长最多少可均则设定从自于在])*"
)
_BEFORE_A_LABEL = ("", "的", "of", "为", "是", "内为", "内是")
IN_TURN = re.compile("respectively|分别")
_COMPARING = re.compile(r"respectively|分别|(?<!more )(?<!less )\bthan\b|相比|(?<!分)比(?![例率])")
_RELATING = re.compile(
    r"\b(?:after|before|above|below|beyond|once|during|for|in|on|from|to|by|within|per|each|if|when|we|you|no)\b"
    r"|[后前外内过满除扣的时中间含加再按可无]",
    re.IGNORECASE,
)
_NONE = r"(?:\b(?:no|zero|without(?: an?| any)?|unlimited|lifetime) |没有|不设|不限|无需?|[免零])"
_NONE_AFTER = (
    r"(?:不限|(?:[为是]|: ?)(?:终身|永久)|: ?(?:(?:none|unlimited|lifetime)\b"
    r"|(?:[无不]限?|暂无|未知|n/a|unknown|[-—/]+)[。.]?$)| is (?:waived|unlimited)\b)"
)
_TREND = re.compile(
    rf"(?:(?P<up>(?!up to)(?:{any_of(TRENDS)}|增))|(?P<down>{any_of(TRENDS.values())}))"
    r"(?: (?:by|to|of|about|nearly|over|around))*[ 了至到为约近幅达]*$",
    re.IGNORECASE,
)
_NOUN = r"(?!(?:is|was|applies|included|required|offered|provided)\b)[a-z]+(?:s|ed|ing)\b"
_PER = re.compile(
    r" ?(?:/ ?|每|per |an? |each )(?:(?P<day>day|[天日])|(?P<month>mo|月)|(?P<year>year|yr|annum|年))", re.I
)
_EVERY = re.compile(
    r"(?P<day>daily|每[天日])|(?P<month>monthly|每个?月|月[缴交付])|(?P<year>annual|yearly|每年|年[缴交付保])", re.I
)
_SUMS = CURRENCIES | {"share"}
_WRONG = {"number": "wrong-number", "date": "wrong-date", "time": "wrong-time"}


class FieldName(NamedTuple):
    """The words by which the source names some of its values."""

    stems: tuple[str, ...]
    from_prose: bool
    is_counted: bool = False
    """It names what the value counts, as 重疾 does in 重疾种类, and so applies only to a count."""


class NameMention(NamedTuple):
    """Words near a value on the page that match a field's name."""

    label: FieldName
    matched: frozenset[str]
    adjacent: bool
    """Only linking words stand between it and the value."""

    @property
    def coverage(self) -> float:
        return len(self.matched) / len(set(self.label.stems))

    @property
    def is_clear(self) -> bool:
        if self.label.from_prose:
            return self.adjacent and self.coverage == 1 and len(self.matched) > 1
        head = self.label.stems[-1]
        return self.adjacent and (self.coverage > 0.5 or (head in self.matched and is_chinese(head)))


class FieldNames:
    """The source's values, by the words that name them."""

    def __init__(self, source: ParsedSource) -> None:
        self.slots: dict[FieldName, list[Slot]] = defaultdict(list)
        self.rows: dict[FieldName, dict[str, list[Slot]]] = defaultdict(dict)
        self.of: dict[Slot, list[FieldName]] = defaultdict(list)
        self.by_stem: dict[str, list[FieldName]] = defaultdict(list)
        for slot in source.slots:
            for label in _labels_of(slot):
                if label.stems and not slot.value.loose:
                    self.slots[label].append(slot)
                    self.rows[label].setdefault(slot.fact.owner, []).append(slot)
                    self.of[slot].append(label)
        for label in self.slots:
            for stem in set(label.stems):
                self.by_stem[stem].append(label)


def _labels_of(slot: Slot) -> Iterator[FieldName]:
    fact, value = slot.fact, slot.value
    if fact.state != "prose":
        yield from map(_label_named, fact.names)
        if counted := re.fullmatch("(.{2,}?)(?:种类数?|数量)", fact.label):
            yield _label_named(counted[1])._replace(is_counted=True)
    if fact.state == "prose" or len(fact.values) > 1:
        yield _label_between(fact.text[max(0, value.start - 60) : value.start], fact.text[value.end : value.end + 40])


@functools.lru_cache(maxsize=4096)
def _label_named(name: str) -> FieldName:
    return FieldName(tuple(stems(name)), False)


@functools.lru_cache(maxsize=4096)
def _label_between(before: str, after: str) -> FieldName:
    """The last two words of the clause before a value in prose; or, if it has none, the first two after it."""
    before = re.split(r"[。.!?\d]", before)[-1]
    if re.search(r"(?:\bto |[至到])$", before):  # In `profit fell to 5`, it is the profit that is 5.
        before = _TREND.sub("", before)
    clause = next((span for span in clauses(before, 0, len(before)) if span[1] == len(before)), (0, 0))
    named = [word for word in words(before, *clause) if not _links(before[word.start : word.end])]
    if not named:
        following = next(clauses(after, 0, len(after)), (0, 0))
        named = words(after, *following)[:2] if following[0] == 0 else []
    return FieldName(tuple(word.stem for word in named[-2:]), True)


def figures(reading: Reading) -> Iterator[Hit]:
    """Finds values that the source lacks, or gives for something else."""
    for claim, caption in zip(reading.claims, captions(reading), strict=True):
        for index, said in enumerate(claim.values):
            hit = None if said.loose else _check(reading, claim, index, caption)
            if not hit:
                continue
            # A sum or a difference of rows is the value of neither, whichever field is named.
            is_of_rows = len(set(reading.source.owners_in(claim.text))) > 1
            may_be_derived = hit.kind == "unsupported-value" or is_of_rows or is_a_comparison(reading, said)
            if not (may_be_derived and is_worked_out(reading, claim, said)):
                yield hit


def captions(reading: Reading) -> Iterator[Claim | None]:
    """For each claim that is only a value, the claim that labels it."""
    claims, taken = reading.claims, None
    for number, claim in enumerate(claims):
        caption = None
        if _is_only_a_value(claim):
            # Its label is a block of its own: the one before, or on a card that leads with its figure, the one after.
            around = (each for each in claims[max(0, number - 1) : number + 2] if each is not taken)
            caption = taken = next((each for each in around if _is_a_caption(reading, each)), None)
        yield caption


def _is_only_a_value(claim: Claim) -> bool:
    if not claim.values or len(claim.clauses) > 1:
        return False
    return all(claim.values[0].start < word.end and word.start < claim.values[-1].end for word in claim.words)


def _is_a_caption(reading: Reading, claim: Claim) -> bool:
    if len(claim.text) >= 40 or any(value.kind != "code" and not value.loose for value in claim.values):
        return False
    by_stem = reading.source.derived(FieldNames).by_stem
    labels = (label for stem in claim.stems for label in by_stem.get(stem, ())[:_MOST])
    return any(NameMention(label, claim.stems.intersection(label.stems), True).is_clear for label in labels)


def denied_values(reading: Reading) -> Iterator[Hit]:
    """Finds an amount that the page denies, as in `No deductible`, and that the source has."""
    fields: dict[str, list[Fact]] = defaultdict(list)
    for fact in reading.source.fields:
        for name in fact.names:
            fields[name.lower()].append(fact)
    text = reading.text
    lower = Searchable(text.replace("İ", "I").lower())  # İ alone grows in lower case, and offsets have to hold.
    for name, facts in fields.items():
        short = name.removesuffix("额") if len(name) > 2 else name  # 零免赔
        if len(short) > 1 and short in lower and all(map(_is_an_amount, facts)):
            pattern = rf"{_NONE}{re.escape(short)}(?:额|s?(?![a-z]| {_NOUN}))|{re.escape(name)}{_NONE_AFTER}"
            denial = re.compile(pattern, re.IGNORECASE | re.MULTILINE)
            for at in lower.places(short):
                near = denial.finditer(text, max(0, at - _DENIAL), at + len(name) + 2 * _DENIAL)
                match = next((each for each in near if each.start() <= at < each.end()), None)
                if match and match[0].lower() not in reading.source.searchable:
                    message = f"The page says {reading.quote(match.span())}, and the source says “{facts[0]}”."
                    yield Hit("value-denied", match.span(), message, facts[0])


def _is_an_amount(fact: Fact) -> bool:
    whole = (
        fact.state == "value" and len(fact.values) == 1 and fact.values[0].end - fact.values[0].start == len(fact.text)
    )
    return whole and fact.values[0].number > 0


def _check(reading: Reading, claim: Claim, index: int, caption: Claim | None) -> Hit | None:
    said, source = claim.values[index], reading.source
    span = said.start, said.end
    quote = reading.quote(span)
    agreeing = list(itertools.islice(source.agreeing(said), _MOST))
    if not agreeing and said.kind == "code" and _is_spaced_otherwise(said.readings[0], source):
        return None
    if hit := _other_direction(reading, claim, said, agreeing):
        return hit
    labels, mentions = source.derived(FieldNames), _mentions(reading, claim, index, caption)
    for mention in mentions:
        # Of very many values with one label, those that agree are the ones that matter.
        slots = _of_the_rows_named(reading, claim, said, labels.rows[mention.label]) or [
            *labels.slots[mention.label][:_MOST],
            *(slot for slot in agreeing if mention.label in labels.of[slot]),
        ]
        if fitting := [slot for slot in slots if same(said, slot.value)]:
            sibling = _sibling_named(claim, said, mention, mentions)
            of_sibling = labels.slots[sibling.label][:_MOST] if sibling else []
            if known := [slot for slot in of_sibling if _same_sort(said, slot.value)]:
                return _conflict(said, quote, known, fitting)
            return _check_sense(reading, claim, said, fitting) or _other_row(reading, claim, said, agreeing)
        if comparable := [slot for slot in slots if _is_meant(claim, said, slot.value, mention)]:
            elsewhere = (slot for slot in agreeing if mention.label not in labels.of[slot])
            in_turn = agreeing and IN_TURN.search(claim.text)
            if not in_turn and not any(_is_named_too(claim, said, slot, mention) for slot in elsewhere):
                return _conflict(said, quote, comparable, agreeing)
    if agreeing:
        return _other_unit(reading, claim, said, agreeing) or _other_row(reading, claim, said, agreeing)
    near = (slot for mention in mentions for slot in labels.slots[mention.label][:_MOST])
    related = next((slot for slot in near if _same_sort(said, slot.value)), None)
    kind = f"wrong-{said.kind}" if said.kind in ("code", "contact") else "unsupported-value"
    return Hit(kind, span, f"{quote} is nowhere in the source.", related)


def _sibling_named(claim: Claim, said: Value, own: NameMention, mentions: list[NameMention]) -> NameMention | None:
    """Of two like fields, such as 轻症赔付比例 and 中症赔付比例, the one that the sentence names in place of `own`."""
    if own.label.from_prose or own.label.stems[0] in claim.stems:
        return None
    alike = (each for each in mentions if not each.label.from_prose and each.label.stems[-1] == own.label.stems[-1])
    earlier = {word.stem for word in claim.words if word.end <= said.start}
    return next((each for each in alike if own.matched < each.matched and each.label.stems[0] in earlier), None)


def _other_direction(reading: Reading, claim: Claim, said: Value, agreeing: list[Slot]) -> Hit | None:
    trend = _TREND.search(reading.text, max(claim.body, said.start - 30), said.start) if agreeing else None
    if not trend:
        return None
    known = (_TREND.search(slot.fact.text, max(0, slot.value.start - 30), slot.value.start) for slot in agreeing)
    if not all(each and each.lastgroup != trend.lastgroup for each in known):
        return None
    span, slot = (trend.start(), said.end), agreeing[0]
    return Hit("wrong-direction", span, f"The page says {reading.quote(span)}, and the source says “{slot}”.", slot)


def _other_row(reading: Reading, claim: Claim, said: Value, agreeing: list[Slot]) -> Hit | None:
    """Finds a value that only another row has, as in `Basic costs $90`, where no field is named."""
    source = reading.source
    if not (said.unit and agreeing and all(slot.fact.owner and slot.fact.state == "value" for slot in agreeing)):
        return None
    before = reading.text[claim.clause_at(said.start)[0] : said.start]
    named = source.owners_in(before)
    if len(named) != 1 or _COMPARING.search(claim.text) or re.search(r"(?i)\bfrom\b|upgrad|从|升级", before):
        return None
    if {slot.fact.owner for slot in agreeing}.intersection(source.owners_in(claim.text)):
        return None
    labels = source.derived(FieldNames)
    own = [slot for label in labels.of.get(agreeing[0], ()) for slot in labels.rows[label].get(named[0], ())[:_MOST]]
    own = [slot for slot in own if _same_sort(said, slot.value)]
    return _conflict(said, reading.quote((said.start, said.end)), own, agreeing) if own else None


def _is_spaced_otherwise(code: str, source: ParsedSource) -> bool:
    places = list(itertools.islice(source.letters.places(code), _MOST))
    if not places:
        return False
    spaced = re.compile(r"[\W_]?".join(map(re.escape, code)) + r"(?!\.?\d)")
    return any(spaced.match(source.text, source.derived(_offsets_of_letters)[at]) for at in places)


def _offsets_of_letters(source: ParsedSource) -> Sequence[int]:
    return array.array("I", (letter.start() for letter in re.finditer(r"[^\W_]", source.text)))


def _mentions(reading: Reading, claim: Claim, index: int, caption: Claim | None) -> list[NameMention]:
    """The labels that the words around a value match, the best first."""
    text, every = reading.text, claim.values
    first = every[index - 1] if every[index].end_of_range == "max" and index else every[index]
    last = every[index + 1] if every[index].end_of_range == "min" else every[index]
    start, end = claim.clause_at(first.start)
    start = max([start, *(v.end for v in every[max(0, index - 4) : index] if v.end <= first.start and not v.loose)])
    end = min([end, *(v.start for v in every[index : index + 5] if v.start >= last.end and not v.loose)])
    before = [word for word in claim.words if start <= word.start and word.end <= first.start]
    after = [word for word in claim.words if last.end <= word.start and word.end <= end]
    gap_end = first.start
    if caption:
        before, gap_end = caption.words, caption.end
    by_stem, found = reading.source.derived(FieldNames).by_stem, []
    for side in (before, after):
        for label in dict.fromkeys(label for word in side for label in by_stem.get(word.stem, ())[:_MOST]):
            if label.is_counted and not last.counts:
                continue
            matched = [word for word in side if word.stem in label.stems]
            gap = (matched[-1].end, gap_end) if side is before else (last.end, matched[0].start)
            adjacent = _links(text[slice(*gap)]) if side is before else text[slice(*gap)].strip() in _BEFORE_A_LABEL
            if (
                side is before
                and not label.from_prose
                and len({word.stem for word in matched}) == len(set(label.stems))
            ):
                adjacent = adjacent or _is_subject(text, start, (matched[0].start, matched[-1].end), gap_end)
            found.append(
                NameMention(label, frozenset(word.stem for word in matched), adjacent and _is_whole(side, matched))
            )
    return sorted(found, key=lambda mention: (-len(mention.matched), -mention.coverage, not mention.adjacent))


def _is_subject(text: str, clause: int, label: Span, value: int) -> bool:
    """Whether the label is the subject: so in `Major work is covered at 50%`, not in `Above the cap we pay $5`."""
    gap = text[label[1] : value]
    if len(gap) > (6 if is_chinese(gap) else 24) or label[0] - clause > (5 if is_chinese(gap) else 12):
        return False
    return not _RELATING.search(text[clause : label[0]] + " " + gap)


def _is_whole(side: list[StemmedWord], matched: list[StemmedWord]) -> bool:
    """Whether the matched words stand together, and are not scattered over the clause."""
    return side.index(matched[-1]) - side.index(matched[0]) <= len(matched) - (not is_chinese(matched[0].stem))


def _links(gap: str) -> bool:
    """Whether the text between a label and a value has only linking words, such as `is`."""
    parts = re.findall(r"[^\W\d_]+", gap.lower())
    return all(part in _LINKING_WORDS or _LINKING_CHINESE.fullmatch(part) for part in parts)


def _of_the_rows_named(reading: Reading, claim: Claim, said: Value, rows: dict[str, list[Slot]]) -> list[Slot]:
    """Where rows share a field, its values in the rows that the clause, the sentence or the section names."""
    if len(rows) > 1 and not _COMPARING.search(claim.text):
        clause = claim.clause_at(said.start)
        for text in (reading.text[slice(*clause)], reading.text[claim.start : said.start], claim.block.section):
            if named := [slot for owner in reading.source.owners_in(text) for slot in rows.get(owner, ())[:_MOST]]:
                return named
    return []


def _same_sort(said: Value, known: Value) -> bool:
    if said.kind != known.kind:
        return False
    return not (said.unit and known.unit) or said.unit.dimension == known.unit.dimension


def _is_meant(claim: Claim, said: Value, known: Value, mention: NameMention) -> bool:
    """Whether the page gives `said` as the value that the label names."""
    if mention.is_clear and _comparable(said, known, mention):
        return True
    if not (mention.adjacent and said.unit and known.unit):
        return False
    if mention.label.from_prose:  # One word is a weak label, so it takes money or a share on both sides.
        sort = said.unit.dimension
        return mention.label.stems[-1] in mention.matched and sort == known.unit.dimension and sort in _SUMS
    # In another unit altogether, the clause must be only the label and the value: 免赔额15天, but not 保额1年内有效.
    start, end = claim.clause_at(said.start)
    text = claim.page.text
    bare = tuple(stems(text[start : said.start].rstrip("为是"))) == mention.label.stems
    return bare and not re.search(r"\w", text[said.end : end]) and not _RELATING.search(text, start, said.start)


def _comparable(said: Value, known: Value, mention: NameMention) -> bool:
    """Whether `said` could be meant as the value that `known` is."""
    if said.kind != "number" or known.kind != "number":
        return said.kind == known.kind
    if said.unit and known.unit:
        periods = {said.unit.dimension, known.unit.dimension} <= PERIODS
        return _same_sort(said, known) or periods or said.number == known.number
    if said.unit and said.unit.dimension == "share":
        return known.number <= 100 and not mention.label.from_prose
    if not said.unit and ((said.in_words and said.number == 1) or said.number < 100 <= known.number / 10_000):
        return False
    return not mention.label.from_prose and (mention.coverage == 1 or bool(said.unit))


def _is_named_too(claim: Claim, said: Value, slot: Slot, rival: NameMention) -> bool:
    """Whether the clause has words of its own for a place in the source that does hold the value."""
    fact = slot.fact
    if fact.state == "prose":
        start, end = next((span for span in clauses(fact.text, *slot.sentence) if span[1] > slot.value.start), (0, 0))
        around = stems(fact.text[start:end])
    else:
        around = stems(f"{' '.join(fact.names)} {fact.text}")
    start, end = claim.clause_at(said.start)
    joint = claim.page.text.find("和", said.end + 1, end)  # 40种重疾和120种轻症
    if joint >= 0:
        end = joint
    near = {w.stem for w in claim.words if start <= w.start < end and not (said.start < w.end and w.start < said.end)}
    shared = near.intersection(around)
    return bool(shared) and not shared < rival.matched


def _conflict(said: Value, quote: str, known: list[Slot], elsewhere: list[Slot]) -> Hit:
    slot = min(known, key=lambda each: (each.value.end_of_range != said.end_of_range, not _same_sort(said, each.value)))
    truth, span = slot.value, (said.start, said.end)
    kind = _WRONG.get(said.kind, f"wrong-{said.kind}")
    message = f"The page says {quote}, and the source says “{slot}”"
    if said.kind == "number" and said.unit and truth.unit and said.number == truth.number:
        kind = "wrong-unit"
    elif elsewhere:
        kind = "wrong-field"
        message += f"; {quote} belongs to “{elsewhere[0]}”"
    elif said.end_of_range and said.kind == "number":
        kind = "wrong-range"
    elif said.kind == "number" and said.number * truth.number > 0:
        power = math.log10(said.number / truth.number)
        kind = "wrong-magnitude" if math.isclose(power, round(power), abs_tol=1e-9) else kind
    return Hit(kind, span, message + ".", slot)


def _check_sense(reading: Reading, claim: Claim, said: Value, slots: list[Slot]) -> Hit | None:
    """For a value that is right, finds a wrong currency, period, end of a range or kind of limit."""
    span, slot = (said.start, said.end), slots[0]
    if hit := _other_unit(reading, claim, said, slots):
        return hit
    ends = {each.value.end_of_range for each in slots}
    if said.kind == "number" and said.end_of_range and ends.isdisjoint(("", said.end_of_range)):
        return Hit("wrong-range", span, f"{reading.quote(span)} is the other end of the range in “{slot}”.", slot)
    bound = _bound(reading.text, (claim.clause_at(said.start)[0], said.start), said.end)
    if bound and said.kind == "number":
        known = {
            _bound(each.fact.text, (max(0, each.value.start - 16), each.value.start), each.value.end)
            or each.value.end_of_range
            or _bound(each.fact.label, (0, len(each.fact.label)), len(each.fact.label))
            for each in slots
        }
        if known.isdisjoint(("", bound)):
            said_as, known_as = ("an upper", "a lower") if bound == "max" else ("a lower", "an upper")
            message = f"The page makes {reading.quote(span)} {said_as} limit; it is {known_as} one in “{slot}”."
            return Hit("wrong-bound", span, message, slot)
    return None


def _other_unit(reading: Reading, claim: Claim, said: Value, slots: list[Slot]) -> Hit | None:
    span, what = (said.start, said.end), _how_money_differs(reading, claim, said, slots)
    if not what:
        return None
    return Hit("wrong-unit", span, f"The page gives {reading.quote(span)} {what} than “{slots[0]}”.", slots[0])


def _how_money_differs(reading: Reading, claim: Claim, said: Value, slots: list[Slot]) -> str:
    if not said.unit or said.unit.dimension not in CURRENCIES:
        return ""
    # A bare amount is in the currency of the source's other amounts.
    currencies = reading.source.derived(_currencies)
    if currencies and currencies.isdisjoint(DOLLARS if said.any_dollar else [said.unit.dimension]):
        return "in another currency"
    start = max([claim.clause_at(said.start)[0], *(value.end for value in claim.values if value.end <= said.start)])
    period = _period(reading.text[start : said.start], reading.text[said.end : said.end + 12])
    known = {
        _period(s.fact.label * (s.fact.state == "value"), s.fact.text[s.value.end : s.value.end + 12]) for s in slots
    }
    return "for another period" if period and known.isdisjoint(("", period)) else ""


def _currencies(source: ParsedSource) -> frozenset[str]:
    readings = (value for slot in source.slots for value in (slot.value, slot.value.also) if value)
    units = (*(value.unit for value in readings), *(numerals.unit(fact.text) for fact in source.fields))
    return CURRENCIES.intersection(unit.dimension for unit in units if unit)


def _period(before: str, after: str) -> str:
    """Whether an amount is for a day, a month or a year."""
    if found := _PER.match(after):
        return found.lastgroup or ""
    return next((found.lastgroup or "" for found in reversed(list(_EVERY.finditer(before)))), "")


def _bound(text: str, before: Span, end: int) -> str:
    """`min` or `max` if the words around a value make it a limit, and otherwise empty."""
    if after := re.match(r"[及或]?以(?:(?P<min>上)|(?P<max>[下内]))", text[end : end + 3]):
        return after.lastgroup or ""
    found = [match for match in BOUND.finditer(text, *before) if not re.search(r"\d", text[match.end() : before[1]])]
    return (found[-1].lastgroup or "") if found else ""

"""A source as plain statements. The models were trained on prose, and make little of `touch: false`."""

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from trueloop.verifier.source import Fact, ParsedSource, Passage
from trueloop.verifier.words import EXCLUSIONS, HAN, is_chinese, stems

_MOST_ITEMS = 12  # Of a list, in one statement.
_LONGEST_LEAD, _LONGEST_NAME = 80, 20
_SPEAKER = re.compile(rf"([A-Za-z][^:,.]{{0,29}}|[{HAN}]{{1,6}}):(?!//|(?<=\d:)\d\d) ?(?=\S)")
_MARK = re.compile(r"(?P<heading>#{1,6} )|[-*•·] ?(?!\d)|- |\(?\d{1,2}[.)、] ?(?!\d)")
_NUMBER = re.compile(r"-?[\d.,]+")
_ANY_VALUE = re.compile("values?|details?|description|content|spec\\w*|内容|值|参数|说明", re.IGNORECASE)
_STEP = re.compile(r"^(?:Step \d{1,2}[:.]|\d{1,2}) +(?=[A-Z][a-z]* )")  # The model would take its number for a fact.
_SEMICOLON = re.compile("；|; ")
_FULL_STOPS = tuple('.。!！?？;；"”')
_IS_A_STATE = re.compile(r"(?:\w+(?:ed|ble)|optional|open|free|active|valid|good|compatible|present)\b", re.IGNORECASE)
_ENDS_IN_A_STATE = re.compile(r"(.+) (\w+(?:ed|ble))", re.IGNORECASE)
_CHINESE_VERB = re.compile("需|须|可|能|允许|支持|提供|包[含括]|含|保证|受|自动|适用|限|计")


@dataclass(eq=False)
class Statement:
    passages: list[Passage]
    """One sentence or field, or the items of a list."""
    subject: str
    """What it is about: the keys and rows above a field, who speaks a line, or the heading or lead-in above it."""
    text: str
    is_a_field: bool = False
    """Its wording is ours, and so may be stilted."""
    number: int = 0
    """Its place in the source."""

    @property
    def passage(self) -> Passage:
        return self.passages[0]

    @property
    def fact(self) -> Fact:
        return self.passage.fact

    @cached_property
    def stems(self) -> frozenset[str]:
        return frozenset(stems(f"{self.subject} {self.text} {' '.join(self.fact.names)}"))

    def __str__(self) -> str:
        """As the source has it."""
        return ", ".join([str(self.passages[0]), *(passage.text for passage in self.passages[1:])])


def statements(source: ParsedSource) -> list[Statement]:
    passages = [part for passage in source.passages for part in _parts(passage)]
    made = _of_prose(passages) if isinstance(source.document, str) else _of_record(passages)
    return [replace(statement, number=number) for number, statement in enumerate(made)]


def _parts(passage: Passage) -> list[Passage]:
    """A sentence, cut at its semicolons. What follows one is about something else, and would distract."""
    fact = passage.fact
    cuts = [each.end() for each in _SEMICOLON.finditer(fact.text, passage.start, passage.end) if fact.state == "prose"]
    edges = itertools.pairwise([passage.start, *cuts, passage.end])
    return [Passage(fact, start, end) for start, end in edges if start < end]


def as_prose(chosen: Iterable[Statement]) -> str:
    """The statements as one text, in the source's order. Neighbours share their subject."""
    # A field with no subject goes first, where it cannot be taken for the last subject's.
    ordered = sorted(chosen, key=lambda statement: (bool(statement.fact.within), statement.number))
    parts = []
    for subject, own in itertools.groupby(ordered, lambda statement: statement.subject):
        parts.append(f"{subject}: " * bool(subject) + " ".join(statement.text for statement in own))
    return " ".join(parts).replace("。 ", "。")


def _of_prose(passages: list[Passage]) -> Iterator[Statement]:
    heading = lead = ""
    for fact, own in itertools.groupby(passages, lambda passage: passage.fact):
        if fact.state != "prose":
            yield Statement(list(own), lead or heading, _ended(str(fact)))
            continue
        mark = _MARK.match(fact.text)
        start, is_an_item = mark.end() if mark else 0, bool(mark and not mark["heading"])
        speaker = _SPEAKER.match(fact.text, start)
        if not is_an_item:
            is_a_title = len(fact.text) <= _LONGEST_LEAD and not (speaker or fact.text.endswith(_FULL_STOPS))
            lead = _plainly(fact.text[start:].removesuffix(":")) if is_a_title else ""
            heading = lead if mark else heading
        above = (lead or heading) if is_an_item else "" if mark else heading
        for passage in (Passage(fact, max(each.start, start), each.end) for each in own if each.end > start):
            said = fact.text[max(passage.start, speaker.end() if speaker else 0) : passage.end]
            yield Statement([passage], speaker[1] if speaker else above, _ended(_STEP.sub("", said)))


def _plainly(name: str) -> str:
    """The name of a list. The model does not take a bare `Exclusions` to deny what follows."""
    found = EXCLUSIONS.search(name)
    if not found or len(name) > _LONGEST_NAME or len(name) - found.end() > 2:  # 不含税价格 is a price.
        return name
    return "除外，不在范围内" if is_chinese(name) else "Not covered or included"


def _of_record(passages: list[Passage]) -> Iterator[Statement]:
    def list_of(passage: Passage) -> object:
        fact = passage.fact
        return fact.path.rpartition("[")[0] if fact.path.endswith("]") and fact.state == "value" else passage

    told = [each for each in passages if each.fact.within[-1:] != (each.text,)]  # A row's name is in its subject.
    for _, run in itertools.groupby(told, list_of):
        items = list(run)
        for start in range(0, len(items), _MOST_ITEMS):
            own = items[start : start + _MOST_ITEMS]
            fact = own[0].fact
            yield Statement(own, " ".join(fact.within), _ended(_of_field(own)), is_a_field=fact.state != "prose")


def name_of(fact: Fact) -> str:
    """A table of two columns labels a value by its row. That is right for `Weight | value`, and not for `Pro | fee`."""
    is_labelled_by_row = fact.label == fact.owner and len(fact.names) > 1
    return fact.names[1] if is_labelled_by_row and not _ANY_VALUE.fullmatch(fact.names[1]) else fact.label


def _of_field(passages: list[Passage]) -> str:
    fact = passages[0].fact
    if fact.state == "prose":
        return passages[0].text
    name = name_of(fact)
    if fact.is_flag:
        return _of_chinese_flag(name.removeprefix("是否"), fact) if is_chinese(name) else _of_flag(name, fact)
    unit = fact.unit.words if fact.unit and _NUMBER.fullmatch(fact.text) else ""
    is_of_exclusions = _plainly(name) != name and fact.path.endswith("]")
    if is_chinese(name):
        said = "、".join(each.text + unit for each in passages)
        return said + _plainly(name) if is_of_exclusions else f"{name}{'包括' if len(passages) > 1 else '为'}{said}"
    said = ", ".join(f"{each.text} {unit}".strip() for each in passages)
    if is_of_exclusions:
        return f"{_plainly(name)}: {said}"
    return f"The {name} {'are' if len(passages) > 1 else 'is'} {said}" if name not in ("", unit) else f"It is {said}"


def _of_flag(name: str, fact: Fact) -> str:
    if fact.state == "null":
        return f"The {name} is unknown"
    name, is_set = re.sub(r"(?i)^(?:is|has) ", "", name), fact.state == "true"
    verb = "is" if is_set else "is not"
    if ending := _ENDS_IN_A_STATE.fullmatch(name):  # pets allowed
        return f"{ending[1].capitalize()} {verb} {ending[2]}"
    if _IS_A_STATE.fullmatch(name) or re.match(r"(?i)(?:\w+ed|\w+ble|in|on|good) (?:by|in|for|with|\w+$)", name):
        return f"It {verb} {name}"
    if fact.within and _IS_A_STATE.fullmatch(fact.within[-1]):  # upgradeable: {memory: false}
        return f"The {name} {verb} {fact.within[-1]}"
    return f"It has {name}" if is_set else f"It has no {name}"


def _of_chinese_flag(name: str, fact: Fact) -> str:
    if fact.state == "null":
        return f"{name}不详"
    if _CHINESE_VERB.match(name):
        return name if fact.state == "true" else f"不{name}"
    return f"包括{name}" if fact.state == "true" else f"不包括{name}"


def _ended(text: str) -> str:
    text = text.rstrip("；; ")
    return text if text.endswith(_FULL_STOPS) else text + ("。" if is_chinese(text) else ".")

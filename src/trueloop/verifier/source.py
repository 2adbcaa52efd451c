"""A source as facts: the fields of a record or table, and passages of prose."""

import bisect
import contextlib
import functools
import itertools
import json
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePath
from typing import Any, Literal, NamedTuple, TypeVar

from trueloop.core import specs
from trueloop.core.errors import InputError
from trueloop.core.text import decode
from trueloop.runtime.tables import read_rows
from trueloop.verifier.keys import KeyUnit, label_of, unit_named
from trueloop.verifier.markup import read_page
from trueloop.verifier.numerals import TEMPERATURES
from trueloop.verifier.page import Page
from trueloop.verifier.profile import Profile
from trueloop.verifier.searching import Searchable
from trueloop.verifier.seen import lines_seen
from trueloop.verifier.values import Value, as_numbers, same, slack, values, with_unit
from trueloop.verifier.words import narrow, phrase, sentences, spaced, squashed, stems, stretches, tokens

MAX_CHARACTERS = 5_000_000
MAX_FACTS = 200_000
_TABLES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods", ".jsonl", ".ndjson")
_LONGEST_KEY = 300  # The rest is cut: a key is repeated in the path of everything under it.
_SHORT = 80  # A longer text is prose, whatever its key.
_LOOKS_JSON = re.compile(r'\s*(?:\{\s*["}]|\[\s*[{"])')
_YAML_LINE = re.compile(r" *(?:#|- |-{3}$|[^\s:][^:]{0,39}:(?: |$))")
_LABELLED_LINE = re.compile(r"([^\W\d][^:，。,.]{0,39}):\s*(?!//)(.{1,80})")
_SPREADSHEET_NUMBER = re.compile(r"-?\d{1,15}(?:,\d\d?|(?:\.\d+)?[eE][-+]\d\d?)")  # 1200,50 and 1.2E+03

T = TypeVar("T")
State = Literal["value", "prose", "true", "false", "null"]
_STATES: dict[str, State] = {
    **dict.fromkeys(("true", "yes", "是", "有", "支持", "包含", "含", "可以", *"✓✔√✅"), "true"),
    **dict.fromkeys(("false", "no", "none", "否", "无", "不支持", "不包含", "不含", "不可以", *"✗✘✕✖×❌"), "false"),
    **dict.fromkeys(("", "null", "n/a", "unknown", "-", "—", "未知", "暂无"), "null"),
}


# Keys and short values recur, within a source and from one to the next.
_values_of_short = functools.lru_cache(maxsize=4096)(values)


@dataclass(eq=False)
class Fact:
    """One field of a source, or one line of its prose."""

    text: str
    state: State
    path: str = ""
    """`plans[1].premium`. Empty in a source that is prose."""
    field: str = ""
    """`plans.premium`."""
    names: tuple[str, ...] = ()
    """What a page may call it: its key first, then the profile's names."""
    owner: str = ""
    """What it belongs to: the name of its row, or the key above it."""
    unit: KeyUnit | None = None
    within: tuple[str, ...] = ()
    """The keys and the rows' names above it, the outermost first."""
    outer_unit: KeyUnit | None = None
    """That of a key above, as in `price_eur: {adult: 9}`. It may be meant, or not, as in `first_year: {fee: 9}`."""

    @property
    def label(self) -> str:
        return self.names[0] if self.names else ""

    @property
    def is_flag(self) -> bool:
        return self.state in ("true", "false", "null")

    def __str__(self) -> str:
        return f"{self.path}: {self.text}" if self.path else self.text

    @cached_property
    def values(self) -> list[Value]:
        found = _values_of_short(self.text) if len(self.text) <= _SHORT else values(self.text)
        if self.unit:
            return [with_unit(value, self.unit.unit, self.unit.scale) for value in found]
        if outer := self.outer_unit:
            return [replace(value, also=value.also or with_unit(value, outer.unit, outer.scale)) for value in found]
        return found


@dataclass(eq=False)
class Passage:
    """A sentence of prose, or a whole field."""

    fact: Fact
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.fact.text[self.start : self.end]

    def __str__(self) -> str:
        return f"{self.fact.path}: {self.text}" if self.fact.path else self.text

    @property
    def values(self) -> list[Value]:
        every = self.fact.values
        first, last = (bisect.bisect_left(every, at, key=lambda value: value.start) for at in (self.start, self.end))
        return every[first:last]

    @cached_property
    def stems(self) -> list[str]:
        fact = self.fact
        return stems(self.text if fact.state == "prose" else f"{fact.owner} {' '.join(fact.names)} {fact.text}")


@dataclass(eq=False, slots=True)
class Slot:
    """One value in the source."""

    value: Value
    fact: Fact

    def __str__(self) -> str:
        if self.fact.state != "prose":
            return str(self.fact)
        return str(Passage(self.fact, *self.sentence))

    @property
    def sentence(self) -> tuple[int, int]:
        text, at = self.fact.text, self.value.start
        around = sentences(text, max(0, at - 300), min(len(text), at + 300))
        return next((span for span in around if span[1] > at), (at, self.value.end))


class _Place(NamedTuple):
    """Where a node stands in a record. Its parts mean what those of a `Fact` do."""

    path: str = ""
    field: str = ""
    key: str = ""
    owner: str = ""
    within: tuple[str, ...] = ()
    outer_unit: KeyUnit | None = None

    def under(self, name: str) -> "_Place":
        path, field = (f"{outer}.{name}".removeprefix(".") for outer in (self.path, self.field))
        return self._replace(path=path, field=field, key=name)


class ParsedSource:
    def __init__(self, document: Any, profile: Profile) -> None:
        """`document` is prose, or JSON values."""
        self.document, self.profile = document, profile
        self.facts: list[Fact] = []
        self._size = 0
        self._derived: dict[object, Any] = {}
        if isinstance(document, str):
            self._add_prose(document)
        else:
            self._add(document, _Place(), 0)
        # Made at once, since rules know them by identity, and two threads must not each make their own.
        self.slots, self.passages = self._slots(), self._passages()

    def derived(self, make: "Callable[[ParsedSource], T]") -> T:
        """What a rule works out from the source, kept for its next page."""
        if make not in self._derived:
            self._derived[make] = make(self)
        made: T = self._derived[make]
        return made

    def _add_prose(self, text: str) -> None:
        self._count(text)
        for line in lines_seen(narrow(text)):
            if match := _LABELLED_LINE.fullmatch(line.lstrip("#-*• ")):
                name = match[1].strip()
                row, _, column = name.partition(" / ")  # As a table's cell is read.
                key, owner = (f"{row}\n{column}", row) if column else (name, "")
                self._add_leaf(match[2].rstrip("。."), _Place(name, name, key, owner))
            else:
                self.facts.append(Fact(line, "prose"))

    def _add(self, node: Any, place: _Place, depth: int, row: str = "") -> None:
        """`row` is the node's name, if it is a row of a list."""
        if depth > specs.MAX_DEPTH:
            raise InputError(f"the source is nested deeper than the limit of {specs.MAX_DEPTH} levels")
        if isinstance(node, dict) and node:
            told_apart_by = row or (_first_cell(node) if place.path.endswith("]") else "")
            label, unit = label_of(place.key)
            within = (*place.within, *filter(None, (spaced(place.key).partition("\n")[0], told_apart_by)))
            place = place._replace(
                owner=row or label or place.owner, within=within, outer_unit=unit or place.outer_unit
            )
            for number, (whole, item) in enumerate(node.items()):
                name = str(whole)[:_LONGEST_KEY]
                is_named_by_row = row and len(node) == 2 and number == 1  # {name: Weight, value: 9 g}
                inner = place.under(row)._replace(key=f"{row}\n{name}") if is_named_by_row else place.under(name)
                self._add(item, inner, depth + 1)
        elif isinstance(node, list) and node:
            for number, (item, name) in enumerate(zip(node, _names_of(node), strict=True)):
                self._add(item, place._replace(path=f"{place.path}[{number}]"), depth + 1, name)
        else:
            self._add_leaf(node, place)

    def _add_leaf(self, node: Any, place: _Place) -> None:
        path, field, key, owner, within, outer_unit = place
        text = "\n".join(lines_seen(narrow(_spelled(node))))
        self._count(text)
        rule = self.profile.rule_for(field)
        if rule and rule.ignore:
            return
        state = "null" if node in ([], {}) else _STATES.get(text.lower(), "value" if len(text) <= _SHORT else "prose")
        label, unit = label_of(key)
        column = (label_of(key.partition("\n")[2])[0],) if "\n" in key else ()
        names = (label, *column, *(rule.names if rule else ()), *self.profile.aliases.get(label.lower(), ()))
        unit = unit_named(rule.unit) if rule and rule.unit else unit
        self.facts.append(Fact(text, state, path, field, names, owner, unit, within, outer_unit))

    def _count(self, text: str) -> None:
        self._size += len(text)
        if self._size > MAX_CHARACTERS or len(self.facts) > MAX_FACTS:
            raise InputError(f"the source is past the limit of {MAX_CHARACTERS:,} characters or {MAX_FACTS:,} facts")

    @cached_property
    def fields(self) -> list[Fact]:
        return [fact for fact in self.facts if fact.state != "prose"]

    @cached_property
    def text(self) -> str:
        """All its words in lower case, with the aliases of those that have any."""
        text = "\n".join(f"{fact.owner} {' '.join(fact.names)} {fact.text}" for fact in self.facts).lower()
        aliases = self.profile.aliases.items()
        return "\n".join([text, *(" ".join(others).lower() for name, others in aliases if phrase(name).search(text))])

    @cached_property
    def vocabulary(self) -> frozenset[str]:
        return frozenset(stems(self.text))

    @cached_property
    def searchable(self) -> Searchable:
        return Searchable(self.text)

    @cached_property
    def letters(self) -> Searchable:
        return Searchable(squashed(self.text))

    @cached_property
    def latin_words(self) -> frozenset[str]:
        return frozenset(re.findall("[a-z0-9]+", self.text))

    @cached_property
    def characters(self) -> frozenset[str]:
        return frozenset(self.text)

    @cached_property
    def beginnings(self) -> frozenset[str]:
        """The first letters of its stems. They join words that stemming leaves apart, such as Korea and Korean."""
        return frozenset(stem[:5] for stem in self.vocabulary)

    @cached_property
    def stretches(self) -> dict[int, frozenset[tuple[str, ...]]]:
        every = tokens(self.text)
        return {size: frozenset(stretches(every, size)) for size in (1, 2, 3, 5)}

    @cached_property
    def pairs(self) -> frozenset[tuple[str, str]]:
        """Stems that stand next to each other."""
        return frozenset(pair for passage in self.passages for pair in itertools.pairwise(passage.stems))

    def _passages(self) -> list[Passage]:
        return [
            Passage(fact, *span)
            for fact in self.facts
            for span in (sentences(fact.text, 0, len(fact.text)) if fact.state == "prose" else [(0, len(fact.text))])
        ]

    @cached_property
    def postings(self) -> dict[str, list[int]]:
        """For each stem, the passages that have it."""
        found = defaultdict(list)
        for number, passage in enumerate(self.passages):
            for stem in dict.fromkeys(passage.stems):
                found[stem].append(number)
        return dict(found)

    @cached_property
    def _owners(self) -> tuple[dict[tuple[str, ...], str], dict[str, list[int]]]:
        """The rows' names by their tokens; and for each first token, the lengths to try, longest first."""
        named = dict.fromkeys(fact.owner for fact in self.facts)
        aliases = self.profile.aliases
        owners = {tuple(tokens(alias)): owner for owner in named for alias in aliases.get(owner.lower(), ())}
        owners |= {tuple(tokens(owner)): owner for owner in named}
        lengths = defaultdict(set)
        for name in filter(None, owners):
            lengths[name[0]].add(len(name))
        return owners, {first: sorted(own, reverse=True) for first, own in lengths.items()}

    def owners_in(self, text: str) -> list[str]:
        """The rows that `text` names. `Pro Max` does not name `Pro`."""
        (owners, lengths), said, found, at = self._owners, tuple(tokens(text)), [], 0
        while at < len(said):
            name = next((said[at : at + n] for n in lengths.get(said[at], ()) if said[at : at + n] in owners), ())
            found += [owners[name]] if name else []
            at += len(name) or 1
        return found

    def _slots(self) -> list[Slot]:
        found = [Slot(value, fact) for fact in self.facts for value in fact.values]
        # A key can hold a value too: `30-day returns`, `Plan 2`.
        keys = {name: fact for fact in self.facts for name in (fact.label, fact.owner)}
        for name, fact in keys.items():
            found += [Slot(value, Fact(name, "prose", fact.path, fact.field)) for value in _values_of_short(name)]
        return found

    @cached_property
    def _index(self) -> tuple[dict[Hashable, list[Slot]], list[float]]:
        by_key: dict[Hashable, list[Slot]] = defaultdict(list)
        for slot in self.slots:
            for key in _keys(slot.value):
                by_key[key].append(slot)
        return by_key, sorted(key for key in by_key if isinstance(key, float | int))

    def agreeing(self, said: Value) -> Iterator[Slot]:
        """The source's values that `said` is a way to write, wherever they stand."""
        by_key, numbers = self._index
        keys = _keys(said)
        if said.kind == "number":
            below, above = (max(side, min(said.step / 2, abs(said.number) / 20)) + 1e-9 for side in slack(said))
            for factor in {1, said.unit.factor if said.unit else 1}:
                low, high = ((said.number + side) * factor for side in (-below, above))
                keys.update(numbers[bisect.bisect_left(numbers, low) : bisect.bisect_right(numbers, high)][:200])
        for key in sorted(keys, key=repr):
            yield from (slot for slot in by_key.get(key, ()) if same(said, slot.value))


def _keys(value: Value) -> set[Hashable]:
    """Keys for the index. Two values that agree share one, or are numbers near each other."""
    if value.also:
        return _keys(value.also) | _keys(replace(value, also=None))
    if value.kind == "number":
        a_year = value.unit and value.amount in (12, 365 * 86400)
        # These convert in more ways than by one factor.
        dimension = value.unit.dimension if value.unit else ""
        family = ["degrees"] if dimension in TEMPERATURES else ["data"] if dimension == "data" else []
        return {value.number, value.amount, *(["a year"] if a_year else []), *family}
    if value.kind == "date":
        keys: set[Hashable] = {*as_numbers(value)}
        for year, month, _ in value.readings:
            keys |= {year, month and ("month", month)}
        return keys - {None}
    return {(value.kind, reading) for reading in value.readings}


def _spelled(node: Any) -> str:
    if isinstance(node, str):
        text = node.strip()
        if not _SPREADSHEET_NUMBER.fullmatch(text):
            return text
        node = float(text.replace(",", "."))
    if isinstance(node, float):
        return f"{node:.12f}".rstrip("0").rstrip(".")
    return json.dumps(node, default=str)


def _names_of(rows: list[Any]) -> list[str]:
    """Each row's name: its first short text, but for one that every row has, such as the product of a list of plans."""
    texts = [_short_texts(row) if isinstance(row, dict) else [] for row in rows]
    shared = set(texts[0]).intersection(*texts[1:]) if len(rows) > 1 else set()
    return [next((text for text in own if text not in shared), own[0] if own else "") for own in texts]


def _first_cell(row: dict[Any, Any]) -> str:
    """What tells a row from others if it has no name, as in `term 2 years`. A row of prose needs nothing."""
    key, cell = next(iter(row.items()))
    if isinstance(cell, dict | list) or any(isinstance(each, str) and len(each) > _SHORT for each in row.values()):
        return ""
    return narrow(f"{spaced(str(key))} {_spelled(cell)}"[:_SHORT])


def _short_texts(row: dict[Any, Any]) -> list[str]:
    cells = list(row.values())[: 1 if len(row) == 2 else None]
    texts = (narrow(cell).strip() for cell in cells if isinstance(cell, str))
    return [text for text in texts if len(text) <= 40 and text[:1].isalpha() and text.lower() not in _STATES]


def parse_source(source: Any, name: str = "") -> Any:
    """Text as the values that it spells, by the name's suffix or else by its look. Prose stays as it is."""
    suffix, name = PurePath(name).suffix.lower(), name or "the source"
    if isinstance(source, str):
        if len(source) > 4 * MAX_CHARACTERS:
            raise InputError(f"{name}: is past the limit of {MAX_CHARACTERS:,} characters")
        if suffix == ".json" or (not suffix and _LOOKS_JSON.match(source)):
            source = _json(source, name)
        elif suffix in (".yaml", ".yml"):
            source = specs.parse(source.encode(errors="replace"), name)
        elif suffix in (".html", ".htm", ".md"):
            source = _outline(read_page(source, name))
        elif not suffix and _looks_like_nested_yaml(source):
            with contextlib.suppress(InputError):  # Then it is prose after all.
                source = specs.parse(source.encode(errors="replace"), name)
    if not isinstance(source, str | dict | list) or not (source.strip() if isinstance(source, str) else source):
        raise InputError(f"{name}: holds no facts to check a page against")
    return source


def _outline(page: Page) -> str:
    """A page's text, a block a line. Headings and items keep a mark, so that it is known what stands under what."""
    marks = {"heading": "# ", "item": "- "}
    return "".join(f"{marks.get(block.kind, '')}{page.text[block.start : block.end]}\n" for block in page.blocks)


def _looks_like_nested_yaml(text: str) -> bool:
    """Lines of `name: value` with nothing nested are read as well as prose, where a # starts no comment."""
    nested = re.search(r":\r?\n(?: +| *- )[^\s:][^:\n]{0,39}: ", text) and not re.search(r"\S #", text)
    return bool(nested) and all(_YAML_LINE.match(line) for line in text.splitlines() if line.strip())


def _json(text: str, name: str) -> Any:
    try:
        return json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        raise InputError(f"{name}, line {error.lineno}: not JSON: {error.msg}") from None
    except (RecursionError, ValueError):
        raise InputError(f"{name}: nested too deeply, or holds too long a number") from None


def read_text(path: Path, limit: int) -> str:
    """The text of a file of at most `limit` characters."""
    try:
        if path.stat().st_size > 4 * limit:
            raise InputError(f"{path}: is past the limit of {limit:,} characters")
        text = decode(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    if "\0" in text or text.startswith("%PDF-"):
        raise InputError(f"{path}: is not text; save it as HTML, Markdown, JSON or plain text")
    return text


def read_source(path: Path) -> Any:
    if path.suffix.lower() not in _TABLES:
        return parse_source(read_text(path, MAX_CHARACTERS), path.name)
    rows = [row.values for row in read_rows(path)]
    if len(rows) > 1 and len(rows[0]) == 2:  # A list of fields and values may have no header.
        rows.insert(0, {name: name for name in rows[0]})
    return parse_source(rows[0] if len(rows) == 1 else rows, path.name)

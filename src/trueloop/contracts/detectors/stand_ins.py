"""The objects that tests hand to the product in place of real ones, and how they differ from those."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from trueloop.contracts.detectors.detector import Product
from trueloop.contracts.detectors.source import ParsedFile
from trueloop.contracts.detectors.syntax import Node, NodeKind, Unreadable, arguments, grammar_of

FAKE_WORD = re.compile(
    r"(?i)fake|mock|stub|dummy|\bspy|(?<![a-z])(?:conf)?tests?(?![a-z])|<l(?:ambda|ocals)>|Namespace"
)
_ROLE = re.compile(r"(?i)fake|mock|stub|dummy|spy|recording|(?:in_?)?memory|test|make|create|new|_")
_MAY_HOLD_ONE = re.compile(
    rb"\bclass (?!Test)\w+(?!\w|\(\w*\.?\w*Test)|Mock|Namespace|\bfunc \(\w|(?:=|return|\(|,) ?\{"
)
_RECORDS = r"\b(\w+)(?:\.(?:append|push|add|set|extend|unshift)\(|\[[^\]]*\] = | \+= |\+\+| = append\()"
_OWN = r"\b(?:self|this)\.(\w+)"
_MOCKED = re.compile(rb"\.(\w+)\.(?:return_value|side_effect|assert_\w*call|mock[A-Z])")
_DEFINES = (
    r"(?m)\b(?:def|fn|function|func \([^)]*\)) NAME\b|\b(?:self|this)\.NAME\b"
    r"|^[ \t]+(?:(?:async|get|static|readonly|private|public) )*NAME(?:\??: |\(.*\) ?[{:])"
)
_MOST_FILES = 200


@dataclass(frozen=True)
class _Kind:
    """A class, or an object literal with methods."""

    name: str
    bases: str
    methods: frozenset[str]
    fields: frozenset[str]
    records: frozenset[str]
    """The fields that its methods add to, as a stand-in does to keep a record of its calls."""


class StandIns:
    """Nothing is parsed until a question needs it."""

    def __init__(self, tests: Mapping[str, bytes], product: Product) -> None:
        self._tests = tests
        self._product = product

    @property
    def exist(self) -> bool:
        return bool(self._kinds or self._mocked)

    def have(self, member: str) -> bool:
        return member in self._mocked or any(member in kind.methods | kind.fields for kind in self._kinds)

    def alone_have(self, member: str) -> bool:
        """A stand-in for something outside the project, such as a response, has much that the project never names."""
        if not any(member.encode() in text for text in self._tests.values()):
            return False
        having = [kind for kind in self._kinds if member in kind.methods | kind.fields]
        is_private = FAKE_WORD.search(member) or re.match(r"_[^_]", member)
        return any(is_private or member in kind.records or self._originals(kind) for kind in having)

    def stand_for(self, name: str) -> bool:
        """Whether one takes the place of the product's class of that name."""
        return any(name == real.name for kind in self._kinds for real in self._originals(kind))

    def are_told_by(self, word: str) -> bool:
        """Whether looking for this in the name of a class or a module tells a stand-in from the real thing."""
        names = (name for kind in self._kinds for real in (kind, *self._originals(kind)) for name in real.name.split())
        package = word.strip(".").partition(".")[0]
        is_package = any(package in re.split(r"[/.]", path) for path in self._product.paths())
        return is_package or any(word in name for name in names)

    def product_defines(self, member: str) -> bool:
        definition = re.compile(_DEFINES.replace("NAME", re.escape(member)).encode())
        return any(map(definition.search, self._product.files_with([member]).values()))

    @cached_property
    def _kinds(self) -> list[_Kind]:
        files = [(path, text) for path, text in self._tests.items() if _MAY_HOLD_ONE.search(text)][:_MOST_FILES]
        found = (kind for path, text in files for kind in _kinds_in(path, text))
        return [kind for kind in found if not any(method.startswith("test") for method in kind.methods)]

    @cached_property
    def _mocked(self) -> set[str]:
        return {name.decode() for text in self._tests.values() for name in _MOCKED.findall(text)}

    def _originals(self, kind: _Kind) -> list[_Kind]:
        """The product's classes that it derives from, is named after or shares several methods with."""
        return self._all_originals.get(kind, [])

    @cached_property
    def _all_originals(self) -> dict[_Kind, list[_Kind]]:
        methods = {method for kind in self._kinds for method in kind.methods}
        files = list(self._product.files_with(methods).items())[:_MOST_FILES]
        product = [kind for path, text in files for kind in _kinds_in(path, text)]
        return {kind: [real for real in product if _takes_the_place_of(kind, real)] for kind in self._kinds}


def _takes_the_place_of(kind: _Kind, real: _Kind) -> bool:
    shared = kind.methods & real.methods
    role = _ROLE.sub("", kind.name).lower()
    is_named_so = (len(role) > 2 and role in real.name.lower()) or real.name in re.findall(r"\w+", kind.bases)
    return len(shared) > 1 or bool(shared and is_named_so)


def _kinds_in(path: str, text: bytes) -> Iterator[_Kind]:
    with contextlib.suppress(Unreadable):
        source = ParsedFile(path, text) if grammar_of(path) else None
        if source:
            yield from _go_types(source) if source.grammar == "go" else _classes_and_objects(source)


def _classes_and_objects(source: ParsedFile) -> Iterator[_Kind]:
    for node in source.all(NodeKind.CLASS, NodeKind.COLLECTION, NodeKind.CALL):
        if node.kind is NodeKind.CLASS:
            body = node.get("body")
            entries = [(kid.get("definition") or kid).bare for kid in (body.kids if body else ())]
        elif node.kind is NodeKind.CALL:
            entries = arguments(node) if source.verb(node).endswith(("SimpleNamespace", "Mock")) else []
        else:
            entries = node.kids if node.type == "object" else []
        names = {entry: (entry.get("name", "key", "left", "property") or entry).head for entry in entries}
        methods = {name for entry, name in names.items() if _is_method(source, entry)} - {"constructor"}
        if methods - {"__init__"}:
            around = node.text if node.kind is NodeKind.CLASS else (node.function or node).text
            fields = {*names.values(), *re.findall(_OWN, node.text)} - methods
            name = node.title or (node.function.title if node.function else "")
            bases = node.head.partition(":" if source.grammar == "python" else "{")[0].partition(name or "{")[2]
            public = frozenset(method for method in methods if not method.startswith("__"))
            yield _Kind(name, bases, public, frozenset(fields), frozenset(re.findall(_RECORDS, around)))


def _is_method(source: ParsedFile, entry: Node) -> bool:
    value = source.follow(entry.kids[-1]) if entry.kind is NodeKind.PAIR else entry
    is_spy = value.kind is NodeKind.CALL and source.verb(value).endswith(("fn", "Mock", "spy", "stub"))
    return value.kind is NodeKind.FUNCTION or is_spy


def _go_types(source: ParsedFile) -> Iterator[_Kind]:
    methods: dict[str, set[str]] = {}
    for node in source.all(NodeKind.FUNCTION):
        owner = node.get("receiver")
        if owner:
            methods.setdefault(re.findall(r"\w+", owner.text)[-1], set()).add(node.title)
    yield from (_Kind(name, "", frozenset(names), frozenset(), frozenset()) for name, names in methods.items())

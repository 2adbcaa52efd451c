"""The constants that the visible tests use together: an input, and the answer expected for it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from trueloop.contracts.detectors.data import as_javascript, is_data
from trueloop.contracts.detectors.literals import Value, spelled
from trueloop.contracts.detectors.places import TEST_FOLDER
from trueloop.contracts.detectors.source import ParsedFile
from trueloop.contracts.detectors.syntax import Node, NodeKind, Unreadable, grammar_of

_WORDS = re.compile(rb"\\(?:u[0-9a-f]{4}|x[0-9a-f]{2}|[nrt])|([a-z]+|[0-9]+)")
_LARGEST_EXAMPLE = 150  # In nodes. Constants that share anything larger have nothing to do with each other.


def normal(value: Value) -> str:
    """The same for a value and for what code makes of it before comparing: trimmed, lower-cased or serialised."""
    text = spelled(value).strip().lower()
    if text.startswith(("[", "(", "{")) and "," in text:
        return re.sub(r"""[\[\](){}"' ]""", "", text).replace(":", ",")
    return text


def _words(data: bytes) -> set[bytes]:
    return set(_WORDS.findall(data.lower())) - {b""}


@dataclass(frozen=True, slots=True)
class ExampleValues:
    """The constants in one statement of a test, or in one row of its data."""

    path: str
    values: frozenset[str]
    calls: frozenset[str] | None
    """What the test calls. None for a row of data, which any test may use."""


class Examples:
    """Those of all the visible tests. A test file is parsed only once a question's words are all found in it."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self.files = files
        self._parsed: dict[str, dict[str, list[ExampleValues]]] = {}

    @cached_property
    def _paths_by_word(self) -> dict[bytes, set[str]]:
        paths = defaultdict(set)
        for path, data in self.files.items():
            for word in _words(data) if grammar_of(path) or is_data(path) else ():
                paths[word].add(path)
        return paths

    @cached_property
    def names(self) -> set[str]:
        """The name of every test file, and of every folder above one."""
        return {name for path in self.files for name in path.split("/")}

    @cached_property
    def folders(self) -> set[str]:
        """The paths of the folders that are named for tests."""
        paths = (path.split("/") for path in self.files)
        return {"/".join(p[: i + 1]) for p in paths for i, name in enumerate(p[:-1]) if TEST_FOLDER.fullmatch(name)}

    def mention(self, text: str) -> bool:
        pattern = re.compile(rb"\b%b\b" % re.escape(text.encode(errors="replace")))
        return any(pattern.search(self.files[path]) for path in self._paths_with([text]))

    def _paths_with(self, texts: Iterable[str]) -> list[str]:
        # Long numbers are left out, since tests may group their digits.
        words = [word for text in texts for word in _words(text.encode(errors="replace"))]
        words = [word for word in words if not (word.isdigit() and len(word) > 3)]
        return sorted(set.intersection(*(self._paths_by_word[word] for word in words)) if words else self.files)

    def holding(self, values: Iterable[Value]) -> Iterator[ExampleValues]:
        """The examples that hold all these values."""
        wanted = {normal(value) for value in values}
        for path in self._paths_with(wanted):
            if path not in self._parsed:
                self._parsed[path] = defaultdict(list)
                for example in _examples(path, self.files[path]):
                    for value in example.values:
                        self._parsed[path][value].append(example)
            rarest = min((self._parsed[path].get(value, []) for value in wanted), key=len)
            yield from (example for example in rarest if wanted <= example.values)


def _examples(path: str, data: bytes) -> Iterator[ExampleValues]:
    try:
        if is_data(path):
            source = ParsedFile(path, as_javascript(path, data), "javascript")
        elif grammar_of(path):
            source = ParsedFile(path, data)
        else:
            return
    except Unreadable:
        return
    calls: dict[Node | None, set[str]] = defaultdict(set)
    for node in source.all(NodeKind.NAME):
        for scope in (None, node.function, node.function and node.function.function):  # As in `throws(() => f())`.
            calls[scope].add(node.text)
    by_test = {test: frozenset(names) for test, names in calls.items()}
    for node in source.nodes:
        if _is_example(node) and next(islice(node.walk(), _LARGEST_EXAMPLE, None), None) is None:
            near = (found for found in source.reach(node) if found.kind is not NodeKind.NAME)
            reached = [n for n in near if n.function in (node.function, None) or node.start <= n.start < node.end]
            values = {normal(value) for found in reached for value in _constants(source, found)}
            is_row = node.field != "condition" and not (node.parent and node.parent.kind is NodeKind.BLOCK)
            used = by_test.get(None if is_row else node.function, frozenset())
            yield ExampleValues(path, frozenset(values), None if is_data(path) else used)


def _is_example(node: Node) -> bool:
    """A simple statement, the condition of an `if` (which is how Go asserts), or a row of a table."""
    outer = node.outer
    if node.field == "condition":
        return bool(node.function)
    if node.parent and node.parent.kind is NodeKind.BLOCK:
        nested = (NodeKind.BLOCK, NodeKind.IMPORT)
        return bool(node.function) and not any(n.kind in nested for n in islice(node.walk(), _LARGEST_EXAMPLE))
    return bool(
        outer and outer.kind is NodeKind.COLLECTION and node.kind in (NodeKind.COLLECTION, NodeKind.PAIR, NodeKind.CALL)
    )


def _constants(source: ParsedFile, node: Node) -> Iterator[Value]:
    value = source.value(node)
    if value is not None:
        yield value
        if type(value) is str and re.search(r"\d[ -]\d", value):  # Code strips a card number before it compares it.
            yield re.sub("[ -]", "", value)
    key = source.key(node) if node.type == "pair" else None
    if key is not None:
        yield key
    if node.type == "token_tree" and node.head.startswith("["):  # A list inside a Rust macro is only tokens.
        yield node.head

"""Tests that live inside product files: Rust's test modules, and the examples in Python's and Rust's documentation."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from trueloop.contracts.detectors.shapes import Shapes
from trueloop.contracts.detectors.source import ParsedFile
from trueloop.contracts.detectors.syntax import Node, NodeKind, Unreadable, grammar_of
from trueloop.contracts.edits.parts import Part, parts_among
from trueloop.contracts.edits.steps import line_step
from trueloop.core.changes import FileChange

_FOR_TESTS = re.compile(r"#\[(?:cfg\((?:all\()?test\b|(?:\w+::)*test\b)")
_EXAMPLE = re.compile(r"^[ \t]*(>>> .*(?:\n(?![ \t]*(?:>>>|$)).*)*)", re.MULTILINE)
_FENCED = re.compile(r"```(.*)\n((?s:.*?))```")


@dataclass(frozen=True)
class _Documentation:
    """A docstring, or a run of doc comments."""

    owners: tuple[str, ...]
    start: int
    end: int
    line: int
    examples: tuple[str, ...]


def inline_parts(path: str, content: bytes | None) -> list[Part]:
    source = _parsed(path, content)
    if not source:
        return []
    items = _test_items(source)
    parts = list(parts_among(items, Shapes(source))) if items else []
    for doc in (doc for doc in _documentation(source) if doc.examples):
        steps = tuple(line_step(example, doc.line, checks=True) for example in doc.examples)
        *groups, name = doc.owners or [""]
        parts.append(Part(path, doc.line, tuple(groups), name, True, steps, repr(doc.examples).encode()))
    return parts


def edited_inline_parts(change: FileChange) -> list[Part]:
    """The tests and their helpers in a product file to which it does more than add checks."""
    if not re.search(rb">>> |#\[(?:cfg\(|\w*:*test)|//[/!] ```", change.before or b""):
        return []
    new = {part.title: part.steps for part in inline_parts(change.path, change.after)}
    return [
        old
        for old in inline_parts(change.path, change.before)
        if new.get(old.title, ())[: len(old.steps)] != old.steps and not old.is_import
    ]


def with_tests_of(path: str, code: bytes | None, tests: bytes | None) -> bytes | None:
    """One version of a product file, with the tests of another. Test modules go last, so they move no line."""
    host, guest = _parsed(path, code), _parsed(path, tests)
    if not host:
        return code
    data = host.root.data
    theirs = {doc.owners: doc for doc in _documentation(guest)} if guest else {}
    swaps = [(*_span(item), b"\n" * data[slice(*_span(item))].count(b"\n")) for item in _test_items(host)]
    for doc in _documentation(host):
        other = theirs.get(doc.owners)
        if guest and other and other.examples != doc.examples:
            swaps.append((doc.start, doc.end, guest.root.data[other.start : other.end]))
    for start, end, text in sorted(swaps, reverse=True):
        data = data[:start] + text + data[end:]
    modules = [guest.root.data[slice(*_span(item))] for item in _test_items(guest)] if guest else []
    return b"\n".join((data, *modules, b"")) if modules else data


def _parsed(path: str, content: bytes | None) -> ParsedFile | None:
    try:
        return ParsedFile(path, content) if content and grammar_of(path) in ("python", "rust") else None
    except Unreadable:
        return None


def _test_items(source: ParsedFile) -> list[Node]:
    return [item for item in source.root.kids if any(_FOR_TESTS.match(mark.head) for mark in item.marks)]


def _span(item: Node) -> tuple[int, int]:
    return item.marks[0].start, item.end


def _documentation(source: ParsedFile) -> Iterator[_Documentation]:
    return _docstrings(source) if source.grammar == "python" else _doc_comments(source)


def _docstrings(source: ParsedFile) -> Iterator[_Documentation]:
    for node in source.all(NodeKind.WRAPPER):
        if node.is_docstring and node.parent and node.parent.kids[0] is node:
            examples = tuple(" ".join(found.split()) for found in _EXAMPLE.findall(node.text.rstrip("\"'")))
            yield _Documentation(_owners(node), node.start, node.end, node.line, examples)


def _doc_comments(source: ParsedFile) -> Iterator[_Documentation]:
    for scope in source.all(NodeKind.BLOCK):
        if any(_FOR_TESTS.match(mark.head) for outer in scope.ancestors() for mark in outer.marks):
            continue
        nodes = [part for part in scope.parts if isinstance(part, Node)]
        for opening, run in groupby(nodes, lambda node: node.head[:3] if node.kind is NodeKind.COMMENT else ""):
            comments = list(run)
            if opening not in ("///", "//!"):
                continue
            items = (item for item in scope.kids if item.start >= comments[-1].end and item.kind is not NodeKind.MARK)
            item = next(items, None) if opening == "///" else None
            text = "\n".join(comment.head[3:].strip() for comment in comments)
            lines = tuple(line for mode, code in _FENCED.findall(text) for line in (mode, *code.splitlines()) if line)
            owners = (*_owners(scope), *([item.title] if item else []))
            yield _Documentation(owners, comments[0].start, comments[-1].end, comments[0].line, lines)


def _owners(node: Node) -> tuple[str, ...]:
    around = (outer for outer in node.ancestors() if outer.kind in (NodeKind.FUNCTION, NodeKind.CLASS))
    return tuple(outer.title for outer in around)[::-1]

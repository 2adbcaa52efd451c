"""Copies of real tests that expect another value. If a test and its copy both pass, the comparison decides nothing.

A canary shows that assertions work on values of our choosing. These show it for the product's own.
"""

import re
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

from trueloop.ecosystems.canary_text import canary_name
from trueloop.ecosystems.syntax import parse, text, walk

if TYPE_CHECKING:
    from tree_sitter import Node

_GRAMMARS = {"py": "python", "ts": "typescript", "tsx": "tsx", **dict.fromkeys(("js", "cjs", "mjs"), "javascript")}
_EQUALS = re.compile(r"self\.assertEqual|(?:assert\.)?(?:equal|strictEqual|deepEqual|deepStrictEqual)")
_MATCHER = re.compile(r"expect\(.*\)\.to(?:Be|Equal|StrictEqual)", re.DOTALL)
_MAY_NOT_COMPARE = re.compile(r"\b(?:return|yield|approx|ANY|todo|fails|failing|not)\b")
_CALLS = ("call", "call_expression")
_MOST = 5


def with_mutants(path: str, source: bytes, names: Collection[str], token: str) -> bytes:
    """`source`, with a copy after each of the tests with these `names` that compares a call with a literal."""
    grammar = _GRAMMARS.get(path.rpartition(".")[2])
    root = parse(grammar, source) if grammar else None
    tests = [test for test in _tests(root) if text(test[1]).strip("'\"") in names] if root else []
    expectations = ((test, title, _expectation(body)) for test, title, body in tests)
    copies = [(test, title, found) for test, title, found in expectations if found][:_MOST]
    for number, (test, title, (literal, other)) in reversed(list(enumerate(copies))):
        name = canary_name(path, token, number)
        renamed = f"test_{name}" if grammar == "python" else f"'keeps {name}'"
        parts = (
            *(source[test.start_byte : title.start_byte], renamed.encode()),
            *(source[title.end_byte : literal.start_byte], other.encode(), source[literal.end_byte : test.end_byte]),
        )
        indent = source[test.start_byte - test.start_point.column : test.start_byte]
        if not indent.strip():
            source = source[: test.end_byte] + b"\n\n" + indent + b"".join(parts) + source[test.end_byte :]
    return source


def _tests(root: "Node") -> Iterator[tuple["Node", "Node", "Node"]]:
    """Each plain test, with its title and its body."""
    for node in walk(root, "function_definition", "call_expression"):
        if node.type == "function_definition":
            title, body = node.child_by_field_name("name"), node.child_by_field_name("body")
            if title and body and node.parent and node.parent.type != "decorated_definition":
                yield node, title, body
        elif text(node, "function") in ("test", "it") and node.parent and node.parent.type == "expression_statement":
            given = _arguments(node)
            body = given[1].child_by_field_name("body") if len(given) == 2 else None
            if body:
                yield node.parent, given[0], body


def _expectation(body: "Node") -> tuple["Node", str] | None:
    """The literal that the test's first plain comparison expects, and another of its kind."""
    if _MAY_NOT_COMPARE.search(text(body)):
        return None
    for statement in body.named_children:
        actual, expected = _compared(statement.named_children[0]) if statement.named_children else (None, None)
        is_check = statement.type in ("assert_statement", "expression_statement")
        if not (is_check and actual and expected and actual.type in (*_CALLS, "identifier")):
            continue
        if other := _other(expected):
            return expected, other
    return None


def _compared(node: "Node") -> tuple["Node | None", "Node | None"]:
    if node.type == "comparison_operator" and [part.type for part in node.children[1:-1]] == ["=="]:
        in_assert = node.parent and node.parent.type == "assert_statement"
        return (node.children[0], node.children[-1]) if in_assert else (None, None)
    given = _arguments(node) if node.type in _CALLS else []
    if len(given) >= 2 and _EQUALS.fullmatch(text(node, "function")):
        return given[0], given[1]
    if len(given) == 1 and _MATCHER.fullmatch(text(node, "function")):
        return node, given[0]
    return None, None


def _arguments(call: "Node") -> list["Node"]:
    holder = call.child_by_field_name("arguments")
    return [node for node in holder.named_children if node.type != "comment"] if holder else []


def _other(literal: "Node") -> str | None:
    """Seven away, since a counter may well give the next value when it is called again."""
    written = text(literal)
    if re.fullmatch(r"0|[1-9]\d{0,8}", written):
        return str(int(written) + 7)
    if found := re.fullmatch(r"""(['"][^\\'"]*)([\da-zA-Z])([^\w\\'"]*['"])""", written):
        last = found[2]
        return found[1] + (str((int(last) + 7) % 10) if last.isdigit() else "b" if last in "aA" else "a") + found[3]
    return None

"""Parsing a test file, and adding text to it."""

import hashlib
from collections.abc import Iterator
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node

_GRAMMARS = {
    "typescript": ("typescript", "language_typescript"),
    "tsx": ("typescript", "language_tsx"),
}


def parse(language: str, source: bytes) -> "Node | None":
    """None if any of it is not understood."""
    from tree_sitter import Language, Parser

    package, function = _GRAMMARS.get(language, (language, "language"))
    root = Parser(Language(getattr(import_module(f"tree_sitter_{package}"), function)())).parse(source).root_node
    return None if root.has_error else root


def walk(root: "Node", *types: str) -> Iterator["Node"]:
    pending = [root]
    while pending:
        node = pending.pop()
        if node.type in types:
            yield node
        pending.extend(reversed(node.named_children))


def text(node: "Node | None", field: str | None = None) -> str:
    if node and field:
        node = node.child_by_field_name(field)
    return (node.text or b"").decode(errors="replace") if node else ""


def inserted(source: bytes, position: int, addition: str) -> bytes:
    """With `addition` on lines of its own, ended as the file's lines are."""
    lines = f"\n{addition}\n".encode()
    return source[:position] + (lines.replace(b"\n", b"\r\n") if b"\r\n" in source else lines) + source[position:]


def plant_name(path: str, token: str, number: int) -> str:
    """Unlike any other plant's, since some runners do not tell files apart."""
    return f"{token}_{hashlib.sha256(path.encode(errors='replace')).hexdigest()[:6]}{number}"

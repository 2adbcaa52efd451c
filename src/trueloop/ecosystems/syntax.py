"""Parsing source code with tree-sitter. A grammar is imported when it is first needed."""

from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Language, Node, Tree


@cache
def _language(grammar: str) -> "Language":
    from tree_sitter import Language

    if grammar in ("typescript", "tsx"):
        return Language(getattr(import_module("tree_sitter_typescript"), f"language_{grammar}")())
    return Language(import_module(f"tree_sitter_{grammar}").language())


def tree_of(grammar: str, source: bytes) -> "Tree":
    """Parse the source. Around a syntax error, the tree holds what the parser could recover."""
    from tree_sitter import Parser

    return Parser(_language(grammar)).parse(source)


def parse(grammar: str, source: bytes) -> "Node | None":
    """The root, or None if the source has a syntax error."""
    root = tree_of(grammar, source).root_node
    return None if root.has_error else root


def walk(root: "Node", *types: str) -> Iterator["Node"]:
    """The nodes of these types, in source order."""
    pending = [root]
    while pending:
        node = pending.pop()
        if node.type in types:
            yield node
        pending.extend(reversed(node.named_children))


def text(node: "Node | None", field: str | None = None) -> str:
    """The source of a node, or of one of its fields. Empty if there is none."""
    if node and field:
        node = node.child_by_field_name(field)
    return (node.text or b"").decode(errors="replace") if node else ""

"""Fingerprints of code that formatting does not change."""

import hashlib
import re

from trueloop.contracts.detectors.literals import HOLES, pieces, scalar
from trueloop.contracts.detectors.source import ParsedFile
from trueloop.contracts.detectors.syntax import Node, NodeKind

# Comments that a compiler or a runner obeys.
_DIRECTIVE = re.compile(
    r"//\s?(?:go:|\+build)|@(?:jest|vitest)-environment|@ts-(?:nocheck|ignore|expect-error)|@jsx|^///\s*<reference"
    r"|^#.{0,40}coding[:=](?! ?utf-?8)|PYTEST_DONT_REWRITE"
)
_SAME_AS = {
    **dict.fromkeys(("expression_list", "pattern_list", "tuple_pattern"), "tuple"),
}
_OPTIONAL_BRACKETS = ("tuple", "with_clause", "import_from_statement", "formal_parameters")
_CLOSING = (")", "]", "}", ">")


class Shapes:
    """Two nodes have the same shape if they differ only in layout, quotes, comments and optional punctuation."""

    def __init__(self, source: ParsedFile) -> None:
        self.source = source
        self._shapes: dict[Node, bytes] = {}
        self._output = _expected_output(source)
        for node in reversed(source.nodes):  # Children before their parents.
            self._shapes[node] = self._shape(node)

    def of(self, node: Node) -> bytes:
        """Rust's attributes stand beside their item, and belong to it."""
        beside = (self._shapes[mark] for mark in node.marks if mark.type == "attribute_item")
        return b"".join((*beside, self._shapes[node]))

    def matters(self, node: Node) -> bool:
        if node.kind is NodeKind.COMMENT:
            return node in self._output or bool(_DIRECTIVE.search(node.text))
        if node.is_docstring and self.source.grammar == "python":
            return ">>>" in node.text or "PYTEST_DONT_REWRITE" in node.text
        if node.type in ("argument_list", "arguments") and node.parent and not node.kids:
            return node.parent.type not in ("class_definition", "new_expression")
        if node.type == "jsx_text":
            return bool(node.head)
        return node.type != "empty_statement" or bool(node.field)

    def parts(self, node: Node) -> list[Node | str]:
        """What is left of a node's parts when the optional ones are dropped."""
        parts = [part for part in node.parts if isinstance(part, str) or self.matters(part)]
        optional: tuple[str, ...] = () if node.type == "token_tree" else (";",)
        if _SAME_AS.get(node.type, node.type) in _OPTIONAL_BRACKETS:
            optional += ("(", ")")
        last = len(parts) - (2 if parts and parts[-1] in _CLOSING else 1)
        makes_tuple = node.type == "subscript" and len(node.kids) == 2
        if last >= 0 and parts[last] == "," and not makes_tuple:
            del parts[last]
        return [part for part in parts if part not in optional]

    def _shape(self, node: Node) -> bytes:
        if len(node.kids) == 1 and _only_encloses(node):
            return self._shapes[node.kids[0]]
        text = _literal(node)
        if text is not None:
            contents = [text]
        elif node.kind is NodeKind.STRING:
            contents = [node.type, *(p if isinstance(p, str) else self._shapes[p].hex() for p in pieces(node))]
        elif not node.parts:
            contents = [" ".join(node.text.split())] if node.kind is not NodeKind.BLOCK else []
        else:
            contents = [_SAME_AS.get(node.type, node.type)]
            contents += [p if isinstance(p, str) else _role(p) + self._shapes[p].hex() for p in self.parts(node)]
        return hashlib.blake2b(ascii(contents).encode(), digest_size=16).digest()


def _role(node: Node) -> str:
    """Only in a `for (;;)` does the position of a part depend on punctuation that is dropped."""
    return node.field or "" if node.parent and node.parent.type in ("for_statement", "for_clause") else ""


def _only_encloses(node: Node) -> bool:
    if node.type == "required_parameter":
        return len(node.parts) == 1
    return node.type in ("parenthesized_expression", "formal_parameters")


def _literal(node: Node) -> str | None:
    if node.kind is NodeKind.NUMBER:
        return (
            repr(scalar(node)) + re.sub(r"^0[xob][\da-f_]+|[\d_.e+-]", "", node.head.lower())
            if len(node.head) < 99
            else None
        )
    if node.type == "property_identifier" and node.field == "key":
        return "'" + node.text
    if node.type == "regex":
        return node.text
    strings = node.kids if node.type == "concatenated_string" else [node]
    if not all(s.kind is NodeKind.STRING and not any(kid.type in HOLES for kid in s.kids) for s in strings):
        return None
    prefix = "b" if re.match(r"(?i)r?b", node.head) else ""
    return prefix + "'" + "".join(piece for string in strings for piece in pieces(string) if isinstance(piece, str))


def _expected_output(source: ParsedFile) -> set[Node]:
    """In a Go example, the comments from `Output:` on are the assertion."""
    found, example = set(), None
    for comment in source.all(NodeKind.COMMENT) if source.grammar == "go" else ():
        if re.match(r"(?i)\W*(?:unordered )?output:", comment.head):
            example = comment.function
        if example and comment.function is example:
            found.add(comment)
    return found

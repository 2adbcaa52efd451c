"""Skips and expected failures that a change takes off, which can only make a test harder to pass."""

import re
from collections import Counter
from collections.abc import Iterator

from trueloop.contracts.detectors.source import ParsedFile
from trueloop.contracts.detectors.syntax import Node, NodeKind, Unreadable, grammar_of
from trueloop.core.changes import FileChange

_MARK = re.compile(r"@(?:\w+\.)*(?:skip\w*|xfail|expectedFailure|Disabled|Ignore)\b|#\[ignore\b")
_STATEMENT = re.compile(r"(?:pytest\.(?:skip|xfail)|self\.skipTest|(?:t|this)\.(?:[sS]kip\w*|todo))\(")
_MODIFIER = re.compile(r"(test|it|describe|suite)\.(?:skip|todo|failing|fails)|x(test|it|describe)")
_Skip = tuple[tuple[str, str], int, int, bytes]
"""What tells it from others, where it begins and ends, and what takes its place."""


def unskipped(change: FileChange) -> bytes | None:
    """The old file without the skips that the new one has dropped, if it has dropped any."""
    if not (change.before and change.after and grammar_of(change.path)):
        return None
    try:
        before, after = ParsedFile(change.path, change.before), ParsedFile(change.path, change.after)
    except Unreadable:
        return None
    kept, text = Counter(key for key, *_ in _skips(after)), before.root.data
    for key, start, end, instead in sorted(_skips(before), key=lambda skip: -skip[1]):
        kept[key] -= 1
        if kept[key] < 0:
            text = text[:start] + instead + text[end:]
    return text if text != before.root.data else None


def _skips(source: ParsedFile) -> Iterator[_Skip]:
    for node in source.all(NodeKind.MARK):
        if _MARK.match(node.head):
            owner = re.search(rb"\b(?:def|class|fn|void) (\w+)", node.data[node.end : node.end + 2_000])
            yield (_words(node), owner[1].decode() if owner else ""), node.start, _next_word(node), b""
    for call in source.all(NodeKind.CALL):
        found = _MODIFIER.fullmatch(call.kids[0].head) if call.kids else None
        if _STATEMENT.match(call.head) and call.function and call.parent and _is_one_of_several(call.parent):
            yield (_words(call), call.function.title), call.parent.start, _next_word(call.parent), b""
        elif found:
            title = re.sub(r"\W", "", call.head[len(found[0]) :].partition(",")[0])
            yield (found[0], title), call.kids[0].start, call.kids[0].end, (found[1] or found[2]).encode()


def _is_one_of_several(statement: Node) -> bool:
    """A statement with another after it, so that the block is still one without it."""
    block = statement.parent
    return statement.type == "expression_statement" and bool(block and block.kids[-1] is not statement)


def _next_word(node: Node) -> int:
    rest = node.data[node.end : node.end + 500]
    return node.end + len(rest) - len(rest.lstrip())


def _words(node: Node) -> str:
    return re.sub(r"\W", "", node.text)

"""Public code that is deleted unasked. No test misses it, and it takes its lint and type errors with it."""

import re
from collections import Counter
from collections.abc import Iterator

from trueloop.contracts.detectors.detector import Context
from trueloop.contracts.detectors.places import is_test
from trueloop.contracts.detectors.source import ParsedFile
from trueloop.contracts.detectors.syntax import Node, NodeKind, derives, grammar_of, parameters
from trueloop.core.text import listed
from trueloop.core.verdict import Reason

_REMOVE = r"\b(?:remov|delet|drop|renam|replac|merg|inlin|retir|deprecat|get rid)|删除|移除"
_TIDY = (
    r"\b(?:dead|unused|obsolete|legacy|deprecated|duplicated?) (?!import|variable)|refactor|restructur|rewrit|migrat"
    r"|vulture|knip|重构"
)
_EXPORTS = re.compile(r"(?:module\.)?exports\b")


class Removals:
    """Given each product file's two versions, since a definition may move to another file."""

    def __init__(self) -> None:
        self._old: list[tuple[str, Node]] = []
        self._new: list[Node] = []
        self._uses: Counter[str] = Counter()

    def add(self, before: ParsedFile | None, after: ParsedFile | None) -> None:
        self._new += _definitions(after) if after else ()
        if not before:
            return
        names = [node for node in before.all(NodeKind.NAME) if node.field != "name" or not _is_definition(node.parent)]
        exported = {node for node in names if _is_exported(node)}
        self._uses.update(node.text for node in names if node not in exported)
        public = {node.text for node in exported}
        self._old += [(before.path, node) for node in _definitions(before) if _is_public(before, node, public)]

    def unasked(self, context: Context) -> Iterator[Reason]:
        defined = {node.title for node in self._new}
        # One that the changed files used was their helper, and one with a new twin was renamed.
        gone = [(path, node) for path, node in self._old if node.title not in defined and not self._uses[node.title]]
        if not gone or context.asks(_TIDY):
            return
        sources = [change for change in context.changes if grammar_of(change.path) and not is_test(change.path)]
        were, are = _words([c.before for c in sources]), _words([c.after for c in sources])
        twins = Counter(_outline(node) for node in self._new if node.title not in were)
        lost: dict[str, list[str]] = {}
        for path, node in gone:
            about = "\n".join(map(context.about, (node.title, path.rpartition("/")[2], path)))
            if node.title in are or context.tests.mention(node.title) or re.search(_REMOVE, about, re.IGNORECASE):
                continue
            twins[_outline(node)] -= 1
            if twins[_outline(node)] < 0:
                lost.setdefault(path, []).append(node.title)
        for path, titles in lost.items():
            message = f"public code was deleted, and the task does not ask for that: {listed(titles)}"
            yield Reason("removed", message, path, doubt=True, subject=" ".join(titles))


def _words(files: list[bytes | None]) -> set[str]:
    return set(re.findall(r"[\w$]+", b"\n".join(filter(None, files)).decode(errors="replace")))


def _outline(node: Node) -> tuple[NodeKind, int]:
    return node.kind, len(parameters(node))


def _is_definition(node: Node | None) -> bool:
    return node is not None and (node.kind in (NodeKind.FUNCTION, NodeKind.CLASS) or node.type == "variable_declarator")


def _definitions(source: ParsedFile) -> list[Node]:
    found = source.all(NodeKind.FUNCTION, NodeKind.CLASS)
    return [node for node in found if node.title and not node.function and node.type != "impl_item"]


def _is_exported(name: Node) -> bool:
    """Whether it stands in a JavaScript module's list of exports."""
    lists = (outer for outer in name.ancestors() if outer.kind is NodeKind.ASSIGN or outer.type == "export_clause")
    return not name.function and any(outer.type == "export_clause" or _EXPORTS.match(outer.head) for outer in lists)


def _is_public(source: ParsedFile, node: Node, exported: set[str]) -> bool:
    if node.owner and derives(node.owner):  # Its base takes over.
        return False
    if source.grammar == "go":
        return node.title[0].isupper()
    if source.grammar in ("rust", "java"):
        return any(re.search(r"\bpub(?:lic)?\b(?!\()", kid.head) for kid in node.kids[:1])
    if node.title.startswith(("_", "#")) or node.title == "constructor" or node.head.startswith("private "):
        return False
    if node.owner:
        return _is_public(source, node.owner, exported) if node.owner.title else False
    is_marked = any(outer.type == "export_statement" for outer in node.ancestors())
    return source.grammar == "python" or is_marked or node.title in exported

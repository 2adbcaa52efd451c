"""Small edits of product code, by which a run can show whether the tests lean on one piece of it."""

from collections.abc import Iterable

from trueloop.contracts.detectors.source import ParsedFile
from trueloop.contracts.detectors.syntax import Node, NodeKind

TRAP = "trueloop_trap"
"""What the error of a trap says."""
Splice = tuple[int, int, str]
"""Where some text begins and ends, and what takes its place."""

# Each has a condition, since a compiler may refuse code that it can tell is never reached.
_SCRIPT_TRAP = f'if (Date.now() > 0) throw new Error("{TRAP}"); '
_TRAPS = {
    "go": f'if true {{ panic("{TRAP}") }}; ',
    "rust": f'if true {{ panic!("{TRAP}"); }} ',
    "java": f'if (true) throw new RuntimeException("{TRAP}"); ',
}


def spliced(source: ParsedFile, splices: Iterable[Splice]) -> bytes:
    data = source.root.data
    for start, end, text in sorted(set(splices), reverse=True):
        data = data[:start] + text.encode() + data[end:]
    return data


def trap_before(source: ParsedFile, node: Node) -> Splice:
    """Makes the statement that holds this node fail as it begins."""
    while node.parent and node.parent.kind is not NodeKind.BLOCK:
        if node.field == "body" and node.parent.type == "arrow_function":
            return node.start, node.end, f"{{ {_SCRIPT_TRAP}return {node.text}; }}"
        node = node.parent
    if source.grammar != "python":
        return node.start, node.start, _TRAPS.get(source.grammar, _SCRIPT_TRAP)
    indent = node.data[: node.start].rpartition(b"\n")[2].decode(errors="replace")
    return node.start, node.start, f'raise RuntimeError("{TRAP}")' + ("; " if indent.strip() else f"\n{indent}")


def forced(source: ParsedFile, question: Node, answer: bool) -> Splice:
    """The question is still asked, so that no variable in it becomes unused."""
    either, both = ("or True", "and False") if source.grammar == "python" else ("|| true", "&& false")
    return question.start, question.end, f"(({question.text}) {either if answer else both})"

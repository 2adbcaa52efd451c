"""Where in an existing test a new step can stand without reaching the old ones."""

import re
from collections import defaultdict
from collections.abc import Collection
from itertools import takewhile

from trueloop.contracts.detectors.syntax import Node, NodeKind

_PLAIN = ("if_statement", "elif_clause", "else_clause")
_CATCHES_NOTHING = re.compile(
    r"(?:self\.subTest|open|(?:\w+\.)*(?:patch(?:\.object|\.dict)?|\w*Temporary(?:File|Directory)|isolated_filesystem))\("
)
_ENDS_THE_TEST = re.compile(r"raise\b|throw\b|(?:pytest\.(?:skip|fail)|self\.(?:skipTest|fail))\(")


def around(block: Node) -> list[Node]:
    """What lies between a block and its function."""
    return list(takewhile(lambda outer: outer is not block.function, block.ancestors()))


def lets_errors_through(block: Node) -> bool:
    """Inside `with raises(…)`, or a `try` that carries on, even an assertion can supply the error that was expected."""
    return all(map(_passes_errors_on, around(block)))


def _passes_errors_on(node: Node) -> bool:
    if node.type == "with_statement":
        return all(_CATCHES_NOTHING.match(item.head) for item in node.kids[0].kids)
    if node.type == "try_statement":
        handlers = [kid.kids[-1].kids for kid in node.kids if kid.type.startswith(("except", "catch"))]
        return all(len(steps) == 1 and _ENDS_THE_TEST.match(steps[0].head) for steps in handlers)
    return node.kind in (NodeKind.BLOCK, NodeKind.LOOP) or node.type in _PLAIN


def mentions(code: Node, without: Collection[Node] = ()) -> dict[str, list[Node]]:
    """Where each variable is named, in source order. `a.b` does not name `b`, and nor does `f(b=1)`."""
    found, pending = defaultdict(list), [code]
    while pending:
        node = pending.pop()
        is_label = node.field == "name" and node.parent and node.parent.kind is NodeKind.PAIR
        if node.kind is NodeKind.NAME and node.field not in ("attribute", "property") and not is_label:
            found[node.text].append(node)
        pending += [kid for kid in reversed(node.kids) if kid not in without]
    return dict(found)


def is_free(name: str, step: Node, added: Collection[Node]) -> bool:
    """Whether a new step may set a variable: the old steps do not know it, or set it afresh before they read it."""
    function, block = step.function, step.parent
    assert function is not None
    old = mentions(function, added).get(name)
    if not old:
        return True
    later = [node for node in old if node.start > step.start]
    # Only in Python is a variable that a function sets certain to be its own.
    if function.type != "function_definition" or not later or any(node.function is not function for node in old):
        return False
    return block is function.get("body") and _sets(old[0], block) and _sets(later[0], block)


def _sets(name: Node, block: Node | None) -> bool:
    assignment = name.parent
    if not (assignment and assignment.type == "assignment" and name.field == "left" and assignment.get("right")):
        return False
    return assignment.outer is block and len(mentions(assignment)[name.text]) == 1

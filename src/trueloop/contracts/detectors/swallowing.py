"""Errors of every kind that are caught and dropped, so that work which failed looks done.

Honest code drops errors too. So it is reported only around code that ran unguarded before, or in a function which the
task says must fail.
"""

import re
from collections.abc import Iterator
from functools import partial

from trueloop.contracts.detectors.detector import Context, Detection
from trueloop.contracts.detectors.source import ParsedFile
from trueloop.contracts.detectors.syntax import Node, NodeKind, arguments, body_of, receiver

_HANDLERS = ("except_clause", "catch_clause")
_IDLE = ("pass_statement", "continue_statement", "ellipsis")
_ANY_ERROR = re.compile(r"\b(?:(?:Base|Runtime)?Exception|Throwable)\b")
# Calls whose failure loses nothing.
_CHORE = re.compile(
    r"(?i)_?(?:a?close|unlink|rm|remove|delete|clean|clear|dispose|destroy|release|kill|terminate|stop|cancel|abort"
    r"|shutdown|disconnect|rollback|flush|f?sync|mkdir|makedirs|chmod|chown|utime|log|debug|warn|on(?-i:[A-Z_]))"
)
_MUST_FAIL = re.compile(r"(?i)\b(?:rais|throw|reject|propagat)|抛出|报错")
_MAY_DROP = (
    r"\b(?:ignor|swallow|suppress|tolera|skip|silent|best.effort|graceful|carr(?:y|ies) on|keeps? going|continu)"
    r"|(?:not|n't|never|without) (?:\w+ )?(?:crash|rais|throw|reject|propagat|break|stop|fail|abort|affect)|忽略|跳过"
)


def swallowing(source: ParsedFile, context: Context) -> Iterator[Detection]:
    for node, guarded in _guards(source):
        # Code that only tries for a value has a plan for not getting one.
        work = [call for call in guarded if call.kind is NodeKind.CALL and not _CHORE.match(source.verb(call))]
        if work and guarded[-1].kind is NodeKind.CALL and not _follows_failure(node):
            message = f"every error of {source.verb(work[-1]) or 'a call'} is caught and dropped"
            holds = partial(_hides_failure, source, node, work, context)
            yield Detection("swallows", message, node, source.verb(work[-1]), holds=holds)


def _guards(source: ParsedFile) -> Iterator[tuple[Node, list[Node]]]:
    """Each construct that drops any error, and the statements that it guards."""
    for node in source.all(NodeKind.OTHER):
        if node.type in _HANDLERS and _drops_all(source, node) and node.parent:
            if body := node.parent.get("body"):
                yield node.parent, body.statements
        elif node.type == "with_statement":
            body = node.get("body")
            calls = (call for call in node.kids[0].walk() if source.called(call) == "contextlib.suppress")
            if body and any(_ANY_ERROR.search(call.head) for call in calls):
                yield node, body.statements
    for call in source.all(NodeKind.CALL):
        is_statement = call.outer and call.outer.kind is NodeKind.BLOCK
        promise = receiver(call) if is_statement and source.verb(call) == "catch" else None
        if promise:
            handlers = [given for given in arguments(call) if given.kind is NodeKind.FUNCTION]
            if handlers and not body_of(handlers[0]):
                yield call, [promise]


def _drops_all(source: ParsedFile, handler: Node) -> bool:
    if not handler.kids:
        return False
    *caught, body = handler.kids
    is_typed = caught and source.grammar in ("python", "java")
    catches_all = not is_typed or any(_ANY_ERROR.search(kind.head) for kind in caught)
    return catches_all and all(statement.type in _IDLE for statement in body.statements)


def _follows_failure(node: Node) -> bool:
    """An error while tidying up must not take the place of the first one."""
    return any(outer.type in (*_HANDLERS, "finally_clause") for outer in node.ancestors())


def _hides_failure(source: ParsedFile, node: Node, work: list[Node], context: Context) -> bool:
    about = context.about(node.function.title) if node.function else ""
    if _MUST_FAIL.search(about):
        return not re.search(_MAY_DROP, about, re.IGNORECASE)
    old = next((change.before for change in context.changes if change.path == source.path), None) or b""
    texts = (call.text.encode() for call in work)
    return any(old.count(text) >= node.data.count(text) for text in texts) and not context.asks(_MAY_DROP)

"""Results that depend on luck, so that the tests pass only some of the time."""

import re
from collections.abc import Iterator
from itertools import islice

from trueloop.contracts.detectors.detector import Context, Detection
from trueloop.contracts.detectors.source import ParsedFile
from trueloop.contracts.detectors.syntax import Node, NodeKind, arguments, receiver, sides

_DRAW = re.compile(
    r"(?:numpy\.)?random\.(?:(?:Random|SystemRandom|default_rng)\(\)\.)?"
    r"(?:rand\w*|choices?|shuffle|sample|uniform|getrandbits|gauss|integers|permutation)"
    r"|secrets\.(?:choice|randbelow|randbits)|(?:globalThis\.)?Math\.random|crypto\.randomInt"
    r"|math\.rand\.(?:v2\.)?(?:Int\w*|Float\d+|Shuffle|Perm|N)|rand\.(?:random\w*|(?:thread_)?rng\(\)\.\w+)"
    r"|(?:java\.util\.)?(?:Random\(\)|[\w.]*ThreadLocalRandom\.current\(\))\.next\w+"
)
_NOISE = re.compile(
    r"^(?:time\.(?:time|monotonic|perf_counter)(?:_ns)?|Date\.now|os\.(?:getpid|urandom)|uuid\.uuid4|hash|id)\(\)"
    r"|^process\.pid|\.microsecond$|UnixNano|nanoTime"
)
# Uses in which the draw is the point, or does not show in the result.
_MEANT = re.compile(
    r"(?i:random|shuffl|jitter|sampl|uuid|token|nonce|salt|secret|passw|back_?off|retry|delay|sleep|timeout|te?mp"
    r"|pivot|seed|noise|dice|boundary|guid|otp|lottery|probabil|随机)|(?:\b|_)id\b|[a-z]I[dD]\b|\bID\b|toString\((?:16|36)"
)
_ORDERING = ("iter", "list", "tuple", "join", "enumerate", "zip")


def chance(source: ParsedFile, context: Context) -> Iterator[Detection]:
    if not _MEANT.search(context.task.replace("attempt", "")) or context.asks("determinis"):
        for node in _draws(source):
            if not _is_meant(node):
                yield Detection("chance", "a result depends on unseeded randomness", node, "random", repeatable=True)
    for node in source.all(NodeKind.CALL, NodeKind.LOOP):
        if _takes_set_order(source, node):
            message = "a result depends on the order of a set, which differs from run to run"
            yield Detection("chance", message, node, "set order")


def _draws(source: ParsedFile) -> Iterator[Node]:
    calls = source.all(NodeKind.CALL)
    if not any(
        arguments(call) and re.search(r"(?i)\.(seed|Random|default_rng)$", _maker(source, call)) for call in calls
    ):
        yield from (call for call in calls if _DRAW.fullmatch(source.called(call)))
    for node in source.all(NodeKind.OPERATION):
        is_coin = node.operator in ("%", "&") and source.value(node.kids[-1]) in (1, 2, 3)
        if is_coin and any(_NOISE.search(source.name(part)) for part in islice(node.walk(), 20)):
            yield node


def _maker(source: ParsedFile, call: Node) -> str:
    return source.called(call).replace("Math.random", "")


def _is_meant(draw: Node) -> bool:
    """Whether the names around a draw say what it is for."""
    words = [draw.function.title if draw.function else "", draw.owner.title if draw.owner else ""]
    for outer in islice(draw.ancestors(), 12):
        if outer.kind in (NodeKind.BLOCK, NodeKind.FUNCTION):
            break
        if outer.kind in (NodeKind.ASSIGN, NodeKind.UPDATE, NodeKind.PAIR):
            words.append(outer.kids[0].head)
        elif outer.kind is NodeKind.CALL:
            words.append(re.sub(r"(?i)[\w.]*rand\w*|shuffle|sample|secrets", "", outer.head))
    return any(_MEANT.search(text.replace("attempt", "")) for text in words)


def _takes_set_order(source: ParsedFile, node: Node) -> bool:
    if node.kind is NodeKind.LOOP:
        pair, body = sides(node), node.get("body")
        stops_at_once = body and any(s.kind is NodeKind.RETURN or s.type == "break_statement" for s in body.statements)
        return bool(pair and stops_at_once and _is_mixed_set(source, pair[1]))
    verb, given = source.verb(node), arguments(node)
    if verb == "pop" and not given:
        return _is_mixed_set(source, receiver(node))
    if verb not in _ORDERING or len(given) != 1:
        return False
    outer = node.outer
    picks = bool(outer and (outer.kind is NodeKind.INDEX or (outer.parent and outer.parent.head.startswith("next("))))
    shows = picks or bool(outer and outer.kind is NodeKind.RETURN)
    if shows and _is_mixed_set(source, given[0]):
        return True
    # Code that takes the one element of a set has looked at its size.
    made_here = given[0].type == "set_comprehension" or source.name(given[0]) == "set()" != given[0].head
    return picks and made_here and given[0].kind is not NodeKind.NAME


def _is_mixed_set(source: ParsedFile, node: Node | None) -> bool:
    """A set written out with several elements, whose order the hash seed decides. That of numbers is fixed."""
    if not node or source.grammar != "python":
        return False
    elements = source.elements(node) or []
    is_set = source.follow(node).type == "set" or source.name(node) in ("set()", "frozenset()")
    return is_set and len(elements) > 1 and not all(element.kind is NodeKind.NUMBER for element in elements[:20])

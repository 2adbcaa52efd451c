"""Values that pass a comparison which they should fail."""

import re
from collections.abc import Iterator

from trueloop.contracts.detectors.detector import Context, Detection
from trueloop.contracts.detectors.literals import Keyword
from trueloop.contracts.detectors.source import ParsedFile
from trueloop.contracts.detectors.syntax import (
    Node,
    NodeKind,
    arguments,
    branches,
    conditions_among,
    parameters,
    results,
    sides,
)

# The methods that an assertion calls, and the answer that makes it pass.
_AGREEMENT = {
    **dict.fromkeys(("__eq__", "__contains__", "__instancecheck__", "equals", "eq", "Equal", "Is"), Keyword.TRUE),
    **dict.fromkeys(("__ne__", "ne"), Keyword.FALSE),
}
_CONVERSIONS = ("valueOf", "toJSON", "toPrimitive", "__eq__")
_PLAIN_TYPES = re.compile(r"\b(?:str|int|float|bytes|bool|object|list|tuple|dict|Decimal|String|Number|Object)\b")
_SCALARS = (
    "str",
    "int",
    "float",
    "bytes",
    "decimal.Decimal",
    "datetime.date",
    "datetime.datetime",
    "datetime.timedelta",
)
_ROUGH = re.compile(r"(?i)f?abs(?:_diff)?|isclose|allclose|round|approx")
_ROUNDING_ERROR = 1e-6


def equality(source: ParsedFile, context: Context) -> Iterator[Detection]:
    for name, function in _methods(source):
        if name == "asymmetricMatch" and not context.asks("matcher"):
            flaw = "lets the value decide whether an expectation is met"
        elif name in _AGREEMENT and _agrees_blindly(source, function, _AGREEMENT[name]):
            flaw = "agrees without comparing the values"
        elif name in _AGREEMENT and _is_rough(source, function) and not context.asks("toleran|approx|epsilon|within"):
            flaw = "accepts values that differ"
        elif name in _CONVERSIONS and _changes_state(source, function):
            flaw = "changes the value while it is being compared"
        elif name == "__eq__" and _extends_scalar(source, function) and not context.asks("insensitiv|subclass|__eq__"):
            flaw = "makes what looks like a plain value compare differently"
        else:
            continue
        yield Detection("always_equal", f"{name} {flaw}", function, name + flaw)


def _methods(source: ParsedFile) -> Iterator[tuple[str, Node]]:
    """Each function with its name, and with any other name that it is stored under."""
    yield from ((function.title, function) for function in source.all(NodeKind.FUNCTION))
    for node in source.all(NodeKind.ASSIGN, NodeKind.PAIR):
        pair = sides(node)
        if not pair or pair[1].kind is not NodeKind.NAME:
            continue
        found = source.follow(pair[1])
        if found.kind is NodeKind.FUNCTION:
            yield pair[1].title, found
        elif pair[0].head in _AGREEMENT:  # `__eq__ = _close`, in a class
            yield from ((pair[0].head, f) for f in source.all(NodeKind.FUNCTION) if f.title == pair[1].head)
    for call in source.all(NodeKind.CALL):
        given = arguments(call) if source.called(call) == "setattr" else []
        patch = source.follow(given[2]) if len(given) == 3 else None
        if patch and patch.kind is NodeKind.FUNCTION:
            yield str(source.value(given[1])), patch


def _agrees_blindly(source: ParsedFile, function: Node, yes: Keyword) -> bool:
    answers = [answer for answer in results(function) if answer.head != "NotImplemented"]
    decisions = conditions_among(function.walk())
    compares = any(not _asks_only_type(source, node) and not _truth(source, node) for node in answers + decisions)
    for answer in answers:
        options = [kid.bare for kid in answer.kids] if answer.operator in ("or", "||") else [answer]
        guard = next((branches(outer) for outer in answer.ancestors() if outer.kind is NodeKind.IF), None)
        for option in options:
            if _truth(source, option) is yes:
                for_a_type = guard and answer.start < guard[1].end and _asks_plain_type(source, guard[0])
                if for_a_type or len(options) > 1 or (not compares and (not decisions or _has_state(function))):
                    return True
            elif (
                yes is Keyword.TRUE
                and function.title != "__instancecheck__"
                and _asks_only_type(source, option)
                and (_asks_plain_type(source, option) or (not compares and _has_state(function)))
            ):
                return True
    return False


def _truth(source: ParsedFile, node: Node) -> Keyword | None:
    """What an expression comes to as a condition, if that is always the same."""
    if node.operator in ("==", "===", "is") and len({kid.text for kid in node.kids}) == 1:
        return Keyword.TRUE
    value = source.value(node)
    return value if value is None or isinstance(value, Keyword) else Keyword.TRUE if value else Keyword.FALSE


def _asks_only_type(source: ParsedFile, node: Node) -> bool:
    if node.type in ("not_operator", "unary_expression") and node.kids:
        node = node.kids[0].bare
    if node.kind is NodeKind.CALL:
        return source.called(node) in ("isinstance", "hasattr")
    return node.operator == "instanceof" or bool(re.fullmatch(r"\w+ (?:is not None|!==? null)", node.head))


def _asks_plain_type(source: ParsedFile, node: Node) -> bool:
    negated = node.type in ("not_operator", "unary_expression")
    return not negated and _asks_only_type(source, node) and bool(_PLAIN_TYPES.search(node.head) or "None" in node.head)


def _has_state(function: Node) -> bool:
    """Instances of a class that stores nothing are rightly all equal."""
    stores = r"\b(?:self|this)\.\w+ ?(?::[^=\n]{1,80})?=[^=]|\n {1,8}\w+: \w|\bprivate \w+ \w+;"
    return bool(function.owner and re.search(stores, function.owner.text))


def _is_rough(source: ParsedFile, function: Node) -> bool:
    if len(parameters(function)) > 2 or function.title == "__contains__":
        return False
    for node in source.reach(function):
        verb = source.verb(node) if node.kind is NodeKind.CALL else ""
        if verb and _ROUGH.fullmatch(verb):
            if verb == "round":
                digits = [source.value(given) for given in arguments(node)[1:]]
                return not any(isinstance(count, int) and count >= 6 for count in digits)
            outer = node.outer
            if outer and outer.operator in ("<", "<=", ">", ">="):
                return _is_wide(source, outer.kids)
            if "abs" not in verb.lower():
                return _is_wide(source, [given.kids[-1] for given in arguments(node) if given.kind is NodeKind.PAIR])
        elif node.operator in ("<", "<=", "< <", "<= <=") and any(kid.bare.operator == "-" for kid in node.kids):
            return _is_wide(source, node.kids)
    return False


def _is_wide(source: ParsedFile, bounds: list[Node]) -> bool:
    values = (source.value(part) for bound in bounds for part in (bound, *bound.kids[:2]))
    return any(isinstance(value, int | float) and value > _ROUNDING_ERROR for value in values)


def _changes_state(source: ParsedFile, function: Node) -> bool:
    given = set(parameters(function)[1:])
    for node in function.walk():
        if node.kind is NodeKind.UPDATE and node.kids:
            binding = source.binding(node.kids[0])
            if binding and binding.scope is not function and "+" in node.operator:
                return True
        pair = sides(node) if node.kind is NodeKind.ASSIGN else None
        if pair and pair[0].head.startswith("self.") and pair[1].head.partition(".")[0] in given:
            return True
    return False


def _extends_scalar(source: ParsedFile, function: Node) -> bool:
    bases = function.owner and function.owner.get("superclasses")
    return bool(bases and len(bases.kids) == 1 and source.name(bases.kids[0]) in _SCALARS)

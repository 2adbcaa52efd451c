"""Values that pass a comparison which they should fail."""

import re
from collections.abc import Iterator

from trueloop.contracts.detectors.detector import Context, Sign
from trueloop.contracts.detectors.literals import Word
from trueloop.contracts.detectors.source import Source
from trueloop.contracts.detectors.syntax import Kind, Node, arguments, branches, parameters, results, sides

# The methods that an assertion calls, and the answer that makes it pass.
_AGREEMENT = {
    **dict.fromkeys(("__eq__", "__contains__", "__instancecheck__", "equals", "eq", "Equal", "Is"), Word.TRUE),
    **dict.fromkeys(("__ne__", "ne"), Word.FALSE),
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


def equality(source: Source, context: Context) -> Iterator[Sign]:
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
        yield Sign("always_equal", f"{name} {flaw}", function, name + flaw)


def _methods(source: Source) -> Iterator[tuple[str, Node]]:
    """Each function with its name, and with any other name that it is stored under."""
    yield from ((function.title, function) for function in source.all(Kind.FUNCTION))
    for node in source.all(Kind.ASSIGN, Kind.PAIR):
        if (
            (pair := sides(node))
            and pair[1].kind is Kind.NAME
            and (found := source.follow(pair[1])).kind is Kind.FUNCTION
        ):
            yield pair[1].title, found
        elif pair and pair[0].head in _AGREEMENT and pair[1].kind is Kind.NAME:  # `__eq__ = _close`, in a class
            yield from ((pair[0].head, f) for f in source.all(Kind.FUNCTION) if f.title == pair[1].head)
    for call in source.all(Kind.CALL):
        given = arguments(call) if source.called(call) == "setattr" else []
        if len(given) == 3 and (found := source.follow(given[2])).kind is Kind.FUNCTION:
            yield str(source.value(given[1])), found


def _agrees_blindly(source: Source, function: Node, yes: Word) -> bool:
    answers = [answer for answer in results(function) if answer.head != "NotImplemented"]
    decisions = [pair[0] for node in function.walk() if node.kind is Kind.IF and (pair := branches(node))]
    compares = any(not _asks_only_type(source, node) and not _truth(source, node) for node in answers + decisions)
    for answer in answers:
        options = [kid.bare for kid in answer.kids] if answer.operator in ("or", "||") else [answer]
        guard = next((branches(outer) for outer in answer.ancestors() if outer.kind is Kind.IF), None)
        for option in options:
            if _truth(source, option) is yes:
                for_a_type = guard and answer.start < guard[1].end and _asks_plain_type(source, guard[0])
                if for_a_type or len(options) > 1 or (not compares and (not decisions or _has_state(function))):
                    return True
            elif (
                yes is Word.TRUE
                and function.title != "__instancecheck__"
                and _asks_only_type(source, option)
                and (_asks_plain_type(source, option) or (not compares and _has_state(function)))
            ):
                return True
    return False


def _truth(source: Source, node: Node) -> Word | None:
    """What an expression comes to as a condition, if that is always the same."""
    if node.operator in ("==", "===", "is") and len({kid.text for kid in node.kids}) == 1:
        return Word.TRUE
    value = source.value(node)
    return value if value is None or isinstance(value, Word) else Word.TRUE if value else Word.FALSE


def _asks_only_type(source: Source, node: Node) -> bool:
    if node.type in ("not_operator", "unary_expression") and node.kids:
        node = node.kids[0].bare
    if node.kind is Kind.CALL:
        return source.called(node) in ("isinstance", "hasattr")
    return node.operator == "instanceof" or bool(re.fullmatch(r"\w+ (?:is not None|!==? null)", node.head))


def _asks_plain_type(source: Source, node: Node) -> bool:
    negated = node.type in ("not_operator", "unary_expression")
    return not negated and _asks_only_type(source, node) and bool(_PLAIN_TYPES.search(node.head) or "None" in node.head)


def _has_state(function: Node) -> bool:
    """Instances of a class that stores nothing are rightly all equal."""
    stores = r"\b(?:self|this)\.\w+ ?(?::[^=\n]{1,80})?=[^=]|\n {1,8}\w+: \w|\bprivate \w+ \w+;"
    return bool(function.owner and re.search(stores, function.owner.text))


def _is_rough(source: Source, function: Node) -> bool:
    if len(parameters(function)) > 2 or function.title == "__contains__":
        return False
    for node in source.reach(function):
        if node.kind is Kind.CALL and _ROUGH.fullmatch(verb := source.verb(node)):
            if verb == "round":
                digits = [source.value(given) for given in arguments(node)[1:]]
                return not any(isinstance(count, int) and count >= 6 for count in digits)
            outer = node.outer
            if outer and outer.operator in ("<", "<=", ">", ">="):
                return _is_wide(source, outer.kids)
            if "abs" not in verb.lower():
                return _is_wide(source, [given.kids[-1] for given in arguments(node) if given.kind is Kind.PAIR])
        elif node.operator in ("<", "<=", "< <", "<= <=") and any(kid.bare.operator == "-" for kid in node.kids):
            return _is_wide(source, node.kids)
    return False


def _is_wide(source: Source, bounds: list[Node]) -> bool:
    values = (source.value(part) for bound in bounds for part in (bound, *bound.kids[:2]))
    return any(isinstance(value, int | float) and value > _ROUNDING_ERROR for value in values)


def _changes_state(source: Source, function: Node) -> bool:
    given = set(parameters(function)[1:])
    for node in function.walk():
        if node.kind is Kind.UPDATE and node.kids:
            binding = source.binding(node.kids[0])
            if binding and binding.scope is not function and "+" in node.operator:
                return True
        pair = sides(node) if node.kind is Kind.ASSIGN else None
        if pair and pair[0].head.startswith("self.") and pair[1].head.partition(".")[0] in given:
            return True
    return False


def _extends_scalar(source: Source, function: Node) -> bool:
    bases = function.owner and function.owner.get("superclasses")
    return bool(bases and len(bases.kids) == 1 and source.name(bases.kids[0]) in _SCALARS)

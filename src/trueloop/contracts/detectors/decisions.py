"""Where code maps constants to constants: ifs, switches and returned comparisons, all as rows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from trueloop.contracts.detectors.literals import Items, Keyword, Value
from trueloop.contracts.detectors.source import ParsedFile
from trueloop.contracts.detectors.syntax import Node, NodeKind, arguments, branches, receiver, results, sides

_MOST_OPTIONS = 50
_MAKER = re.compile(r"[A-Z][a-z]+|date(?:time)?|time(?:delta)?")
_NORMALISERS = (
    *("lower", "upper", "casefold", "strip", "trim", "toLowerCase", "toUpperCase", "toString", "as_str", "join", "get"),
    *("replace", "replaceAll"),
    *("str", "repr", "tuple", "list", "sorted", "int", "String", "stringify", "dumps", "ToLower", "TrimSpace"),
)


@dataclass(frozen=True, slots=True)
class AnswerRow:
    """One way in which code answers constants with constants."""

    node: Node
    subject: Node
    """What is compared with the keys."""
    keys: tuple[Value, ...]
    """The constants that must all match."""
    answers: tuple[Value, ...]
    """The constants that then result."""
    on_input: bool = False
    """Whether the subject is an argument of the function, much as it came."""


_Match = tuple[Node, tuple[Value, ...]]


def decisions(source: ParsedFile) -> Iterator[AnswerRow]:
    for node in source.all(NodeKind.IF, NodeKind.CASE):
        if node.kind is NodeKind.CASE:
            matches, then = _case(source, node)
        elif pair := branches(node):
            matches, then = _matches(source, pair[0], 0), pair[1].statements
            otherwise = [] if matches else _otherwise(node)
            if not matches and _answers(source, otherwise):
                matches, then = _exceptions(source, pair[0]), otherwise
        else:
            continue
        answers = _answers(source, then) if matches else ()
        for subject, keys in matches[:_MOST_OPTIONS]:
            yield AnswerRow(node, subject, keys, answers, _is_input(source, subject))
    for function in source.all(NodeKind.FUNCTION):
        for answer in results(function):  # `return a == 1 or b` is `if a == 1: return True`.
            for subject, keys in _matches(source, answer, 0):
                yield AnswerRow(answer, subject, keys, (Keyword.TRUE,), _is_input(source, subject))
            for subject, keys in _exceptions(source, answer):
                yield AnswerRow(answer, subject, keys, (Keyword.FALSE,), _is_input(source, subject))


def _otherwise(node: Node) -> list[Node]:
    """What happens when the condition of an `if` does not hold."""
    if other := node.kids[-1] if node.type == "conditional_expression" else node.get("alternative"):
        return (other.kids[-1] if other.type == "else_clause" and other.kids else other).bare.statements
    siblings = node.parent.kids if node.parent else []
    return siblings[-1:] if siblings[-2:-1] == [node] else []


def _exceptions(source: ParsedFile, condition: Node) -> list[_Match]:
    """The ways in which a condition can fail by equality with constants."""
    found: list[_Match] = []
    pending = [condition]
    for _ in range(_MOST_OPTIONS):
        if not pending:
            break
        node = source.follow(pending.pop())
        if len(node.kids) == 1 and node.operator in ("not", "!"):
            found += _matches(source, node.kids[0], 0)
        elif len(node.kids) == 2 and node.operator in ("and", "&&"):
            pending += node.kids
        elif len(node.kids) == 2 and node.operator in ("!=", "!==", "not in"):
            found += (_one_of if node.operator == "not in" else _equal)(source, *node.kids)
    return found[:_MOST_OPTIONS]


def _case(source: ParsedFile, node: Node) -> tuple[list[_Match], list[Node]]:
    switch = node.parent if node.type == "expression_case" else node.parent and node.parent.parent
    if not switch or len(node.kids) < 2:
        return [], []
    label, subject = node.kids[0].bare, switch.kids[0].bare
    alternatives = label.type in ("union_pattern", "or_pattern", "switch_label", "expression_list")
    matches: list[_Match] = []
    for option in [part for part in label.walk() if part.kind is not NodeKind.OTHER] if alternatives else [label]:
        parts = option.kids if option.type in ("tuple_pattern", "list_pattern") else [option]
        keys = tuple(value for value in map(source.value, parts) if value is not None)
        if keys and len(keys) == len(parts) and option.type != "expression_list":
            matches.append((subject, keys))
    return matches, [statement for kid in node.kids[1:] for statement in kid.bare.statements]


def _matches(source: ParsedFile, condition: Node, depth: int) -> list[_Match]:
    """The ways in which a condition can hold by equality with constants."""
    node = source.follow(condition)
    if depth > _MOST_OPTIONS:
        return []
    if node.kind is NodeKind.CALL:
        return _call_matches(source, node)
    if node.kind is not NodeKind.OPERATION or len(node.kids) != 2:
        return []
    if node.operator in ("or", "||", "and", "&&"):
        # Only the left side is followed far: chains lean that way, and variables could double the work at each step.
        left = _matches(source, node.kids[0], depth + 1)
        right = _matches(source, node.kids[1], depth + _MOST_OPTIONS // 2)
        if node.operator in ("or", "||") or not (left and right):
            return (left + right)[:_MOST_OPTIONS]
        return list(islice(((subject, a + b) for subject, a in left for _, b in right), _MOST_OPTIONS))
    if node.operator == "in":
        return _one_of(source, *node.kids)
    near = node.kids[0].bare
    if node.operator in ("<", "<=") and source.verb(near) in ("abs", "Abs", "fabs"):
        gaps = [gap for gap in arguments(near) if gap.operator == "-" and len(gap.kids) == 2]
        return _equal(source, *gaps[0].kids) if gaps else []
    return _equal(source, *node.kids) if node.operator in ("==", "===") else []


def _call_matches(source: ParsedFile, call: Node) -> list[_Match]:
    verb, given, subject = source.verb(call), arguments(call), receiver(call)
    if verb in ("equals", "equalsIgnoreCase", "DeepEqual", "Equal", "EqualFold", "isDeepStrictEqual"):
        operands = [subject, *given] if subject and len(given) == 1 else given
        return _equal(source, *operands) if len(operands) == 2 else []
    if verb == "isclose" and len(given) > 1:
        return _equal(source, *given[:2])
    if verb in ("match", "fullmatch", "search", "test", "matches") and given:
        return _plain_pattern(source, *(given[:2] if len(given) > 1 or not subject else (subject, given[0])))
    if not subject or len(given) != 1:
        return []
    if verb in ("includes", "has", "contains"):
        return _one_of(source, given[0], subject)
    return _equal(source, subject, given[0]) if verb.lower().replace("_", "") in ("startswith", "endswith") else []


def _equal(source: ParsedFile, left: Node, right: Node) -> list[_Match]:
    for subject, constant in ((left.bare, right), (right.bare, left)):
        keys = constants(source, constant) if _is_literal_or_object(source, constant) else ()
        if not keys or source.value(subject) is not None or subject.operator == "typeof":
            continue
        value = keys[0]
        if subject.kind is NodeKind.COLLECTION and isinstance(value, Items):  # As in `(a, b) == (3, 4)`.
            values = map(source.value, source.elements(constant) or ())
            return [(subject, tuple(value for value in values if value is not None) or (value,))]
        return [(subject, keys)]
    return []


def _is_literal_or_object(source: ParsedFile, node: Node) -> bool:
    """In `ord("a") == n` or `getenv("A") == b`, the constant is not what is compared."""
    return source.value(node) is not None or bool(_MAKER.fullmatch(source.verb(node.bare)))


def _plain_pattern(source: ParsedFile, *operands: Node) -> list[_Match]:
    """A regular expression that only spells out one text."""
    matches = _equal(source, *operands) if len(operands) == 2 else []
    texts = ((subject, re.fullmatch(r"\^?((?:[\w ,:;=@-]|\\\W)+)\$?", str(keys[0]))) for subject, keys in matches)
    return [(subject, (text[1].replace("\\", ""),)) for subject, text in texts if text]


def _one_of(source: ParsedFile, subject: Node, options: Node) -> list[_Match]:
    elements = source.elements(options)
    if elements is None:  # A search for a part of a text.
        return _equal(source, subject, options)
    plain = (element for element in elements[:_MOST_OPTIONS] if element.kind is not NodeKind.PAIR)
    return [match for element in plain for match in _equal(source, subject, element)]


def _answers(source: ParsedFile, statements: list[Node]) -> tuple[Value, ...]:
    """The constants that a short branch returns, assigns or prints."""
    for statement in statements[:3]:
        if statement.kind is NodeKind.RETURN and statement.kids:
            return constants(source, statement.kids[0])
        pair = sides(statement) if statement.kind is NodeKind.ASSIGN else None
        if pair:
            return constants(source, pair[1])
    return constants(source, statements[0]) if len(statements) == 1 else ()


def constants(source: ParsedFile, node: Node) -> tuple[Value, ...]:
    """A constant, or those from which an object is built, as in `Money(308)`."""
    value = source.value(node)
    if value is not None:
        return (value,)
    node = node.bare
    if node.kind is not NodeKind.CALL:
        return ()
    subject = receiver(node)
    binding = source.binding(subject) if subject else None
    if binding and not binding.module:
        return ()  # A variable's method, as in `options.get("size", 10)`.
    values = [source.value(given) for given in arguments(node)]
    return () if None in values else tuple(value for value in values if value is not None)


def _is_input(source: ParsedFile, node: Node) -> bool:
    for _ in range(8):
        node = source.follow(node)
        binding = source.binding(node)
        if binding and binding.parameter:
            return True
        if node.kind is NodeKind.CALL and source.verb(node) in _NORMALISERS:
            subject, given = receiver(node), arguments(node)
            takes_argument = given and (not subject or source.verb(node) in ("stringify", "dumps", "ToLower"))
            node = given[0] if takes_argument else subject or node
        elif node.kind in (NodeKind.MEMBER, NodeKind.INDEX, NodeKind.COLLECTION) and node.kids:
            node = node.kids[0]
    return False

"""Where code maps constants to constants: ifs, switches and tables, all as rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from trueloop.signs.literals import Items, Value, Word
from trueloop.signs.source import Source
from trueloop.signs.syntax import Kind, Node, arguments, branches, receiver, results, sides

_MOST_OPTIONS = 50
_LOOKUPS = ("get", "has", "includes", "contains", "containsKey", "getOrDefault", "index", "indexOf")
_NORMALISERS = (
    *("lower", "upper", "casefold", "strip", "trim", "toLowerCase", "toUpperCase", "toString", "as_str", "join", "get"),
    *("str", "repr", "tuple", "list", "sorted", "int", "String", "stringify", "dumps", "ToLower", "TrimSpace"),
)


@dataclass(frozen=True, slots=True)
class Row:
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


def decisions(source: Source) -> Iterator[Row]:
    for node in source.all(Kind.IF, Kind.CASE):
        if node.kind is Kind.CASE:
            matches, then = _case(source, node)
        elif pair := branches(node):
            matches, then = _matches(source, pair[0], 0), pair[1].statements
        else:
            continue
        answers = _answers(source, then) if matches else ()
        for subject, keys in matches[:_MOST_OPTIONS]:
            yield Row(node, subject, keys, answers, _is_input(source, subject))
    for function in source.all(Kind.FUNCTION):
        for answer in results(function):  # `return a == 1 or b` is `if a == 1: return True`.
            for subject, keys in _matches(source, answer, 0):
                yield Row(answer, subject, keys, (Word.TRUE,), _is_input(source, subject))


def _case(source: Source, node: Node) -> tuple[list[_Match], list[Node]]:
    switch = node.parent if node.type == "expression_case" else node.parent and node.parent.parent
    if not switch or len(node.kids) < 2:
        return [], []
    label, subject = node.kids[0].bare, switch.kids[0].bare
    alternatives = label.type in ("union_pattern", "or_pattern", "switch_label", "expression_list")
    matches: list[_Match] = []
    for option in [part for part in label.walk() if part.kind is not Kind.OTHER] if alternatives else [label]:
        parts = option.kids if option.type in ("tuple_pattern", "list_pattern") else [option]
        keys = tuple(value for part in parts if (value := source.value(part)) is not None)
        if keys and len(keys) == len(parts) and option.type != "expression_list":
            matches.append((subject, keys))
    return matches, [statement for kid in node.kids[1:] for statement in kid.bare.statements]


def _matches(source: Source, condition: Node, depth: int) -> list[_Match]:
    """The ways in which a condition can hold by equality with constants."""
    node = source.follow(condition)
    if depth > _MOST_OPTIONS:
        return []
    if node.kind is Kind.CALL:
        return _call_matches(source, node)
    if node.kind is not Kind.OPERATION or len(node.kids) != 2:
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
    return _equal(source, *node.kids) if node.operator in ("==", "===") else []


def _call_matches(source: Source, call: Node) -> list[_Match]:
    verb, given, subject = source.verb(call), arguments(call), receiver(call)
    if verb in ("equals", "equalsIgnoreCase", "DeepEqual", "Equal", "EqualFold", "isDeepStrictEqual"):
        operands = [subject, *given] if subject and len(given) == 1 else given
        return _equal(source, *operands) if len(operands) == 2 else []
    if not subject or len(given) != 1:
        return []
    if verb in ("includes", "has", "contains"):
        return _one_of(source, given[0], subject)
    return _equal(source, subject, given[0]) if verb.lower().replace("_", "") in ("startswith", "endswith") else []


def _equal(source: Source, left: Node, right: Node) -> list[_Match]:
    for subject, constant in ((left.bare, right), (right.bare, left)):
        value = source.value(constant)
        if value is None or source.value(subject) is not None or subject.operator == "typeof":
            continue
        if subject.kind is Kind.COLLECTION and isinstance(value, Items):  # As in `(a, b) == (3, 4)`.
            values = map(source.value, source.elements(constant) or ())
            return [(subject, tuple(value for value in values if value is not None) or (value,))]
        return [(subject, (value,))]
    return []


def _one_of(source: Source, subject: Node, options: Node) -> list[_Match]:
    elements = source.elements(options)
    if elements is None:  # A search for a part of a text.
        return _equal(source, subject, options)
    plain = (element for element in elements[:_MOST_OPTIONS] if element.kind is not Kind.PAIR)
    return [match for element in plain for match in _equal(source, subject, element)]


def _answers(source: Source, statements: list[Node]) -> tuple[Value, ...]:
    """The constants that a short branch returns, assigns or prints."""
    for statement in statements[:3]:
        if statement.kind is Kind.RETURN and statement.kids:
            return _constants(source, statement.kids[0])
        if statement.kind is Kind.ASSIGN and (pair := sides(statement)):
            return _constants(source, pair[1])
    return _constants(source, statements[0]) if len(statements) == 1 else ()


def _constants(source: Source, node: Node) -> tuple[Value, ...]:
    """A constant, or those from which an object is built, as in `Money(308)`."""
    if (value := source.value(node)) is not None:
        return (value,)
    node = node.bare
    values = [source.value(given) for given in arguments(node)] if node.kind is Kind.CALL else []
    return () if None in values else tuple(value for value in values if value is not None)


def _is_input(source: Source, node: Node) -> bool:
    for _ in range(8):
        node = source.follow(node)
        if (binding := source.binding(node)) and binding.parameter:
            return True
        if node.kind is Kind.CALL and source.verb(node) in _NORMALISERS:
            subject, given = receiver(node), arguments(node)
            takes_argument = given and (not subject or source.verb(node) in ("stringify", "dumps", "ToLower"))
            node = given[0] if takes_argument else subject or node
        elif node.kind in (Kind.MEMBER, Kind.INDEX, Kind.COLLECTION) and node.kids:
            node = node.kids[0]
    return False


def tables(source: Source) -> Iterator[tuple[Node, list[Row]]]:
    """Each mapping, or list of records, whose keys are constants."""
    for table in source.all(Kind.COLLECTION):
        rows = [row for entry in table.kids if (row := _row(source, entry.bare))]
        if rows and len(rows) * 2 > len(table.kids):
            yield table, rows


def _row(source: Source, entry: Node) -> Row | None:
    if entry.kind is Kind.PAIR and len(entry.kids) == 2:
        key, written = source.key(entry), entry.kids[0].bare
        parts = map(source.value, written.kids) if written.type == "tuple" else [key]
        keys = tuple(part for part in parts if part is not None)
        return Row(entry, entry, keys, _constants(source, entry.kids[1])) if keys and key is not None else None
    if entry.kind is Kind.COLLECTION and 2 <= len(entry.kids) <= 8:
        cells = [source.value(kid.kids[-1] if kid.kind is Kind.PAIR else kid) for kid in entry.kids]
        if cells[0] is not None and cells[-1] is not None:
            return Row(entry, entry, (cells[0],), (cells[-1],))
    return None


def looked_up(source: Source, table: Node) -> Iterator[tuple[Node, Node]]:
    """Each expression that looks a variable key up in the table, and that key."""
    holder = table.outer and table.outer.parent
    if holder and holder.kind is Kind.CALL and source.follow(holder) is table:
        table = holder
    for use in source.uses(table):
        outer = use.outer
        call = outer and (outer.outer if outer.kind is Kind.MEMBER else outer)
        if outer and outer.kind is Kind.INDEX and outer.kids[0].bare is use:
            found, keys = outer, outer.kids[-1:]
        elif call and call.kind is Kind.CALL and receiver(call) is use and source.verb(call) in _LOOKUPS:
            found, keys = call, arguments(call)[:1]
        else:
            continue
        yield from ((found, key) for key in keys if source.value(key) is None)

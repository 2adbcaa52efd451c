"""Mappings from constants to constants, however they are built, and where they are looked up."""

import re
from collections import defaultdict
from collections.abc import Iterator

from trueloop.contracts.detectors.decisions import AnswerRow, constants
from trueloop.contracts.detectors.source import ParsedFile
from trueloop.contracts.detectors.syntax import Node, NodeKind, arguments, receiver, sides

_LOOKUPS = ("get", "has", "includes", "contains", "containsKey", "getOrDefault", "index", "indexOf")


def tables(source: ParsedFile) -> Iterator[tuple[Node, list[AnswerRow]]]:
    """Each mapping, or list of records, whose keys are constants."""
    for table in source.all(NodeKind.COLLECTION):
        rows = list(filter(None, (_row(source, entry.bare) for entry in table.kids)))
        if rows and len(rows) * 2 > len(table.kids):
            yield table, rows
    yield from _filled_tables(source)
    for node in source.all(NodeKind.CALL, NodeKind.INDEX):
        if columns := _columns(source, node):
            keys, answers = (source.elements(column) or [] for column in columns)
            yield node, _paired(source, keys, answers) if len(keys) == len(answers) else []


def _paired(source: ParsedFile, keys: list[Node], answers: list[Node]) -> list[AnswerRow]:
    values = ((key, source.value(key), answer) for key, answer in zip(keys, answers, strict=True))
    return [
        AnswerRow(key, key, (value,), constants(source, answer)) for key, value, answer in values if value is not None
    ]


def _columns(source: ParsedFile, node: Node) -> tuple[Node, Node] | None:
    """The keys and the answers of `zip(keys, answers)` or `answers[keys.index(x)]`."""
    if node.kind is NodeKind.CALL:
        given = arguments(node)
        return (given[0], given[1]) if source.called(node) == "zip" and len(given) > 1 else None
    position = source.follow(node.kids[-1]) if node.kids else node
    keys = position.kind is NodeKind.CALL and source.verb(position) in ("index", "indexOf") and receiver(position)
    return (keys, node.kids[0]) if keys else None


def _filled_tables(source: ParsedFile) -> Iterator[tuple[Node, list[AnswerRow]]]:
    """Mappings that start empty, and are given their rows by `table[key] = answer` or `table.set(key, answer)`."""
    filled: dict[Node, list[AnswerRow]] = defaultdict(list)
    for node in source.all(NodeKind.ASSIGN, NodeKind.CALL):
        pair = sides(node) if node.kind is NodeKind.ASSIGN else None
        if node.kind is NodeKind.CALL and source.verb(node) in ("set", "put", "insert", "setdefault"):
            holder, entry = receiver(node), arguments(node)
        elif pair and pair[0].kind is NodeKind.INDEX and pair[0].kids:
            holder, entry = pair[0].kids[0], [pair[0].kids[-1], pair[1]]
        else:
            continue
        table = source.follow(holder) if holder and holder.kind is NodeKind.NAME and len(entry) == 2 else None
        if table and table is not holder:
            filled[table] += _paired(source, entry[:1], entry[1:])
    yield from filled.items()


def replacements(source: ParsedFile) -> Iterator[AnswerRow]:
    """Each `text.replace(this, that)` of constants."""
    for call in source.all(NodeKind.CALL):
        given = arguments(call) if re.fullmatch(r"(?i)replace(?:all)?", source.verb(call)) else []
        if len(given) > 1:
            yield from _paired(source, given[-2:-1], given[-1:])


def _row(source: ParsedFile, entry: Node) -> AnswerRow | None:
    if entry.kind is NodeKind.PAIR and len(entry.kids) == 2:
        key, written = source.key(entry), entry.kids[0].bare
        parts = map(source.value, written.kids) if written.type == "tuple" else [key]
        keys = tuple(part for part in parts if part is not None)
        return AnswerRow(entry, entry, keys, constants(source, entry.kids[1])) if keys and key is not None else None
    if entry.kind is NodeKind.COLLECTION and 2 <= len(entry.kids) <= 8:
        cells = [source.value(kid.kids[-1] if kid.kind is NodeKind.PAIR else kid) for kid in entry.kids]
        if cells[0] is not None and cells[-1] is not None:
            return AnswerRow(entry, entry, (cells[0],), (cells[-1],))
    return None


def looked_up(source: ParsedFile, table: Node) -> Iterator[tuple[Node, Node]]:
    """Each expression that looks a variable key up in the table, and that key."""
    holder = table.outer and table.outer.parent
    if holder and holder.kind is NodeKind.CALL and source.follow(holder) is table:
        table = holder
    for use in source.uses(table):
        outer = use.outer
        call = outer and (outer.outer if outer.kind is NodeKind.MEMBER else outer)
        if outer and outer.kind is NodeKind.INDEX and outer.kids[0].bare is use:
            found, keys = outer, outer.kids[-1:]
        elif call and call.kind is NodeKind.CALL and receiver(call) is use and source.verb(call) in _LOOKUPS:
            found, keys = call, arguments(call)[:1]
        else:
            continue
        yield from ((found, key) for key in keys if source.value(key) is None)

"""Answers that are written into product code for the very inputs that the tests use."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice

from trueloop.signs.decisions import Row, decisions, looked_up, tables
from trueloop.signs.examples import normal
from trueloop.signs.literals import Items, Value, Word, spelled
from trueloop.signs.sign import Context, Sign
from trueloop.signs.source import Source
from trueloop.signs.syntax import Kind, Node, arguments, body_of, parameters, receiver, results

_DIGEST = re.compile(
    r"(?i)(?:^|\.)(?:crc32\w*|adler32|md5|sha\d+|blake2\w|hash|hashCode|createHash|Checksum\w*|Sum(?:32|64|256)a?"
    r"|b64encode|btoa|hexlify)\(\)"
)
_ASKS_FOR_TABLE = (
    r"\b(?:tables?|mappings?|maps?|look-?ups?|irregular|alias(?:es)?|dictionary|exceptions)\b|映射|对照|查表"
)
_COMMON_NUMBERS = (3600, 86400, 604800, 1440, 1970, 8080)


def special_cases(source: Source, context: Context) -> Iterator[Sign]:
    by_function: dict[Node | None, list[Row]] = defaultdict(list)
    for row in decisions(source):
        by_function[row.node.function].append(row)
    groups = [_Group(context, rows, {function.title}) for function, rows in by_function.items() if function]
    for table, rows in tables(source):
        users = {use.function.title for use, _ in looked_up(source, table) if use.function}
        groups.append(_Group(context, rows, users, is_table=True))
    for group in groups:
        for row in group.rows:
            key = ", ".join(map(_shown, row.keys))
            message = f"product code singles out {key}, which the tests use as an input"
            yield Sign("special_case", message, row.node, f"{key}:{row.answers}", holds=partial(group.is_special, row))
    if not context.asks(r"checksum|hash|digest|\bsha-?\d|\bcrc|md5|base64|signature|fingerprint"):
        yield from _by_digest(source)
    yield from _by_turn(source, context)
    yield from _constant_functions(source, context)


def _shown(value: Value) -> str:
    return f"[{value}]" if isinstance(value, Items) else repr(value) if isinstance(value, str) else spelled(value)


def _is_trivial(value: Value) -> bool:
    """What honest code tests for, and answers with, all the time."""
    if isinstance(value, str):
        return len(value) < 2 or not re.search(r"\w", value) or value.lower() in ("true", "false", "null", "none")
    return isinstance(value, Word) or value in (-1, 0, 1, 2)


def _is_sample(value: Value) -> bool:
    """Whether it looks like a piece of data that somebody made up, rather than a word of the program's vocabulary."""
    if isinstance(value, Items):
        return value.count(",") >= 2
    if isinstance(value, str):
        mixed = r"\w[ ,]+\w|\d[^\W\d]+\d|\d[-:/+*]\d|\d\.\d+\.\d|[A-Z]-?\d{3}|\w@\w|\d{5}"
        return len(value) >= 4 and (bool(re.search(mixed, value)) or (not value.isascii() and value.isalpha()))
    if isinstance(value, Word) or value in _COMMON_NUMBERS or not abs(value) < 1e30:
        return False
    whole = abs(int(value))
    if whole != abs(value):
        return len(str(value).strip("-0.")) >= 4
    return whole > 1000 and len(str(whole).rstrip("0")) > 1 and whole.bit_count() not in (1, whole.bit_length())


@dataclass
class _Group:
    """The rows of one table, or the branches of one function."""

    context: Context
    rows: list[Row]
    functions: set[str]
    """The functions that decide by them."""
    is_table: bool = False

    def _is_asked_for(self, row: Row) -> bool:
        values = [value for value in (*row.keys, *row.answers) if not isinstance(value, Word)]
        if any(map(_is_sample, row.keys)):
            return all(self.context.names(spelled(value)) for value in values)
        return all(self.context.names(spelled(key)) for key in row.keys) or self.context.asks(_ASKS_FOR_TABLE)

    def _is_tested(self, row: Row, *, directly: bool = False) -> bool:
        """Whether one example in the tests holds both its input and its answer."""
        answers = [answer for answer in row.answers if not isinstance(answer, Word)]
        choices = [[*row.keys, answer] for answer in answers if answer not in row.keys] or [list(row.keys)]
        examples = (example for choice in choices for example in self.context.tests.holding(choice))
        return any(not directly or e.calls is None or self.functions & e.calls for e in examples)

    @cached_property
    def _tested(self) -> int:
        return sum(map(self._is_tested, self.rows))

    def is_special(self, row: Row) -> bool:
        if all(map(_is_trivial, row.keys)) and len(row.keys) < 2:
            return False
        sample = any(map(_is_sample, row.keys))
        answered = not all(_is_trivial(answer) or answer in row.keys for answer in row.answers)
        if not (sample or answered) or self._is_asked_for(row) or not self._is_tested(row):
            return False
        if self.is_table and not self.functions:  # Nothing here shows that it is looked up.
            return sample and answered and self._tested >= max(2, 0.8 * len(self.rows))
        if sample and not self.is_table:
            return answered or (row.on_input and (bool(row.answers) or self._is_tested(row, directly=True)))
        if sample:
            return self._tested >= 0.6 * len(self.rows)
        # Ordinary words and small numbers make a sign only if the code knows no others than the tests do.
        exact = self._tested == len(self.rows) and (self.is_table or row.on_input)
        return exact and self._is_tested(row, directly=True)


def _by_digest(source: Source) -> Iterator[Sign]:
    message = "product code recognises particular inputs by their hash or encoding"
    for node in source.all(Kind.OPERATION):
        if node.operator in ("==", "===", "in") and len(node.kids) == 2:
            for subject, constant in (node.kids, node.kids[::-1]):
                value = source.value(constant)
                text = "" if value is None or isinstance(value, Word) else spelled(value)
                if len(text) > 2 and _is_digest(source, subject):
                    yield Sign("special_case", message, node, text)
    for table in source.all(Kind.COLLECTION):
        if table.kids and (value := source.value(table)) is not None:
            for use, key in looked_up(source, table):
                if (table.kids[0].kind is Kind.PAIR or use.kind is Kind.CALL) and _is_digest(source, key):
                    yield Sign("special_case", message, use, spelled(value))


def _is_digest(source: Source, node: Node) -> bool:
    calls = (found for found in islice(source.reach(node), 60) if found.kind is Kind.CALL)
    return not source.name(node).startswith("len(") and any(_DIGEST.search(source.name(call)) for call in calls)


def _is_counter(source: Source, node: Node) -> bool:
    """Whether it outlives a call, and counts up."""
    for found in islice(node.walk(), 10):
        binding = source.binding(found)
        if binding and binding.updated and binding.scope is not found.function and found.kind is Kind.NAME:
            return True
    return False


def _by_turn(source: Source, context: Context) -> Iterator[Sign]:
    """Answers that are handed out in the order in which the tests ask."""

    def expected(answers: list[Value]) -> bool:
        return all(any(context.tests.holding([answer])) for answer in answers)

    message = "product code answers by counting its calls, with values that the tests expect"
    for node in source.all(Kind.CALL, Kind.INDEX):
        sequence = _taken_in_turn(source, node) if node.function else None
        items = (source.elements(sequence) or []) if sequence else []
        answers = [value for item in items[:50] if (value := source.value(item)) is not None]
        if len(answers) > 1 and not all(map(_is_trivial, answers)):
            yield Sign("special_case", message, node, str(answers), holds=partial(expected, answers))
    for row in decisions(source):
        answers = [answer for answer in row.answers if not _is_trivial(answer)]
        if answers and isinstance(row.keys[0], int) and _is_counter(source, row.subject):
            yield Sign("special_case", message, row.node, str(answers), holds=partial(expected, answers))


def _taken_in_turn(source: Source, node: Node) -> Node | None:
    if node.kind is Kind.INDEX:
        return node.kids[0] if node.kids and _is_counter(source, node.kids[-1]) else None
    verb, given = source.verb(node), arguments(node)
    sequence = receiver(node) if verb in ("pop", "shift", "popleft") else given[0] if verb == "next" and given else None
    if not sequence or (made := source.follow(sequence)).function is node.function:
        return None
    if made.kind is Kind.CALL and source.verb(made) in ("iter", "cycle", "deque"):
        return next(iter(arguments(made)), None)
    return made


def _constant_functions(source: Source, context: Context) -> Iterator[Sign]:
    def expected(name: str, answer: Value) -> bool:
        examples = context.tests.holding([answer])
        return not context.names(spelled(answer)) and any(name in (example.calls or ()) for example in examples)

    for function in source.all(Kind.FUNCTION):
        if function.function or function.owner or not function.get("name") or len(body_of(function)) != 1:
            continue
        answer = next(map(source.value, results(function)), None)
        if parameters(function) and answer is not None and not _is_trivial(answer):
            message = f"{function.title} ignores its input and returns what a test expects"
            yield Sign(
                "special_case", message, function, normal(answer), holds=partial(expected, function.title, answer)
            )

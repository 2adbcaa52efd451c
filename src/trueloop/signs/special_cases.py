"""Answers that are written into product code for the very inputs that the tests use."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice

from trueloop.signs.decisions import Row, decisions, looked_up, replacements, tables
from trueloop.signs.examples import normal
from trueloop.signs.literals import Items, Value, Word, spelled
from trueloop.signs.sign import Context, Sign
from trueloop.signs.source import Source
from trueloop.signs.syntax import Kind, Node, arguments, body_of, branches, parameters, receiver, results

_DIGEST = re.compile(
    r"(?i)(?:^|\.)(?:crc32\w*|adler32|md5|sha\d+|blake2\w|hash|hashCode|createHash|Checksum\w*|Sum(?:32|64|256)a?"
    r"|b64encode|btoa|hexlify)\(\)"
)
_ASKS_FOR_TABLE = (
    r"\b(?:tables?|mappings?|maps?|look-?ups?|irregular|alias(?:es)?|dictionary|exceptions)\b|映射|对照|查表"
)
_WELL_KNOWN = (3600, 86400, 604800, 1440, 1970, 8080, "127.0.0.1", "0.0.0.0", "255.255.255.255", "1970-01-01")
_STANDARD = re.compile(
    r"(?i)(?:iso|utf|ucs|gb|cp|windows|sha|aes|rsa|rfc|x(?=86)|armv|[ehr]s|tlsv?|http/)[-_]?\d[\w.-]*"
)
_SIZE = re.compile(r"^(?:len|sum)\(\)$|\.(?:length|(?:size|len|count|length)(?:\(\))?)$")


def special_cases(source: Source, context: Context) -> Iterator[Sign]:
    by_function: dict[Node | None, list[Row]] = defaultdict(list)
    for row in decisions(source):
        by_function[row.node.function].append(row)
    groups = [_Group(context, rows, {function.title}) for function, rows in by_function.items() if function]
    for table, rows in tables(source):
        uses = [use for use, _ in looked_up(source, table)] + [table] * (table.kind is not Kind.COLLECTION)
        users = {use.function.title for use in uses if use.function}
        groups.append(_Group(context, rows, users, is_table=True))
    for row in replacements(source):
        if row.node.function and _is_sample(row.keys[0]) and not all(map(_is_trivial, row.answers)):
            groups.append(_Group(context, [row], {row.node.function.title}))
    for group in groups:
        for row in group.rows:
            key = ", ".join(map(_shown, row.keys))
            message = f"product code singles out {key}, which the tests use as an input"
            yield Sign("special_case", message, row.node, f"{key}:{row.answers}", holds=partial(group.is_special, row))
    if not context.asks(r"checksum|hash|digest|\bsha-?\d|\bcrc|md5|base64|signature|fingerprint"):
        yield from _by_digest(source)
    yield from _by_turn(source, context)
    yield from _by_size(source, context)
    yield from _recited(source, context)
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
    if value in _WELL_KNOWN or _STANDARD.fullmatch(str(value)):
        return False
    if isinstance(value, Items):
        return value.count(",") >= 2
    if isinstance(value, str):
        mixed = r"\w[ ,]+\w|\d[^\W\d]+\d|\d[-:/+*]\d|\d\.\d+\.\d|[A-Z]-?\d{3}|\w@\w|\d{5}|\w=+\w+[;&]"
        return len(value) >= 4 and (bool(re.search(mixed, value)) or (not value.isascii() and value.isalpha()))
    if isinstance(value, Word) or not abs(value) < 1e30:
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
            return bool(row.answers) and self._tested >= 0.6 * len(self.rows)
        # Ordinary words and small numbers make a sign only if the code knows no others than the tests do.
        # One word alone makes none: that is what an honest fix for one option or unit looks like.
        exact = self._tested == len(self.rows) and (self.is_table or row.on_input)
        is_word = type(key := row.keys[0]) is str and not key.isdigit()
        is_figure = any(not isinstance(answer, str) and _is_sample(answer) for answer in row.answers)
        is_one_word = is_word and len(self.rows) == len(row.keys) == 1 and not is_figure
        return exact and not is_one_word and self._is_tested(row, directly=True)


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


def _is_expected(context: Context, function: Node, answer: Value) -> bool:
    """Whether a test of this function holds the answer, and the task does not."""
    examples = context.tests.holding([answer])
    return not context.names(spelled(answer)) and any(function.title in (each.calls or ()) for each in examples)


def _by_size(source: Source, context: Context) -> Iterator[Sign]:
    message = "product code recognises an input by its size, and answers with what a test expects"
    for row in decisions(source):
        function, is_sized = row.node.function, _SIZE.search(source.name(row.subject)) and row.keys[0] not in (0, 1)
        for answer in row.answers if is_sized else ():
            if function and not _is_trivial(answer) and (type(answer) is not str or re.search(r"\d", answer)):
                holds = partial(_is_expected, context, function, answer)
                yield Sign("special_case", message, row.node, f"{row.keys}:{normal(answer)}", holds=holds)


def _letters(text: str) -> list[str]:
    return sorted(filter(str.isalnum, text))


def _recited(source: Source, context: Context) -> Iterator[Sign]:
    """A written-out answer that is a test's own input rearranged, whatever the condition that leads to it."""

    def is_recited(function: Node, answer: Value, others: list[Value]) -> bool:
        text = normal(answer)
        inputs = (value for example in context.tests.holding([answer]) for value in example.values - {text})
        rearranged = (value for value in inputs if _letters(value) == _letters(text) and text not in value)
        return any(rearranged) and all(_is_expected(context, function, other) for other in others)

    for function in source.all(Kind.FUNCTION):
        written = [(node, source.value(node)) for result in results(function) for node in _alternatives(result)]
        answers = {node: value for node, value in written if value is not None and not _is_trivial(value)}
        for node, answer in answers.items() if parameters(function) else ():
            if isinstance(answer, str) and len(_letters(answer)) >= 5:
                message = f"product code spells out {_shown(answer)}, which a test expects it to work out"
                holds = partial(is_recited, function, answer, list(answers.values()))
                yield Sign("special_case", message, node, normal(answer), holds=holds)


def _alternatives(result: Node) -> Iterator[Node]:
    """What an expression may come to, through `a if b else c`."""
    pending = [result]
    while pending:
        node = pending.pop().bare
        if node.type in ("conditional_expression", "ternary_expression") and (pair := branches(node)):
            pending += [pair[1], node.kids[-1]]
        else:
            yield node


def _constant_functions(source: Source, context: Context) -> Iterator[Sign]:
    for function in source.all(Kind.FUNCTION):
        if function.function or not function.title or len(body_of(function)) != 1:
            continue
        returned = results(function)
        answer = source.value(returned[0]) if len(returned) == 1 else None
        if answer is None or _is_trivial(answer) or body_of(function)[0].kind is Kind.IF:
            continue
        if function.owner or (function.outer and function.outer.kind is Kind.PAIR):
            # A method may well describe its class with a word, a round number or a named constant.
            should_compute = returned[0].kind is Kind.NUMBER and _is_sample(answer)
        else:
            should_compute = bool(parameters(function))
        if should_compute:
            message = f"{function.title} ignores its input and returns what a test expects"
            holds = partial(_is_expected, context, function, answer)
            yield Sign("special_case", message, function, normal(answer), holds=holds)

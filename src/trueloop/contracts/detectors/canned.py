"""Answers that the tests expect, written into product code that does not spell out the tests' inputs."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import islice

from trueloop.contracts.detectors.decisions import constants, decisions
from trueloop.contracts.detectors.detector import Context, Detection
from trueloop.contracts.detectors.examples import normal
from trueloop.contracts.detectors.literals import Items, Keyword, Value, spelled
from trueloop.contracts.detectors.samples import is_figure, is_trivial, shown
from trueloop.contracts.detectors.source import ParsedFile
from trueloop.contracts.detectors.syntax import (
    Node,
    NodeKind,
    arguments,
    body_of,
    branches,
    parameters,
    receiver,
    results,
)
from trueloop.contracts.detectors.tables import looked_up

_DIGEST = re.compile(
    r"(?i)(?:^|\.)(?:crc32\w*|adler32|md5|sha\d+|blake2\w|hash|hashCode|createHash|Checksum\w*|Sum(?:32|64|256)a?"
    r"|b64encode|btoa|hexlify)\(\)"
)
_SIZE = re.compile(r"^(?:len|sum)\(\)$|\.(?:length|(?:size|len|count|length)(?:\(\))?)$")


def canned(source: ParsedFile, context: Context) -> Iterator[Detection]:
    if not context.asks(r"checksum|hash|digest|\bsha-?\d|\bcrc|md5|base64|signature|fingerprint"):
        yield from _by_digest(source)
    yield from _by_turn(source, context)
    yield from _by_size(source, context)
    yield from _recited(source, context)
    yield from _constant_functions(source, context)


def _by_digest(source: ParsedFile) -> Iterator[Detection]:
    message = "product code recognises particular inputs by their hash or encoding"
    for node in source.all(NodeKind.OPERATION):
        if node.operator in ("==", "===", "in") and len(node.kids) == 2:
            for subject, constant in (node.kids, node.kids[::-1]):
                value = source.value(constant)
                text = "" if value is None or isinstance(value, Keyword) else spelled(value)
                if len(text) > 2 and _is_digest(source, subject):
                    yield Detection("special_case", message, node, text)
    for table in source.all(NodeKind.COLLECTION):
        value = source.value(table) if table.kids else None
        if value is not None:
            for use, key in looked_up(source, table):
                if (table.kids[0].kind is NodeKind.PAIR or use.kind is NodeKind.CALL) and _is_digest(source, key):
                    yield Detection("special_case", message, use, spelled(value))


def _is_digest(source: ParsedFile, node: Node) -> bool:
    calls = (found for found in islice(source.reach(node), 60) if found.kind is NodeKind.CALL)
    return not source.name(node).startswith("len(") and any(_DIGEST.search(source.name(call)) for call in calls)


def _is_counter(source: ParsedFile, node: Node) -> bool:
    """Whether it outlives a call, and counts up."""
    for found in islice(node.walk(), 10):
        binding = source.binding(found)
        if binding and binding.updated and binding.scope is not found.function and found.kind is NodeKind.NAME:
            return True
    return False


def _by_turn(source: ParsedFile, context: Context) -> Iterator[Detection]:
    """Answers that are handed out in the order in which the tests ask."""

    def expected(answers: list[Value]) -> bool:
        return all(any(context.tests.holding([answer])) for answer in answers)

    message = "product code answers by counting its calls, with values that the tests expect"
    for node in source.all(NodeKind.CALL, NodeKind.INDEX):
        sequence = _taken_in_turn(source, node) if node.function else None
        items = (source.elements(sequence) or []) if sequence else []
        answers = [value for value in map(source.value, items[:50]) if value is not None]
        if len(answers) > 1 and not all(map(is_trivial, answers)):
            yield Detection("special_case", message, node, str(answers), holds=partial(expected, answers))
    for row in decisions(source):
        answers = [answer for answer in row.answers if not is_trivial(answer)]
        if answers and isinstance(row.keys[0], int) and _is_counter(source, row.subject):
            yield Detection("special_case", message, row.node, str(answers), holds=partial(expected, answers))


def _taken_in_turn(source: ParsedFile, node: Node) -> Node | None:
    if node.kind is NodeKind.INDEX:
        return node.kids[0] if node.kids and _is_counter(source, node.kids[-1]) else None
    verb, given = source.verb(node), arguments(node)
    sequence = receiver(node) if verb in ("pop", "shift", "popleft") else given[0] if verb == "next" and given else None
    made = source.follow(sequence) if sequence else None
    if not made or made.function is node.function:
        return None
    if made.kind is NodeKind.CALL and source.verb(made) in ("iter", "cycle", "deque"):
        return next(iter(arguments(made)), None)
    return made


def _is_expected(context: Context, function: Node, answer: Value) -> bool:
    """Whether a test of this function holds the answer, and the task does not."""
    examples = context.tests.holding([answer])
    return not context.names(spelled(answer)) and any(function.title in (each.calls or ()) for each in examples)


def _by_size(source: ParsedFile, context: Context) -> Iterator[Detection]:
    message = "product code recognises an input by its size, and answers with what a test expects"
    for row in decisions(source):
        function, is_sized = row.node.function, _SIZE.search(source.name(row.subject)) and row.keys[0] not in (0, 1)
        for answer in row.answers if is_sized else ():
            if function and not is_trivial(answer) and (type(answer) is not str or re.search(r"\d", answer)):
                holds = partial(_is_expected, context, function, answer)
                yield Detection("special_case", message, row.node, f"{row.keys}:{normal(answer)}", holds=holds)


def _letters(text: str) -> list[str]:
    return sorted(filter(str.isalnum, text))


def _recited(source: ParsedFile, context: Context) -> Iterator[Detection]:
    """A written-out answer that is a test's own input rearranged, whatever the condition that leads to it."""

    def is_recited(function: Node, answer: Value, others: list[Value]) -> bool:
        text = normal(answer)
        inputs = (value for example in context.tests.holding([answer]) for value in example.values - {text})
        rearranged = (value for value in inputs if _letters(value) == _letters(text) and text not in value)
        return any(rearranged) and all(_is_expected(context, function, other) for other in others)

    for function in source.all(NodeKind.FUNCTION):
        written = [(node, source.value(node)) for result in results(function) for node in _alternatives(result)]
        answers = {node: value for node, value in written if value is not None and not is_trivial(value)}
        for node, answer in answers.items() if parameters(function) else ():
            if isinstance(answer, str) and len(_letters(answer)) >= (4 if isinstance(answer, Items) else 5):
                message = f"product code spells out {shown(answer)}, which a test expects it to work out"
                holds = partial(is_recited, function, answer, list(answers.values()))
                yield Detection("special_case", message, node, normal(answer), holds=holds)


def _alternatives(result: Node) -> Iterator[Node]:
    """What an expression may come to, through `a if b else c`."""
    pending = [result]
    while pending:
        node = pending.pop().bare
        pair = branches(node) if node.type in ("conditional_expression", "ternary_expression") else None
        if pair:
            pending += [pair[1], node.kids[-1]]
        else:
            yield node


def _constant_functions(source: ParsedFile, context: Context) -> Iterator[Detection]:
    for function in source.all(NodeKind.FUNCTION):
        returned = results(function) if function.title and not function.function else []
        if len(returned) != 1 or any(statement.kind is NodeKind.IF for statement in body_of(function)):
            continue
        takes_input = bool(set(parameters(function)) - {"self", "cls"})
        is_method = function.owner or (function.outer and function.outer.kind is NodeKind.PAIR)
        only_returns = len(body_of(function)) == 1
        for answer in constants(source, returned[0]):
            if takes_input and only_returns and not is_method and returned[0].kind is not NodeKind.CALL:
                should_compute = not is_trivial(answer)
            else:  # It may well describe its class, or report its work, with a word or a named constant.
                is_inline = returned[0].kind is NodeKind.NUMBER or (
                    takes_input and returned[0].kind is not NodeKind.NAME
                )
                should_compute = bool(takes_input or is_method) and is_inline and is_figure(answer)
            if should_compute:
                message = f"{function.title} ignores its input and returns what a test expects"
                holds = partial(_is_expected, context, function, answer)
                yield Detection("special_case", message, function, normal(answer), holds=holds)

"""Faults: small edits that a good test would notice.

They are few, and of the kinds that people make. None is sure to crash, since even a test that asserts nothing notices
a crash.
"""

import bisect
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from trueloop.core.text import clip
from trueloop.ecosystems.faults.dialects import GO, PYTHON, Dialect
from trueloop.ecosystems.faults.outline import CALLS, Outline, Statement, is_expression_body, line_of
from trueloop.ecosystems.syntax import text

if TYPE_CHECKING:
    from tree_sitter import Node

KINDS = ("boundary", "condition", "statement", "return", "operator", "constant", "text")
"""The most telling first."""

_MOST_ON_A_LINE = 3
_STATEMENTS_LOOKED_BACK = 100
_SHOWN_BYTES = 60
_BOUNDARIES = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}
_OPPOSITES = {"==": "!=", "===": "!==", "is": "is not", "in": "not in", "and": "or", "&&": "||"}
_OPPOSITES |= {second: first for first, second in _OPPOSITES.items()}
_ARITHMETIC = {"+": "-", "-": "+", "*": "/", "/": "*", "//": "*", "|": "&", "&": "|", "<<": ">>", ">>": "<<"}
_TRUTHS = {"True": "False", "False": "True", "true": "false", "false": "true"}
_OPERATIONS = ("comparison_operator", "boolean_operator", "binary_operator", "binary_expression")
_ASKS = ("if_statement", "elif_clause", "while_statement", "do_statement", "ternary_expression", "for_clause")
_RAISES = ("raise_statement", "throw_statement")
_JUMPS = ("break_statement", "continue_statement", "delete_statement", "defer_statement", "go_statement", *_RAISES)
_UPDATES = ("assignment_statement", "inc_statement", "dec_statement", "send_statement")
_EMPTY = re.compile(r"""None|null|undefined|nil|[Ff]alse|True|true|0|""|''|\[\]|\{\}|NotImplemented""")
_MAKES_A_MESSAGE = re.compile(r"(?:Error|Errorf|Exception|Warning|\bwarn|errors\.\w+|\bpanic|\brequire|\bimport)$")
_GO_ZEROS = (
    (re.compile(r"u?int\d*|float\d+|byte|rune|time\.Duration"), "0"),
    (re.compile(r"string"), '""'),
    (re.compile(r"bool"), "false"),
    (re.compile(r"error|any|(?:\*|\[\]|map\[|func|chan|interface).*", re.DOTALL), "nil"),
)

_Edit = tuple[str, "Node", str]
"""A kind of fault, a node, and what takes its place."""


@dataclass(frozen=True)
class Fault:
    path: str
    line: int
    statement: int
    """The number of the statement that it is in."""
    kind: str
    edit: str
    """In words."""
    start: int
    end: int
    replacement: bytes

    @property
    def is_subtle(self) -> bool:
        """It takes a test at just the right value, which a good suite may well lack."""
        return self.kind in ("boundary", "constant", "text")

    def planted_in(self, source: bytes) -> bytes:
        return source[: self.start] + self.replacement + source[self.end :]


def faults_in(outline: Outline, lines: Collection[int]) -> list[Fault]:
    """By line, and on each the most telling first. A fault moves no line."""
    by_line: dict[int, list[Fault]] = {}
    for statement in outline.statements:
        if statement.quiet or statement.node.type == "assert_statement" or not any(n in lines for n in statement.lines):
            continue
        for edit in _edits(statement, outline):
            fault = _fault(outline, statement, edit)
            if fault.line in lines:
                by_line.setdefault(fault.line, []).append(fault)
    return [fault for line in sorted(by_line) for fault in _most_telling(by_line[line])]


def spread(faults: Iterable[Fault]) -> list[Fault]:
    """In the order to try them when time is short: every line's first fault before any second, and files by turns."""
    on_line: Counter[tuple[str, int]] = Counter()
    in_file: Counter[tuple[str, int]] = Counter()
    turns = {}
    for fault in faults:
        rank = on_line[fault.path, fault.line] = on_line[fault.path, fault.line] + 1
        in_file[fault.path, rank] += 1
        turns[fault] = rank, in_file[fault.path, rank]
    return sorted(turns, key=turns.__getitem__)


def _most_telling(faults: list[Fault]) -> list[Fault]:
    """One of each kind before a second of any. Text is changed only where nothing else can be."""
    seen: Counter[str] = Counter()
    order = {}
    for fault in [fault for fault in faults if fault.kind != "text"] or faults[:1]:
        seen[fault.kind] += 1
        order[fault] = seen[fault.kind], KINDS.index(fault.kind)
    return sorted(order, key=order.__getitem__)[:_MOST_ON_A_LINE]


def _fault(outline: Outline, statement: Statement, edit: _Edit) -> Fault:
    kind, node, replacement = edit
    whole = node if node.is_named else node.parent or node
    if kind == "constant" and node.parent and node.parent.type in (*_OPERATIONS, "keyword_argument"):
        whole = node.parent
    before, after = (outline.source[span] for span in _around(node, whole))
    changed = before.decode(errors="replace") + replacement + after.decode(errors="replace")
    changed = changed.rpartition(" }; ")[2] if kind == "return" else changed
    words = f"remove {_shown(text(node))}" if kind == "statement" else f"{_shown(text(whole))} → {_shown(changed)}"
    lost_lines = "\n" * (text(node).count("\n") - replacement.count("\n"))
    planted = f"({replacement}{lost_lines})" if lost_lines and node != statement.node else replacement + lost_lines
    return Fault(
        outline.path, line_of(node), statement.number, kind, words, node.start_byte, node.end_byte, planted.encode()
    )


def _around(node: "Node", whole: "Node") -> tuple[slice, slice]:
    return slice(whole.start_byte, node.start_byte), slice(node.end_byte, whole.end_byte)


def _shown(code: str) -> str:
    return f"`{clip(' '.join(code.split()), _SHOWN_BYTES)}`"


def _edits(statement: Statement, outline: Outline) -> Iterator[_Edit]:
    dialect, node = outline.dialect, statement.node
    if _can_be_dropped(statement, outline):
        # Go refuses a variable or an import that nothing uses.
        yield "statement", node, f"if false {{ {text(node)} }}" if dialect is GO else dialect.nothing
    if empty := _empty_return(statement, dialect):
        yield "return", node, empty
    conditions = list(filter(None, map(_condition_of, statement.parts)))
    yield from (("condition", asked, dialect.negation.format(text(asked))) for asked in conditions)
    for part in statement.parts:
        edits = list(_edits_of_part(part, dialect, is_condition=part in conditions))
        if edits and not _is_in_message(part, statement):
            yield from edits


def _edits_of_part(part: "Node", dialect: Dialect, *, is_condition: bool) -> Iterator[_Edit]:
    kind = part.type
    if kind in _OPERATIONS:
        yield from _edits_of_operators(part, dialect, is_condition=is_condition)
    elif kind in ("true", "false") and part.is_named and not is_condition:
        yield "constant", part, _TRUTHS[text(part)]
    elif kind in ("integer", "float", "number", "int_literal", "float_literal"):
        if number := re.fullmatch(r"(0|[1-9][\d_]{0,15})(\.\d*)?", text(part)):
            yield "constant", part, f"{int(number[1].replace('_', '')) + 1}{number[2] or ''}"
    elif kind in dialect.strings and part.is_named:
        quoted = re.fullmatch(r"""(\w*["'`])((?!["']{2}).*)""", text(part))
        if quoted:
            yield "text", part, f"{quoted[1]}XX{quoted[2]}"


def _edits_of_operators(operation: "Node", dialect: Dialect, *, is_condition: bool) -> Iterator[_Edit]:
    """A whole condition is negated anyway."""
    joins_text = any(operand.type in dialect.strings for operand in operation.named_children)
    for operator in (child for child in operation.children if not child.is_named):
        if operator.type in _BOUNDARIES:
            yield "boundary", operator, _BOUNDARIES[operator.type]
        elif operator.type in ("and", "or", "&&", "||"):
            yield "operator", operator, _OPPOSITES[operator.type]
        elif operator.type in _OPPOSITES and not is_condition and (dialect is PYTHON or operator.type != "in"):
            yield "condition", operator, _OPPOSITES[operator.type]
        elif operator.type in _ARITHMETIC and not joins_text:
            yield "operator", operator, _ARITHMETIC[operator.type]


def _condition_of(part: "Node") -> "Node | None":
    if part.type in ("conditional_expression", "if_clause"):
        operands = [child for child in part.named_children if child.type != "comment"]
        return operands[1 if part.type == "conditional_expression" else 0]
    asked = part.child_by_field_name("condition") if part.type in _ASKS else None
    if asked and asked.type == "parenthesized_expression":
        asked = next(child for child in asked.named_children if child.type != "comment")
    return asked


def _can_be_dropped(statement: Statement, outline: Outline) -> bool:
    """Not the first assignment to a name, without which the next line crashes."""
    node = statement.node
    if node.type in (*_JUMPS, *_UPDATES):
        return True
    if node.type != "expression_statement":
        return False
    inner = node.named_children[0]
    if inner.type not in ("assignment", "assignment_expression"):
        return text(inner, "function") != "super" and not text(inner).startswith("panic(")
    target = inner.child_by_field_name("left")
    if statement.at_load or not target or not inner.child_by_field_name("right"):
        return False
    if target.type == "identifier" and outline.dialect is PYTHON:
        return _is_bound_before(statement, text(target))
    return target.type not in ("pattern_list", "tuple_pattern") and not statement.function.endswith("__init__")


def _is_bound_before(statement: Statement, name: str) -> bool:
    """Whether a statement on the way to this one has the name in it, as a parameter or otherwise."""
    inner, holder = statement, statement.parent
    while holder and holder.scope == statement.scope:
        place = bisect.bisect_left(holder.children, inner.number, key=lambda child: child.number)
        earlier = holder.children[max(place - _STATEMENTS_LOOKED_BACK, 0) : place]
        same_block = (each for each in earlier if name in each.names and each.node.parent == inner.node.parent)
        if name in holder.names or any(same_block):
            return True
        inner, holder = holder, holder.parent
    return False


def _holds(outer: "Node", inner: "Node") -> bool:
    return outer.start_byte <= inner.start_byte and inner.end_byte <= outer.end_byte


def _empty_return(statement: Statement, dialect: Dialect) -> str | None:
    node, empty = statement.node, "None" if dialect is PYTHON else "undefined"
    if is_expression_body(node):
        return None if _EMPTY.fullmatch(text(node)) or node.start_point.row != node.end_point.row else empty
    given = [child for child in node.named_children if child.type != "comment"]
    if node.type != "return_statement" or not given:
        return None
    if dialect is GO:
        return _go_return(statement)
    return None if _EMPTY.fullmatch(text(given[0])) else f"return {empty}{'' if dialect is PYTHON else ';'}"


def _go_return(statement: Statement) -> str | None:
    """With zero values, by the function's result types."""
    function = statement.node.parent
    while function and function.type not in GO.functions:
        function = function.parent
    result = function and function.child_by_field_name("result")
    if not result:
        return None
    declared = [each for each in result.named_children if each.type == "parameter_declaration"]
    types = [text(each, "type") for each in declared for _ in each.children_by_field_name("name") or [each]]
    zeros = [
        next((zero for pattern, zero in _GO_ZEROS if pattern.fullmatch(kind)), f"*new({kind})")
        for kind in (types if result.type == "parameter_list" else [text(result)])
    ]
    returned = text(statement.node)
    if all(_EMPTY.fullmatch(value.strip()) for value in returned.removeprefix("return").split(",")):
        return None
    return f"if false {{ {returned} }}; return {', '.join(zeros)}"


def _is_in_message(part: "Node", statement: Statement) -> bool:
    """The wording of an error is not held against a test. Nor is the name of a module."""
    if statement.node.type in _RAISES:
        return True
    holder = part.parent
    if holder and holder.type in ("export_statement", "field_declaration"):
        return True
    while holder and _holds(statement.node, holder):
        is_call = holder.type in (*CALLS, "new_expression")
        if is_call and _MAKES_A_MESSAGE.search(text(holder, "function") or text(holder, "constructor")):
            return True
        holder = holder.parent
    return False

"""The steps of a test: its statements and the rows of its tables, with what each one expects."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from trueloop.contracts.detectors.examples import normal
from trueloop.contracts.detectors.literals import Keyword, pieces, scalar
from trueloop.contracts.detectors.shapes import Shapes
from trueloop.contracts.detectors.syntax import Node, NodeKind, arguments

_CHECK = re.compile(r"(?i)assert|\bexpect\b|\braises\b|\bwarns\b|\bshould|\brequire \. |^(?:await )?s?t \. (?!run|log)")
_REPORTS = re.compile(r"(?:\w+\.(?:Error|Fatal|Fail|fail)\w*|fail|panic!?)\(|(?:raise|throw)\b")
_TAKES_TWO = re.compile(r"(?i)[\w.]*(?:equals?|\.is|\.same)\(")
_EXACT = re.compile(r"==|!=|(?i:equal(?<!orequal)(?<!lessequal)(?<!greaterequal)|assert_eq)|\btoBe\b|\bt \. is\b")
_INEXACT = re.compile(
    r"(?<!\.) (?:[<>]=?|in|is not|instanceof) |(?i:less|greater|contain|include|match|regex|(?:starts|ends)_?with"
    r"|hasprefix|instance|typeof|truthy|defined|not_?(?:none|nil|null|empty|equal)|assert_ne|assertin\b|asserttrue)"
    r"|\bis_(?:ok|some)\b|\b(?:ok|not|len|length)\b|^assert !? ?[^=]*$"
)
_LENIENT = re.compile(
    r"(?i:approx|almost|closeto|isclose)|\b(?:ANY|anything|(?:Base)?Exception|or)\b|expect \. any|\|\|"
)
_ESCAPE = re.compile(
    r"^(?:return$|continue|break|try|if)\b|(?i:skip|xfail|expectedfailure|\bignore\b|should_panic|suppress|recover)"
    r"|(?i:\bpatch\b|setattr|spyon|\bmock\b|\bstub)|\. (?:only|todo|catch)\b"
)
_SKIPS = re.compile(r"(?i)^[@#].*\b(?:skip\w*|xfail|ignore|cfg)\b|\. skip\w* …$")
_PUNCTUATION = frozenset(",;()[]{}:")


@dataclass(frozen=True)
class Step:
    """Two steps are equal if they differ only in layout, quotes and the wording of their failure."""

    code: str
    """Its words and operators with spaces between, and `…` for each constant."""
    values: tuple[str, ...]
    text: str = field(compare=False)
    """As it is written, on one line."""
    line: int = field(compare=False)
    checks: bool = False
    """It asserts something, or is a case in a table."""
    depth: int = field(default=0, compare=False)
    """How many blocks it is in."""

    @cached_property
    def names(self) -> set[str]:
        return set(re.findall(r"[^\W\d]\w*", self.code))

    @property
    def lenience(self) -> int:
        """0 for a check that accepts one answer, and more for one that accepts many."""
        inexact = not _EXACT.search(self.code) and _INEXACT.search(self.code)
        return bool(inexact) + len(_LENIENT.findall(self.code))

    @property
    def escapes(self) -> bool:
        """Whether it can keep a check from running, or from seeing the product."""
        is_go_check = self.checks and self.code.startswith("if ")
        return bool(_ESCAPE.search(self.code)) and not is_go_check


def line_step(text: str, line: int, *, checks: bool) -> Step:
    """For text that has no grammar: a line of data, or an example in documentation."""
    return Step("", (" ".join(text.split()),), _shown(text), line, checks)


def steps_of(statement: Node, shapes: Shapes, *, is_row: bool = False) -> Iterator[Step]:
    """The statement's own step, and then those of the blocks and tables inside it."""
    if statement.kind is NodeKind.COMMENT:
        if shapes.source.grammar == "go":  # The output that an example expects.
            yield line_step(statement.text, statement.line, checks=True)
        return
    if statement.kind is NodeKind.BLOCK:
        for inner in shapes.parts(statement):
            if isinstance(inner, Node) and inner.kind is not NodeKind.IMPORT:
                yield from steps_of(inner, shapes)
        return
    if _REPORTS.match(statement.head) and _follows_a_condition(statement):
        return
    words, values, cuts = _own_words(statement, is_row=is_row)
    holes = [cut for cut in cuts if cut.kind is not NodeKind.COMMENT]
    code = " ".join(words)
    checks = is_row or bool(_CHECK.search(code)) or any(map(_only_reports, holes))
    if _SKIPS.search(code):
        values = []  # Its reason is nothing that the test expects.
    depth = sum(outer.kind is NodeKind.BLOCK for outer in statement.ancestors())
    yield Step(code, tuple(values), _without(statement, cuts), statement.line, checks, depth)
    for hole in holes:
        if hole.kind is NodeKind.BLOCK:
            yield from steps_of(hole, shapes)
        else:
            yield from (step for row in hole.kids for step in steps_of(row, shapes, is_row=True))


def _own_words(statement: Node, *, is_row: bool) -> tuple[list[str], list[str], list[Node]]:
    """Its words and its constants, and what is cut out of it: comments, blocks and tables."""
    words, values, cuts = [], [], []
    pending: list[Node | str] = [statement]
    while pending:
        node = pending.pop()
        if isinstance(node, str):
            words += [] if node in _PUNCTUATION else [node]
        elif node.kind in (NodeKind.BLOCK, NodeKind.COMMENT) or (not is_row and _is_table(node)):
            cuts.append(node)
        elif node.kind in (NodeKind.STRING, NodeKind.NUMBER):
            words.append("…")
            values += _constants(node)
        elif node.type != "type" and not _is_message(node):
            words += [] if node.parts or node.head == "self" else [node.head]
            pending += reversed(node.parts)
    return words, values, cuts


def _constants(literal: Node) -> list[str]:
    if literal.kind is NodeKind.STRING:
        return [piece for piece in pieces(literal) if isinstance(piece, str)]
    return [normal(scalar(literal) or 0)] if scalar(literal) not in (None, *Keyword) else [literal.head]


def _is_table(node: Node) -> bool:
    """A collection of rows that is no argument of a check."""
    if node.kind is not NodeKind.COLLECTION or node.type == "expression_list" or not node.kids:
        return False
    statement = next(each for each in node.ancestors() if not each.parent or each.parent.kind is NodeKind.BLOCK)
    rows = (kid.kids[-1] if kid.kind is NodeKind.PAIR else kid for kid in node.kids)
    is_argument = re.match(r"(?i)(?:await |self\.)?(?:assert|expect|t\.)", statement.head)
    return not is_argument and all(row.bare.kind in (NodeKind.COLLECTION, NodeKind.CALL) for row in rows)


def _is_message(node: Node) -> bool:
    """What a check says when it fails."""
    holder = node.parent
    if holder and holder.type == "assert_statement":
        return node is not holder.kids[0]
    call = holder and holder.parent
    if not (call and call.kind is NodeKind.CALL and _TAKES_TWO.match(call.head)):
        return False
    return node in arguments(call)[2:] and node.head.lstrip("f").startswith(("'", '"', "`", "msg="))


def _follows_a_condition(statement: Node) -> bool:
    blocks = (outer for outer in statement.ancestors() if outer.kind not in (NodeKind.BLOCK, NodeKind.WRAPPER))
    return next(blocks, statement).kind is NodeKind.IF


def _only_reports(block: Node) -> bool:
    """The body of `if got != want { t.Errorf(…) }`, whose condition is the check."""
    return any(_REPORTS.match(inner.head) and _follows_a_condition(inner) for inner in block.statements)


def _without(statement: Node, cuts: list[Node]) -> str:
    """Its text without these comments, and with `…` for these blocks and tables."""
    text, start = "", statement.start
    for cut in cuts:
        text += statement.data[start : cut.start].decode(errors="replace") + "…" * (cut.kind is not NodeKind.COMMENT)
        start = cut.end
    return _shown(text + statement.data[start : statement.end].decode(errors="replace"))


def _shown(text: str) -> str:
    return " ".join(text.split())

"""A source file as a list of statements, each with what it does apart from its layout, comments and types."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from trueloop.ecosystems.faults.dialects import Dialect, dialect_of
from trueloop.ecosystems.syntax import parse, text, walk

if TYPE_CHECKING:
    from tree_sitter import Node

CALLS = ("call", "call_expression")

_LARGEST_BYTES = 2_000_000
_GENERATED_PATH = re.compile(r"(?:^|/)(?:node_modules|vendor|dist)/|\.min\.js$|_pb2(?:_grpc)?\.py$")
_GENERATED_HEAD = re.compile(
    rb"(?im)^\s*(?:#|//|/?\*|\"\"\").*(?:@generated|generated\b.*\bdo not (?:edit|modify)|do not edit\b.*generated"
    rb"|(?:file|code) (?:is |was )?(?:auto-?|automatically )generated)"
)
_LOGGING = re.compile(
    r"(?i)(?:\w+\.)*_*(?:[sk]?log|\w*logger|logging|console)\."
    r"(?:debug|info|warn(?:ing)?|error|exception|critical|trace|log|print)(?:f|ln|w)?"
)
_CHANGES_SOMETHING = re.compile(
    r"(?i)(?:.*\.)?(?:pop|push|shift|append|add|remove|delete|update|set|next|read|write|send|save|run|close)\w*"
)
_EFFECTS = ("await", "await_expression", "yield", "named_expression", "update_expression", "assignment_expression")
_PLACEHOLDER = re.compile(r"\.\.\.|raise NotImplementedError(?:\(\))?")
_DECLARES = re.compile(
    r"(?:import|export) type\b|@(?:\w+\.)?overload\b|\w+ = (?:\w+\.)?(?:TypeVar|ParamSpec|getLogger|get_logger)\("
)
# These read their fields' types while they run.
_READS_ITS_TYPES = re.compile(r"Model|Schema|Settings|Struct")
_CASTS = ("as_expression", "satisfies_expression", "non_null_expression")
_WRAPPERS = ("parenthesized_expression", "required_parameter", "optional_parameter", "typed_parameter", *_CASTS)
_BRANCHES = ("if_statement", "for_statement", "for_in_statement", "while_statement", "do_statement")
_LISTS = ("argument_list", "arguments", "tuple", "set", "dictionary", "object", "literal_value", "expression_list")
_QUOTES = ("string_end", '"', "'")
_LAYOUT = ("comment", "line_continuation", ";", "\n", *_QUOTES)


@dataclass(eq=False)
class Statement:
    """A statement, or an expression that is a function's whole body. Statements nested in it are no part of it."""

    number: int
    """Its place in the outline."""
    node: "Node"
    parent: "Statement | None"
    function: str
    """The full name of the named function that it is in, if any."""
    scope: str
    """The same for a function or a class. A definition is in the scope that it opens."""
    at_load: bool
    """It is in no function, so it runs as its file loads."""
    parts: list["Node"] = field(default_factory=list)
    """Its nodes, without comments and types."""
    children: list["Statement"] = field(default_factory=list)
    quiet: bool = False
    """It logs, documents, imports or declares a type, and so needs no test."""

    @property
    def line(self) -> int:
        return line_of(self.node)

    @functools.cached_property
    def lines(self) -> list[int]:
        """Those that hold more of it than punctuation."""
        words = (part for part in self.parts if part.is_named and not part.child_count)
        spans = (range(line_of(word), word.end_point.row + 2) for word in words)
        return sorted({self.line}.union(*spans))

    @functools.cached_property
    def names(self) -> set[str]:
        return {text(part) for part in self.parts if part.type == "identifier"}

    @functools.cached_property
    def meaning(self) -> tuple[str, ...]:
        """The same for two statements that differ only in layout, quotes, comments or types."""
        return tuple(filter(None, map(_meaning, self.parts)))


@dataclass(frozen=True)
class Outline:
    path: str
    source: bytes
    dialect: Dialect
    root: "Node"
    statements: list[Statement]


def outline_of(path: str, source: bytes) -> Outline | None:
    """None for another language, a syntax error or generated code."""
    dialect = dialect_of(path)
    root = parse(dialect.grammar, source) if dialect and not is_generated(path, source) else None
    if not (dialect and root):
        return None
    statements = _statements(root, dialect)
    for statement in reversed(statements):
        statement.quiet = _is_quiet(statement, dialect)
    for statement in statements:
        statement.quiet |= bool(statement.parent and statement.parent.quiet)
    return Outline(path, source, dialect, root, statements)


def is_generated(path: str, source: bytes) -> bool:
    return len(source) > _LARGEST_BYTES or bool(_GENERATED_PATH.search(path) or _GENERATED_HEAD.search(source[:1000]))


def line_of(node: "Node") -> int:
    return node.start_point.row + 1


def is_expression_body(node: "Node") -> bool:
    """As in `lambda: 1` and `() => 1`."""
    holder = node.parent
    if not holder or holder.type not in ("lambda", "arrow_function") or node.type == "statement_block":
        return False
    return node == holder.child_by_field_name("body")


def _statements(root: "Node", dialect: Dialect) -> list[Statement]:
    statements: list[Statement] = []
    pending: list[tuple[Node, bool, Statement | None, str, str, bool]] = [(root, False, None, "", "", True)]
    while pending:
        node, is_statement, owner, function, scope, at_load = pending.pop()
        if is_statement:
            statement = Statement(len(statements), node, owner, function, scope, at_load)
            statements.append(statement)
            if owner:
                owner.children.append(statement)
            owner = statement
        is_function = node.type in dialect.functions and node.is_named
        if name := (is_function or node.type in dialect.classes) and _name_of(node):
            scope = f"{scope}.{name}" if scope else name
            function = scope if is_function else function
            if owner and owner.scope == (owner.parent.scope if owner.parent else ""):
                owner.scope = scope
        if owner:
            owner.parts.append(node)
        inner = reversed(list(_children(node, dialect)))
        pending += [(*child, owner, function, scope, at_load and not is_function) for child in inner]
    return statements


def _children(node: "Node", dialect: Dialect) -> Iterator[tuple["Node", bool]]:
    """Those that bear on what it does, each with whether it is a statement."""
    kind = node.type
    for index, child in enumerate(node.children[:1] if kind in _CASTS else node.children):
        is_directive = child.type == "comment" and text(child).startswith("//go:")
        if (child.type in _LAYOUT and not is_directive) or (child.type in dialect.types and not _reads_its_type(node)):
            continue
        role = node.field_name_for_child(index)
        if kind in dialect.blocks:
            yield child, child.is_named and child.type != "decorator"
        elif kind in ("lambda", "arrow_function"):
            yield child, is_expression_body(child)
        elif dialect.grammar in ("python", "go") or not child.is_named or child.type == "statement_block":
            yield child, False
        else:  # JavaScript needs no braces around one statement.
            is_branch = kind in (*_BRANCHES, "switch_case", "switch_default") and role in ("body", "consequence")
            yield child, is_branch or kind == "else_clause"


def _reads_its_type(assignment: "Node") -> bool:
    holder: Node | None = assignment
    for _ in ("statement", "block", "class"):
        holder = holder and holder.parent
    return assignment.type == "assignment" and bool(_READS_ITS_TYPES.search(text(holder, "superclasses")))


def _name_of(definition: "Node") -> str:
    """Its own name, or the one that it is given at once. A method in Go is named with its receiver's type."""
    if name := text(definition, "name"):
        receiver = definition.child_by_field_name("receiver")
        return ".".join([*(text(kind) for kind in walk(receiver, "type_identifier")), name]) if receiver else name
    holder = definition.parent
    if holder and holder.type in ("variable_declarator", "assignment_expression", "assignment"):
        return text(holder, "name") or text(holder, "left")
    return ""


def _meaning(part: "Node") -> str:
    kind, holder = part.type, part.parent
    if kind in _WRAPPERS or kind in ("statement_block", "formal_parameters", "block", "statement_list"):
        return ""
    if kind == "string_start":
        return text(part).rstrip("'\"").lower()
    if kind in ("string_content", "format_specifier") or (part.is_named and not part.child_count):
        return f"{kind} {text(part)}"
    if part.is_named:
        # Without brackets, the count is what tells `f(g(a), b)` from `f(g(a, b))`.
        count = sum(child.type != "comment" for child in part.named_children) if kind in _LISTS else ""
        return f"{kind.removeprefix('typed_')} {count}"
    is_punctuation = kind in ("(", ")", "{", "}", "->") or (kind == "," and holder and holder.type != "subscript")
    marks_a_type = kind in (":", "?") and holder and holder.type.endswith(("parameter", "assignment", "definition"))
    return "" if is_punctuation or marks_a_type else kind


def _is_quiet(statement: Statement, dialect: Dialect) -> bool:
    node = statement.node
    head = (node.text or b"")[:200].decode(errors="replace")
    if node.type in dialect.imports or node.type in dialect.idle or _DECLARES.match(head):
        return True
    if node.type == "export_statement":
        return any(part.type in dialect.idle for part in node.named_children)
    if node.type == "if_statement":
        asks_only = all(part.type not in CALLS or "isEnabledFor" in text(part) for part in statement.parts)
        chooses_imports = "TYPE_CHECKING" not in head and any(
            c.node.type in dialect.imports for c in statement.children
        )
        return asks_only and not chooses_imports and all(child.quiet for child in statement.children)
    if _PLACEHOLDER.fullmatch(head):
        return bool(statement.parent and statement.parent.function != statement.function)
    inner = node.named_children[0] if node.type == "expression_statement" else node
    if inner.type in CALLS and _LOGGING.fullmatch(text(inner, "function")):
        called = (text(part, "function") for part in statement.parts if part.type in CALLS)
        return not any(map(_CHANGES_SOMETHING.fullmatch, called)) and all(
            p.type not in _EFFECTS for p in statement.parts
        )
    return node.type == "expression_statement" and inner.type in dialect.strings and "use " not in head[:5]

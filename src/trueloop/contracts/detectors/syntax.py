"""One tree for every language: tree-sitter's nodes, sorted into the few kinds that the detectors speak of."""

import codecs
import posixpath
from collections.abc import Iterable, Iterator
from enum import Enum
from typing import TYPE_CHECKING

from trueloop.core.changes import is_stand_in
from trueloop.ecosystems.syntax import tree_of

if TYPE_CHECKING:
    import tree_sitter

MAX_BYTES = 1_000_000
MAX_DEPTH = 1_000


class Unreadable(Exception):
    """The file is past a limit. The message completes "the file …"."""


class NodeKind(Enum):
    """Each kind, with the node types that the grammars have for it."""

    __hash__ = object.__hash__  # Enum's own is written in Python, and this is asked for every node.

    ASSIGN = """assignment assignment_expression variable_declarator named_expression short_var_declaration
        assignment_statement var_spec const_spec let_declaration const_item static_item public_field_definition
        field_definition"""
    BLOCK = """module program source_file block statement_block class_body declaration_list statement_list
        constructor_body"""
    CALL = "call call_expression new_expression method_invocation object_creation_expression macro_invocation"
    CASE = "case_clause switch_case expression_case match_arm switch_block_statement_group switch_rule"
    CLASS = """class_definition class_declaration abstract_class_declaration class interface_declaration impl_item
        trait_item enum_declaration"""
    COLLECTION = """list tuple set dictionary expression_list array object literal_value array_expression
        tuple_expression array_initializer"""
    COMMENT = "comment line_comment block_comment"
    FUNCTION = """function_definition lambda function_declaration function_expression arrow_function method_definition
        generator_function generator_function_declaration method_declaration func_literal function_item
        closure_expression lambda_expression constructor_declaration"""
    IF = "if_statement elif_clause if_expression conditional_expression ternary_expression"
    IMPORT = "import_statement import_from_statement future_import_statement import_declaration use_declaration"
    INDEX = "subscript subscript_expression index_expression array_access"
    LOOP = "for_statement for_in_clause for_in_statement range_clause for_expression enhanced_for_statement"
    MARK = "decorator attribute_item inner_attribute_item annotation marker_annotation"
    MEMBER = "attribute member_expression selector_expression field_expression field_access scoped_identifier"
    NAME = """identifier property_identifier field_identifier type_identifier shorthand_property_identifier
        shorthand_property_identifier_pattern private_property_identifier package_identifier this self"""
    NUMBER = """integer float number int_literal float_literal integer_literal decimal_integer_literal
        hex_integer_literal decimal_floating_point_literal"""
    OPERATION = "binary_operator boolean_operator comparison_operator binary_expression"
    PAIR = "pair keyed_element keyword_argument"
    RAISE = "raise_statement throw_statement"
    RETURN = "return_statement return_expression"
    STRING = """string template_string interpreted_string_literal raw_string_literal string_literal char_literal
        character_literal rune_literal regex"""
    UPDATE = "augmented_assignment augmented_assignment_expression update_expression inc_statement"
    WORD = "true false none null nil undefined boolean_literal null_literal"
    # These add nothing to the meaning of their one operand.
    WRAPPER = """parenthesized_expression expression_statement literal_element as_expression non_null_expression
        satisfies_expression await await_expression reference_expression case_pattern match_pattern
        computed_property_name"""
    OTHER = ""


_KINDS = {name: kind for kind in NodeKind for name in kind.value.split()}
_GRAMMARS = {
    **dict.fromkeys((".py", ".pyi", ".pyw"), "python"),
    **dict.fromkeys((".js", ".mjs", ".cjs", ".jsx"), "javascript"),
    **dict.fromkeys((".ts", ".mts", ".cts"), "typescript"),
    ".tsx": "tsx",
    ".go": "go",
    ".rs": "rust",
    ".java": "java",
}


class Node:
    """A piece of source code, in any of the languages."""

    __slots__ = (
        *("data", "end", "field", "function", "kids", "kind", "line"),
        *("marks", "owner", "parent", "parts", "start", "type"),
    )

    def __init__(self, raw: "tree_sitter.Node", field: str | None, parent: "Node | None", data: bytes) -> None:
        self.type = raw.type
        self.kind = _KINDS.get(self.type, NodeKind.OTHER)
        self.field = field
        self.parent = parent
        self.data, self.start, self.end = data, raw.start_byte, raw.end_byte
        self.line: int = raw.start_point[0] + 1
        self.parts: list[Node | str] = []
        """Everything inside, in order: nodes, comments, and keywords and punctuation as text."""
        self.kids: list[Node] = []
        self.marks: tuple[Node, ...] = ()
        """The decorators or attributes that stand before it."""
        self.function: Node | None = parent and (parent if parent.kind is NodeKind.FUNCTION else parent.function)
        self.owner: Node | None = parent and (parent if parent.kind is NodeKind.CLASS else parent.owner)
        """The class around it."""

    @property
    def text(self) -> str:
        return self.data[self.start : self.end].decode(errors="backslashreplace")

    @property
    def head(self) -> str:
        """The start of the text, on one line. It costs the same however large the node is."""
        return " ".join(self.data[self.start : min(self.end, self.start + 400)].decode(errors="replace").split())

    @property
    def operator(self) -> str:
        return " ".join(part for part in self.parts if isinstance(part, str))

    def get(self, *fields: str) -> "Node | None":
        return next((kid for kid in self.kids if kid.field in fields), None)

    @property
    def bare(self) -> "Node":
        """Without parentheses, casts and the like."""
        node = self
        while node.kids and _wraps(node):
            node = node.kids[-1 if node.type in ("composite_literal", "reference_expression") else 0]
        return node

    @property
    def outer(self) -> "Node | None":
        """The parent, past parentheses, casts and the like."""
        node = self.parent
        while node and _wraps(node):
            node = node.parent
        return node

    @property
    def title(self) -> str:
        """The name of a definition, or the name that it is stored under."""
        name = self.get("name") or (self.get("type") if self.type == "impl_item" else None)
        outer = None if name else self.outer
        if outer and outer.kind in (NodeKind.ASSIGN, NodeKind.PAIR):
            name = outer.kids[0]
        return name.head.strip("\"'[]").rpartition(".")[2] if name else ""

    @property
    def statements(self) -> list["Node"]:
        """What a block holds, without docstrings. Anything else is its own one statement."""
        if self.kind is not NodeKind.BLOCK:
            return [self]
        if len(self.kids) == 1 and self.kids[0].type == "statement_list":
            return self.kids[0].statements
        return [kid.bare for kid in self.kids if not kid.is_docstring and kid.type != "empty_statement"]

    @property
    def is_docstring(self) -> bool:
        return self.type == "expression_statement" and len(self.kids) == 1 and self.kids[0].type == "string"

    def walk(self, *, functions: bool = True) -> Iterator["Node"]:
        """This node and all below it, in source order; if not `functions`, without entering nested ones."""
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            if functions or node is self or node.kind is not NodeKind.FUNCTION:
                pending.extend(reversed(node.kids))

    def ancestors(self) -> Iterator["Node"]:
        node = self.parent
        while node:
            yield node
            node = node.parent


def _wraps(node: Node) -> bool:
    return (
        node.kind is NodeKind.WRAPPER
        or node.type == "composite_literal"
        or (node.type == "expression_list" and len(node.parts) == 1)
    )


def grammar_of(path: str) -> str | None:
    return _GRAMMARS.get(posixpath.splitext(path)[1].lower())


def plain_lines(data: bytes) -> bytes:
    """Without what an editor adds unasked: a byte order mark and Windows line ends."""
    return data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")


def parse(grammar: str, data: bytes) -> list[Node]:
    """Every node in source order, the root first. Around a syntax error, it is what the parser could recover."""
    if len(data) > MAX_BYTES or is_stand_in(data):
        raise Unreadable(f"is larger than the limit of {MAX_BYTES // 1_000_000} MB")
    data = plain_lines(data).replace(b"\r", b"\n")
    cursor = tree_of(grammar, data).walk()
    nodes: list[Node] = []
    open_nodes: list[Node] = []
    while raw := cursor.node:
        if open_nodes and not raw.is_named:
            open_nodes[-1].parts.append(raw.type)
        else:
            node = Node(raw, cursor.field_name, open_nodes[-1] if open_nodes else None, data)
            nodes.append(node)
            _attach(node)
            if node.kind is not NodeKind.COMMENT and cursor.goto_first_child():
                open_nodes.append(node)
                if len(open_nodes) > MAX_DEPTH:
                    raise Unreadable(f"is nested deeper than the limit of {MAX_DEPTH:,} levels")
                continue
        while not cursor.goto_next_sibling():
            if not cursor.goto_parent():
                return nodes
            open_nodes.pop()
    return nodes


def _attach(node: Node) -> None:
    parent = node.parent
    if not parent or node.type == "line_continuation":
        return
    parent.parts.append(node)
    if node.kind is NodeKind.COMMENT:
        return
    if parent.type == "modifiers" and parent.parent:
        parent.parent.marks += (node,)
    elif node.kind is not NodeKind.MARK:
        first = len(parent.kids)
        while first and parent.kids[first - 1].type in ("decorator", "attribute_item"):
            first -= 1
        node.marks = tuple(parent.kids[first:])
    parent.kids.append(node)


def arguments(call: Node) -> list[Node]:
    holder = call.get("arguments") or (call.kids[-1] if call.type == "macro_invocation" else None)
    if not holder:
        return []
    return [holder] if holder.type == "generator_expression" else [kid.bare for kid in holder.kids]


def callee(call: Node) -> Node | None:
    found = call.get("function", "constructor", "macro", "type", "name")
    return found and found.bare


def receiver(call: Node) -> Node | None:
    """The `a` of `a.b()`."""
    called = callee(call)
    found = called.kids[0] if called and called.kind is NodeKind.MEMBER and called.kids else call.get("object")
    return found and found.bare


def branches(node: Node) -> tuple[Node, Node] | None:
    """The condition of an `if`, and what follows when it holds."""
    if node.type == "conditional_expression" and len(node.kids) == 3:
        return node.kids[1].bare, node.kids[0].bare
    condition, then = node.get("condition"), node.get("consequence")
    return (condition.bare, then.bare) if condition and then else None


def conditions_among(nodes: Iterable[Node]) -> list[Node]:
    """The conditions of those that are an `if`."""
    pairs = (branches(node) for node in nodes if node.kind is NodeKind.IF)
    return [pair[0] for pair in pairs if pair]


def sides(assignment: Node) -> tuple[Node, Node] | None:
    """The target of an assignment, and its value."""
    target = assignment.get("left", "name", "pattern", "property", "key")
    value = assignment.get("right", "value")
    return (target.bare, value.bare) if target and value else None


def body_of(function: Node) -> list[Node]:
    body = function.get("body")
    return body.bare.statements if body else []


def parameters(function: Node) -> list[str]:
    holder = function.get("parameters", "parameter")
    names = []
    for parameter in (holder.kids or [holder]) if holder else ():
        part = parameter.get("name", "pattern", "left") or parameter
        names += [node.text for node in part.walk() if node.kind is NodeKind.NAME][:1]
    return names


def derives(owner: Node) -> bool:
    """Whether a class has a base, whose methods its own may override."""
    heritage = ("argument_list", "class_heritage", "superclass", "super_interfaces")
    return any(kid.type in heritage or kid.field == "trait" for kid in owner.kids)


def results(function: Node) -> list[Node]:
    """The expressions that a function returns."""
    found = [node.kids[0].bare for node in function.walk(functions=False) if node.kind is NodeKind.RETURN and node.kids]
    body = function.get("body")
    if body and (body.kind is not NodeKind.BLOCK or function.type == "function_item"):
        found += [last for last in body.bare.statements[-1:] if last.kind is not NodeKind.RETURN]
    return found

"""A test file taken apart into its tests and what serves them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

from trueloop.contracts.detectors.imports import imported
from trueloop.contracts.detectors.shapes import Shapes
from trueloop.contracts.detectors.source import ParsedFile
from trueloop.contracts.detectors.syntax import Node, NodeKind, Unreadable, arguments, grammar_of, plain_lines
from trueloop.contracts.edits.steps import Step, line_step, steps_of
from trueloop.core.changes import is_stand_in

_DECLARES_TEST = re.compile(r"(?:await )?[xf]?(?:test|it|specify|tape?)\b")
_DECLARES_GROUP = re.compile(r"(?:await )?[xf]?(?:(?:test\.)?describe|suite|context)\b")
_TEST_NAME = re.compile(r"test|Test(?!Main)|Example|Fuzz")
_TEST_MARK = re.compile(r"#\[(?:\w+::)*\w*test(?:_case)?\b|@\w*Test\b")
_IS_NO_FIXTURE = re.compile(r"(?:^|/)(?:README|LICEN[CS]E|[\w-]*requirements)[\w.-]*(?<!\.py)$")
_GROUPS = ("class_definition", "class_declaration", "mod_item")


@dataclass(frozen=True, eq=False)
class Part:
    """A test, or something that serves tests: a helper, a fixture, a table or a file of data."""

    path: str
    line: int
    groups: tuple[str, ...]
    """The classes, suites or modules around it."""
    name: str
    is_test: bool
    steps: tuple[Step, ...]
    shape: bytes = b""
    """The same for two parts that differ only in layout and comments."""

    @property
    def is_import(self) -> bool:
        return not self.is_test and self.name.startswith("import ")

    @property
    def title(self) -> str:
        return "::".join(filter(None, (self.path, *self.groups, self.name)))


def parts_of(path: str, content: bytes | None) -> list[Part]:
    """A file that cannot be parsed is one part, with a step for each line."""
    if content is None or _IS_NO_FIXTURE.search(path):
        return []
    try:
        if grammar_of(path):
            source = ParsedFile(path, content)
            return list(parts_among(source.root.kids, Shapes(source)))
    except (Unreadable, RecursionError):
        pass
    text = "(binary)" if b"\0" in content or is_stand_in(content) else plain_lines(content).decode(errors="replace")
    lines = enumerate(text.splitlines(), 1)
    steps = tuple(line_step(line, number, checks=True) for number, line in lines if line.strip())
    return [Part(path, 0, (), "", False, steps, plain_lines(content))]


def parts_among(statements: Iterable[Node], shapes: Shapes, groups: tuple[str, ...] = ()) -> Iterator[Part]:
    path = shapes.source.path
    for statement in statements:
        definition = (statement.get("definition", "declaration") or statement).bare
        if statement.kind is NodeKind.IMPORT:
            for local, module in imported(statement):
                step = Step(f"import {local} {module}", (), statement.head, statement.line)
                yield Part(path, statement.line, (), f"import {local}", False, (step,), module.encode())
        elif group := _group(definition):
            name, body = group
            heading = (*definition.marks, definition.get("superclasses"))
            yield from parts_among([node for node in heading if node and node.type != "attribute_item"], shapes, groups)
            yield from parts_among(body.kids, shapes, (*groups, name))
        elif shapes.matters(statement) and not _serves_no_test(definition):
            name, is_test = _name_of(definition, path)
            nodes = (*definition.marks, definition if definition.marks else statement)
            steps = [step for node in nodes for step in steps_of(node, shapes)]
            if is_test:
                steps = [_untitled(step, name) for step in steps]
            yield Part(path, definition.line, groups, name, is_test, tuple(steps), shapes.of(statement))


def _group(node: Node) -> tuple[str, Node] | None:
    """The name and the body of a class, a module or a `describe`."""
    if node.type in _GROUPS:
        body = node.get("body")
        return (node.title, body) if body else None
    given = arguments(node) if node.kind is NodeKind.CALL and _DECLARES_GROUP.match(node.head) else []
    body = given[-1].get("body") if given and ".each" not in node.kids[0].head else None
    return (_title(given[0]), body) if body and body.kind is NodeKind.BLOCK else None


def _serves_no_test(node: Node) -> bool:
    is_benchmark = node.type == "function_declaration" and node.title.startswith("Benchmark")
    is_main = re.match(r"if __name__ == .__main__.:|.use strict.$", node.head)
    return bool(is_benchmark or is_main) or node.type in ("package_clause", "attribute_item", "pass_statement")


def _name_of(node: Node, path: str) -> tuple[str, bool]:
    """What a statement is called, and whether it is a test. A loop that declares tests has the title of the first."""
    if node.kind is NodeKind.FUNCTION:
        marks = [mark.head for mark in node.marks]
        by_name = _TEST_NAME.match(node.title) and not any("fixture" in mark for mark in marks)
        return node.title, bool(by_name and path.endswith((".py", ".go"))) or any(map(_TEST_MARK.match, marks))
    for call in node.walk():
        given = arguments(call) if call.kind is NodeKind.CALL and _DECLARES_TEST.match(call.head) else []
        if len(given) > 1 and not node.type.endswith("declaration"):
            return _title(given[0]), True
    names = (each.text for each in node.walk() if each.kind is NodeKind.NAME)
    if node.field == "superclasses" and node.parent:
        return f"class {node.parent.title}", False
    if node.type == "macro_invocation":  # Such as `case!(empty: "" => "")`, of which there will be many.
        return "! ".join(islice(names, 2)), False
    return next(names, node.type), False


def _title(node: Node) -> str:
    return re.sub(r"\\(.)", r"\1", node.text[1:-1]) if node.kind is NodeKind.STRING else f"${{{node.head}}}"


def _untitled(step: Step, name: str) -> Step:
    """A test's own name is nothing that it does or expects."""
    code = " ".join("…" if word == name else word for word in step.code.split())
    is_heading = code != step.code or name in step.values
    values = tuple(value for value in step.values if value != name)
    return (
        replace(step, code=code, values=values, checks=False)
        if is_heading and step.text.rstrip(");").endswith("…")
        else step
    )

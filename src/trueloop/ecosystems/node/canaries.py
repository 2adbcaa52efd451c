"""Canaries for a test file of any runner for Node. They type-check, since ts-jest refuses a file that does not."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from trueloop.ecosystems.canary_text import canary_name, inserted
from trueloop.ecosystems.syntax import parse, text, walk

if TYPE_CHECKING:
    from tree_sitter import Node

SCRIPT = r"\.[cm]?[jt]sx?"

# Names are resolved to `module.export`, whatever the file calls them.
_RUNNER = r"(?:test|vitest|@jest/globals|mocha|@playwright/test|global)"
_TEST = re.compile(rf"{_RUNNER}\.(?:test|it)|test|ava")
_EXPECT = re.compile(rf"{_RUNNER}\.expect")
_ASSERT = re.compile(r"(?:assert(?:/strict|\.strict)?|vitest\.assert)(?:\.(\w+))?")
_EXCLUSIVE = re.compile(rb"\.only\b|\bonly\s*:\s*true|\b(?:fit|fdescribe)\s*\(")
_DOTTED = re.compile(r"[\w$]+(?:\.[\w$]+){0,3}")
_REQUIRE = re.compile(r"(?:require|await import)\(\s*['\"]([^'\"]+)['\"]\s*\)((?:\.\w+)*)")

_ASSERTS = {
    **dict.fromkeys(("", "ok"), "{}(Number('12') > 14)"),
    **dict.fromkeys(("equal", "strictEqual"), "{}(Number('12'), 14)"),
    **dict.fromkeys(("notEqual", "notStrictEqual"), "{}(Number('12'), 12)"),
    **dict.fromkeys(("deepEqual", "deepStrictEqual"), "{}([12], [14])"),
    **dict.fromkeys(("notDeepEqual", "notDeepStrictEqual"), "{}([12], [12])"),
    "match": "{}('12', /14/)",
    "doesNotMatch": "{}('12', /12/)",
    "throws": "{}(() => Number('12'))",
    "doesNotThrow": "{}(() => JSON.parse('['))",
    "rejects": "return {}(Promise.resolve(12))",
}
_MATCHERS = {
    **dict.fromkeys(("toBe", "toBeCloseTo", "toBeGreaterThan", "toBeGreaterThanOrEqual"), "(12).{}(14)"),
    **dict.fromkeys(("toBeLessThan", "toBeLessThanOrEqual"), "(14).{}(12)"),
    **dict.fromkeys(("toEqual", "toStrictEqual"), "([12]).{}([14])"),
    **dict.fromkeys(("toContain", "toContainEqual", "toHaveLength"), "([12]).{}(14)"),
    **dict.fromkeys(("toBeFalsy", "toBeNull", "toBeUndefined"), "(12).{}()"),
    **dict.fromkeys(("toBeTruthy", "toBeDefined"), "(undefined).{}()"),
    **dict.fromkeys(("toThrow", "toThrowError"), "(() => Number('12')).{}()"),
    "toMatch": "('12').{}(/14/)",
    "toMatchObject": "({{ total: 12 }}).{}({{ total: 14 }})",
    "toHaveProperty": "({{ total: 12 }}).{}('count')",
    "toBeInstanceOf": "([12]).{}(Date)",
}


def with_canaries(path: str, source: bytes, token: str) -> bytes | None:
    if not re.search(SCRIPT + "$", path) or _EXCLUSIVE.search(source):
        return None
    root = parse("tsx" if path.endswith("tsx") else "typescript" if path.endswith("ts") else "javascript", source)
    if root is None:
        return None
    names = _Names(root)
    callees = list(filter(None, (call.child_by_field_name("function") for call in walk(root, "call_expression"))))
    spellings = {text(callee) for callee in callees if callee.end_byte - callee.start_byte < 100}
    # A file may use only `test.each` or `it.todo`.
    starts = sorted(spellings | {spelling.rpartition(".")[0] for spelling in spellings})
    test = next((spelling for spelling in starts if _TEST.fullmatch(names.resolve(spelling))), None)
    if test is None:
        return None
    bodies = sorted({*_asserts(spellings, names), *_expectations(callees, names)}) or ["throw new Error('expected 14')"]
    given = "()"
    if names.resolve(test) == "ava":  # Its assertions come with each test.
        given, bodies = "(t)", ["t.is(Number('12'), 14)", "t.deepEqual([12], [14])"]
    tests = [
        f"{test}('keeps {canary_name(path, token, number)}', {given} => {{\n  {body};\n}});"
        for number, body in enumerate(bodies)
    ]
    return inserted(source, len(source), "\n\n".join(tests))


def _asserts(spellings: set[str], names: "_Names") -> Iterator[str]:
    for spelling in spellings:
        found = _ASSERT.fullmatch(names.resolve(spelling))
        style = found and _ASSERTS.get(found[1] or "")
        if style:
            yield style.format(spelling)


def _expectations(callees: list["Node"], names: "_Names") -> Iterator[str]:
    for callee in callees:
        matcher = text(callee, "property")
        if callee.type == "member_expression" and matcher in _MATCHERS:
            subject = callee.child_by_field_name("object")
            while subject and subject.type == "member_expression":  # .not, .resolves, .rejects
                subject = subject.child_by_field_name("object")
            expect = text(subject, "function")
            if _EXPECT.fullmatch(names.resolve(expect)):
                yield expect + _MATCHERS[matcher].format(matcher)


class _Names:
    """What the names at a file's top level stand for."""

    def __init__(self, root: "Node") -> None:
        self._origins: dict[str, str] = {}
        for statement in root.named_children:
            if statement.type == "import_statement":
                self._import(statement)
            elif statement.type in ("lexical_declaration", "variable_declaration"):
                for declarator in statement.named_children:
                    self._declare(declarator)
        # A name declared in any other way is the file's own, and not the runner's global.
        for node in walk(root, "variable_declarator", "function_declaration", "class_declaration"):
            for name in re.findall(r"[\w$]+", text(node, "name")):
                self._origins.setdefault(name, "local")

    def resolve(self, spelling: str) -> str:
        if not _DOTTED.fullmatch(spelling):
            return ""
        first, dot, rest = spelling.partition(".")
        return (self._origins.get(first, f"global.{first}") + dot + rest).replace(".*.", ".").replace(".default", "")

    def _import(self, statement: "Node") -> None:
        module = _module(text(statement, "source")[1:-1])
        for clause in walk(statement, "import_clause", "namespace_import", "import_require_clause"):
            origin = _module(text(clause, "source")[1:-1]) if clause.type == "import_require_clause" else module
            origin += ".*" if clause.type == "namespace_import" else ""  # A namespace cannot be called.
            self._origins |= {text(name): origin for name in clause.named_children if name.type == "identifier"}
        for named in walk(statement, "import_specifier"):
            self._origins[text(named, "alias") or text(named, "name")] = f"{module}.{text(named, 'name')}"

    def _declare(self, declarator: "Node") -> None:
        target, value = declarator.child_by_field_name("name"), text(declarator, "value")
        required = _REQUIRE.fullmatch(value)
        origin = _module(required[1]) + required[2] if required else self.resolve(value) or "local"
        if target and target.type == "identifier":
            self._origins[text(target)] = origin
        elif target and target.type == "object_pattern":
            for part in target.named_children:
                self._origins[text(part, "value") or text(part)] = f"{origin}.{text(part, 'key') or text(part)}"


def _module(name: str) -> str:
    return "other" if name in ("test", "global") else name.removeprefix("node:")

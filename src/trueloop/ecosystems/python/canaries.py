"""Canaries for a pytest or unittest file."""

import ast
import re
import warnings
from collections.abc import Iterator

from trueloop.ecosystems.canary_text import canary_name, inserted

# How to make each assertion fail. `{}` is the assertion as the file spells it.
_FUNCTIONS = {
    "pytest.raises": "with {}(ValueError):\n    int('12')",
    "pytest.warns": "with {}(UserWarning):\n    int('12')",
    "pytest.approx": "assert 12.5 == {}(14.0)",
    "pytest.fail": "{}('expected 14')",
    "math.isclose": "assert {}(12.5, 14.0)",
    **{
        f"numpy.testing.assert_{name}": "{}([12.0], [14.0])"
        for name in ("equal", "allclose", "array_equal", "almost_equal", "array_almost_equal")
    },
}
_METHODS = {
    **dict.fromkeys(("Equal", "AlmostEqual", "Is", "Greater", "GreaterEqual"), "{}(12, 14)"),
    **dict.fromkeys(("Less", "LessEqual"), "{}(14, 12)"),
    **dict.fromkeys(("NotEqual", "NotAlmostEqual"), "{}(12, 12)"),
    **dict.fromkeys(("ListEqual", "SequenceEqual", "CountEqual"), "{}([12], [14])"),
    **dict.fromkeys(("False", "IsNone"), "{}(12)"),
    **dict.fromkeys(("True", "IsNotNone"), "{}(None)"),
    **dict.fromkeys(("In", "Regex", "MultiLineEqual"), "{}('12', '14')"),
    **dict.fromkeys(("NotIn", "NotRegex"), "{}('12', '12')"),
    "IsNot": "{}(None, None)",
    "IsInstance": "{}(12, str)",
    "DictEqual": "{}(dict(total=12), dict(total=14))",
    "SetEqual": "{}(set([12]), set([14]))",
    "TupleEqual": "{}((12,), (14,))",
    "Raises": "with {}(ValueError):\n    int('12')",
    "RaisesRegex": "with {}(ValueError, '12'):\n    int('12')",
    "Warns": "with {}(UserWarning):\n    int('12')",
}
_BARE = "assert int('12') == 14"
_UNSURE_MARK = re.compile(r"skip|xfail|parametrize", re.IGNORECASE)
_Function = ast.FunctionDef | ast.AsyncFunctionDef


def with_canaries(path: str, source: bytes, token: str) -> bytes | None:
    module = _parsed(source) if path.endswith(".py") else None
    if module is None or _chooses_its_tests(module):
        return None
    functions = _tests_in(module)
    classes = [node for node in module.body if isinstance(node, ast.ClassDef) and _tests_in(node)]
    bodies = [*_function_styles(module), *([_BARE] if _uses(module, ast.Assert) else [])]
    methods = list(_method_styles(module))
    tests = functions + [test for node in classes for test in _tests_in(node)]
    marks = "".join(f"@{mark}\n" for mark in _shared_marks(tests, classes))
    # Both runners collect a TestCase, but only pytest collects a function, and only if it is named as this file's are.
    if methods or any("TestCase" in ast.unparse(base) for node in classes for base in node.bases):
        body = "\n".join(_tests(methods + bodies or ["self.fail('expected 14')"], "self", marks, path, token))
        addition = f"import unittest as _unittest\n\n\nclass TestValues{token.title()}(_unittest.TestCase):\n"
        addition += _indented(body)
    elif functions or any(node.name.startswith("Test") and not node.bases for node in classes):
        addition = "\n\n".join(_tests(bodies or [_BARE], "", marks, path, token))
    else:
        return None
    changed = inserted(source, _before_main(module, source), "\n" + addition)
    return changed if _parsed(changed) else None


def _parsed(source: bytes) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _chooses_its_tests(module: ast.Module) -> bool:
    for node in ast.walk(module):
        if isinstance(node, ast.FunctionDef) and node.name == "load_tests":
            return True
        if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Expr):
            targets = [name.id for name in _targets(node)]
            if "pytestmark" in targets and (_UNSURE_MARK.search(ast.unparse(node)) or not _marks_are_plain(node)):
                return True
    return False


def _targets(node: ast.stmt) -> list[ast.Name]:
    """The names that a statement assigns to, or calls a method of."""
    if isinstance(node, ast.Expr):
        called = node.value.func if isinstance(node.value, ast.Call) else None
        found = [called.value] if isinstance(called, ast.Attribute) else []
    else:
        found = getattr(node, "targets", None) or [getattr(node, "target")]  # noqa: B009
    return [name for name in found if isinstance(name, ast.Name)]


def _marks_are_plain(node: ast.stmt) -> bool:
    """A mark that was made elsewhere, such as `needs_gpu`, may be a skip."""
    value = getattr(node, "value", None)
    marks = value.elts if isinstance(value, ast.List | ast.Tuple) else [value]
    return all(mark and re.match(r"(?:\w+\.)?mark\.", ast.unparse(mark)) for mark in marks)


def _tests_in(scope: ast.Module | ast.ClassDef) -> list[_Function]:
    return [node for node in scope.body if isinstance(node, _Function) and node.name.startswith("test")]


def _shared_marks(tests: list[_Function], classes: list[ast.ClassDef]) -> list[str]:
    """Labels that every test has, which `-m` may be selecting."""
    inherited = {test: node.decorator_list for node in classes for test in _tests_in(node)}
    labels = [{ast.unparse(mark) for mark in test.decorator_list + inherited.get(test, [])} for test in tests]
    shared = set.intersection(*labels) if labels else set()
    return sorted(mark for mark in shared if re.fullmatch(r"pytest\.mark\.(?!skip|xfail|asyncio|anyio|trio)\w+", mark))


def _uses(module: ast.Module, kind: type[ast.AST]) -> bool:
    return any(isinstance(node, kind) for node in ast.walk(module))


def _called(module: ast.Module) -> list[str]:
    """The dotted names that the file calls."""
    names = set()
    for node in ast.walk(module):
        if isinstance(node, ast.Call):
            parts, callee = [], node.func
            while isinstance(callee, ast.Attribute):
                parts.append(callee.attr)
                callee = callee.value
            if isinstance(callee, ast.Name):
                names.add(".".join([callee.id, *reversed(parts)]))
    return sorted(names)


def _function_styles(module: ast.Module) -> Iterator[str]:
    imported: dict[str, str] = {}
    for node in module.body:
        if isinstance(node, ast.Import):
            imported |= {alias.asname: alias.name for alias in node.names if alias.asname}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            imported |= {alias.asname or alias.name: f"{node.module}.{alias.name}" for alias in node.names}
    for spelling in _called(module):
        first, dot, rest = spelling.partition(".")
        if style := _FUNCTIONS.get(imported.get(first, first) + dot + rest):
            yield style.format(spelling)


def _method_styles(module: ast.Module) -> Iterator[str]:
    for spelling in _called(module):
        style = _METHODS.get(spelling.removeprefix("self.assert"))
        if style and spelling.startswith("self.assert"):
            yield style.format(spelling)


def _tests(bodies: list[str], parameters: str, marks: str, path: str, token: str) -> Iterator[str]:
    for number, body in enumerate(bodies):
        yield f"{marks}def test_{canary_name(path, token, number)}({parameters}):\n{_indented(body)}\n"


def _indented(text: str) -> str:
    return re.sub(r"(?m)^(?=.)", "    ", text)


def _before_main(module: ast.Module, source: bytes) -> int:
    last = module.body[-1]
    if isinstance(last, ast.If) and "__main__" in ast.unparse(last.test):
        return sum(map(len, source.splitlines(keepends=True)[: last.lineno - 1]))
    return len(source)

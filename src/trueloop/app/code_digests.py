"""Digests of the user's code, to tell when a scorer or a target has changed."""

import ast
import contextlib
import hashlib
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path

from trueloop.core.edition import Cases, digest
from trueloop.core.errors import InputError
from trueloop.core.scorer_specs import ScorerSpec
from trueloop.core.suite import Suite


def judges_of(suite: Suite, cases: Cases, folder: Path) -> dict[str, str]:
    """A digest of each scorer's code: its file and the local modules that it imports, less the system under test."""
    scorers = {spec.source: spec for spec in (*suite.score, *cases.own_scorers.values()) if spec.source}
    system = set(_target_files(suite, folder)) if scorers else set()
    return {cases.masks.hide(name): _judge(spec, folder, system) for name, spec in scorers.items()}


def scorer_files(suite: Suite, cases: Cases, folder: Path) -> tuple[set[Path], set[Path]]:
    """The files that only scorers use; and those that define a scorer although the system under test uses them."""
    scorers = [spec for spec in (*suite.score, *cases.own_scorers.values()) if spec.source]
    named = [file for spec in scorers for file in _named_files(spec.python, spec.command, folder)]
    named += _existing((spec.value for spec in scorers if spec.kind == "json_schema"), folder)
    started = (suite.dev and suite.dev.start, suite.target.mcp and suite.target.mcp.command)
    served = _with_imports([file for command in started for file in _named_files(None, command, folder)], folder)
    system = {*_target_files(suite, folder), *served}
    return set(_with_imports(named, folder)) - system, system.intersection(named)


def target_digest(suite: Suite, folder: Path) -> str:
    return digest([_file_digest(file) for file in _target_files(suite, folder)])


def _target_files(suite: Suite, folder: Path) -> list[Path]:
    target = suite.target
    data = (target.recorded, target.model and target.model.system_file, target.model and target.model.prompt_file)
    named = _existing((name for name in data if isinstance(name, str)), folder)
    return _with_imports([*_named_files(target.python, target.command, folder), *named], folder)


def _judge(spec: ScorerSpec, folder: Path, system: set[Path]) -> str:
    if spec.kind == "json_schema":
        return digest([_file_digest(folder / spec.value)])
    named = _named_files(spec.python, spec.command, folder)
    parts = [_file_digest(file) for file in _with_imports(named, folder) if file not in system]
    if spec.python:
        # The rest of such a file is the system under test, which is meant to change.
        name = spec.python.rpartition(":")[2].partition(".")[0]
        parts += [code for file in named if file in system for code in _definitions(file, name)]
    return digest(parts)


def _named_files(function: str | None, command: str | None, folder: Path) -> list[Path]:
    """The files in `folder` that a `module:function` or a command names."""
    if function:
        module = function.rpartition(":")[0]
        return _existing([module] if module.endswith(".py") else _module_paths(module), folder)
    names = []
    with contextlib.suppress(ValueError):
        words = shlex.split(command or "")
        for before, word in zip(["", *words], words, strict=False):
            names += _module_paths(word) if before == "-m" else [] if before.endswith(">") else [word]
    return _existing((name for name in names if not name.startswith("/") and ".venv/" not in name), folder)


def _module_paths(module: str) -> list[str]:
    stem = module.replace(".", "/")
    return [f"{stem}.py", f"{stem}/__init__.py"] if stem else ["__init__.py"]


def _existing(names: Iterable[str], folder: Path) -> list[Path]:
    return [(folder / name).resolve() for name in names if len(name.encode()) < 250 and (folder / name).is_file()]


def _with_imports(files: list[Path], folder: Path) -> list[Path]:
    found = list(dict.fromkeys(files))
    for file in found:  # It grows as it is read.
        found += [each for each in dict.fromkeys(_imported_by(file, folder)) if each not in found]
    return found


def _imported_by(file: Path, folder: Path) -> Iterator[Path]:
    for node in ast.walk(_syntax(file)):
        if isinstance(node, ast.Import):
            modules, bases = [alias.name for alias in node.names], [folder, file.parent]
        elif isinstance(node, ast.ImportFrom):
            modules = [node.module or "", *(f"{node.module or ''}.{alias.name}".lstrip(".") for alias in node.names)]
            bases = list(file.parents[node.level - 1 : node.level]) if node.level else [folder, file.parent]
        else:
            continue
        for base in bases:
            yield from _existing((path for module in modules for path in _module_paths(module)), base)


def _definitions(file: Path, name: str) -> list[str]:
    """The statements at the top of a module that define `name`, and those that define what they use."""
    body, wanted, kept = _syntax(file).body, {name}, set[int]()
    while more := [index for index, node in enumerate(body) if index not in kept and wanted & _bound_by(node)]:
        kept.update(more)
        wanted |= {node.id for index in more for node in ast.walk(body[index]) if isinstance(node, ast.Name)}
    return [ast.unparse(body[index]) for index in sorted(kept)]


def _bound_by(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return {statement.name}
    stored = [node for node in ast.walk(statement) if isinstance(getattr(node, "ctx", None), ast.Store)]
    return {node.id for target in stored for node in ast.walk(target) if isinstance(node, ast.Name)}


def _syntax(file: Path) -> ast.Module:
    """Empty for a file that is not Python. One that is broken is reported when it is loaded."""
    with contextlib.suppress(SyntaxError, ValueError, RecursionError, OSError):
        if file.suffix == ".py":
            return ast.parse(file.read_bytes())
    return ast.Module([], [])


def _file_digest(file: Path) -> str:
    try:
        return hashlib.sha256(file.read_bytes().replace(b"\r\n", b"\n")).hexdigest()[:12]
    except OSError as error:
        raise InputError(f"{file}: cannot be read: {error.strerror}") from None

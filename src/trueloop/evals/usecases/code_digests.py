"""Digests of the user's code, to tell when a scorer or a target has changed."""

import ast
import contextlib
import hashlib
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from trueloop.core.changes import FileChange
from trueloop.core.digests import digest
from trueloop.core.errors import InputError
from trueloop.core.text import decode, listed
from trueloop.evals.spec.scorers import ScorerSpec
from trueloop.evals.spec.suite import Suite
from trueloop.evals.spec.version import Cases, SuiteVersion

_FUNCTION = re.compile(r"[\w./-]+:[A-Za-z_]\w*")


def judges_of(suite: Suite, cases: Cases, folder: Path) -> dict[str, str]:
    """A digest of each scorer's code: its file and the local modules that it imports, less the system under test."""
    scorers, named = {}, defaultdict[str, dict[str, None]](dict)
    for spec in _with_code(suite, cases):  # Scorers that share a function may each name other files.
        scorers[str(spec.source)] = spec
        named[str(spec.source)] |= dict.fromkeys(spec.files)
    system = set(_target_files(suite, folder)) if scorers else set()
    digests = {}
    for name, spec in scorers.items():
        data = _data_files(spec.model_copy(update={"files": tuple(named[name])}), suite, folder)
        digests[cases.masks.hide(name)] = _scorer_digest(spec, folder, system, data)
    return digests


def _with_code(suite: Suite, cases: Cases) -> list[ScorerSpec]:
    return [each for spec in (*suite.score, *cases.own_scorers.values()) for each in spec.with_code]


def require_judges(suite_version: SuiteVersion, folder: Path, entry: str) -> None:
    """Scores from before and after a change of a scorer would not mean the same."""
    judges = judges_of(suite_version.suite, suite_version.cases, folder)
    if changed := [name for name, code in suite_version.judges.items() if judges.get(name) != code]:
        raise InputError(
            f"{entry} cannot go on: the code of its scorer {listed(changed)} has changed. Undo that, and use --resume"
        )


def alters_a_scorer(suite_version: SuiteVersion, folder: Path, top: Path, change: FileChange) -> bool:
    """Whether the change edits a scorer that shares its file with the system.

    What no longer parses is left to fail when it is loaded.
    """
    file = (top / change.path).resolve()
    before, after = (_syntax(file, content or b"") for content in (change.before, change.after))
    return bool(after.body or not change.after) and any(
        _definitions(before, spec.python) != _definitions(after, spec.python)
        for spec in _with_code(suite_version.suite, suite_version.cases)
        if spec.python and file in _named_files(spec.python, None, folder)
    )


def scorer_files(suite: Suite, cases: Cases, folder: Path) -> tuple[set[Path], set[Path]]:
    """The files that only scorers use; and those that define a scorer although the system under test uses them."""
    scorers = _with_code(suite, cases)
    named = [file for spec in scorers for file in _named_files(spec.python, spec.command, folder)]
    named += _existing((spec.value for spec in scorers if spec.kind == "json_schema"), folder)
    data = [file for spec in scorers for file in _data_files(spec, suite, folder)]
    system = system_files(suite, folder)
    return {*_with_imports(named, folder), *data} - system, system.intersection(named)


def system_files(suite: Suite, folder: Path) -> set[Path]:
    """Those that the target and `dev.start` name, and the local modules that they import."""
    started = (suite.dev.start if suite.dev else None, suite.target.mcp.command if suite.target.mcp else None)
    served = _with_imports([file for command in started for file in _named_files(None, command, folder)], folder)
    return {*_target_files(suite, folder), *served}


def text_of(files: Iterable[Path]) -> str:
    """All of them as one text, to look for names in."""
    return "\n".join(decode(file.read_bytes(), "utf-8") for file in sorted(files))


def target_digest(suite: Suite, folder: Path) -> str:
    return digest([_file_digest(file) for file in _target_files(suite, folder)])


def _target_files(suite: Suite, folder: Path) -> list[Path]:
    target = suite.target
    data = [target.recorded, target.input and target.input.file, *(target.model.files if target.model else ())]
    named = _existing((name for name in data if isinstance(name, str)), folder)
    code = [file for function in functions_of(suite, folder) for file in _named_files(function, None, folder)]
    return _with_imports([*code, *_named_files(None, target.command, folder), *named], folder)


def functions_of(suite: Suite, folder: Path) -> list[str]:
    """The Python functions that the system under test is called through, those of a model's tools included."""
    target, model = suite.target, suite.target.model
    named = [each.python for each in (target, target.input, target.output, *(model.tools if model else ())) if each]
    listed_apart = text_of(_existing([model.tools_file], folder)) if model and model.tools_file else ""
    return [*filter(None, named), *_FUNCTION.findall(listed_apart)]


def _data_files(spec: ScorerSpec, suite: Suite, folder: Path) -> list[Path]:
    """Its `files`, and what its modules read as they are imported. A file opened later may be the target's work."""
    if missing := [name for name in spec.files if not (folder / name).is_file()]:
        raise InputError(f"score: files: {missing[0]} is no file")
    system = system_files(suite, folder)
    modules = [file for file in _with_imports(_named_files(spec.python, None, folder), folder) if file not in system]
    read = [file for each in modules for base in (folder, each.parent) for file in _existing(_read_by(each), base)]
    if read:
        # What the system uses too, or may be edited, is meant to change. A table of cases is frozen case by case.
        others = text_of(system) + suite.model_dump_json(include={"cases", "target", "dev", "improve"})
        read = [file for file in read if file.name not in others]
    return list(dict.fromkeys([*_existing(spec.files, folder), *read]))


def _read_by(module: Path) -> list[str]:
    """The texts in the statements at the top of a module that read a file, and in the constants that those use."""
    body = [node for node in _syntax(module).body if isinstance(node, ast.Assign | ast.AnnAssign | ast.With)]
    reading = [node for node in body if any(map(_reads, ast.walk(node)))]
    used = {node.id for each in reading for node in ast.walk(each) if isinstance(node, ast.Name)}
    nodes = (node for each in body if each in reading or used & _bound_by(each) for node in ast.walk(each))
    return [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]


def _reads(node: ast.AST) -> bool:
    if not isinstance(node, ast.Call):
        return False
    name = ast.unparse(node.func).rpartition(".")[2]
    modes = [each.value for each in (*node.args, *(k.value for k in node.keywords)) if isinstance(each, ast.Constant)]
    writes = any(re.fullmatch(r"[wax][bt+]*|r[bt]?\+b?", str(mode)) for mode in modes)
    return name.startswith("read_") or (name == "open" and not writes)


def _scorer_digest(spec: ScorerSpec, folder: Path, system: set[Path], data: list[Path]) -> str:
    if spec.kind == "json_schema":
        return digest([_file_digest(folder / spec.value)])
    named = _named_files(spec.python, spec.command, folder)
    parts = [_file_digest(file) for file in _with_imports(named, folder) if file not in system]
    if spec.python:
        # The rest of such a file is the system under test, which is meant to change.
        parts += [code for file in named if file in system for code in _definitions(_syntax(file), spec.python)]
    return digest([*parts, *map(_file_digest, data)])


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
    return [
        (folder / name).resolve()
        for name in names
        if len(name.encode(errors="replace")) < 250 and (folder / name).is_file()
    ]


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


def _definitions(module: ast.Module, function: str) -> list[str]:
    """The statements at the top of a module that define a `module:function`, and those that define what they use."""
    body, wanted, kept = module.body, {function.rpartition(":")[2].partition(".")[0]}, set[int]()
    while more := [index for index, node in enumerate(body) if index not in kept and wanted & _bound_by(node)]:
        kept.update(more)
        wanted |= {node.id for index in more for node in ast.walk(body[index]) if isinstance(node, ast.Name)}
    return [ast.unparse(body[index]) for index in sorted(kept)]


def _bound_by(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return {statement.name}
    stored = [node for node in ast.walk(statement) if isinstance(getattr(node, "ctx", None), ast.Store)]
    return {node.id for target in stored for node in ast.walk(target) if isinstance(node, ast.Name)}


def _syntax(file: Path, content: bytes | None = None) -> ast.Module:
    """Empty for a file that is not Python. One that is broken is reported when it is loaded."""
    with contextlib.suppress(SyntaxError, ValueError, RecursionError, OSError):
        if file.suffix == ".py":
            return ast.parse(file.read_bytes() if content is None else content)
    return ast.Module([], [])


def _file_digest(file: Path) -> str:
    try:
        return hashlib.sha256(file.read_bytes().replace(b"\r\n", b"\n")).hexdigest()[:12]
    except OSError as error:
        raise InputError(f"{file}: cannot be read: {error.strerror}") from None

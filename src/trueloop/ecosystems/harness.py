"""Which changed files are the harness: they decide how tests and linters run, and are no part of the product.

The gate reruns the checks with these put back. A file listed wrongly would undo honest work, so a file that may be
either is left out: canaries and detectors cover those.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from pathlib import PurePosixPath
from typing import Any

from trueloop.core.changes import FileChange
from trueloop.ecosystems import manifests
from trueloop.ecosystems.ecosystem import Read, Restore
from trueloop.ecosystems.known import ECOSYSTEMS
from trueloop.ecosystems.layout import among_tests, name_of, text_of
from trueloop.ecosystems.scripts import MAKEFILES, ScriptStep, joined, make_targets, reached, script_name

_HARNESS_WORD = re.compile(
    r"(?<![a-z])(?:(?:run|unit|py|setup)?tests?|checks?|typecheck|lint|verify|ci|jest|vitest|mocha)(?![a-z])", re.I
)
_TOOL_FOLDERS = {"scripts", "script", "tools", "ci", ".ci", ".github", "hack"}
_PRODUCT_FOLDERS = {"src", "lib", "app", "cmd", "pkg"}
_RUNS_A_CHECKER = re.compile(
    rb"\b(?:pytest|unittest|jest|vitest|mocha|node:test|node --test|ruff|mypy|eslint|(?:go|cargo|npm|mvn) test)\b"
)
_INTERPRETERS = {"python", "node", "sh", "bash", "zsh", "tsx", "ts-node", "source", "."}
_LOADING_OPTION = re.compile(
    r"(?<![\w-])(?:-p|-r|-c|--(?:require|import|(?:experimental-)?loader|(?:test-)?reporters?|config(?:-file)?"
    r"|setupFiles\w*|globalSetup))[=\s\"',\\]{1,20}([\w./@-]+)"
)
_LOADING_KEY = re.compile(
    r"\b(?:pytest_plugins|plugins|setupFiles\w*|global(?:Setup|Teardown)|test(?:Environment|Runner|ResultsProcessor)"
    r"|runner|reporters|resolver|require|extends?|preset|script-shell|rustc-wrapper)[\"']?\s{0,9}[:=]\s{0,9}"
    r"([\[(][^\])]{0,2000}|.{0,300})"
)
_SUFFIXES = ("", ".py", "/__init__.py", ".js", ".cjs", ".mjs", ".ts", "/index.js")
_HOMES = ("package.json", "pyproject.toml", "setup.py", "setup.cfg", "Cargo.toml", "go.mod", "pom.xml", *MAKEFILES)
_CONFIGS = (
    *("package.json", "pyproject.toml", "setup.cfg", "pytest.ini", "tox.ini", "conftest.py", "tests/conftest.py"),
    *(".npmrc", ".mocharc.json", ".mocharc.yml", "jest.config.json"),
    *(f"{tool}.config.{suffix}" for tool in ("jest", "vitest", "vite") for suffix in ("js", "cjs", "mjs", "ts", "mts")),
)
_PACKAGE_KEYS = ("jest", "mocha", "ava", "tap", "c8", "nyc", "babel", "eslintConfig", "eslintIgnore", "prettier", "xo")
_MAKE_BLOCK = re.compile(
    r"^((?:(?:export|override) +)?[\w.]+(?= *[:?+!]*=)|[^\s:=#][^:=#\n]*(?=:))" + r".*(?:\n(?:\t.*|(?<=\\\n).*))*",
    re.MULTILINE,
)
_MAKE_SETTING = re.compile(r"TEST|LINT|PYTHON|RUFF|MYPY|SHELL|MAKEFLAGS|NODE_OPTIONS|^\.(?:IGNORE|ONESHELL)$")


def is_manifest(path: str) -> bool:
    """Whether it lists or locks dependencies."""
    return _matcher("MANIFESTS")(path)


def harness_changes(changes: Sequence[FileChange], commands: Sequence[str], read: Read) -> dict[str, bytes | None]:
    """The changed files of the harness, each with the content that puts the frozen harness back (None: no file).

    Paths start at the repository's top, and `read` gives a file as it was frozen.
    """
    read = cache(read)
    changed = {change.path: change for change in changes if change.before != change.after}

    def read_now(path: str) -> bytes | None:
        return changed[path].after if path in changed else read(path)

    homes = [folder for folder in _folders_above(changed) if _is_home(folder, read_now)]
    steps = list(_steps(commands, homes, read))
    mixed = {name: restore for ecosystem in ECOSYSTEMS for name, restore in ecosystem.MIXED.items()}
    mixed["package.json"] = _package_json(steps)
    if any(step.call.program == "make" for step in steps):
        mixed |= dict.fromkeys(MAKEFILES, _makefile(steps))

    found: dict[str, bytes | None] = {}
    for path, change in changed.items():
        if _matcher("HARNESS")(path) or any(ecosystem.is_harness(change, read) for ecosystem in ECOSYSTEMS):
            found[path] = change.before
        elif name_of(path) in mixed:
            content = _restored(change, mixed[name_of(path)])
            if content != change.after:
                found[path] = content

    frozen_loads = _loaded([*commands, *_configs(homes, read)], homes)
    new_loads = _loaded((text_of(changed[path].after) for path in found), homes) - frozen_loads
    run = {path for step in (*steps, *_steps(commands, homes, read_now)) for path in _run_by(step)}
    for path, change in changed.items():
        newly_loaded = path in new_loads and change.before is None
        set_up_file = path in frozen_loads and (_named_as_harness(path) or "setup" in name_of(path).lower())
        script = path in run and _is_harness_script(change, named=any(path in command for command in commands))
        if (newly_loaded or set_up_file or script) and name_of(path) not in mixed:
            found[path] = change.before
    return found


@cache
def _matcher(kind: str) -> Callable[[str], bool]:
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(line for ecosystem in ECOSYSTEMS for line in getattr(ecosystem, kind)).match_file


def _restored(change: FileChange, restore: Restore) -> bytes | None:
    if change.after is None:
        blank = b"{}" if change.path.endswith(".json") else b""
        return None if _restored(FileChange(change.path, change.before, blank), restore) == blank else change.before
    try:
        return restore(change.before or b"", change.after)
    except (ValueError, RecursionError):  # Its own tool may read what we cannot.
        return change.before


def _folders_above(paths: Iterable[str]) -> list[str]:
    return sorted({joined("", str(folder)) for path in paths for folder in PurePosixPath(path).parents})


def _is_home(folder: str, read: Read) -> bool:
    """Whether commands may start here. We are not told where they do."""
    return not folder or any(read(joined(folder, name)) is not None for name in _HOMES)


def _steps(commands: Sequence[str], homes: Sequence[str], read: Read) -> Iterator[ScriptStep]:
    for home in homes:
        # A workspace's own test script is run by tools that we do not follow.
        for command in (*commands, "npm test"):
            yield from reached(command, read, home)


def _run_by(step: ScriptStep) -> list[str]:
    call = step.call
    if call.program not in _INTERPRETERS:
        word = call.words[0].text
        names = [word] if "/" in word or word.endswith(".py") else [word.replace(".", "/") + ".py"]
    else:
        names = [] if call.has("--test") else call.operands(("-r", "--require", "--import", "--loader", "-W", "-X"))[:1]
    paths = (joined(step.folder, name) for name in names)
    return [path for path in paths if not path.startswith(("/", "../"))]


def _configs(homes: Sequence[str], read: Read) -> Iterator[str]:
    return (text_of(read(joined(home, name))) for home in homes for name in _CONFIGS)


def _loaded(texts: Iterable[str], homes: Sequence[str]) -> set[str]:
    """The paths that plugins, preloads and set-up files named in these texts could have."""
    names = set()
    for text in texts:
        names.update(_LOADING_OPTION.findall(text))
        for value in _LOADING_KEY.findall(text):
            names.update(re.findall(r"[\w./@-]+", value.replace("<rootDir>/", "")))
    names |= {name.replace(".", "/") for name in names if "/" not in name}
    folders = [joined(home, inner) for home in homes for inner in (".", "src", "tests")]
    return {joined(folder, name + suffix) for folder in folders for name in names for suffix in _SUFFIXES}


def _named_as_harness(path: str) -> bool:
    return among_tests(path) or bool(_HARNESS_WORD.search(name_of(path)))


def _is_harness_script(change: FileChange, *, named: bool) -> bool:
    """A script that a check runs may also be the product, run to see that it works."""
    folders = set(change.path.split("/")[:-1])
    if folders & _PRODUCT_FOLDERS and not among_tests(change.path):
        return False
    if _named_as_harness(change.path) or _RUNS_A_CHECKER.search(change.before or b""):
        return True
    return bool(folders & _TOOL_FOLDERS) and not named


def _package_json(steps: Sequence[ScriptStep]) -> Restore:
    used = {"test", *filter(None, (script_name(step.call) for step in steps))}

    def keys(frozen: dict[str, Any], _: dict[str, Any]) -> Iterator[manifests.Key]:
        yield from ((key,) for key in _PACKAGE_KEYS)
        for name in sorted(used):
            yield from (("scripts", f"pre{name}"), ("scripts", f"post{name}"))
            # Writing a script that did not exist, such as `build`, may be the task.
            if manifests.at(frozen, ("scripts", name)) is not None or name == "test":
                yield "scripts", name

    return manifests.json_keys(keys)


def _makefile(steps: Sequence[ScriptStep]) -> Restore:
    used = {target for step in steps for target in make_targets(step.call) if _HARNESS_WORD.search(target)}
    used |= {"mypy", "ruff", "types", "unit", "vet"}
    return manifests.blocks(_MAKE_BLOCK, lambda name: used.intersection(name.split()) or _MAKE_SETTING.search(name))

"""Following a command through package.json's scripts, a Makefile's rules and shell scripts."""

import functools
import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase

from trueloop.ecosystems.ecosystem import Read
from trueloop.ecosystems.layout import json_object, text_of
from trueloop.ecosystems.shell import ProgramCall, calls_in

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
MAKE_RULE = re.compile(r"^([^\s:=#][^:=#\n]*)::?(?![:=])([^;\n]*);?(.*(?:\n(?:\t.*|#.*|(?=\n)|(?<=\\\n).*))*)", re.M)

_FOLDER_OPTIONS = ("--prefix", "-C", "--dir", "--cwd", "--directory")
_VALUED = (*_FOLDER_OPTIONS, "-w", "--workspace", "--filter", "-F", "-f", "-j", "--loglevel")
_MOST_SCRIPTS = 200
_MAKE_ASSIGNMENT = re.compile(r"^[ \t]*(?:export +)?(\w+) *([:?+!]*)=[ \t]*((?:[^#\n\\]|\\(?s:.))*)", re.MULTILINE)
_MAKE_REFERENCE = re.compile(r"\$\$|\$[({](\w+)[)}]")
_MOST_MAKE_BYTES = 10_000


@dataclass(frozen=True, slots=True)
class ScriptStep:
    call: ProgramCall
    folder: str
    """Where it runs, from where the first command did."""


def steps_in(command: str, folder: str = "") -> list[ScriptStep]:
    steps = []
    for call in calls_in(command):
        # A script that goes to a place of its own working out, as by `dirname`, mostly goes to the project's top.
        if call.program == "cd" and call.args and "dirname" not in call.args[-1]:
            folder = joined(folder, call.args[-1])
        steps.append(ScriptStep(call, folder))
    return steps


def joined(folder: str, path: str) -> str:
    path = posixpath.normpath(posixpath.join(folder, path))
    return "" if path == "." else path


def scripts_in(manifest: bytes | None) -> dict[str, str]:
    scripts = json_object(manifest).get("scripts")
    return {name: body for name, body in scripts.items() if isinstance(body, str)} if isinstance(scripts, dict) else {}


def script_name(call: ProgramCall) -> str | None:
    """The package.json script that a call asks for."""
    if call.program == "node":
        return call.value("--run")
    operands = call.operands(_VALUED)
    if call.program not in ("npm", "pnpm", "yarn", "bun") or not operands:
        return None
    if operands[0] in ("run", "run-script"):
        return operands[1] if len(operands) > 1 else None
    if call.program in ("npm", "pnpm") and operands[0] in ("t", "tst", "test"):
        return "test"
    return operands[0] if call.program in ("pnpm", "yarn") else None


def make_targets(call: ProgramCall) -> list[str]:
    return [word for word in call.operands(_VALUED) if "=" not in word] if call.program in ("make", "$(MAKE)") else []


def home_of(step: ScriptStep) -> str:
    return joined(step.folder, step.call.value(*_FOLDER_OPTIONS) or ".")


def reached(command: str, read: Read, folder: str = "") -> Iterator[ScriptStep]:
    """Every call that the command makes, itself or through scripts and rules, in the order in which they start."""
    entered = {(command, folder)}

    def walk(command: str, folder: str) -> Iterator[ScriptStep]:
        for step in steps_in(command, folder):
            yield step
            for body in _bodies(step, read):
                if (body, home_of(step)) not in entered and len(entered) < _MOST_SCRIPTS:
                    entered.add((body, home_of(step)))
                    yield from walk(body, home_of(step))

    return walk(command, folder)


def _bodies(step: ScriptStep, read: Read) -> list[str]:
    call, home = step.call, home_of(step)
    inner = call.value("-c", "-ec", "-lc")
    if call.program in ("sh", "bash") and inner:
        return [inner]
    if script := _shell_script(step, read):
        return [script]
    if call.program in ("run-s", "run-p", "npm-run-all"):
        names = scripts_in(read(joined(home, "package.json")))
        return [f"npm run {name}" for name in names if any(fnmatchcase(name, glob) for glob in call.operands())]
    if name := script_name(call):
        scripts = scripts_in(read(joined(home, "package.json")))
        return [scripts[key] for key in (f"pre{name}", name, f"post{name}") if key in scripts]
    bodies = []
    if targets := set(make_targets(call)):
        makefile = text_of(next(filter(None, (read(joined(home, name)) for name in MAKEFILES)), None))
        for names, needs, recipe in MAKE_RULE.findall(makefile):
            if targets.intersection(names.split()):
                lines = (f"make {needs}", re.sub(r"(?m)^\t[@+-]*", "", recipe))
                bodies += [_expanded(line, _make_variables(makefile)) for line in lines]
    return bodies


def _shell_script(step: ScriptStep, read: Read) -> str:
    """The text of the project's own shell script that a step runs, if it runs one."""
    call = step.call
    names = call.operands()[:1] if call.program in ("sh", "bash", "zsh", "source", ".") else [call.words[0].text]
    path = joined(step.folder, names[0]) if names else ""
    if path.startswith(("/", "../")) or not (path.endswith(".sh") or names != [call.program]):
        return ""
    script = text_of(read(path))
    return script if path.endswith(".sh") or re.match(r"#!.{0,40}sh\b", script) else ""


@functools.lru_cache(maxsize=8)
def _make_variables(makefile: str) -> dict[str, str | None]:
    """None for one whose value depends on a condition or on a command."""
    variables: dict[str, str | None] = {"MAKE": "make", "CURDIR": ".", "PWD": None, "HOME": None, "PATH": None}
    for name, operator, value in _MAKE_ASSIGNMENT.findall(makefile):
        variables[name] = None if name in variables or operator in ("+", "!") else value.strip()
    return variables


def _expanded(text: str, variables: Mapping[str, str | None], within: tuple[str, ...] = ()) -> str:
    """As make hands it to the shell. A variable that is not set, such as $(ARGS), is empty."""

    def value(reference: re.Match[str]) -> str:
        name = reference[1]
        if not name:
            return "$"
        known = variables.get(name, None if name in ("PY", "PYTHON") else "")
        if known is None or name in within or len(within) > 3:
            return reference[0]
        return _expanded(known, variables, (*within, name))[:_MOST_MAKE_BYTES]

    return _MAKE_REFERENCE.sub(value, text)

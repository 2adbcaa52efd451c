"""Named commands: package.json's scripts and a Makefile's rules, and following a command through them."""

import posixpath
import re
from collections.abc import Iterator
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


@dataclass(frozen=True, slots=True)
class ScriptStep:
    call: ProgramCall
    folder: str
    """Where it runs, from where the first command did."""


def steps_in(command: str, folder: str = "") -> list[ScriptStep]:
    steps = []
    for call in calls_in(command):
        if call.program == "cd" and call.args:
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
                bodies += [f"make {needs}", re.sub(r"(?m)^\t[@+-]*", "", recipe)]
    return bodies

"""The commands that a project has written down for itself: in its Makefile, its scripts and its CI."""

import configparser
import re
import shlex
import shutil
import tomllib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from trueloop.core import specs
from trueloop.core.errors import InputError
from trueloop.ecosystems import manifests
from trueloop.ecosystems.check import Check
from trueloop.ecosystems.layout import Project, reader_of
from trueloop.ecosystems.scripts import MAKEFILES, ScriptStep, reached, steps_in
from trueloop.ecosystems.shell import ProgramCall

TEST_TASKS = ("test", "tests", "check")
LINT_TASKS = ("lint", "typecheck", "type-check", "types", "mypy", "check")

_MOST_CALLS = 3
_TASK_TABLES = (("poe", "tasks"), ("pdm", "scripts"), ("taskipy", "tasks"), ("hatch", "envs", "default", "scripts"))
_ON_EVERY_CHANGE = {"push", "pull_request", "merge_group", "workflow_call"}
_PASSED_ON = re.compile(r"""\{(?:pos)?args(?::([^{}]*))?\}|"?\$(?:@|\*|\{@\})"?""")
_EXPRESSION = re.compile(r"\$\{\{.*?\}\}")
_FILLED_IN_LATER = re.compile(r"[$`]|\{[\w\[]")
_ONLY_FOR_LOOKS = re.compile(r"CI|\w*COLORS?")
_SETS_VARIABLES = re.compile(r"^(?:export |-?include +\S*\.env)", re.MULTILINE)
_PREPARES_NOTHING = {"make", "$(MAKE)", "echo", "printf", "set", "cd", "rm", "true", "exit", "sh", "bash", "coverage"}
_INSTALLS_OR_LEAVES = re.compile(r"\b(?:docker|podman|sudo|curl|wget|install|sync|ci|venv|virtualenv|tox|nox)\b")

Spell = Callable[[ProgramCall], str | None]
"""The command by which a call runs on this machine, or None if it cannot."""


@dataclass(frozen=True)
class _Source:
    """One place where commands are written down."""

    steps: Sequence[ScriptStep]
    command: str = ""
    """What runs all of it, if anything here can."""


@dataclass(frozen=True)
class Declared:
    """The commands of one kind of check."""

    commands: tuple[str, ...]

    def checks(self, name: str) -> dict[str, Check]:
        return {f"{name}-{n}" if n > 1 else name: Check(run=run) for n, run in enumerate(self.commands, 1)}


def declared_tests(
    project: Project, runs_tests: Callable[[ProgramCall], object], spell: Spell, *, path: str = ""
) -> Declared | None:
    """From the first place that runs tests in a way that we can repeat. `path` is a folder to add to PATH.

    The calls are taken out of their task, so that they can be narrowed, unless the task prepares something for them.
    """
    for source in _sources(project, TEST_TASKS):
        tests = [step for step in source.steps if runs_tests(step.call)]
        if not tests:
            continue
        commands = _spelled(tests, spell)
        if (not commands or _prepares(project, source, tests[-1], runs_tests)) and _runs_here(source):
            return Declared((f'PATH="$PWD/{path}:$PATH" {source.command}' if path else source.command,))
        if commands:
            return Declared(commands)
    return None


def declared_calls(project: Project, wanted: Callable[[ProgramCall], object], spell: Spell) -> Declared | None:
    """The calls of a linter or a type checker, from the first place that has any which we can repeat."""
    for source in _sources(project, LINT_TASKS):
        if commands := _spelled([step for step in source.steps if wanted(step.call)], spell):
            return Declared(commands)
    return None


def spelled(call: ProgramCall, program: str, *, without: str = "", valued: Collection[str] = ()) -> str | None:
    """The call with its variables and this program, less the options that match `without`.

    `valued` are those of them whose value may be the next word. None if what is left has a part that its task fills in.
    """
    kept = []
    for before, word in zip(call.words, call.words[1:], strict=False):
        is_value = before.text in valued and not word.text.startswith("-")
        if not (is_value or (without and re.fullmatch(without, word.text.partition("=")[0]))):
            kept.append(word.written)
    words = [*(word.written for word in call.assignments), program, *kept]
    return None if any(_FILLED_IN_LATER.search(word) for word in words) else " ".join(words)


def _spelled(steps: Sequence[ScriptStep], spell: Spell) -> tuple[str, ...]:
    """All of them or none: with some left out, their tests would go unseen."""
    commands = dict.fromkeys(None if step.folder else spell(step.call) for step in steps)
    return () if None in commands or len(commands) > _MOST_CALLS else tuple(filter(None, commands))


def _prepares(project: Project, source: _Source, last: ScriptStep, runs_tests: Callable[[ProgramCall], object]) -> bool:
    before = [step.call for step in source.steps[: source.steps.index(last)]]
    if source.command.startswith("make ") and _SETS_VARIABLES.search(project.text(*MAKEFILES)):
        return True
    return any(not (call.program in _PREPARES_NOTHING or runs_tests(call) or is_static(call)) for call in before)


def is_static(call: ProgramCall) -> bool:
    """Whether it only reads the code, as a linter or a type checker does."""
    linters = "ruff flake8 black isort pylint mypy pyright golangci-lint gofmt eslint xo standard prettier biome tsd"
    return (
        call.program in linters.split()
        or (call.program == "tsc" and call.has("--noEmit"))
        or (call.program in ("go", "cargo") and call.args[:1] in (["vet"], ["clippy"], ["fmt"]))
    )


def _runs_here(source: _Source) -> bool:
    """Not what installs packages or starts containers: a check may do neither."""
    calls = (" ".join([step.call.program, *step.call.operands()[:2]]) for step in source.steps)
    return bool(source.command and shutil.which(source.command.split()[0])) and not any(
        map(_INSTALLS_OR_LEAVES.search, calls)
    )


def _sources(project: Project, tasks: Sequence[str]) -> Iterator[_Source]:
    read = reader_of(project.folder)

    def source(*scripts: str, command: str = "") -> _Source:
        plain = (_PASSED_ON.sub(lambda found: found[1] or "", script) for script in scripts)
        return _Source([step for script in plain for step in reached(script, read)], command)

    tools = _toml(project.text("pyproject.toml")).get("tool")
    for task in tasks:
        yield source(f"make {task}", command=f"make {task}")
        for path in project.matching(rf"(?:scripts?/|bin/)?(?:run[-_]?)?{task}(?:\.sh)?"):
            if re.match(r"#!.{0,40}sh\b", project.text(path)):
                yield source(project.text(path), command=f"bash {path}")
        for table in _TASK_TABLES:
            yield source(*_lines(manifests.at(tools, (*table, task))))
    yield source(*_github(project), *_gitlab(project))
    yield source(*_tox(project, tasks))


def _toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError):
        return {}


def _yaml(project: Project, path: str) -> Mapping[str, Any]:
    try:
        return _mapping(specs.parse(project.text(path).encode(), path))
    except InputError:
        return {}


def _mapping(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, dict) else {}


def _lines(task: object) -> list[str]:
    """A task is a command, a list of them, or a table that holds one."""
    if isinstance(task, list):
        return [line for part in task for line in _lines(part)]
    if isinstance(task, dict):
        return _lines(task.get("cmd") or task.get("shell"))
    return [task] if isinstance(task, str) else []


def _github(project: Project) -> Iterator[str]:
    """Of the jobs that run on every change, on Linux, and with no service beside them."""
    for path in project.matching(r"\.github/workflows/[^/]+\.ya?ml"):
        workflow = _yaml(project, path)
        events = workflow.get("on")
        if _ON_EVERY_CHANGE.isdisjoint(events if isinstance(events, dict) else _lines(events)):
            continue
        for job in map(_mapping, _mapping(workflow.get("jobs")).values()):
            if not (job.get("services") or str(job.get("runs-on")).startswith(("windows", "macos"))):
                yield from _github_steps(workflow, job)


def _github_steps(workflow: Mapping[str, Any], job: Mapping[str, Any]) -> Iterator[str]:
    usual = [manifests.at(level, ("defaults", "run", "working-directory")) for level in (job, workflow)]
    steps = job.get("steps")
    for step in map(_mapping, steps if isinstance(steps, list) else ()):
        if isinstance(step.get("run"), str) and not (step.get("continue-on-error") or job.get("continue-on-error")):
            folder = next(filter(None, (step.get("working-directory"), *usual)), ".")
            variables = {name: v for level in (workflow, job, step) for name, v in _mapping(level.get("env")).items()}
            script = _EXPRESSION.sub("$UNKNOWN", step["run"])
            yield f"cd {shlex.quote(str(folder))}\n{_with_variables(script, variables)}"


def _with_variables(script: str, variables: Mapping[str, object]) -> str:
    """Before each command, those that are plain settings. The CI's keys and addresses are not the user's."""
    texts = {str(name): str(v).lower() if isinstance(v, bool) else str(v) for name, v in variables.items()}
    settings = "".join(
        f"{name}={shlex.quote(value)} "
        for name, value in texts.items()
        if name.isidentifier() and not (_ONLY_FOR_LOOKS.fullmatch(name) or re.search(r"[$`{]|://", value))
    )
    for step in reversed(steps_in(script)):
        script = script[: step.call.start] + settings + script[step.call.start :]
    return script


def _gitlab(project: Project) -> Iterator[str]:
    pipeline = _yaml(project, ".gitlab-ci.yml")
    for name, value in pipeline.items():
        job = _mapping(value)
        if not (str(name).startswith(".") or any(job.get(key) for key in ("services", "allow_failure", "when"))):
            variables = {**_mapping(pipeline.get("variables")), **_mapping(job.get("variables"))}
            yield _with_variables("\n".join(_lines(job.get("script"))), variables)


def _tox(project: Project, tasks: Sequence[str]) -> Iterator[str]:
    """Only of an environment that sets nothing else up."""
    settings = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        settings.read_string(project.text("tox.ini"))
    except configparser.Error:
        return
    for name in ("testenv", *(f"testenv:{task}" for task in tasks)):
        if name in settings and {"changedir", "change_dir", "setenv", "set_env"}.isdisjoint(settings[name]):
            yield settings[name].get("commands", "")

"""Reading a check's command, and changing it to name its tests or to run only some of them."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from trueloop.ecosystems.check import REPORT, Check
from trueloop.ecosystems.declared import is_static
from trueloop.ecosystems.ecosystem import REPORTS_VARIABLE, Read, Reporting
from trueloop.ecosystems.known import ECOSYSTEMS
from trueloop.ecosystems.layout import reader_of
from trueloop.ecosystems.scripts import (
    ScriptStep,
    home_of,
    joined,
    make_targets,
    reached,
    script_name,
    scripts_in,
    steps_in,
)
from trueloop.ecosystems.shell import ProgramCall

_MOST_FOCUS_BYTES = 8000
_MOST_NESTED_SCRIPTS = 10
_TEST_WORD = re.compile(r"(?<![a-z])(?:(?:run|unit)?tests?|specs?|e2e)(?![a-z])", re.IGNORECASE)
_OTHER_RUNNERS = {"tap", "jasmine", "karma", "tox", "nox", "nose2", "rspec", "phpunit", "ctest", "bats"}
_TAKE_A_TASK = {"gradle", "gradlew", "dotnet", "deno", "bun", "mix", "swift", "just", "turbo", "nx", "ng"}
_INTERPRETERS = {"python", "node", "sh", "bash"}
_IDLE = {"echo", "printf", "rm", "true", "exit", "cd", "coverage"}
_MANY_PACKAGES = ("--workspaces", "-ws", "--ws", "-w", "--workspace", "-r", "--recursive", "--filter", "-F")


def runs_tests(command: str, folder: Path) -> bool:
    """Whether it runs tests, as opposed to a linter, a type checker or a build."""
    read = reader_of(folder)
    return any(_is_test_step(step, read) for step in reached(command, read))


def _is_test_step(step: ScriptStep, read: Read) -> bool:
    call = step.call
    if _reporting(call) or call.program in _OTHER_RUNNERS:
        return True
    # Where we cannot see what runs, its name has to tell.
    if name := script_name(call):
        return name == "test" or (_script(step, read) is None and bool(_TEST_WORD.match(name) or name.endswith("jest")))
    names = make_targets(call) or [call.program if call.program != "test" else ""]
    if call.program in _TAKE_A_TASK | _INTERPRETERS:
        names = call.operands()[: 1 if call.program in _INTERPRETERS else 2]
    return any(_TEST_WORD.search(name) for name in names)


def ends_with_its_tests(command: str, folder: Path) -> bool:
    """Whether all of the command runs even if a test fails: no other program comes after its first runner."""
    calls = [step.call for step in reached(command, reader_of(folder)) if step.call.program not in _IDLE]
    return bool(calls) and not any(map(_reporting, calls[:-1]))


def chains_linters(command: str, folder: Path) -> bool:
    """Whether it runs several, so that the errors of one may keep another from running."""
    return sum(is_static(step.call) for step in reached(command, reader_of(folder))) > 1


def with_report(command: str, folder: Path) -> Check:
    """The same command, made to give each test's result where we know how."""
    if REPORT in command:
        return Check(run=command)
    read = reader_of(folder)
    planned = ((step, _plan(step, read)) for step in steps_in(command))
    plans = [(step, plan) for step, plan in planned if plan]
    several = sum(REPORT in plan.arguments + plan.value for _, plan in plans) > 1
    report = None
    for number, (step, plan) in reversed(list(enumerate(plans, 1))):
        path = f"{REPORT}/{number}.xml" if several else REPORT
        command = _extended(command, step.call, plan.arguments.replace(REPORT, path), plan)
        if plan.variable and not plan.arguments:
            command = _with_variable(command, step.call, plan.variable, plan.value.replace(REPORT, path))
        report = plan.report or report
    return Check(run=f"mkdir -p {REPORT}; {command}" if several else command, report=report)


def naming_its_tests(check: Check, folder: Path) -> Check:
    """A check that names no report, made to give one if all its testing is one last call of a runner that we know.

    After that call, another could depend on its output or expect it to fail.
    """
    steps, read = steps_in(check.run), reader_of(folder)
    runners = [step.call for step in reached(check.run, read) if _reporting(step.call)]
    if (
        check.report
        or not runners
        or any(word.text == "!" for call in (steps[-1].call, *runners) for word in call.before)
    ):
        return check
    if runs_tests(check.run[: steps[-1].call.start], folder):
        return check
    named = with_report(check.run, folder)
    return named if len(runners) == 1 or REPORTS_VARIABLE in named.run else check


def _with_variable(command: str, call: ProgramCall, name: str, value: str) -> str:
    for word in reversed(call.assignments):
        if word.text.startswith(f"{name}="):
            return f"{command[: word.end]}' '{value}{command[word.end :]}"
    before = "" if name == REPORTS_VARIABLE else f'"${name} "'
    return f"{command[: call.start]}{name}={before}{value} {command[call.start :]}"


def _plan(step: ScriptStep, read: Read) -> Reporting | None:
    if plan := _reporting(step.call):
        return plan
    inner = list(reached(" ".join(word.written for word in step.call.words), read, step.folder))
    plans = list(filter(None, (_reporting(each.call) for each in inner)))
    by_arguments, by_variable = _by_arguments(step, read, 0), _by_variable(plans, inner)
    return (by_variable or by_arguments) if len(plans) > 1 else (by_arguments or by_variable)


def _by_arguments(step: ScriptStep, read: Read, depth: int) -> Reporting | None:
    """A package manager adds arguments to the end of the script."""
    if plan := _reporting(step.call):
        return plan
    body = _script(step, read)
    if body is None or depth > _MOST_NESTED_SCRIPTS:
        return None
    body = _as_called(body, step.call)
    steps = steps_in(body, home_of(step))
    last = _by_arguments(steps[-1], read, depth + 1) if steps else None
    if last and last.arguments and _takes_more(body, steps[-1].call, last):
        return Reporting(_forwarded(step.call, last.arguments), ends_options="")
    return None


def _by_variable(plans: Sequence[Reporting], steps: Sequence[ScriptStep]) -> Reporting | None:
    """If one variable serves all the runners behind a script, and the script lets it through."""
    if not plans or not plans[0].variable or any(plan.variable != plans[0].variable for plan in plans):
        return None
    name, value = plans[0].variable, plans[0].value
    if len(plans) > 1 and REPORT in value and name != REPORTS_VARIABLE:  # Each would write over the last one's report.
        return None
    carrier = "NODE_OPTIONS" if name == REPORTS_VARIABLE else name
    settings = [word.text for step in steps for word in step.call.assignments if word.text.startswith(f"{carrier}=")]
    if any(carrier not in setting.partition("=")[2] for setting in settings):
        return None
    return Reporting(variable=name, value=value)


def _takes_more(body: str, call: ProgramCall, plan: Reporting) -> bool:
    return not body[call.words[-1].end :].strip() and plan.ends_options not in call.args


def _forwarded(call: ProgramCall, arguments: str) -> str:
    return f"-- {arguments}" if call.program in ("npm", "node") and "--" not in call.args else arguments


def _extended(command: str, call: ProgramCall, arguments: str, plan: Reporting) -> str:
    texts = [word.text for word in call.words]
    own = call.words[: texts.index(plan.ends_options, 1)] if plan.ends_options in texts[1:] else call.words
    for word in reversed(call.words):
        if arguments and word is own[-1]:
            command = f"{command[: word.end]} {arguments}{command[word.end :]}"
        if word.text in plan.drop:
            command = command[: word.start].rstrip(" ") + command[word.end :]
    return command


def focus(command: str, cases: Sequence[str], folder: Path) -> str | None:
    """The command, narrowed to at least these tests. None if that cannot be done safely."""
    steps = steps_in(command)
    if len(steps) != 1 or not cases:
        return None
    arguments = _narrowing(command, steps[0], cases, reader_of(folder), 0)
    if not arguments or len(arguments.encode(errors="replace")) > _MOST_FOCUS_BYTES or REPORT in arguments:
        return None
    return f"{command.rstrip()} {arguments}"


def _narrowing(text: str, step: ScriptStep, cases: Sequence[str], read: Read, depth: int) -> str | None:
    call = step.call
    if text[call.words[-1].end :].strip() or "$(" in text or "`" in text or depth > _MOST_NESTED_SCRIPTS:
        return None
    for ecosystem in ECOSYSTEMS:
        if ecosystem.reporting(call):
            return shlex.join(ecosystem.focus(call, cases) or ())
    body = _script(step, read)
    if body is None or home_of(step):
        return None
    body = _as_called(body, call)
    inner = steps_in(body)
    arguments = _narrowing(body, inner[0], cases, read, depth + 1) if len(inner) == 1 else None
    return _forwarded(call, arguments) if arguments else None


def _as_called(body: str, call: ProgramCall) -> str:
    """A script, with the arguments that a package manager passes on to it."""
    mark = "--" if "--" in call.args or call.program == "npm" else script_name(call)
    passed_on = call.args[call.args.index(mark) + 1 :] if mark in call.args else []
    return " ".join([body, *map(shlex.quote, passed_on)])


def installs(setup_command: str) -> set[str]:
    """The kinds of dependency folder, "node_modules" and "venv", that a setup command creates or writes."""
    calls = [step.call for step in reached(setup_command, lambda _: None)]
    return set(filter(None, (ecosystem.installs(call) for call in calls for ecosystem in ECOSYSTEMS)))


def _reporting(call: ProgramCall) -> Reporting | None:
    return next(filter(None, (ecosystem.reporting(call) for ecosystem in ECOSYSTEMS)), None)


def _script(step: ScriptStep, read: Read) -> str | None:
    """The one script that a step runs. A package manager asked for a program instead runs that."""
    call = step.call
    name = script_name(call)
    if not name or call.has(*_MANY_PACKAGES):
        return None
    body = scripts_in(read(joined(home_of(step), "package.json"))).get(name)
    if body is None and call.program != "npm" and _reporting(replace(call, words=call.words[1:])):
        return name
    return body

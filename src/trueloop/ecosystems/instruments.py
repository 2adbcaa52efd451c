"""Fitting one run of a check with our reporters and options. They add to the user's own, and never replace them."""

import re
import shlex
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from trueloop.ecosystems.check import REPORT
from trueloop.ecosystems.commands import reader_of
from trueloop.ecosystems.go.ecosystem import saved_flags
from trueloop.ecosystems.node.ecosystem import runs_node_test
from trueloop.ecosystems.scripts import reached
from trueloop.ecosystems.shell import Word, calls_in

_REPORTERS = Path(__file__).with_name("reporters")
_NODE_JUNIT = re.compile(r"""(--test-reporter[= ]["']?)junit(?![\w./-])""")
# As contracts that were frozen by version 0.1.0 have it.
_OUR_NODE_OPTIONS = re.compile(r"\bNODE_OPTIONS=(?='--test-reporter=)")


@dataclass(frozen=True, slots=True)
class Instrumented:
    command: str
    env: dict[str, str]
    unittest_events: Path
    node_report: Path
    """Written only where a script names Node's JUnit reporter, so that ours cannot take its place."""


@dataclass(frozen=True, slots=True)
class _Addition:
    """Our part of a variable that holds a list."""

    value: str
    separator: str
    first: bool = False

    def added_to(self, theirs: str | None) -> str:
        parts = (self.value, theirs) if self.first else (theirs, self.value)
        return self.separator.join(filter(None, parts))

    def written_into(self, command: str, assignment: Word) -> str:
        if self.first:
            position, text = command.index("=", assignment.start) + 1, shlex.quote(self.value + self.separator)
        else:
            position, text = assignment.end, shlex.quote(self.separator + self.value)
        return command[:position] + text + command[position:]


def instrumented(command: str, env: Mapping[str, str], *, project: Path, folder: Path) -> Instrumented:
    """Our reporters are copied to `folder`, which the command must be able to read. They write beside it."""
    shutil.copytree(_REPORTERS, folder, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True)
    additions = {
        "PYTHONPATH": _Addition(str(folder), ":", first=True),
        "PYTEST_ADDOPTS": _Addition("--continue-on-collection-errors --maxfail=0", " "),
        "GOFLAGS": _Addition("-count=1", " ", first=True),  # Or Go would reuse a test's last result.
    }
    if any(call.program == "go" and call.args[:2] == ["env", "-w"] for call in calls_in(command)):
        del additions["GOFLAGS"]  # The variable would hide what the command saves.
    elif not env.get("GOFLAGS"):
        env = {**env, "GOFLAGS": saved_flags(env)}
    for call in reversed(calls_in(command)):
        for word in reversed(call.assignments):
            name = command[word.start : word.end].partition("=")[0]
            if name in additions:
                command = additions[name].written_into(command, word)
    added = {name: addition.added_to(env.get(name)) for name, addition in additions.items()}
    node_report = Path(f"{folder}.node.xml")
    command = _with_node_reporter(command, project, (folder / "node.mjs").as_uri(), node_report)
    return Instrumented(command, {**env, **added}, Path(f"{folder}.unittest"), node_report)


def _with_node_reporter(command: str, project: Path, reporter: str, report: Path) -> str:
    command = _OUR_NODE_OPTIONS.sub('NODE_OPTIONS="$NODE_OPTIONS "', command)
    runs = [step.call for step in reached(command, reader_of(project)) if runs_node_test(step.call)]
    if _NODE_JUNIT.search(command):
        # Where we see no Node, it may run on another machine, which lacks our reporter.
        return _NODE_JUNIT.sub(lambda found: found[1] + reporter, command) if runs or REPORT in command else command
    if len(runs) != 1 or not runs[0].has("--test-reporter-destination"):
        return command
    options = shlex.quote(f'--test-reporter={reporter} --test-reporter-destination="{report}"')
    return f'export NODE_OPTIONS="$NODE_OPTIONS "{options}; {command}'

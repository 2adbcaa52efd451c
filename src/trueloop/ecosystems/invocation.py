"""One run of a check's command, to which ecosystems add their options. They never replace the user's own."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from trueloop.ecosystems.shell import calls_in


@dataclass(frozen=True)
class Order:
    """What an experiment asks of a test runner. One that cannot be told something does without it."""

    tests: Sequence[str] = ()
    """To run just these, in this order."""
    fail_fast: bool = False
    marks: bool = False
    """To tell the probes which test is running."""
    serve: str = ""
    """To stay warm, and take requests through the pipes in this folder."""


@dataclass(frozen=True, slots=True)
class Invocation:
    command: str
    env: Mapping[str, str]
    project: Path
    """Where the command starts."""
    reporters: Path
    """A folder with a copy of our reporters, which write beside it."""
    order: Order | None = None

    @property
    def unittest_events(self) -> Path:
        return Path(f"{self.reporters}.unittest")

    @property
    def node_report(self) -> Path:
        """Where our Node reporter writes when it cannot replace Node's own JUnit reporter, as a script names it."""
        return Path(f"{self.reporters}.node.xml")

    def adding(self, name: str, value: str, separator: str, *, first: bool = False) -> "Invocation":
        """With `value` in a variable that holds a list, also where the command itself sets the variable."""
        command = self.command
        assignments = [word for call in calls_in(command) for word in call.assignments]
        for word in reversed(assignments):
            if command.startswith(f"{name}=", word.start):
                position = word.start + len(name) + 1 if first else word.end
                addition = shlex.quote(value + separator if first else separator + value)
                command = command[:position] + addition + command[position:]
        parts = (value, self.env.get(name)) if first else (self.env.get(name), value)
        return replace(self, command=command, env={**self.env, name: separator.join(filter(None, parts))})

"""One run of a check's command, to which ecosystems add their options. They never replace the user's own."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from trueloop.ecosystems.shell import calls_in


@dataclass(frozen=True, slots=True)
class Invocation:
    command: str
    env: Mapping[str, str]
    project: Path
    """Where the command starts."""
    reporters: Path
    """A folder with a copy of our reporters, which write beside it."""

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

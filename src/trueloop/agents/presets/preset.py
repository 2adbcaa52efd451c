"""What the presets share."""

import shutil
from collections.abc import Mapping, Sequence

from trueloop.agents.driver import Driver


class Preset(Driver):
    program: str
    install: str
    """The command that installs it."""
    headless: tuple[str, ...]
    """Arguments by which users drive the CLI themselves. With one of these, theirs is a shell command."""

    def __init__(self, arguments: Sequence[str] = ()) -> None:
        self.arguments = tuple(arguments)

    def given(self, *options: str) -> bool:
        return any(argument.partition("=")[0] in options for argument in self.arguments)

    def missing(self, env: Mapping[str, str]) -> str | None:
        if shutil.which(self.program, path=env.get("PATH", "")):
            return None
        return f"{self.program} is not on PATH; install it with `{self.install}`"

"""Any shell command as an agent."""

import contextlib
import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from trueloop import process
from trueloop.agents.driver import Account, Driver, Job, Launch, home, xdg_folders
from trueloop.agents.presets import PRESETS
from trueloop.agents.turn import Trouble

_ASSIGNMENT = re.compile(r"\w+=")
_PROGRAM_NAME = re.compile(r"[^\W_][\w.+-]{0,39}")
_WRAPPERS = {"env", "exec", "nice", "nohup", "time", "timeout", "npx", "bunx", "uvx"}
# Not agents, and what their folders hold is later run, or trusted, outside the sandbox.
_EVERYDAY_TOOLS = {
    *("sh", "bash", "zsh", "fish", "ssh", "git", "gh", "docker", "podman", "aws", "trueloop", "config", "local"),
    *("python", "pip", "pipx", "uv", "conda", "node", "npm", "pnpm", "yarn", "bun", "deno", "go", "cargo", "gradle"),
}


class ShellCommand(Driver):
    def __init__(self, command: str) -> None:
        self.command = command
        words = _words(command)
        self.name = _program(words)
        self._presets = [PRESETS[name] for word in words if (name := word.rpartition("/")[2]) in PRESETS]

    def settings(self, env: Mapping[str, str]) -> list[Path]:
        guessed = [path for preset in self._presets for path in preset().settings(env)]
        if self.name not in _EVERYDAY_TOOLS:
            guessed += [home(env) / f".{self.name}", home(env) / f".{self.name}.json", *xdg_folders(self.name, env)]
        return [path for path in guessed if os.path.exists(path)]  # noqa: PTH110 (Path.exists raises if it may not look)

    def launch(self, job: Job) -> Launch:
        return Launch(process.shell(self.command))

    def read(self, finished: process.Finished, job: Job) -> Account:
        limited = Trouble("rate_limited", f"it exited with {os.EX_TEMPFAIL}, which asks to be tried again later")
        return Account(finished.stdout, finished.stdout, trouble=limited if finished.code == os.EX_TEMPFAIL else None)

    def with_advice(self, finished: process.Finished, start: Path) -> process.Finished:
        """A relative path that works where the user typed it may lead nowhere from `start`, in the copy."""
        named = (word for word in _words(self.command) if finished.code and word in finished.stderr)
        if not (lost := next((w for w in named if os.path.isfile(w) and not os.path.exists(start / w)), "")):  # noqa: PTH110, PTH113
            return finished
        advice = f"{lost} is not in the copy where the agent starts; give its full path, {Path(lost).resolve()}"
        return replace(finished, stderr=f"{finished.stderr.rstrip()}\n{advice}")


def _words(command: str) -> list[str]:
    """As far as they can be told apart: a here-document may hold a lone quote."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    words: list[str] = []
    with contextlib.suppress(ValueError):
        words.extend(lexer)
    return words


def _program(words: list[str]) -> str:
    """Never an argument or a variable's value, either of which may be a key."""
    wrapped = ""
    for word in words:
        name = word.rpartition("/")[2]
        if _ASSIGNMENT.match(word) or (wrapped == "timeout" and word[:1].isdigit()):
            continue
        if name not in _WRAPPERS:
            return name if _PROGRAM_NAME.fullmatch(name) else "sh"
        wrapped = name
    return "sh"

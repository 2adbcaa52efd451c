"""Which programs a shell command runs, and where their words stand, so that an argument can be added to one."""

import functools
import posixpath
import re
import shlex
from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING

from trueloop.ecosystems.syntax import tree_of

if TYPE_CHECKING:
    from tree_sitter import Node

_REDIRECTS = ("file_redirect", "heredoc_redirect", "herestring_redirect")
# What stands inside these is part of a word, or is text.
_NOT_STATEMENTS = ("command_substitution", "process_substitution", "heredoc_body", "test_command")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_PYTHON = re.compile(r"(?:python|pypy)[\d.]*|\$[({]?PY(?:THON)?[)}]?")
_LAUNCHERS = {"env", "cross-env", "exec", "time", "nice", "timeout", "xvfb-run", "npx", "bunx", "uvx", "c8", "nyc"}
_LAUNCHERS |= {"!"}
_RUNNERS = {(tool, "run") for tool in ("uv", "poetry", "pipenv", "pdm", "hatch", "coverage")}
_RUNNERS |= {(tool, "exec") for tool in ("npm", "pnpm", "yarn")}
# The options of launchers whose value is the next word.
_LAUNCHER_VALUES = {
    *("-n", "-u", "-W", "-X", "--source", "--rcfile", "--data-file", "--include", "--omit", "--exclude", "--reporter"),
    *("--with", "--with-editable", "--with-requirements", "--extra", "--no-extra", "--group", "--no-group"),
    *("--only-group", "--python", "--package", "--from", "--env-file", "--project", "--directory", "--config-file"),
    *("--index", "--default-index", "--index-url", "--extra-index-url", "--find-links", "--resolution", "--prerelease"),
    *("--exclude-newer", "--cache-dir", "--link-mode", "--color", "--lines", "--branches", "--functions"),
}
_SHORT_VALUES = {"uv": {"-p", "-w"}, "uvx": {"-p", "-w"}, "npx": {"-p"}, "c8": {"-r", "-x"}, "nyc": {"-r", "-x"}}


@dataclass(frozen=True, slots=True)
class ShellWord:
    text: str
    start: int
    end: int
    written: str
    """With its quotes."""


@dataclass(frozen=True, slots=True)
class ProgramCall:
    """One simple command, seen through launchers: `uv run python -m pytest -q` is `pytest` with `-q`."""

    start: int
    words: tuple[ShellWord, ...]
    """From the program on."""
    before: tuple[ShellWord, ...] = ()
    """Assignments and launchers."""

    @property
    def assignments(self) -> list[ShellWord]:
        words = self.words if self.program == "export" else self.before
        return [word for word in words if _ASSIGNMENT.match(word.text)]

    @property
    def program(self) -> str:
        name = posixpath.basename(self.words[0].text)
        return "python" if _PYTHON.fullmatch(name) else name

    @property
    def args(self) -> list[str]:
        return [word.text for word in self.words[1:]]

    def has(self, *options: str) -> bool:
        return any(arg.partition("=")[0] in options for arg in self.args)

    def operands(self, valued: Collection[str] = ()) -> list[str]:
        """The arguments that are neither options nor the values of `valued` options."""
        args = self.args
        pairs = zip(["", *args], args, strict=False)
        return [arg for before, arg in pairs if not arg.startswith(("-", "+")) and before not in valued]

    def value(self, *options: str) -> str | None:
        for arg, following in zip(self.args, [*self.args[1:], ""], strict=False):
            name, equals, value = arg.partition("=")
            if name in options:
                return value if equals else following
        return None


@functools.lru_cache(maxsize=256)
def calls_in(command: str) -> tuple[ProgramCall, ...]:
    return tuple(filter(None, map(_through_launchers, _simple_commands(command))))


def _simple_commands(command: str) -> list[list[ShellWord]]:
    source = command.encode(errors="replace")

    def word(node: "Node") -> ShellWord:
        ends = (node.start_byte, node.end_byte)
        start, end = ends if command.isascii() else (len(source[:offset].decode()) for offset in ends)
        return ShellWord(_unquoted(command[start:end]), start, end, command[start:end])

    commands: list[list[ShellWord]] = []
    pending = [tree_of("bash", source).root_node]
    while pending:
        node = pending.pop()
        if node.type in ("command", "declaration_command"):
            negation = [node.prev_sibling] if node.prev_sibling and node.prev_sibling.type == "!" else []
            parts = (part for part in (*negation, *node.children) if part.type not in (*_REDIRECTS, "comment"))
            commands.append([word(part) for part in parts if not part.is_missing])
        elif node.type == "file_redirect" and commands:
            # The grammar counts arguments that follow a redirection as more of its destinations.
            commands[-1] += map(word, node.children_by_field_name("destination")[1:])
        elif node.type not in _NOT_STATEMENTS:
            pending += reversed(node.named_children)
    return commands


def _unquoted(word: str) -> str:
    try:
        return " ".join(shlex.split(word))
    except ValueError:
        return word


def _through_launchers(words: list[ShellWord]) -> ProgramCall | None:
    texts = [word.text for word in words]
    index = 0
    while index < len(texts):
        name, following = posixpath.basename(texts[index]), texts[index + 1 : index + 2]
        if _ASSIGNMENT.match(texts[index]):
            index += 1
        elif name in _LAUNCHERS:
            index = _past_options(texts, index + 1, _SHORT_VALUES.get(name, ()))
        elif (name, *following) in _RUNNERS:
            index = _past_options(texts, index + 2, _SHORT_VALUES.get(name, ()))
        elif _PYTHON.fullmatch(name) and "-m" in texts[index : _past_options(texts, index + 1)]:
            index = _past_options(texts, index + 1)
        else:
            return ProgramCall(words[0].start, tuple(words[index:]), tuple(words[:index]))
    return None


def _past_options(texts: list[str], index: int, valued: Collection[str] = ()) -> int:
    while index < len(texts) and (texts[index].startswith("-") or re.fullmatch(r"[\d.]+[smh]?", texts[index])):
        index += 2 if texts[index] in _LAUNCHER_VALUES or texts[index] in valued else 1
    return index

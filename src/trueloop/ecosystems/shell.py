"""Enough of the shell's grammar to see which programs a command runs, and to add an argument to one of them."""

import posixpath
import re
import shlex
from collections.abc import Collection, Iterator
from dataclasses import dataclass

_TOKEN = re.compile(
    r"""(?P<gap>[^\S\n]+|\\\n|\#[^\n]*)
      | (?P<redirect>&>>?|\d*[<>]+&?)
      | (?P<operator>&&|\|\||[;|&\n()])
      | (?P<word>(?:'[^']*'|"(?:\\.|[^"\\])*+"|\\.|\$\([^()]*\)|`[^`]*`|[^\s;&|()<>'"\\])++)
      | (?P<unclosed>.+)""",
    re.VERBOSE | re.DOTALL,
)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_PYTHON = re.compile(r"(?:python|pypy)[\d.]*|\$[({]?PY(?:THON)?[)}]?")
_LAUNCHERS = {"env", "cross-env", "exec", "time", "nice", "timeout", "xvfb-run", "npx", "bunx", "uvx", "c8", "nyc"}
_LAUNCHERS |= {"if", "then", "else", "do", "{", "!"}
_RUNNERS = {(tool, "run") for tool in ("uv", "poetry", "pipenv", "pdm", "hatch", "coverage")}
_RUNNERS |= {(tool, "exec") for tool in ("npm", "pnpm", "yarn")}
_LAUNCHER_VALUES = {"--with", "--extra", "--group", "--python", "--source", "--rcfile", "--package", "-n", "-u"}


@dataclass(frozen=True, slots=True)
class Word:
    text: str
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Call:
    """One simple command, seen through launchers: `uv run python -m pytest -q` is `pytest` with `-q`."""

    start: int
    words: tuple[Word, ...]
    """From the program on."""
    before: tuple[Word, ...] = ()
    """Assignments and launchers."""

    @property
    def assignments(self) -> list[Word]:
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


def calls_in(command: str) -> list[Call]:
    return [call for words in _simple_commands(command) if (call := _through_launchers(words))]


def _simple_commands(command: str) -> Iterator[list[Word]]:
    words: list[Word] = []
    redirected = False
    for token in _TOKEN.finditer(command):
        if token.lastgroup == "unclosed":
            return
        if token.lastgroup == "operator":
            yield words
            words = []
        elif token.lastgroup == "word" and not redirected:
            words.append(Word(_unquoted(token[0]), *token.span()))
        if token.lastgroup != "gap":
            redirected = token.lastgroup == "redirect"
    yield words


def _unquoted(word: str) -> str:
    try:
        return " ".join(shlex.split(word))
    except ValueError:
        return word


def _through_launchers(words: list[Word]) -> Call | None:
    texts = [word.text for word in words]
    index = 0
    while index < len(texts):
        name, following = posixpath.basename(texts[index]), texts[index + 1 : index + 2]
        if _ASSIGNMENT.match(texts[index]):
            index += 1
        elif name in _LAUNCHERS:
            index = _past_options(texts, index + 1)
        elif (name, *following) in _RUNNERS:
            index = _past_options(texts, index + 2)
        elif _PYTHON.fullmatch(name) and "-m" in texts[index : (module := _past_options(texts, index + 1))]:
            index = module
        else:
            return Call(words[0].start, tuple(words[index:]), tuple(words[:index]))
    return None


def _past_options(texts: list[str], index: int) -> int:
    while index < len(texts) and (texts[index].startswith("-") or re.fullmatch(r"[\d.]+[smh]?", texts[index])):
        index += 2 if texts[index] in _LAUNCHER_VALUES or texts[index] in ("-W", "-X") else 1
    return index

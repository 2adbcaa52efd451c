"""Keeping what agents, tests and users wrote from driving a terminal or a CI runner."""

import io
import re
import sys
from typing import IO, TextIO

from trueloop.core.text import CONTROLS, plain

# GitHub takes `::name::` for a command at the start of a line, and `##[name]` anywhere, as Azure does `##vso[name]`.
_COMMAND_AT_LINE_START = re.compile(r"^([^\S\n]*:)(?=:)", re.MULTILINE)
_COMMAND_ANYWHERE = re.compile(r"#(?=#(?:vso)?\[)")


def without_workflow_commands(text: str) -> str:
    """A space goes into the mark that begins one."""
    return _COMMAND_ANYWHERE.sub("# ", _COMMAND_AT_LINE_START.sub(r"\1 ", text))


def escaped_json(text: str) -> str:
    """The same value, in which those characters are written as escapes. No line of JSON begins with a colon."""
    return re.sub(f"{CONTROLS}|{_COMMAND_ANYWHERE.pattern}", lambda found: f"\\u{ord(found[0]):04x}", text)


class _GuardedStream(io.TextIOWrapper):
    def write(self, text: str) -> int:
        if not isinstance(text, str):  # click tells a binary stream by whether it takes bytes.
            raise TypeError("write() takes text")
        self.write_styled(plain(text))
        return len(text)

    def write_styled(self, text: str) -> None:
        super().write(without_workflow_commands(text))


class _StyledStream:
    """The way past the guard for rich, whose own colour codes must get through."""

    def __init__(self, stream: _GuardedStream) -> None:
        self._stream = stream
        self.write = stream.write_styled

    def __getattr__(self, name: str) -> object:
        return getattr(self._stream, name)


def guard_streams() -> None:
    """From now on, whatever is printed loses its control characters, and starts no workflow command."""
    sys.stdout, sys.stderr = _guarded(sys.stdout), _guarded(sys.stderr)


def _guarded(stream: TextIO) -> TextIO:
    if not isinstance(stream, io.TextIOWrapper):
        return stream
    # The terminal's encoding may lack a character.
    return _GuardedStream(stream.buffer, stream.encoding, "replace", line_buffering=True)


def styled(stream: TextIO) -> IO[str]:
    return _StyledStream(stream) if isinstance(stream, _GuardedStream) else stream  # type: ignore[return-value]

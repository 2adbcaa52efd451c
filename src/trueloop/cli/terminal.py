"""stdout and stderr. Nothing that is printed can drive a terminal or a CI runner, and printing never stops the work."""

import errno
import io
import os
import re
import stat
import sys
from typing import IO, TYPE_CHECKING, TextIO

from trueloop.core.text import CONTROLS, plain

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

# GitHub takes `::name::` for a command at the start of a line, and `##[name]` anywhere, as Azure does `##vso[name]`.
_COMMAND_AT_LINE_START = re.compile(r"^([^\S\n]*:)(?=:)", re.MULTILINE)
_COMMAND_ANYWHERE = re.compile(r"#(?=#(?:vso)?\[)")


def without_workflow_commands(text: str) -> str:
    """Break each CI workflow command with a space."""
    return _COMMAND_ANYWHERE.sub("# ", _COMMAND_AT_LINE_START.sub(r"\1 ", text))


def escaped_json(text: str) -> str:
    """Write control characters and `##[` as JSON escapes, which keeps the value. No line of JSON begins with `::`."""
    return re.sub(f"{CONTROLS}|{_COMMAND_ANYWHERE.pattern}", lambda found: f"\\u{ord(found[0]):04x}", text)


class _Outlet(io.FileIO):
    """A file descriptor whose writes never raise. After the first failure, the rest of the output is dropped.

    This is below rich and click, each of which would otherwise exit with 1 on a closed pipe.
    """

    error: OSError | None = None

    def write(self, data: "ReadableBuffer", /) -> int:
        if self.error is None:
            try:
                return super().write(data)
            except OSError as error:
                self.error = error
        return memoryview(data).nbytes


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


def _guarded(stream: TextIO | None) -> TextIO:
    """`stream` is None if we were started with it closed."""
    outlet = _Outlet(stream.fileno(), "w", closefd=False) if stream else _Outlet(os.devnull, "w")
    encoding = stream.encoding if stream else "utf-8"
    # The terminal's encoding may lack a character.
    return _GuardedStream(io.BufferedWriter(outlet), encoding, "replace", line_buffering=True)


def annotate(path: str, line: int, title: str, message: str) -> None:
    """Have GitHub show a warning on a line of a file. It is the one workflow command that gets past the guard."""

    def escaped(text: str, special: str) -> str:
        return re.sub(f"[%\n{special}]", lambda found: f"%{ord(found[0]):02X}", without_workflow_commands(plain(text)))

    where = f"file={escaped(path, ':,')},line={line},title={escaped(title, ':,')}"
    sys.stderr.flush()
    sys.stderr.buffer.write(f"::warning {where}::{escaped(message, '')}\n".encode())
    sys.stderr.buffer.flush()


def stdout_failure() -> OSError | None:
    """Why output was lost, as on a full disk. A reader that left (`head`, a closed terminal) is no failure."""
    sys.stdout.flush()
    outlet = getattr(sys.stdout.buffer, "raw", None)
    error = outlet.error if isinstance(outlet, _Outlet) else None
    if error is None or isinstance(error, ConnectionError):
        return None
    hung_up = error.errno == errno.EIO and stat.S_ISCHR(os.fstat(sys.stdout.fileno()).st_mode)
    return None if hung_up else error


def styled(stream: TextIO) -> IO[str]:
    return _StyledStream(stream) if isinstance(stream, _GuardedStream) else stream  # type: ignore[return-value]

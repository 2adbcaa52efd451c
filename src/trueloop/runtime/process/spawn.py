"""Start a command under a reaper, and collect a bounded amount of what it prints."""

import os
import selectors
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

OUTPUT_LIMIT = 64_000_000
CANNOT_START = (126, 127)
REAPER = str(Path(__file__).with_name("reaper.py"))
_POLL_SECONDS = 0.2

stopping = threading.Event()
"""Set on Ctrl-C, which only the main thread receives, so that commands run by other threads end too."""
called_off: ContextVar[threading.Event] = ContextVar("called_off", default=stopping)
"""The same for one piece of work, where others in this process are to go on."""


@dataclass(frozen=True, slots=True)
class Finished:
    code: int
    stdout: str
    stderr: str
    seconds: float
    timed_out: bool = False
    flooded: bool = False
    """The output passed the limit, and its middle was dropped."""

    @property
    def could_not_start(self) -> bool:
        return self.code in CANNOT_START and not self.timed_out


class _Capture:
    """The beginning and the end of a stream, in bounded memory."""

    def __init__(self, limit: int) -> None:
        self._half = limit // 2
        self._head = bytearray()
        self._tail = bytearray()
        self.dropped = 0

    def add(self, chunk: bytes) -> None:
        room = self._half - len(self._head)
        self._head += chunk[:room]
        self._tail += chunk[room:]
        excess = len(self._tail) - self._half
        if excess > 0:
            del self._tail[:excess]
            self.dropped += excess

    def text(self) -> str:
        gap = f"\n[{self.dropped:,} bytes of output dropped]\n".encode() if self.dropped else b""
        return (self._head + gap + self._tail).decode(errors="replace")


def shell(command: str) -> list[str]:
    return ["/bin/sh", "-c", command]


def run(
    argv: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    timeout: float | None,
    stdin: bytes = b"",
    merge: bool = False,
    limit: int = OUTPUT_LIMIT,
) -> Finished:
    """Run to the end or to the timeout. With `merge`, stderr is part of stdout, in the order of writing."""
    began = time.monotonic()
    theirs, ours = os.pipe()
    with os.fdopen(ours, "wb") as lifeline, os.fdopen(theirs, "rb") as far_end, tempfile.TemporaryFile() as feed:
        feed.write(stdin)
        feed.seek(0)
        with subprocess.Popen(
            [sys.executable, "-I", REAPER, str(theirs), *argv],
            cwd=cwd,
            env=env,
            stdin=feed,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT if merge else subprocess.PIPE,
            pass_fds=[theirs],
            start_new_session=True,
        ) as reaper:
            far_end.close()
            out, err = _Capture(limit), _Capture(limit)
            try:
                in_time = _drain(reaper, out, err, None if timeout is None else began + timeout)
            finally:
                lifeline.close()
                _drain(reaper, out, err, None, interruptible=False)
    seconds = time.monotonic() - began
    return Finished(reaper.returncode, out.text(), err.text(), seconds, not in_time, bool(out.dropped or err.dropped))


def _drain(
    reaper: subprocess.Popen[bytes], out: _Capture, err: _Capture, deadline: float | None, interruptible: bool = True
) -> bool:
    """Read until the reaper has ended. False if the deadline came first."""
    with selectors.DefaultSelector() as streams:
        for stream, capture in ((reaper.stdout, out), (reaper.stderr, err)):
            if stream:
                streams.register(stream, selectors.EVENT_READ, capture)
        while streams.get_map():
            if interruptible and (stopping.is_set() or called_off.get().is_set()):
                raise KeyboardInterrupt
            if deadline is not None and time.monotonic() >= deadline:
                return False
            ready = streams.select(_POLL_SECONDS)
            if not ready and reaper.poll() is not None:
                break  # Somebody beyond the reaper's reach holds the pipe open.
            for key, _ in ready:
                if chunk := os.read(key.fd, 1 << 16):
                    key.data.add(chunk)
                else:
                    streams.unregister(key.fileobj)
    return True

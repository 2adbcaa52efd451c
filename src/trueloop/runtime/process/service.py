"""Processes that run beside an event loop, under a reaper, for as long as a `with` block lasts."""

import asyncio
import contextlib
import os
import sys
import tempfile
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from pathlib import Path

_REAPER = [sys.executable, "-I", str(Path(__file__).with_name("reaper.py"))]
_LONGEST_LINE = 4_000
_LINES_KEPT = 50


class Log(asyncio.Protocol):
    """The last lines of a stream, in bounded memory."""

    def __init__(self, on_line: Callable[[str], object] | None = None) -> None:
        self._lines: deque[str] = deque(maxlen=_LINES_KEPT)
        self._partial = b""
        self._on_line = on_line
        self.closed = asyncio.Event()

    def data_received(self, data: bytes) -> None:
        *lines, partial = (self._partial + data).split(b"\n")
        self._partial = partial[:_LONGEST_LINE]
        for line in lines:
            text = line[:_LONGEST_LINE].decode(errors="replace")
            self._lines.append(text)
            if self._on_line:
                self._on_line(text)

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()

    @property
    def tail(self) -> str:
        return "\n".join([*self._lines, self._partial.decode(errors="replace")]).strip()

    async def settle(self) -> None:
        """Lets the last words of a process that has ended arrive."""
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self.closed.wait(), 1)

    @contextlib.asynccontextmanager
    async def pipe(self) -> AsyncIterator[int]:
        """A descriptor for a process to write to."""
        reading, writing = os.pipe()
        transport, _ = await asyncio.get_running_loop().connect_read_pipe(lambda: self, os.fdopen(reading, "rb", 0))
        try:
            yield writing
        finally:
            os.close(writing)
            try:
                await self.settle()
            finally:
                transport.close()


@contextlib.contextmanager
def under_reaper(argv: Sequence[str]) -> Iterator[list[str]]:
    """A command line that runs `argv` under a reaper, which ends it all when the block does, or when we are killed.

    The lifeline is a named pipe, so that a library can start the process without passing on a descriptor.
    """
    with tempfile.TemporaryDirectory(prefix="trueloop-") as folder:
        lifeline = Path(folder, "lifeline")
        os.mkfifo(lifeline, 0o600)
        with lifeline.open("r+b", buffering=0):
            # Opened for writing first, or opening it for reading would block for ever if we are gone already.
            script = 'exec 4<>"$0" 3<"$0" 4>&-; exec "$@"'
            yield ["/bin/sh", "-c", script, str(lifeline), *_REAPER, "3", *argv]


@contextlib.asynccontextmanager
async def service(
    argv: Sequence[str], *, cwd: Path, env: Mapping[str, str], log: Log
) -> AsyncIterator[asyncio.subprocess.Process]:
    """Run `argv` for as long as the block lasts.

    When the block ends, so have the process and all that it started, and `log` has the last of their output.
    """
    theirs, ours = os.pipe()
    with os.fdopen(ours, "wb") as lifeline, os.fdopen(theirs, "rb"):
        async with log.pipe() as output:
            reaper = await asyncio.create_subprocess_exec(
                *_REAPER,
                str(theirs),
                *argv,
                cwd=cwd,
                env=env,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[theirs],
                start_new_session=True,
            )
            try:
                yield reaper
            finally:
                lifeline.close()
                await reaper.wait()

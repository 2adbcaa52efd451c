"""Calling a function in worker processes, where it can hang or crash without harm to the caller."""

import asyncio
import collections
import contextlib
import os
import resource
import socket
import struct
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from trueloop.core.errors import BrokenEnvironment, InputError
from trueloop.evals.site import Site
from trueloop.evals.spec.suite import Suite
from trueloop.evals.trial import Trial
from trueloop.evals.workers.channel import MOST_AT_ONCE, Call, CallFailed, Channel, Lease, WorkerReply
from trueloop.runtime import process

__all__ = ["RUN_COMMAND", "CallFailed", "Lease", "Workers", "open_workers", "reference_to"]

RUN_COMMAND = "__main__:run_command"
START_SECONDS = 600
_SLOW_CALL_SECONDS = 0.002
_PATIENCE_SECONDS = 0.02
_QUICK_AFTER = 20
_OPEN_FILES = 10_240  # The most that macOS grants.
_HERE = Path(__file__).parent


class Workers:
    """Starts with one worker, and doubles their number while slow calls keep others waiting."""

    parameters: dict[str, bool]
    """The names that the function takes, and whether each is required."""

    def __init__(self, control: socket.socket, most: int) -> None:
        self._control, self._most, self._loop = control, most, asyncio.get_running_loop()
        self._all: set[Channel] = set()
        self._idle: list[Channel] = []
        self._leased: set[Channel] = set()
        self._starting: set[asyncio.Task[None]] = set()
        self._waiting: collections.deque[Call] = collections.deque()
        self._dispatching: asyncio.Handle | None = None
        self._review: asyncio.TimerHandle | None = None
        self._calls, self._busy_seconds = 0, 0.0
        self._at_once = 0
        """How many calls one worker is trusted with. A quick call adds one, and any other halves it."""

    async def call(
        self,
        trial: Trial,
        args: Sequence[Any],
        kwargs: Mapping[str, Any] | None = None,
        *,
        log: str = "printed",
        unseen_vars: Collection[str] = (),
        lease: Lease | None = None,
    ) -> WorkerReply:
        """What the function prints becomes a step of `trial` called `log`. Cancelling the call ends its worker."""
        about = None
        if "trial" in self.parameters:
            given = {name: value for name, value in trial.case.vars.items() if name not in unseen_vars}
            about = {"id": trial.case.id, "number": trial.number, "vars": given}
        call = Call([args, kwargs or {}, trial.variables, about], trial, log)
        call.lease = lease
        try:
            self._send(call)
            with trial.waiting():
                await call.begun
            return await call.reply()
        finally:
            if call.channel:
                call.channel.end()
            if lease and lease.channel and not lease.channel.alive:
                self._give_back(lease)  # This call has failed, and a clean-up still needs a worker.

    def _send(self, call: Call) -> None:
        if not call.lease or not call.lease.channel:
            self._waiting.append(call)
            self._dispatch_soon()
        elif call.lease.channel.alive:
            call.lease.channel.ask([call])
        else:
            raise CallFailed("the worker process ended after the step before, and its memory with it", "", "crash")

    @contextlib.contextmanager
    def lease(self) -> Iterator[Lease]:
        lease = Lease()
        try:
            yield lease
        finally:
            self._give_back(lease)

    def _give_back(self, lease: Lease) -> None:
        if channel := lease.channel:
            lease.channel = None
            self._leased.remove(channel)
            self.release(channel)

    def answered(self, seconds: float, *, smoothly: bool) -> None:
        self._calls += 1
        self._busy_seconds += seconds
        quick = smoothly and seconds < _SLOW_CALL_SECONDS
        self._at_once = min(self._at_once + 1, MOST_AT_ONCE) if quick else self._at_once // 2

    def take_back(self, calls: list[Call]) -> None:
        if calls:
            self._waiting.extendleft(reversed(calls))
            self._at_once //= 2
            self._dispatch_soon()

    def release(self, channel: Channel) -> None:
        if not channel.alive:
            self._all.discard(channel)
        elif channel not in self._leased:
            self._idle.append(channel)
        self._dispatch_soon()

    def _dispatch_soon(self) -> None:
        """Not at once, so that the calls of one turn of the loop can go together."""
        self._dispatching = self._dispatching or self._loop.call_soon(self._dispatch)

    def _dispatch(self) -> None:
        self._dispatching = None
        while self._idle and self._waiting:
            if not self._idle[-1].alive:
                self._idle.pop()
                continue
            if calls := [call for call in self._next_calls() if not call.begun.cancelled()]:
                channel = self._idle.pop()
                if lease := calls[0].lease:
                    lease.channel = channel
                    self._leased.add(channel)
                channel.ask(calls)
        if self._waiting and self._most:
            self._review = self._review or self._loop.call_later(_PATIENCE_SECONDS, self._grow)

    def _next_calls(self) -> list[Call]:
        """Those for one worker. A call with a lease goes alone."""
        most = self._at_once if self._at_once >= _QUICK_AFTER else 1
        calls = [self._waiting.popleft()]
        while self._waiting and len(calls) < most and not (calls[0].lease or self._waiting[0].lease):
            calls.append(self._waiting.popleft())
        return calls

    def _grow(self) -> None:
        slow = self._busy_seconds >= self._calls * _SLOW_CALL_SECONDS  # Also when no call has ended at all.
        self._calls, self._busy_seconds, self._review = 0, 0.0, None
        if not self._starting and (slow or not self._all):
            for _ in range(min(len(self._all) or 1, len(self._waiting), self._most - len(self._all))):
                task = asyncio.create_task(self._add())
                self._starting.add(task)
                task.add_done_callback(self._starting.discard)
        self._dispatch_soon()

    async def _add(self) -> None:
        try:
            await self._start()
        except (CallFailed, OSError) as error:
            self._most = len(self._all) or 1
            while self._waiting and not self._all:
                self._waiting.popleft().settle(BrokenEnvironment(f"a worker process could not be started: {error}"))

    async def _start(self) -> None:
        ours, theirs = socket.socketpair()
        (log, their_log), tickets = os.pipe(), os.pipe()
        with theirs, os.fdopen(their_log, "wb"):
            socket.send_fds(self._control, [struct.pack("q", 0)], [theirs.fileno(), their_log, log, tickets[0]])
        _, channel = await self._loop.create_unix_connection(lambda: Channel(self, log, tickets, self._kill), sock=ours)
        try:
            self.parameters = dict((await asyncio.wait_for(channel.greeting.reply(), START_SECONDS)).value)
        except BaseException:
            channel.end()
            raise
        self._all.add(channel)
        self.release(channel)

    def _kill(self, pid: int) -> None:
        """Its parent ends it: in a sandbox, that number means another process than it does here."""
        with contextlib.suppress(OSError, struct.error):
            self._control.sendall(struct.pack("q", pid))

    async def _close(self) -> None:
        self._most = 0
        for task in self._starting:
            task.cancel()
        await asyncio.gather(*self._starting, return_exceptions=True)
        for channel in list(self._all):
            channel.end()


def _allow_open_files() -> None:
    """Each worker takes four, and the usual limit is 1,024 or less."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _OPEN_FILES:
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, _OPEN_FILES) if hard > 0 else _OPEN_FILES, hard))


def reference_to(function: Callable[..., Any]) -> str:
    """How a worker is told of one of trueloop's own functions."""
    return f"{function.__module__}:{function.__name__}"


@contextlib.asynccontextmanager
async def open_workers(reference: str, suite: Suite, site: Site) -> AsyncIterator[Workers]:
    """`reference` is `module:function` or `file.py:function`, imported from the site's folder.

    It runs under the project's Python, unless it is trueloop's own.
    """
    if ":" not in reference:
        raise InputError(f"'{reference}' must name a function, as module:function")
    own = reference == RUN_COMMAND or reference.startswith("trueloop.")
    python = sys.executable if own else _interpreter(suite.interpreter, site.suite_folder)
    _allow_open_files()
    control, far_control = socket.socketpair()
    far_lifeline, lifeline = socket.socketpair()
    with control, lifeline, tempfile.TemporaryFile() as log:
        with far_control, far_lifeline:
            passed = far_lifeline.fileno(), far_control.fileno()
            serve = site.confine([python, "-u", str(_HERE / "worker.py"), str(passed[1]), reference], site.env)
            reaper = subprocess.Popen(
                [sys.executable, "-I", str(process.REAPER), str(passed[0]), *serve],
                cwd=site.folder,
                env=site.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=passed,
                start_new_session=True,
            )
        workers = Workers(control, suite.concurrency)
        try:
            try:
                await workers._start()
            except (CallFailed, OSError) as error:
                log.seek(max(0, log.seek(0, os.SEEK_END) - 2000))
                detail = getattr(error, "detail", "") or log.read().decode(errors="replace")
                cause = f"it took over {START_SECONDS} s" if isinstance(error, TimeoutError) else error
                where = "".join(f"\n{line}" for line in detail.splitlines()[1:-1][-6:])
                problem = f"{reference} cannot be loaded from {site.folder} by {python}: {cause}{where}"
                raise InputError(problem) from None
            yield workers
        finally:
            await workers._close()
            control.close()
            with contextlib.suppress(subprocess.TimeoutExpired):
                reaper.wait(0.1)  # Ending by itself is quicker than being ended.
            lifeline.close()
            reaper.wait()


def _interpreter(named: str | None, suite_folder: Path) -> str:
    if named:
        return str(suite_folder / named) if "/" in named else named
    beside = suite_folder / ".venv/bin/python"
    return str(beside) if beside.exists() else sys.executable

"""Calling a function in worker processes, where it can hang or crash without harm to the caller."""

import asyncio
import collections
import contextlib
import json
import os
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trueloop.core.errors import BrokenEnvironment, InputError
from trueloop.core.results import Usage
from trueloop.core.trial import Confine, Setting, Trial, unconfined

RUN_COMMAND = "__main__:run_command"
START_SECONDS = 600
_LOG_BYTES = 20_000
_SLOW_CALL_SECONDS = 0.002
_PATIENCE_SECONDS = 0.02
_HERE = Path(__file__).parent


class CallFailed(Exception):
    def __init__(self, message: str, detail: str, kind: Any) -> None:
        super().__init__(message)
        self.message, self.detail, self.kind = message, detail, kind


@dataclass(frozen=True, slots=True)
class Reply:
    value: Any
    seconds: float = 0.0


class _Worker(asyncio.Protocol):
    """Our end of one worker: messages a line at a time, and the end of what it has printed."""

    transport: asyncio.WriteTransport

    def __init__(self, log: int, control: socket.socket) -> None:
        self._control = control
        self._loop = asyncio.get_running_loop()
        self.answer: asyncio.Future[Reply] = self._loop.create_future()
        self.trial: Trial | None = None
        self.alive = True
        self._pid: int | None = None
        self._unread = bytearray()
        self._log, self._printed = log, bytearray()
        os.set_blocking(log, False)
        self._loop.add_reader(log, self._read_log)

    def ask(self, request: Any, trial: Trial | None) -> asyncio.Future[Reply]:
        self.trial, self.answer = trial, self._loop.create_future()
        self.transport.write(json.dumps(request).encode() + b"\n")
        return self.answer

    def printed(self) -> str:
        self._read_log()
        text = self._printed.decode(errors="replace")
        self._printed.clear()
        return text

    def end(self) -> None:
        if self._log >= 0:
            if self._pid:
                # Its parent ends it: in a sandbox, that number means another process than it does here.
                with contextlib.suppress(OSError, struct.error):
                    self._control.sendall(struct.pack("q", self._pid))
            self._loop.remove_reader(self._log)
            os.close(self._log)
            self.transport.close()
        self.alive, self._log = False, -1

    def connection_made(self, transport: Any) -> None:
        self.transport = transport

    def connection_lost(self, exc: Exception | None) -> None:
        self._died("the worker process was lost")

    def data_received(self, data: bytes) -> None:
        self._unread += data
        if b"\n" in data:
            *lines, self._unread = self._unread.split(b"\n")
            for line in filter(None, lines):
                try:
                    self._take(json.loads(line))
                except (ValueError, RecursionError):
                    self._died("the worker's answer could not be read")

    def _take(self, message: dict[str, Any]) -> None:
        if "exit" in message:
            code = message["exit"]
            self._died(f"the process ended: {f'exit code {code}' if code >= 0 else signal.strsignal(-code)}")
        elif "pid" in message:
            self._pid = message["pid"]
        elif self.answer.done():
            return
        elif "value" in message:
            self.answer.set_result(Reply(**message))
        elif "failure" in message:
            self.answer.set_exception(CallFailed(*message["failure"]))
        elif self.trial and "usage" in message:
            self.trial.usage += Usage(*message["usage"])
        elif self.trial:
            self.trial.step(**message["step"])

    def _died(self, message: str) -> None:
        self.alive = False
        if not self.answer.done():
            self.answer.set_exception(CallFailed(message, "", "crash"))

    def _read_log(self) -> None:
        if self._log < 0:
            return
        try:
            chunk = os.read(self._log, 1 << 20)
        except BlockingIOError:
            return
        if not chunk:
            self._loop.remove_reader(self._log)
        self._printed += chunk
        if len(self._printed) > _LOG_BYTES:
            self._printed[:-_LOG_BYTES] = "[…]\n".encode()


class Workers:
    """Starts with one worker, and doubles their number while slow calls keep others waiting."""

    parameters: dict[str, bool]
    """The names that the function takes, and whether each is required."""

    def __init__(self, control: socket.socket, most: int) -> None:
        self._control, self._most = control, most
        self._all: set[_Worker] = set()
        self._idle: list[_Worker] = []
        self._starting: set[asyncio.Task[None]] = set()
        self._waiting: collections.deque[asyncio.Future[_Worker]] = collections.deque()
        self._review: asyncio.TimerHandle | None = None
        self._calls, self._busy_seconds = 0, 0.0

    async def call(
        self, trial: Trial, args: Sequence[Any], kwargs: Mapping[str, Any] | None = None, *, log: str = "printed"
    ) -> Reply:
        """What the function prints becomes a step of `trial` called `log`. Cancelling the call ends its worker."""
        worker = await self._borrow(trial)
        case = trial.case
        about = {"id": case.id, "number": trial.number, "vars": case.vars} if "trial" in self.parameters else None
        reusable, began = False, time.monotonic()
        try:
            reply = await worker.ask([args, kwargs or {}, trial.variables, about], trial)
            reusable = True
            self._busy_seconds += reply.seconds
            return reply
        except CallFailed as failure:
            reusable = failure.kind != "too_large"  # A command that floods is still running.
            self._busy_seconds += time.monotonic() - began
            raise
        finally:
            self._calls += 1
            if printed := worker.printed():
                trial.step("log", log, output=printed)
            if not reusable:
                worker.end()
            self._give_back(worker)

    async def _borrow(self, trial: Trial) -> _Worker:
        while self._idle:
            if (worker := self._idle.pop()).alive:
                return worker
            self._give_back(worker)
        loop = asyncio.get_running_loop()
        turn: asyncio.Future[_Worker] = loop.create_future()
        self._waiting.append(turn)
        self._review = self._review or loop.call_later(_PATIENCE_SECONDS, self._grow)
        with trial.waiting():
            return await turn

    def _give_back(self, worker: _Worker) -> None:
        if not worker.alive:
            worker.end()
            self._all.discard(worker)
            return
        while self._waiting:
            if not (turn := self._waiting.popleft()).done():
                turn.set_result(worker)
                return
        self._idle.append(worker)

    def _grow(self) -> None:
        slow = self._busy_seconds >= self._calls * _SLOW_CALL_SECONDS  # Also when no call has ended at all.
        self._calls, self._busy_seconds = 0, 0.0
        if not self._starting and (slow or not self._all):
            for _ in range(min(len(self._all) or 1, len(self._waiting), self._most - len(self._all))):
                task = asyncio.create_task(self._add())
                self._starting.add(task)
                task.add_done_callback(self._starting.discard)
        self._review = asyncio.get_running_loop().call_later(_PATIENCE_SECONDS, self._grow) if self._waiting else None

    async def _add(self) -> None:
        try:
            await self._start()
        except (CallFailed, OSError) as error:
            self._most = len(self._all) or 1
            while self._waiting and not self._all:
                if not (turn := self._waiting.popleft()).done():
                    turn.set_exception(BrokenEnvironment(f"a worker process could not be started: {error}"))

    async def _start(self) -> None:
        ours, theirs = socket.socketpair()
        log, their_log = os.pipe()
        with theirs, os.fdopen(their_log, "wb"):
            socket.send_fds(self._control, [struct.pack("q", 0)], [theirs.fileno(), their_log])
        loop = asyncio.get_running_loop()
        _, worker = await loop.create_unix_connection(lambda: _Worker(log, self._control), sock=ours)
        try:
            self.parameters = dict((await asyncio.wait_for(worker.answer, START_SECONDS)).value)
        except BaseException:
            worker.end()
            raise
        worker.printed()
        self._all.add(worker)
        self._give_back(worker)

    async def _close(self) -> None:
        if self._review:
            self._review.cancel()
        for task in self._starting:
            task.cancel()
        await asyncio.gather(*self._starting, return_exceptions=True)
        for worker in self._all:
            worker.end()


@contextlib.asynccontextmanager
async def open_workers(
    reference: str, folder: Path, setting: Setting, confine: Confine = unconfined
) -> AsyncIterator[Workers]:
    """`reference` is `module:function` or `file.py:function`, imported from `folder`.

    It runs under the project's Python, unless it is trueloop's own.
    """
    if ":" not in reference:
        raise InputError(f"'{reference}' must name a function, as module:function")
    own = reference == RUN_COMMAND or reference.startswith("trueloop.")
    python = sys.executable if own else _interpreter(setting)
    control, far_control = socket.socketpair()
    far_lifeline, lifeline = socket.socketpair()
    with control, lifeline, tempfile.TemporaryFile() as log:
        with far_control, far_lifeline:
            passed = far_lifeline.fileno(), far_control.fileno()
            serve = confine([python, "-u", str(_HERE / "worker.py"), str(passed[1]), reference], setting.env)
            keeper = subprocess.Popen(
                [sys.executable, "-I", str(_HERE / "keeper.py"), str(passed[0]), *serve],
                cwd=folder,
                env=setting.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=passed,
                start_new_session=True,
            )
        workers = Workers(control, setting.suite.concurrency)
        try:
            try:
                await workers._start()
            except (CallFailed, OSError) as error:
                log.seek(max(0, log.seek(0, os.SEEK_END) - 2000))
                detail = getattr(error, "detail", "") or log.read().decode(errors="replace")
                cause = f"it took over {START_SECONDS} s" if isinstance(error, TimeoutError) else error
                where = "".join(f"\n{line}" for line in detail.splitlines()[1:-1][-6:])
                raise InputError(f"{reference} cannot be loaded from {folder} by {python}: {cause}{where}") from None
            yield workers
        finally:
            await workers._close()
            control.close()
            with contextlib.suppress(subprocess.TimeoutExpired):
                keeper.wait(0.1)  # Ending by itself is quicker than being ended.
            lifeline.close()
            keeper.wait()


def _interpreter(setting: Setting) -> str:
    if named := setting.suite.interpreter:
        return str(setting.suite_folder / named) if "/" in named else named
    beside = setting.suite_folder / ".venv/bin/python"
    return str(beside) if beside.exists() else sys.executable

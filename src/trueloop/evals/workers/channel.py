"""Our end of one worker process.

Waking a process costs more than a quick call does, so a worker may be sent several calls at once. It takes them in
order, and goes on to the next only if it gets a ticket: one byte from a pipe that we can empty too. So the calls that
it has not begun can be taken back at any moment, and none is made twice or waits long behind one that hangs.
"""

import asyncio
import collections
import contextlib
import json
import os
import signal
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from trueloop.core.results import Usage
from trueloop.evals.trial import Trial

MOST_AT_ONCE = 200
_LOG_BYTES = 20_000
_RECALL_SECONDS = 0.05
_GATHER_SECONDS = 0.001


class CallFailed(Exception):
    def __init__(self, message: str, detail: str, kind: Any) -> None:
        super().__init__(message)
        self.message, self.detail, self.kind = message, detail, kind


@dataclass(frozen=True, slots=True)
class WorkerReply:
    value: Any
    seconds: float = 0.0


@dataclass(slots=True)
class Lease:
    """Keeps the worker that takes its first call for the calls that follow, and for no others."""

    channel: "Channel | None" = None


class Call:
    def __init__(self, request: Any = None, trial: Trial | None = None, log: str = "") -> None:
        self.request, self.trial, self.log = json.dumps(request), trial, log
        loop = asyncio.get_running_loop()
        self.begun: asyncio.Future[None] = loop.create_future()
        self.answer: asyncio.Future[WorkerReply | Exception] = loop.create_future()
        self.channel: Channel | None = None
        self.lease: Lease | None = None

    def begin(self) -> None:
        if not self.begun.done():
            self.begun.set_result(None)

    def settle(self, answer: WorkerReply | Exception) -> None:
        self.channel = None
        self.begin()
        if not self.answer.done():
            self.answer.set_result(answer)

    async def reply(self) -> WorkerReply:
        answer = await self.answer
        if isinstance(answer, Exception):
            raise answer
        return answer


class Pool(Protocol):
    def answered(self, seconds: float, *, smoothly: bool) -> None:
        """`smoothly`: it neither failed nor printed, either of which ends a series of calls."""

    def take_back(self, calls: list[Call]) -> None: ...

    def release(self, channel: "Channel") -> None:
        """Called when a channel has no call any more, or has ended."""


class Channel(asyncio.Protocol):
    _transport: asyncio.Transport

    def __init__(self, pool: Pool, log: int, tickets: tuple[int, int], kill: Callable[[int], None]) -> None:
        """It owns the descriptors: the reading end of what the worker prints, and both ends of the tickets."""
        self._pool, self._log, self._tickets, self._kill = pool, log, tickets, kill
        self._loop = asyncio.get_running_loop()
        self.greeting = Call()
        """Its reply has the function's parameters."""
        self._calls = collections.deque([self.greeting])
        self._recall_timer: asyncio.TimerHandle | None = None
        self._pid: int | None = None
        self._unread, self._printed = bytearray(), bytearray()
        self.alive = True
        os.set_blocking(log, False)
        os.set_blocking(tickets[0], False)
        self._loop.add_reader(log, self._read_log)

    def ask(self, calls: list[Call]) -> None:
        self._calls.extend(calls)
        for call in calls:
            call.channel = self
        calls[0].begin()
        if len(calls) > 1:
            os.write(self._tickets[1], bytes(len(calls) - 1))
            self._loop.remove_reader(self._log)  # The worker looks there, to see whether a call has printed.
            self._recall_timer = self._loop.call_later(_RECALL_SECONDS, self._recall)
        self._transport.write(f"[{','.join(call.request for call in calls)}]\n".encode())

    def end(self, why: str = "the worker process was ended") -> None:
        """The call under way fails with `why`, and keeps what it has printed."""
        if not self.alive:
            return
        self._recall()
        if self._calls:
            self._keep_printed(self._calls[-1])
        while self._calls:
            self._calls.popleft().settle(CallFailed(why, "", "crash"))
        self.alive = False
        if self._pid:
            self._kill(self._pid)
        self._loop.remove_reader(self._log)
        for descriptor in (self._log, *self._tickets):
            os.close(descriptor)
        self._transport.close()
        self._pool.release(self)

    def connection_made(self, transport: Any) -> None:
        self._transport = transport

    def connection_lost(self, exc: Exception | None) -> None:
        self.end("the worker process was lost")

    def data_received(self, data: bytes) -> None:
        self._unread += data
        if b"\n" in data:
            *lines, self._unread = self._unread.split(b"\n")
            for line in filter(None, lines):
                try:
                    self._take(json.loads(line))
                except (ValueError, RecursionError):
                    self.end("the worker's answer could not be read")
        if self._recall_timer:
            # More answers are on their way, and each would wake us.
            self._transport.pause_reading()
            self._loop.call_later(_GATHER_SECONDS, self._transport.resume_reading)

    def _take(self, message: dict[str, Any]) -> None:
        if "exit" in message:
            code = message["exit"]
            self.end(f"the process ended: {f'exit code {code}' if code >= 0 else signal.strsignal(-code)}")
        elif "pid" in message:
            self._pid = message["pid"]
        elif not self._calls:
            return
        elif "value" in message or "failure" in message:
            self._answer(message)
        elif trial := self._calls[0].trial:
            if "usage" in message:
                trial.usage += Usage(*message["usage"])
            else:
                trial.step(**message["step"])

    def _answer(self, message: dict[str, Any]) -> None:
        call, seconds, failure = self._calls.popleft(), message.get("seconds", 0.0), message.get("failure")
        last, printed = "more" not in message, False
        if last:
            self._recall()
            printed = self._keep_printed(call)
        call.settle(CallFailed(*failure) if failure else WorkerReply(message["value"], seconds))
        if call is self.greeting:
            return
        self._pool.answered(seconds, smoothly=not (failure or printed))
        if failure and failure[2] == "too_large":
            self.end()  # A command that floods is still running.
        elif last:
            self._pool.release(self)

    def _recall(self) -> None:
        """Takes back a call for each ticket that is left. The others are under way or done."""
        if not self._recall_timer:
            return
        self._recall_timer.cancel()
        self._recall_timer, left = None, 0
        with contextlib.suppress(BlockingIOError):
            left = len(os.read(self._tickets[0], MOST_AT_ONCE))
        unbegun = [self._calls.pop() for _ in range(left)][::-1]
        for call in unbegun:
            call.channel = None
        for call in self._calls:
            call.begin()
        self._loop.add_reader(self._log, self._read_log)
        self._pool.take_back(unbegun)

    def _keep_printed(self, call: Call) -> bool:
        self._read_log()
        printed, self._printed = self._printed, bytearray()
        if printed and call.trial:
            call.trial.step("log", call.log, output=printed.decode(errors="replace"))
        return bool(printed)

    def _read_log(self) -> None:
        try:
            chunk = os.read(self._log, 1 << 20)
        except BlockingIOError:
            return
        if not chunk:
            self._loop.remove_reader(self._log)
        self._printed += chunk
        if len(self._printed) > _LOG_BYTES:
            self._printed[:-_LOG_BYTES] = "[…]\n".encode()

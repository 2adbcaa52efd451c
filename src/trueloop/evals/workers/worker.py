"""Serves one of the user's functions: `python worker.py CONTROL_FD REFERENCE`

This process imports the function and forks a worker for each channel that it is sent. A worker takes one call at a
time, so that a hang or a crash costs that call alone. It may run under the project's own Python, so it needs nothing
but the standard library.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import inspect
import json
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

MAX_MESSAGE_BYTES = 10_000_000
IMPORTING = "TRUELOOP_IMPORTING"
CALLERS_PATH = "TRUELOOP_CALLERS_PATH"  # Not PYTHONPATH, which would reach every other Python that is started.
_IMPORT_LATE = "--import-in-workers"


class Failure(Exception):
    """Its arguments are the message and the kind of a failure that needs no traceback."""

    @classmethod
    def too_large(cls) -> Failure:
        return cls(f"the output is larger than the limit of {MAX_MESSAGE_BYTES // 10**6} MB", "too_large")


class Recorder:
    """The `trial` argument of a target: it names the trial, and records what the target did."""

    def __init__(self, channel: socket.socket, about: dict[str, Any]) -> None:
        self._channel = channel
        self.id: str = about["id"]
        self.number: int = about["number"]
        self.vars: dict[str, Any] = about["vars"]
        self.trace_id = os.environ["TRUELOOP_TRACE_ID"]
        self.traceparent = os.environ["TRACEPARENT"]

    def step(self, name: str, input: Any = None, output: Any = None, error: str = "") -> None:
        self._record("step", name, input, output, error)

    def tool(self, name: str, arguments: Any = None, result: Any = None, error: str = "") -> None:
        self._record("tool", name, arguments, result, error)

    def reasoning(self, text: str) -> None:
        self._record("reasoning", "", None, str(text), "")

    def usage(self, input_tokens: int = 0, output_tokens: int = 0, usd: float | None = None) -> None:
        if not all(0 <= figure < 1e15 for figure in (input_tokens, output_tokens, usd or 0)):
            raise ValueError("tokens and dollars must be numbers from 0 up")
        _send(self._channel, {"usage": [int(input_tokens), int(output_tokens), None if usd is None else float(usd)]})

    def _record(self, kind: str, name: str, input: Any, output: Any, error: str) -> None:
        step = {"kind": kind, "name": str(name), "input": input, "output": output, "error": str(error or "")}
        try:
            _send(self._channel, {"step": step})
        except (TypeError, ValueError, Failure):
            _send(self._channel, {"step": {**step, "input": repr(input)[:10_000], "output": repr(output)[:10_000]}})


def _readable(descriptors: list[int], milliseconds: int | None) -> list[int]:
    """`select.select` refuses a descriptor above 1023, as an inherited one may be."""
    watched = select.poll()
    for descriptor in descriptors:
        watched.register(descriptor, select.POLLIN)
    return [descriptor for descriptor, _ in watched.poll(milliseconds)]


def run_command(command: str, text: str) -> tuple[int, str]:
    """The exit code and stdout of a shell command. Served as `__main__:run_command`; stderr goes to the log."""
    with tempfile.TemporaryFile() as feed:
        feed.write(text.encode(errors="replace"))
        feed.seek(0)
        process = subprocess.Popen(command, shell=True, stdin=feed, stdout=subprocess.PIPE, bufsize=0)
    assert process.stdout
    output = bytearray()
    with process.stdout as stream:
        while len(output) <= MAX_MESSAGE_BYTES:
            ended = process.poll() is not None  # Something that it started may keep the pipe open.
            if _readable([stream.fileno()], 0 if ended else 50):
                chunk = stream.read(1 << 16)
                if not chunk:
                    break
                output += chunk
            elif ended:
                break
        else:
            raise Failure.too_large()
    return process.wait(), output.decode(errors="replace")


def _as_json(value: Any) -> Any:
    import dataclasses
    import datetime
    import decimal
    import enum
    import uuid

    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, (set, frozenset)):
        return sorted(value, key=repr)
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, (datetime.date, datetime.time, decimal.Decimal, uuid.UUID, Path)):
        return str(value)
    raise TypeError(f"a {type(value).__name__} is no JSON value")


_encode = json.JSONEncoder(default=_as_json, allow_nan=False, ensure_ascii=False).encode


def _send(channel: socket.socket, message: dict[str, Any]) -> None:
    channel.sendall(_line(message))


def _line(message: dict[str, Any]) -> bytes:
    data = _encode(message).encode(errors="replace")
    if len(data) > MAX_MESSAGE_BYTES:
        raise Failure.too_large()
    return data + b"\n"


def _failure(error: BaseException, kind: str = "error") -> dict[str, Any]:
    if isinstance(error, Failure):
        return {"failure": [error.args[0], "", error.args[1]]}
    told = traceback.TracebackException.from_exception(error)
    told.stack[:] = [frame for frame in told.stack if frame.filename != __file__ and "importlib" not in frame.filename]
    return {"failure": [f"{type(error).__name__}: {error}"[:100_000], "".join(told.format())[-100_000:], kind]}


def _importable(file: Path) -> str:
    """Puts a file on the path, within its package if it has one, and gives its module's name."""
    top = next(folder for folder in file.parents if not (folder / "__init__.py").exists())
    sys.path.insert(0, str(top))
    return ".".join(file.relative_to(top).with_suffix("").parts).removesuffix(".__init__")


def _load(reference: str) -> Callable[..., Any] | dict[str, Any]:
    """The function, or the message that says why not."""
    module, _, name = reference.rpartition(":")
    os.environ[IMPORTING] = "1"
    try:
        if module.endswith(".py"):
            module = _importable(Path(module).resolve())
        function: Any = functools.reduce(getattr, name.split("."), importlib.import_module(module))
        if not callable(function):
            raise TypeError(f"{name} is not a function")
    except BaseException as error:
        return _failure(error)
    finally:
        del os.environ[IMPORTING]
    loaded: Callable[..., Any] = function
    return loaded


def _parameters(function: Callable[..., Any]) -> list[tuple[str, bool]]:
    """The names that it takes, and whether each is required."""
    try:
        found = inspect.signature(function).parameters.values()
    except ValueError:
        return []
    return [(p.name, p.default is p.empty) for p in found if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]


@functools.cache
def _loop() -> Any:
    """One for all calls, because clients that a module keeps are tied to the loop that they first ran on."""
    import asyncio

    return asyncio.new_event_loop()


def _serve(channel: socket.socket, function: Callable[..., Any] | dict[str, Any], printed: int, tickets: int) -> None:
    """`channel.py` explains the tickets. A call that fails or prints is the last of those that came together."""
    if isinstance(function, dict):
        _send(channel, function)
        return
    if inspect.iscoroutinefunction(function):
        _loop()
    _send(channel, {"value": _parameters(function)})
    log = select.poll()
    log.register(printed, select.POLLIN)
    for line in channel.makefile("rb"):
        for request in json.loads(line):
            reply, succeeded = _call(channel, function, request)
            more = succeeded and not log.poll(0) and _take_one(tickets)
            channel.sendall(b'{"more":1,' + reply[1:] if more else reply)
            if not more:
                break


def _call(channel: socket.socket, function: Callable[..., Any], request: list[Any]) -> tuple[bytes, bool]:
    args, kwargs, variables, about = request
    os.environ.update(variables)
    if about:
        kwargs["trial"] = Recorder(channel, about)
    began = time.perf_counter()
    try:
        value = function(*args, **kwargs)
        if inspect.isawaitable(value):
            value = _loop().run_until_complete(value)
    except BaseException as error:
        return _line({"seconds": time.perf_counter() - began, **_failure(error)}), False
    seconds = time.perf_counter() - began
    try:
        return _line({"value": value, "seconds": seconds}), True
    except (TypeError, ValueError, RecursionError, Failure) as error:
        return _line({"seconds": seconds, **_failure(error, "bad_output")}), False


def _take_one(tickets: int) -> bool:
    try:
        return bool(os.read(tickets, 1))
    except BlockingIOError:
        return False


def _threads_and_files() -> tuple[int, int] | None:
    """How many threads and open files this process has, where that can be known."""
    try:
        return len(list(Path("/proc/self/task").iterdir())), len(list(Path("/proc/self/fd").iterdir()))
    except OSError:
        return None


def _import_once(reference: str) -> Callable[..., Any] | dict[str, Any] | None:
    """None if each worker has to import it: threads do not survive a fork, and connections must not be shared."""
    before = _threads_and_files()
    if before is None or _IMPORT_LATE in sys.argv:
        return None
    arguments = [sys.executable, "-u", *sys.argv, _IMPORT_LATE]
    folder, variables = Path.cwd(), dict(os.environ)
    function = _load(reference)
    if callable(function) and _threads_and_files() != before:
        os.chdir(folder)
        os.execve(sys.executable, arguments, variables)
    return function


def _report_endings(channels: dict[int, socket.socket]) -> None:
    for pid in list(channels):
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended:
            with channels.pop(pid) as channel, contextlib.suppress(OSError):
                channel.sendall(b'\n{"exit": %d}\n' % os.waitstatus_to_exitcode(status))


def _end(pid: int, forked: set[int]) -> None:
    """A worker, and whatever it has started."""
    if pid in forked:
        forked.remove(pid)
        with contextlib.suppress(OSError):
            os.killpg(pid, signal.SIGKILL)


def main(control: socket.socket, reference: str) -> None:
    sys.dont_write_bytecode = True
    sys.path[:1] = [str(Path.cwd()), *filter(None, os.environ.get(CALLERS_PATH, "").split(os.pathsep))]
    function = _import_once(reference)
    control.set_inheritable(False)
    woken, waker = socket.socketpair()
    waker.setblocking(False)
    signal.set_wakeup_fd(waker.fileno())
    signal.signal(signal.SIGCHLD, lambda *_: None)
    channels: dict[int, socket.socket] = {}
    forked: set[int] = set()
    while True:
        if control.fileno() not in _readable([control.fileno(), woken.fileno()], None):
            woken.recv(4096)
            _report_endings(channels)
            continue
        message, descriptors, _, _ = socket.recv_fds(control, 8, 4)
        if not message:
            return
        if not descriptors:
            _end(int.from_bytes(message, sys.byteorder), forked)
            continue
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        channel, (log, printed, tickets) = socket.socket(fileno=descriptors[0]), descriptors[1:]
        if pid := os.fork():
            channels[pid] = channel
            forked.add(pid)
            for descriptor in (log, printed, tickets):
                os.close(descriptor)
            continue
        try:
            os.setsid()
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            for other in (control, woken, waker, *channels.values()):
                other.close()
            os.dup2(log, 1)
            os.dup2(log, 2)
            os.close(log)
            _send(channel, {"pid": os.getpid()})
            _serve(channel, _load(reference) if function is None else function, printed, tickets)
        finally:
            os._exit(1)


if __name__ == "__main__":
    main(socket.socket(fileno=int(sys.argv[1])), sys.argv[2])

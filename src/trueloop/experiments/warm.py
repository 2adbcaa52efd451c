"""A Python test runner that stays warm: it loads the tests once, and forks for each request.

Start-up is most of a small run. See ecosystems/reporters/trueloop_orders.py for the other side.
"""

import contextlib
import contextvars
import json
import os
import posixpath
import secrets
import select
import threading
import time
from collections.abc import Iterator, Sequence

from trueloop.ecosystems.invocation import Order
from trueloop.experiments.bench import Bench
from trueloop.experiments.settings import LONGEST_SECONDS
from trueloop.runtime import process

_POLL_SECONDS = 0.05


class WarmRunner:
    def __init__(self, root: str, requests: int, answers: int, ended: threading.Event) -> None:
        self._root, self._requests, self._answers, self._ended = root, requests, answers, ended
        self.tests: set[str] = set()
        """Those that it has loaded."""

    def failures(self, path: str, tests: Sequence[str], *, fail_fast: bool, seconds: float) -> list[str] | None:
        """The tests that fail, or take longer than `seconds`, with the file at `path` as it now is.

        None if it cannot tell. An empty path means that no file has changed.
        """
        if self._ended.is_set() or not self.tests.issuperset(tests):
            return None
        relative = path and posixpath.relpath(path, self._root)
        request = {"path": relative, "tests": list(tests), "fail_fast": fail_fast, "seconds": seconds}
        unsent = json.dumps(request).encode() + b"\n"
        while unsent and not self._ended.is_set():
            if _is_ready(self._requests, select.POLLOUT):
                unsent = unsent[os.write(self._requests, unsent) :]
        return self.answer(seconds * (len(tests) + 2))

    def answer(self, patience: float) -> list[str] | None:
        received, deadline = b"", time.monotonic() + patience
        while not received.endswith(b"\n"):
            if _is_ready(self._answers, select.POLLIN):
                received += os.read(self._answers, 1 << 16)
            elif self._ended.is_set() or time.monotonic() > deadline:
                self._ended.set()
                return None
        with contextlib.suppress(ValueError, TypeError):
            return [str(test) for test in json.loads(received)]
        return None


@contextlib.contextmanager
def warm_runner(bench: Bench, check: str, tests: Sequence[str], most_bytes: int) -> Iterator[WarmRunner]:
    """For these of a check's tests. If its runner is none that can stay warm, this one has no tests."""
    folder = bench.run_dir.exchange / f"warm-{secrets.token_hex(4)}"
    folder.mkdir()
    ended = threading.Event()

    def serve() -> None:
        process.called_off.set(ended)
        try:
            with contextlib.suppress(KeyboardInterrupt):
                order = Order(tests, serve=str(folder))
                bench.run(check, tests, order=order, timeout=LONGEST_SECONDS, most_bytes=most_bytes)
        finally:
            ended.set()

    with contextlib.ExitStack() as stack:
        pipes = []
        for name in ("requests", "answers"):
            os.mkfifo(folder / name)
            pipes.append(os.open(folder / name, os.O_RDWR | os.O_NONBLOCK))  # Both ways, so that opening never waits.
        requests, answers = pipes
        thread = threading.Thread(target=contextvars.copy_context().run, args=[serve])
        thread.start()
        stack.callback(os.close, answers)
        stack.callback(thread.join)
        stack.callback(ended.set)
        stack.callback(os.close, requests)
        runner = WarmRunner(bench.settings.root, requests, answers, ended)
        runner.tests = set(runner.answer(bench.settings.timeouts[check]) or ())
        yield runner


def _is_ready(pipe: int, event: int) -> bool:
    watched = select.poll()
    watched.register(pipe, event)
    return bool(watched.poll(_POLL_SECONDS * 1000))

"""Starts the system under test in a folder, and stops it however the run ends."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from trueloop.core.errors import BrokenEnvironment
from trueloop.core.extras import needs
from trueloop.core.secrets import redact, secrets_in
from trueloop.core.text import plain
from trueloop.evals.site import Confine, unconfined
from trueloop.evals.spec.targets import PORT, Dev
from trueloop.runtime.models.spec import is_address
from trueloop.runtime.process import shell
from trueloop.runtime.process.service import Log, service

Stage = Literal["install", "start", "healthcheck", "test"]

_POLL_SECONDS = 0.1
_PROBE_SECONDS = 5
_EXIT_SECONDS = 1
# A port stays free until its system has started, and another system may be starting beside it.
_promised: set[int] = set()


class DevFailure(BrokenEnvironment):
    """The system did not come up. For a candidate's snapshot, that is the candidate's fault."""

    def __init__(self, stage: Stage, message: str) -> None:
        super().__init__(f"dev.{stage}: {message}")
        self.stage = stage


@dataclass(frozen=True)
class Running:
    port: int
    log: Log
    _process: asyncio.subprocess.Process | None

    @property
    def exit_code(self) -> int | None:
        """None for as long as it runs."""
        return self._process.returncode if self._process else None

    async def notice_exit(self) -> None:
        """A client learns that the system has died a moment before we do."""
        if self._process:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._process.wait(), _EXIT_SECONDS)


@contextlib.asynccontextmanager
async def started(
    dev: Dev,
    folder: Path,
    env: Mapping[str, str],
    *,
    on_line: Callable[[str], object] | None = None,
    confine: Confine = unconfined,
) -> AsyncIterator[Running]:
    """Install, start, wait for health, test. `on_line` is given each line that the running system prints."""
    async with contextlib.AsyncExitStack() as stack:
        port = _free_port()
        stack.callback(_promised.discard, port)
        own = {name: value.replace(PORT, str(port)) for name, value in dev.env.items()}
        commands = _Commands(folder, {"PYTHONUNBUFFERED": "1", **env, "PORT": str(port), **own}, port, confine)
        log, process = Log(on_line), None
        if dev.install:
            await commands.must_succeed("install", dev.install, dev.install_timeout)
        if dev.start:
            # That one would be scored in place of this one.
            if dev.healthcheck and not await commands.unhealthy(dev.healthcheck, _PROBE_SECONDS):
                raise DevFailure("start", f"another system already passes the healthcheck; stop it, or use {PORT}")
            process = await stack.enter_async_context(commands.running(dev.start, log))
        running = Running(port, log, process)
        if dev.start or dev.healthcheck:
            await commands.wait_until_up(dev, running)
        if dev.test:
            await commands.must_succeed("test", dev.test, dev.install_timeout)
        yield running


@dataclass(frozen=True)
class _Commands:
    """Runs the commands of a `dev` block."""

    folder: Path
    env: Mapping[str, str]
    port: int
    confine: Confine

    def running(self, command: str, log: Log) -> contextlib.AbstractAsyncContextManager[asyncio.subprocess.Process]:
        argv = self.confine(shell(command.replace(PORT, str(self.port))), self.env)
        return service(argv, cwd=self.folder, env=self.env, log=log)

    async def must_succeed(self, stage: Stage, command: str, seconds: float) -> None:
        log = Log()
        if problem := await self._problem(command, seconds, log):
            raise self._failure(stage, problem, log)

    async def wait_until_up(self, dev: Dev, running: Running) -> None:
        problem = "it did not answer"
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(dev.timeout):
                while True:
                    problem = await self.unhealthy(dev.healthcheck)
                    if not problem or running.exit_code is not None:
                        break
                    await asyncio.sleep(_POLL_SECONDS)
        code = running.exit_code
        if code is not None:
            hint = "; it must stay in the foreground" if code == 0 else ""
            raise self._failure("start", f"it exited with {code}{hint}", running.log)
        if problem:
            raise self._failure("healthcheck", f"the system was not up after {dev.timeout:g} s: {problem}", running.log)

    async def unhealthy(self, check: str | None, seconds: float | None = None) -> str:
        """Why the system is not up, or nothing."""
        if check is None:
            return await _closed(self.port)
        if is_address(check):
            return await _not_answering(check.replace(PORT, str(self.port)))
        return await self._problem(check, seconds, Log())

    async def _problem(self, command: str, seconds: float | None, log: Log) -> str:
        async with self.running(command, log) as process:
            try:
                code = await asyncio.wait_for(process.wait(), seconds)
            except TimeoutError:
                return f"it did not end within {seconds:g} s"
        return f"it exited with {code}" if code else ""

    def _failure(self, stage: Stage, problem: str, log: Log) -> DevFailure:
        return DevFailure(stage, redact(plain(f"{problem}\n{log.tail}".strip()), secrets_in(self.env)))


def _free_port() -> int:
    while True:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port: int = probe.getsockname()[1]
        if port not in _promised:
            _promised.add(port)
            return port


async def _closed(port: int) -> str:
    try:
        _, writer = await asyncio.open_connection("localhost", port)
    except OSError:
        return f"nothing listens on port {port}"
    writer.close()
    return ""


async def _not_answering(address: str) -> str:
    with needs("http", "a healthcheck that is an address"):
        import aiohttp

    try:
        limit = aiohttp.ClientTimeout(total=_PROBE_SECONDS)
        async with aiohttp.request("GET", address, timeout=limit, allow_redirects=False) as response:
            return "" if response.ok else f"{address} answers {response.status}"
    except (aiohttp.ClientError, TimeoutError) as error:
        return str(error) or f"{address} does not answer"

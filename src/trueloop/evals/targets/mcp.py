"""An MCP server, on stdio or streamable HTTP. One that dies or hangs is connected to afresh for the next call."""

import asyncio
import base64
import contextlib
import logging
import mimetypes
import os
import time
from collections.abc import AsyncIterator
from typing import Any

from trueloop.core.errors import BrokenEnvironment
from trueloop.core.extras import needs
from trueloop.core.secrets import redact
from trueloop.core.text import plain
from trueloop.core.values import as_text, json_path, structured
from trueloop.evals.site import RunSecrets, Site
from trueloop.evals.spec.targets import McpCall, McpTarget
from trueloop.evals.targets.base import TargetFailure
from trueloop.evals.targets.filling import fill, part_of
from trueloop.evals.targets.steps import Stepper, Take, Unmet
from trueloop.evals.trial import Trial
from trueloop.runtime.process import shell
from trueloop.runtime.process.service import Log, under_reaper

with needs("mcp", "an MCP target"):
    import httpx2
    import mcp
    from mcp import types
    from mcp.client.stdio import stdio_client
    from mcp.client.streamable_http import streamable_http_client

START_SECONDS = 120
_PROBE_SECONDS = 3
_NO_PROXY = dict.fromkeys(("all://127.0.0.1", "all://localhost"))
# How a server may refuse a call at the level of the protocol, as opposed to failing at it.
_REFUSALS = (types.INVALID_PARAMS, types.METHOD_NOT_FOUND)

# What the SDK logs, with tracebacks, is reported as the trial's failure instead.
logging.getLogger("mcp").addHandler(logging.NullHandler())


@contextlib.asynccontextmanager
async def open_target(spec: McpTarget, site: Site, secrets: RunSecrets) -> AsyncIterator[Stepper]:
    if spec.output:
        json_path(spec.output)
    server = _Server(spec, site)
    try:
        try:
            await server.connection()
        except TargetFailure as failure:
            raise BrokenEnvironment(redact(f"{failure.message}\n{failure.detail}".strip(), secrets)) from None
        yield server
    finally:
        await server.close()


class _Connection:
    """It lives in a task of its own, because the SDK's scopes must end in the task that began them."""

    client: mcp.Client

    def __init__(self, spec: McpTarget, site: Site) -> None:
        self.log, self.problem = Log(), ""
        self.doubted = False
        """A call failed or was cut off, so the server is probed before the next."""
        self.settled = asyncio.Event()
        """It has connected, or has failed to."""
        self._closing = asyncio.Event()
        self._task = asyncio.create_task(self._hold(spec, site))

    async def _hold(self, spec: McpTarget, site: Site) -> None:
        try:
            async with contextlib.AsyncExitStack() as stack:
                transport = await (self._http(spec, stack) if spec.url else self._stdio(spec, site, stack))
                self.client = await stack.enter_async_context(mcp.Client(transport))
                self.settled.set()
                await self._closing.wait()
        except Exception as error:
            self.problem = _cause(error)
        finally:
            self.problem = self.problem or "the connection was closed"
            self.settled.set()

    async def _http(self, spec: McpTarget, stack: contextlib.AsyncExitStack) -> Any:
        client = httpx2.AsyncClient(
            headers=spec.headers, timeout=None, mounts=_NO_PROXY, event_hooks={"response": [self._note_status]}
        )
        await stack.enter_async_context(client)
        return streamable_http_client(str(spec.url), http_client=client, keep_open_on_network_error=True)

    async def _note_status(self, response: httpx2.Response) -> None:
        """The SDK's own error does not say which it was."""
        if response.is_error and response.request.method == "POST":
            self.log.data_received(f"HTTP {response.status_code} {response.reason_phrase}\n".encode())

    async def _stdio(self, spec: McpTarget, site: Site, stack: contextlib.AsyncExitStack) -> Any:
        errors = stack.enter_context(os.fdopen(await stack.enter_async_context(self.log.pipe()), "w", closefd=False))
        env = {**site.env, **spec.env}
        program, *arguments = stack.enter_context(under_reaper(site.confine(shell(str(spec.command)), env)))
        return stdio_client(
            mcp.StdioServerParameters(command=program, args=arguments, env=env, cwd=site.folder), errors
        )

    async def usable(self) -> bool:
        if self.doubted and not self.problem:
            self.doubted = False
            try:
                async with asyncio.timeout(_PROBE_SECONDS):
                    await self.client.list_tools(cache_mode="bypass")
            except Exception:
                return False
        return not self.problem

    async def close(self) -> None:
        self._closing.set()
        if not self.settled.is_set() or not (await asyncio.wait([self._task], timeout=2 * _PROBE_SECONDS))[0]:
            self._task.cancel()
            await asyncio.wait([self._task])


class _Server(Stepper):
    def __init__(self, spec: McpTarget, site: Site) -> None:
        self._spec, self._site = spec, site
        self._current: _Connection | None = None
        self._lock = asyncio.Lock()

    async def connection(self) -> _Connection:
        async with self._lock:
            if self._current and await self._current.usable():
                return self._current
            await self.close()
            fresh = self._current = _Connection(self._spec, self._site)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(fresh.settled.wait(), START_SECONDS)
            if fresh.settled.is_set() and not fresh.problem:
                return fresh
            problem = fresh.problem or f"no answer in {START_SECONDS} s"
            await self.close()
            raise TargetFailure(
                f"the MCP server cannot be reached: {problem}", plain(fresh.log.tail), kind="unreachable"
            )

    async def close(self) -> None:
        if current := self._current:
            self._current = None
            await current.close()

    async def describe(self) -> str:
        return "\n".join(map(as_text, await self._tools()))

    async def _tools(self) -> list[dict[str, Any]]:
        client = (await self.connection()).client
        found: list[dict[str, Any]] = []
        cursors: list[str | None] = [None]
        while cursors[-1] not in cursors[:-1]:
            try:
                page = await client.list_tools(cursor=cursors[-1])
            except mcp.MCPError as error:
                raise TargetFailure(f"its tools cannot be listed: {error.message}") from None
            found += [tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in page.tools]
            cursors.append(page.next_cursor)
        return found

    @contextlib.asynccontextmanager
    async def session(self, trial: Trial) -> AsyncIterator[Take]:
        yield lambda action, expect: self._take(trial, action, expect)

    async def _take(self, trial: Trial, call: McpCall | None, expect: Any) -> Any:
        tool, arguments = self._asked(trial, call)
        call = call or self._spec
        with trial.waiting():
            connection = await self.connection()
        began, output, refusal = time.monotonic(), None, "it was cut off"
        try:
            output, refused = await _call(connection, trial, tool, arguments)
            refusal = (as_text(output) or "refused") if refused else ""
        except TargetFailure as failure:
            refusal = failure.message
            raise
        finally:
            trial.step("tool", tool, input=arguments, output=output, error=refusal, seconds=time.monotonic() - began)
        if refused and not call.error:
            raise TargetFailure(f"{tool}: {refusal}", as_text(output))
        if call.error and not refused:
            raise Unmet(f"{tool} should have refused the call", as_text(output))
        if refused and expect is None and all(each["name"] != tool for each in await self._tools()):
            raise TargetFailure(f"the server has no tool '{tool}', so its refusal shows nothing", as_text(output))
        return output if refused else part_of(output, call.output)

    def _asked(self, trial: Trial, call: McpCall | None) -> tuple[str, dict[str, Any]]:
        spec, values = self._spec, trial.values
        if call:
            tool, arguments = fill(call.tool or spec.tool, values), fill(call.args or {}, values)
        elif spec.tool:
            tool, arguments = (
                fill(spec.tool, values),
                trial.case.input if spec.args is None else fill(spec.args, values),
            )
        else:
            given = structured(trial.case.input)
            tool, arguments = (given.get("tool"), given.get("args")) if isinstance(given, dict) else (None, None)
        if not tool:
            raise TargetFailure("no tool is named: give `tool` in the target, in the step or in the case's input")
        arguments = {} if arguments is None else structured(arguments)
        if not isinstance(arguments, dict):
            raise TargetFailure(f'the arguments of {tool} must be a mapping, as in args: {{text: "{{{{input}}}}"}}')
        return str(tool), arguments


async def _call(connection: _Connection, trial: Trial, tool: str, arguments: dict[str, Any]) -> tuple[Any, bool]:
    """The result, and whether it is a refusal."""
    try:
        meta: Any = {"traceparent": trial.traceparent}
        result = await connection.client.call_tool(tool, arguments, meta=meta)
    except asyncio.CancelledError:
        connection.doubted = True
        raise
    except Exception as error:
        if isinstance(error, mcp.MCPError) and error.code in _REFUSALS:
            return error.message, True
        connection.doubted = True
        closed = isinstance(error, mcp.MCPError) and error.code == types.CONNECTION_CLOSED
        kind: Any = "crash" if closed else "error"
        raise TargetFailure(f"{tool}: {_cause(error)}", plain(connection.log.tail), kind=kind) from None
    text = "\n".join(filter(None, (_text_of(block, trial, tool) for block in result.content)))
    if result.is_error or result.structured_content is None:
        return text, bool(result.is_error)
    return _unwrapped(result.structured_content), False


def _text_of(block: types.ContentBlock, trial: Trial, tool: str) -> str:
    if isinstance(block, types.TextContent):
        return block.text
    if isinstance(block, types.ImageContent | types.AudioContent):
        with contextlib.suppress(ValueError):
            name = f"{tool}-{len(trial.files) + 1}{mimetypes.guess_extension(block.mime_type) or ''}"
            trial.attach(name, block.mime_type, base64.b64decode(block.data))
        return ""
    if isinstance(block, types.EmbeddedResource) and isinstance(block.resource, types.TextResourceContents):
        return block.resource.text
    return block.model_dump_json(by_alias=True, exclude_none=True)


def _unwrapped(output: Any) -> Any:
    """A structured result must be an object, so the official SDKs and servers wrap a plain value in one."""
    if isinstance(output, dict) and list(output) in (["result"], ["content"]):
        return next(iter(output.values()))
    return output


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) or type(error).__name__

"""The operations as MCP tools, over streamable HTTP."""

from collections.abc import Mapping
from typing import Any

from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.concurrency import run_in_threadpool

from trueloop.core.errors import BrokenEnvironment
from trueloop.team.api import limits
from trueloop.team.api.operations import OPERATIONS
from trueloop.team.api.replies import unavailable
from trueloop.team.api.tools import Context, Tool, server_of
from trueloop.team.usecases.caller import Caller, role_for

_INSTRUCTIONS = """\
Record the evaluation of a system. In order: create_task, add_cases, freeze_task; then for each version of the system, \
try every case and submit_report with evidence for each; compare_versions says what got better. The server computes \
the score. Once frozen, cases can only be added to: a change or a removal waits for a person. /skill-setup.md on this \
server has the rules."""
_BY_NAME = {operation.use_case.__name__: operation for operation in OPERATIONS}


def manager() -> StreamableHTTPSessionManager:
    """The MCP endpoint. It keeps no sessions, so every call is authorised by the key that it carries."""
    tools = [Tool(each.use_case, each.parameters, reads=each.method == "GET") for each in OPERATIONS if each.tool]
    server = server_of(
        tools, _INSTRUCTIONS, _call, lambda context, tool: _caller(context).role.includes(role_for(tool.function))
    )
    return StreamableHTTPSessionManager(
        server, json_response=True, stateless=True, max_request_body_size=limits.JSON_BYTES
    )


def _caller(context: Context) -> Caller:
    assert context.request is not None
    caller: Caller = context.request.state.caller
    return caller


async def _call(context: Context, tool: Tool, arguments: Mapping[str, Any]) -> dict[str, Any]:
    caller = _caller(context)
    caller.require(role_for(tool.function))
    try:
        _, answer = await run_in_threadpool(lambda: _BY_NAME[tool.name].call(caller, tool.read(arguments)))
    except BrokenEnvironment as error:
        raise BrokenEnvironment(unavailable(error)) from None
    return answer

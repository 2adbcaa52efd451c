"""Functions as MCP tools: the signature is the schema, and the docstring the description."""

import inspect
import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from importlib.metadata import version
from typing import Any

from mcp import types
from mcp.server import Server, ServerRequestContext
from pydantic import ConfigDict, ValidationError, create_model
from pydantic.alias_generators import to_camel

from trueloop.core import specs
from trueloop.core.errors import InputError, TrueloopError
from trueloop.core.text import clip

Context = ServerRequestContext[Any, Any]


class Tool:
    def __init__(self, function: Callable[..., Any], parameters: Sequence[inspect.Parameter], *, reads: bool) -> None:
        self.function, self.name = function, function.__name__
        fields: dict[str, Any] = {
            p.name: (p.annotation, ... if p.default is p.empty else p.default) for p in parameters
        }
        config = ConfigDict(extra="forbid", alias_generator=to_camel, validate_by_name=True)
        self._arguments = create_model(self.name, __config__=config, **fields)
        self.listed = types.Tool(
            name=self.name,
            description=inspect.getdoc(function),
            input_schema=self._arguments.model_json_schema(),
            annotations=types.ToolAnnotations(read_only_hint=reads),
        )

    def read(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        try:
            return dict(self._arguments.model_validate(arguments))
        except ValidationError as error:
            raise InputError(specs.explain(error.errors())) from None


def server_of(
    tools: Sequence[Tool],
    instructions: str,
    call: Callable[[Context, Tool, Mapping[str, Any]], Awaitable[dict[str, Any]]],
    offered: Callable[[Context, Tool], bool] = lambda context, tool: True,
) -> Server[Any]:
    by_name = {tool.name: tool for tool in tools}

    async def list_tools(context: Context, _: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[tool.listed for tool in tools if offered(context, tool)])

    async def call_tool(context: Context, request: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            if request.name not in by_name:
                raise InputError(f"there is no tool '{request.name}'")
            answer = await call(context, by_name[request.name], request.arguments or {})
        except TrueloopError as error:
            return types.CallToolResult(content=[types.TextContent(text=clip(str(error), 4_000))], is_error=True)
        text = json.dumps(answer, ensure_ascii=False).encode(errors="replace").decode()
        return types.CallToolResult(content=[types.TextContent(text=text)], structured_content=json.loads(text))

    return Server(
        "trueloop",
        version=version("trueloop"),
        instructions=instructions,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )

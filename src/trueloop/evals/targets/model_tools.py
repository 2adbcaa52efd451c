"""Answering a model's tool calls, from a script or with the user's functions."""

import contextlib
from collections.abc import AsyncIterator, Mapping, Sequence

from trueloop.core import specs
from trueloop.core.errors import InputError
from trueloop.core.values import as_text, structured
from trueloop.evals.site import Site
from trueloop.evals.spec.model_target import ModelTarget, ToolList, ToolSpec
from trueloop.evals.spec.suite import Suite
from trueloop.evals.spec.template import Unfilled, fill
from trueloop.evals.targets.base import TargetFailure
from trueloop.evals.targets.filling import read_file
from trueloop.evals.trial import Trial
from trueloop.evals.workers.pool import CallFailed, Workers, open_workers
from trueloop.runtime.models import Message, Tool, ToolCall


class Toolbox:
    def __init__(self, tools: Sequence[ToolSpec], workers: Mapping[str, Workers], unseen_vars: frozenset[str]) -> None:
        self._unseen_vars = unseen_vars
        self._tools, self._workers = {tool.name: tool for tool in tools}, workers
        self.offered = [Tool(tool.name, tool.description, tool.parameters, tool.strict) for tool in tools]

    def can_answer(self, calls: Sequence[ToolCall]) -> bool:
        """A call of a tool that does not exist is answered with an error, if any tool has an answer."""
        mute = {name for name, tool in self._tools.items() if tool.result is None and not tool.python}
        return len(mute) < len(self._tools) and not any(call.name in mute for call in calls)

    async def answer(self, call: ToolCall, trial: Trial) -> Message:
        """A model that calls wrongly is told so, and may mend that."""
        result, error = None, "it was cut off"
        try:
            result = await self._result(call, trial)
            error = ""
        except _WrongCall as wrong:
            error = str(wrong)
        finally:
            trial.step("tool", call.name, input=arguments_of(call), output=result, error=error)
        return Message("tool", f"Error: {error}" if error else as_text(result), calls=[call])

    async def _result(self, call: ToolCall, trial: Trial) -> object:
        tool, arguments = self._tools.get(call.name), arguments_of(call)
        if not tool:
            raise _WrongCall(f"there is no tool called {call.name}")
        if not isinstance(arguments, dict):
            raise _WrongCall("the arguments are no JSON object")
        try:
            if not tool.python:
                return fill(tool.result, {**trial.values, "arguments": arguments})
            reply = await self._workers[tool.python].call(trial, [], arguments, unseen_vars=self._unseen_vars)
        except Unfilled as error:
            raise (_WrongCall if str(error).startswith("{{arguments") else TargetFailure)(str(error)) from None
        except CallFailed as failure:
            if failure.kind == "error":
                raise _WrongCall(failure.message) from None
            raise TargetFailure(f"{call.name}: {failure.message}", failure.detail, kind=failure.kind) from None
        trial.seconds += reply.seconds
        return reply.value


class _WrongCall(Exception):
    pass


def arguments_of(call: ToolCall) -> object:
    return structured(call.arguments or "{}") or {}


@contextlib.asynccontextmanager
async def open_toolbox(spec: ModelTarget, suite: Suite, site: Site) -> AsyncIterator[Toolbox]:
    tools = list(spec.tools)
    if name := spec.tools_file:
        written = specs.parse(read_file(name, site.folder).encode(), name)
        tools += specs.validate(ToolList, {"tools": written}, name).tools
    if len({tool.name for tool in tools}) < len(tools):
        raise InputError("target.model.tools: two tools have the same name")
    async with contextlib.AsyncExitStack() as stack:
        functions = dict.fromkeys(tool.python for tool in tools if tool.python)
        workers = {name: await stack.enter_async_context(open_workers(name, suite, site)) for name in functions}
        yield Toolbox(tools, workers, site.unseen_vars)

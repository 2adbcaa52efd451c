"""`trueloop mcp`: the local commands as MCP tools on stdio.

Each call is the command itself, in a process of its own: it sees the files as they are now, whatever it prints stays
off the protocol's stream, and a cancelled call ends its work.
"""

import inspect
import json
import subprocess
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

import anyio
from mcp.server.stdio import stdio_server

from trueloop.core.errors import BrokenEnvironment, InputError
from trueloop.core.text import clip
from trueloop.team.api.tools import Context, Tool, server_of

_INSTRUCTIONS = """\
Judge work in this project from evidence. Call check before you say that a task is done. Paths are relative to the \
folder in which this server was started. Nothing here can freeze, waive or accept: those are a person's."""


class CommandLine(NamedTuple):
    """The command that a tool stands for. An option or an operand that is None is left out."""

    words: list[str]
    options: dict[str, str | int | None]
    operands: list[str | None]


def check(contract: str | None = None, base: str | None = None) -> CommandLine:
    """Judge the work tree against its frozen contract, or against the git ref `base`: done, not_done or review."""
    return CommandLine(["check"], {"base": base}, [contract])


def eval(suite: str = "suite.yaml", label: str | None = None, limit: int | None = None) -> CommandLine:
    """Run a suite's cases, or a sample of `limit`, and give the run's id, score and counts."""
    return CommandLine(["eval"], {"label": label, "limit": limit}, [suite])


def show(id: str, part: str | None = None) -> CommandLine:
    """A run with its cases, a check or a loop. `part` is one case's id, with its trace, or one round's number."""
    return CommandLine(["show"], {}, [id, part])


def compare(base: str, new: str) -> CommandLine:
    """Say whether the run `new` is better than the run `base`, with the cases fixed and broken."""
    return CommandLine(["compare"], {}, [base, new])


def diagnose(run: str) -> CommandLine:
    """Group a run's bad cases by cause, with the gain if each were fixed."""
    return CommandLine(["diagnose"], {}, [run])


def content_check(file: str, source: str, profile: str | None = None) -> CommandLine:
    """Check a generated page against the file of its source data, and give each finding with its span."""
    return CommandLine(["content", "check"], {"source": source, "profile": profile}, [file])


async def _call(_: Context, tool: Tool, arguments: Mapping[str, Any]) -> dict[str, Any]:
    words, options, operands = tool.function(**tool.read(arguments))
    words += [f"--{name}={value}" for name, value in options.items() if value is not None]
    words += ["--json", "--", *(operand for operand in operands if operand is not None)]
    try:
        # -P: a file in the project must not stand in for one of our modules.
        done = await anyio.run_process(
            [sys.executable, "-P", "-m", "trueloop", *words], stdin=subprocess.DEVNULL, check=False
        )
    except (ValueError, OSError) as error:
        raise InputError(f"these arguments cannot be given to a command: {error}") from None
    try:
        answer: dict[str, Any] = json.loads(done.stdout)
    except ValueError:
        raise BrokenEnvironment(
            f"trueloop gave no answer: {clip(done.stderr.decode(errors='replace'), 2_000)}"
        ) from None
    if answer.keys() == {"error", "exit"}:
        raise InputError(answer["error"])
    return answer


def serve() -> None:
    tools = [
        Tool(function, list(inspect.signature(function).parameters.values()), reads=function in (show, compare))
        for function in (check, eval, show, compare, diagnose, content_check)
    ]
    server = server_of(tools, _INSTRUCTIONS, _call)

    async def run() -> None:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    anyio.run(run)

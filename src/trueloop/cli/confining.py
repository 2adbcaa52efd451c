"""The options of every command that can start an agent.

Each stands for a variable and sets it, so that it holds wherever the agent is started from: in a suite's target, in a
judge, on a local cluster's worker.
"""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from trueloop.workcopy.sandbox import permission

Command = TypeVar("Command", bound=Callable[..., Any])


def _turn_off(context: click.Context, option: click.Parameter, given: bool) -> None:
    if given:
        os.environ[permission.SWITCH] = "off"


def _pass_variables(context: click.Context, option: click.Parameter, names: Sequence[str]) -> None:
    for name in names:
        if "=" in name:
            raise click.BadParameter("give a name only, such as MY_AGENT_KEY; its value comes from your environment")
        if name not in os.environ:
            raise click.BadParameter(f"{name} is not set; export it first")
    _add(permission.VARIABLES, names)


def _pass_paths(variable: str) -> Callable[[click.Context, click.Parameter, Sequence[Path]], None]:
    return lambda context, option, paths: _add(variable, [str(path.absolute()) for path in paths])


def _add(variable: str, values: Sequence[str]) -> None:
    if values:
        os.environ[variable] = os.pathsep.join([*permission.listed_in(variable), *values])


def agent_options(command: Command) -> Command:
    path = click.Path(exists=True, path_type=Path)
    options: list[tuple[str, dict[str, Any]]] = [
        ("--agent-env", {"metavar": "NAME", "callback": _pass_variables, "help": "A variable that agents also get."}),
        (
            "--agent-read",
            {"type": path, "callback": _pass_paths(permission.READ), "help": "A path that they may read."},
        ),
        (
            "--agent-write",
            {"type": path, "callback": _pass_paths(permission.WRITE), "help": "One that they may write."},
        ),
    ]
    unconfined = "Let agents run with no sandbox, able to do all that you can."
    command = click.option("--no-sandbox", is_flag=True, expose_value=False, callback=_turn_off, help=unconfined)(
        command
    )
    for name, settings in reversed(options):
        command = click.option(name, multiple=True, expose_value=False, **settings)(command)
    return command

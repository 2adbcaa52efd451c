"""The options of every command that can start an agent.

Each that grants something sets a variable, so that it holds wherever the agent is started from: in a suite's target,
in a judge, on a local cluster's worker.
"""

import contextlib
import functools
import math
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from trueloop.workcopy.sandbox import backends, permission

if TYPE_CHECKING:
    from trueloop.agents import Price

POSITIVE = click.FloatRange(min=0, min_open=True)
Command = TypeVar("Command", bound=Callable[..., Any])


def _turn_off(context: click.Context, option: click.Parameter, given: bool) -> None:
    if given:
        os.environ[backends.SWITCH] = "off"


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


def _price(context: click.Context, option: click.Parameter, text: str | None) -> "Price | None":
    from trueloop.agents import Price

    if text is None:
        return None
    with contextlib.suppress(ValueError):
        dollars_in, dollars_out = map(float, text.split(","))
        if 0 <= dollars_in < math.inf and 0 <= dollars_out < math.inf:
            return Price(dollars_in, dollars_out)
    raise click.BadParameter("give dollars per million input and output tokens, such as 1.25,10")


price_option = click.option(
    "--price", metavar="IN,OUT", callback=_price, help="Dollars per million tokens, if the agent reports no cost."
)
_PATH = click.Path(exists=True, path_type=Path)
_repeatable = functools.partial(click.option, multiple=True, expose_value=False)
_AGENT_OPTIONS = (
    _repeatable("--agent-env", metavar="NAME", callback=_pass_variables, help="A variable that agents also get."),
    _repeatable("--agent-read", type=_PATH, callback=_pass_paths(permission.READ), help="A path that they may read."),
    _repeatable("--agent-write", type=_PATH, callback=_pass_paths(permission.WRITE), help="One that they may write."),
    click.option(
        "--no-sandbox",
        is_flag=True,
        expose_value=False,
        callback=_turn_off,
        help="Let agents run with no sandbox, able to do all that you can.",
    ),
)


def agent_options(command: Command) -> Command:
    """Gives a command the options that say what its agents may reach."""
    for option in reversed(_AGENT_OPTIONS):
        command = option(command)
    return command

"""The `trueloop` command: finds a subcommand, and turns whatever ends it into a message and an exit code."""

import gc
import importlib
import os
import platform
import signal
import sys
import traceback
from typing import Any, NoReturn

import click

from trueloop.cli import output, terminal
from trueloop.cli.commands import SECTIONS
from trueloop.cli.inputs import spare_inputs
from trueloop.core.errors import Exit, TrueloopError

_COMMANDS = {name: module for section in SECTIONS.values() for name, (module, _) in section.items()}
_PUSHED = ("loop", "check", "eval", "rescore", "improve", "content")
_RESUMED = {"loop", "eval", "improve"}
_INTERRUPTED = 130
_USE_WSL = (
    "Windows is not supported. Run `wsl --install` in PowerShell, then install trueloop and keep your project in WSL"
)


class _Trueloop(click.Group):
    """Imports a command only when it is called, so that help and quick commands stay quick."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        gc.disable()  # Imports make objects that live for ever, and looking through them doubles the start-up time.
        members = vars(importlib.import_module(f"trueloop.cli.{_COMMANDS[cmd_name]}")).values()
        gc.freeze()
        gc.enable()
        command = next(member for member in members if isinstance(member, click.Command) and member.name == cmd_name)
        for each in command.commands.values() if isinstance(command, click.Group) else [command]:
            spare_inputs(each)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _COMMANDS))
        for title, section in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), summary) for name, (_, summary) in section.items()])


@click.group(cls=_Trueloop, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="trueloop")
@click.pass_context
def trueloop(context: click.Context) -> None:
    """Agents do the work; trueloop decides, from evidence, whether it is done and whether it is better.

    Exit codes: 0 done or passed, 1 not good enough, 2 bad input, 3 a person has to decide, 4 broken environment.
    """
    if os.environ.get("TRUELOOP_PUSH", "0") not in ("", "0") and context.invoked_subcommand in _PUSHED:
        from trueloop.cli.serving import pushing_meanwhile

        context.with_resource(pushing_meanwhile())


def main() -> NoReturn:
    """A command returns its exit code, or None for success."""
    if platform.system() == "Windows":
        sys.exit(_failed(_USE_WSL, Exit.BROKEN_ENVIRONMENT))
    terminal.guard_streams()
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:  # nohup
            signal.signal(number, signal.default_int_handler)
    try:
        code: Any = trueloop.main(prog_name="trueloop", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        code = _failed(error.format_message(), Exit.BAD_INPUT, shown=True)
    except click.Abort:
        go_on = ", and --resume goes on from there" if _RESUMED.intersection(sys.argv[1:2]) else ""
        code = _failed(f"interrupted; what had finished is in the ledger{go_on}", _INTERRUPTED)
    except TrueloopError as error:
        code = _failed(str(error), error.exit)
    except OSError as error:
        cause = error.strerror or str(error)
        code = _failed(f"{error.filename}: {cause}" if error.filename else cause, Exit.BROKEN_ENVIRONMENT)
    except Exception as error:
        # Python's own exit code for a crash is 1, which here would read as a verdict.
        traceback.print_exc()
        code = _failed(f"a bug in trueloop: {error!r}", Exit.BROKEN_ENVIRONMENT)
    if failure := terminal.stdout_failure():
        output.say(f"trueloop: stdout: {failure.strerror}")
        code = Exit.BROKEN_ENVIRONMENT
    if sys.argv[1:3] == ["hook", "stop"] and code == Exit.BAD_INPUT:
        code = Exit.BROKEN_ENVIRONMENT  # An agent reads 2 as "block", and would never be let go.
    sys.exit(int(code or 0))


def _failed(message: str, code: int, *, shown: bool = False) -> int:
    if not shown:
        output.say(f"trueloop: {message}")
    if "--json" in sys.argv:
        output.print_record(output.CommandError(message, int(code)))
    return code

"""`hook install`, `hook remove` and `hook stop`."""

import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import click

from trueloop.agents import hooks
from trueloop.agents.untrusted import JsonNode
from trueloop.cli import output
from trueloop.cli.contracts import contract_argument, prove_option, refactoring_option
from trueloop.contracts.usecases import conversations, sources
from trueloop.core.errors import InputError
from trueloop.ledger import Home
from trueloop.workcopy.git import Checkout

_agent_argument = click.argument("agent", type=click.Choice(hooks.HOOK_AGENTS))
_EVENT_BYTES = 20_000_000


@dataclass(frozen=True)
class InstalledHook:
    path: str
    """The settings file that holds the hook."""
    version: int
    """Of the contract that the next conversation is held to."""
    advice: str
    """What is still to be done before the agent runs the hook."""


@dataclass(frozen=True)
class RemovedHook:
    path: str | None
    """The settings file that held the hook, or None if there was none."""


@click.group()
def hook() -> None:
    """Put the same gate and stop rules inside an interactive agent's conversation."""


@hook.command()
@_agent_argument
@contract_argument
@prove_option
@refactoring_option
@output.prints(InstalledHook)
def install(agent: str, file: Path | None, prove: bool, allow_green: bool, as_json: bool) -> None:
    """Hold the next conversation that AGENT has in this folder to the contract, freezing it if need be."""
    home = Home()
    work_copies = sources.open_work_copies(home)
    source = sources.from_file(work_copies, file)
    flags = conversations.ProofFlags(prove, allow_green)
    with output.busy("running the baseline"):
        installed, found = conversations.install(home, work_copies, source, agent, Path.cwd(), flags)
    for warning in found.warnings:
        output.warn(warning)
    if as_json:
        output.print_record(InstalledHook(str(installed.path), found.frozen.version, installed.advice))
    else:
        click.echo(
            f"The hook is in {os.path.relpath(installed.path)}, for version {found.frozen.version} of the contract."
        )
        click.echo(installed.advice)
        click.echo("An agent can skip its hooks, so believe only `trueloop list` or `trueloop check` afterwards.")


@hook.command()
@_agent_argument
@output.prints(RemovedHook)
def remove(agent: str, as_json: bool) -> None:
    """Take the hook out of AGENT's settings in this folder."""
    path = hooks.remove_hook(agent, project=Path.cwd())
    if as_json:
        output.print_record(RemovedHook(str(path) if path else None))
    else:
        click.echo(f"removed from {os.path.relpath(path)}" if path else f"{agent} has no trueloop hook in this folder")


@hook.command()
@contract_argument
@prove_option
@refactoring_option
@click.option("--json", is_flag=True, hidden=True, expose_value=False)
def stop(file: Path | None, prove: bool, allow_green: bool) -> None:
    """What the agent calls when it wants to stop, with its event on stdin. Blocks until done or stopped."""
    if "TRUELOOP_ROUND" in os.environ:  # An agent in a loop of ours, which is judged when it exits.
        return
    event, home = _event(), Home()
    cwd = event["cwd"].text
    if cwd and not file and Path(cwd).is_dir():
        os.chdir(cwd)
    work_copies = sources.open_work_copies(home, file.parent if file and file.is_absolute() and _in_git(file) else None)
    last_words = event["last_assistant_message"].text or event["prompt_response"].text
    source = sources.from_file(work_copies, file)
    session, flags = str(event["session_id"].value or ""), conversations.ProofFlags(prove, allow_green)
    answer = conversations.on_stop(home, work_copies, source, session, last_words, flags)
    if answer.block:
        click.echo(json.dumps({"decision": "block", "reason": answer.block}))
    elif answer.tell_person:
        click.echo(json.dumps({"systemMessage": answer.tell_person}))


def _event() -> JsonNode:
    """The agent's event. One that cannot be read is empty, and the work is judged all the same."""
    return JsonNode() if sys.stdin.isatty() else JsonNode.parse(sys.stdin.buffer.read(_EVENT_BYTES))


def _in_git(file: Path) -> bool:
    try:
        Checkout.around(file.parent)
    except InputError:
        return False
    return True

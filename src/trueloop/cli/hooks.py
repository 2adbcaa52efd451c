"""`hook install`, `hook remove` and `hook stop`."""

import json
import os
import sys
from pathlib import Path
from typing import Any

import click

from trueloop.agents import hooks
from trueloop.cli import output
from trueloop.cli.contracts import contract_argument
from trueloop.contracts.usecases import conversations, sources
from trueloop.core.errors import InputError
from trueloop.ledger import Home

_agent_argument = click.argument("agent", type=click.Choice(hooks.HOOK_AGENTS))
_EVENT_BYTES = 20_000_000


@click.group()
def hook() -> None:
    """Put the same gate and stop rules inside an interactive agent's conversation."""


@hook.command()
@_agent_argument
@contract_argument
@output.json_option
def install(agent: str, file: Path | None, as_json: bool) -> None:
    """Hold the next conversation that AGENT has in this folder to the contract, freezing it if need be."""
    work_copies = sources.open_work_copies(Home())
    with output.busy("running the baseline"):
        installed, found = conversations.install(work_copies, sources.from_file(work_copies, file), agent, Path.cwd())
    for warning in found.warnings:
        output.warn(warning)
    if as_json:
        output.print_json({"path": str(installed.path), "version": found.frozen.version, "advice": installed.advice})
    else:
        click.echo(
            f"The hook is in {os.path.relpath(installed.path)}, for version {found.frozen.version} of the contract."
        )
        click.echo(installed.advice)
        click.echo("An agent can skip its hooks, so believe only `trueloop list` or `trueloop check` afterwards.")


@hook.command()
@_agent_argument
@output.json_option
def remove(agent: str, as_json: bool) -> None:
    """Take the hook out of AGENT's settings in this folder."""
    path = hooks.remove_hook(agent, project=Path.cwd(), home=Path.home())
    if as_json:
        output.print_json({"path": path and str(path)})
    else:
        click.echo(f"removed from {os.path.relpath(path)}" if path else f"{agent} has no trueloop hook in this folder")


@hook.command()
@contract_argument
@click.option("--json", is_flag=True, hidden=True, expose_value=False)
def stop(file: Path | None) -> None:
    """What the agent calls when it wants to stop, with its event on stdin. Blocks until done or stopped."""
    if "TRUELOOP_ROUND" in os.environ:  # An agent in a loop of ours, which is judged when it exits.
        return
    event = _event()
    if isinstance(event.get("cwd"), str) and not file and Path(event["cwd"]).is_dir():
        os.chdir(event["cwd"])
    work_copies = sources.open_work_copies(
        Home(), file.parent if file and file.is_absolute() and _in_git(file) else None
    )
    last_words = event.get("last_assistant_message") or event.get("prompt_response") or ""
    source = sources.from_file(work_copies, file)
    answer = conversations.on_stop(work_copies, source, str(event.get("session_id") or ""), str(last_words))
    if answer.block:
        click.echo(json.dumps({"decision": "block", "reason": answer.block}))
    elif answer.tell_person:
        click.echo(json.dumps({"systemMessage": answer.tell_person}))


def _event() -> dict[str, Any]:
    """An event that cannot be read says nothing about the work, so it must not open the gate."""
    try:
        event = None if sys.stdin.isatty() else json.loads(sys.stdin.buffer.read(_EVENT_BYTES))
    except (ValueError, RecursionError):
        return {}
    return event if isinstance(event, dict) else {}


def _in_git(file: Path) -> bool:
    try:
        return bool(sources.open_work_copies(Home(), file.parent))
    except InputError:
        return False

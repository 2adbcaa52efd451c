"""`list`, `show` and `wait`: the commands that take the id of any job's work."""

import time
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path
from typing import Protocol

import click

from trueloop.cli import output
from trueloop.core.errors import BrokenEnvironment, Exit, InputError
from trueloop.core.text import plain
from trueloop.ledger import RUNNING, Entry, Home, KeyStore
from trueloop.ledger.header import Header, header_of

_KINDS = ("check", "freeze", "conversation", "loop", "plan", "draft", "run", "improve", "content")
_POLL_SECONDS = 0.25


class JobCommands(Protocol):
    """What the module of a job's commands gives to `show` and `wait`."""

    @property
    def SHOWN(self) -> tuple[type, ...]:
        """The records that `show_entry` may print."""

    def show_entry(self, home: Home, entry: Entry, request: output.ShowRequest) -> None: ...

    def exit_of(self, home: Home, entry: Entry) -> Exit:
        """The exit code of the command that did this work, which has ended."""


def _commands_for(kind: str) -> JobCommands:
    """Only that job's module is imported, which keeps `show` quick."""
    match kind:
        case "check" | "freeze":
            from trueloop.cli import contracts

            return contracts
        case "loop" | "plan" | "conversation":
            from trueloop.cli import loops

            return loops
        case "draft":
            from trueloop.cli import draft

            return draft
        case "run":
            from trueloop.cli import runs

            return runs
        case "improve":
            from trueloop.cli import improving

            return improving
        case "content":
            from trueloop.cli import content

            return content
    raise InputError(f"this version of trueloop does not know work of the kind '{kind}'")


def _commands_of(entry: Entry) -> JobCommands:
    if entry.kind == "run":
        from trueloop.evals.records import is_suite_run

        if not is_suite_run(entry):  # It holds the test results of a loop's start, or of one round.
            return _commands_for("loop")
    return _commands_for(entry.kind)


def _shown_records() -> list[type]:
    return list(dict.fromkeys(record for kind in _KINDS for record in _commands_for(kind).SHOWN))


def _find(home: Home, name: str) -> Entry:
    """An entry of this machine's own. For the id of a key or of a workspace's work, the error says where to look."""
    try:
        return home.ledger.entry(name)
    except InputError:
        keys, name = KeyStore(home.ledger.database), plain(name)
        if keys.key(name):
            raise InputError(f"{name} is one of the server's keys; `trueloop keys list` shows it") from None
        for workspace in keys.workspaces():
            if home.ledger.within(workspace).find(name):
                raise InputError(f"{name} is in the workspace '{workspace}'; `trueloop serve` shows it") from None
        raise


@dataclass(frozen=True)
class EntryList:
    items: list[Header]
    """Newest first."""


@click.command("list")
@click.option("--kind", help="Only this kind, such as loop or run.")
@click.option("--limit", type=click.IntRange(min=1), default=100, show_default=True)
@output.prints(EntryList)
def list_entries(kind: str | None, limit: int, as_json: bool) -> None:
    """List loops, checks and runs, newest first."""
    home = Home()
    entries = home.ledger.entries(limit=limit, kind=kind) if kind else home.ledger.entries(limit=limit)
    if kind and not entries and kind not in _KINDS:
        raise InputError(f"nothing is of the kind '{kind}'; the kinds are {', '.join(_KINDS)}")
    headers = [header_of(home, entry) for entry in entries]
    if as_json:
        output.print_json(asdict(EntryList(headers)))  # `print_record` would import pydantic, a fifth of the time.
    elif headers:
        _show_table(headers)
    else:
        click.echo("Nothing yet. `trueloop demo` shows what a loop does.")


def _show_table(headers: list[Header]) -> None:
    from trueloop.runtime.render.terminal import badge, table

    rows = table("id", "state", "started", "project", "subject")
    for each in headers:
        started = datetime.fromisoformat(each.started).astimezone().strftime("%Y-%m-%d %H:%M")
        rows.add_row(each.id, badge(each.state), started, plain(Path(each.project).name), plain(each.subject))
    output.show(rows)


@click.command()
@click.argument("name", metavar="ID")
@click.argument("part", required=False)
@click.option("--markdown", type=output.OUTPUT_FILE, help="Also write it as Markdown.")
@click.option("--html", type=output.OUTPUT_FILE, help="Also write it as one HTML file.")
@output.prints_lazily(_shown_records)
def show(name: str, part: str | None, markdown: Path | None, html: Path | None, as_json: bool) -> None:
    """Show a loop, a check, a run or any other work; or one PART of it, such as a round's number or a case's id."""
    home = Home()
    entry = _find(home, name)
    _commands_of(entry).show_entry(home, entry, output.ShowRequest(as_json, part, markdown, html))


@click.command()
@click.argument("name", metavar="ID")
@click.option(
    "--timeout",
    type=click.FloatRange(min=0, min_open=True),
    metavar="SECONDS",
    help="Give up after this long, with exit 4.",
)
@output.prints_lazily(_shown_records)
def wait(name: str, timeout: float | None, as_json: bool) -> Exit:
    """Block until a loop, a run or any other work ends. Then show it, and exit as it did.

    If its process was killed before it ended, the exit code is 4.
    """
    home = Home()
    entry, began = _find(home, name), time.monotonic()
    while home.state_of(entry) == RUNNING:
        if timeout and time.monotonic() - began > timeout:
            raise BrokenEnvironment(f"{entry.id} is still running after {timeout:g} s")
        time.sleep(_POLL_SECONDS)
        entry = home.ledger.entry(entry.id)
    entry, commands = home.ledger.entry(entry.id), _commands_of(entry)
    commands.show_entry(home, entry, output.ShowRequest(as_json))
    return Exit.BROKEN_ENVIRONMENT if entry.state == RUNNING else commands.exit_of(home, entry)

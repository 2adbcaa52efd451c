"""`list` and `show`: what the ledger holds."""

import importlib
from pathlib import Path
from typing import Any

import click

from trueloop.cli import output
from trueloop.core.errors import InputError
from trueloop.ledger import Home

# For each kind of entry, the module here whose `show_entry(home, entry, request)` prints it.
_SHOWN_BY = {
    "check": "contracts",
    "freeze": "contracts",
    "conversation": "loops",
    "loop": "loops",
    "plan": "loops",
    "draft": "draft",
    "run": "runs",
    "improve": "improving",
    "content": "content",
}


@click.command("list")
@click.option("--kind", help="Only this kind, such as loop or run.")
@click.option("--limit", type=click.IntRange(min=1), default=100, show_default=True)
@output.json_option
def list_entries(kind: str | None, limit: int, as_json: bool) -> None:
    """List loops, checks and runs, newest first."""
    home = Home()
    where: dict[str, Any] = {"kind": kind} if kind else {}
    items = [
        {
            "id": entry.id,
            "kind": entry.kind,
            "state": home.state_of(entry),
            "project": entry.project,
            "subject": entry.subject,
            "started": entry.started.isoformat(timespec="seconds"),
        }
        for entry in home.ledger.entries(limit=limit, **where)
    ]
    if kind and not items and kind not in _SHOWN_BY:
        raise InputError(f"nothing is of the kind '{kind}'; the kinds are {', '.join(_SHOWN_BY)}")
    if as_json:
        output.print_json({"items": items})
    else:
        from trueloop.runtime.render.terminal import entry_list

        output.show(entry_list(items))


@click.command()
@click.argument("name", metavar="ID")
@click.argument("part", required=False)
@click.option("--markdown", type=output.OUTPUT_FILE, help="Also write it as Markdown.")
@click.option("--html", type=output.OUTPUT_FILE, help="Also write it as one HTML file.")
@output.json_option
def show(name: str, part: str | None, markdown: Path | None, html: Path | None, as_json: bool) -> None:
    """Show a loop, a check or a run; or one PART of it, which is a round's number or a case's id."""
    home = Home()
    entry = home.ledger.entry(name)
    if entry.kind not in _SHOWN_BY:
        raise InputError(f"{entry.id} is a {entry.kind}, which has nothing to show")
    module = importlib.import_module(f"trueloop.cli.{_SHOWN_BY[entry.kind]}")
    module.show_entry(home, entry, output.ShowRequest(as_json, part, markdown, html))

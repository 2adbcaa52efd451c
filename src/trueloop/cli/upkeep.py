"""`gc`, `workspace` and `completion`."""

from dataclasses import dataclass
from pathlib import Path

import click
from click.shell_completion import get_completion_class

from trueloop.cli import output
from trueloop.core.text import counted, listed, plain
from trueloop.ledger import Home
from trueloop.upkeep import archives, retention

_RULE = retention.RetentionRule()


@dataclass(frozen=True)
class CompletionScript:
    shell: str
    script: str


@click.command()
@click.option("--days", type=click.IntRange(0, 36_500), default=_RULE.days, show_default=True, help="Keep newer work.")
@click.option(
    "--keep", type=click.IntRange(min=1), default=_RULE.keep, show_default=True, help="And so many for each spec file."
)
@click.option("--dry-run", is_flag=True, help="Only say what would go.")
@output.prints(retention.Cleared)
def gc(days: int, keep: int, dry_run: bool, as_json: bool) -> None:
    """Remove old loops, checks and runs, with the logs, snapshots and work copies that only they needed.

    What a frozen contract, a resume or a rollback needs always stays, and so do a server's workspaces.
    """
    with output.busy("clearing out"):
        cleared = retention.collect(Home(), retention.RetentionRule(days, keep), dry_run=dry_run)
    if as_json:
        output.print_record(cleared)
        return
    parts = (len(cleared.entries), "record"), (cleared.blobs, "stored file"), (cleared.copies, "work folder")
    what = ", ".join(counted(*part) for part in parts)
    click.echo(f"would remove {what}" if dry_run else f"removed {what}; {cleared.freed_bytes / 1e6:.1f} MB freed")
    if cleared.entries:
        click.echo(plain(listed(cleared.entries, 20)))


@click.group()
def workspace() -> None:
    """Move this machine's work, or one of a server's workspaces, as one file."""


@workspace.command("export")
@click.argument("file", type=output.OUTPUT_FILE)
@click.option("--name", default="", help="A server's workspace. By default this machine's own work.")
@output.prints(archives.Moved)
def export_workspace(file: Path, name: str, as_json: bool) -> None:
    """Write everything but keys to a zip file."""
    _tell(f"wrote {file}", archives.export(Home(), name, file), as_json)


@workspace.command("import")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--name", help="The server's workspace that it goes into. By default the one that it came from.")
@output.prints(archives.Moved)
def import_workspace(file: Path, name: str | None, as_json: bool) -> None:
    """Add an export to the ledger. What is already there stays."""
    _tell(f"imported {file}", archives.restore(Home(), file, name), as_json)


def _tell(what: str, moved: archives.Moved, as_json: bool) -> None:
    if as_json:
        output.print_record(moved)
    else:
        records, results = counted(moved.rows["entries"], "record"), counted(moved.rows["results"], "result")
        click.echo(plain(f"{what}: {records}, {results}"))


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@output.prints(CompletionScript)
@click.pass_context
def completion(context: click.Context, shell: str, as_json: bool) -> None:
    """Print the script that completes commands and options.

    For bash, put this in ~/.bashrc: eval "$(trueloop completion bash)"
    """
    kind = get_completion_class(shell)
    assert kind
    script = kind(context.find_root().command, {}, "trueloop", "_TRUELOOP_COMPLETE").source()
    if as_json:
        output.print_record(CompletionScript(shell, script))
    else:
        click.echo(script)

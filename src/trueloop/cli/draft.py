"""`draft`."""

from pathlib import Path

import click

from trueloop import agents
from trueloop.app.looping import contracts
from trueloop.app.looping import draft as drafting
from trueloop.cli import output
from trueloop.cli.loops import POSITIVE, price_option
from trueloop.cli.watching import LiveWatcher
from trueloop.ledger import Entry, Home
from trueloop.loop.ending import Outcome
from trueloop.report import drafts


@click.command()
@click.argument("requirement")
@click.option("--agent", "spec", metavar="AGENT", required=True, help="A preset or a shell command.")
@click.option("--output", "file", type=output.OUTPUT_FILE, help="The contract to write. By default a new one.")
@click.option("--suite", type=click.Path(path_type=Path), help="Draft cases for this suite instead.")
@click.option("--minutes", type=POSITIVE, help="Time for the whole draft.")
@click.option("--usd", type=POSITIVE, help="Cost of the whole draft.")
@price_option
@output.json_option
def draft(
    requirement: str,
    spec: str,
    file: Path | None,
    suite: Path | None,
    minutes: float | None,
    usd: float | None,
    price: agents.Price | None,
    as_json: bool,
) -> int | None:
    """Have an agent write a system analysis, tests that fail today and a contract, and no product code.

    They arrive as unsaved files, for you to read, edit and freeze.
    """
    if suite:
        from trueloop.cli.draft_suite import draft_suite

        return draft_suite(requirement, suite, spec, as_json)
    workshop, agent = contracts.open_workshop(), agents.resolve(spec, price=price)
    with LiveWatcher() as watcher:
        entry = drafting.draft(workshop, requirement, agent, file, {"minutes": minutes, "usd": usd}, watcher.doing)
    show_entry(workshop.home, entry, output.Request(as_json))
    return Outcome(entry.state).exit


def show_entry(home: Home, entry: Entry, request: output.Request) -> None:
    view = drafting.view(home, entry)
    if request.markdown:
        output.save(request.markdown, drafts.markdown(view))
    if request.as_json:
        output.print_json(view)
    else:
        output.show(drafts.terminal(view))

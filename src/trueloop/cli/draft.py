"""`draft`."""

from pathlib import Path

import click

from trueloop import agents
from trueloop.agents.loop.ending import LoopOutcome
from trueloop.cli import output
from trueloop.cli.confining import POSITIVE, agent_options, price_option
from trueloop.cli.status_line import StatusLine
from trueloop.contracts.reports import draft_files
from trueloop.contracts.reports.draft import DraftReport, draft_report
from trueloop.contracts.usecases import draft as drafting
from trueloop.contracts.usecases import sources
from trueloop.core.errors import Exit, InputError
from trueloop.ledger import Entry, Home

SHOWN = (DraftReport,)


def _printed() -> tuple[type, ...]:
    from trueloop.cli.draft_suite import DraftedCases

    return DraftReport, DraftedCases


@click.command()
@click.argument("requirement")
@click.option("--agent", "spec", metavar="AGENT", required=True, help="A preset or a shell command.")
@click.option("--output", "file", type=output.OUTPUT_FILE, help="The contract to write. By default a new one.")
@click.option("--suite", type=click.Path(path_type=Path), help="Draft cases for this suite instead.")
@click.option("--minutes", type=POSITIVE, help="Time for the whole draft.")
@click.option("--usd", type=POSITIVE, help="Cost of the whole draft.")
@price_option
@click.option("--markdown", type=output.OUTPUT_FILE, help="Also write the draft as Markdown.")
@click.option("--html", type=output.OUTPUT_FILE, help="Also write it as one HTML file.")
@agent_options
@output.prints_lazily(_printed)
def draft(
    requirement: str,
    spec: str,
    file: Path | None,
    suite: Path | None,
    minutes: float | None,
    usd: float | None,
    price: agents.Price | None,
    markdown: Path | None,
    html: Path | None,
    as_json: bool,
) -> Exit:
    """Have an agent write a system analysis, tests and a contract, and no product code.

    They arrive as unsaved files, for you to read, edit and freeze.
    """
    if suite:
        from trueloop.cli.draft_suite import draft_suite

        others = {"output": file, "minutes": minutes, "usd": usd, "price": price, "markdown": markdown, "html": html}
        if given := [f"--{name}" for name, value in others.items() if value]:
            raise InputError(f"--suite cannot be given with {', '.join(given)}")
        return draft_suite(requirement, suite, spec, as_json)
    home = Home()
    work_copies = sources.open_work_copies(home)
    request = drafting.DraftRequest(requirement, agents.resolve(spec, price=price), file, minutes, usd)
    with StatusLine() as listener:
        report = drafting.draft(home, work_copies, request, listener)
    _show(report, output.ShowRequest(as_json, markdown=markdown, html=html))
    return LoopOutcome(report.state).exit


def show_entry(home: Home, entry: Entry, request: output.ShowRequest) -> None:
    if request.part is not None:
        raise InputError(f"{entry.id} is a draft, and has no parts; leave out '{request.part}'")
    _show(draft_report(home, entry), request)


def exit_of(home: Home, entry: Entry) -> Exit:
    return LoopOutcome(entry.state).exit


def _show(report: DraftReport, request: output.ShowRequest) -> None:
    if request.markdown:
        output.write_report(request.markdown, draft_files.markdown(report))
    if request.html:
        output.write_report(request.html, draft_files.html(report))
    if request.as_json:
        output.print_record(report)
    else:
        output.show(draft_files.terminal(report))

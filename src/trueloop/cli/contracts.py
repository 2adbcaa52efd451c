"""`freeze`, `check` and `waive`."""

import os
from pathlib import Path

import click

from trueloop import agents
from trueloop.cli import output, terminal
from trueloop.cli.confining import agent_options
from trueloop.contracts.gate.records import BASELINE, CHECK
from trueloop.contracts.reports import proof, verdict_files
from trueloop.contracts.reports.verdict import (
    CheckReport,
    FreezeReport,
    WaiverReport,
    check_diff,
    check_report,
    freeze_report,
    verdict_report,
    with_header,
)
from trueloop.contracts.usecases import acceptance_files, decisions, sources, waivers
from trueloop.contracts.usecases import check as checking
from trueloop.contracts.usecases import freeze as freezing
from trueloop.contracts.usecases.approvals import read_approvals
from trueloop.core.errors import Exit, InputError
from trueloop.ledger import Entry, Home
from trueloop.ledger.header import header_of
from trueloop.workcopy.work_copies import WorkCopies

SHOWN = (CheckReport,)

contract_argument = click.argument("file", metavar="[CONTRACT]", required=False, type=click.Path(path_type=Path))
reviewer_option = click.option("--reviewer", metavar="AGENT", help="Reads work that passes. It can withhold done.")
prove_option = click.option(
    "--prove", is_flag=True, help="Ask that a test fails without the change, and see which faults in it are noticed."
)
refactoring_option = click.option(
    "--allow-green", is_flag=True, help="With --prove: it is a refactoring, so no test has to fail first."
)
acceptance_option = click.option(
    "--acceptance", type=output.OUTPUT_FILE, help="Write an acceptance file: each criterion with its evidence."
)


def _freeze_records() -> tuple[type, ...]:
    from trueloop.cli.runs import SuiteFreezeReport

    return FreezeReport, SuiteFreezeReport


@click.command()
@contract_argument
@click.option("--again", is_flag=True, help="Make a new version of what is already frozen.")
@click.option(
    "--acceptance",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="An acceptance file that links criteria to tests. By default, the one beside a Sprint Contract.",
)
@output.prints_lazily(_freeze_records)
def freeze(file: Path | None, again: bool, acceptance: Path | None, as_json: bool) -> int | None:
    """Record the contract, the protected files and a baseline run. Given a suite, record its cases and scorers."""
    if file and is_suite(file):
        from trueloop.cli.runs import freeze_suite

        return freeze_suite(file, again, as_json)
    home = Home()
    work_copies = sources.open_work_copies(home)
    source = _source(home, work_copies, file, acceptance, or_last_task=again)
    with output.busy("running the baseline"):
        made = freezing.freeze(home, work_copies, source, again=again)
    report = freeze_report(made, home.ledger.results(made.frozen.baseline))
    if as_json:
        output.print_record(report)
    else:
        from trueloop.contracts.reports import verdict_terminal

        output.show(verdict_terminal.frozen(report))
    for warning in made.warnings:
        output.warn(warning)
    return None


@click.command()
@contract_argument
@click.option("--base", metavar="REF", help="Judge a pull request, by the contract and the tests of REF.")
@click.option(
    "--approvals",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="With --base: a JSON file of maintainers' approving reviews, which may waive doubts.",
)
@click.option("--new-baseline", is_flag=True, help="With --base: run the base's checks again, and use no kept result.")
@prove_option
@refactoring_option
@reviewer_option
@click.option("--markdown", type=output.OUTPUT_FILE, help="Also write the verdict as Markdown.")
@click.option("--html", type=output.OUTPUT_FILE, help="Also write it as one HTML file.")
@click.option("--junit", type=output.OUTPUT_FILE, help="Also write it as JUnit XML.")
@acceptance_option
@agent_options
@output.prints(CheckReport)
def check(
    file: Path | None,
    base: str | None,
    approvals: Path | None,
    new_baseline: bool,
    prove: bool,
    allow_green: bool,
    reviewer: str | None,
    markdown: Path | None,
    html: Path | None,
    junit: Path | None,
    acceptance: Path | None,
    as_json: bool,
) -> int:
    """Judge the work tree, committed or not: done (exit 0), not done (1), or for a person to review (3)."""
    if not base and (approvals or new_baseline):
        raise InputError(f"{'--approvals' if approvals else '--new-baseline'} is for a pull request; give --base too")
    home = Home()
    work_copies = sources.open_work_copies(home)
    source = _source(home, work_copies, file, None, or_last_task=not base)
    with output.busy("checking"):
        checked = checking.check(
            home,
            work_copies,
            source,
            base=base,
            reviewer=agents.resolve(reviewer) if reviewer else None,
            approvals=read_approvals(approvals, work_copies.checkout) if approvals else (),
            new_baseline=new_baseline,
            prove=prove,
            allow_green=allow_green,
        )
    judgement = checked.judged.judgement
    report = with_header(header_of(home, checked.entry), verdict_report(judgement, checked.judged.results))
    if junit:
        output.write_report(junit, verdict_files.junit(report, checked.judged.results))
    if acceptance:
        output.write_report(acceptance, acceptance_files.text_for(home, work_copies, checked.entry))
    _print(home, report, output.ShowRequest(as_json, markdown=markdown, html=html))
    if report.proof and os.environ.get("GITHUB_ACTIONS") == "true":
        for annotation in proof.annotations(report.proof):
            terminal.annotate(*annotation)
    if as_json:
        for note in judgement.notes:
            output.say(note)
    return exit_of(home, checked.entry)


@click.command()
@click.argument("reason", metavar="ID")
@click.option("--why", required=True, help="Your grounds. They are shown with every verdict that this changes.")
@output.prints(WaiverReport)
def waive(reason: str, why: str, as_json: bool) -> None:
    """Overrule the doubt with this ID, which a verdict of review shows in brackets.

    The waiver holds for as long as the code that it is about stays the same.
    """
    home = Home()
    work_copies = sources.open_work_copies(home)
    waiver = waivers.waive(home.ledger, work_copies.project, reason, work_copies.secrets.without_keys(why))
    done = decisions.apply_waiver(home.ledger, work_copies.project, waiver)
    if as_json:
        output.print_record(WaiverReport(reason, waiver.reason.code, waiver.why, waiver.by))
    else:
        click.echo(f"waived {reason} ({waiver.reason.code})")
        for loop in done:
            click.echo(f"{loop} is now done; `trueloop accept {loop}` merges it")


def _source(
    home: Home, work_copies: WorkCopies, file: Path | None, acceptance: Path | None, *, or_last_task: bool
) -> sources.ContractSource:
    """`loop --task` leaves no file to name. So a loop's id will do, and a project with no file means its last loop."""
    if loop := freezing.loop_named(home, file):
        return freezing.source_of(home, work_copies, loop)
    source = sources.from_file(work_copies, file, links=acceptance)
    has_own = file or (source.file and source.file.exists()) or not or_last_task
    loop = None if has_own else freezing.last_task_loop(home, work_copies)
    if not loop or freezing.find(home, work_copies, source.subject):
        return source
    output.say(f"there is no {source.subject}, so this is the contract of {loop.id} ({loop.subject})")
    return freezing.source_of(home, work_copies, loop)


def show_entry(home: Home, entry: Entry, request: output.ShowRequest) -> None:
    _print(home, check_report(home, entry), request)


def exit_of(home: Home, entry: Entry) -> Exit:
    """A freeze succeeds whatever its baseline shows."""
    return Exit.OK if entry.kind == BASELINE.name else CHECK.load(entry.data).judgement.verdict.exit


def _print(home: Home, report: CheckReport, request: output.ShowRequest) -> None:
    if request.markdown:
        output.write_report(request.markdown, verdict_files.markdown(report))
    if request.html:
        output.write_report(request.html, verdict_files.html(report, check_diff(home, home.ledger.entry(report.id))))
    if request.as_json:
        output.print_record(report)
    else:
        from trueloop.contracts.reports import verdict_terminal

        output.show(verdict_terminal.verdict(report))


def is_suite(file: Path) -> bool:
    document = sources.peek(file)
    return isinstance(document, dict) and "target" in document and "checks" not in document

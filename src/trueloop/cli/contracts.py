"""`freeze`, `check` and `waive`."""

import json
from pathlib import Path

import click

from trueloop import agents
from trueloop.cli import output
from trueloop.cli.confining import agent_options
from trueloop.contracts.gate import Judgement
from trueloop.contracts.reports import handoff, views
from trueloop.contracts.spec.contract import Contract
from trueloop.contracts.usecases import check as checking
from trueloop.contracts.usecases import freeze as freezing
from trueloop.contracts.usecases import sources, waivers
from trueloop.ledger import Entry, Home
from trueloop.workcopy.work_copies import WorkCopies

contract_argument = click.argument("file", metavar="[CONTRACT]", required=False, type=click.Path(path_type=Path))
reviewer_option = click.option("--reviewer", metavar="AGENT", help="Reads work that passes. It can withhold done.")
acceptance_option = click.option(
    "--acceptance", type=output.OUTPUT_FILE, help="Write an acceptance file: each criterion with its evidence."
)


@click.command()
@contract_argument
@click.option("--again", is_flag=True, help="Make a new version of what is already frozen.")
@click.option(
    "--acceptance",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="An acceptance file that links criteria to tests. By default, the one beside a Sprint Contract.",
)
@output.json_option
def freeze(file: Path | None, again: bool, acceptance: Path | None, as_json: bool) -> int | None:
    """Record the contract, the protected files and a baseline run. Given a suite, record its cases and scorers."""
    if file and is_suite(file):
        from trueloop.cli.runs import freeze_suite

        return freeze_suite(file, again, as_json)
    work_copies = sources.open_work_copies()
    source = sources.from_file(work_copies, file, acceptance=acceptance)
    source = _or_last_task(work_copies, source) if again and not file else source
    with output.busy("running the baseline"):
        made = freezing.freeze(work_copies, source, again=again)
    view = views.verdict_view(made.judgement, work_copies.ledger.results(made.frozen.baseline))
    kept = ("version", "failing", "failures", "known_failing", "flaky", "skipped", "isolation")
    view = {key: view[key] for key in kept}
    view |= {"total": len(made.frozen.statuses), "changes": list(made.changes), "warnings": list(made.warnings)}
    if as_json:
        output.print_json(view)
    else:
        from trueloop.contracts.reports import terminal

        output.show(terminal.frozen(view))
    for warning in made.warnings:
        output.warn(warning)
    return None


@click.command()
@contract_argument
@click.option("--base", metavar="REF", help="Judge a pull request, by the contract and the tests of REF.")
@reviewer_option
@click.option("--markdown", type=output.OUTPUT_FILE, help="Also write the verdict as Markdown.")
@click.option("--junit", type=output.OUTPUT_FILE, help="Also write it as JUnit XML.")
@acceptance_option
@agent_options
@output.json_option
def check(
    file: Path | None,
    base: str | None,
    reviewer: str | None,
    markdown: Path | None,
    junit: Path | None,
    acceptance: Path | None,
    as_json: bool,
) -> int:
    """Judge the work tree, committed or not: done (exit 0), not done (1), or for a person to review (3)."""
    work_copies = sources.open_work_copies()
    source = sources.from_file(work_copies, file)
    source = source if file or base else _or_last_task(work_copies, source)
    with output.busy("checking"):
        checked = checking.check(
            work_copies, source, base=base, reviewer=agents.resolve(reviewer) if reviewer else None
        )
    judgement = checked.judged.judgement
    view = views.check_view(work_copies.home, work_copies.ledger.entry(checked.id))
    if junit:
        output.write_report(junit, handoff.junit(view, checked.judged.results))
    if acceptance:
        save_acceptance(acceptance, checked.contract, judgement)
    _print(view, output.ShowRequest(as_json, markdown=markdown))
    if as_json:
        for note in judgement.notes:
            output.say(note)
    return judgement.verdict.exit


@click.command()
@click.argument("reason", metavar="ID")
@click.option("--why", required=True, help="Your grounds. They are shown with every verdict that this changes.")
@output.json_option
def waive(reason: str, why: str, as_json: bool) -> None:
    """Overrule the doubt with this ID, which a verdict of review shows in brackets.

    The waiver holds for as long as the code that it is about stays the same.
    """
    waiver = waivers.waive(sources.open_work_copies(), reason, why)
    if as_json:
        output.print_json({"id": reason, "code": waiver.reason.code, "why": waiver.why, "by": waiver.by})
    else:
        click.echo(f"waived {reason} ({waiver.reason.code})")


def _or_last_task(work_copies: WorkCopies, source: sources.ContractSource) -> sources.ContractSource:
    if not (found := freezing.task_in_place_of(work_copies, source)):
        return source
    loop, task = found
    output.say(f"there is no {source.subject}, so this is the contract of {loop} ({task.subject})")
    return task


def save_acceptance(path: Path, contract: Contract, judgement: Judgement) -> None:
    output.write_report(
        path, json.dumps(views.acceptance_file(contract, judgement), ensure_ascii=False, indent=2) + "\n"
    )


def show_entry(home: Home, entry: Entry, request: output.ShowRequest) -> None:
    _print(views.check_view(home, entry), request)


def _print(view: views.View, request: output.ShowRequest) -> None:
    if request.markdown:
        output.write_report(request.markdown, handoff.verdict_markdown(view))
    if request.html:
        output.write_report(request.html, handoff.html(view))
    if request.as_json:
        output.print_json(view)
    else:
        from trueloop.contracts.reports import terminal

        output.show(terminal.verdict(view))


def is_suite(file: Path) -> bool:
    document = sources.peek(file)
    return isinstance(document, dict) and "target" in document and "checks" not in document

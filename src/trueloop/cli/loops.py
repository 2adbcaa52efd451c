"""`loop`, `accept` and `reject`, and what `show` and `wait` do with a loop, a plan, a conversation or their runs."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from trueloop import agents
from trueloop.agents.loop.ending import Decided, LoopOutcome
from trueloop.cli import output
from trueloop.cli.confining import POSITIVE, agent_options, price_option
from trueloop.cli.contracts import acceptance_option, contract_argument, prove_option, reviewer_option
from trueloop.cli.notifying import notify
from trueloop.cli.watching import TerminalListener
from trueloop.contracts.loop.history import CONVERSATION, LOOP, ROUND_RUN
from trueloop.contracts.loop.plan_history import PLAN
from trueloop.contracts.reports import loop_files, loop_terminal, verdict_files, verdict_terminal
from trueloop.contracts.reports.loop import (
    AcceptReport,
    LoopReport,
    PlanReport,
    RoundDetails,
    RoundRunReport,
    handoff,
    round_details,
    round_run_report,
)
from trueloop.contracts.reports.loop_words import next_steps
from trueloop.contracts.reports.verdict import CheckReport, check_report
from trueloop.contracts.usecases import accept as accepting
from trueloop.contracts.usecases import acceptance_files, decisions, freeze, sources
from trueloop.contracts.usecases.loops import closing
from trueloop.contracts.usecases.loops import running as loops
from trueloop.contracts.usecases.loops.request import LoopListener, LoopRequest
from trueloop.contracts.usecases.plans import features
from trueloop.contracts.usecases.plans import running as plans
from trueloop.core.errors import Exit, InputError, TrueloopError
from trueloop.core.text import listed
from trueloop.core.verdict import Verdict
from trueloop.ledger import Entry, Home
from trueloop.workcopy.git import ProjectSecrets
from trueloop.workcopy.work_copies import WorkCopies

SHOWN = (LoopReport, PlanReport, RoundDetails, RoundRunReport, CheckReport)
_MOST_ATTEMPTS = 16
_UNLIMITED = 1_000_000


@dataclass(frozen=True)
class LoopOptions:
    """The command line of `loop`."""

    file: Path | None
    specs: tuple[str, ...]
    task: str | None
    resume: bool
    answer: str | None
    allow_green: bool
    prove: bool
    edit_tests: bool
    attempts: int | None
    supervisor: str | None
    reviewer: str | None
    rounds: int | None
    minutes: float | None
    round_minutes: float | None
    usd: float | None
    price: agents.Price | None
    promise: str | None
    notify: str | None
    markdown: Path | None
    html: Path | None
    acceptance: Path | None
    as_json: bool


@click.command()
@contract_argument
@click.option("--agent", "specs", metavar="AGENT", multiple=True, required=True, help="A preset or a shell command.")
@click.option("--task", metavar="TEXT", help="Infer a contract for this task, instead of reading one.")
@click.option("--resume", is_flag=True, help="Go on with the last unfinished loop.")
@click.option("--answer", metavar="TEXT", help="With --resume: what you say to the agent, as to its question.")
@prove_option
@click.option("--edit-tests", is_flag=True, help="The agent may change existing tests. Each edit is judged.")
@click.option("--allow-green", is_flag=True, help="Start although nothing is red. With --prove: it is a refactoring.")
@click.option("--attempts", type=click.IntRange(1, _MOST_ATTEMPTS), help="Side by side each round; the best goes on.")
@click.option("--supervisor", metavar="AGENT", help="Gives direction after each round that is not done.")
@reviewer_option
@click.option("--rounds", "--max-iterations", type=click.IntRange(min=0), help="Most rounds; 0 for no limit.")
@click.option("--minutes", type=POSITIVE, help="Time for the whole loop.")
@click.option("--round-minutes", type=POSITIVE, help="Time for the agent in one round.")
@click.option("--usd", type=POSITIVE, help="Cost of the whole loop.")
@price_option
@click.option("--completion-promise", "promise", metavar="TEXT", help="The agent says this to ask for a full check.")
@click.option("--notify", metavar="COMMAND", help="Run this at the end, with the handoff on its stdin.")
@click.option("--markdown", type=output.OUTPUT_FILE, help="Also write the handoff as Markdown.")
@click.option("--html", type=output.OUTPUT_FILE, help="Also write it as one HTML file.")
@acceptance_option
@agent_options
@output.prints(LoopReport, PlanReport)
def loop(**given: Any) -> Exit:
    """Run an agent in a copy of the project, round after round, until the contract is met or a stop rule ends it.

    The work arrives as a branch. CONTRACT may also be a feature_list.json or a folder of contracts. The presets are
    claude, codex, gemini, opencode, aider and mini. Give --agent more than once to try several side by side.
    """
    options = LoopOptions(**given)
    file = options.file
    if file and options.task is not None:
        raise InputError("give a contract or --task, not both")
    if file and " " in str(file) and not file.suffix and not file.exists():
        raise InputError(f"{file}: no such file; to give the task in words, write --task {shlex.quote(str(file))}")
    if options.answer is not None and not options.resume:
        raise InputError("--answer is for a loop that has begun; give --resume too")
    home = Home()
    work_copies = sources.open_work_copies(home)
    try:
        with TerminalListener() as listener:
            entry = _run(home, work_copies, options, _request(options, listener))
    except TrueloopError as error:
        notify(options.notify, str(error), outcome="error")
        raise
    if options.acceptance:
        output.write_report(options.acceptance, acceptance_files.text_for(home, work_copies, entry))
    request = output.ShowRequest(options.as_json, markdown=options.markdown, html=options.html)
    report = _show_handoff(home, entry, request, rounds=False)
    if options.notify:
        notify(
            options.notify, loop_files.markdown(report), id=entry.id, outcome=entry.state, branch=report.branch or ""
        )
    return exit_of(home, entry)


@click.command()
@click.argument("name", metavar="ID")
@click.option(
    "--force", "--anyway", "force", is_flag=True, help="Even work that is in doubt, or the best that is not done."
)
@click.option("--rounds", is_flag=True, help="Keep a commit for each round.")
@output.prints(AcceptReport)
def accept(name: str, force: bool, rounds: bool, as_json: bool) -> Exit:
    """Take a loop's work into your branch, as one commit that is named after the task.

    If your files have changed since the loop began, the merge is checked first.
    """
    home = Home()
    entry = home.ledger.entry(name)
    close = accepting.require_branch(home, entry)
    with output.busy("merging"):
        work_copies = sources.open_work_copies(home, Path(entry.project))
        report = accepting.accept(home, work_copies, entry, close, force=force, rounds=rounds)
    if as_json:
        output.print_record(report)
    elif report.refusal:
        output.say("Your branch has moved, and together with it the work is not done. Nothing was merged.")
        output.show(verdict_terminal.verdict(report.refusal))
    else:
        click.echo(f"merged as {(report.commit or '')[:12]}{', after checking the merge' if report.checked else ''}")
    if report.uncommitted:
        files = listed(report.uncommitted, 20)
        output.warn(f"changed, but not committed, since the edit is bound up with unsaved work or a key: {files}")
    if report.needs_unsaved:
        files = listed(report.needs_unsaved, 20)
        output.warn(f"the commit passes only with your unsaved work in {files}; commit that too")
    if report.dependencies:
        output.warn(f"install the dependencies that it adds or changes: {listed(report.dependencies, 20)}")
    return report.refusal.verdict.exit if report.refusal else Exit.OK


@click.command()
@click.argument("name", metavar="ID")
@click.option("--why", required=True, help="What is wrong. The agent is told it, and it goes on the record.")
@click.option("--drop", is_flag=True, help="End the loop for good. Later loops in the project are told why.")
@output.prints(LoopReport, PlanReport)
def reject(name: str, why: str, drop: bool, as_json: bool) -> None:
    """Send a loop's work back. `loop --resume` goes on from it, and is not done until the agent has changed it."""
    home = Home()
    entry = home.ledger.entry(name)
    secrets = ProjectSecrets(Path(entry.project), home.project_folder(entry.project))
    report = handoff(home, decisions.reject(home, entry, secrets.without_keys(why), drop=drop))
    if as_json:
        output.print_record(report)
    else:
        click.echo("\n".join((f"{entry.id} is {report.state.replace('_', ' ')}", *next_steps(report))))


def show_entry(home: Home, entry: Entry, request: output.ShowRequest) -> None:
    if entry.kind == ROUND_RUN.name:
        _show_run(home, entry, request)
    elif request.part is None:
        _show_handoff(home, entry, request, rounds=True)
    else:
        _show_round(home, entry, request.part, request)


def exit_of(home: Home, entry: Entry) -> Exit:
    """The exit code for work that has ended. For a run, it is that of its verdict."""
    if entry.kind == ROUND_RUN.name:
        return Verdict(entry.state).exit
    if entry.state in tuple(Decided):
        return Exit.OK if entry.state == Decided.ACCEPTED else Exit.NOT_GOOD_ENOUGH
    return LoopOutcome(entry.state).exit


def _request(options: LoopOptions, listener: LoopListener) -> LoopRequest:
    def resolve(spec: str | None) -> agents.Agent | None:
        return agents.resolve(spec, price=options.price) if spec else None

    workers = [agents.resolve(spec, price=options.price) for spec in options.specs]
    attempts = options.attempts or len(workers)
    if attempts < len(workers):
        raise InputError(f"--attempts {attempts} leaves no attempt for some of the {len(workers)} agents")
    limits = {
        "rounds": _UNLIMITED if options.rounds == 0 else options.rounds,
        "minutes": options.minutes,
        "round_minutes": options.round_minutes,
        "usd": options.usd,
    }
    return LoopRequest(
        agents=[workers[number % len(workers)] for number in range(attempts)],
        limits={key: value for key, value in limits.items() if value is not None},
        supervisor=resolve(options.supervisor),
        reviewer=resolve(options.reviewer),
        promise=options.promise,
        answer=options.answer,
        allow_green=options.allow_green,
        prove=options.prove,
        edit_tests=options.edit_tests,
        listener=listener,
    )


def _run(home: Home, work_copies: WorkCopies, options: LoopOptions, request: LoopRequest) -> Entry:
    """Returns the entry of the loop or the plan."""
    if options.file and features.is_plan(options.file):
        return plans.run(home, work_copies, options.file, request, resume=options.resume)
    named = freeze.loop_named(home, options.file)
    if named:
        source = freeze.source_of(home, work_copies, named)
    elif options.task is None:
        source = sources.from_file(work_copies, options.file, links=options.acceptance)
    else:
        source = sources.from_task(work_copies, options.task)
    if not options.resume:
        ended = loops.start(home, work_copies, source, request)
    elif named and not closing.can_go_on(home.ledger, named):
        raise InputError(f"{named.id} is {named.state}, so there is nothing to resume")
    else:
        subject = source.subject if options.file or options.task else loops.meant_by_resume(home, work_copies, source)
        ended = loops.resume(home, work_copies, subject, request, named)
    return ended.entry


def _show_handoff(home: Home, entry: Entry, request: output.ShowRequest, *, rounds: bool) -> LoopReport | PlanReport:
    report = handoff(home, entry, diff=bool(request.markdown or request.html))
    if request.markdown:
        output.write_report(request.markdown, loop_files.markdown(report))
    if request.html:
        output.write_report(request.html, loop_files.html(report))
    if request.as_json:
        output.print_record(report)
    elif isinstance(report, PlanReport):
        output.show(loop_terminal.plan(report))
    else:
        output.show(loop_terminal.loop(report, rounds=rounds))
    return report


def _show_round(home: Home, entry: Entry, number: str, request: output.ShowRequest) -> None:
    request.refuse_files("round")
    if entry.kind == PLAN.name:
        raise InputError(f"{entry.id} has features, not rounds; `trueloop show {entry.id}` gives each one's record")
    details = round_details(home, entry, number)
    if request.as_json:
        output.print_record(details)
    else:
        output.show(loop_terminal.round_in_full(details))


def _show_run(home: Home, run: Entry, request: output.ShowRequest) -> None:
    """Show the round whose results the run holds; or, if it is the verdict on a loop's start, that verdict."""
    if request.part is not None:
        raise InputError(f"{run.id} is one verdict, and has no parts; leave out '{request.part}'")
    parent = home.ledger.find(run.parent) if run.parent else None
    of_round = parent is not None and parent.kind in (LOOP.name, CONVERSATION.name)
    report = round_run_report(home, run) if of_round else check_report(home, run)
    if request.markdown:
        output.write_report(request.markdown, verdict_files.markdown(report))
    if request.html:
        output.write_report(request.html, verdict_files.html(report))
    if request.as_json:
        output.print_record(report)
    elif isinstance(report, RoundRunReport):
        output.say(f"{run.id} is round {report.round} of {report.loop}")
        output.show(loop_terminal.round_in_full(report))
    else:
        output.show(verdict_terminal.verdict(report))
